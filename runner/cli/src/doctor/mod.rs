//! `playrunner doctor`: checks what a review needs, and says how to mend what fails.

mod sandbox;

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use playrunner_git::Git;
use serde::Serialize;

use crate::settings::model::Provider;
use crate::settings::{self, Environment, Variables};
use sandbox::{Ran, Trial};

/// The first version with `rev-parse --path-format` and configuration from the environment.
const OLDEST_GIT: [u32; 2] = [2, 31];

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
    trial: Trial,
}

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Part {
    Git,
    Model,
    Sandbox,
}

#[derive(Serialize)]
struct Check {
    name: Part,
    ok: bool,
    detail: String,
}

#[derive(Default, Serialize)]
struct Diagnosis {
    checks: Vec<Check>,
    commands: Vec<Ran>,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let mut variables = Variables::default();
    for argument in &args.extra_vars {
        variables.insert_argument(argument)?;
    }
    let variables = variables.layered(environment)?;
    let diagnosis = crate::block_on(async {
        let backend = settings::sandbox::backend(&variables, environment);
        let cancel = crate::review::cancel_on_signal()?;
        let diagnosis = tokio::select! {
            diagnosis = diagnose(&args, &backend, &variables, environment) => Some(diagnosis),
            () = cancel.cancelled() => None,
        };
        if let Ok(backend) = backend {
            for failure in backend.shutdown().await {
                anstream::eprintln!("warning: {failure}");
            }
        }
        Ok(diagnosis)
    })?;
    let Some(diagnosis) = diagnosis else {
        return Ok(ExitCode::from(130));
    };
    crate::print(if args.json {
        serde_json::to_string_pretty(&diagnosis)? + "\n"
    } else {
        diagnosis.text()
    })?;
    let well = diagnosis.checks.iter().all(|check| check.ok)
        && diagnosis.commands.iter().all(Ran::succeeded);
    Ok(ExitCode::from(u8::from(!well)))
}

async fn diagnose(
    args: &Args,
    backend: &anyhow::Result<playrunner_sandbox::Backend>,
    variables: &Variables,
    environment: &Environment,
) -> Diagnosis {
    let parts = match &args.parts[..] {
        _ if args.trial.has_commands() => &[Part::Sandbox],
        [] => <Part as clap::ValueEnum>::value_variants(),
        named => named,
    };
    let git = Git::new(environment.iter());
    let mut diagnosis = Diagnosis::default();
    for &name in parts {
        let result = match (name, backend) {
            (Part::Git, _) => check_git(&git),
            (Part::Model, _) => check_model(variables, environment).await,
            (Part::Sandbox, Ok(backend)) => {
                (args.trial.run(backend, &git, &mut diagnosis.commands)).await
            }
            (Part::Sandbox, Err(error)) => Err(anyhow::anyhow!("{error:#}")),
        };
        diagnosis.checks.push(Check {
            name,
            ok: result.is_ok(),
            detail: result.unwrap_or_else(|error| format!("{error:#}")),
        });
    }
    diagnosis
}

fn check_git(git: &Git) -> anyhow::Result<String> {
    let output = git.command().arg("--version").output();
    let output = output.map_err(playrunner_git::Error::NoGit)?;
    let said = String::from_utf8_lossy(&output.stdout);
    let version = (said.trim().strip_prefix("git "))
        .context("the `git` on PATH does not say its version. Install git")?;
    let numbers = version
        .split([' ', '.'])
        .filter_map(|it| it.parse::<u32>().ok());
    let [major, minor] = OLDEST_GIT;
    ensure!(
        numbers.ge(OLDEST_GIT),
        "{version} is too old. Install git {major}.{minor} or later"
    );
    Ok(version.into())
}

/// Sends one minimal request, with no code in it.
async fn check_model(variables: &Variables, environment: &Environment) -> anyhow::Result<String> {
    // As in a job, having no model is a failure unless the rules alone were asked for.
    let Provider::Model(config) = settings::model::resolve(
        variables,
        environment,
        settings::review::Caller::Terminal,
        true,
    )?
    .provider
    else {
        return Ok("none, as chosen: only the built-in rules run".into());
    };
    let client = playrunner_llm::Client::new(*config);
    let model = client.probe().await?;
    Ok(format!("{model} answered at {}", client.destination()))
}

impl Diagnosis {
    fn text(&self) -> String {
        let mut text = String::new();
        for Check { name, ok, detail } in &self.checks {
            let name = serde_json::to_value(name).unwrap_or_default();
            let name = name.as_str().unwrap_or_default();
            let state = if *ok { "ok" } else { "FAILED" };
            let _ = writeln!(text, "{state:<6} {name:<8} {detail}");
        }
        for ran in &self.commands {
            let _ = write!(text, "\n{ran}");
        }
        // A gateway's message or a command's output must not drive the terminal.
        playrunner_review::text::visible(&text).into_owned()
    }
}
