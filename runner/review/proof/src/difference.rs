//! How the lines of the head and the base correspond.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use playrunner_git::{Change, Entry, Hunk, LineKind, Result, Tree, hunks};
use playrunner_sandbox::TREE;

const MAX_FILE_BYTES: usize = 8 << 20;

/// A change. Its methods read git objects, and so block. Cheap to clone.
#[derive(Clone)]
pub struct Difference {
    pub base: Tree,
    pub head: Tree,
    /// Sorted by path.
    changes: Arc<[Change]>,
    edits: Arc<Mutex<HashMap<String, Arc<[Edit]>>>>,
}

/// Lines of the base, and those of the head that replace them.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

/// Where a line is, in terms that are the same on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// Its number in the base.
    Kept(usize),
    /// The index of the edit that it belongs to.
    Edited(usize),
}

impl Difference {
    pub fn new(base: Tree, head: Tree) -> Result<Self> {
        Ok(Self {
            changes: head.changes_from(&base)?.into(),
            base,
            head,
            edits: Arc::default(),
        })
    }

    /// Whether there is a revision to compare with. An audit and a first commit have none.
    pub fn has_base(&self) -> bool {
        self.base.id() != self.base.repository().empty_tree().id()
    }

    pub(crate) fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().map(Change::path)
    }

    pub(crate) fn change(&self, path: &str) -> Option<&Change> {
        let index = self.changes.binary_search_by(|it| it.path().cmp(path));
        index.ok().map(|index| &self.changes[index])
    }

    /// The head's path of each file that moved, by the base's.
    pub(crate) fn moves(&self) -> HashMap<&str, &str> {
        let ends = (self.changes.iter()).filter_map(|it| it.before().zip(it.after()));
        ends.map(|(old, new)| (&*old.path, &*new.path)).collect()
    }

    /// `path` is the head's, on either side.
    pub(crate) fn anchor(&self, path: &str, line: usize, is_head: bool) -> Anchor {
        let edits = self.edits(path);
        let range = |edit: &Edit| if is_head { &edit.new } else { &edit.old }.clone();
        let next = edits.partition_point(|edit| range(edit).end <= line);
        if edits.get(next).is_some_and(|it| range(it).contains(&line)) {
            return Anchor::Edited(next);
        }
        Anchor::Kept(match edits[..next].last() {
            Some(edit) if is_head => (line - edit.new.end).saturating_add(edit.old.end),
            _ => line,
        })
    }

    pub(crate) fn adds(&self, path: &str, line: usize) -> bool {
        matches!(self.anchor(path, line, true), Anchor::Edited(_))
    }

    /// The first edited line, in code if there is any, for a finding that has no place of its own.
    pub fn first_edit(&self) -> Option<(String, usize)> {
        use playrunner_files::role::{is_document, is_test};
        let change = (self.changes.iter()).min_by_key(|it| {
            (
                it.after().is_none(),
                is_document(it.path()),
                is_test(it.path()),
            )
        })?;
        let line = self.edits(change.path()).first().map(|it| it.new.start);
        Some((change.path().to_owned(), line.unwrap_or(1)))
    }

    pub(crate) fn text(&self, entry: Option<&Entry>) -> String {
        let file = entry.filter(|entry| entry.mode.is_file());
        let blob = file.and_then(|it| self.head.repository().blob(&it.id, MAX_FILE_BYTES).ok());
        blob.map(|blob| blob.text().into_owned())
            .unwrap_or_default()
    }

    fn edits(&self, path: &str) -> Arc<[Edit]> {
        let Some(change) = self.change(path) else {
            return Arc::default();
        };
        let mut known = self.edits.lock().unwrap_or_else(PoisonError::into_inner);
        let compute = || {
            let (old, new) = (self.text(change.before()), self.text(change.after()));
            hunks(&old, &new, 0).iter().filter_map(Edit::of).collect()
        };
        Arc::clone(known.entry(path.to_owned()).or_insert_with(compute))
    }
}

impl Edit {
    fn of(hunk: &Hunk) -> Option<Self> {
        let count = |kind| hunk.lines.iter().filter(|line| line.kind == kind).count();
        let old = hunk.lines.iter().map(|line| line.old).min()?;
        let new = hunk.lines.iter().map(|line| line.new).min()?;
        Some(Self {
            old: old..old + count(LineKind::Removed),
            new: new..new + count(LineKind::Added),
        })
    }
}

/// The file of `tree` that a program means by `written`.
pub(crate) fn resolve<'a>(tree: &'a Tree, written: &str) -> Option<&'a Entry> {
    let exact = |path: &str| tree.entry(path).ok().flatten();
    let path = written.trim_start_matches("file://");
    if let Some(inside) = path.strip_prefix(TREE) {
        return exact(inside.trim_start_matches('/').trim_start_matches("./"));
    }
    // Ansible loads a collection through a link or a copy, under its two names.
    if let Some((_, named)) = path.split_once("ansible_collections/") {
        return exact(named.splitn(3, '/').nth(2)?);
    }
    let path = path.trim_start_matches("./").trim_start_matches("../");
    // The program may have run in a subdirectory.
    exact(path).or_else(|| {
        let ending = format!("/{path}");
        let mut files = (tree.entries().ok()?.iter()).filter(|it| it.path.ends_with(&ending));
        files.next().filter(|_| files.next().is_none())
    })
}
