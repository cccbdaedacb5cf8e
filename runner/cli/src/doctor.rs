//! `playrunner doctor`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use playrunner_process::{Environment, block_on, cancel_on_signal};
use playrunner_run::doctor::{self, Trial};
use playrunner_run::settings::Variables;

#[derive(clap::Args)]
pub struct Args {
    /// Check only these
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    /// Set a variable, as for `review`
    #[arg(short, long = "extra-var", value_name = "KEY=VALUE")]
    extra_vars: Vec<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    trial: TrialArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Git,
    Model,
    Sandbox,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Trying commands in the sandbox")]
struct TrialArgs {
    /// Run this as a checklist would, instead of the checks. Repeat it to run several in turn
    #[arg(long = "run", value_name = "COMMAND", conflicts_with = "parts")]
    commands: Vec<String>,
    /// The repository whose files the commands see
    #[arg(long, value_name = "PATH", default_value = ".")]
    repo: PathBuf,
    /// Its revision
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    sha: String,
    /// A file for each command's standard input
    #[arg(long, value_name = "FILE", requires = "commands")]
    input: Option<PathBuf>,
    /// How long each command may take
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    timeout: u32,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let mut variables = Variables::default();
    for argument in &args.extra_vars {
        variables.insert_argument(argument)?;
    }
    let part = |part: &Part| match part {
        Part::Git => doctor::Part::Git,
        Part::Model => doctor::Part::Model,
        Part::Sandbox => doctor::Part::Sandbox,
    };
    let parts: Vec<_> = args.parts.iter().map(part).collect();
    let TrialArgs {
        commands,
        repo,
        sha,
        input,
        timeout,
    } = args.trial;
    let trial = Trial {
        commands,
        repo,
        sha,
        input,
        timeout: Duration::from_secs(timeout.into()),
    };
    let diagnosis = block_on(async {
        doctor::diagnose(&parts, &trial, variables, environment, &cancel_on_signal()?).await
    })?;
    for warning in &diagnosis.warnings {
        anstream::eprintln!("warning: {warning}");
    }
    if diagnosis.cancelled {
        return Ok(ExitCode::from(130));
    }
    crate::print(if args.json {
        serde_json::to_string_pretty(&diagnosis)? + "\n"
    } else {
        diagnosis.text()
    })?;
    Ok(ExitCode::from(u8::from(!diagnosis.is_well())))
}
