//! Loads the guard plugin into an Ansible that this process is about to become.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use playrunner_job::{GUARD_FILE, write_guard};
use playrunner_procedure::config::Config;
use tempfile::TempDir;

use super::ansible::PLUGINS;
use playrunner_process::Environment;

/// The user's own value of the search path, which the guard puts back for the run's tasks.
const OWN_PLUGINS: &str = "PLAYRUNNER_OWN_CALLBACK_PLUGINS";

/// The environment for an Ansible that starts in `directory`.
pub fn guarded(environment: &Environment, directory: &Path) -> anyhow::Result<Environment> {
    let config = Config::find(directory, &environment.home(), |name| environment.get(name));
    let mut folders = config.callback_plugins;
    let mut guarded = environment.clone();
    if !folders.iter().any(|it| it.join(GUARD_FILE).is_file()) {
        folders.push(lasting_folder(environment).context("cannot write the guard plugin")?);
        guarded.set(OWN_PLUGINS, environment.raw(PLUGINS).unwrap_or_default());
        guarded.set(PLUGINS, std::env::join_paths(folders)?);
    }
    Ok(guarded)
}

/// No process of ours is left to delete it, so it is the same one each time if it can be.
fn lasting_folder(environment: &Environment) -> io::Result<PathBuf> {
    let cached = environment.cache_home().join("playrunner/guard");
    if write_guard(&cached).is_ok() {
        return Ok(cached);
    }
    let folder = TempDir::with_prefix("playrunner-guard-")?;
    write_guard(folder.path())?;
    Ok(folder.keep())
}
