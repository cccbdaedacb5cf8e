//! The life of a sandbox: one task owns it from creation to deletion, whatever its caller does.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::driver::Driver;
use crate::error::within;
use crate::identity::Identity;
use crate::sandbox::Live;
use crate::shell::Content;
use crate::{Error, Plan, Sandbox, bubblewrap, container, openshell};

/// The time limit for a request to create, delete or sweep sandboxes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const LOAD_TIMEOUT: Duration = Duration::from_secs(900);
pub(crate) const KILLED: i32 = 128 + 9;

/// Which kind of sandbox to use, with its settings.
pub enum Kind {
    OpenShell(Box<openshell::Settings>),
    Container(container::Settings),
    Bubblewrap(bubblewrap::Settings),
    /// This machine has none, and every use fails with this error.
    Missing(Error),
}

impl Kind {
    /// How this machine reaches a setup's hosts. A gateway has its own way.
    fn relayed_network(&self) -> Option<playrunner_net::Network> {
        match self {
            Self::Container(settings) => Some(settings.network.clone()),
            Self::Bubblewrap(settings) => Some(settings.network.clone()),
            Self::OpenShell(_) | Self::Missing(_) => None,
        }
    }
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

    /// The kind of sandbox and its image, or `image` in place of it, for reports and cache keys.
    pub fn describe(&self, image: Option<&str>) -> String {
        let kind = match &self.0.kind {
            Kind::OpenShell(_) => "openshell",
            Kind::Container(_) => "container",
            Kind::Bubblewrap(_) => "bubblewrap",
            Kind::Missing(_) => "none",
        };
        match self.own_image() {
            Some(own) => format!("{kind}, image {}", image.unwrap_or(own)),
            None => kind.to_owned(),
        }
    }

    /// The image that is used where no other is asked for, if this kind has images.
    pub fn own_image(&self) -> Option<&str> {
        match &self.0.kind {
            Kind::OpenShell(settings) => Some(&settings.image),
            Kind::Container(settings) => Some(&settings.image),
            Kind::Bubblewrap(_) | Kind::Missing(_) => None,
        }
    }

    pub fn is_openshell(&self) -> bool {
        matches!(self.0.kind, Kind::OpenShell(_))
    }

    /// Fetches the image if need be. Returns a text that is the same only for sandboxes that can
    /// use each other's snapshots, as far as the back end can tell.
    pub async fn foundation(&self, image: Option<&str>) -> Result<String, Error> {
        let name = image.or(self.own_image()).unwrap_or_default();
        let fetching = self.0.driver().await?.image(name);
        let limit = self.0.lifecycle.ready_timeout;
        let id = within(limit, "pulling the image", fetching).await?;
        Ok(self.describe(Some(&id)))
    }

    /// The configured credentials, for masking.
    pub fn secrets(&self) -> Vec<String> {
        match &self.0.kind {
            Kind::OpenShell(settings) => settings.secrets(),
            Kind::Container(_) | Kind::Bubblewrap(_) | Kind::Missing(_) => Vec::new(),
        }
    }

    /// Reaches the service, and returns its name and version.
    pub async fn version(&self) -> Result<String, Error> {
        Ok(self.0.driver().await?.version())
    }

    pub async fn start(&self, plan: Plan<'_>) -> Result<Sandbox, Error> {
        self.foundation(plan.image).await?;
        let driver = self.0.driver().await?;
        let image = plan.image.or(self.own_image()).unwrap_or_default();
        let identity = Identity::new(plan.purpose, self.0.lifecycle.lifetime);
        let live = Arc::new(Live {
            name: identity.name.clone(),
            deadline: Instant::now() + identity.lifetime,
            instance: driver.instance(identity, image, plan.hosts),
            ended: self.0.closing.child_token(),
            keep_failed: self.0.lifecycle.keep_failed,
            kept: AtomicBool::new(false),
        });
        let sandbox = Sandbox {
            _deletion: live.ended.clone().drop_guard(),
            live: live.clone(),
            relayed: plan
                .hosts
                .map(<[_]>::to_vec)
                .zip(self.0.kind.relayed_network()),
        };
        let (started, outcome) = oneshot::channel();
        let snapshot = plan.snapshot.map(|it| (it.to_owned(), Content::Snapshot));
        let archives = (snapshot.into_iter()).chain([(plan.tree.to_owned(), Content::Tree)]);
        let owner = self.0.clone().own(live, archives.collect(), started);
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
                Kind::Container(settings) => container::connect(settings).await?,
                Kind::Missing(error) => return Err(error.clone()),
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
        archives: Vec<(PathBuf, Content)>,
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
                for (archive, content) in &archives {
                    let loading = instance.load(archive, *content);
                    within(LOAD_TIMEOUT, content.unpacking(), loading).await?;
                }
                Ok(())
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
