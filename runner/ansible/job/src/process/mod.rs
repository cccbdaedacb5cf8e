//! Running one command to its end, with its output turned into events.

mod output;
mod prompts;
mod tree;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;

use playrunner_protocol::marker::Decoder;
use playrunner_protocol::{Event, Sink};
use rustix::process::Signal;
use rustix::termios::{self, LocalModes, OptionalActions};
use tokio_util::sync::CancellationToken;

use crate::Variables;
pub use prompts::Prompts;
use tree::Tree;
pub use tree::{Tag, is_running};

pub struct Process {
    pub command: Vec<String>,
    pub cwd: PathBuf,
    pub environment: Variables,
    pub tag: Tag,
    pub terminal: Terminal,
    /// Where the command may leave the partial files of its events.
    pub partials: Option<PathBuf>,
}

pub enum Terminal {
    /// A terminal of the command's own, at which these prompts are answered.
    Own(Prompts),
    /// The user's, for stdin, stderr and prompts.
    Inherited,
    /// None, so a prompt fails. Stderr is part of the output.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// As a shell gives it: 127 for a missing program, 128 and the number for a signal.
    Code(i32),
    /// The token was cancelled, and every process of the command is gone.
    Stopped,
}

impl Process {
    /// Blocks until the command has ended. An error of the sink ends it too.
    pub fn run(self, sink: &mut dyn Sink, cancel: &CancellationToken) -> io::Result<Exit> {
        self.supervise(sink, cancel, None)
    }

    /// `kill_container` is for a command whose work runs under a container engine, not under it.
    pub(crate) fn supervise(
        mut self,
        sink: &mut dyn Sink,
        cancel: &CancellationToken,
        kill_container: Option<&(dyn Fn() -> bool + Sync)>,
    ) -> io::Result<Exit> {
        if cancel.is_cancelled() {
            return Ok(Exit::Stopped);
        }
        // An engine starts helpers that other containers share, and those must not be ended.
        let tag = kill_container.is_none().then(|| self.tag.clone());
        if let Some(tag) = &tag {
            tag.add_to(&mut self.environment);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let (exit_notice, exit_notifier) = io::pipe()?;
        let (mut child, output) = match self.spawn()? {
            (Ok(child), output) => (child, File::from(output)),
            (Err(error), _) => {
                let program = self.command.first().map_or("", String::as_str);
                let text = format!(
                    "The command was not found or was not executable: {program}: {error}\n"
                );
                sink.emit(Event::verbose(text))?;
                return Ok(Exit::Code(127));
            }
        };
        let tree = Tree::new(child.id(), tag);
        let prompts = match self.terminal {
            Terminal::Own(prompts) => prompts,
            _ => Prompts::default(),
        };
        let (stop, finished) = (cancel.child_token(), CancellationToken::new());
        thread::scope(|scope| {
            let waiter = scope.spawn(move || {
                let _closed_at_exit = exit_notifier;
                child.wait()
            });
            let stopper = scope.spawn(|| {
                runtime.block_on(finished.run_until_cancelled(stop.cancelled()));
                if stop.is_cancelled() {
                    let missed = kill_container.filter(|kill| !kill());
                    tree.end();
                    // The engine may have been creating the container still.
                    missed.map(|kill| kill());
                }
                stop.is_cancelled()
            });
            // If reading the output fails or panics, this stops the command.
            let guard = stop.clone().drop_guard();
            output::pump(
                &output,
                &exit_notice,
                Decoder::new(self.partials),
                prompts,
                sink,
            )?;
            guard.disarm();
            finished.cancel();
            let status = waiter.join().expect("waiting does not panic")?;
            if stopper.join().expect("stopping does not panic") {
                return Ok(Exit::Stopped);
            }
            let signalled = || 128 + status.signal().unwrap_or_default();
            Ok(Exit::Code(status.code().unwrap_or_else(signalled)))
        })
    }

    /// The child, or why the program cannot run; and where its output arrives.
    fn spawn(&self) -> io::Result<(io::Result<Child>, OwnedFd)> {
        let (program, arguments) = self
            .command
            .split_first()
            .ok_or_else(|| io::Error::other("the command is empty"))?;
        fs_err::metadata(&self.cwd)?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&self.cwd)
            .env_clear()
            .envs(&self.environment);
        let (output, input): (OwnedFd, OwnedFd) = if let Terminal::Own(_) = self.terminal {
            let (pty, pts) = pty_process::blocking::open().map_err(io::Error::other)?;
            pty.resize(pty_process::Size::new(24, 80))
                .map_err(io::Error::other)?;
            let mut modes = termios::tcgetattr(&pts)?;
            modes.local_modes.remove(LocalModes::ECHO);
            termios::tcsetattr(&pts, OptionalActions::Now, &modes)?;
            (
                pty.into(),
                std::os::fd::AsFd::as_fd(&pts).try_clone_to_owned()?,
            )
        } else {
            let (reader, writer) = io::pipe()?;
            (reader.into(), writer.into())
        };
        match self.terminal {
            Terminal::Own(_) => detach(
                command.stdin(input.try_clone()?).stderr(input.try_clone()?),
                true,
            ),
            Terminal::Absent => detach(
                command.stdin(Stdio::null()).stderr(input.try_clone()?),
                false,
            ),
            Terminal::Inherited => {}
        }
        Ok((command.stdout(input).spawn(), output))
    }
}

/// Gives the child a session of its own, and makes it end if this process is killed.
#[allow(unsafe_code)]
fn detach(command: &mut Command, stdin_is_terminal: bool) {
    let prepare = move || {
        rustix::process::setsid()?;
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        if stdin_is_terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            // What a task leaves running on purpose must outlive the job's terminal.
            // SAFETY: ignoring a signal installs no handler.
            unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: `prepare` only makes system calls, which is allowed between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, prepare) };
}
