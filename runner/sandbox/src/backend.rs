//! The life of a sandbox: one task owns it from creation to deletion, whatever its caller does.

use std::path::Path;
use std::time::Duration;

use crate::{Command, Error, Output};

/// How long sandboxes may take and last.
#[derive(Debug, Clone)]
pub struct Lifecycle {
    pub ready_timeout: Duration,
}

/// Starts sandboxes of one kind. It does no I/O until one is wanted; clones share everything.
#[derive(Clone)]
pub struct Backend {}

impl Backend {
    /// The kind of sandbox and its image, for reports and cache keys.
    pub fn describe(&self) -> String {
        String::new()
    }

    /// The configured credentials, for masking.
    pub fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Starts a sandbox holding the uncompressed tar file `tree`, which may be removed afterwards.
    /// `purpose`, such as `org/repo#12`, is shown to whoever lists the sandboxes.
    pub async fn start(&self, _purpose: &str, _tree: &Path) -> Result<Sandbox, Error> {
        Err(Error::failed("no sandbox back end is configured"))
    }

    /// Deletes every sandbox that is alive or being created, and returns the deletions that failed.
    pub async fn shutdown(&self) -> Vec<Error> {
        Vec::new()
    }
}

/// A tree on which commands run. Dropping it starts its deletion.
pub struct Sandbox {}

impl Sandbox {
    /// Runs a command. Commands share the tree, and may run concurrently.
    pub async fn run(&self, command: &Command) -> Result<Output, Error> {
        command.check()?;
        Err(Error::failed("no sandbox back end is configured"))
    }
}
