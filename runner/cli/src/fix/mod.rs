//! `playrunner fix`, and the same fix as a job.

mod subject;
mod work;

use std::path::Path;
use std::process::ExitCode;

use playrunner_fix::Outcome;
use playrunner_review::Observer;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::review::{self, Caller, Live, Request, Run};
use crate::settings::review::{GATE, TYPE, USE_SANDBOX};
use crate::settings::{Environment, Variables, fix, forge};
use work::Delivery;

#[derive(clap::Args)]
#[command(
    mut_arg("post", |it| it.help("Open a draft pull request with a proven patch")),
    mut_args(|it| match it.get_id().as_str() {
        "org" | "shard" | "replay" | "fail_on_regressions" | "no_fail_on_regressions" => it.hide(true),
        _ => it,
    })
)]
pub struct Args {
    #[command(flatten)]
    request: Request,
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
    /// Show every stage on stderr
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
    let mut variables = args.request.variables()?;
    if let Some(issue) = &args.issue {
        anyhow::ensure!(!issue.trim().is_empty(), "--issue is empty");
        variables.set(&fix::ISSUE, issue.as_str());
    }
    let live = Live::new(args.verbose, environment);
    let fixing = Fixing {
        environment,
        cwd: &std::env::current_dir()?,
        caller: Caller::Terminal,
        observer: &live,
        apply: args.apply,
    };
    let (run, outcomes) = crate::block_on(async {
        let cancel = review::cancel_on_signal()?;
        Ok(live.during(fixing.run(variables, &cancel)).await)
    })?;
    let each = |show: fn(&Outcome) -> String| outcomes.iter().map(show).collect::<Vec<_>>();
    crate::print(match if args.json { Format::Json } else { args.format } {
        Format::Text => each(Outcome::text).join("\n"),
        Format::Markdown => each(Outcome::markdown).join("\n"),
        Format::Json => {
            let result = json!({"run_id": run.run_id, "errors": run.failures(), "fixes": outcomes});
            serde_json::to_string_pretty(&result)? + "\n"
        }
    })?;
    anstream::eprint!("{}", review::text::complaints(&run, false));
    Ok(run.exit_code().into())
}

/// Whether a job's variables ask for a fix. An unusable value does, so that it is reported.
pub fn is_wanted(variables: &Variables) -> bool {
    variables.get(&fix::WANTED).unwrap_or(true)
}

/// As [`review::run`], for a job. A job's checkout is thrown away, so nothing is applied.
pub async fn run(
    variables: Variables,
    environment: &Environment,
    cwd: &Path,
    observer: &dyn Observer,
    cancel: &CancellationToken,
) -> Run {
    let fixing = Fixing {
        environment,
        cwd,
        caller: Caller::Job,
        observer,
        apply: false,
    };
    fixing.run(variables, cancel).await.0
}

struct Fixing<'a> {
    environment: &'a Environment,
    cwd: &'a Path,
    caller: Caller,
    observer: &'a dyn Observer,
    apply: bool,
}

impl Fixing<'_> {
    async fn run(&self, given: Variables, cancel: &CancellationToken) -> (Run, Vec<Outcome>) {
        // Variables that cannot be layered are reported by the run itself.
        let mut variables = given.clone().layered(self.environment).unwrap_or(given);
        // Here, posting means a draft pull request rather than the review's comments.
        let post = variables.get(&forge::POST).unwrap_or_default();
        if post {
            variables.set(&forge::POST, false);
        }
        variables.set(&GATE, false);
        if !variables.is_set(&USE_SANDBOX) {
            variables.set(&USE_SANDBOX, true);
        }
        if variables.is_set(&fix::ISSUE) {
            // So that no other target is looked for.
            variables.set(&TYPE, "commit");
        }
        let delivery = Delivery {
            apply: self.apply,
            post,
        };
        let mut outcomes = Vec::new();
        let (environment, cwd, caller, observer) =
            (self.environment, self.cwd, self.caller, self.observer);
        let run = review::run_with(
            variables,
            environment,
            cwd,
            caller,
            observer,
            cancel,
            async |prepared, reports| {
                work::fix_all(self, prepared, delivery, reports, &mut outcomes).await
            },
        )
        .await;
        (run, outcomes)
    }
}
