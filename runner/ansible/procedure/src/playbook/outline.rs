//! The names that a playbook's tasks go by, for a gate to be checked against.

use super::scope::Scope;

#[derive(Default)]
pub struct Outline {
    /// Of tasks, blocks and includes.
    pub(crate) names: Vec<String>,
    /// The fixed start of each templated name. An empty one stands for any name.
    pub(crate) starts: Vec<String>,
}

impl Outline {
    pub(super) fn add(&mut self, name: &str, scope: &Scope) {
        let mut names = vec![name.to_owned()];
        if let Some((role, folder)) = &scope.role {
            let short = folder.file_name().unwrap_or_default().to_string_lossy();
            names.extend([role, &*short].map(|role| format!("{role} : {name}")));
        }
        for name in names {
            let template = ["{{", "{%", "{#"].iter().filter_map(|it| name.find(it));
            match template.min() {
                Some(at) => self.starts.push(name[..at].to_owned()),
                None => self.names.push(name),
            }
        }
    }

    /// Notes tasks that could not be read.
    pub fn add_unknown(&mut self) {
        self.starts.push(String::new());
    }

    pub fn extend(&mut self, other: &Self) {
        self.names.extend_from_slice(&other.names);
        self.starts.extend_from_slice(&other.starts);
    }
}
