//! The file that keeps each failure whole, so that nobody reruns a playbook to see an error.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err::os::unix::fs::OpenOptionsExt;
use playrunner_process::Environment;
use serde_json::Value;

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Details {
    path: PathBuf,
    /// Whether the file's folder is ours, to clear of old files.
    prune: bool,
    /// None until the first failure.
    file: Option<io::Result<fs_err::File>>,
}

impl Details {
    pub fn at(path: PathBuf) -> Self {
        // Otherwise an earlier run's failures would be taken for this one's.
        let _ = std::fs::remove_file(&path);
        Self {
            path,
            prune: false,
            file: None,
        }
    }

    /// Beside Ansible's log if it has one, or else a new file in the cache.
    pub fn for_user(environment: &Environment) -> Self {
        if let Some(log) = environment
            .get("ANSIBLE_LOG_PATH")
            .filter(|path| !path.starts_with("/dev/"))
        {
            let path = environment.expand(format!("{log}.details.jsonl"));
            return Self::at(std::path::absolute(&path).unwrap_or(path));
        }
        let name = format!(
            "playrunner/failures/{:010x}.jsonl",
            fastrand::u64(..1 << 40)
        );
        Self {
            prune: true,
            ..Self::at(environment.cache_home().join(name))
        }
    }

    /// Whether the failure was written.
    pub(crate) fn add(&mut self, failure: &Value) -> bool {
        let file = self.file.get_or_insert_with(|| {
            create(&self.path, self.prune).or_else(|error| temporary().map_err(|_| error))
        });
        if let Ok(Err(error)) = file
            .as_mut()
            .map(|file| file.write_all(format!("{failure}\n").as_bytes()))
        {
            *file = Err(error);
        }
        file.is_ok()
    }

    /// The field of the `LOG` line, if anything failed.
    pub(crate) fn location(&self) -> Option<String> {
        Some(match self.file.as_ref()? {
            Ok(file) => file.path().display().to_string(),
            Err(error) => format!("not written: {error}"),
        })
    }
}

/// For an agent whose sandbox keeps it from writing to the home directory.
fn temporary() -> io::Result<fs_err::File> {
    let (file, path) = tempfile::Builder::new()
        .prefix("playrunner-failures-")
        .suffix(".jsonl")
        .tempfile()?
        .keep()?;
    Ok(fs_err::File::from_parts(file, path))
}

fn create(path: &Path, prune: bool) -> io::Result<fs_err::File> {
    let folder = path.parent().unwrap_or(path);
    fs_err::create_dir_all(folder)?;
    for entry in fs_err::read_dir(folder)
        .into_iter()
        .filter(|_| prune)
        .flatten()
        .flatten()
    {
        if entry
            .metadata()
            .and_then(|about| about.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
    fs_err::OpenOptions::new()
        .append(true)
        .create(true)
        .mode(playrunner_files::PRIVATE)
        .open(path)
}
