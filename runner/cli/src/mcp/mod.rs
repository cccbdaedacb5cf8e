//! `mcp`: the operator's playbooks, and reviews, served to a coding agent over stdio.

mod review;

mod tools;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use playrunner_play::journals;
use playrunner_play::served::{Policy, Runs};
use playrunner_process::Environment;
use rmcp::ServiceExt;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Args {
    /// The playbooks that a client may run and inspect
    #[arg(value_name = "PLAYBOOK")]
    playbooks: Vec<String>,
    /// Hold tasks with a matching name for the client's decision. May be repeated
    #[arg(long, value_name = "GLOB", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    gate: Vec<String>,
    /// A variable that a client may set when it starts a run. May be repeated
    #[arg(long, value_name = "NAME")]
    variable: Vec<String>,
    /// Where the runs' journals go [default: ~/.local/state/playrunner/journals/mcp]
    #[arg(long, value_name = "DIR")]
    journals: Option<PathBuf>,
    /// Let a client run steps again from an earlier one. An edited result is only ever simulated
    #[arg(long)]
    allow_live_fork: bool,
    /// Who the journals say decided [default: the user, "via MCP"]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Options of ansible-playbook for every run, such as -i
    #[arg(last = true, value_name = "ANSIBLE_OPTION")]
    options: Vec<String>,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let runs = Arc::new(Runs::new(Policy {
        environment: environment.clone(),
        directory: std::env::current_dir().context("the current directory is gone")?,
        playbooks: args.playbooks,
        gates: args.gate,
        variables: args.variable,
        journals: args
            .journals
            .unwrap_or_else(|| journals::home(environment).join("mcp")),
        live_forks: args.allow_live_fork,
        actor: args
            .actor
            .unwrap_or_else(|| format!("{} via MCP", journals::actor(None, environment))),
        options: args.options,
    })?);
    playrunner_process::block_on(async {
        let mut terminations = signal(SignalKind::terminate())?;
        let serving = async {
            let service = tools::Server(runs.clone())
                .serve(rmcp::transport::stdio())
                .await
                .context("no MCP client connected")?;
            anyhow::Ok(service.waiting().await.map(drop)?)
        };
        let served = tokio::select! {
            served = serving => served,
            _ = terminations.recv() => Ok(()),
        };
        runs.pause_all().await;
        served.map(|()| ExitCode::SUCCESS)
    })
}
