//! `play`: a playbook with compact output, a journal and gates.

mod ansible;
mod command_line;
mod guard;
mod job;
pub mod journals;
mod output;
mod prompt;
mod request;
mod session;
mod slice;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

pub use ansible::Ansible;
pub use guard::guarded;
pub use job::as_job;
pub use output::Format;
pub use request::{asks_for_a_gate, intercept_gated, is_blank, may_be_gated};
pub use session::{Attendance, Session};

use playrunner_process::Environment;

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
}

impl Args {
    /// Our options may stand anywhere among Ansible's.
    fn split(self) -> anyhow::Result<(Options, Vec<String>)> {
        let (mut ours, mut theirs) = (vec!["playrunner play".to_owned()], Vec::new());
        let mut words = self.words.into_iter();
        while let Some(word) = words.next() {
            match word.split('=').next() {
                Some("--unattended") => ours.push(word),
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
        };
        Ok((options, theirs))
    }
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let (options, arguments) = args.split()?;
    let directory = std::env::current_dir().context("the current directory is gone")?;
    let ansible = Ansible::new(environment, directory, arguments)?;
    let actor = journals::actor(options.actor, environment);
    let journalled = options.journal.is_some() || !options.gate.is_empty();
    if journalled && job::is_job(environment) {
        let (journal, key) = job::lasting(options.journal.as_deref(), "--journal", environment)?;
        return job::run(Session::start(
            ansible,
            &journal,
            || Ok(key),
            options.gate,
            &actor,
        )?);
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
        options.format.unwrap_or_default(),
        Attendance::of(environment, options.unattended, actor),
    )
}
