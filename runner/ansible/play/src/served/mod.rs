//! Playbooks that an operator lets a client run, such as a coding agent over MCP.
//!
//! Answers are JSON. How they travel is the caller's business.

mod runs;
mod views;

use std::path::PathBuf;

use playrunner_process::Environment;

pub use runs::Runs;

/// What the operator allows. Nothing that a client sends can widen it.
pub struct Policy {
    pub environment: Environment,
    pub directory: PathBuf,
    pub playbooks: Vec<String>,
    pub gates: Vec<String>,
    pub variables: Vec<String>,
    pub journals: PathBuf,
    pub live_forks: bool,
    pub actor: String,
    pub options: Vec<String>,
}
