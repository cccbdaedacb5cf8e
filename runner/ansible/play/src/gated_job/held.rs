//! The job between a gated job and its approval. AWX knows only that the gated job failed, so this
//! one succeeds if it was held, and tells the approver at what.

use std::fmt::Write;

use anyhow::{Context, bail, ensure};
use playrunner_process::Environment;
use playrunner_text::one_line;
use serde::Deserialize;

use super::controller::{Controller, Job};
use super::request::PENDING;
use super::workflow::{Answer, START_AGAIN};

const SHOWN_HOSTS: usize = 20;

#[derive(Deserialize)]
struct Hold {
    task: String,
    path: String,
    action: String,
    hosts: Vec<String>,
}

impl Hold {
    fn of(job: &Job) -> Option<Self> {
        let pending = job
            .artifacts
            .get(PENDING)
            .filter(|_| job.status == "failed")?;
        Self::deserialize(pending).ok()
    }

    fn lines(&self, job: &Job) -> Vec<String> {
        let shown: Vec<_> = self.hosts.iter().take(SHOWN_HOSTS).cloned().collect();
        let mut hosts = shown.join(", ");
        if self.hosts.len() > shown.len() {
            let _ = write!(hosts, " and {} more", self.hosts.len() - shown.len());
        }
        let mut place = format!("  at: {}", self.path);
        if !job.scm_revision.is_empty() {
            let _ = write!(place, ", in revision {}", job.scm_revision);
        }
        vec![
            format!("{} is held before the task: {}", name(job), self.task),
            format!("  action: {}", self.action),
            place,
            format!("  hosts in its batch: {hosts}"),
        ]
    }
}

fn name(job: &Job) -> String {
    match job.job_slice_number {
        0 => format!("Job {}", job.id),
        slice => format!("Job {} (slice {slice})", job.id),
    }
}

/// What the job before this one is held at. An error means that nobody should be asked to approve.
pub fn describe_held(environment: &Environment) -> anyhow::Result<String> {
    let controller = Controller::of(environment)?;
    playrunner_process::block_on(async {
        let place = controller.place().await?.with_context(|| {
            format!("this job belongs to a gated workflow, and does nothing alone. {START_AGAIN}")
        })?;
        let gated = place.before(&place.node).next();
        let gated = gated.context("no job of the workflow comes before this one")?;
        let (mut lines, mut faults, mut held) = (Vec::new(), Vec::new(), 0);
        for job in controller.jobs_of(gated).await? {
            match job.as_ref().map(|job| (job, Hold::of(job))) {
                Some((job, Some(hold))) => {
                    lines.extend(hold.lines(job));
                    held += 1;
                }
                Some((job, None)) if job.status == "successful" => {
                    lines.push(format!("{} has finished", name(job)));
                }
                Some((job, None)) => {
                    faults.push(format!(
                        "{} ended as {}, and not at a gate",
                        name(job),
                        job.status
                    ));
                }
                None => faults.push("A slice never started".to_owned()),
            }
        }
        if held == 0 || !faults.is_empty() {
            let approval = controller.approval_before(&place, gated).await?;
            let answer = approval.as_ref().map(Answer::of).transpose()?;
            if let Some(answer) = answer.filter(|it| !it.approves) {
                bail!(
                    "{}, so the held task did not run. {START_AGAIN}",
                    answer.story
                );
            }
            faults.push("Read its output, and mend the cause".to_owned());
            bail!(
                "there is nothing to approve. {}. {START_AGAIN}",
                faults.join(". ")
            );
        }
        let text: String = lines.iter().map(|line| one_line(line) + "\n").collect();
        ensure!(
            !place.node.success_nodes.is_empty(),
            "the workflow has no approval left for this gate. Raise its `approvals`, unless this task was approved already: then its arguments changed between the jobs. {START_AGAIN}\n{text}"
        );
        Ok(text)
    })
}
