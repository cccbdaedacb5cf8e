//! Starts a real sandbox, and runs a probe or the user's own commands in it.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::ensure;
use playrunner_engine::{Failure, LazySandbox};
use playrunner_git::Git;
use playrunner_proof::Sandboxes;
use playrunner_sandbox::{Backend, Command, Ending, Plan};
use playrunner_settings::Local;
use serde::Serialize;

/// Two blocks of zeros are a tar archive with no files.
const EMPTY_TAR: [u8; 1024] = [0; 1024];

/// Commands to run in the sandbox on one revision's files. With none, a probe runs.
pub struct Trial {
    pub commands: Vec<String>,
    pub repo: PathBuf,
    pub sha: String,
    /// A file for each command's standard input.
    pub input: Option<PathBuf>,
    pub timeout: Duration,
}

#[derive(Default, Serialize)]
pub struct Ran {
    command: String,
    exit_code: Option<i32>,
    timed_out: bool,
    refused: Option<String>,
    stdout: String,
    stderr: String,
    truncated: bool,
    seconds: f64,
}

impl Trial {
    pub(super) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// Describes the working sandbox. Commands that ended before a failure are still in `results`.
    pub(super) async fn run(
        &self,
        sandboxes: &Sandboxes,
        git: &Git,
        results: &mut Vec<Ran>,
    ) -> anyhow::Result<String> {
        let kind = match self.has_commands() {
            true => self.run_commands(sandboxes, git, results).await?,
            false => probe(&sandboxes.backend).await?,
        };
        let why = match sandboxes.is_fallback {
            true => ", since no OpenShell gateway is configured",
            false => "",
        };
        Ok(format!(
            "{kind} ({}){why}",
            sandboxes.backend.version().await?
        ))
    }

    /// In the revision's own environment. They share one copy, so that each can look at what the
    /// last one did.
    async fn run_commands(
        &self,
        sandboxes: &Sandboxes,
        git: &Git,
        results: &mut Vec<Ran>,
    ) -> anyhow::Result<String> {
        let input = self.input.as_ref().map(fs_err::read).transpose()?;
        let repository = git.open(&self.repo)?;
        let tree = repository.tree(&repository.commit(&self.sha)?.id);
        playrunner_engine::TrustedConfig::read(&tree)?;
        let mut target = crate::local::target(&repository, &Local::Branch(self.sha.clone()))?;
        "playrunner doctor".clone_into(&mut target.identity.label);
        let sandbox = LazySandbox::new(sandboxes.clone(), &target, &Default::default());
        let workshop = sandbox.workshop().await;
        let copy = workshop.copy(&tree).await?;
        for script in &self.commands {
            let command = Command::new(script)
                .stdin(input.clone().unwrap_or_default())
                .timeout(self.timeout);
            let started = Instant::now();
            let mut ran = match copy.run(&command).await {
                Ok(output) => Ran {
                    exit_code: match output.ending {
                        Ending::Exited(code) => Some(code),
                        Ending::TimedOut => None,
                    },
                    timed_out: output.ending == Ending::TimedOut,
                    stdout: output.stdout,
                    stderr: output.stderr,
                    truncated: output.truncated,
                    ..Ran::default()
                },
                Err(Failure::Refused(reason)) => Ran {
                    refused: Some(reason),
                    ..Ran::default()
                },
                Err(error) => return Err(error.into()),
            };
            ran.seconds = started.elapsed().as_secs_f64();
            ran.command = command.script;
            results.push(ran);
        }
        Ok(workshop.describe())
    }
}

async fn probe(backend: &Backend) -> anyhow::Result<String> {
    let mut tree = tempfile::NamedTempFile::new()?;
    tree.write_all(&EMPTY_TAR)?;
    let sandbox = backend
        .start(Plan::new("playrunner doctor", tree.path()))
        .await?;
    let probe = sandbox.run(&Command::new("echo ready")).await?;
    ensure!(
        probe.succeeded() && probe.stdout.ends_with("ready\n"),
        "`echo` does not work in the sandbox: {}. Check sandbox_image",
        probe.text()
    );
    Ok(backend.describe(None))
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.exit_code == Some(0)
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "$ {}", self.command)?;
        for line in self.stdout.lines().chain(self.stderr.lines()) {
            writeln!(out, "  {line}")?;
        }
        match (self.exit_code, &self.refused) {
            (Some(code), _) => writeln!(out, "exit {code}"),
            (None, Some(reason)) => writeln!(out, "refused: {reason}"),
            (None, None) => writeln!(out, "timed out"),
        }
    }
}
