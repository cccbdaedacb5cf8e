//! One sandbox, as its user sees it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use playrunner_net::Network;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::backend::{KILLED, LOAD_TIMEOUT};
use crate::command::{Capture, Streams};
use crate::driver::Instance;
use crate::error::within;
use crate::{Command, Ending, Error, Host, Output, egress, shell};

/// How long past its timeout a command may take to be reported dead, before its sandbox is deleted.
const KILL_GRACE: Duration = Duration::from_secs(30);

/// What a sandbox is to hold. Its files may be removed once it has started.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    /// Such as `org/repo#12`. It is shown to whoever lists the sandboxes.
    pub purpose: &'a str,
    /// An uncompressed tar file.
    pub tree: &'a Path,
    /// In place of the back end's own.
    pub image: Option<&'a str>,
    /// What [`Sandbox::save`] wrote under the same kind of back end. The tree is laid over it.
    pub snapshot: Option<&'a Path>,
    /// For a setup: the only hosts that it may reach. Reviewed code never gets such a sandbox.
    pub hosts: Option<&'a [Host]>,
}

impl<'a> Plan<'a> {
    pub fn new(purpose: &'a str, tree: &'a Path) -> Self {
        Self {
            purpose,
            tree,
            image: None,
            snapshot: None,
            hosts: None,
        }
    }
}

/// What a sandbox's handle and its owning task share.
pub(crate) struct Live {
    pub name: String,
    pub instance: Box<dyn Instance>,
    pub deadline: Instant,
    /// Cancelling it starts the deletion.
    pub ended: CancellationToken,
    pub keep_failed: bool,
    pub kept: AtomicBool,
}

impl Live {
    pub fn note(&self, error: Error) -> Error {
        match error {
            Error::Failed { cause, remedy } if self.keep_failed => {
                self.kept.store(true, Ordering::Relaxed);
                let cause = format!("{cause} (sandbox {} is kept)", self.name);
                Error::Failed { cause, remedy }
            }
            error => error,
        }
    }

    pub fn gone(&self) -> Error {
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
    pub(crate) live: Arc<Live>,
    /// Where it is for us to carry a setup's connections.
    pub(crate) relayed: Option<(Vec<Host>, Network)>,
    pub(crate) _deletion: DropGuard,
}

impl Sandbox {
    /// Runs a command. Commands share the tree, and may run concurrently.
    pub async fn run(&self, command: &Command) -> Result<Output, Error> {
        Ok(self.run_through(command, None).await?.0)
    }

    /// Runs a command that takes no input and may reach the plan's hosts. Also returns the other
    /// hosts that it asked for, where the back end tells them.
    pub async fn run_connected(
        &self,
        command: &Command,
    ) -> Result<(Output, BTreeSet<String>), Error> {
        self.run_through(command, self.relayed.as_ref()).await
    }

    async fn run_through(
        &self,
        command: &Command,
        relayed: Option<&(Vec<Host>, Network)>,
    ) -> Result<(Output, BTreeSet<String>), Error> {
        command.check()?;
        let live = &self.live;
        let argv = shell::run(command, live.instance.variables());
        let mut output = Capture::new(command.output_limit);
        let work = async {
            let instance = &*live.instance;
            if let Some((hosts, network)) = relayed {
                return egress::exec(instance, &argv, hosts, network, &mut output).await;
            }
            let code = (instance.exec(&argv, &mut &command.stdin[..], output.streams())).await?;
            Ok((code, BTreeSet::new()))
        };
        let started = Instant::now();
        let (code, refused) = tokio::select! {
            biased;
            () = live.ended.cancelled() => return Err(live.gone()),
            ended = work => ended.map_err(|error| live.note(error))?,
            () = tokio::time::sleep(command.timeout.saturating_add(KILL_GRACE)) => {
                live.ended.cancel();
                return Err(Error::failed(
                    "a command outlived its timeout, so its sandbox was deleted to end it",
                ));
            }
        };
        let ending = match code {
            KILLED if started.elapsed() >= command.timeout => Ending::TimedOut,
            code => Ending::Exited(code),
        };
        Ok((output.finish(ending), refused))
    }

    /// Writes a snapshot of the tree and the home directory to `file`. Returns whether it fitted
    /// in `limit` bytes. The host never unpacks it.
    pub async fn save(&self, file: std::fs::File, limit: u64) -> Result<bool, Error> {
        let instance = &self.live.instance;
        let argv = shell::script(
            r#"cd "$1" && tar "$2" - ."#,
            &[shell::WORK, instance.packing()],
        );
        let (mut writer, reader) = tokio::io::duplex(1 << 20);
        let mut said = Capture::new(1024);
        let pack = async {
            let streams = Streams {
                stdout: &mut writer,
                stderr: &mut said.stderr,
            };
            let code = instance.exec(&argv, &mut &[][..], streams).await;
            drop(writer);
            code
        };
        let keep = async move {
            let mut reader = reader.take(limit.saturating_add(1));
            let mut file = tokio::fs::File::from_std(file);
            let length = crate::driver::feed(&mut reader, &mut file).await?;
            file.flush().await.map(|()| length)
        };
        let both = async { Ok(tokio::join!(pack, keep)) };
        let (code, length) = within(LOAD_TIMEOUT, "saving the environment", both).await?;
        let length = length
            .map_err(|error| Error::failed(format!("cannot keep the environment: {error}")))?;
        if length > limit {
            return Ok(false);
        }
        match code? {
            0 => Ok(true),
            code => Err(Error::failed(format!(
                "saving the environment failed with exit code {code}: {}",
                said.finish(Ending::Exited(code)).text()
            ))),
        }
    }
}
