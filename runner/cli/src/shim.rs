//! The two ways in which Ansible's world starts this binary: as `ansible-playbook`, and from the
//! collection's module.

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::process::ExitCode;

use anstream::AutoStream;
use playrunner_process::Environment;

use crate::terminal;

#[derive(clap::Args)]
pub struct ModuleArgs {
    #[arg(long)]
    protocol: u32,
}

/// `argv` is whole, the program's name first.
pub fn ansible_playbook(
    argv: Vec<OsString>,
    environment: &Environment,
) -> anyhow::Result<ExitCode> {
    let forced = environment
        .get("ANSIBLE_FORCE_COLOR")
        .map(str::to_lowercase);
    let styled = match forced.as_deref() {
        Some("1" | "true" | "yes") => AutoStream::always(io::stdout()),
        _ => AutoStream::auto(io::stdout()),
    };
    let arguments = argv.get(1..).unwrap_or_default();
    playrunner_worker::ansible_playbook(arguments, environment, &terminal::streams(), styled)
}

pub fn module(args: ModuleArgs, environment: &Environment) -> anyhow::Result<ExitCode> {
    let (input, output) = (BufReader::new(io::stdin()), terminal::streams().output);
    playrunner_worker::module(args.protocol, input, output, environment)?;
    Ok(ExitCode::SUCCESS)
}
