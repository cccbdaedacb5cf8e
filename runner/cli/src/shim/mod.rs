//! The binary inside Ansible's world: as `ansible-playbook`, and behind the collection's module.

mod module;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Context;
use playrunner_protocol::{Event, Sink, marker};

use crate::launch::{self, Launch};
pub use module::{ModuleArgs, module};
use playrunner_process::Environment;
use playrunner_process::cancel_on_signal;

/// Where a runner that reads our output keeps the job's artifacts.
const ARTIFACTS: &str = "AWX_ISOLATED_DATA_DIR";
const PROGRAM: &str = "ansible-playbook";
const NOT_FOUND: u8 = 127;

/// Runs a review natively, and becomes the real program for anything else.
/// `argv` is whole, the program's name first.
pub fn ansible_playbook(
    argv: Vec<OsString>,
    environment: &Environment,
) -> anyhow::Result<ExitCode> {
    let arguments = argv.get(1..).unwrap_or_default();
    if let Some(launch) = launch(arguments, environment) {
        if let Some(code) = playrunner_process::block_on(review(&launch))? {
            return Ok(code);
        }
        if let Some(code) = crate::play::as_job(&launch)? {
            return Ok(code);
        }
    }
    let Some(real) = real_program(PROGRAM, environment) else {
        let _ = writeln!(
            io::stderr(),
            "error: this {PROGRAM} is playrunner, which runs only a plain review by itself, and the real one is not on PATH. Install ansible-core"
        );
        return Ok(NOT_FOUND.into());
    };
    let directory = std::env::current_dir().unwrap_or_default();
    let guarded = crate::play::guarded(environment, &directory)?;
    let error = Command::new(&real)
        .args(arguments)
        .envs(guarded.iter())
        .exec();
    Err(error).with_context(|| format!("cannot run {}", real.display()))
}

/// The first program of this name on PATH that is not playrunner under an alias.
pub fn real_program(name: &str, environment: &Environment) -> Option<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let ourselves = std::env::current_exe()
        .ok()
        .and_then(|path| identity(&path));
    std::env::split_paths(environment.raw("PATH")?)
        .map(|directory| directory.join(name))
        .find(|path| {
            let runs =
                |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
            path.metadata().is_ok_and(runs)
                && identity(path) != ourselves
                && !path
                    .canonicalize()
                    .is_ok_and(|target| target.ends_with("playrunner"))
        })
}

fn launch(arguments: &[OsString], environment: &Environment) -> Option<Launch> {
    let arguments = arguments
        .iter()
        .map(|word| word.to_str().map(str::to_owned));
    let artifacts = environment.get(ARTIFACTS).map(Path::new);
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

async fn review(launch: &Launch) -> anyhow::Result<Option<ExitCode>> {
    let Some(job) = launch::recognise(launch).await else {
        return Ok(None);
    };
    let artifacts = launch.environment.get(ARTIFACTS).map(Path::new);
    let mut sink: Box<dyn Sink> = match artifacts {
        Some(directory) => Box::new(marker::Encoder::new(io::stdout(), directory)?),
        None => Box::new(Text::new(&launch.environment)),
    };
    let code = job.run(artifacts, &mut *sink, cancel_on_signal()?).await;
    let code = code.context("cannot write the job's output")?;
    Ok(Some(
        u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from),
    ))
}

/// Events as a person sees them, with no runner in between.
struct Text(anstream::AutoStream<io::Stdout>);

impl Text {
    fn new(environment: &Environment) -> Self {
        let forced = environment.get("ANSIBLE_FORCE_COLOR");
        Self(match forced.map(str::to_lowercase).as_deref() {
            Some("1" | "true" | "yes") => anstream::AutoStream::always(io::stdout()),
            _ => anstream::AutoStream::auto(io::stdout()),
        })
    }
}

impl Sink for Text {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        self.0.write_all(event.stdout.as_bytes())
    }
}
