//! The one binary: it dispatches on the name it was called by, then on the subcommand.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_macros,
    reason = "this crate alone owns the terminal and the environment"
)]

mod agent;
mod doctor;
mod eval;
mod fix;
mod init;
mod link;
mod mcp;
mod play;
mod procedure;
mod relay;
mod review;
mod runner;
mod shim;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use playrunner_play::session::is_job;
use playrunner_process::Environment;
use playrunner_run::{log, settings};

/// An AI code reviewer and a drop-in ansible-runner, in one binary.
#[derive(Parser)]
#[command(name = "playrunner", version, after_help = RUNNER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const RUNNER_COMMANDS: [&str; 7] = [
    "run", "start", "stop", "is-alive", "transmit", "worker", "process",
];
const RUNNER_HELP: &str = "As ansible-runner, each with its own --help:\n  run, start, stop, is-alive, transmit, worker, process";

#[derive(Subcommand)]
enum Command {
    /// Review a commit, a branch, pull requests or a whole organisation
    Review(Box<review::Args>),
    /// Turn findings or a bug report into a tested patch
    Fix(Box<fix::Args>),
    /// Propose a repository's environment and checklist, and try them in the sandbox
    Init(init::Args),
    /// Measure review quality on cases with known defects
    Eval(Box<eval::Args>),
    /// Run a playbook, with compact output, a journal and approval gates
    Play(Box<play::Args>),
    /// Look into a playbook, or act on a journal
    Procedure(Box<procedure::Args>),
    /// Serve playbooks and reviews to a coding agent, over MCP
    Mcp(mcp::Args),
    /// Set up coding agents to get compact playbook output
    Agent(agent::Args),
    /// Check git, the model credential and the sandbox
    Doctor(Box<doctor::Args>),
    /// Create the alias names in a directory
    Link(link::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the reference of variables, as Markdown
    Variables,
    #[command(hide = true)]
    Module(shim::ModuleArgs),
    #[command(hide = true, name = playrunner_sandbox::relay::SUBCOMMAND)]
    Relay(relay::Args),
}

fn main() -> ExitCode {
    match dispatch(
        std::env::args_os().collect(),
        &std::env::vars_os().collect(),
    ) {
        Ok(code) => code,
        Err(error) => {
            // With stderr closed there is nobody left to tell.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(argv: Vec<OsString>, environment: &Environment) -> anyhow::Result<ExitCode> {
    let program = argv
        .first()
        .and_then(|path| Path::new(path).file_name()?.to_str())
        .unwrap_or_default();
    let runner_command = argv
        .get(1)
        .is_some_and(|word| RUNNER_COMMANDS.iter().any(|name| word == name));
    // A runner's streams are for its controller, so a review that is a job logs to its artifacts.
    let log_to_stderr = || log::start(environment, false, || Ok(io::stderr()));
    if program == "ansible-playbook" {
        if !is_job(environment) {
            log_to_stderr()?;
        }
        return shim::ansible_playbook(argv, environment);
    }
    if program == "ansible-runner" || runner_command {
        return runner::main(argv, environment);
    }
    let as_plaibook = matches!(program, "plai" | "plaibook");
    let command = match Cli::try_parse_from(&argv) {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            // Not clap's 2, which here means that a review found something that blocks.
            return Ok(if usage.use_stderr() {
                ExitCode::FAILURE
            } else {
                ExitCode::SUCCESS
            });
        }
    };
    if !matches!(command, Command::Module(_)) {
        log_to_stderr()?;
    }
    match command {
        Command::Review(args) => review::main(*args, as_plaibook, environment),
        Command::Fix(args) => fix::main(*args, environment),
        Command::Init(args) => init::main(args, environment),
        Command::Relay(args) => relay::main(args),
        Command::Eval(args) => eval::main(*args, environment),
        Command::Play(args) => play::main(*args, environment),
        Command::Procedure(args) => procedure::main(*args, environment),
        Command::Mcp(args) => mcp::main(args, environment),
        Command::Agent(args) => agent::main(args, environment),
        Command::Doctor(args) => doctor::main(*args, environment),
        Command::Link(args) => link::main(args, environment),
        Command::Module(args) => shim::module(args, environment),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            let mut all = Cli::command().subcommands(runner::subcommands());
            clap_complete::generate(shell, &mut all, "playrunner", &mut script);
            print(script).map(|()| ExitCode::SUCCESS)
        }
        Command::Variables => print(settings::reference()).map(|()| ExitCode::SUCCESS),
    }
}

/// Writes to stdout. A reader that has left, such as `head`, is no failure.
fn print(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    terminal::streams().print(output)
}
