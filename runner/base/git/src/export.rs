//! A tree's files, outside the repository. `git archive` and `git checkout` would obey the
//! tree's own attributes, which can leave a file out or rewrite it.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fs_err::os::unix::fs::OpenOptionsExt;
use playrunner_text::lossless;
use tempfile::TempDir;

use crate::repository::checked;
use crate::{Entry, Error, Git, Logged, Mode, ObjectId, Result, Tree};

/// A fixed date, so that one tree always gives one archive. Zip-based build tools refuse 1970.
const EXPORT_TIME: u64 = 1_000_000_000;

impl Tree {
    /// Writes every file and link as a tar archive.
    pub fn write_tar(&self, output: impl Write) -> Result<()> {
        let mut archive = tar::Builder::new(output);
        self.export(|entry, size, content| {
            let mut header = tar::Header::new_gnu();
            header.set_mode(permissions(entry));
            header.set_mtime(EXPORT_TIME);
            header.set_uid(0);
            header.set_gid(0);
            if entry.mode == Mode::Symlink {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_size(0);
                let mut target = Vec::new();
                content.take(4096).read_to_end(&mut target)?;
                archive.append_link(&mut header, real_path(entry), OsStr::from_bytes(&target))
            } else {
                header.set_size(size);
                archive.append_data(&mut header, real_path(entry), content)
            }
        })?;
        Ok(archive.into_inner()?.flush()?)
    }

    /// A throwaway checkout with no links, no configuration, and `head` as its HEAD.
    pub fn scratch(&self, head: Option<&ObjectId>) -> Result<Scratch> {
        let place = &self.repository().place;
        let scratch = Scratch {
            directory: tempfile::tempdir()?,
            git: place.git.clone(),
        };
        let git = |arguments: &[&str]| {
            checked(
                arguments[0],
                scratch
                    .command("git")
                    .args(arguments)
                    .logged_output()
                    .map_err(Error::NoGit)?,
            )
        };
        git(&[
            "init",
            "--quiet",
            "--template=",
            if place.sha256 {
                "--object-format=sha256"
            } else {
                "--object-format=sha1"
            },
        ])?;
        let stores: Vec<&[u8]> = place
            .stores
            .iter()
            .map(|store| store.as_os_str().as_bytes())
            .collect();
        fs_err::write(
            scratch.path().join(".git/objects/info/alternates"),
            stores.join(&b'\n'),
        )?;
        if let Some(head) = head {
            fs_err::write(scratch.path().join(".git/HEAD"), format!("{head}\n"))?;
        }
        git(&["config", "core.symlinks", "false"])?;
        git(&["read-tree", self.id().as_str()])?;
        self.export(|entry, _, content| {
            let path = scratch.path().join(real_path(entry));
            fs_err::create_dir_all(path.parent().unwrap_or(scratch.path()))?;
            let mut file = fs_err::OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(permissions(entry))
                .open(path)?;
            io::copy(content, &mut file).map(drop)
        })?;
        Ok(scratch)
    }

    fn export(
        &self,
        mut write: impl FnMut(&Entry, u64, &mut dyn Read) -> io::Result<()>,
    ) -> Result<()> {
        self.repository().fetch_missing(&[self], self.entries()?)?;
        // Git refuses to check such names out, but a crafted tree can hold them.
        let escapes = |entry: &Entry| {
            entry
                .path
                .split('/')
                .any(|part| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git"))
        };
        for entry in self
            .entries()?
            .iter()
            .filter(|entry| entry.mode != Mode::Submodule && !escapes(entry))
        {
            let written = self
                .repository()
                .with_object(entry.id.as_str(), |_, size, content| {
                    write(entry, size, content)
                })?;
            written.ok_or_else(|| Error::MissingObject(entry.id.clone()))?;
        }
        Ok(())
    }
}

fn real_path(entry: &Entry) -> PathBuf {
    OsStr::from_bytes(&lossless::to_bytes(&entry.path)).into()
}

fn permissions(entry: &Entry) -> u32 {
    if entry.mode == Mode::Executable {
        0o755
    } else {
        0o644
    }
}

/// A checkout that is deleted when dropped.
pub struct Scratch {
    directory: TempDir,
    git: Git,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// A program to run in the checkout, with no credentials and no user's git configuration.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path())
            .env_clear()
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("LC_ALL", "C.UTF-8")]);
        // An empty or relative entry would find programs in the checkout itself.
        let search = self
            .git
            .search_path()
            .into_iter()
            .flat_map(std::env::split_paths)
            .filter(|entry| entry.is_absolute());
        command.envs(
            std::env::join_paths(search)
                .ok()
                .filter(|path| !path.is_empty())
                .map(|path| ("PATH", path)),
        );
        command
    }
}
