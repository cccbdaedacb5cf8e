//! Turns findings or a bug report into a patch, and says how much of it was proven.
//!
//! A model proposes and code decides. The reproduction is fixed before the patch is written, the
//! patch cannot touch it, and only what really ran in a sandbox counts as proof.

mod ask;
mod edit;
mod fixer;
pub mod git;
mod judges;
mod outcome;
mod problem;
mod protected;
mod report;
mod trial;

pub use fixer::{Fixer, Options};
pub use outcome::{Attempt, Outcome, Repair, Run, Status};
pub use problem::Problem;

/// Why an attempt came to nothing.
#[derive(Debug, thiserror::Error)]
enum AttemptError {
    /// The model's proposal is at fault, and it may try again.
    #[error("{0}")]
    Rejected(String),
    /// Something else failed, which another attempt would not mend.
    #[error("{0}")]
    Broken(String),
}

impl From<playrunner_git::Error> for AttemptError {
    fn from(error: playrunner_git::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

fn reject<T>(reason: impl Into<String>) -> Result<T, AttemptError> {
    Err(AttemptError::Rejected(reason.into()))
}
