use std::ffi::OsString;
use std::process::ExitCode;

use crate::settings::Environment;

#[derive(clap::Args)]
pub struct ModuleArgs {}

/// `argv` is whole, the program's name first.
pub fn ansible_playbook(
    _argv: Vec<OsString>,
    _environment: &Environment,
) -> anyhow::Result<ExitCode> {
    anyhow::bail!("the alias is not built yet")
}

pub fn module(_args: ModuleArgs, _environment: &Environment) -> anyhow::Result<ExitCode> {
    anyhow::bail!("the module is not built yet")
}
