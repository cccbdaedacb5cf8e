//! Runs a review as a job: a task for each stage of each target, then one for the outcome.

use std::io;
use std::path::Path;
use std::pin::pin;

use playrunner_protocol::Sink;
use playrunner_run::engine::{PostStatus, Progress, Verdict};
use playrunner_run::report::{Run, text};
use playrunner_run::settings::forge;
use playrunner_run::settings::{Caller, Purpose};
use playrunner_run::{Request, log};
use playrunner_text::count;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::events::{Ending, JobEvents, task_result};
use super::publication::Publisher;
use super::stages::{Stages, Update};
use super::{CI_RESULT, ReviewJob, artifacts, ci_result, fold};

/// `ansible-playbook`'s exit codes.
const TASK_FAILED: i32 = 2;
const INTERRUPTED: i32 = 99;

/// How a review ended.
struct Outcome {
    exit_code: i32,
    ending: Ending,
    message: String,
    /// What the task's result holds besides the message.
    details: Value,
    artifact_data: Value,
}

impl Outcome {
    fn refused(error: &str, publisher: &Publisher) -> Self {
        let verdict = ci_result::refused(error, &publisher.shards());
        Self {
            exit_code: TASK_FAILED,
            ending: Ending::Failed,
            message: error.to_owned(),
            details: json!({CI_RESULT: publisher.shared(&verdict)}),
            artifact_data: publisher.artifacts(&verdict),
        }
    }
}

/// What the collection's module hands back to Ansible.
pub struct ModuleResult {
    pub failed: bool,
    pub result: Value,
    pub artifact_data: Value,
}

impl ReviewJob {
    /// Runs as a whole playbook, and returns `ansible-playbook`'s exit code. The only error is the
    /// sink's.
    pub async fn run(
        mut self,
        artifact_dir: Option<&Path>,
        sink: &mut dyn Sink,
        cancel: CancellationToken,
    ) -> io::Result<i32> {
        let mut events = JobEvents::open(sink, &self);
        let outcome = self.review(artifact_dir, &mut events, cancel).await;
        // The playbook's own task comes last, with the result that the module would return.
        let task = events.begin(&self.task_name);
        events.end(task, outcome.ending, &outcome.message, outcome.details);
        events.close(outcome.artifact_data)?;
        Ok(outcome.exit_code)
    }

    /// Runs as one task under Ansible, which shows the task's result and the recap itself.
    pub async fn run_as_module(
        mut self,
        artifact_dir: Option<&Path>,
        sink: &mut dyn Sink,
        cancel: CancellationToken,
    ) -> io::Result<ModuleResult> {
        let mut events = JobEvents::open(sink, &self);
        let outcome = self.review(artifact_dir, &mut events, cancel).await;
        events.into_result()?;
        Ok(ModuleResult {
            failed: outcome.exit_code != 0,
            result: task_result(outcome.ending, &outcome.message, outcome.details),
            artifact_data: outcome.artifact_data,
        })
    }

    async fn review(
        &mut self,
        artifact_dir: Option<&Path>,
        events: &mut JobEvents<'_>,
        cancel: CancellationToken,
    ) -> Outcome {
        let publisher = Publisher::new(&self.variables, &self.environment);
        if let Some(directory) = artifact_dir
            && let Err(error) =
                log::start(&self.environment, false, || artifacts::open_log(directory))
        {
            self.refusal.get_or_insert(format!("{error:#}"));
        }
        if let Some(error) = &self.refusal {
            return Outcome::refused(error, &publisher);
        }
        match forge::is_a_fold(&self.variables) {
            Ok(false) => {}
            Ok(true) => return self.fold(events, &publisher),
            Err(error) => return Outcome::refused(&format!("{error:#}"), &publisher),
        }
        for source in &self.missing_inventory {
            let warning = format!(
                "[WARNING]: the inventory {} does not exist",
                source.display()
            );
            events.say(None, &warning);
        }
        if self.check {
            self.variables.set(&forge::POST, false);
            events.say(None, "Check mode: the review runs, and nothing is posted.");
        }

        let run = self.follow(events, cancel.child_token()).await;
        events.say(None, &text::plain(&text::closing(&run)));
        let last_run = run.last_run();
        let verdict = ci_result::of(&run, &publisher.shards(), &self.environment);
        let unkept = artifacts::keep(&run, &last_run, &verdict, artifact_dir).err();
        for warning in run
            .notices
            .iter()
            .chain(&unkept.map(|error| error.to_string()))
        {
            events.say(None, &format!("[WARNING]: {warning}"));
        }
        let (ending, exit_code) = match run.exit_code() {
            0 if has_posted(&run) => (Ending::Changed, 0),
            0 => (Ending::Ok, 0),
            _ if run.cancelled => (Ending::Failed, INTERRUPTED),
            _ => (Ending::Failed, TASK_FAILED),
        };
        Outcome {
            exit_code,
            ending,
            message: summary_line(&run),
            details: json!({"last_run": without_reports(last_run), CI_RESULT: publisher.shared(&verdict)}),
            artifact_data: publisher.artifacts(&verdict),
        }
    }

