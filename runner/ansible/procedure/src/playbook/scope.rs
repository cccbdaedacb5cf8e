//! What a task takes from the play, role, includes and blocks around it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use playrunner_files::yaml::Node;

use super::loader::Loader;
use super::tasks::{flag, one_or_many};
use super::variables::Flow;
use super::{Item, Place, Task};

/// What a play gathers from its roles.
#[derive(Default)]
pub(super) struct PlayState {
    pub handlers: Vec<Item>,
    pub handler_folders: BTreeSet<PathBuf>,
    pub roles: BTreeSet<String>,
}

/// Where a task stands, and the keywords that it inherits.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub playbook: PathBuf,
    pub role: Option<(String, PathBuf)>,
    pub no_log: bool,
    /// The folder of the file that the task is in.
    pub folder: PathBuf,
    pub conditions: Vec<String>,
    pub notifies: Vec<String>,
    pub ignores_errors: bool,
    pub ignores_unreachable: bool,
}

impl Scope {
    pub fn of_play(folder: &Path) -> Self {
        Self {
            playbook: folder.to_owned(),
            folder: folder.to_owned(),
            ..Self::default()
        }
    }

    pub fn in_role(&self, name: &str, folder: &Path) -> Self {
        Self {
            role: Some((name.to_owned(), folder.to_owned())),
            ..self.clone()
        }
    }

    pub fn inherit(&self, loader: &mut Loader, node: &Node, place: &Place) -> Self {
        let mut scope = self.clone();
        // If a keyword is a template, assume the worst: that the task is secret, and that it can
        // fail.
        let mut set = |field: &mut bool, keyword, unsure| {
            if let Some((value, place)) = place.field(node, keyword) {
                loader.table.scan(value, &place, &Flow::default());
                *field = flag(value).unwrap_or(unsure);
            }
        };
        set(&mut scope.no_log, "no_log", true);
        set(&mut scope.ignores_errors, "ignore_errors", false);
        set(&mut scope.ignores_unreachable, "ignore_unreachable", false);
        if let Some(notify) = node.get("notify") {
            scope.notifies = one_or_many(notify).iter().map(Node::key_text).collect();
        }
        if let Some((when, place)) = place.field(node, "when") {
            scope
                .conditions
                .extend(loader.table.scan_conditions(when, &place, scope.no_log));
        }
        scope
    }

    pub fn task(&self, name: String, action: &str, place: &Place) -> Task {
        let full = self
            .role
            .as_ref()
            .map(|(role, _)| format!("{role} : {name}"));
        Task {
            name: full.clone().unwrap_or_else(|| name.clone()),
            topics: full.into_iter().chain([name]).collect(),
            action: action.to_owned(),
            place: place.clone(),
            conditions: self.conditions.clone(),
            ignores_errors: self.ignores_errors,
            ignores_unreachable: self.ignores_unreachable,
            notifies: self.notifies.clone(),
        }
    }

    /// One task in place of those that could not be read.
    pub fn stand_in(&self, name: &str, action: &str, place: &Place) -> Item {
        Item::Task(Box::new(self.task(
            format!("{name} (not expanded)"),
            action,
            place,
        )))
    }

    /// Where Ansible looks for a file of this kind, such as `templates`.
    pub fn search_path(&self, kind: &str) -> Vec<PathBuf> {
        let bases = self
            .role
            .iter()
            .map(|(_, folder)| folder)
            .chain([&self.folder, &self.playbook]);
        bases
            .flat_map(|base| [base.join(kind), base.clone()])
            .collect()
    }
}
