use std::process::ExitCode;

use crate::settings::Environment;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(
    _args: Args,
    _as_plaibook: bool,
    _environment: &Environment,
) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`review` is not built yet")
}
