//! What a person can do with a run's journal: verify, read, decide, resume and fork it.

use std::path::{Path, PathBuf};

use anyhow::Context;
use playrunner_procedure::journal::{
    Decision, Fork, Journal, Reading, Resolution, Signature, State, Viewer,
};
use playrunner_process::Environment;
use playrunner_text::grammar;
use serde_json::{Value, json};

use crate::session::Session;
use crate::{Streams, journals};

/// The run whose journal is in `directory`. `environment` leads to the journal's key.
pub struct Recorded<'a> {
    pub directory: &'a Path,
    pub environment: &'a Environment,
}

pub enum ForkKind {
    /// Touches no host and writes no journal.
    Simulated,
    /// Runs the later steps for real. The new journal is beside the old, unless `into` is given.
    Live { into: Option<PathBuf> },
}

pub enum LogFormat {
    Text,
    Json,
}

impl Recorded<'_> {
    fn read(&self) -> anyhow::Result<Reading> {
        Journal::exists(self.directory)?;
        Ok(Reading::intact(
            self.directory,
            &journals::key(self.environment)?,
        )?)
    }

    fn open(&self, repair: bool) -> anyhow::Result<Journal> {
        Journal::exists(self.directory)?;
        Ok(Journal::open(
            self.directory,
            journals::key(self.environment)?,
            repair,
        )?)
    }

    /// A line that says that the journal is intact, and where the run stands.
    pub fn verify(&self) -> anyhow::Result<String> {
        let reading = self.read()?;
        let (records, steps) = (reading.records.len(), reading.history().steps.len());
        Ok(format!(
            "OK: {records} records of {steps} steps are intact; {}\n",
            state(&reading)
        ))
    }

    /// Records a decision on the held task, and returns a line that confirms it.
    pub fn decide(&self, decision: Decision, by: Signature) -> anyhow::Result<String> {
        let mut journal = self.open(false)?;
        let call = journal.decide(decision, by)?.call;
        Ok(grammar::text(&format!(
            "{decision}: {call}; {}",
            journal.history().state()
        )) + "\n")
    }

    /// `in_doubt` settles one step that a crash cut off or, with no number, all of them.
    pub fn resume(
        &self,
        repair: bool,
        in_doubt: Option<(Option<usize>, Resolution)>,
        by: &Signature,
    ) -> anyhow::Result<Session> {
        let mut journal = self.open(repair)?;
        let ansible = Session::recorded(&journal.history(), self.environment)?;
        if let Some((step, resolution)) = in_doubt {
            journal.resolve(step, resolution, by)?;
        }
        Session::resume(ansible, journal, &by.actor)
    }

    /// Goes on from step `at`. `result` edits that step's result: a mapping, or `@FILE`.
    pub fn fork(
        &self,
        at: usize,
        result: Option<&str>,
        kind: ForkKind,
        actor: &str,
        streams: &Streams,
    ) -> anyhow::Result<Session> {
        let reading = self.read()?;
        let history = reading.history();
        let edit = result.map(edit).transpose().context("in --result")?;
        let fork = Fork::new(self.directory, &history, at, edit.as_ref(), actor)?;
        let ansible = Session::recorded(&history, self.environment)?;
        let ForkKind::Live { into } = kind else {
            streams.warn(format_args!(
                "A simulation from step {at}: no host is touched."
            ));
            return Session::simulate(ansible, &fork, &history);
        };
        let mut beside = fs_err::canonicalize(self.directory)?.into_os_string();
        beside.push(format!("-fork-{}", journals::new_name()));
        let journal = fork.save(
            &into.unwrap_or(beside.into()),
            journals::key(self.environment)?,
        )?;
        streams.warn(format_args!(
            "A live fork from step {at}, with its journal in {}",
            journal.directory().display()
        ));
        Session::resume(ansible, journal, actor)
    }

    /// One step's arguments and result as JSON, with secrets hidden.
    pub fn step(&self, number: usize) -> anyhow::Result<String> {
        let reading = self.read()?;
        let history = reading.history();
        Ok(format!(
            "{:#}\n",
            Viewer::new(&history).step(&history.step(number)?)
        ))
    }

    /// Where the run stands, as JSON, with secrets hidden.
    pub fn standing(&self) -> anyhow::Result<String> {
        let reading = self.read()?;
        let history = reading.history();
        let mut answer = json!({"state": state_name(&reading)});
        match history.state() {
            _ if reading.running => {}
            State::Held(request) => {
                answer["pending"] = json!(Viewer::new(&history).pending(request))
            }
            State::Finished { exit_code } => answer["exit_code"] = exit_code.into(),
            _ => {}
        }
        Ok(format!("{answer:#}\n"))
    }

    /// Prints what can be read before it reports a fault, since that is when a log matters most.
    pub fn print_log(&self, format: LogFormat, streams: &Streams) -> anyhow::Result<()> {
        let key = journals::key(self.environment);
        let reading = Reading::of(self.directory, key.as_ref().ok())?;
        streams.print(match format {
            LogFormat::Json => reading
                .records
                .iter()
                .map(|record| format!("{}\n", record.clear()))
                .collect(),
            LogFormat::Text => {
                let lines: String = reading
                    .history()
                    .log()
                    .map(|(time, line)| format!("{time:.0} {line}\n"))
                    .collect();
                if reading.fault.is_some() {
                    lines
                } else {
                    let held = key.as_ref().ok().and_then(|_| held_arguments(&reading));
                    let held = held.unwrap_or_default();
                    format!("{lines}Now {}.\n{held}", state(&reading))
                }
            }
        })?;
        key.context("the log above is not verified")?;
        reading.fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}

pub(crate) fn state_name(reading: &Reading) -> &'static str {
    match reading.history().state() {
        _ if reading.running => "running",
        State::Held(_) => "held",
        State::Resumable => "paused",
        State::Finished { exit_code: 0 } => "succeeded",
        State::Finished { .. } => "failed",
        State::Aborted => "aborted",
        State::InDoubt(_) => "in_doubt",
    }
}

fn state(reading: &Reading) -> String {
    if reading.running {
        "the run is going on".into()
    } else {
        grammar::text(&reading.history().state().to_string())
    }
}

/// The held task's module and arguments. They are encrypted, so this needs a reading with the key.
fn held_arguments(reading: &Reading) -> Option<String> {
    let history = reading.history();
    let State::Held(request) = history.state() else {
        return None;
    };
    let step = Viewer::new(&history).pending(request);
    Some(grammar::text(&format!("  {}: {}", step.action, step.arguments)) + "\n")
}

fn edit(argument: &str) -> anyhow::Result<Value> {
    let text = argument
        .strip_prefix('@')
        .map_or_else(|| Ok(argument.to_owned()), playrunner_files::read_text)?;
    Ok(playrunner_files::yaml::parse(&text)?.to_json())
}
