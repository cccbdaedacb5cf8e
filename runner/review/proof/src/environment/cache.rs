//! Snapshots on disk. Each is one file, `KEY.DIGEST.snapshot`, which appears whole or not at all.
//! `KEY.lock` keeps two runs from making the same one, and its time is that of the last use.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;
use tokio::time::Instant;

use crate::blocking;

/// Unpinned dependencies and an image's tag move on, though no file says so.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Cache {
    pub directory: PathBuf,
    pub max_bytes: u64,
}

/// Held open, so that it can still be read if another run evicts it.
pub struct Snapshot(File);

impl Snapshot {
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

pub enum Found {
    Whole(Snapshot),
    Torn,
    Nothing,
}

/// One key, which no other run has while this lives.
pub struct Slot {
    cache: Cache,
    key: String,
    _lock: File,
}

impl Cache {
    pub(super) async fn claim(
        &self,
        key: &str,
        patience: Duration,
        waiting: impl FnOnce(),
    ) -> io::Result<Slot> {
        let made = (std::fs::DirBuilder::new().recursive(true).mode(0o700)).create(&self.directory);
        made.map_err(|error| {
            let directory = self.directory.display();
            io::Error::other(format!("{directory}: {error}. Set sandbox_cache_dir"))
        })?;
        let lock = fs_err::File::create(self.lock_of(key))?.into_file();
        let (started, mut waiting) = (Instant::now(), Some(waiting));
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if started.elapsed() > patience => {
                    let cause = format!("another run has held this one for over {patience:?}");
                    return Err(io::Error::other(cause));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
            }
            // A shorter wait is another run reading the snapshot.
            if let Some(waiting) = waiting.take_if(|_| started.elapsed() > 20 * POLL) {
                waiting();
            }
        }
        lock.set_modified(SystemTime::now())?;
        Ok(Slot {
            cache: self.clone(),
            key: key.to_owned(),
            _lock: lock,
        })
    }

    fn lock_of(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{key}.lock"))
    }

    /// Our files. The directory may hold others, which are left alone.
    fn files(&self) -> io::Result<Vec<Stored>> {
        let entries = fs_err::read_dir(&self.directory)?.flatten();
        Ok(Vec::from_iter(
            entries.filter_map(|it| Stored::at(it.path())),
        ))
    }

    /// Removes what is too old and what killed runs left, then the least recently used.
    fn trim(&self, newest: &Path) -> io::Result<()> {
        let (mut snapshots, others): (Vec<_>, Vec<_>) =
            (self.files()?.into_iter()).partition(|file| file.kind == "snapshot");
        let is_free =
            |key: &str| !File::open(self.lock_of(key)).is_ok_and(|it| it.try_lock().is_err());
        for file in others {
            if (file.kind == "part" || age(&file.path) > MAX_AGE) && is_free(&file.key) {
                let _ = std::fs::remove_file(file.path);
            }
        }
        snapshots.sort_by_cached_key(|it| (it.path != newest, age(&self.lock_of(&it.key))));
        let mut total = 0;
        for file in snapshots {
            let bytes = file.path.metadata().map_or(0, |it| it.len());
            if total + bytes > self.max_bytes || age(&file.path) > MAX_AGE {
                let _ = std::fs::remove_file(file.path);
            } else {
                total += bytes;
            }
        }
        Ok(())
    }
}

impl Slot {
    pub async fn find(&self) -> io::Result<Found> {
        let (cache, key) = (self.cache.clone(), self.key.clone());
        blocking(move || {
            let mut found = Found::Nothing;
            for stored in cache.files()? {
                if stored.key != key || stored.kind == "lock" {
                    continue;
                }
                if stored.kind == "snapshot" && age(&stored.path) <= MAX_AGE {
                    // Another run may be evicting it.
                    let Ok(file) = File::open(&stored.path) else {
                        continue;
                    };
                    if digest(&file).is_ok_and(|digest| digest == stored.middle) {
                        return Ok(Found::Whole(Snapshot(file)));
                    }
                    found = Found::Torn;
                }
                let _ = std::fs::remove_file(stored.path);
            }
            Ok(found)
        })
        .await
    }

    /// A file to write the snapshot to.
    pub fn part(&self) -> io::Result<NamedTempFile> {
        let prefix = format!("{}.", self.key);
        (tempfile::Builder::new().prefix(&prefix).suffix(".part"))
            .tempfile_in(&self.cache.directory)
    }

    pub async fn keep(self, part: NamedTempFile) -> io::Result<Snapshot> {
        blocking(move || {
            let name = format!("{}.{}.snapshot", self.key, digest(part.as_file())?);
            let path = self.cache.directory.join(name);
            let file = part.persist(&path)?;
            self.cache.trim(&path)?;
            Ok(Snapshot(file))
        })
        .await
    }
}

struct Stored {
    path: PathBuf,
    key: String,
    middle: String,
    kind: String,
}

impl Stored {
    fn at(path: PathBuf) -> Option<Self> {
        let (key, middle, kind) = match Vec::from_iter(path.file_name()?.to_str()?.split('.'))[..] {
            [key, kind @ "lock"] => (key, "", kind),
            [key, middle, kind @ ("part" | "snapshot")] => (key, middle, kind),
            _ => return None,
        };
        let [key, middle, kind] = [key, middle, kind].map(str::to_owned);
        (key.len() == 64 && key.bytes().all(|it| it.is_ascii_hexdigit())).then_some(Self {
            path,
            key,
            middle,
            kind,
        })
    }
}

fn age(path: &Path) -> Duration {
    match path.metadata().and_then(|it| it.modified()) {
        Ok(modified) => modified.elapsed().unwrap_or_default(),
        Err(_) => Duration::MAX,
    }
}

fn digest(mut file: &File) -> io::Result<String> {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finish())),
            length => digest.update(&buffer[..length]),
        }
    }
}
