//! ansible.cfg: which file is in force, and the few settings that we need before Ansible runs.

use std::path::{Path, PathBuf};

use playrunner_process::Environment;

#[derive(Clone, Default)]
pub struct Config {
    /// The ansible.cfg in force.
    pub file: Option<PathBuf>,
    /// Its content.
    pub(crate) text: String,
    pub roles: Vec<PathBuf>,
    pub collections: Vec<PathBuf>,
    pub callback_plugins: Vec<PathBuf>,
}

impl Config {
    /// As Ansible finds it when started in `directory`.
    pub fn find(directory: &Path, environment: &Environment) -> Self {
        let (home, variable) = (environment.home(), |name: &str| environment.get(name));
        let resolve = |base: &Path, path: &str| match Path::new(path).strip_prefix("~") {
            Ok(rest) => home.join(rest),
            // Ansible expands these itself, when the path is handed back to it.
            Err(_) if path.starts_with(['$', '~']) || path.starts_with("{{") => path.into(),
            Err(_) => base.join(path),
        };
        let named = variable("ANSIBLE_CONFIG").map(|path| resolve(directory, path));
        let named = named.map(|path| {
            if path.is_dir() {
                path.join("ansible.cfg")
            } else {
                path
            }
        });
        // Ansible ignores a configuration that anyone could have put there.
        let trusted = directory
            .metadata()
            .is_ok_and(|about| std::os::unix::fs::MetadataExt::mode(&about) & 0o002 == 0);
        let local = trusted.then(|| directory.join("ansible.cfg"));
        let candidates = [
            named,
            local,
            Some(home.join(".ansible.cfg")),
            Some("/etc/ansible/ansible.cfg".into()),
        ];
        let file = candidates.into_iter().flatten().find(|path| path.is_file());
        let text = file
            .as_ref()
            .and_then(|path| playrunner_files::read_lossy(path).ok())
            .unwrap_or_default();
        let beside = file.as_deref().and_then(Path::parent).unwrap_or(directory);
        let ansible_home = resolve(directory, variable("ANSIBLE_HOME").unwrap_or("~/.ansible"));

        let paths = |key: &str, folder: &str| -> Vec<PathBuf> {
            let from_environment =
                variable(&format!("ANSIBLE_{}", key.to_uppercase())).map(|list| (directory, list));
            match from_environment.or_else(|| Some((beside, setting(&text, "defaults", key)?.1))) {
                Some((base, list)) => list
                    .split(':')
                    .map(|path| resolve(base, path.trim()))
                    .collect(),
                None => [&ansible_home, Path::new("/usr/share/ansible")]
                    .map(|base| base.join(folder))
                    .into(),
            }
        };
        let mut roles = paths("roles_path", "roles");
        roles.push("/etc/ansible/roles".into());
        Self {
            roles,
            collections: paths("collections_path", "collections"),
            callback_plugins: paths("callback_plugins", "plugins/callback"),
            file,
            text,
        }
    }
}

/// The line, counted from 0, that sets `key` in a section of an ansible.cfg, and the value.
pub fn setting<'a>(text: &'a str, section: &str, key: &str) -> Option<(usize, &'a str)> {
    let mut inside = false;
    text.lines()
        .map(str::trim)
        .enumerate()
        .find_map(|(number, line)| {
            if let Some(header) = line.strip_prefix('[') {
                inside = header.split(']').next() == Some(section);
            }
            let (name, value) = line.split_once(['=', ':']).filter(|_| inside)?;
            let value = value.split(" ;").next()?.trim();
            name.trim()
                .eq_ignore_ascii_case(key)
                .then_some((number, value))
        })
}
