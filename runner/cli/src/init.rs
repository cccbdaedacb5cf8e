//! `playrunner init`.

use std::path::PathBuf;
use std::process::ExitCode;

use playrunner_process::{Environment, block_on, cancel_on_signal};
use playrunner_run::init::{Request, init};
use playrunner_run::settings::Variables;

#[derive(clap::Args)]
pub struct Args {
    /// The repository
    #[arg(long, value_name = "PATH", default_value = ".")]
    repo: PathBuf,
    /// Set a variable, as for `review`
    #[arg(short, long = "extra-var", value_name = "KEY=VALUE")]
    extra_vars: Vec<String>,
    /// Try the proposal and print it, but write no file
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let mut variables = Variables::default();
    for argument in &args.extra_vars {
        variables.insert_argument(argument)?;
    }
    let request = Request {
        repo: args.repo,
        variables,
        dry_run: args.dry_run,
    };
    let tell = |note: &str| anstream::eprintln!("{note}");
    let outcome =
        block_on(async { init(request, environment, &cancel_on_signal()?, &tell).await })?;
    let Some(outcome) = outcome else {
        return Ok(ExitCode::from(130));
    };
    for warning in &outcome.warnings {
        anstream::eprintln!("warning: {warning}");
    }
    crate::print(if args.json {
        serde_json::to_string_pretty(&outcome)? + "\n"
    } else {
        outcome.text()
    })?;
    Ok(ExitCode::from(u8::from(!outcome.works())))
}
