//! From a case's repository and revisions to the two trees to review.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use playrunner_engine::Side;
use playrunner_git::cache::{CachedClone, CloneCache, Remote};
use playrunner_git::{Git, Logged, Mode, ObjectId, Repository, Tree};

use crate::Case;

/// A larger file is not read to check or place lines in it.
pub(crate) const LARGEST_FILE: usize = 4 << 20;

/// Where cases' repositories come from.
pub struct Repositories {
    pub git: Git,
    /// A relative path starts here.
    pub directory: PathBuf,
    pub home: PathBuf,
    pub clones: CloneCache,
    pub fetch_timeout: Duration,
    /// Certificate authorities for git, as PEM text.
    pub authorities: Option<String>,
}

pub(crate) struct Revisions<'a> {
    pub base: Tree,
    pub head: Tree,
    /// What the model is told of the change.
    pub description: String,
    /// Keeps a remote repository's clone in the cache.
    pub clone: Option<CachedClone<'a>>,
}

impl Repositories {
    /// Uses the network only if `may_fetch`, and only for names or for commits that the clone lacks.
    pub(crate) async fn open(&self, case: &Case, may_fetch: bool) -> anyhow::Result<Revisions<'_>> {
        let path = match case.repo.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.directory.join(&case.repo),
        };
        let is_remote = case.repo.contains(':') && !path.exists();
        let clone = if is_remote {
            Some(self.fetched(case, may_fetch).await?)
        } else {
            None
        };
        let cached = clone.as_ref().map(|clone| clone.repository().clone());
        let (git, case) = (self.git.clone(), case.clone());
        let resolve = move || {
            let missing = || {
                format!(
                    "{} is not a git repository. A relative `repo` starts at the cases' file",
                    path.display()
                )
            };
            let repository = match cached {
                Some(repository) => repository,
                None => git.open(&path).ok().with_context(missing)?,
            };
            let (base, head) = trees(&repository, &case)?;
            let description = match case.show_message {
                true => repository.commit(&case.head)?.message,
                false => String::new(),
            };
            anyhow::Ok((base, head, description))
        };
        let (base, head, description) = tokio::task::spawn_blocking(resolve).await??;
        Ok(Revisions {
            base,
            head,
            description,
            clone,
        })
    }

    async fn fetched(&self, case: &Case, may_fetch: bool) -> anyhow::Result<CachedClone<'_>> {
        let clone = self.clones.open(&case.repo).await?;
        let remote = Remote {
            scope: case.repo.clone(),
            url: case.repo.clone(),
            headers: Vec::new(),
            authorities: self.authorities.clone(),
            timeout: self.fetch_timeout,
        };
        let mut wanted: Vec<_> = case.base.iter().chain([&case.head]).cloned().collect();
        // A server can be asked for a full hash, but not for a short one or `main~2`.
        if may_fetch && wanted.iter().any(|it| ObjectId::parse(it).is_none()) {
            clone.mirror(&remote).await?;
            wanted.retain(|revision| ObjectId::parse(revision).is_some());
        }
        wanted.retain(|revision| clone.repository().commit(revision).is_err());
        if !wanted.is_empty() {
            ensure!(
                may_fetch,
                "its commits have left the clone cache. Run once without --replay"
            );
            clone.fetch(&remote, &wanted).await?;
        }
        Ok(clone)
    }
}

fn trees(repository: &Repository, case: &Case) -> anyhow::Result<(Tree, Tree)> {
    let head = repository.commit(&case.head)?;
    let base = match &case.base {
        Some(base) => Some(repository.commit(base)?.id),
        None => head.parents.first().cloned(),
    };
    let head = repository.tree(&head.id);
    let (base, head) = match base {
        None => (repository.empty_tree(), head),
        Some(base) => {
            // Diff from the merge base, as for a pull request. In a reversed fix the head is an
            // ancestor of the base, so the base is kept.
            let fork = repository.merge_base(&base, head.id())?;
            let base = match fork {
                // Opened as a bare tree, it has no history to tell of the fix.
                Some(fork) if &fork == head.id() => {
                    let id = repository.run(&["rev-parse", &format!("{base}^{{tree}}")])?;
                    ObjectId::parse(String::from_utf8_lossy(&id).trim())
                        .context("git named no tree")?
                }
                fork => fork.unwrap_or(base),
            };
            let base = repository.tree(&base);
            match &case.only[..] {
                [] => (base, head),
                only => narrowed(&base, &head, only)?,
            }
        }
    };
    // A defect at a place that does not exist would silently lower recall.
    for place in case.defects.iter().flat_map(|defect| defect.places()) {
        let tree = if place.side == Side::Old {
            &base
        } else {
            &head
        };
        let Some(file) = tree.read(&place.file, LARGEST_FILE)? else {
            bail!(
                "the defect at {place} names a file that {} does not have",
                tree.id().short()
            );
        };
        let lines = file.text().lines().count();
        ensure!(
            place.start_line <= lines + 1 || !file.is_whole(),
            "the defect at {place} is past the file's {lines} lines"
        );
    }
    Ok((base, head))
}

/// A base that differs from `head` only in `paths`. Nothing is written into the repository.
fn narrowed(base: &Tree, head: &Tree, paths: &[String]) -> anyhow::Result<(Tree, Tree)> {
    let overlay = head.repository().overlay()?;
    overlay.run(&["read-tree", head.id().as_str()])?;
    let mut edits = String::new();
    for path in paths {
        edits += &match (base.entry(path)?, head.entry(path)?) {
            (Some(old), _) => {
                let mode = match old.mode {
                    Mode::File => "100644",
                    Mode::Executable => "100755",
                    Mode::Symlink => "120000",
                    Mode::Submodule => "160000",
                };
                format!("{mode} {}\t{path}\0", old.id)
            }
            (None, Some(new)) => format!("0 {}\t{path}\0", new.id),
            (None, None) => bail!("`only` names {path}, which is in neither revision"),
        };
    }
    feed(
        overlay
            .command()
            .args(["update-index", "-z", "--index-info"]),
        &edits,
    )?;
    let written = overlay.run(&["write-tree", "--missing-ok"])?;
    let id =
        ObjectId::parse(String::from_utf8_lossy(&written).trim()).context("git wrote no tree")?;
    Ok((overlay.tree(&id), overlay.tree(head.id())))
}

/// Runs a git command that must succeed, with `input` to read.
pub(crate) fn feed(command: &mut Command, input: &str) -> anyhow::Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    let output = command
        .stdin(file)
        .logged_output()
        .context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
