//! What can be learnt by running a repository's code.
//!
//! [`Sandboxes`] is what the operator allows, and a [`Recipe`] is what a repository asks for. A
//! [`Workshop`] joins the two, and hands out clean copies of a tree with its dependencies installed.
//! On those, [`check`] compares a command with the base and [`reproduction`] tries a model's claim.
//! Every text that comes back from a command is hostile, and is not yet masked.

pub mod check;
pub mod dependencies;
mod difference;
mod environment;
pub mod reproduction;
mod signs;
mod workshop;

pub use difference::Difference;
pub use environment::{Allowance, Cache, Images, Recipe, Sandboxes, dev_container_image};
pub use workshop::{CleanCopy, Failure, Project, Workshop};

/// Runs git reads and file hashing off the thread that drives the sandboxes.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}

/// `text` as one word of a shell command.
fn word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The words of a command that may be paths.
pub fn paths_in(command: &str) -> impl Iterator<Item = &str> {
    let paths = command.split(|c: char| c.is_whitespace() || "'\"`;&|()<>=".contains(c));
    paths.map(|path| path.trim_start_matches("./"))
}

fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the built-in pattern is valid")
}
