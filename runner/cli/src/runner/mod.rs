//! The commands of ansible-runner.

mod arguments;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use playrunner_job::Watch;
use playrunner_process::{Blocking, Environment};
use playrunner_worker::Log;
use playrunner_worker::commands::{VERSION, cleanup, daemon, info, process, run, transmit, worker};

use crate::terminal;
use arguments::{Cli, Command, WorkerCommand};

/// `argv` is whole, the program's name first.
pub fn main(argv: Vec<OsString>, environment: &Environment) -> anyhow::Result<ExitCode> {
    let cli = match Cli::try_parse_from(&argv) {
        Ok(cli) => cli,
        // Scripts expect the bare number.
        Err(usage) if usage.kind() == clap::error::ErrorKind::DisplayVersion => {
            return crate::print(format!("{VERSION}\n")).map(|()| ExitCode::SUCCESS);
        }
        // Given no arguments, ansible-runner prints its help on stdout.
        Err(usage) if argv.len() == 1 => {
            return crate::print(usage.to_string()).map(|()| ExitCode::from(2));
        }
        Err(usage) => usage.exit(),
    };
    let streams = &terminal::streams();
    // A worker's stderr is part of its stream.
    let is_worker = matches!(cli.command, Command::Worker(_));
    let log = &Log::open(
        cli.debug,
        cli.logfile,
        (!is_worker).then(|| streams.clone()),
    )?;
    let input = || Blocking(io::stdin().lock());
    match cli.command {
        Command::Run(args) => run::main(args.into(), &Watch::start()?, environment, streams, log),
        Command::Start(args) if args.detached => {
            daemon::serve(args.run.into(), environment, streams, log)
        }
        Command::Start(args) => daemon::start(args.run.into(), &argv, environment),
        Command::Stop(args) => daemon::stop(&args.private_data_dir),
        Command::IsAlive(args) => Ok(match daemon::running(&args.private_data_dir) {
            Some(_) => ExitCode::SUCCESS,
            None => ExitCode::FAILURE,
        }),
        Command::Transmit(args) => transmit::main(args.into(), environment, unbuffered_stdout()?),
        Command::Process(args) => process::main(
            &args.private_data_dir,
            args.ident.as_deref(),
            input(),
            environment,
            streams,
        ),
        Command::Worker(args) => match args.command {
            Some(WorkerCommand::Cleanup(args)) => cleanup::main(&args.into(), environment, streams),
            None if args.worker_info => info::main(environment, streams),
            None => {
                let settings = worker::Settings {
                    private_data_dir: args.private_data_dir,
                    delete: args.delete,
                    keepalive_seconds: args.keepalive_seconds,
                    in_place: args.in_place,
                };
                worker::main(&settings, input(), unbuffered_stdout()?, environment, log)
            }
        },
    }
}

/// Stdout without the search for line endings that Rust's own handle makes.
fn unbuffered_stdout() -> io::Result<Blocking<File>> {
    Ok(Blocking(io::stdout().as_fd().try_clone_to_owned()?.into()))
}

/// The runner's subcommands, for shell completion.
pub fn subcommands() -> Vec<clap::Command> {
    Cli::command().get_subcommands().cloned().collect()
}
