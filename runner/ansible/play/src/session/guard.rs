//! Loads the guard plugin into an Ansible that this process is about to become.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use playrunner_dialect::Config;
use playrunner_job::{GUARD_FILE, write_common_plugins};
use playrunner_process::Environment;
use tempfile::TempDir;

use super::ansible::PLUGINS;

/// The user's own value of the search path, which the guard puts back for the run's tasks.
const OWN_PLUGINS: &str = "PLAYRUNNER_OWN_CALLBACK_PLUGINS";

/// The environment for an Ansible that starts in `directory`.
pub fn guarded(environment: &Environment, directory: &Path) -> anyhow::Result<Environment> {
    let config = Config::find(directory, environment);
    let mut folders = config.callback_plugins;
    let mut guarded = environment.clone();
    if !folders.iter().any(|it| it.join(GUARD_FILE).is_file()) {
        folders.push(persistent_folder(environment).context("cannot write the guard plugin")?);
        guarded.set(OWN_PLUGINS, environment.raw(PLUGINS).unwrap_or_default());
        guarded.set(PLUGINS, std::env::join_paths(folders)?);
    }
    Ok(guarded)
}

/// A folder with the guard in it. After `exec` nobody is left to delete a temporary one, so a
/// fixed folder in the cache is used where that can be written.
fn persistent_folder(environment: &Environment) -> io::Result<PathBuf> {
    let cached = environment.cache_home().join("playrunner/guard");
    if write_common_plugins(&cached).is_ok() {
        return Ok(cached);
    }
    let folder = TempDir::with_prefix("playrunner-guard-")?;
    write_common_plugins(folder.path())?;
    Ok(folder.keep())
}
