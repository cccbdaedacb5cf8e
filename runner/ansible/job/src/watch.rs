//! What stops a job early: a signal or a timeout. It has a thread of its own, so that it acts at
//! once whatever the job's thread is blocked on.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use playrunner_protocol::Status;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The shortest wait before a paused idle clock is checked again.
const RECHECK: Duration = Duration::from_millis(50);

/// When something last happened.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<Clock>>);

struct Clock {
    quiet_since: Instant,
    paused_at: Option<Instant>,
}

impl Default for Activity {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Clock {
            quiet_since: Instant::now(),
            paused_at: None,
        })))
    }
}

impl Activity {
    pub fn touch(&self) {
        self.clock().quiet_since = Instant::now();
    }

    /// Pauses the idle clock during `wait`. A job that waits for a slow reader is not idle.
    pub fn excluding<T>(&self, wait: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        self.clock().paused_at = Some(began);
        let result = wait();
        let mut clock = self.clock();
        clock.quiet_since += began.elapsed();
        clock.paused_at = None;
        result
    }

    /// How much longer nothing must happen for `quiet` to have passed.
    pub fn until_quiet_for(&self, quiet: Duration) -> Duration {
        let clock = self.clock();
        match clock.paused_at {
            Some(at) => quiet.saturating_sub(at - clock.quiet_since).max(RECHECK),
            None => quiet.saturating_sub(clock.quiet_since.elapsed()),
        }
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
