//! Revisions, diffs and trees, read from git objects.
//!
//! Only git's plumbing and `blame` are used, and lines are compared here, so no hook, filter, attribute or diff
//! setting of a repository runs or changes what is seen. Calls block, except those of the clone
//! cache and of remotes, which are asynchronous.

pub mod cache;
mod change;
mod export;
mod history;
mod hunks;
mod logged;
mod objects;
mod origin;
mod partial;
mod repository;
mod tree;
mod uncommitted;

pub use change::Change;
pub use export::Scratch;
pub use history::{Blamed, History};
pub use hunks::{Hunk, Line, LineKind, hunks};
pub use logged::Logged;
pub use objects::{Blob, Commit, ObjectId};
pub use origin::Origin;
pub use repository::{Git, Repository};
pub use tree::{Entry, Mode, Tree};
pub use uncommitted::Uncommitted;

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git: {0}. Install git, and put it on PATH")]
    NoGit(std::io::Error),
    #[error("this git is too old. Install git 2.31 or later")]
    OldGit,
    #[error("{} is not a git repository. Run this inside one, or name one with --repo", .0.display())]
    NotARepository(PathBuf),
    #[error("`{0}` does not name a commit in this repository. Check its spelling, or fetch it")]
    UnknownRevision(String),
    #[error(
        "this clone is too shallow: it lacks {0}. Run `git fetch --unshallow`, or check out with a greater fetch depth"
    )]
    Shallow(String),
    #[error("the index has unresolved conflicts. Resolve and stage them first")]
    Unmerged,
    #[error("a bare repository has nothing staged. Name a commit instead")]
    NoIndex,
    #[error("object {0} is missing from the repository. Fetch it again")]
    MissingObject(ObjectId),
    #[error("git {command} failed: {message}")]
    Failed { command: String, message: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn unreadable(command: &str) -> Self {
        Self::Failed {
            command: command.to_owned(),
            message: "its output was cut short or not understood".to_owned(),
        }
    }
}
