//! A job's artifact directory. A job can write there too, so no file is opened through a link.

use std::fs::DirBuilder;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt;
use playrunner_files::{PRIVATE, write_atomic};
use serde::Serialize;

use crate::marker::is_event_id;
use crate::stream::Zip;
use crate::{Status, json};

pub struct Artifacts {
    path: PathBuf,
    /// Where `path` led before the job ran.
    real: PathBuf,
}

impl Artifacts {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let events = path.join("job_events");
        let private = || {
            fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&events)
        };
        private().map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot create {}: {error}", events.display()),
            )
        })?;
        let real = fs_err::canonicalize(&path)?;
        Ok(Self { path, real })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn zip(&self) -> io::Result<Zip> {
        Zip::of(self.unmoved()?)
    }

    /// An isolated job may have replaced the directory with a link, to make us write outside its
    /// isolation.
    fn unmoved(&self) -> io::Result<&Path> {
        if fs_err::canonicalize(&self.path)? == self.real {
            return Ok(&self.path);
        }
        Err(io::Error::other(format!(
            "the job replaced {} with a link",
            self.path.display()
        )))
    }

    /// A new, empty file in place of whatever had this name.
    pub fn file(&self, name: impl AsRef<Path>, mode: u32) -> io::Result<fs_err::File> {
        let path = self.path.join(name);
        // If something stays, creating the file says why.
        let _ = std::fs::remove_file(&path);
        fs_err::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)
    }

    /// The file appears whole, since others read the directory while the job runs.
    pub fn write_event(&self, counter: u64, uuid: &str, event: &impl Serialize) -> io::Result<()> {
        if !is_event_id(uuid) {
            return Err(io::Error::other(format!(
                "event {counter} has the unusable id {uuid:?}"
            )));
        }
        let name = format!("job_events/{counter}-{uuid}.json");
        let temporary = format!("{name}.tmp");
        let mut file = BufWriter::new(self.file(&temporary, PRIVATE)?);
        json::write(&mut file, event)?;
        file.flush()?;
        fs_err::rename(self.path.join(temporary), self.path.join(name))
    }

    /// `status` comes last, since its presence tells others that the job is over.
    pub fn write_status(&self, status: &Status) -> io::Result<()> {
        write_atomic(self.unmoved()?.join("rc"), status.rc().to_string(), PRIVATE)?;
        write_atomic(self.path.join("status"), status.name(), PRIVATE)
    }

    /// Forgets how an earlier job of the same ident ended.
    pub fn clear_status(&self) {
        for name in ["status", "rc"] {
            let _ = std::fs::remove_file(self.path.join(name));
        }
    }

    /// Removes the oldest directories beside this one, until `keep` are left in all.
    pub fn rotate(&self, keep: usize) -> io::Result<()> {
        let Some(root) = self.path.parent().filter(|_| keep > 0) else {
            return Ok(());
        };
        let mut others = Vec::new();
        for entry in fs_err::read_dir(root)? {
            let entry = entry?;
            // Another job may be rotating too.
            if let Ok(metadata) = entry.metadata()
                && metadata.is_dir()
                && entry.path() != self.path
            {
                others.push((metadata.modified()?, entry.path()));
            }
        }
        others.sort();
        for (_, path) in others.iter().rev().skip(keep - 1) {
            match fs_err::remove_dir_all(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