    fn fold(&self, events: &mut JobEvents<'_>, publisher: &Publisher) -> Outcome {
        let whole = match fold::of(&self.variables) {
            Ok(whole) => whole,
            Err(error) => return Outcome::refused(&format!("{error:#}"), publisher),
        };
        let task = events.begin("The whole sweep");
        events.say(Some(&task), &fold::report(&whole));
        events.end(
            task,
            Ending::Ok,
            &count(whole.targets.len(), "pull request"),
            Value::Null,
        );
        let verdicts = whole.targets.iter().map(|target| target.verdict);
        let message = joined(
            whole
                .error
                .lines()
                .map(str::to_owned)
                .chain(tallies(verdicts)),
        );
        let (ending, exit_code) = if whole.job_failed {
            (Ending::Failed, TASK_FAILED)
        } else {
            (Ending::Ok, 0)
        };
        let result = json!({CI_RESULT: whole.within_limits()});
        Outcome {
            exit_code,
            ending,
            message,
            details: result.clone(),
            artifact_data: result,
        }
    }

    async fn follow(&mut self, events: &mut JobEvents<'_>, cancel: CancellationToken) -> Run {
        let (sender, mut updates) = mpsc::unbounded_channel();
        let observer = move |target: &str, progress: Progress<'_>| {
            // The receiver outlives the review.
            let _ = sender.send(Update::new(target, progress));
        };
        let variables = std::mem::take(&mut self.variables);
        let (environment, cwd) = (&self.environment, &self.cwd);
        let mut reviewing = pin!(async {
            let request = Request {
                variables,
                purpose: Purpose::AsTheVariablesSay,
                caller: Caller::Job,
                environment,
                cwd,
                observer: &observer,
                cancel: &cancel,
            };
            request.run().await.run
        });
        let mut stages = Stages::default();
        let run = loop {
            if events.is_broken() {
                cancel.cancel();
            }
            tokio::select! {
                biased;
                Some(update) = updates.recv() => stages.show(update, events),
                run = &mut reviewing => break run,
                () = tokio::time::sleep(self.heartbeat.saturating_sub(events.silence())) => stages.show_waiting(events),
            }
        };
        while let Ok(update) = updates.try_recv() {
            stages.show(update, events);
        }
        stages.close(events);
        run
    }
}

fn has_posted(run: &Run) -> bool {
    let mut postings = run
        .reports
        .iter()
        .filter_map(|report| report.posting.as_ref());
    postings.any(|posting| posting.status == PostStatus::Posted)
}

/// One line that says how the job ended and, if it failed, why.
fn summary_line(run: &Run) -> String {
    let verdicts = run.reports.iter().map(|report| report.summary.verdict);
    let postings = run
        .reports
        .iter()
        .filter_map(|report| report.posting.as_ref());
    let unposted = postings
        .filter(|posting| posting.status == PostStatus::Failed)
        .count();
    joined(
        (run.error.iter().cloned())
            .chain(tallies(verdicts))
            .chain((unposted > 0).then(|| format!("{unposted} could not be posted"))),
    )
}

fn tallies(verdicts: impl Iterator<Item = Verdict>) -> impl Iterator<Item = String> {
    let mut tallies: Vec<(Verdict, usize)> = Vec::new();
    for verdict in verdicts {
        match tallies.iter_mut().find(|(counted, _)| *counted == verdict) {
            Some((_, count)) => *count += 1,
            None => tallies.push((verdict, 1)),
        }
    }
    (tallies.into_iter()).map(|(verdict, count)| format!("{count} {verdict}"))
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    let parts: Vec<String> = parts.collect();
    if parts.is_empty() {
        "nothing to review".into()
    } else {
        parts.join("; ")
    }
}

/// Drops the reports' text: the job's output has it already, and AWX empties a large result.
fn without_reports(mut last_run: Value) -> Value {
    let targets = last_run["targets"].as_array_mut().into_iter().flatten();
    for target in targets.filter_map(Value::as_object_mut) {
        target.shift_remove("report");
    }
    last_run
}
