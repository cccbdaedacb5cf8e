//! `play`: a playbook with compact output, a journal and gates.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use playrunner_play::session::{self, Ansible, Session, is_job};
use playrunner_play::{gated_job, journals};
use playrunner_process::Environment;

use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Agent,
    Json,
}

impl From<Format> for session::Format {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Agent => Self::Agent,
            Format::Json => Self::Json,
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// The playbook, and any options of ansible-playbook
    #[arg(
        value_name = "PLAYBOOK",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<String>,
}

#[derive(Parser)]
struct Options {
    /// Ansible's own output, compact lines for agents, or a job event on each line [default: text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Record the run in this new directory, so that it can be audited, resumed and forked
    #[arg(long, value_name = "DIR")]
    journal: Option<PathBuf>,
    /// Hold tasks with a matching name for a decision. May be repeated
    #[arg(long, value_name = "GLOB", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    gate: Vec<String>,
    /// Who the journal says did this [default: the user]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Stop at a gate even at a terminal
    #[arg(long)]
    unattended: bool,
    /// Run modules in a warm Python on each host [env: PLAYRUNNER_ACCELERATE]
    #[arg(long)]
    accelerate: bool,
}

impl Args {
    /// Our options may stand anywhere among Ansible's.
    fn split(self) -> anyhow::Result<(Options, Vec<String>)> {
        let (mut ours, mut theirs) = (vec!["playrunner play".to_owned()], Vec::new());
        let mut words = self.words.into_iter();
        while let Some(word) = words.next() {
            match word.split('=').next() {
                Some("--unattended" | "--accelerate") => ours.push(word),
                Some("--format" | "--journal" | "--gate" | "--actor") if word.contains('=') => {
                    ours.push(word)
                }
                Some("--format" | "--journal" | "--gate" | "--actor") => {
                    ours.extend([word].into_iter().chain(words.next()))
                }
                _ => theirs.push(word),
            }
        }
        let later = Options::try_parse_from(ours).map_err(|usage| {
            anyhow::anyhow!(
                "{}",
                usage.to_string().trim_start_matches("error: ").trim_end()
            )
        })?;
        let options = Options {
            format: later.format.or(self.options.format),
            journal: later.journal.or(self.options.journal),
            gate: [self.options.gate, later.gate].concat(),
            actor: later.actor.or(self.options.actor),
            unattended: later.unattended || self.options.unattended,
            accelerate: later.accelerate || self.options.accelerate,
        };
        Ok((options, theirs))
    }
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let (options, mut arguments) = args.split()?;
    if options.accelerate {
        // As an argument it is in the journal, so a resume or a fork is accelerated too.
        arguments.insert(0, "--extra-vars=playrunner_accelerate=true".into());
    }
    let directory = std::env::current_dir().context("the current directory is gone")?;
    let ansible = Ansible::new(environment, directory, arguments)?;
    let actor = journals::actor(options.actor, environment);
    let journalled = options.journal.is_some() || !options.gate.is_empty();
    let streams = terminal::streams();
    if journalled && is_job(environment) {
        return gated_job::run_from_flags(
            ansible,
            options.journal.as_deref(),
            options.gate,
            &actor,
            environment,
            &streams,
        );
    }
    let session = if journalled {
        let journal = options
            .journal
            .unwrap_or_else(|| journals::home(environment).join(journals::new_name()));
        Session::start(
            ansible,
            &journal,
            || journals::key_or_new(environment),
            options.gate,
            &actor,
        )?
    } else {
        Session::plain(ansible)
    };
    session.show(
        options.format.unwrap_or(Format::Text).into(),
        terminal::attendance(environment, options.unattended, actor),
        &streams,
    )
}
