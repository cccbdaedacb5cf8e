//! A target's sandbox, started only when there is something to run in it.

use std::io::BufWriter;
use std::sync::OnceLock;

use playrunner_git::Tree;
use playrunner_sandbox::{Backend, Command, Error, Output, Sandbox};
use tokio::sync::OnceCell;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Only this command cannot run.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unusable(String),
}

pub struct LazySandbox {
    backend: Backend,
    purpose: String,
    tree: Tree,
    started: OnceCell<Result<Sandbox, String>>,
    broke: OnceLock<String>,
}

impl LazySandbox {
    pub fn new(backend: Backend, purpose: String, tree: Tree) -> Self {
        Self {
            backend,
            purpose,
            tree,
            started: OnceCell::new(),
            broke: OnceLock::new(),
        }
    }

    pub async fn run(&self, command: &Command) -> Result<Output, Failure> {
        let sandbox = self
            .started
            .get_or_init(|| self.start())
            .await
            .as_ref()
            .map_err(|cause| Failure::Unusable(cause.clone()))?;
        sandbox.run(command).await.map_err(|error| match error {
            Error::Refused(_) => Failure::Refused(error.to_string()),
            _ => Failure::Unusable(self.broke.get_or_init(|| error.to_string()).clone()),
        })
    }

    /// Why it could not be started or stopped working, if it was needed.
    pub fn failure(&self) -> Option<&str> {
        let at_start = self.started.get()?.as_ref().err();
        at_start.or(self.broke.get()).map(String::as_str)
    }

    async fn start(&self) -> Result<Sandbox, String> {
        let tree = self.tree.clone();
        let export = move || -> playrunner_git::Result<_> {
            let archive = tempfile::NamedTempFile::new()?;
            tree.write_tar(BufWriter::new(archive.as_file()))?;
            Ok(archive)
        };
        let archive = crate::blocking(export)
            .await
            .map_err(|error| format!("cannot pack the tree for the sandbox: {error}"))?;
        self.backend
            .start(&self.purpose, archive.path())
            .await
            .map_err(|error| error.to_string())
    }
}
