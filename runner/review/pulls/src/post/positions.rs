//! Where in the forge's diff a finding can carry a comment.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use playrunner_engine::{Finding, Side};
use playrunner_forge::Position;
use playrunner_git::{Change, Hunk, LineKind, Repository, Tree, hunks};

/// Forges show this much around each edit, and take comments on nothing else.
const CONTEXT: usize = 3;
/// Forges show no diff for larger files.
const MAX_FILE_BYTES: usize = 4 << 20;

/// Those of `findings` that have a position, in the same order.
pub fn place(
    mut findings: Vec<Finding>,
    base: &Tree,
    head: &Tree,
) -> anyhow::Result<Vec<(Finding, Position)>> {
    findings.retain(|finding| finding.grounded && finding.side == Side::New);
    if findings.is_empty() {
        return Ok(Vec::new());
    }
    let changes = head.changes_from(base)?;
    let mut known = BTreeMap::new();
    let mut placed = Vec::new();
    for finding in findings {
        let Some(change) = changes.iter().find(|change| change.path() == finding.file) else {
            continue;
        };
        let hunks = match known.entry(change.path()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(hunks_of(head.repository(), change)?),
        };
        if let Some(position) = hunks
            .iter()
            .find_map(|hunk| position(&finding, change, hunk))
        {
            placed.push((finding, position));
        }
    }
    Ok(placed)
}

fn hunks_of(repository: &Repository, change: &Change) -> anyhow::Result<Vec<Hunk>> {
    let read =
        |entry: Option<&playrunner_git::Entry>| match entry.filter(|entry| entry.mode.is_file()) {
            Some(entry) => repository.blob(&entry.id, MAX_FILE_BYTES),
            None => Ok(playrunner_git::Blob::default()),
        };
    let (old, new) = (read(change.before())?, read(change.after())?);
    let shown = old.is_whole() && new.is_whole() && !new.bytes.contains(&0);
    Ok(if shown {
        hunks(&old.text(), &new.text(), CONTEXT)
    } else {
        Vec::new()
    })
}

/// The part of the finding's lines that `hunk` shows.
fn position(finding: &Finding, change: &Change, hunk: &Hunk) -> Option<Position> {
    let range = finding.start_line.min(finding.line)..=finding.line;
    let mut lines = hunk
        .lines
        .iter()
        .filter(|line| line.kind != LineKind::Removed && range.contains(&line.new));
    let first = lines.next()?;
    let last = lines.next_back().unwrap_or(first);
    Some(Position {
        path: finding.file.clone(),
        old_path: change
            .before()
            .map_or(&finding.file, |entry| &entry.path)
            .clone(),
        first_line: first.new,
        line: last.new,
        old_line: (last.kind == LineKind::Context).then_some(last.old),
    })
}
