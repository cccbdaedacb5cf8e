//! Makes a review's job events: those of one play, in the shapes that AWX and navigator read.

use std::fmt::Write;
use std::io;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use playrunner_process::Environment;
use playrunner_protocol::{Event, Kind, Sink, new_uuid, timestamp};
use playrunner_run::settings::FromValue;
use playrunner_text::{one_line, visible};
use serde_json::{Map, Value, json};

use super::ReviewJob;
use super::playbook::REVIEW;

/// The only host: AAP charges its subscription for every distinct name.
const HOST: &str = "localhost";
const WIDTH: usize = 80;
/// AWX's output view cuts an event's text at 1024 bytes.
const SHOWN_BYTES: usize = 960;
/// Each line gains a carriage return later, and the total must still stay within 1024 bytes.
const SHOWN_LINES: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Ok,
    Changed,
    Skipped,
    Failed,
}

/// A task that has started, though its banner may not have been sent.
pub struct Task {
    pub name: String,
    uuid: String,
    started_at: String,
    pub started: Instant,
    /// When it ended, and after how long, if that was before its result could be sent.
    ended: Option<(String, Duration)>,
}

impl Task {
    pub fn start(name: &str) -> Self {
        Self {
            name: one_line(name),
            uuid: new_uuid(),
            started_at: timestamp(),
            started: Instant::now(),
            ended: None,
        }
    }

    /// Stops its clock.
    pub fn stop(&mut self) -> (String, Duration) {
        let now = || (timestamp(), self.started.elapsed());
        self.ended.get_or_insert_with(now).clone()
    }
}

pub struct JobEvents<'a> {
    sink: &'a mut dyn Sink,
    /// The first failure to emit. Nothing is sent after it.
    broken: Option<io::Error>,
    /// What every event's data inherits.
    context: Map<String, Value>,
    playbook_uuid: String,
    play_uuid: String,
    task_path: String,
    endings: Vec<Ending>,
    last_sent: Instant,
    options: Options,
}

/// What the runner asks of a callback plugin through the environment.
struct Options {
    job_id: Option<u64>,
    colour: bool,
    omit_data: bool,
    only_failed_data: bool,
}

impl Options {
    fn read(environment: &Environment) -> Self {
        let is_on = |name| {
            let value = environment.get(name).map(Value::from);
            value.as_ref().and_then(bool::from_value) == Some(true)
        };
        Self {
            job_id: environment.get("JOB_ID").and_then(|id| id.parse().ok()),
            colour: !is_on("ANSIBLE_NOCOLOR") && environment.get("NO_COLOR").is_none(),
            omit_data: is_on("RUNNER_OMIT_EVENTS"),
            only_failed_data: is_on("RUNNER_ONLY_FAILED_EVENTS"),
        }
    }
}

