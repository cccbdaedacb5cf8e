//! A job of a gated workflow. Its gates come from a credential, and its decision from the
//! controller's record of the approval before it, so whoever launches it chooses neither.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use playrunner_dialect::{Arguments, ExtraVars, Launch};
use playrunner_procedure::journal::{Decision, Journal, Signature, State};
use playrunner_process::Environment;
use playrunner_text::one_line;
use serde::Deserialize;

use super::controller::{Controller, Job};
use super::request::{DECISION, gating_variables};
use super::{check_project, ensure_mounted, persistent_journal, run, slice};
use crate::Streams;
use crate::journals;
use crate::session::{Ansible, Session};

/// Set by the `playrunner gate` credential.
pub const VARIABLE: &str = "PLAYRUNNER_GATED_WORKFLOW";
/// The same credential sets `ansible_connection` to this, so that an Ansible that playrunner did
/// not start can run no task.
const INTERLOCK: &str = "this_gated_template_needs_the_playrunner_execution_environment";
const JOURNALS: &str = "the gate's `journal_dir`";
pub(super) const START_AGAIN: &str =
    "A new launch of the workflow starts the playbook again, and repeats the tasks that have run";

#[derive(Deserialize)]
pub struct Gated {
    /// The id of the workflow's template. Anyone might put the job in a workflow of their own.
    workflow: u64,
    gates: Vec<String>,
    journal_dir: PathBuf,
    /// What becomes of a task whose approval is denied or times out.
    on_denial: Decision,
}

/// How the controller says that an approval ended.
pub(super) struct Answer {
    pub approves: bool,
    pub by: Signature,
    /// For a person, such as "approval 12 was denied by admin".
    pub story: String,
}

impl Answer {
    pub fn of(approval: &Job) -> anyhow::Result<Self> {
        let user = approval.summary_fields.approved_or_denied_by.as_ref();
        let user = user.map(|user| one_line(&user.username));
        let (approves, actor, what) = match (approval.status.as_str(), user) {
            ("successful", Some(user)) => (true, Some(user), "was given"),
            ("failed", _) if approval.timed_out => (false, None, "timed out"),
            ("failed", Some(user)) => (false, Some(user), "was denied"),
            ("canceled", _) => (false, None, "was cancelled"),
            (status, _) => bail!(
                "approval {} is {status}, and the controller names nobody who decided it",
                approval.id
            ),
        };
        let reason = format!("approval {} {what}", approval.id);
        Ok(Self {
            approves,
            story: (actor.as_ref()).map_or(reason.clone(), |user| format!("{reason} by {user}")),
            by: Signature {
                actor: actor.unwrap_or("the controller".into()),
                reason: Some(reason),
            },
        })
    }
}

impl Gated {
    pub fn of(environment: &Environment) -> anyhow::Result<Option<Self>> {
        let gated = environment.get(VARIABLE).map(serde_json::from_str::<Self>);
        let mut gated = (gated.transpose()).with_context(|| {
            format!("{VARIABLE} is not what a `playrunner gate` credential sets")
        })?;
        if let Some(Self {
            gates, on_denial, ..
        }) = &mut gated
        {
            ensure!(
                matches!(on_denial, Decision::Abort | Decision::Deny),
                "`on_denial` takes abort or deny"
            );
            *gates = super::gates(Some(&gates.join("\n").into()))?;
            ensure!(
                !gates.is_empty(),
                "the `playrunner gate` credential names no task"
            );
        }
        Ok(gated)
    }

