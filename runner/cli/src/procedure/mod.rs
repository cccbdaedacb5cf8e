//! `procedure`: looking into a playbook, and acting on a journal.

mod journal;
mod playbook;

use std::process::ExitCode;

use playrunner_procedure::journal::Decision;
use playrunner_process::Environment;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Report where a playbook's variables come from and where its failures lead
    Inspect(playbook::Inspect),
    /// Draw the ways through a playbook
    Graph(playbook::Draw),
    /// List what Ansible would refuse, and what looks wrong
    Lint(playbook::Source),
    /// Print a playbook as canonical YAML
    Emit(playbook::Emit),
    /// Let the held task run
    Approve(journal::Decide),
    /// Make the held task fail without running it
    Deny(journal::Decide),
    /// Pass over the held task
    Skip(journal::Decide),
    /// End a held run for good
    Abort(journal::Decide),
    /// Carry on with a run, repeating no effect
    Resume(journal::Resume),
    /// Go back to a step, perhaps with another result. Only a simulation, unless --live
    Fork(journal::Branch),
    /// Print a journal's steps and decisions
    Log(journal::Log),
    /// Check that a journal is whole and unaltered
    Verify(journal::Directory),
    /// For the playbook `playrunner.core.held`: say what a workflow holds, or fail
    #[command(hide = true)]
    Held,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Inspect(args) => args.run(environment),
        Command::Graph(args) => args.run(environment),
        Command::Lint(args) => args.lint(environment),
        Command::Emit(args) => args.run(environment),
        Command::Approve(args) => args.run(Decision::Approve, environment),
        Command::Deny(args) => args.run(Decision::Deny, environment),
        Command::Skip(args) => args.run(Decision::Skip, environment),
        Command::Abort(args) => args.run(Decision::Abort, environment),
        Command::Resume(args) => args.run(environment),
        Command::Fork(args) => args.run(environment),
        Command::Log(args) => args.run(environment),
        Command::Verify(args) => args.verify(environment),
        Command::Held => succeed(playrunner_play::gated_job::describe_held(environment)?),
    }
}

fn succeed(output: String) -> anyhow::Result<ExitCode> {
    crate::print(output).map(|()| ExitCode::SUCCESS)
}
