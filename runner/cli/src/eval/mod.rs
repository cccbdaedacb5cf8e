//! `playrunner eval`: measure review quality, compare two runs, or import cases.

mod import;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use playrunner_process::{Environment, block_on, cancel_on_signal};
use playrunner_run::EvaluationRequest;
use playrunner_run::engine::Severity;
use playrunner_run::eval::report::Page;
use playrunner_run::eval::{Comparison, Criteria, Mode, Report};
use playrunner_run::settings::{Variables, model, review};
use playrunner_text::count;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// One case a line: {"repo", "base", "head", "defects": [{"file", "start_line", "line"}]}
    #[arg(value_name = "CASES.jsonl", required = true)]
    cases: Option<PathBuf>,

    #[arg(help = model::choices(), long, value_name = "NAME")]
    provider: Option<String>,
    /// The model, for every stage
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Run the checklist and reproductions in a sandbox
    #[arg(long, overrides_with = "no_sandbox")]
    sandbox: bool,
    /// Start no sandbox (the default)
    #[arg(long)]
    no_sandbox: bool,
    /// Set a review's variable: KEY=VALUE or @FILE
    #[arg(short, long, value_name = "KEY=VALUE")]
    extra_var: Vec<String>,
    /// Where to keep the run. What it holds already is not paid for again
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Score again from a run's recorded calls, with no network
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "provider", "model", "judge_model"])]
    replay: Option<PathBuf>,
    /// Cases reviewed at once
    #[arg(short, long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,

    /// Lines that may lie between a finding and its defect
    #[arg(
        long,
        value_name = "LINES",
        default_value = "1",
        help_heading = "Scoring"
    )]
    tolerance: usize,
    /// Count only findings of this severity or worse
    #[arg(
        long,
        value_name = "SEVERITY",
        default_value = "nit",
        help_heading = "Scoring"
    )]
    min_severity: Severity,
    /// Have a model check that a finding at a defect's place is about that defect
    #[arg(long, help_heading = "Scoring")]
    judge: bool,
    /// The judge, if not the lenses' model; implies --judge
    #[arg(long, value_name = "NAME", help_heading = "Scoring")]
    judge_model: Option<String>,

    #[command(flatten)]
    printing: Printing,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set two runs side by side
    Compare {
        /// A run's directory, or its report in JSON
        first: PathBuf,
        second: PathBuf,
        #[command(flatten)]
        printing: Printing,
    },
    /// Make cases from a public benchmark, a repository's history or the starter set
    #[command(subcommand)]
    Import(import::Source),
}

#[derive(clap::Args)]
struct Printing {
    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    match &args.command {
        Some(Command::Import(source)) => import::main(source, environment)?,
        Some(Command::Compare {
            first,
            second,
            printing,
        }) => {
            let comparison = Comparison::of(&Report::read(first)?, &Report::read(second)?)?;
            printing.print(&comparison, &comparison.page())?;
        }
        None => return block_on(evaluate(&args, environment)),
    }
    Ok(ExitCode::SUCCESS)
}

async fn evaluate(args: &Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let request = EvaluationRequest {
        cases: args.cases.clone().context("name a file of cases")?,
        variables: args.variables()?,
        mode: if args.replay.is_some() {
            Mode::Replay
        } else {
            Mode::Review
        },
        directory: args.replay.clone().or(args.output.clone()),
        criteria: Criteria {
            tolerance: args.tolerance,
            min_severity: args.min_severity,
            judged: args.judge || args.judge_model.is_some(),
        },
        judge_model: args.judge_model.clone(),
        cases_at_once: args.jobs.get(),
    };
    let (cwd, cancel) = (std::env::current_dir()?, cancel_on_signal()?);
    let Some(report) = playrunner_run::evaluate(request, environment, &cwd, &tell, &cancel).await?
    else {
        tell("interrupted. The same command resumes, and pays for no call twice");
        return Ok(130.into());
    };
    args.printing.print(&report, &report.page())?;
    anyhow::ensure!(
        report.failed == 0,
        "{} of {} failed",
        report.failed,
        count(report.cases, "case")
    );
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn variables(&self) -> anyhow::Result<Variables> {
        let mut variables = Variables::default();
        variables.set(&model::AGENT_FAMILY, self.provider.clone());
        variables.set(&model::MODEL, self.model.clone());
        let chosen = self.sandbox || self.no_sandbox;
        variables.set(&review::USE_SANDBOX, chosen.then_some(self.sandbox));
        self.extra_var
            .iter()
            .try_for_each(|argument| variables.insert_argument(argument))?;
        Ok(variables)
    }
}

impl Printing {
    fn print(&self, data: &impl serde::Serialize, page: &Page) -> anyhow::Result<()> {
        crate::print(match if self.json { Format::Json } else { self.format } {
            Format::Text => page.text(),
            Format::Json => serde_json::to_string_pretty(data)? + "\n",
            Format::Html => page.html()? + "\n",
        })
    }
}

fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
