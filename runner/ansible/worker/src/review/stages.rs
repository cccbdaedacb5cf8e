//! The review's progress, as tasks that begin and end.

use std::collections::VecDeque;

use playrunner_run::engine::{Progress, Report, Stage};
use playrunner_run::report::text;
use playrunner_text::one_line;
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
                text: text::plain(&text::report(report, false)) + &link(report),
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

fn link(report: &Report) -> String {
    match report.identity.url.as_str() {
        "" => String::new(),
        url => format!("\nlink: {}", one_line(url)),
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

/// A task, and what has yet to be sent of it.
struct Entry {
    target: String,
    stage: Option<Stage>,
    task: Task,
    notes: Vec<String>,
    result: Option<(Ending, String, Value)>,
}

impl Entry {
    fn new(target: &str, stage: Option<Stage>) -> Self {
        let name = stage.map_or("verdict", Stage::name);
        Self {
            target: target.to_owned(),
            stage,
            task: Task::start(&format!("{target}: {name}")),
            notes: Vec::new(),
            result: None,
        }
    }

    fn finish(&mut self, ending: Ending, line: &str, details: Value) {
        self.task.stop();
        // Under Ansible there are no banners, so the line names its stage itself.
        let name = self.stage.map_or(&self.target, |_| &self.task.name);
        self.result = Some((ending, format!("{name}: {line}"), details));
    }
}

/// Targets are reviewed side by side, but AWX puts a line under whichever banner came last. So one
/// task is shown at a time, and the others wait here, in the order in which they began.
#[derive(Default)]
pub struct Stages {
    entries: VecDeque<Entry>,
    /// Whether the first entry's banner has been sent.
    is_first_shown: bool,
}

impl Stages {
    pub fn show(&mut self, Update { target, step }: Update, events: &mut JobEvents<'_>) {
        let mut open =
            (self.entries.iter_mut()).filter(|it| it.result.is_none() && it.target == target);
        match step {
            Step::Started(stage) => self.entries.push_back(Entry::new(&target, Some(stage))),
            Step::Finished(stage, line) => match open.find(|it| it.stage == Some(stage)) {
                Some(entry) => entry.finish(Ending::Ok, &line, Value::Null),
                None => {
                    let mut entry = Entry::new(&target, Some(stage));
                    entry.finish(Ending::Ok, &line, Value::Null);
                    self.entries.push_back(entry);
                }
            },
            Step::Note(note) => {
                let note = if target.is_empty() {
                    note
                } else {
                    format!("{target}: {note}")
                };
                match open.next_back() {
                    Some(entry) => entry.notes.push(note),
                    None => events.say(self.entries.front().map(|it| &it.task), &note),
                }
            }
            Step::Done { text, line, result } => {
                open.for_each(abandon);
                let mut entry = Entry::new(&target, None);
                entry.notes.push(text);
                entry.finish(Ending::Ok, &line, result);
                self.entries.push_back(entry);
            }
        }
        self.send(events);
    }

    /// Sends every task that has ended, unless one is shown that has not, and then the oldest of
    /// the rest as far as it has come.
    fn send(&mut self, events: &mut JobEvents<'_>) {
        while !self.entries.is_empty() {
            let ended = || self.entries.iter().position(|it| it.result.is_some());
            let next = if self.is_first_shown { None } else { ended() };
            let Some(mut entry) = self.entries.remove(next.unwrap_or(0)) else {
                return;
            };
            if !self.is_first_shown {
                events.announce(&entry.task);
            }
            for note in entry.notes.drain(..) {
                events.say(Some(&entry.task), &note);
            }
            self.is_first_shown = entry.result.is_none();
            let Some((ending, message, details)) = entry.result else {
                return self.entries.push_front(entry);
            };
            events.end(entry.task, ending, &message, details);
        }
    }

    pub fn show_waiting(&self, events: &mut JobEvents<'_>) {
        let shown = self.entries.front().map(|it| &it.task);
        let mut text = String::from("Still working");
        if let Some(task) = shown {
            text += &format!(" on {} ({} s)", task.name, task.started.elapsed().as_secs());
        }
        let open = self.entries.iter().filter(|it| it.result.is_none()).count();
        if open > 1 {
            text += &format!(" and {} more", open - 1);
        }
        events.say(shown, &text);
    }

    /// Ends the stages that a failure or a cancel left open.
    pub fn close(mut self, events: &mut JobEvents<'_>) {
        let open = self.entries.iter_mut().filter(|it| it.result.is_none());
        open.for_each(abandon);
        self.send(events);
    }
}

fn abandon(entry: &mut Entry) {
    entry.finish(Ending::Skipped, "not finished", Value::Null);
}
