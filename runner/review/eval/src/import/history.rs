//! A team's own history: a bug fix, reversed, is a change with a known defect at a known place.

use std::sync::LazyLock;

use playrunner_git::{Change, Commit, LineKind, Repository, hunks};
use regex::Regex;

use super::{Imported, is_code, is_cosmetic, local_case, words};
use crate::revisions::LARGEST_FILE;
use crate::{Case, Defect, Place};

/// A larger fix no longer says where the defect was.
const MOST_FILES: usize = 3;
const MOST_LINES: usize = 30;

static IS_FIX: LazyLock<Regex> =
    LazyLock::new(|| words("(bug|hot)?fix(e[sd])?|bugs?|regression|crash(es)?"));
/// Reversed, these would not put a bug back into the program.
static IS_UNFIT: LazyLock<Regex> = LazyLock::new(|| words("build|revert"));

/// Cases from the latest `limit` small bug fixes that `revision` has.
pub fn history(repository: &Repository, revision: &str, limit: usize) -> anyhow::Result<Imported> {
    let tip = repository.commit(revision)?.id;
    let listing = repository.run(&[
        "rev-list",
        "--no-merges",
        "--min-parents=1",
        tip.as_str(),
        "--",
    ])?;
    let mut imported = Imported::default();
    for id in String::from_utf8_lossy(&listing).lines() {
        if imported.cases.len() == limit {
            break;
        }
        let commit = repository.commit(id)?;
        let subject = commit.subject();
        if IS_FIX.is_match(subject) && !is_cosmetic(subject) && !IS_UNFIT.is_match(subject) {
            imported
                .cases
                .extend(reversed(repository, &commit, subject)?);
        }
    }
    Ok(imported)
}

fn reversed(repository: &Repository, fix: &Commit, subject: &str) -> anyhow::Result<Option<Case>> {
    let Some(parent) = fix.parents.first() else {
        return Ok(None);
    };
    let mut changes = repository
        .tree(&fix.id)
        .changes_from(&repository.tree(parent))?;
    changes.retain(is_code);
    if changes.len() > MOST_FILES {
        return Ok(None);
    }
    let (mut places, mut changed_lines) = (Vec::new(), 0);
    for change in &changes {
        let Change::Modified { old, new } = change else {
            return Ok(None);
        };
        if old.path != new.path || !old.mode.is_file() || !new.mode.is_file() {
            return Ok(None);
        }
        let (broken, fixed) = (
            repository.blob(&old.id, LARGEST_FILE)?,
            repository.blob(&new.id, LARGEST_FILE)?,
        );
        if !broken.is_whole() || broken.text().contains('\0') {
            return Ok(None);
        }
        for hunk in hunks(&fixed.text(), &broken.text(), 0) {
            changed_lines += hunk.lines.len();
            let mut restored = hunk
                .lines
                .iter()
                .filter(|line| line.kind == LineKind::Added)
                .map(|line| line.new);
            places.extend(match (restored.next(), hunk.lines.first()) {
                (Some(first), _) => Some(Place::new(
                    &new.path,
                    first,
                    restored.next_back().unwrap_or(first),
                )),
                // The fix only added lines: the defect is the gap where they belong.
                (None, gap) => gap.map(|line| Place::new(&new.path, line.new.max(2) - 1, line.new)),
            });
        }
    }
    let mut places = places.into_iter();
    let Some(place) = places.next().filter(|_| changed_lines <= MOST_LINES) else {
        return Ok(None);
    };
    Ok(Some(Case {
        base: Some(fix.id.to_string()),
        head: parent.to_string(),
        only: changes
            .iter()
            .map(|change| change.path().to_owned())
            .collect(),
        defects: vec![Defect {
            place,
            also: places.collect(),
            description: Some(format!("The defect mended by: {subject}")),
        }],
        labels: Some("mined from commit messages, and not checked".to_owned()),
        ..local_case(repository, &fix.id)
    }))
}