    pub fn run(self, launch: &Launch, streams: &Streams) -> anyhow::Result<ExitCode> {
        let environment = &launch.environment;
        let variables = gating_variables(launch)?.unwrap_or_default();
        ensure!(
            !variables.contains_key(DECISION),
            "only the workflow's approval decides this template's gates. Launch it without {DECISION}"
        );
        let (folder, key) = persistent_journal(Some(&self.journal_dir), JOURNALS, environment)?;
        ensure_mounted(&folder, JOURNALS)?;
        let controller = Controller::of(environment)?;
        let (place, approval, first_job) = playrunner_process::block_on(async {
            let place = controller.place().await?;
            let place = place.filter(|it| it.workflow.workflow_job_template == Some(self.workflow));
            let place = place.with_context(|| format!(
                "this template is gated, so only its workflow, with the id {}, may launch it. No task was run. {START_AGAIN}",
                self.workflow
            ))?;
            let approval = controller.approval_before(&place, &place.node).await?;
            let mut first_jobs = Vec::new();
            if approval.is_some() {
                first_jobs = controller.jobs_of(place.first_run()).await?;
            }
            let mut first_jobs = first_jobs.into_iter().flatten();
            let first_job = first_jobs.find(|it| it.job_slice_number == place.job.job_slice_number);
            Ok((place, approval, first_job))
        })?;

        let mut arguments = without_interlock(launch);
        // A task that names its job must have the arguments that it was run or approved with.
        if let Some(Job { id, .. }) = first_job {
            let variables = serde_json::json!({"awx_job_id": id, "tower_job_id": id});
            arguments.extend(["-e".to_owned(), variables.to_string()]);
        }
        let ansible = Ansible::new(environment, launch.cwd.clone(), arguments)?;
        let slice = slice::name(&ansible)?;
        let (workflow, number) = (place.workflow.id, place.job.job_slice_number);
        let directory = folder.join(format!("workflow-{workflow}-{number}-{slice}"));
        let actor = journals::actor(launcher(launch), environment);
        let Some(approval) = approval else {
            let session = Session::start(ansible, &directory, || Ok(key), self.gates, &actor)?;
            return run(session.of_slice(slice), streams);
        };

        let answer = Answer::of(&approval)?;
        ensure!(
            directory.is_dir(),
            "{} is missing, so no task was run. Either this job has other hosts than the one that was held, or {JOURNALS} is not a volume that all jobs share. {START_AGAIN}",
            directory.display()
        );
        let mut journal = Journal::open(&directory, key, false)
            .map_err(|cause| anyhow!("{cause}, so no task was run. {START_AGAIN}"))?;
        let history = journal.history();
        let was_denied = history.decided.contains(&Decision::Deny);
        if let State::Finished { exit_code } = history.state() {
            streams
                .print("This slice finished in an earlier job, and has nothing left to do.\n")?;
            return Ok(unless_denied(exit_code.into(), was_denied, streams));
        }
        let decision = if answer.approves {
            Decision::Approve
        } else {
            self.on_denial
        };
        if decision != Decision::Abort {
            check_project(&ansible, &history)
                .map_err(|cause| anyhow!("{cause:#}. {START_AGAIN}"))?;
        }
        // Someone with the key may have decided already, with `playrunner procedure`.
        let withdraws = !answer.approves && history.has_unused_approval();
        if matches!(history.state(), State::Held(_)) || withdraws {
            journal.decide(decision, answer.by)?;
        }
        ensure!(
            decision != Decision::Abort,
            "{}, so the run ends here. Neither the held task nor any later one has run. {START_AGAIN}",
            answer.story
        );
        streams.print(format!("At the gate, {}.\n", answer.story))?;
        let code = run(
            Session::resume(ansible, journal, &actor)?.of_slice(slice),
            streams,
        )?;
        Ok(unless_denied(code, was_denied || !answer.approves, streams))
    }
}

/// A playbook may rescue the denied task, but its workflow has not done what it was launched for.
fn unless_denied(code: ExitCode, was_denied: bool, streams: &Streams) -> ExitCode {
    if was_denied && code == ExitCode::SUCCESS {
        streams.warn(format_args!(
            "error: a gated task was not approved, and did not run"
        ));
        return ExitCode::FAILURE;
    }
    code
}

/// AWX sets this variable over any that a launcher gives, if a person launched the job.
fn launcher(launch: &Launch) -> Option<String> {
    let arguments = Arguments::read(&launch.arguments).extra_vars;
    arguments.iter().rev().find_map(|argument| {
        let variables = ExtraVars::of(argument).read(launch)?;
        Some(variables.get("awx_user_name")?.as_str()?.to_owned())
    })
}

fn without_interlock(launch: &Launch) -> Vec<String> {
    let is_interlock = |argument: &str| {
        let variables = ExtraVars::of(argument).read(launch);
        variables
            .is_some_and(|it| it.to_json() == serde_json::json!({"ansible_connection": INTERLOCK}))
    };
    let mut arguments = launch.arguments.clone();
    let found = (arguments.windows(2))
        .position(|pair| matches!(pair, [flag, value] if flag == "-e" && is_interlock(value)));
    if let Some(at) = found {
        arguments.drain(at..at + 2);
    }
    arguments
}
