//! A playbook as far as reading its files can tell. It is advisory: only Ansible runs one.

mod jinja;
mod loader;
mod outline;
mod plays;
#[cfg(test)]
mod properties;
mod roles;
mod scope;
mod tasks;
mod variables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use playrunner_dialect::Config;
use playrunner_files::yaml::Node;
use serde::Serialize;

pub use outline::Outline;
pub use variables::{Definition, Source, Use, Variable};

/// Why a playbook's own file cannot be read. Trouble in any other file is a [`Gap`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// Whether the playbook is too big to read. Ansible may still accept one that fails otherwise.
    pub fn is_over_a_limit(&self) -> bool {
        ["larger than", "nested more than", "to more than"]
            .iter()
            .any(|words| self.0.contains(words))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    /// Relative to the playbook's directory where it lies inside it.
    pub file: Rc<str>,
    pub line: usize,
    /// The way there, such as `play[0].tasks[1].when`.
    #[serde(rename = "where")]
    pub trail: String,
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

/// A problem in a playbook, or a part of it that only a run can resolve.
#[derive(Serialize)]
pub struct Gap {
    pub message: String,
    /// Whether Ansible would refuse it too, on any machine.
    pub is_error: bool,
    #[serde(flatten)]
    pub place: Place,
}

pub struct Play {
    pub name: String,
    pub hosts: String,
    pub place: Place,
    /// Handlers run after each of these.
    pub sections: Vec<Vec<Item>>,
    pub handlers: Vec<Item>,
}

pub enum Item {
    Task(Box<Task>),
    Block {
        body: Vec<Item>,
        rescue: Vec<Item>,
        always: Vec<Item>,
    },
}

pub struct Task {
    pub name: String,
    pub action: String,
    pub place: Place,
    /// Its own and those it inherits, with secrets hidden.
    pub conditions: Vec<String>,
    pub ignores_errors: bool,
    pub ignores_unreachable: bool,
    pub notifies: Vec<String>,
    /// As a handler, the names it answers to.
    pub topics: Vec<String>,
}

impl Item {
    /// The tasks in these items, in the order they are written.
    pub fn tasks(items: &[Self]) -> Vec<&Task> {
        items
            .iter()
            .flat_map(|item| match item {
                Self::Task(task) => vec![&**task],
                Self::Block {
                    body,
                    rescue,
                    always,
                } => [body, rescue, always]
                    .into_iter()
                    .flat_map(|part| Self::tasks(part))
                    .collect(),
            })
            .collect()
    }
}

/// What a command line adds to a playbook.
#[derive(Default)]
pub struct Surroundings {
    pub config: Config,
    pub inventories: Vec<PathBuf>,
    /// As given to `-e`.
    pub extra_variables: Vec<String>,
}

pub struct Playbook {
    pub path: PathBuf,
    pub plays: Vec<Play>,
    /// By name. Ansible's own are left out unless the playbook sets them.
    pub variables: Vec<Variable>,
    pub gaps: Vec<Gap>,
    pub outline: Outline,
    /// The files and role folders that it uses.
    pub(crate) sources: BTreeSet<PathBuf>,
    /// The folders of the playbook and of those it imports.
    pub(crate) directories: BTreeSet<PathBuf>,
    pub(crate) text: String,
    pub(crate) document: Rc<Node>,
    /// The lines of its own file that hold a secret in the clear.
    pub(crate) secret_lines: BTreeSet<usize>,
}

impl Playbook {
    pub fn read(path: &Path, surroundings: &Surroundings) -> Result<Self, Error> {
        loader::Loader::playbook(path, surroundings)
    }
}
