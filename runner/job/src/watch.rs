//! What stops a job early: a signal or a timeout. It has a thread of its own, so that it acts at
//! once whatever the job's thread is blocked on.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use playrunner_protocol::Status;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// When something last happened.
#[derive(Clone)]
pub struct Activity {
    origin: Instant,
    milliseconds: Arc<AtomicU64>,
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            origin: Instant::now(),
            milliseconds: Arc::default(),
        }
    }
}

impl Activity {
    pub fn touch(&self) {
        let now = self.origin.elapsed().as_millis() as u64;
        self.milliseconds.store(now, Ordering::Relaxed);
    }

    /// How much longer nothing must happen for `quiet` to have passed.
    pub fn until_quiet_for(&self, quiet: Duration) -> Duration {
        let last = Duration::from_millis(self.milliseconds.load(Ordering::Relaxed));
        quiet.saturating_sub(self.origin.elapsed().saturating_sub(last))
    }
}

pub struct Watch {
    runtime: Runtime,
    stopper: Stopper,
    pub activity: Activity,
}

#[derive(Clone, Default)]
struct Stopper {
    token: CancellationToken,
    reason: Arc<OnceLock<Status>>,
}

impl Stopper {
    fn stop(&self, reason: Status) {
        self.reason.get_or_init(|| reason);
        self.token.cancel();
    }
}

impl Watch {
    /// From now on, SIGINT and SIGTERM cancel the job.
    pub fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let stopper = Stopper::default();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let _context = runtime.enter();
            let (mut signals, stopper) = (signal(kind)?, stopper.clone());
            runtime.spawn(async move {
                signals.recv().await;
                stopper.stop(Status::Canceled);
            });
        }
        Ok(Self {
            runtime,
            stopper,
            activity: Activity::default(),
        })
    }

    /// Starts the clocks for the whole job, and for a silence within it.
    pub fn limit(&self, job: Option<Duration>, idle: Option<Duration>) {
        self.activity.touch();
        for (limit, since) in [(job, Activity::default()), (idle, self.activity.clone())] {
            let Some(limit) = limit else { continue };
            let stopper = self.stopper.clone();
            self.runtime.spawn(async move {
                while !since.until_quiet_for(limit).is_zero() {
                    tokio::time::sleep(since.until_quiet_for(limit)).await;
                }
                stopper.stop(Status::Timeout);
            });
        }
    }

    pub fn token(&self) -> &CancellationToken {
        &self.stopper.token
    }

    /// Why the job was told to stop, if it was.
    pub fn reason(&self) -> Option<Status> {
        self.stopper.reason.get().cloned()
    }
}
