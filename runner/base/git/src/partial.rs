//! Partial clones. Left to itself, git fetches each blob that one lacks on its own, into a pack
//! of its own.

use std::collections::BTreeSet;
use std::io::{Seek, Write};

use crate::repository::checked;
use crate::{Entry, Error, Logged, ObjectId, Repository, Result, Tree};

impl Repository {
    /// Whether it was cloned or fetched with a filter, and so may lack blobs.
    pub fn is_partial(&self) -> bool {
        let packs = self.place.stores.iter().map(|store| store.join("pack"));
        packs
            .flat_map(|directory| directory.read_dir().into_iter().flatten().flatten())
            .any(|file| file.path().extension().is_some_and(|end| end == "promisor"))
    }

    /// Whether the commit or tree is here already. Nothing is fetched.
    pub fn has(&self, hash: &str) -> bool {
        let is_hash = hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut command = self.offline_command();
        command.args(["cat-file", "-e", hash]);
        is_hash
            && command
                .logged_output()
                .is_ok_and(|done| done.status.success())
    }

    /// Fetches, in one transfer, those of the `wanted` files of `trees` that this clone lacks.
    pub fn fetch_missing<'a>(
        &self,
        trees: &[&Tree],
        wanted: impl IntoIterator<Item = &'a Entry>,
    ) -> Result<()> {
        if !self.is_partial() {
            return Ok(());
        }
        let mut arguments = vec!["rev-list", "--objects", "--no-walk", "--quiet"];
        arguments.push("--missing=print");
        arguments.extend(trees.iter().map(|tree| tree.id().as_str()));
        arguments.push("--");
        let wanted: BTreeSet<&ObjectId> = wanted.into_iter().map(|entry| &entry.id).collect();
        let missing: String = String::from_utf8_lossy(&self.run(&arguments)?)
            .lines()
            .filter_map(|line| ObjectId::parse(line.strip_prefix('?')?))
            .filter(|id| wanted.contains(id))
            .map(|id| format!("{id}\n"))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let mut fetched = Ok(());
        for remote in self.promisors()? {
            fetched = self.fetch_objects(&remote, &missing);
            if fetched.is_ok() {
                break;
            }
        }
        fetched
    }

    /// The remotes that have promised the missing objects.
    fn promisors(&self) -> Result<Vec<String>> {
        let pattern = r"^remote\..*\.promisor$";
        let settings = self.ask(&["config", "--type=bool", "--get-regexp", pattern])?;
        let remote = |line: &str| {
            let name = line.strip_prefix("remote.")?;
            Some(name.strip_suffix(".promisor true")?.to_owned())
        };
        let lines = settings.iter().flat_map(|settings| settings.lines());
        Ok(lines.filter_map(remote).collect())
    }

    fn fetch_objects(&self, remote: &str, ids: &str) -> Result<()> {
        let mut input = tempfile::tempfile()?;
        input.write_all(ids.as_bytes())?;
        input.rewind()?;
        let mut command = self.command();
        // To name the commits that we have would tell the server that we have their blobs.
        command.args(["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet"]);
        command.args(["--no-tags", "--no-write-fetch-head", "--no-auto-gc"]);
        command.args(["--recurse-submodules=no", "--filter=blob:none", "--stdin"]);
        command.args(["--", remote]).stdin(input);
        checked("fetch", command.logged_output().map_err(Error::NoGit)?).map(drop)
    }
}
