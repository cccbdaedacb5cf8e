//! One `ansible-playbook` command, and the files and programs that it leads to.

use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use playrunner_files::yaml::{self, Node};
use playrunner_process::Environment;
use tokio::process::Command;

/// Set by a runner for its job: the directory of the job's artifacts.
pub const ARTIFACTS_VARIABLE: &str = "AWX_ISOLATED_DATA_DIR";

/// One `ansible-playbook` command.
pub struct Launch {
    /// Without the program's name.
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    /// The job's whole environment.
    pub environment: Environment,
    /// What `/runner/` means in a path. AWX writes paths as they are inside its container.
    pub private_data_dir: Option<PathBuf>,
}

impl Launch {
    /// Where a path among the arguments leads.
    pub fn path(&self, given: &str) -> PathBuf {
        let inside = given
            .strip_prefix("/runner/")
            .zip(self.private_data_dir.as_ref());
        // In an execution environment, `/runner` is also a real directory that may hold the job's.
        let moved = inside.map(|(inside, directory)| directory.join(inside));
        moved
            .filter(|path| path.exists())
            .unwrap_or_else(|| self.cwd.join(self.environment.expand(given)))
    }

    /// `program`, set to run in the job's directory and environment. It is killed when dropped.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.cwd)
            .env_clear()
            .envs(self.environment.iter())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }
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

/// Only a regular file: reading a pipe here would leave nothing for Ansible.
fn regular(path: &Path) -> Option<&Path> {
    path.is_file().then_some(path)
}

/// A file's text with invalid bytes replaced: good for finding names in, but not for values.
pub fn searchable_text(path: &Path) -> Option<String> {
    playrunner_files::read_lossy(regular(path)?).ok()
}

pub fn read_yaml(path: &Path) -> Option<Node> {
    yaml::parse(&playrunner_files::read_text(regular(path)?).ok()?).ok()
}
