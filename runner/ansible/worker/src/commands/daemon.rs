//! `start`, `stop` and `is-alive`: a job in the background, known by the file `pid`.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fs_err::os::unix::fs::OpenOptionsExt;
use playrunner_files::{PRIVATE, PUBLIC, write_atomic};
use playrunner_job::{Watch, is_running};
use playrunner_play::Streams;
use playrunner_process::Environment;
use rustix::process::{Pid, Signal, kill_process};

use super::run::Run;
use crate::Log;

/// How long a cancelled job has to end its processes and write its status.
const GRACE: Duration = Duration::from_secs(30);

/// The process of the job that was started in `root`, if it still runs.
pub fn running(root: &Path) -> Option<u32> {
    let pid = playrunner_files::read_text(root.join("pid"))
        .ok()?
        .trim()
        .parse()
        .ok()?;
    is_running(pid).then_some(pid)
}

/// Runs this command line again in the background, and returns once `pid` is written.
pub fn start(run: Run, argv: &[OsString], environment: &Environment) -> Result<ExitCode> {
    // Mistakes in the flags are reported here, where the user can see them.
    let (root, _) = run.request.resolve(environment)?;
    if let Some(pid) = running(&root) {
        bail!(
            "a job is already running in {}, as process {pid}",
            root.display()
        );
    }
    let log_path = root.join("daemon.log");
    let log = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .mode(PRIVATE)
        .open(&log_path)?;
    let options = argv
        .iter()
        .position(|word| word == "--")
        .unwrap_or(argv.len());
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg0("ansible-runner")
        .args(&argv[1..options])
        .arg("--is-background-process")
        .args(&argv[options..]);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log.into_parts().0)
        .spawn()?;
    let mut ready = String::new();
    child
        .stdout
        .take()
        .context("the job has no stdout")?
        .read_to_string(&mut ready)?;
    ensure!(
        !ready.is_empty(),
        "the job did not start: see {}",
        log_path.display()
    );
    Ok(ExitCode::SUCCESS)
}

/// The background process.
pub fn serve(
    run: Run,
    environment: &Environment,
    streams: &Streams,
    log: &Log,
) -> Result<ExitCode> {
    rustix::process::setsid()?;
    let watch = Watch::start()?;
    let pid_file = run.request.private_data_dir.join("pid");
    write_atomic(&pid_file, format!("{}\n", std::process::id()), PUBLIC)?;
    let _removed_at_the_end = tempfile::TempPath::try_from_path(pid_file)?;
    streams.print("ready")?;
    rustix::stdio::dup2_stdout(std::fs::File::options().write(true).open("/dev/null")?)?;
    super::run::main(run, &watch, environment, streams, log)
}

pub fn stop(root: &Path) -> Result<ExitCode> {
    let pid_file = root.join("pid");
    ensure!(
        pid_file.exists(),
        "no job was started in {}",
        root.display()
    );
    // After a crash the file remains, and its pid may belong to another program by now.
    if let Some(pid) = running(root).filter(|pid| was_started(*pid)) {
        let process =
            Pid::from_raw(pid.cast_signed()).context("the pid file holds no process id")?;
        for signal in [Signal::TERM, Signal::KILL] {
            if is_running(pid) {
                kill_process(process, signal)
                    .with_context(|| format!("cannot stop process {pid}"))?;
            }
            let deadline = Instant::now() + GRACE;
            while is_running(pid) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
    // A job that ended in good order has removed it.
    let _ = std::fs::remove_file(pid_file);
    Ok(ExitCode::SUCCESS)
}

/// Whether the process is an `ansible-runner start`, ours or the stock one.
fn was_started(pid: u32) -> bool {
    let command = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let mut words = command.split(|byte| *byte == 0);
    words.any(|word| word.ends_with(b"ansible-runner")) && words.any(|word| word == b"start")
}
