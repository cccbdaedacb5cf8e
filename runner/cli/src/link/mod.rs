use std::process::ExitCode;

use crate::settings::Environment;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_args: Args, _environment: &Environment) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`link` is not built yet")
}
