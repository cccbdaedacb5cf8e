//! The commands of ansible-runner.

mod arguments;
mod cleanup;
mod daemon;
mod disclosure;
mod execute;
mod images;
mod info;
mod log;
mod receive;
mod record;
mod review;
mod run;
mod transmit;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use playrunner_job::Watch;

use arguments::{Cli, Command, WorkerCommand};
use log::Log;
use playrunner_process::Environment;

/// The release of ansible-runner whose interface this is. Scripts and AWX read it.
const VERSION: &str = "2.4.3";

/// `argv` is whole, the program's name first.
pub fn main(argv: Vec<OsString>, environment: &Environment) -> anyhow::Result<ExitCode> {
    let cli = match Cli::try_parse_from(&argv) {
        Ok(cli) => cli,
        // Scripts expect the bare number.
        Err(usage) if usage.kind() == clap::error::ErrorKind::DisplayVersion => {
            return crate::print(format!("{VERSION}\n")).map(|()| ExitCode::SUCCESS);
        }
        Err(usage) => usage.exit(),
    };
    // A worker's stderr is part of its stream.
    let log = Log::open(
        cli.debug,
        cli.logfile,
        !matches!(cli.command, Command::Worker(_)),
    )?;
    match cli.command {
        Command::Run(args) => run::main(&args, &Watch::start()?, environment, &log),
        Command::Start(args) if args.detached => daemon::serve(&args.run, environment, &log),
        Command::Start(args) => daemon::start(&args.run, &argv, environment),
        Command::Stop(args) => daemon::stop(&args.private_data_dir),
        Command::IsAlive(args) => Ok(exit_code(
            daemon::running(&args.private_data_dir).is_none().into(),
        )),
        Command::Transmit(args) => transmit::main(&args, environment),
        Command::Process(args) => receive::main(&args),
        Command::Worker(args) => match &args.command {
            Some(WorkerCommand::Cleanup(args)) => cleanup::main(args, environment),
            None if args.worker_info => info::main(environment),
            None => Ok(worker::main(&args, environment, &log)),
        },
    }
}

/// The runner's subcommands, for shell completion.
pub fn subcommands() -> Vec<clap::Command> {
    Cli::command().get_subcommands().cloned().collect()
}

fn exit_code(rc: i32) -> ExitCode {
    u8::try_from(rc).map_or(ExitCode::FAILURE, ExitCode::from)
}

fn warn(message: impl std::fmt::Display) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{message}");
}

/// The absolute path of a private data directory, which is made if need be.
fn private_directory(path: &Path) -> anyhow::Result<PathBuf> {
    let created = std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path);
    created.with_context(|| {
        format!(
            "cannot use {} as the private data directory",
            path.display()
        )
    })?;
    normalised(path)
}

/// An absolute path without `..` or a final `/`, so that paths can be compared.
fn normalised(path: &Path) -> anyhow::Result<PathBuf> {
    if path
        .components()
        .any(|part| part == std::path::Component::ParentDir)
    {
        return Ok(fs_err::canonicalize(path)?);
    }
    Ok(std::path::absolute(path)?.components().collect())
}

/// The directory of the job `ident` among `artifacts`.
fn directory_of(ident: &str, artifacts: &Path) -> anyhow::Result<PathBuf> {
    let plain = Path::new(ident)
        .components()
        .all(|part| matches!(part, std::path::Component::Normal(_)));
    anyhow::ensure!(
        plain,
        "the ident {ident:?} would put artifacts outside {}",
        artifacts.display()
    );
    Ok(artifacts.join(ident))
}
