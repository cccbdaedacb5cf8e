//! One job, from its options to its final status. This is the same whether Ansible
//! runs it or it is a review that runs in this process.

mod disclosure;
mod log;
mod native_review;
pub mod receiver;
pub mod record;
mod request;

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result};
use playrunner_files::{PRIVATE, write_atomic};
use playrunner_job::{Exit, Options, Plan, Watch};
use playrunner_play::gated_job::intercept_gated;
use playrunner_play::journals::KEY_VARIABLE;
use playrunner_process::Environment;
use playrunner_protocol::{Artifacts, Status, new_uuid};
use serde_json::json;

use crate::directories::directory_of;
use crate::review::names_a_review;
use disclosure::Disclosure;
pub use log::Log;
use native_review::NativeReview;
use receiver::{AlsoPosting, Receiver};
use record::{Destination, Recorder};
pub use request::Request;

pub struct Job<'a> {
    pub options: Options,
    pub ident: String,
    pub artifacts: Artifacts,
    root: &'a Path,
}

impl<'a> Job<'a> {
    /// `root` is the private data directory.
    pub fn new(options: Options, root: &'a Path) -> Result<Self> {
        let ident = options.ident.clone().unwrap_or_else(new_uuid);
        let base = options
            .artifact_dir
            .as_ref()
            .map(std::path::absolute)
            .transpose()?;
        let directory = directory_of(&ident, &base.unwrap_or_else(|| root.join("artifacts")))?;
        let artifacts = Artifacts::create(directory)?;
        let options = options.with_settings(root).inspect_err(|cause| {
            // An earlier job of this ident may have left `successful` there.
            let _ = artifacts.write_status(&Status::Error(cause.to_string()));
        })?;
        Ok(Self {
            options,
            ident,
            artifacts,
            root,
        })
    }

    /// Runs the job, and writes `status` and `rc` however it ends.
    pub fn execute(
        &self,
        destination: &mut dyn Destination,
        watch: &Watch,
        environment: &Environment,
        log: &Log,
    ) -> Status {
        self.artifacts.clear_status();
        let error = |error: anyhow::Error| Status::Error(format!("{error:#}"));
        let mut status = self
            .attempt_and_post(destination, watch, environment, log)
            .unwrap_or_else(error);
        if let Err(cause) = self.artifacts.write_status(&status)
            && !matches!(status, Status::Error(_))
        {
            status = error(cause.into());
        }
        log.debug(format_args!(
            "status: {}, rc {}",
            status.name(),
            status.rc()
        ));
        status
    }

    fn attempt_and_post(
        &self,
        destination: &mut dyn Destination,
        watch: &Watch,
        environment: &Environment,
        log: &Log,
    ) -> Result<Status> {
        let receiver = Receiver::of(&self.options, environment, watch.token().clone())?;
        let mut both = AlsoPosting {
            destination,
            receiver: receiver.as_ref(),
        };
        let outcome = self.attempt(&mut both, watch, environment, log);
        let failure = Status::Error(String::new());
        let status = outcome.as_ref().unwrap_or(&failure);
        let posted = receiver.map_or(Ok(()), |it| it.finish(status, &self.ident));
        let status = outcome?;
        posted?;
        Ok(status)
    }

    fn attempt(
        &self,
        destination: &mut dyn Destination,
        watch: &Watch,
        environment: &Environment,
        log: &Log,
    ) -> Result<Status> {
        let Self {
            options,
            ident,
            artifacts,
            root,
        } = self;
        let (job_timeout, idle_timeout) = (
            options.timeout.or(options.job_timeout),
            options.idle_timeout,
        );
        let inherited = environment
            .iter()
            .map(|(name, value)| (name.clone(), value.clone()));
        let mut plan = Plan::new(options, root, artifacts, inherited.collect(), watch)?;
        watch.limit(job_timeout, idle_timeout);
        let review = NativeReview::recognise(&plan, root, watch)?;
        let _alias = intercept_gated(&mut plan, root)?;
        // A review's credentials stay private in a container and under Ansible too.
        let confidential = review.is_some() || plan.playbook.as_deref().is_some_and(names_a_review);

        let logged = Disclosure::Least.command(&plan).join(" ");
        log.debug(format_args!("in {}: {logged}", plan.cwd.display()));
        let mut started = Disclosure::Least.of(&plan, &plan.environment_of_tasks());
        let recorded = if confidential {
            started.clone()
        } else {
            Disclosure::Usual.of(&plan, &plan.environment)
        };
        write_atomic(
            artifacts.path().join("command"),
            recorded.to_string(),
            PRIVATE,
        )?;
        artifacts
            .rotate(options.rotate_artifacts)
            .context("cannot rotate the artifacts")?;
        started["status"] = "starting".into();
        started["runner_ident"] = ident.as_str().into();
        destination.status(&started)?;
        destination.status(&json!({"status": "running", "runner_ident": ident}))?;

        let mut recorder = Recorder::new(
            destination,
            artifacts,
            ident,
            options,
            watch.activity.clone(),
        )?;
        let exit = match review {
            Some(review) => review.run(&plan, artifacts.path(), idle_timeout, &mut recorder, watch),
            None => plan.run(&mut recorder, watch),
        };
        if confidential || plan.environment.contains_key(OsStr::new(KEY_VARIABLE)) {
            plan.remove_environment_file();
        }
        let exit = exit?;
        playrunner_protocol::Sink::flush(&mut recorder)?;
        Ok(match exit {
            Exit::Code(code) => Status::Exited(code),
            Exit::Stopped => watch.reason().unwrap_or(Status::Canceled),
        })
    }
}
