//! `playrunner eval`: measure review quality, compare two runs, or import cases.

mod import;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use playrunner_eval::report::Page;
use playrunner_eval::{
    CaseResult, Comparison, Criteria, Evaluation, Mode, Report, Repositories, read_cases,
};
use playrunner_files::sha256_hex;
use playrunner_git::cache::CloneCache;
use playrunner_review::Severity;
use playrunner_review::text::count;

use crate::review::{Caller, Prepared, cancel_on_signal};
use crate::settings::{Environment, Variables, model, review};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// One case a line: {"repo", "base", "head", "defects": [{"file", "start_line", "line"}]}
    #[arg(value_name = "CASES.jsonl", required = true)]
    cases: Option<PathBuf>,

    /// claude, openai, gemini, azure, claude_cli, cursor, or rules for no model
    #[arg(long, value_name = "NAME")]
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
    #[arg(long, value_name = "SEVERITY", default_value = "nit", value_parser = severity, help_heading = "Scoring")]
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

fn severity(word: &str) -> Result<Severity, &'static str> {
    let named = Severity::ALL
        .into_iter()
        .find(|severity| format!("{severity:?}").eq_ignore_ascii_case(word));
    named.ok_or("choose nit, minor, major or critical")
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
        None => return crate::block_on(evaluate(&args, environment)),
    }
    Ok(ExitCode::SUCCESS)
}

async fn evaluate(args: &Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let cases = std::path::absolute(args.cases.as_ref().context("name a file of cases")?)?;
    let entries = read_cases(&cases)?;
    let prepared = Prepared::new(
        args.variables(environment)?,
        environment,
        &std::env::current_dir()?,
        Caller::Terminal,
    )?;
    prepared.notices.iter().for_each(|notice| tell(notice));
    let directory = args
        .replay
        .clone()
        .or(args.output.clone())
        .unwrap_or_else(|| own_directory(&cases, &prepared));
    let forge = &prepared.settings.forge;
    let evaluation = Evaluation {
        mode: if args.replay.is_some() {
            Mode::Replay
        } else {
            Mode::Review
        },
        directory: std::path::absolute(directory)?,
        reviewer: prepared.reviewer.clone(),
        repositories: Repositories {
            git: prepared.git.clone(),
            directory: cases.parent().unwrap_or(&cases).to_owned(),
            home: environment.home(),
            clones: CloneCache::new(
                prepared.git.clone(),
                forge.clone_cache.clone(),
                forge.clone_cache_bytes,
            ),
            fetch_timeout: forge.fetch_timeout,
            authorities: forge.git_authorities.clone(),
        },
        criteria: Criteria {
            tolerance: args.tolerance,
            min_severity: args.min_severity,
            judged: args.judge || args.judge_model.is_some(),
        },
        judge_model: args.judge_model.clone(),
        cases_at_once: args.jobs.get(),
    };

    let finished = std::cell::Cell::new(0);
    let done = |result: &CaseResult| {
        finished.set(finished.get() + 1);
        tell(&format!(
            "[{}/{}] {}",
            finished.get(),
            entries.len(),
            result.outcome()
        ));
    };
    let cancel = cancel_on_signal()?;
    let report = cancel
        .run_until_cancelled(evaluation.run(&entries, done))
        .await;
    prepared
        .finish()
        .await
        .iter()
        .for_each(|warning| tell(warning));
    let Some(report) = report.transpose()? else {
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
    fn variables(&self, environment: &Environment) -> anyhow::Result<Variables> {
        let mut variables = Variables::default();
        variables.set(&model::AGENT_FAMILY, self.provider.clone());
        variables.set(&model::MODEL, self.model.clone());
        variables.set(&review::TYPE, "commit");
        let chosen = self.sandbox || self.no_sandbox;
        variables.set(&review::USE_SANDBOX, chosen.then_some(self.sandbox));
        self.extra_var
            .iter()
            .try_for_each(|argument| variables.insert_argument(argument))?;
        let mut variables = variables.layered(environment)?;
        if !variables.is_set(&review::EXPLORE_TURNS) {
            // Every stage is measured, though a commit's review leaves exploring out.
            variables.set(&review::EXPLORE_TURNS, 3);
        }
        if self.replay.is_some() {
            // The records bring their own model and settings.
            variables.set(&model::AGENT_FAMILY, "rules");
            variables.set(&review::USE_SANDBOX, false);
            variables.set(&review::RULES, true);
        }
        Ok(variables)
    }
}

/// The same for the same file and settings, which is what lets a run resume unasked.
fn own_directory(cases: &Path, prepared: &Prepared) -> PathBuf {
    let digest = sha256_hex(format!(
        "{}\n{}",
        cases.display(),
        prepared.reviewer.settings_digest()
    ));
    let name = format!(
        "{}-{}",
        cases.file_stem().unwrap_or_default().display(),
        &digest[..8]
    );
    prepared.settings.output_base.join("eval").join(name)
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
