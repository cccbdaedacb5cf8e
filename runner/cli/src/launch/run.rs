//! Runs a review as a job: a task for each stage of each target, then one for the outcome.

use std::io;
use std::path::Path;
use std::pin::pin;

use playrunner_protocol::Sink;
use playrunner_run::engine::{PostStatus, Progress, Verdict};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::narrator::{Ending, Narrator};
use super::publication::Publisher;
use super::stages::{Stages, Update};
use super::{CI_RESULT, ReviewJob, artifacts, ci_result};
use playrunner_run::Request;
use playrunner_run::report::{Run, text};
use playrunner_run::settings::forge;
use playrunner_run::settings::{Caller, Purpose};

/// `ansible-playbook`'s exit codes.
const TASK_FAILED: i32 = 2;
const INTERRUPTED: i32 = 99;

impl ReviewJob {
    /// Returns `ansible-playbook`'s exit code. The only error is the sink's.
    pub async fn run(
        mut self,
        artifact_dir: Option<&Path>,
        sink: &mut dyn Sink,
        cancel: CancellationToken,
    ) -> io::Result<i32> {
        let mut narrator = Narrator::open(sink, &self);
        let publisher = Publisher::new(&self.variables, &self.environment);
        if let Some(error) = &self.refusal {
            let published = publisher.artifacts(&ci_result::refused(error, &publisher));
            self.close(narrator, Ending::Failed, error, json!({}), published)?;
            return Ok(TASK_FAILED);
        }
        for source in &self.missing_inventory {
            let warning = format!(
                "[WARNING]: the inventory {} does not exist",
                source.display()
            );
            narrator.say(None, &warning);
        }
        if self.check {
            self.variables.set(&forge::POST, false);
            narrator.say(None, "Check mode: the review runs, and nothing is posted.");
        }

        let run = self.follow(&mut narrator, cancel.child_token()).await;
        narrator.say(None, &text::plain(&text::closing(&run)));
        let last_run = run.last_run();
        let verdict = ci_result::of(&run, &last_run, &publisher);
        let unkept = artifacts::keep(&run, &last_run, &verdict, artifact_dir).err();
        for warning in run
            .notices
            .iter()
            .chain(&unkept.map(|error| error.to_string()))
        {
            narrator.say(None, &format!("[WARNING]: {warning}"));
        }
        let (ending, code) = match run.exit_code() {
            0 if has_posted(&run) => (Ending::Changed, 0),
            0 => (Ending::Ok, 0),
            _ if run.cancelled => (Ending::Failed, INTERRUPTED),
            _ => (Ending::Failed, TASK_FAILED),
        };
        let result = json!({"last_run": without_reports(last_run)});
        let published = publisher.artifacts(&verdict);
        self.close(narrator, ending, &outcome(&run), result, published)?;
        Ok(code)
    }

    async fn follow(&mut self, narrator: &mut Narrator<'_>, cancel: CancellationToken) -> Run {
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
            if narrator.is_broken() {
                cancel.cancel();
            }
            tokio::select! {
                biased;
                Some(update) = updates.recv() => stages.show(update, narrator),
                run = &mut reviewing => break run,
                () = tokio::time::sleep(self.silence) => stages.show_waiting(narrator),
            }
        };
        while let Ok(update) = updates.try_recv() {
            stages.show(update, narrator);
        }
        stages.abandon(|_| true, narrator);
        run
    }

    /// The playbook's own task comes last, with the result that the module would return.
    fn close(
        &self,
        mut narrator: Narrator<'_>,
        ending: Ending,
        message: &str,
        mut result: Value,
        artifact_data: Value,
    ) -> io::Result<()> {
        result[CI_RESULT] = artifact_data[CI_RESULT].clone();
        let task = narrator.begin(&self.task_name);
        narrator.end(task, ending, message, result);
        narrator.close(artifact_data)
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
fn outcome(run: &Run) -> String {
    let mut tallies: Vec<(Verdict, usize)> = Vec::new();
    for verdict in run.reports.iter().map(|report| report.summary.verdict) {
        match tallies.iter_mut().find(|(counted, _)| *counted == verdict) {
            Some((_, count)) => *count += 1,
            None => tallies.push((verdict, 1)),
        }
    }
    let tallies = tallies
        .iter()
        .map(|(verdict, count)| format!("{count} {verdict}"));
    let postings = run
        .reports
        .iter()
        .filter_map(|report| report.posting.as_ref());
    let unposted = postings
        .filter(|posting| posting.status == PostStatus::Failed)
        .count();
    let parts: Vec<String> = (run.error.iter().cloned())
        .chain(tallies)
        .chain((unposted > 0).then(|| format!("{unposted} could not be posted")))
        .collect();
    if parts.is_empty() {
        "nothing to review".into()
    } else {
        parts.join("; ")
    }
}

/// The output has shown them, and AWX empties a result that is too large.
fn without_reports(mut last_run: Value) -> Value {
    let targets = last_run["targets"].as_array_mut().into_iter().flatten();
    for target in targets.filter_map(Value::as_object_mut) {
        target.shift_remove("report");
    }
    last_run
}
