//! The life of a sandbox: one task owns it from creation to deletion, whatever its caller does.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::command::Capture;
use crate::driver::{Driver, Instance};
use crate::error::within;
use crate::identity::Identity;
use crate::{Command, Ending, Error, Output, bubblewrap, container, openshell, shell};

/// The time limit for a request to create, delete or sweep sandboxes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const LOAD_TIMEOUT: Duration = Duration::from_secs(900);
/// How long past its timeout a command may take to be reported dead, before its sandbox is deleted.
const KILL_GRACE: Duration = Duration::from_secs(30);
const KILLED: i32 = 128 + 9;

/// Which kind of sandbox to use, with its settings.
pub enum Kind {
    OpenShell(Box<openshell::Settings>),
    Container(container::Settings),
    Bubblewrap(bubblewrap::Settings),
}

/// How long sandboxes may take and last.
#[derive(Debug, Clone)]
pub struct Lifecycle {
    /// For pulling an image and for a sandbox to become ready.
    pub ready_timeout: Duration,
    /// A sandbox is deleted at this age, even if it is in use.
    pub lifetime: Duration,
    /// Leave a sandbox that failed until it expires, for an operator to look at.
    pub keep_failed: bool,
}

/// Starts sandboxes of one kind. It does no I/O until one is wanted; clones share everything.
#[derive(Clone)]
pub struct Backend(Arc<Shared>);

struct Shared {
    kind: Kind,
    lifecycle: Lifecycle,
    driver: OnceCell<Arc<dyn Driver>>,
    tasks: TaskTracker,
    closing: CancellationToken,
    failed_deletions: Mutex<Vec<Error>>,
}

impl Backend {
    pub fn new(kind: Kind, lifecycle: Lifecycle) -> Self {
        Self(Arc::new(Shared {
            kind,
            lifecycle,
            driver: OnceCell::new(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            failed_deletions: Mutex::default(),
        }))
    }

    /// The kind of sandbox and its image, for reports and cache keys.
    pub fn describe(&self) -> String {
        match &self.0.kind {
            Kind::OpenShell(settings) => format!("openshell, image {}", settings.image),
            Kind::Container(settings) => format!("container, image {}", settings.image),
            Kind::Bubblewrap(_) => "bubblewrap".into(),
        }
    }

    /// The configured credentials, for masking.
    pub fn secrets(&self) -> Vec<String> {
        match &self.0.kind {
            Kind::OpenShell(settings) => settings.secrets(),
            Kind::Container(_) | Kind::Bubblewrap(_) => Vec::new(),
        }
    }

    /// Reaches the service, and returns its name and version.
    pub async fn version(&self) -> Result<String, Error> {
        Ok(self.0.driver().await?.version())
    }

    /// Starts a sandbox holding the uncompressed tar file `tree`, which may be removed afterwards.
    /// `purpose`, such as `org/repo#12`, is shown to whoever lists the sandboxes.
    pub async fn start(&self, purpose: &str, tree: &Path) -> Result<Sandbox, Error> {
        let driver = self.0.driver().await?;
        let identity = Identity::new(purpose, self.0.lifecycle.lifetime);
        let live = Arc::new(Live {
            name: identity.name.clone(),
            deadline: Instant::now() + identity.lifetime,
            instance: driver.instance(identity),
            ended: self.0.closing.child_token(),
            keep_failed: self.0.lifecycle.keep_failed,
            kept: AtomicBool::new(false),
        });
        let sandbox = Sandbox {
            _deletion: live.ended.clone().drop_guard(),
            live: live.clone(),
        };
        let (started, outcome) = oneshot::channel();
        let owner = self.0.clone().own(live, tree.to_owned(), started);
        self.0.tasks.spawn(owner);
        match outcome.await {
            Ok(result) => result.map(|()| sandbox),
            Err(_) => Err(sandbox.live.gone()),
        }
    }

    /// Deletes every sandbox that is alive or being created, and returns the deletions that failed.
    pub async fn shutdown(&self) -> Vec<Error> {
        self.0.closing.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        std::mem::take(&mut self.0.failed_deletions())
    }
}

impl Shared {
    async fn driver(&self) -> Result<&Arc<dyn Driver>, Error> {
        let connect = || async {
            let driver = match &self.kind {
                Kind::OpenShell(settings) => openshell::connect(settings).await?,
                Kind::Container(settings) => {
                    container::connect(settings, self.lifecycle.ready_timeout).await?
                }
                Kind::Bubblewrap(settings) => bubblewrap::connect(settings).await?,
            };
            let sweeper = driver.clone();
            // A failed sweep is ignored: the next run tries again.
            self.tasks
                .spawn(async move { within(REQUEST_TIMEOUT, "sweeping", sweeper.sweep()).await });
            Ok(driver)
        };
        self.driver.get_or_try_init(connect).await
    }

