//! Checks what a review needs, and says how to mend what fails.

mod sandbox;

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, anyhow, ensure};
use playrunner_git::Git;
use playrunner_git::Logged;
use playrunner_process::Environment;
use playrunner_settings::model::Provider;
use playrunner_settings::{Checkup, Variables};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use sandbox::Ran;
pub use sandbox::Trial;

/// The first version with `rev-parse --path-format` and configuration from the environment.
const OLDEST_GIT: [u32; 2] = [2, 31];

#[derive(Clone, Copy)]
pub enum Part {
    Git,
    Model,
    Sandbox,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

#[derive(Default, Serialize)]
pub struct Diagnosis {
    checks: Vec<Check>,
    commands: Vec<Ran>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub cancelled: bool,
}

/// Checks `parts`, or all of them if none is named. A trial with commands checks the sandbox alone.
pub async fn diagnose(
    parts: &[Part],
    trial: &Trial,
    variables: Variables,
    environment: &Environment,
    cancel: &CancellationToken,
) -> anyhow::Result<Diagnosis> {
    let Checkup {
        provider, sandbox, ..
    } = Checkup::resolve(variables, environment)?;
    let parts = match parts {
        _ if trial.has_commands() => &[Part::Sandbox],
        [] => &[Part::Git, Part::Model, Part::Sandbox][..],
        named => named,
    };
    let (git, mut diagnosis) = (Git::new(environment.iter()), Diagnosis::default());
    let checking = async {
        for part in parts {
            let (name, result) = match (part, &provider, &sandbox) {
                (Part::Git, ..) => ("git", check_git(&git)),
                (Part::Model, Ok(provider), _) => ("model", check_model(provider).await),
                (Part::Model, Err(error), _) => ("model", Err(anyhow!("{error:#}"))),
                (Part::Sandbox, _, Ok(sandboxes)) => (
                    "sandbox",
                    trial.run(sandboxes, &git, &mut diagnosis.commands).await,
                ),
                (Part::Sandbox, _, Err(error)) => ("sandbox", Err(anyhow!("{error:#}"))),
            };
            diagnosis.checks.push(Check {
                name,
                ok: result.is_ok(),
                detail: result.unwrap_or_else(|error| format!("{error:#}")),
            });
        }
    };
    diagnosis.cancelled = cancel.run_until_cancelled(checking).await.is_none();
    if let Ok(sandboxes) = sandbox {
        diagnosis.warnings.extend(sandboxes.shutdown().await);
    }
    Ok(diagnosis)
}

fn check_git(git: &Git) -> anyhow::Result<String> {
    let output = git.command().arg("--version").logged_output();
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

/// Holds one short conversation with each model, with no code in it.
async fn check_model(provider: &Provider) -> anyhow::Result<String> {
    let Provider::Model(config) = provider else {
        return Ok("none, as chosen: only the built-in rules run".into());
    };
    let client = playrunner_llm::Client::new((**config).clone());
    let models = &config.setup.models;
    let mut accounts = vec![client.probe(&models.lens).await?];
    for model in BTreeSet::from([&models.explore, &models.verify]) {
        if *model != models.lens {
            accounts.push(client.probe(model).await?);
        }
    }
    Ok(accounts.join("\n"))
}

impl Diagnosis {
    pub fn is_well(&self) -> bool {
        self.checks.iter().all(|check| check.ok) && self.commands.iter().all(Ran::succeeded)
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for Check { name, ok, detail } in &self.checks {
            let state = if *ok { "ok" } else { "FAILED" };
            let detail = detail.replace('\n', &format!("\n{:16}", ""));
            let _ = writeln!(text, "{state:<6} {name:<8} {detail}");
        }
        for ran in &self.commands {
            let _ = write!(text, "\n{ran}");
        }
        // A gateway's message or a command's output must not drive the terminal.
        playrunner_text::visible(&text).into_owned()
    }
}
