//! The durable record of a run: a signed chain of entries, with their payloads encrypted.

mod entry;
mod fork;
mod history;
mod key;
mod log;
mod pins;
mod store;
mod view;

use std::path::PathBuf;

pub use entry::*;
pub use fork::Fork;
pub use history::{History, State, Step};
pub use key::Key;
pub use pins::Pins;
pub use store::{Journal, Reading};
pub use view::{Pending, Viewer};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0} holds no journal")]
    Missing(PathBuf),
    #[error(
        "{0} is not empty. Give a new directory, or continue its run with `playrunner procedure resume`"
    )]
    Occupied(PathBuf),
    #[error("another process is running the journal in {0}")]
    Busy(PathBuf),
    #[error("the journal has format {0}, which a newer playrunner wrote")]
    Format(u32),
    #[error("the journal's key is lost: {0} does not exist, and PLAYRUNNER_JOURNAL_KEY is not set")]
    NoKey(PathBuf),
    #[error("the journal was written with another key than this one")]
    WrongKey,
    #[error("a journal key needs at least {0} characters, such as `openssl rand -hex 32` prints")]
    WeakKey(usize),
    #[error("the journal was tampered with or damaged: {0}")]
    Tampered(String),
    #[error(
        "the journal is torn: line {0} was cut off by a crash, before anything relied on it. `playrunner procedure resume --repair` drops it"
    )]
    Torn(usize),
    #[error("the project changed after the run began, so its steps no longer apply: {}. Restore it, or start a new run", .0.join(", "))]
    Edited(Vec<String>),
    /// A request that the state of the run does not allow.
    #[error("{0}")]
    Invalid(String),
}
