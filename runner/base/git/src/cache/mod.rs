//! Bare clones that outlive a run, shared between processes and bounded in size.
//!
//! Each clone has a directory, holding `repo.git` and two lock files. Whoever reads the clone
//! holds `use.lock` shared, and eviction needs it alone. `fetch.lock` admits one fetch at a time,
//! and records the clone's size. Unlike the rest of this crate, calls here are asynchronous,
//! so that a transfer can be given up.

mod remote;

use std::collections::BTreeMap;
use std::fs::{DirBuilder, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fs_err::File;
use playrunner_files::sha256_hex;

pub use remote::Remote;
use remote::{check_ref, finish};

use crate::{Git, ObjectId, Repository, Result};

const USE_LOCK: &str = "use.lock";
const FETCH_LOCK: &str = "fetch.lock";
const BARE: &str = "repo.git";
const LOCK_POLL: Duration = Duration::from_millis(50);
/// Clones give way until the disk has this much free, for a fetch and for what was paid for.
const ROOM: u64 = 256 << 20;
/// Fetched refs are kept under hashed names, so that `a` and `a/b` never collide.
const NAMESPACE: &str = "refs/fetched/";

pub struct CloneCache {
    git: Git,
    directory: PathBuf,
    limit: u64,
    grown_since_trim: AtomicU64,
}

/// A clone that is safe from eviction while this value lives.
pub struct CachedClone<'a> {
    cache: &'a CloneCache,
    directory: PathBuf,
    repository: Repository,
    _in_use: File,
}

impl CloneCache {
    /// `limit` is in bytes. Clones in use may exceed it.
    pub fn new(git: Git, directory: PathBuf, limit: u64) -> Self {
        Self {
            git,
            directory,
            limit,
            grown_since_trim: AtomicU64::new(0),
        }
    }

    /// The clone of `url`, which starts out empty.
    pub async fn open(&self, url: &str) -> Result<CachedClone<'_>> {
        let directory = self.directory.join(&sha256_hex(url)[..32]);
        if self.is_cramped() {
            self.trim();
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot create {}: {error}", directory.display()),
                )
            })?;
        let in_use = lock(&directory.join(USE_LOCK), std::fs::File::try_lock_shared).await?;
        let bare = directory.join(BARE);
        if !bare.join("HEAD").exists() {
            let _creating = lock(&directory.join(FETCH_LOCK), std::fs::File::try_lock).await?;
            self.create(&bare).await?;
        }
        let git = self.git.clone();
        let repository = tokio::task::spawn_blocking(move || git.open(&bare))
            .await
            .map_err(io::Error::other)??;
        Ok(CachedClone {
            cache: self,
            directory,
            repository,
            _in_use: in_use,
        })
    }

    /// Made under another name first, so that a killed run leaves a whole clone or none.
    async fn create(&self, bare: &Path) -> Result<()> {
        if bare.join("HEAD").exists() {
            return Ok(());
        }
        discard(bare)?;
        let partial = bare.with_extension("tmp");
        let mut command = self.git.command();
        command
            .args(["init", "--quiet", "--bare", "--template="])
            .arg(&partial);
        finish("init", command).await?;
        Ok(fs_err::rename(partial, bare)?)
    }

    /// Removes the clones that were fetched longest ago, until the rest fit the limit and the disk
    /// has room.
    pub fn trim(&self) {
        self.grown_since_trim.store(0, Ordering::Relaxed);
        let entries = fs_err::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten();
        let mut clones: Vec<_> = entries
            .filter_map(|entry| {
                let fetched = entry
                    .path()
                    .join(FETCH_LOCK)
                    .metadata()
                    .ok()?
                    .modified()
                    .ok()?;
                Some((fetched, recorded_size(&entry.path()), entry.path()))
            })
            .collect();
        clones.sort();
        let mut total: u64 = clones.iter().map(|(_, size, _)| size).sum();
        for (_, size, directory) in clones {
            // One that is in use, or cannot be removed, waits for a later trim.
            if (total > self.limit || self.is_cramped()) && size > 0 && evict(&directory).is_ok() {
                total -= size;
            }
        }
    }

    fn is_cramped(&self) -> bool {
        rustix::fs::statvfs(&self.directory).is_ok_and(|disk| {
            // A small disk is never expected to keep more than a quarter free.
            let room = ROOM.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 4);
            disk.f_bavail.saturating_mul(disk.f_frsize) < room
        })
    }
}

