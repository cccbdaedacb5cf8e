//! A job whose playbook is a review, which runs in this process.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use playrunner_dialect::Launch;
use playrunner_job::{Exit, Plan, Watch};
use playrunner_process::Environment;
use playrunner_protocol::{Event, Sink};
use tempfile::TempDir;

use crate::review::{ReviewJob, recognise};

pub struct NativeReview {
    job: ReviewJob,
    /// For the socket of the agent, if the job has an SSH key.
    agent_directory: Option<TempDir>,
}

impl NativeReview {
    pub fn recognise(plan: &Plan, root: &Path, watch: &Watch) -> Result<Option<Self>> {
        let Some([program, arguments @ ..]) = plan.direct.as_deref() else {
            return Ok(None);
        };
        if program != "ansible-playbook" {
            return Ok(None);
        }
        let mut environment: Environment = plan.environment.clone().into_iter().collect();
        let agent_directory = plan.has_ssh_key().then(TempDir::new).transpose()?;
        if let Some(directory) = &agent_directory {
            environment.set("SSH_AUTH_SOCK", socket(directory));
        }
        let launch = Launch {
            arguments: arguments.to_vec(),
            cwd: plan.cwd.clone(),
            environment,
            private_data_dir: Some(root.to_owned()),
        };
        let job = playrunner_process::block_on(async {
            Ok(watch.token().run_until_cancelled(recognise(&launch)).await)
        })?;
        Ok(job.flatten().map(|job| Self {
            job,
            agent_directory,
        }))
    }

    pub fn run(
        mut self,
        plan: &Plan,
        artifacts: &Path,
        idle_timeout: Option<Duration>,
        sink: &mut dyn Sink,
        watch: &Watch,
    ) -> Result<Exit> {
        let start = |directory| plan.start_agent(&socket(directory), sink, watch);
        let agent = self.agent_directory.as_ref().map(start).transpose()?;
        if let Some((_, exit)) = &agent
            && *exit != Exit::Code(0)
        {
            return Ok(*exit);
        }
        if let Some(timeout) = idle_timeout {
            self.job.set_heartbeat(timeout / 2);
        }
        let (sink, cancel) = (&mut AsTerminal(sink), watch.token().child_token());
        let code = playrunner_process::block_on(async {
            Ok(self.job.run(Some(artifacts), sink, cancel).await?)
        })?;
        Ok(if code != 0 && watch.reason().is_some() {
            Exit::Stopped
        } else {
            Exit::Code(code)
        })
    }
}

/// Ends lines with CRLF, as the terminal of any other job does. AWX breaks lines at nothing else.
struct AsTerminal<'a>(&'a mut dyn Sink);

impl Sink for AsTerminal<'_> {
    fn emit(&mut self, mut event: Event) -> io::Result<()> {
        event.stdout = event.stdout.replace('\n', "\r\n");
        self.0.emit(event)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn socket(directory: &TempDir) -> PathBuf {
    directory.path().join("agent")
}