    async fn own(
        self: Arc<Self>,
        live: Arc<Live>,
        tree: PathBuf,
        started: oneshot::Sender<Result<(), Error>>,
    ) {
        if live.ended.is_cancelled() {
            return;
        }
        let instance = &live.instance;
        let created = within(REQUEST_TIMEOUT, "creating the sandbox", instance.create()).await;
        let serve = async {
            let loaded = async {
                created?;
                instance.ready(self.lifecycle.ready_timeout).await?;
                within(LOAD_TIMEOUT, "uploading the tree", instance.load(&tree)).await
            };
            // If the caller is gone or receives an error, its drop guard ends this task.
            let _ = started.send(loaded.await.map_err(|error| live.note(error)));
            std::future::pending().await
        };
        tokio::select! {
            () = serve => {}
            () = live.ended.cancelled() => {}
            () = sleep_until(live.deadline) => live.ended.cancel(),
        }
        if live.kept.load(Ordering::Relaxed) {
            return;
        }
        if let Err(error) = within(REQUEST_TIMEOUT, "the deletion", instance.delete()).await {
            self.failed_deletions().push(Error::mendable(
                format!("sandbox {} was not deleted: {error}", live.name),
                "A later run removes it once it has expired",
            ));
        }
    }

    fn failed_deletions(&self) -> std::sync::MutexGuard<'_, Vec<Error>> {
        self.failed_deletions
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a sandbox's handle and its owning task share.
struct Live {
    name: String,
    instance: Box<dyn Instance>,
    deadline: Instant,
    /// Cancelling it starts the deletion.
    ended: CancellationToken,
    keep_failed: bool,
    kept: AtomicBool,
}

impl Live {
    fn note(&self, error: Error) -> Error {
        match error {
            Error::Failed { cause, remedy } if self.keep_failed => {
                self.kept.store(true, Ordering::Relaxed);
                let cause = format!("{cause} (sandbox {} is kept)", self.name);
                Error::Failed { cause, remedy }
            }
            error => error,
        }
    }

    fn gone(&self) -> Error {
        if Instant::now() < self.deadline {
            return Error::failed("the sandbox was deleted while it was still wanted");
        }
        Error::mendable(
            "the sandbox reached the end of its lifetime",
            "Raise sandbox_lifetime",
        )
    }
}

/// A tree on which commands run. Dropping it starts its deletion.
pub struct Sandbox {
    live: Arc<Live>,
    _deletion: DropGuard,
}

impl Sandbox {
    /// Runs a command. Commands share the tree, and may run concurrently.
    pub async fn run(&self, command: &Command) -> Result<Output, Error> {
        command.check()?;
        let live = &self.live;
        let argv = shell::run(command);
        let mut stdin = &command.stdin[..];
        let mut output = Capture::new(command.output_limit);
        let started = Instant::now();
        let code = tokio::select! {
            biased;
            () = live.ended.cancelled() => return Err(live.gone()),
            code = live.instance.exec(&argv, &mut stdin, &mut output) => {
                code.map_err(|error| live.note(error))?
            }
            () = tokio::time::sleep(command.timeout.saturating_add(KILL_GRACE)) => {
                live.ended.cancel();
                return Err(Error::failed(
                    "a command outlived its timeout, so its sandbox was deleted to end it",
                ));
            }
        };
        let timed_out = code == KILLED && started.elapsed() >= command.timeout;
        Ok(output.finish(if timed_out {
            Ending::TimedOut
        } else {
            Ending::Exited(code)
        }))
    }
}
