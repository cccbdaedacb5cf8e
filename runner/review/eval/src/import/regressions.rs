//! Real regressions: commits that a later fix names as its cause, as their authors wrote them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, ensure};
use playrunner_git::{Change, Commit, Hunk, LineKind, ObjectId, Repository, Tree, hunks};
use playrunner_text::clip;
use regex::Regex;

use super::{Imported, is_code, is_cosmetic, local_case};
use crate::revisions::LARGEST_FILE;
use crate::{Case, Defect, Place};

/// A larger cause costs much to review, and a larger fix no longer says where the defect was.
const MOST_FILES: usize = 20;
const MOST_LINES: usize = 600;
const MOST_FIX_LINES: usize = 120;
/// A clean change has enough in it to go wrong, and has had time to be found out.
const LEAST_CLEAN_LINES: usize = 15;
const LEAST_LATER_COMMITS: usize = 200;
const MAX_DESCRIPTION: usize = 1200;

static HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9a-f]{7,64}\b"));
static NAMES_CAUSE: LazyLock<Regex> = LazyLock::new(|| {
    let commit = r"(?:commit:?\s+|\S+/commit/)?[`(]?([0-9a-f]{7,64})\b";
    pattern(&format!(
        r"(?imx) ^\s*(?:fixes|regressed-by|introduced-by):?\s+{commit}
          | \b(?:regress\w*|introduced|broken?|caused|fallout)\s+(?:\w+\s+){{0,3}}?(?:in|from|by|since|with)\s+{commit}
          | {commit}\)?`?\s+(?:\([^)]*\)\s+)?(?:broke|regressed|introduced\s+a\s+(?:bug|regression))
          | ^this\s+reverts\s+{commit}"
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The latest `limit` regressions that `revision` has, and then `clean` presumed-clean commits.
pub fn regressions(
    repository: &Repository,
    revision: &str,
    limit: usize,
    clean: usize,
) -> anyhow::Result<Imported> {
    let tip = repository.commit(revision)?.id;
    let list = |options: &[&str]| -> anyhow::Result<Vec<ObjectId>> {
        let start = ["rev-list", "--no-merges", "--min-parents=1"];
        let listing = repository.run(&[&start, options, &[tip.as_str(), "--"]].concat())?;
        let listing = String::from_utf8_lossy(&listing);
        Ok(listing.lines().filter_map(ObjectId::parse).collect())
    };
    let mut imported = Imported::default();
    // By their first seven digits, the commits that any later one speaks of.
    let mut named = BTreeSet::new();
    for id in list(&["--extended-regexp", "--grep=[0-9a-f]{7}"])? {
        let fix = repository.commit(id.as_str())?;
        let hashes = HASH.find_iter(&fix.message);
        named.extend(hashes.map(|hash| hash.as_str()[..7].to_owned()));
        let Some(cause) = cause_of(repository, &fix) else {
            continue;
        };
        let head = cause.id.to_string();
        let known = imported.cases.iter().position(|case| case.head == head);
        if known.is_none() && imported.cases.len() >= limit {
            continue;
        }
        match (defect(repository, &cause, &fix), known) {
            (Ok(defect), Some(known)) => imported.cases[known].defects.push(defect),
            (defect, _) => {
                let labels = "mined from later fixes, and not checked";
                let case = defect.map(|defect| case(repository, &cause, vec![defect], labels));
                imported.add(fix.id.short(), case);
            }
        }
    }
    let (wanted, now) = (imported.cases.len() + clean, repository.tree(&tip));
    let skip = format!("--skip={LEAST_LATER_COMMITS}");
    for id in list(&[&skip])? {
        if imported.cases.len() >= wanted {
            break;
        }
        let commit = repository.commit(id.as_str())?;
        if !named.contains(id.short()) && is_presumed_clean(repository, &commit, &now) {
            let labels = "presumed clean: no later commit names it or alters its code";
            imported
                .cases
                .push(case(repository, &commit, Vec::new(), labels));
        }
    }
    Ok(imported)
}

fn case(repository: &Repository, commit: &Commit, defects: Vec<Defect>, labels: &str) -> Case {
    Case {
        head: commit.id.to_string(),
        show_message: true,
        defects,
        labels: Some(labels.to_owned()),
        ..local_case(repository, &commit.id)
    }
}

/// The one commit that `fix` blames. Where it blames several, nobody can tell which is at fault.
fn cause_of(repository: &Repository, fix: &Commit) -> Option<Commit> {
    let mut causes: Vec<Commit> = (NAMES_CAUSE.captures_iter(&fix.message))
        .filter_map(|found| found.iter().skip(1).flatten().next())
        .filter_map(|hash| repository.commit(hash.as_str()).ok())
        .collect();
    causes.dedup_by(|one, other| one.id == other.id);
    let [cause] = <[Commit; 1]>::try_from(causes).ok()?;
    (!is_cosmetic(fix.subject())).then_some(cause)
}

/// What `fix` mended, placed in the files as `cause` left them.
fn defect(repository: &Repository, cause: &Commit, fix: &Commit) -> anyhow::Result<Defect> {
    let explanation = fix.explanation();
    let is_revert = fix.subject().starts_with("Revert");
    ensure!(
        !is_revert || explanation.lines().count() > 2,
        "it is a revert that gives no reason"
    );
    ensure!(
        repository.is_ancestor(&cause.id, &fix.id)?,
        "its cause is on another branch"
    );
    let caused = code_edits(repository, cause).context("its cause")?;
    ensure!(!caused.is_empty(), "its cause changes no code");
    let mended = code_edits(repository, fix)?;
    ensure!(
        is_revert || lines_in(&mended) <= MOST_FIX_LINES,
        "it is too large to say where the defect was"
    );
    let then = repository.tree(&cause.id);
    let mut places = Vec::new();
    for edit in &mended {
        let Some(original) = text(&then, &edit.path)? else {
            continue;
        };
        let since = hunks(&original, &edit.old, 0);
        for hunk in &edit.hunks {
            let removed = hunk.lines.iter().filter(|it| it.kind == LineKind::Removed);
            // Where the fix only added lines, the defect is the gap where they belong.
            let (first, last) = match removed.clone().next().zip(removed.clone().next_back()) {
                Some((first, last)) => (first.old, last.old),
                None => (hunk.lines[0].old.max(2) - 1, hunk.lines[0].old),
            };
            let [first, last] = [first, last].map(|line| line_before(&since, line));
            places.push(Place::new(&edit.path, first, last));
        }
    }
    places.dedup();
    let mut places = places.into_iter();
    Ok(Defect {
        place: (places.next()).context("it mends no code that its cause had")?,
        also: places.collect(),
        description: Some(format!(
            "The defect mended by {}: {}",
            fix.id.short(),
            clip(&explanation, MAX_DESCRIPTION)
        )),
    })
}

/// Where a line of the newer text was in the older one, or where it was put in.
fn line_before(hunks: &[Hunk], line: usize) -> usize {
    let mut earlier = hunks.iter().flat_map(|hunk| &hunk.lines);
    match earlier.rfind(|edited| edited.new <= line) {
        None => line,
        Some(edited) if edited.kind == LineKind::Removed => edited.old + 1 + (line - edited.new),
        Some(edited) => edited.old + (line - edited.new).saturating_sub(1),
    }
}

fn is_presumed_clean(repository: &Repository, commit: &Commit, now: &Tree) -> bool {
    let is_unaltered = |edit: &Edit| {
        let Ok(Some(today)) = text(now, &edit.path) else {
            return false;
        };
        let added = edit.hunks.iter().flat_map(|hunk| &hunk.lines);
        let written: BTreeSet<usize> = added.map(|line| line.new).collect();
        let later = hunks(&edit.new, &today, 0);
        let mut altered = later.iter().flat_map(|hunk| &hunk.lines);
        !altered.any(|line| written.contains(&line.old))
    };
    !is_cosmetic(commit.subject())
        && code_edits(repository, commit).is_ok_and(|edits| {
            lines_in(&edits) >= LEAST_CLEAN_LINES && edits.iter().all(is_unaltered)
        })
}

struct Edit {
    path: String,
    old: String,
    new: String,
    hunks: Vec<Hunk>,
}

/// What a commit of a reviewable size does to code.
fn code_edits(repository: &Repository, commit: &Commit) -> anyhow::Result<Vec<Edit>> {
    let [parent] = &commit.parents[..] else {
        anyhow::bail!("it is a merge, or the first commit");
    };
    let (before, after) = (repository.tree(parent), repository.tree(&commit.id));
    let changes = after.changes_from(&before)?;
    ensure!(
        changes.len() <= MOST_FILES,
        "it changes more than {MOST_FILES} files"
    );
    let read = |change: &Change| -> anyhow::Result<Edit> {
        let [old, new] = [change.before(), change.after()].map(|entry| {
            let file = entry.filter(|entry| entry.mode.is_file());
            let blob = file.map(|entry| repository.blob(&entry.id, LARGEST_FILE));
            blob.transpose()
                .map(|blob| blob.unwrap_or_default().text().into_owned())
        });
        let (old, new) = (old?, new?);
        Ok(Edit {
            path: change.path().to_owned(),
            hunks: hunks(&old, &new, 0),
            old,
            new,
        })
    };
    let edits = (changes.iter().map(read)).collect::<anyhow::Result<Vec<_>>>()?;
    ensure!(
        lines_in(&edits) <= MOST_LINES,
        "it changes more than {MOST_LINES} lines"
    );
    let code = (changes.iter().zip(edits))
        .filter(|(change, edit)| is_code(change) && !edit.new.contains('\0'));
    Ok(code.map(|(_, edit)| edit).collect())
}

fn lines_in(edits: &[Edit]) -> usize {
    let hunks = edits.iter().flat_map(|edit| &edit.hunks);
    hunks.map(|hunk| hunk.lines.len()).sum()
}

fn text(tree: &Tree, path: &str) -> anyhow::Result<Option<String>> {
    let blob = tree.read(path, LARGEST_FILE)?;
    Ok(blob.map(|blob| blob.text().into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_followed_back_through_later_edits() {
        let since = hunks("a\nb\nc\nd\ne\n", "new\na\nc\nD\nmore\ne\n", 0);
        assert_eq!([1, 2, 3, 6].map(|it| line_before(&since, it)), [1, 1, 3, 5]);
    }
}
