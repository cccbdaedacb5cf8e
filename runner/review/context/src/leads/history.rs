//! What a repository's history says about the files and lines that a change touches.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use playrunner_git::{Commit, History, Tree};

use crate::gather::Change;
use crate::gather::edit::is_source;
use crate::paths::{is_document, is_test};
use crate::words::{listed, words};

const MAX_FILES: usize = 16;
const BLAMED_AT_ONCE: usize = 4;
const MAX_RANGES_PER_FILE: usize = 40;
const MAX_COMMITS_PER_FILE: usize = 12;
const MAX_ORIGINS: usize = 6;
/// Commits that are no fixes are shown only to make up this many.
const MAX_OTHER_ORIGINS: usize = 3;
const FIX_WORDS: &str = "fix fixes fixed bug bugfix hotfix regression crash workaround revert \
    avoid prevent leak race deadlock overflow cve broken";

const MAX_COMMITS: usize = 200;
/// A larger commit is a sweep, and ties its files to nothing.
const MAX_COMMIT_FILES: usize = 15;
const LEAST_TIMES_TOGETHER: usize = 3;
const MAX_COMPANIONS: usize = 6;

/// The commit that wrote some of the lines that a change removes or rewrites.
pub struct Origin {
    /// As the change names the file.
    pub path: String,
    /// Before the change.
    pub lines: Vec<RangeInclusive<usize>>,
    pub commit: Commit,
    /// By its subject, or by a `Fixes` line.
    pub is_fix: bool,
}

/// A file that usually changes with a changed one, and that this change leaves alone.
pub struct Companion {
    pub path: String,
    pub changed: String,
    pub times_together: usize,
    /// Of the changed file's latest commits.
    pub out_of: usize,
}

/// The files whose history is asked for, each with its path before the change.
fn code(changes: &[Change]) -> impl Iterator<Item = (&Change, &str)> {
    let code = (changes.iter()).filter(|change| is_source(change) && !is_test(&change.path));
    code.filter_map(|change| Some((change, change.old_path.as_deref()?)))
}

/// Fixes come first, since a change that undoes one brings its bug back.
pub fn origins(history: &History, changes: &[Change]) -> Vec<Origin> {
    let edited = code(changes).filter(|(it, _)| !it.removed.is_empty() && !it.deleted);
    let edited: Vec<_> = edited.take(MAX_FILES).collect();
    let mut origins = Vec::new();
    for batch in edited.chunks(BLAMED_AT_ONCE) {
        std::thread::scope(|scope| {
            let start = |&(change, path)| scope.spawn(move || origins_in(history, change, path));
            for blaming in Vec::from_iter(batch.iter().map(start)) {
                origins.extend(blaming.join().unwrap_or_default());
            }
        });
    }
    origins.sort_by_key(|origin| !origin.is_fix);
    let fixes = origins.iter().filter(|origin| origin.is_fix).count();
    origins.truncate(fixes.clamp(MAX_OTHER_ORIGINS, MAX_ORIGINS));
    origins
}

fn origins_in(history: &History, change: &Change, old_path: &str) -> Vec<Origin> {
    let runs = change.removed.chunk_by(|line, next| *next == line + 1);
    let ranges = runs.filter_map(|run| Some(*run.first()?..=*run.last()?));
    let ranges: Vec<_> = ranges.take(MAX_RANGES_PER_FILE).collect();
    let mut origins: Vec<Origin> = Vec::new();
    for blamed in history.blame(old_path, &ranges) {
        if let Some(known) = origins.iter_mut().find(|it| it.commit.id == blamed.commit) {
            known.lines.push(blamed.lines);
        } else if origins.len() < MAX_COMMITS_PER_FILE {
            origins.extend(history.commit(&blamed.commit).map(|commit| Origin {
                path: change.path.clone(),
                lines: vec![blamed.lines],
                is_fix: is_fix(&commit),
                commit,
            }));
        }
    }
    origins
}

fn is_fix(commit: &Commit) -> bool {
    words(&commit.subject().to_lowercase()).any(|(_, word)| listed(FIX_WORDS, word))
        || commit.message.lines().any(|line| line.starts_with("Fixes"))
}

/// `changes` is the whole change, and `head` the tree after it.
pub fn companions(history: &History, head: &Tree, changes: &[Change]) -> Vec<Companion> {
    let files: Vec<_> = code(changes).take(MAX_FILES).collect();
    if files.is_empty() {
        return Vec::new();
    }
    let commits = history.touching(files.iter().map(|(_, path)| *path), MAX_COMMITS);
    if commits.len() < LEAST_TIMES_TOGETHER {
        return Vec::new();
    }
    let mut commits = history.paths_of(&commits);
    commits.retain(|paths| paths.len() <= MAX_COMMIT_FILES);
    let touched: BTreeSet<&str> = changes.iter().map(|change| &*change.path).collect();
    let is_left_alone = |path: &str| {
        !touched.contains(path) && !is_document(path) && matches!(head.entry(path), Ok(Some(_)))
    };
    let mut companions = Vec::new();
    for (change, old_path) in files {
        let own = Vec::from_iter(commits.iter().filter(|it| it.iter().any(|p| p == old_path)));
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for path in own.iter().copied().flatten() {
            *counts.entry(path).or_default() += 1;
        }
        // In at least a third of its commits.
        let least = LEAST_TIMES_TOGETHER.max(own.len().div_ceil(3));
        counts.retain(|path, times| *times >= least && is_left_alone(path));
        companions.extend(counts.into_iter().map(|(path, times)| Companion {
            path: path.to_owned(),
            changed: change.path.clone(),
            times_together: times,
            out_of: own.len(),
        }));
    }
    companions.sort_by_key(|it| std::cmp::Reverse(100 * it.times_together / it.out_of));
    let mut seen = BTreeSet::new();
    companions.retain(|companion| seen.insert(companion.path.clone()));
    companions.truncate(MAX_COMPANIONS);
    companions
}
