//! The socket between Ansible's processes and the conductor.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::conductor::{Conductor, Ending, RunningStep};
use super::wire::{Message, Reply};
use crate::journal::{Decision, Pending, Signature};

const PLUGIN: &str = include_str!(
    "../../../../../collections/ansible_collections/playrunner/core/plugins/callback/gate.py"
);

/// Tells the plugin where the controller listens.
pub const SOCKET_VARIABLE: &str = "PLAYRUNNER_GATE_SOCKET";
/// Passed to ansible-playbook so that no task runs if the gate plugin fails to load, which Ansible
/// only warns about. The option names a task that does not exist, so every task is skipped. The
/// plugin cancels the option when it loads.
pub const INTERLOCK: &str = "--start-at-task=(the playrunner gate did not load)";
/// How long Ansible may take to clean up, in case its exit is swallowed by a bare `except`.
const GRACE: Duration = Duration::from_secs(30);

/// Asks a person, blocking. `None` leaves the step held.
pub type Approver = Arc<dyn Fn(&Pending) -> Option<(Decision, Signature)> + Send + Sync>;

struct Asked {
    connection: usize,
    message: Message,
    reply: oneshot::Sender<Reply>,
}

enum Heard {
    Asked(Box<Asked>),
    Garbled(serde_json::Error),
    Closed(usize),
}

/// A private folder that holds the plugin and the socket, for one run of Ansible.
pub struct Gate {
    folder: tempfile::TempDir,
    listener: UnixListener,
}

impl Gate {
    pub fn open() -> io::Result<Self> {
        // Not TMPDIR, which may be longer than a socket's path can be.
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("playrunner-gate-")
            .permissions(private)
            .tempdir_in("/tmp")?;
        fs_err::write(folder.path().join("playrunner_gate.py"), PLUGIN)?;
        let listener = UnixListener::bind(folder.path().join("socket"))?;
        Ok(Self { folder, listener })
    }

    pub fn plugin_folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Answers the plugin until `ansible` gives its exit code. After `pause`, the steps that are
    /// running may finish, and no other begins.
    pub async fn supervise(
        self,
        conductor: &mut Conductor,
        ansible: impl Future<Output = Option<u8>>,
        approver: Option<Approver>,
        pause: &CancellationToken,
    ) -> Ending {
        let (sender, mut heard) = mpsc::unbounded_channel();
        let (mut connections, mut question, mut grace) =
            (JoinSet::new(), JoinSet::new(), JoinSet::new());
        let mut running_steps: HashMap<usize, RunningStep> = HashMap::new();
        let mut unanswered: Vec<Asked> = Vec::new();
        let (mut parent, mut accepted, mut paused, mut told_to_stop) = (None, 0, false, false);
        tokio::pin!(ansible);
        loop {
            let mut to_answer = Vec::new();
            tokio::select! {
                exit_code = &mut ansible => return conductor.finish(exit_code),
                connected = self.listener.accept() => match connected {
                    Ok((stream, _)) => {
                        // The first to connect is the process that forks the workers.
                        parent = parent.or_else(|| Pid::from_raw(stream.peer_cred().ok()?.pid()?));
                        accepted += 1;
                        connections.spawn(listen(stream, accepted, sender.clone()));
                    }
                    Err(error) => conductor.stop(Ending::Refused(format!("the gate cannot accept a worker: {error}"))),
                },
                Some(_) = connections.join_next() => {}
                Some(heard) = heard.recv() => match heard {
                    Heard::Asked(asked) => to_answer.push(*asked),
                    Heard::Garbled(error) => {
                        let cause = format!("the gate plugin sent a bad request ({:?})", error.classify());
                        conductor.stop(Ending::Refused(cause));
                    }
                    Heard::Closed(connection) => {
                        let cut_off = running_steps.remove(&connection).and_then(|mut running| conductor.take(&mut running));
                        // After Ctrl-C, which reaches the workers too, a closed connection is
                        // expected. The run ends as interrupted, and resuming it reports the step.
                        if let Some((step, _)) = cut_off.filter(|_| !pause.is_cancelled()) {
                            conductor.stop(Ending::Refused(format!("step {step} was cut off, and is in doubt")));
                        }
                    }
                },
                Some(answer) = question.join_next() => {
                    conductor.decide(answer.ok().flatten());
                    to_answer = std::mem::take(&mut unanswered);
                }
                () = pause.cancelled(), if !paused => {
                    paused = true;
                    conductor.stop(Ending::Interrupted);
                }
                Some(_) = grace.join_next() => signal(parent, Signal::KILL),
            }
            for asked in to_answer {
                match conductor.answer(
                    &asked.message,
                    running_steps.entry(asked.connection).or_default(),
                ) {
                    Some(reply) => drop(asked.reply.send(reply)),
                    None => unanswered.push(asked),
                }
            }
            if let (Some(pending), true) = (conductor.waiting().cloned(), question.is_empty()) {
                match approver.clone() {
                    Some(approver) => drop(question.spawn_blocking(move || approver(&pending))),
                    None => conductor.decide(None),
                }
            }
            if conductor.may_stop() && parent.is_some() && !told_to_stop {
                told_to_stop = true;
                signal(parent, Signal::USR2);
                grace.spawn(tokio::time::sleep(GRACE));
            }
        }
    }
}

fn signal(process: Option<Pid>, signal: Signal) {
    if let Some(process) = process {
        // This fails only if the process has ended already.
        let _ = kill_process(process, signal);
    }
}

async fn listen(stream: UnixStream, connection: usize, heard: mpsc::UnboundedSender<Heard>) {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let (reply, replied) = oneshot::channel();
        let _ = heard.send(match serde_json::from_str(&line) {
            Ok(message) => Heard::Asked(Box::new(Asked {
                connection,
                message,
                reply,
            })),
            Err(error) => Heard::Garbled(error),
        });
        let Some(mut text) = replied
            .await
            .ok()
            .and_then(|reply| serde_json::to_vec(&reply).ok())
        else {
            break;
        };
        text.push(b'\n');
        if writer.write_all(&text).await.is_err() {
            break;
        }
    }
    let _ = heard.send(Heard::Closed(connection));
}
