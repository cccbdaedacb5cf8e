//! What a path says about its file.

pub(crate) use playrunner_files::role::is_document as is_prose;
use playrunner_files::role::{is_test, tested_stem};
use playrunner_git::Change;
use playrunner_rules::is_stricter_after_move;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    NewLogic,
    ModifiedLogic,
    Config,
    Docs,
    Tests,
    Deleted,
}

impl Category {
    pub(super) const ALL: [Self; 6] = [
        Self::NewLogic,
        Self::ModifiedLogic,
        Self::Config,
        Self::Docs,
        Self::Tests,
        Self::Deleted,
    ];

    pub fn of(change: &Change) -> Self {
        let path = change.path();
        match change {
            Change::Deleted(_) => Self::Deleted,
            _ if is_test(path) => Self::Tests,
            _ if is_prose(path) => Self::Docs,
            _ if has_extension(
                path,
                "yml yaml json toml ini cfg conf properties xml lock env",
            ) || name(path).starts_with('.') =>
            {
                Self::Config
            }
            Change::Added(_) => Self::NewLogic,
            Change::Modified { .. } => Self::ModifiedLogic,
        }
    }
}

pub(super) fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn extension(path: &str) -> Option<&str> {
    name(path).rsplit_once('.').map(|(_, extension)| extension)
}

/// Whether a move makes the same text into another kind of thing, such as a note into a workflow.
pub(super) fn changes_role(old: &str, new: &str) -> bool {
    extension(old) != extension(new)
        || is_stricter_after_move(old, new)
        || (is_test(old) && !is_test(new))
}

/// Whether the extension is among the space-separated `extensions`, in any letter case.
pub(super) fn has_extension(path: &str, extensions: &str) -> bool {
    let extension = extension(path);
    extensions
        .split_whitespace()
        .any(|known| extension.is_some_and(|own| own.eq_ignore_ascii_case(known)))
}

fn stem(path: &str) -> &str {
    name(path)
        .split('.')
        .find(|part| !part.is_empty())
        .unwrap_or_default()
}

/// The name that a source file shares with its tests and its header.
pub(super) fn subject(path: &str) -> &str {
    tested_stem(path).unwrap_or(stem(path))
}
