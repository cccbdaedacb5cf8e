//! The callback plugins of every job: one emits job events, the guard refuses a gate that is not
//! loaded, and the accelerator waits to be turned on. They travel inside the binary.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use playrunner_files::{PUBLIC, write_atomic};
use tempfile::TempDir;

use crate::{Variables, accelerate};

/// The plugin's text.
pub const SOURCE: &str = include_str!(
    "../../../../collections/ansible_collections/playrunner/core/plugins/callback/job_events.py"
);
const GUARD: &str = include_str!(
    "../../../../collections/ansible_collections/playrunner/core/plugins/callback/guard.py"
);
pub const GUARD_FILE: &str = "playrunner_guard.py";
/// The stock plugin's name, so that `AWX_LIB_DIRECTORY` can still supply another.
const NAME: &str = "awx_display";
/// Callbacks that give events no text of the usual kind. A coding agent's shell sets the last two
/// for every command.
const NOT_TEXT: [&str; 4] = ["", NAME, "agent", "playrunner_agent"];

/// The plugin in a directory of its own, which lasts as long as this does.
pub struct Callback {
    _directory: TempDir,
}

impl Callback {
    /// Writes the plugin and enables it in `environment`.
    pub fn temporary(environment: &mut Variables) -> io::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("playrunner_callback_")
            .tempdir()?;
        write(directory.path())?;
        enable(directory.path(), environment);
        Ok(Self {
            _directory: directory,
        })
    }
}

pub(crate) fn write(directory: &Path) -> io::Result<()> {
    write_common_plugins(directory)?;
    write_atomic(directory.join(format!("{NAME}.py")), SOURCE, PUBLIC)
}

/// The guard and the accelerator, which Ansible loads from any folder on its search path for
/// callbacks.
pub fn write_common_plugins(directory: &Path) -> io::Result<()> {
    for (name, text) in accelerate::FILES.into_iter().chain([(GUARD_FILE, GUARD)]) {
        let path = directory.join(name);
        if !std::fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
            fs_err::create_dir_all(path.parent().unwrap_or(directory))?;
            write_atomic(path, text, PUBLIC)?;
        }
    }
    Ok(())
}

/// `directory` is as Ansible sees it.
pub(crate) fn enable(directory: &Path, environment: &mut Variables) {
    let search = environment
        .entry("ANSIBLE_CALLBACK_PLUGINS".into())
        .or_default();
    if !search.is_empty() {
        search.push(":");
    }
    search.push(directory);
    let own = environment.insert("ANSIBLE_STDOUT_CALLBACK".into(), NAME.into());
    if let Some(own) = own.filter(|own| !NOT_TEXT.iter().any(|name| own == name)) {
        environment.insert("ORIGINAL_STDOUT_CALLBACK".into(), own);
    }
}

/// What the plugins do to `environment` as they load.
pub(crate) fn as_tasks_find(environment: &mut Variables) {
    environment.remove(OsStr::new(accelerate::VARIABLE));
    environment.remove(OsStr::new("ANSIBLE_STDOUT_CALLBACK"));
    if let Some(own) = environment.get(OsStr::new("ORIGINAL_STDOUT_CALLBACK")) {
        environment.insert("ANSIBLE_STDOUT_CALLBACK".into(), own.clone());
    }
}
