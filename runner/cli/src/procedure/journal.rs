//! The commands that act on a journal directory.

use std::path::PathBuf;
use std::process::ExitCode;

use playrunner_play::journals;
use playrunner_play::recorded::{self, ForkKind, Recorded};
use playrunner_play::session::Session;
use playrunner_procedure::journal::{Decision, Resolution, Signature};
use playrunner_process::Environment;

use super::succeed;
use crate::play::Format;
use crate::terminal;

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
    /// Print only where the run stands, as JSON
    #[arg(long, conflicts_with = "step")]
    state: bool,
}

#[derive(Clone, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Directory {
    fn at<'a>(&'a self, environment: &'a Environment) -> Recorded<'a> {
        Recorded {
            directory: &self.journal,
            environment,
        }
    }

    pub fn verify(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        succeed(self.at(environment).verify()?)
    }
}

impl Decide {
    fn signature(&self, environment: &Environment) -> Signature {
        Signature {
            actor: journals::actor(self.actor.clone(), environment),
            reason: self.reason.clone(),
        }
    }

    pub fn run(self, decision: Decision, environment: &Environment) -> anyhow::Result<ExitCode> {
        succeed(
            self.directory
                .at(environment)
                .decide(decision, self.signature(environment))?,
        )
    }
}

impl Resume {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let by = self.who.signature(environment);
        let in_doubt = self.in_doubt.map(|resolution| (self.step, resolution));
        let session = self
            .who
            .directory
            .at(environment)
            .resume(self.repair, in_doubt, &by)?;
        self.running.show(session, by.actor, environment)
    }
}

impl Running {
    fn show(
        self,
        session: Session,
        actor: String,
        environment: &Environment,
    ) -> anyhow::Result<ExitCode> {
        let attendance = terminal::attendance(environment, self.unattended, actor);
        session.show(self.format.into(), attendance, &terminal::streams())
    }
}

impl Branch {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let actor = journals::actor(self.actor, environment);
        let kind = if self.live {
            ForkKind::Live { into: self.into }
        } else {
            ForkKind::Simulated
        };
        let session = self.directory.at(environment).fork(
            self.at,
            self.result.as_deref(),
            kind,
            &actor,
            &terminal::streams(),
        )?;
        self.running.show(session, actor, environment)
    }
}

impl Log {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let recorded = self.directory.at(environment);
        if self.state {
            return succeed(recorded.standing()?);
        }
        if let Some(number) = self.step {
            return succeed(recorded.step(number)?);
        }
        let format = match self.format {
            LogFormat::Text => recorded::LogFormat::Text,
            LogFormat::Json => recorded::LogFormat::Json,
        };
        recorded.print_log(format, &terminal::streams())?;
        Ok(ExitCode::SUCCESS)
    }
}