impl CachedClone<'_> {
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Waits until no other process or task holds `name` for this clone, and holds it until the
    /// file is dropped.
    pub async fn hold(&self, name: &str) -> io::Result<File> {
        let path = self.directory.join(format!("{name}.lock"));
        lock(&path, std::fs::File::try_lock).await
    }

    /// Fetches every branch and tag under its own name.
    pub async fn mirror(&self, remote: &Remote) -> Result<()> {
        let _fetching = lock(&self.directory.join(FETCH_LOCK), std::fs::File::try_lock).await?;
        let refspecs = ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:refs/{kind}/*"));
        self.transfer(remote, refspecs).await
    }

    /// Fetches `refs`, which are full names, in one transfer, and says what each points to.
    pub async fn fetch(
        &self,
        remote: &Remote,
        refs: &[String],
    ) -> Result<BTreeMap<String, ObjectId>> {
        refs.iter().try_for_each(|name| check_ref(name))?;
        let local: BTreeMap<String, &String> = refs
            .iter()
            .map(|name| (format!("{NAMESPACE}{}", &sha256_hex(name)[..32]), name))
            .collect();
        let _fetching = lock(&self.directory.join(FETCH_LOCK), std::fs::File::try_lock).await?;
        let refspecs = local.iter().map(|(local, name)| format!("+{name}:{local}"));
        self.transfer(remote, refspecs.collect::<Vec<_>>()).await?;

        let mut command = self.repository.command();
        command.args([
            "for-each-ref",
            "--format=%(refname) %(objectname)",
            NAMESPACE,
        ]);
        let listing = finish("for-each-ref", command).await?;
        Ok(listing
            .lines()
            .filter_map(|line| {
                let (name, id) = line.split_once(' ')?;
                Some(((*local.get(name)?).clone(), ObjectId::parse(id)?))
            })
            .collect())
    }

    /// The caller holds `fetch.lock`.
    async fn transfer(
        &self,
        remote: &Remote,
        refspecs: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        self.remove_leftovers()?;
        let mut command = self.repository.command();
        // Git's garbage collection runs in the foreground, so that it cannot outlive the run.
        command.args([
            "-c",
            "gc.autoDetach=false",
            "-c",
            "maintenance.autoDetach=false",
        ]);
        // One pack is far cheaper to write than a file for each object.
        command.args(["-c", "fetch.unpackLimit=1"]);
        command.args([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ]);
        let transferred = remote.transfer("fetch", command, refspecs).await;
        self.record_size()?;
        transferred
    }

    /// A fetch that was killed leaves locks that would stop every later one, and half a pack.
    fn remove_leftovers(&self) -> io::Result<()> {
        let bare = self.directory.join(BARE);
        for place in [
            "",
            NAMESPACE,
            "refs/heads",
            "refs/tags",
            "objects",
            "objects/pack",
        ] {
            for entry in fs_err::read_dir(bare.join(place)).into_iter().flatten() {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.ends_with(".lock") || name.starts_with("tmp_pack_") {
                    fs_err::remove_file(entry.path())?;
                }
            }
        }
        Ok(())
    }

    fn record_size(&self) -> io::Result<()> {
        let size = disk_usage(&self.directory.join(BARE));
        let growth = size.saturating_sub(recorded_size(&self.directory));
        fs_err::write(self.directory.join(FETCH_LOCK), size.to_string())?;
        // Trimming reads every clone's size, which would be too much after each fetch.
        if self
            .cache
            .grown_since_trim
            .fetch_add(growth, Ordering::Relaxed)
            + growth
            > self.cache.limit / 16
            || self.cache.is_cramped()
        {
            self.cache.trim();
        }
        Ok(())
    }
}

fn lock_file(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
}

/// Polls, since a blocked thread could not be cancelled.
async fn lock(
    path: &Path,
    attempt: fn(&std::fs::File) -> Result<(), TryLockError>,
) -> io::Result<File> {
    let file = lock_file(path)?;
    loop {
        match attempt(file.file()) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// The lock files stay, since another process may be waiting on them.
fn evict(directory: &Path) -> io::Result<()> {
    let unused = lock_file(&directory.join(USE_LOCK))?;
    unused.file().try_lock()?;
    discard(&directory.join(BARE))?;
    fs_err::write(directory.join(FETCH_LOCK), "")
}

/// Removes a clone, and any half-made one. Without `HEAD`, what is left counts as absent.
fn discard(bare: &Path) -> io::Result<()> {
    let removals = [
        fs_err::remove_file(bare.join("HEAD")),
        fs_err::remove_dir_all(bare),
        fs_err::remove_dir_all(bare.with_extension("tmp")),
    ];
    let mut failures = removals.into_iter().filter_map(Result::err);
    failures
        .find(|error| error.kind() != io::ErrorKind::NotFound)
        .map_or(Ok(()), Err)
}

fn recorded_size(directory: &Path) -> u64 {
    let text = fs_err::read_to_string(directory.join(FETCH_LOCK)).unwrap_or_default();
    text.parse().unwrap_or(0)
}

fn disk_usage(directory: &Path) -> u64 {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some(
                metadata.blocks() * 512
                    + if metadata.is_dir() {
                        disk_usage(&entry.path())
                    } else {
                        0
                    },
            )
        })
        .sum()
}
