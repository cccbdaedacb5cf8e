//! playrunner under the name `ansible-playbook`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Context;
use playrunner_dialect::{ARTIFACTS_VARIABLE, Launch, real_program};
use playrunner_play::session::guarded;
use playrunner_play::{Streams, gated_job};
use playrunner_process::Environment;
use playrunner_process::cancel_on_signal;
use playrunner_protocol::{Event, Sink, marker};

use crate::review::recognise;

const PROGRAM: &str = "ansible-playbook";
const NOT_FOUND: u8 = 127;

/// Runs a review natively, and becomes the real program for anything else.
/// With no runner to read a review's events, their coloured text goes to `styled`.
pub fn ansible_playbook(
    arguments: &[OsString],
    environment: &Environment,
    streams: &Streams,
    styled: impl Write + Send,
) -> anyhow::Result<ExitCode> {
    if let Some(launch) = launch(arguments, environment) {
        if let Some(code) = playrunner_process::block_on(review(&launch, streams, styled))? {
            return Ok(code);
        }
        if let Some(code) = gated_job::run_from_variables(&launch, streams)? {
            return Ok(code);
        }
    }
    let Some(real) = real_program(PROGRAM, environment) else {
        streams.warn(format_args!(
            "error: this {PROGRAM} is playrunner, which runs only a plain review by itself, and the real one is not on PATH. Install ansible-core"));
        return Ok(NOT_FOUND.into());
    };
    let directory = std::env::current_dir().unwrap_or_default();
    let guarded = guarded(environment, &directory)?;
    let error = Command::new(&real)
        .args(arguments)
        .envs(guarded.iter())
        .exec();
    Err(error).with_context(|| format!("cannot run {}", real.display()))
}

fn launch(arguments: &[OsString], environment: &Environment) -> Option<Launch> {
    let arguments = arguments
        .iter()
        .map(|word| word.to_str().map(str::to_owned));
    let artifacts = environment.get(ARTIFACTS_VARIABLE).map(Path::new);
    let all_artifacts = artifacts
        .and_then(Path::parent)
        .filter(|path| path.ends_with("artifacts"));
    Some(Launch {
        arguments: arguments.collect::<Option<_>>()?,
        cwd: std::env::current_dir().ok()?,
        environment: environment.clone(),
        private_data_dir: all_artifacts.and_then(Path::parent).map(Path::to_owned),
    })
}

async fn review(
    launch: &Launch,
    streams: &Streams,
    styled: impl Write + Send,
) -> anyhow::Result<Option<ExitCode>> {
    let Some(job) = recognise(launch).await else {
        return Ok(None);
    };
    let artifacts = launch.environment.get(ARTIFACTS_VARIABLE).map(Path::new);
    let mut sink: Box<dyn Sink> = match artifacts {
        Some(directory) => Box::new(marker::Encoder::new(streams.output.clone(), directory)?),
        None => Box::new(Text(styled)),
    };
    let code = job.run(artifacts, &mut *sink, cancel_on_signal()?).await;
    let code = code.context("cannot write the job's output")?;
    Ok(Some(
        u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from),
    ))
}

/// Events as a person sees them, with no runner in between.
struct Text<W>(W);

impl<W: Write + Send> Sink for Text<W> {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        self.0.write_all(event.stdout.as_bytes())
    }
}
