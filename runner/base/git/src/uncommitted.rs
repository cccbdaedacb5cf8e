//! What the index and the working tree hold that the last commit does not.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use playrunner_text::lossless;

use crate::repository::checked;
use crate::{Error, Logged, Repository, Result, Tree};

/// A variable that is set to nothing, for `--config-env`.
const EMPTY: &str = "PLAYRUNNER_EMPTY";

pub struct Uncommitted {
    /// A directory that is wholly untracked is one path, with a closing slash.
    pub path: String,
    /// The working tree has nothing for it that the index lacks.
    pub is_staged: bool,
}

impl Repository {
    /// Staged, unstaged and untracked paths, except those that git ignores. Nothing is written.
    pub fn uncommitted(&self) -> Result<Vec<Uncommitted>> {
        let Some(work_tree) = self.work_tree() else {
            return Ok(Vec::new());
        };
        let listing = self.status(work_tree, "normal")?;
        let parse = |record: &[u8]| match record {
            [_, in_work_tree, b' ', path @ ..] => Some(Uncommitted {
                path: lossless::from_utf8(path).into_owned(),
                is_staged: *in_work_tree == b' ',
            }),
            _ => None,
        };
        Ok(listing.split(|byte| *byte == 0).filter_map(parse).collect())
    }

    /// The files as they are on disk, except those that git ignores, as a tree. Nothing is written
    /// into the repository, and no filter runs.
    pub fn working_tree(&self) -> Result<Tree> {
        let work_tree = self.work_tree().ok_or(Error::NoIndex)?;
        let mut paths = tempfile::tempfile()?;
        for record in self.status(work_tree, "all")?.split(|byte| *byte == 0) {
            // An untracked repository inside this one is listed as a directory.
            if let [_, in_work_tree, b' ', path @ ..] = record
                && *in_work_tree != b' '
                && !path.ends_with(b"/")
            {
                paths.write_all(&[path, b"\0"].concat())?;
            }
        }
        paths.rewind()?;
        let overlay = self.with_own_index()?;
        let mut command = overlay.in_work_tree(work_tree)?;
        command
            .args(["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"])
            .args(["update-index", "--add", "--remove", "--replace"])
            .args(["-z", "--stdin"])
            .stdin(paths);
        let output = command.logged_output().map_err(Error::NoGit)?;
        checked("update-index", output)?;
        overlay.index_tree()
    }

    fn status(&self, work_tree: &Path, untracked: &str) -> Result<Vec<u8>> {
        let mut command = self.in_work_tree(work_tree)?;
        command
            .args(["--no-optional-locks", "status", "--porcelain", "-z"])
            .args(["--no-renames", &format!("--untracked-files={untracked}")])
            // To look inside a submodule would run git there, under another configuration.
            .arg("--ignore-submodules=dirty");
        checked("status", command.logged_output().map_err(Error::NoGit)?)
    }

    fn in_work_tree(&self, work_tree: &Path) -> Result<Command> {
        let mut command = self.offline_command();
        self.turn_off_filters(&mut command)?;
        command
            .current_dir(work_tree)
            .env("GIT_WORK_TREE", work_tree);
        Ok(command)
    }

    /// `git status` passes each file that was touched through its filter, which is a program.
    fn turn_off_filters(&self, command: &mut Command) -> Result<()> {
        let names = self.run(&["config", "--list", "--name-only", "-z"])?;
        for name in names.split(|byte| *byte == 0) {
            if name.starts_with(b"filter.") {
                // Unlike `-c`, this takes a name that has an equals sign in it.
                let option = [b"--config-env=", name, b"=", EMPTY.as_bytes()].concat();
                command.arg(OsStr::from_bytes(&option));
            }
        }
        command.env(EMPTY, "");
        Ok(())
    }
}
