//! Where one target's commands run. Nothing is started until there is something to run.

use std::io::BufWriter;
use std::sync::{Arc, OnceLock};

use playrunner_git::{ObjectId, Tree};
use playrunner_sandbox::{Command, Error, Output, Plan, Sandbox};
use tempfile::NamedTempFile;
use tokio::sync::{Mutex, OnceCell, Semaphore, SemaphorePermit};

use crate::environment::{EXPORTS, Environment, Inputs};
use crate::{Difference, Recipe, Sandboxes, blocking};

/// Each holds a copy of the tree and its dependencies, which a container keeps in memory.
const COPIES_AT_ONCE: usize = 4;
/// The head, the base and a patch.
const KEPT_ARCHIVES: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Only this command cannot run.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unusable(String),
}

/// All that a setup depends on. None of it comes from the change under review.
#[derive(Clone)]
pub struct Project {
    /// Shown to whoever lists the sandboxes.
    pub label: String,
    /// Only projects of one scope share cached environments.
    pub scope: String,
    pub trusted: Tree,
    pub recipe: Recipe,
}

pub struct Workshop {
    sandboxes: Sandboxes,
    project: Project,
    environment: OnceCell<Result<Environment, String>>,
    archives: Mutex<Vec<(ObjectId, Arc<NamedTempFile>)>>,
    turns: Semaphore,
    /// Holds the dependencies and no tree. No reviewed code runs in it, so it can be used again.
    library: OnceCell<Sandbox>,
    cannot_start: OnceLock<String>,
    broke: OnceLock<String>,
}

/// A new sandbox, in which nothing has run. It is deleted when this is dropped.
pub struct CleanCopy<'a> {
    workshop: &'a Workshop,
    sandbox: Sandbox,
    _turn: SemaphorePermit<'a>,
}

impl Workshop {
    pub fn new(sandboxes: Sandboxes, project: Project) -> Self {
        Self {
            sandboxes,
            project,
            environment: OnceCell::new(),
            archives: Mutex::default(),
            turns: Semaphore::new(COPIES_AT_ONCE),
            library: OnceCell::new(),
            cannot_start: OnceLock::new(),
            broke: OnceLock::new(),
        }
    }

    /// Runs the setup, unless its result is cached. `tell` hears of any long wait.
    pub async fn prepare(&self, tell: &(dyn Fn(&str) + Sync)) -> Result<(), Failure> {
        self.environment(tell).await.map(drop)
    }

    pub async fn copy(&self, tree: &Tree) -> Result<CleanCopy<'_>, Failure> {
        let turn = self.turns.acquire().await.expect("it is never closed");
        Ok(CleanCopy {
            workshop: self,
            sandbox: self.start(tree).await?,
            _turn: turn,
        })
    }

    /// Runs one command in a copy of its own.
    pub async fn run(&self, tree: &Tree, command: &Command) -> Result<Output, Failure> {
        self.copy(tree).await?.run(command).await
    }

    /// Runs a command of ours that only reads the dependencies.
    pub(crate) async fn consult(&self, command: &Command) -> Result<Output, Failure> {
        let empty = self.project.trusted.repository().empty_tree();
        let library = self.library.get_or_try_init(|| self.start(&empty)).await?;
        library.run(command).await.map_err(|it| self.failed(it))
    }

    pub fn has_setup(&self) -> bool {
        !self.project.recipe.setup.is_empty()
    }

    /// The files that the change edits, and that decide which dependencies are installed.
    pub fn edited_lock_files(&self, difference: &Difference) -> Vec<String> {
        let inputs = Inputs::of(&self.project.recipe);
        let paths = difference.paths().filter(|path| inputs.include(path));
        paths.map(str::to_owned).collect()
    }

    /// Whether the change may have dependencies that are not installed.
    pub(crate) fn may_lack_dependencies(&self, difference: &Difference) -> bool {
        let inputs = Inputs::of(&self.project.recipe);
        (difference.changes().iter()).any(|it| inputs.may_grow_by(difference, it))
    }

    /// The kind of sandbox and its image.
    pub fn describe(&self) -> String {
        let image = self.prepared().and_then(|it| it.image.as_deref());
        self.sandboxes.backend.describe(image)
    }

    /// What a reader should know about the environment.
    pub fn notes(&self) -> &[String] {
        self.prepared().map_or(&[], |it| &it.notes)
    }

    /// Why a sandbox could not be started or stopped working, if one was needed.
    pub fn failure(&self) -> Option<&str> {
        let cause = self.cannot_start.get().or(self.broke.get());
        cause.map(String::as_str)
    }

    fn prepared(&self) -> Option<&Environment> {
        self.environment.get()?.as_ref().ok()
    }

    async fn environment(&self, tell: &(dyn Fn(&str) + Sync)) -> Result<&Environment, Failure> {
        let prepare = || self.sandboxes.prepare(&self.project, tell);
        let prepared = self.environment.get_or_init(prepare).await;
        prepared.as_ref().map_err(|it| self.unusable(it.clone()))
    }

    async fn start(&self, tree: &Tree) -> Result<Sandbox, Failure> {
        if let Some(cause) = self.cannot_start.get() {
            return Err(Failure::Unusable(cause.clone()));
        }
        let environment = self.environment(&|_| ()).await?;
        let archive = self.archive(tree).await.map_err(|it| self.unusable(it))?;
        let snapshot = environment.snapshot.as_ref().map(|it| it.path());
        let plan = Plan {
            image: environment.image.as_deref(),
            snapshot: snapshot.as_deref(),
            ..Plan::new(&self.project.label, archive.path())
        };
        let started = self.sandboxes.backend.start(plan).await;
        started.map_err(|error| self.unusable(error.to_string()))
    }

    async fn archive(&self, tree: &Tree) -> Result<Arc<NamedTempFile>, String> {
        let mut archives = self.archives.lock().await;
        let entry = match archives.iter().position(|(id, _)| id == tree.id()) {
            Some(index) => archives.remove(index),
            None => (tree.id().clone(), Arc::new(archive(tree).await?)),
        };
        archives.insert(0, entry.clone());
        archives.truncate(KEPT_ARCHIVES);
        Ok(entry.1)
    }

    fn unusable(&self, cause: String) -> Failure {
        Failure::Unusable(self.cannot_start.get_or_init(|| cause).clone())
    }

    fn failed(&self, error: Error) -> Failure {
        match error {
            Error::Refused(_) => Failure::Refused(error.to_string()),
            _ => Failure::Unusable(self.broke.get_or_init(|| error.to_string()).clone()),
        }
    }
}

impl CleanCopy<'_> {
    /// Runs a command, with the variables that the setup exported.
    pub async fn run(&self, command: &Command) -> Result<Output, Failure> {
        let mut command = command.clone();
        if self.workshop.has_setup() {
            command.script = format!(". {EXPORTS}; {}", command.script);
        }
        let output = self.sandbox.run(&command).await;
        output.map_err(|error| self.workshop.failed(error))
    }
}

pub(crate) async fn archive(tree: &Tree) -> Result<NamedTempFile, String> {
    let tree = tree.clone();
    let export = move || -> playrunner_git::Result<_> {
        let archive = NamedTempFile::new()?;
        tree.write_tar(BufWriter::new(archive.as_file()))?;
        Ok(archive)
    };
    (blocking(export).await)
        .map_err(|error| format!("cannot pack the tree for the sandbox: {error}"))
}
