//! `playrunner fix`.

use std::process::ExitCode;

use playrunner_process::Environment;
use playrunner_run::report::text;
use playrunner_run::settings::{Purpose, fix};
use playrunner_run::{Finished, FixOutcome as Outcome};
use serde_json::json;

use crate::review::{self, Shaping};

#[derive(clap::Args)]
#[command(
    mut_arg("post", |it| it.help("Open a draft pull request with a proven patch")),
    mut_args(|it| match it.get_id().as_str() {
        "org" | "event" | "shard" | "replay" | "fail_on_regressions" | "no_fail_on_regressions" => it.hide(true),
        _ => it,
    })
)]
pub struct Args {
    #[command(flatten)]
    shaping: Shaping,
    /// Fix this bug report, on its repository's default branch
    #[arg(long, value_name = "URL", conflicts_with_all = ["targets", "local", "sha"], help_heading = "What")]
    issue: Option<String>,
    /// Change the checkout's files with a proven patch
    #[arg(long, help_heading = "Outcome")]
    apply: bool,
    /// How to print the result
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value = "text",
        help_heading = "Output"
    )]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    json: bool,
    /// Show every stage, and log every HTTP, git and gRPC call, on stderr
    #[arg(short, long, help_heading = "Output")]
    verbose: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let mut variables = args.shaping.variables()?;
    if let Some(issue) = &args.issue {
        anyhow::ensure!(!issue.trim().is_empty(), "--issue is empty");
        variables.set(&fix::ISSUE, Some(issue.clone()));
    }
    let purpose = Purpose::Fix { apply: args.apply };
    let Finished {
        run,
        fixes: outcomes,
    } = review::follow(variables, purpose, args.verbose, environment)?;
    let each = |show: fn(&Outcome) -> String| outcomes.iter().map(show).collect::<Vec<_>>();
    crate::print(match if args.json { Format::Json } else { args.format } {
        Format::Text => each(Outcome::text).join("\n"),
        Format::Markdown => each(Outcome::markdown).join("\n"),
        Format::Json => {
            let result = json!({"run_id": run.run_id, "errors": run.failures(), "fixes": outcomes});
            serde_json::to_string_pretty(&result)? + "\n"
        }
    })?;
    anstream::eprint!("{}", text::complaints(&run, false));
    Ok(run.exit_code().into())
}