impl<'a> JobEvents<'a> {
    pub fn open(sink: &'a mut dyn Sink, job: &ReviewJob) -> Self {
        let (playbook_uuid, play_uuid) = (new_uuid(), new_uuid());
        let mut events = Self {
            sink,
            broken: None,
            context: object(json!({"playbook": job.playbook, "playbook_uuid": playbook_uuid})),
            playbook_uuid: playbook_uuid.clone(),
            play_uuid: play_uuid.clone(),
            task_path: job.task_path.clone(),
            endings: Vec::new(),
            last_sent: Instant::now(),
            options: Options::read(&job.environment),
        };
        events.emit(Kind::PlaybookStart, &playbook_uuid, None, json!({}), "");
        let name = &job.play_name;
        let play = json!({"play": name, "play_uuid": play_uuid, "play_pattern": HOST});
        events.context.extend(object(play));
        let data = json!({"name": name, "pattern": HOST});
        let text = banner(&format!("PLAY [{name}]"));
        events.emit(
            Kind::PlayStart,
            &play_uuid,
            Some(&playbook_uuid),
            data,
            &text,
        );
        events
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    pub fn begin(&mut self, name: &str) -> Task {
        let task = Task::start(name);
        self.announce(&task);
        task
    }

    /// How long ago the last event was sent.
    pub fn silence(&self) -> Duration {
        self.last_sent.elapsed()
    }

    /// Sends the task's banner. AWX shows what follows under it, up to the next.
    pub fn announce(&mut self, task: &Task) {
        let data = self.about(task, json!({"name": task.name, "is_conditional": false}));
        let text = banner(&format!("TASK [{}]", task.name));
        let play = self.play_uuid.clone();
        self.emit(Kind::TaskStart, &task.uuid, Some(&play), data, &text);
        let data = self.about(task, json!({"host": HOST}));
        self.emit(Kind::HostStart, &new_uuid(), Some(&task.uuid), data, "");
    }

    /// `details` join `msg` in the task's result.
    pub fn end(&mut self, mut task: Task, ending: Ending, message: &str, details: Value) {
        let (kind, word, colour) = match ending {
            Ending::Ok => (Kind::Ok, "ok", AnsiColor::Green),
            Ending::Changed => (Kind::Ok, "changed", AnsiColor::Yellow),
            Ending::Skipped => (Kind::Skipped, "skipping", AnsiColor::Cyan),
            Ending::Failed => (Kind::Failed, "fatal", AnsiColor::Red),
        };
        let result = task_result(ending, message, details);
        let message = visible(message);
        let (end, duration) = task.stop();
        let mut data = json!({
            "host": HOST,
            "remote_addr": HOST,
            "start": task.started_at,
            "end": end,
            "duration": duration.as_secs_f64(),
            "event_loop": null,
            "res": result,
        });
        let mut joint = "";
        if ending == Ending::Failed {
            data["ignore_errors"] = false.into();
            joint = ": FAILED!";
        }
        let text = self.paint(&format!("{word}: [{HOST}]{joint} => {message}"), colour) + "\n";
        self.endings.push(ending);
        let data = self.about(&task, data);
        self.emit(kind, &new_uuid(), Some(&task.uuid), data, &text);
    }

    /// Shows text, under `task` or else the play, in pieces that AWX displays whole.
    pub fn say(&mut self, task: Option<&Task>, text: &str) {
        let parent = task.map_or(&self.play_uuid, |task| &task.uuid).clone();
        for piece in pieces(&visible(text)) {
            let data = json!({"verbose": true});
            let data = task.map_or(data.clone(), |task| self.about(task, data));
            self.emit(Kind::Verbose, &new_uuid(), Some(&parent), data, &piece);
        }
    }

    /// Sends the stats, which are the last event.
    pub fn close(mut self, artifact_data: Value) -> io::Result<()> {
        let count = |ending| self.endings.iter().filter(|had| **had == ending).count();
        let (changed, failed) = (count(Ending::Changed), count(Ending::Failed));
        let tallies = [
            ("ok", "ok", count(Ending::Ok) + changed),
            ("changed", "changed", changed),
            ("dark", "unreachable", 0),
            ("failures", "failed", failed),
            ("skipped", "skipped", count(Ending::Skipped)),
            ("rescued", "rescued", 0),
            ("ignored", "ignored", 0),
        ];
        let colour = if failed > 0 {
            AnsiColor::Red
        } else {
            AnsiColor::Green
        };
        let mut text = banner("PLAY RECAP") + &self.paint(&format!("{HOST:26}"), colour) + " :";
        let mut data = json!({"processed": {HOST: 1}, "artifact_data": artifact_data});
        for (key, word, count) in tallies {
            data[key] = if count > 0 {
                json!({HOST: count})
            } else {
                json!({})
            };
            let _ = write!(text, " {word}={count:<4}");
        }
        self.context.retain(|key, _| key.starts_with("playbook"));
        let playbook = self.playbook_uuid.clone();
        self.emit(
            Kind::Stats,
            &new_uuid(),
            Some(&playbook),
            data,
            &(text + "\n\n"),
        );
        self.into_result()
    }

    /// The first failure to send an event, if there was one.
    pub fn into_result(self) -> io::Result<()> {
        self.broken.map_or(Ok(()), Err)
    }

    fn about(&self, task: &Task, data: Value) -> Value {
        let mut all = object(json!({
            "task": task.name,
            "task_uuid": task.uuid,
            "task_action": REVIEW,
            "resolved_action": REVIEW,
            "task_args": "",
            "task_path": self.task_path,
        }));
        all.extend(object(data));
        Value::Object(all)
    }

    fn paint(&self, text: &str, colour: AnsiColor) -> String {
        let style = Style::new().fg_color(self.options.colour.then(|| colour.into()));
        format!("{style}{text}{style:#}")
    }

    fn emit(&mut self, kind: Kind, uuid: &str, parent: Option<&str>, data: Value, text: &str) {
        let omitted =
            self.options.omit_data || self.options.only_failed_data && kind != Kind::Failed;
        let mut all = self.context.clone();
        all.extend(object(data));
        let mut event = Event::new(kind, uuid.into(), parent.map(Into::into), all.into());
        if omitted {
            event.data = Some(json!({}).into());
        }
        if let Some(id) = self.options.job_id {
            event.set("job_id", id);
        }
        self.last_sent = Instant::now();
        if self.broken.is_none() {
            let sent = self.sink.emit(event.with_stdout(text));
            self.broken = sent.and_then(|()| self.sink.flush()).err();
        }
    }
}

/// A task's `res`, as a module would return it.
pub fn task_result(ending: Ending, message: &str, details: Value) -> Value {
    let mut result = object(json!({"changed": ending == Ending::Changed, "msg": visible(message)}));
    result.extend(object(details));
    Value::Object(result)
}

fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

fn banner(title: &str) -> String {
    let stars = (WIDTH - 1).saturating_sub(title.chars().count()).max(3);
    format!("\n{title} {}\n", "*".repeat(stars))
}

/// Whole lines where they fit. Each piece ends with a newline.
fn pieces(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    let (mut rest, mut lead) = (text.trim_end(), "");
    while !rest.is_empty() {
        let window = &rest[..rest.floor_char_boundary(SHOWN_BYTES)];
        let last_line = window.match_indices('\n').nth(SHOWN_LINES);
        let window = last_line.map_or(window, |(at, _)| &window[..=at]);
        let boundary = window.rfind('\n').or_else(|| window.rfind(' '));
        let (piece, after) = match boundary {
            Some(at) if window.len() < rest.len() => (&rest[..at], &rest[at + 1..]),
            _ => rest.split_at(window.len()),
        };
        pieces.push(format!("{lead}{piece}\n"));
        // A model's text must not start a line, where a CI system might take it for a command.
        lead = if rest[piece.len()..].starts_with('\n') {
            ""
        } else {
            "... "
        };
        rest = after;
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_lines_and_loses_nothing() {
        let text = "a finding on one line\n".repeat(200);
        assert_eq!(pieces(&text).concat(), text);
        let unbroken = "é".repeat(2000);
        assert_eq!(
            pieces(&unbroken).concat().replace("\n... ", "").trim_end(),
            unbroken
        );
        let all = [pieces(&text), pieces(&unbroken), pieces(&"a\n".repeat(900))].concat();
        assert!(
            all.iter()
                .all(|piece| piece.replace('\n', "\r\n").len() < 1024)
        );
    }
}
