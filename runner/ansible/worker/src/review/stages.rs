//! The review's progress, as tasks that begin and end.

use playrunner_run::engine::{Progress, Report, Stage};
use playrunner_run::report::text;
use serde_json::{Value, json};

use super::events::{Ending, JobEvents, Task};

/// [`Progress`] that borrows nothing.
pub struct Update {
    target: String,
    step: Step,
}

enum Step {
    Started(Stage),
    Finished(Stage, String),
    Note(String),
    Done {
        text: String,
        line: String,
        result: Value,
    },
}

impl Update {
    pub fn new(target: &str, progress: Progress<'_>) -> Self {
        let step = match progress {
            Progress::Started(stage) => Step::Started(stage),
            Progress::Finished(stage, line) => Step::Finished(stage, line),
            Progress::Note(note) => Step::Note(note),
            Progress::Done(report) => Step::Done {
                text: text::plain(&text::report(report, false)),
                line: report.summary.verdict.to_string(),
                result: result_of(report),
            },
        };
        Self {
            target: target.to_owned(),
            step,
        }
    }
}

/// What navigator's and AWX's detail screens show for a target.
fn result_of(report: &Report) -> Value {
    let summary = &report.summary;
    let findings = summary.standing().map(|finding| {
        json!({
            "severity": finding.severity,
            "file": finding.file,
            "line": finding.line,
            "description": finding.description,
            "fix": finding.fix,
        })
    });
    json!({
        "verdict": summary.verdict,
        "score": summary.score_overall,
        "findings": Value::from_iter(findings),
        "gaps": summary.gaps,
    })
}

/// The stages in progress, oldest first.
#[derive(Default)]
pub struct Stages(Vec<(String, Stage, Task)>);

impl Stages {
    pub fn show(&mut self, Update { target, step }: Update, events: &mut JobEvents<'_>) {
        let name = |stage: Stage| format!("{target}: {}", stage.name());
        match step {
            Step::Started(stage) => {
                let task = events.begin(&name(stage));
                self.0.push((target, stage, task));
            }
            Step::Finished(stage, line) => {
                let open = self
                    .0
                    .iter()
                    .position(|(of, open, _)| *of == target && *open == stage);
                let task = match open {
                    Some(index) => self.0.remove(index).2,
                    None => events.begin(&name(stage)),
                };
                // Targets overlap, so the banner above this line may be another's.
                let message = format!("{}: {line}", task.name);
                events.end(task, Ending::Ok, &message, Value::Null);
            }
            Step::Note(note) if target.is_empty() => events.say(None, &note),
            Step::Note(note) => {
                let open = self.0.iter().rfind(|(of, ..)| *of == target);
                events.say(open.map(|(.., task)| task), &format!("{target}: {note}"));
            }
            Step::Done { text, line, result } => {
                self.abandon(|of| of == target, events);
                let task = events.begin(&format!("{target}: verdict"));
                events.say(Some(&task), &text);
                events.end(task, Ending::Ok, &format!("{target}: {line}"), result);
            }
        }
    }

    pub fn show_waiting(&self, events: &mut JobEvents<'_>) {
        let oldest = self.0.first().map(|(.., task)| task);
        let mut text = String::from("Still working");
        if let Some(task) = oldest {
            text += &format!(" on {} ({} s)", task.name, task.started.elapsed().as_secs());
        }
        if self.0.len() > 1 {
            text += &format!(" and {} more", self.0.len() - 1);
        }
        events.say(oldest, &text);
    }

    /// Ends the stages that a failure or a cancel left open.
    pub fn abandon(&mut self, is_over: impl Fn(&str) -> bool, events: &mut JobEvents<'_>) {
        for (.., task) in self.0.extract_if(.., |(target, ..)| is_over(target)) {
            let message = format!("{}: not finished", task.name);
            events.end(task, Ending::Skipped, &message, Value::Null);
        }
    }
}
