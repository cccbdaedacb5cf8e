//! How a setup's sandbox starts this binary: to carry the setup's connections out of it.

use std::ffi::OsString;
use std::process::ExitCode;

use playrunner_process::block_on;

#[derive(clap::Args)]
pub struct Args {
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let code = block_on(async {
        let transport = tokio::io::join(tokio::io::stdin(), tokio::io::stdout());
        let output = std::io::stderr().into();
        Ok(playrunner_sandbox::relay::run(&args.command, transport, output).await?)
    })?;
    Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from))
}
