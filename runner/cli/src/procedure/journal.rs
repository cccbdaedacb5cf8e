//! The commands that act on a journal directory.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use playrunner_procedure::journal::{
    Decision, Fork, Journal, Reading, Resolution, Signature, State, Viewer,
};
use serde_json::Value;

use super::succeed;
use crate::play::{Attendance, Format, Session, journals};
use playrunner_process::Environment;
use playrunner_text::grammar;

#[derive(clap::Args)]
pub struct Directory {
    /// The directory that was given to --journal
    #[arg(value_name = "DIR")]
    journal: PathBuf,
}

#[derive(clap::Args)]
pub struct Decide {
    #[command(flatten)]
    directory: Directory,
    /// Who the journal says did this [default: the user]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
struct Running {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Stop at a gate even at a terminal
    #[arg(long)]
    unattended: bool,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    who: Decide,
    #[command(flatten)]
    running: Running,
    /// What to make of steps that a crash cut off: rerun, done or abort
    #[arg(long, value_name = "CHOICE")]
    in_doubt: Option<Resolution>,
    /// Apply --in-doubt to this step only
    #[arg(long, value_name = "N", requires = "in_doubt")]
    step: Option<usize>,
    /// Drop a last line that a crash cut off
    #[arg(long)]
    repair: bool,
}

#[derive(clap::Args)]
pub struct Branch {
    #[command(flatten)]
    directory: Directory,
    /// The last step to keep, as `procedure log` numbers them
    #[arg(long, value_name = "N")]
    at: usize,
    /// Fields that replace those of that step's result: a JSON or YAML mapping, or @FILE
    #[arg(long, value_name = "MAPPING")]
    result: Option<String>,
    /// Really run the later steps, again if they ran before. Nothing is rolled back
    #[arg(long)]
    live: bool,
    /// Where the live run's journal goes [default: beside DIR]
    #[arg(long, value_name = "DIR", requires = "live")]
    into: Option<PathBuf>,
    /// Who the new journal says did this [default: the user]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    #[command(flatten)]
    running: Running,
}

#[derive(clap::Args)]
pub struct Log {
    #[command(flatten)]
    directory: Directory,
    #[arg(long, value_enum, default_value = "text")]
    format: LogFormat,
    /// Print this step's arguments and result as JSON, with secrets hidden
    #[arg(long, value_name = "N")]
    step: Option<usize>,
}

#[derive(Clone, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Directory {
    fn read(&self, environment: &Environment) -> anyhow::Result<Reading> {
        Journal::exists(&self.journal)?;
        Ok(Reading::intact(
            &self.journal,
            &journals::key(environment)?,
        )?)
    }

    fn open(&self, repair: bool, environment: &Environment) -> anyhow::Result<Journal> {
        Journal::exists(&self.journal)?;
        Ok(Journal::open(
            &self.journal,
            journals::key(environment)?,
            repair,
        )?)
    }

    pub fn verify(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let reading = self.read(environment)?;
        let (records, steps) = (reading.records.len(), reading.history().steps.len());
        succeed(format!(
            "OK: {records} records of {steps} steps are intact; {}\n",
            state(&reading)
        ))
    }
}

fn state(reading: &Reading) -> String {
    if reading.running {
        "the run is going on".into()
    } else {
        grammar::text(&reading.history().state().to_string())
    }
}

/// What a decision would let run. It is sealed, so only a reading with the key has it.
fn held_arguments(reading: &Reading) -> Option<String> {
    let history = reading.history();
    let State::Held(request) = history.state() else {
        return None;
    };
    let step = Viewer::new(&history).pending(request);
    Some(grammar::text(&format!("  {}: {}", step.action, step.arguments)) + "\n")
}

impl Decide {
    fn signature(&self, environment: &Environment) -> Signature {
        Signature {
            actor: journals::actor(self.actor.clone(), environment),
            reason: self.reason.clone(),
        }
    }

    pub fn run(self, decision: Decision, environment: &Environment) -> anyhow::Result<ExitCode> {
        let mut journal = self.directory.open(false, environment)?;
        let call = journal.decide(decision, self.signature(environment))?.call;
        succeed(
            grammar::text(&format!(
                "{decision}: {call}; {}",
                journal.history().state()
            )) + "\n",
        )
    }
}

impl Resume {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let mut journal = self.who.directory.open(self.repair, environment)?;
        let ansible = Session::recorded(&journal.history(), environment)?;
        let by = self.who.signature(environment);
        if let Some(resolution) = self.in_doubt {
            journal.resolve(self.step, resolution, &by)?;
        }
        self.running.show(
            Session::resume(ansible, journal, &by.actor)?,
            by.actor,
            environment,
        )
    }
}

impl Running {
    fn show(
        self,
        session: Session,
        actor: String,
        environment: &Environment,
    ) -> anyhow::Result<ExitCode> {
        session.show(
            self.format,
            Attendance::of(environment, self.unattended, actor),
        )
    }
}

impl Branch {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let reading = self.directory.read(environment)?;
        let (history, actor) = (reading.history(), journals::actor(self.actor, environment));
        let edit = self
            .result
            .as_deref()
            .map(edit)
            .transpose()
            .context("in --result")?;
        let fork = Fork::new(
            &self.directory.journal,
            &history,
            self.at,
            edit.as_ref(),
            &actor,
        )?;
        let ansible = Session::recorded(&history, environment)?;
        if !self.live {
            anstream::eprintln!("A simulation from step {}: no host is touched.", self.at);
            return self.running.show(
                Session::simulate(ansible, &fork, &history)?,
                actor,
                environment,
            );
        }
        let mut beside = fs_err::canonicalize(&self.directory.journal)?.into_os_string();
        beside.push(format!("-fork-{}", journals::new_name()));
        let journal = fork.save(
            &self.into.unwrap_or(beside.into()),
            journals::key(environment)?,
        )?;
        anstream::eprintln!(
            "A live fork from step {}, with its journal in {}",
            self.at,
            journal.directory().display()
        );
        self.running.show(
            Session::resume(ansible, journal, &actor)?,
            actor,
            environment,
        )
    }
}

fn edit(argument: &str) -> anyhow::Result<Value> {
    let text = argument
        .strip_prefix('@')
        .map_or_else(|| Ok(argument.to_owned()), playrunner_files::read_text)?;
    Ok(playrunner_files::yaml::parse(&text)?.to_json())
}

impl Log {
    /// Prints what can be read before it reports a fault, since that is when a log matters most.
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        if let Some(number) = self.step {
            let reading = self.directory.read(environment)?;
            let history = reading.history();
            return succeed(format!(
                "{:#}\n",
                Viewer::new(&history).step(&history.step(number)?)
            ));
        }
        let key = journals::key(environment);
        let reading = Reading::of(&self.directory.journal, key.as_ref().ok())?;
        crate::print(match self.format {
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
        reading
            .fault
            .map_or(Ok(ExitCode::SUCCESS), |fault| Err(fault.into()))
    }
}
