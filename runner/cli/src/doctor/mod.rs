use std::process::ExitCode;

use crate::settings::Environment;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_args: Args, _environment: &Environment) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`doctor` is not built yet")
}
