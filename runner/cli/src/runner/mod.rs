use std::ffi::OsString;
use std::process::ExitCode;

use crate::settings::Environment;

/// `argv` is whole, the program's name first.
pub fn main(_argv: Vec<OsString>, _environment: &Environment) -> anyhow::Result<ExitCode> {
    anyhow::bail!("the runner is not built yet")
}

/// The runner's subcommands, for shell completion.
pub fn subcommands() -> Vec<clap::Command> {
    Vec::new()
}
