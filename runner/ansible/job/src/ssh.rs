//! A job's SSH key, which reaches an agent through a named pipe and is never on disk.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};

use crate::Variables;

pub(crate) const KEY_PIPE: &str = "ssh_key_data";

/// A named pipe that gives the key to its first reader.
pub(crate) struct KeyPipe(PathBuf);

impl KeyPipe {
    pub fn create(path: PathBuf, key: &str) -> Result<Self> {
        // OpenSSH refuses a key with CRLF, or without its last line ending.
        let key = format!("{}\n", key.trim().replace("\r\n", "\n"));
        let _ = std::fs::remove_file(&path);
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)
            .with_context(|| format!("cannot create {}", path.display()))?;
        let pipe = path.clone();
        std::thread::spawn(move || -> io::Result<()> {
            let opened = rustix::fs::open(
                pipe,
                OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            File::from(opened).write_all(key.as_bytes())
        });
        Ok(Self(path))
    }
}

impl Drop for KeyPipe {
    fn drop(&mut self) {
        // Releases the writer, if no reader ever came.
        let _reader = rustix::fs::open(&self.0, OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty());
        let _ = std::fs::remove_file(&self.0);
    }
}

/// `command`, run under an agent that has the key. This works inside a container too.
pub(crate) fn under_agent(command: &[String], pipe: &Path) -> Result<Vec<String>> {
    let pipe = shlex::try_quote(
        pipe.to_str()
            .context("the artifact directory's name is not UTF-8")?,
    )?;
    let command = shlex::try_join(command.iter().map(String::as_str))?;
    let script = format!("ssh-add {pipe} && rm -f {pipe} && exec {command}");
    Ok(["ssh-agent", "sh", "-c", &script].map(String::from).into())
}

/// An agent for work done inside this process. It ends when this is dropped.
pub struct Agent(Child);

impl Agent {
    pub(crate) fn start(socket: &Path, environment: &Variables) -> Result<Self> {
        let mut command = Command::new("ssh-agent");
        command
            .args(["-D", "-a"])
            .arg(socket)
            .env_clear()
            .envs(environment);
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut agent = Self(child.context("cannot start ssh-agent for the job's SSH key")?);
        // It prints its settings once it listens.
        let mut announcement = String::new();
        if let Some(stdout) = &mut agent.0.stdout {
            BufReader::new(stdout).read_line(&mut announcement)?;
        }
        ensure!(
            !announcement.is_empty(),
            "ssh-agent cannot listen at {}",
            socket.display()
        );
        Ok(agent)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
