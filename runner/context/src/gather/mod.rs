//! The context of a change: what could be shown, scored, and then what fits.

mod edit;
mod enclosing;
mod pack;
mod subject;
mod used;
mod users;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use playrunner_git::{Entry, Tree};

use crate::document::Library;
use crate::excerpt::Found;
use crate::language::family;
use crate::paths::{distance, is_vendored};
use crate::search::Search;
use edit::Edit;

const MAX_CHANGES: usize = 60;
const MAX_SUBJECTS: usize = 60;
const MAX_USED_NAMES: usize = 60;
/// Files are searched from the nearest outwards, so a huge tree loses its far corners.
const MAX_SEARCHED_BYTES: u64 = 96 << 20;

/// One changed file.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub path: String,
    /// `None` for a new file.
    pub old_path: Option<String>,
    pub deleted: bool,
    /// Lines of the new file, from 1, in order.
    pub added: Vec<usize>,
    /// Lines of the old file, from 1, in order.
    pub removed: Vec<usize>,
}

/// The parts of `head` that a reader of these changes most needs, within `budget_tokens`.
pub fn gather(head: &Tree, base: Option<&Tree>, changes: &[Change], budget_tokens: usize) -> Found {
    let (true, Ok(entries)) = (budget_tokens > 0, head.entries()) else {
        return Found {
            excerpts: Vec::new(),
            cut: true,
        };
    };
    let (mut library, mut old_library) = (Library::new(head), base.map(Library::new));
    let wanted = changes.iter().filter(|change| edit::is_source(change));
    let cut = wanted.clone().count() > MAX_CHANGES;
    let edits: Vec<Edit> = wanted
        .take(MAX_CHANGES)
        .map(|change| Edit::open(change, &mut library, old_library.as_mut()))
        .collect();

    let mut subjects: Vec<_> = edits.iter().flat_map(subject::of).collect();
    subjects.sort_by_key(|subject| Reverse(subject.effect));
    let mut used: Vec<_> = edits.iter().flat_map(used::names).collect();
    used.sort_by_key(|name| !name.is_call);
    let cut = cut || subjects.len() > MAX_SUBJECTS || used.len() > MAX_USED_NAMES;
    subjects.truncate(MAX_SUBJECTS);
    used.truncate(MAX_USED_NAMES);

    let names = subjects.iter().flat_map(subject::Subject::search_words);
    let names = names.chain(used.iter().map(|used| used.name));
    let names = names.map(str::to_owned).collect();
    let files = searched_files(entries, &edits);
    let search = Search::run(head, &files, names, MAX_SEARCHED_BYTES);

    let by_path: BTreeMap<&str, &Edit> = edits.iter().map(|e| (e.path(), e)).collect();
    let mut candidates: Vec<_> = edits.iter().flat_map(enclosing::of).collect();
    candidates.extend(users::of(&subjects, &search, &by_path, &mut library));
    candidates.extend(used::definitions(&used, &search, &by_path, &mut library));
    candidates.extend(users::namesake_tests(&files, &by_path, &mut library));
    let mut found = pack::pack(candidates, budget_tokens);
    found.cut |= cut || search.cut || library.cut;
    found
}

/// The files that could share names with the changed ones, nearest first.
fn searched_files<'a>(entries: &'a [Entry], edits: &[Edit]) -> Vec<&'a Entry> {
    let families: BTreeSet<&str> = edits.iter().map(|edit| family(edit.path())).collect();
    let is_wanted = |entry: &&Entry| {
        entry.mode.is_file() && families.contains(family(&entry.path)) && !is_vendored(&entry.path)
    };
    let mut files: Vec<&Entry> = entries.iter().filter(is_wanted).collect();
    // A few of the changed files are enough to say what is near.
    let landmarks = edits.iter().step_by(edits.len().div_ceil(8).max(1));
    files.sort_by_cached_key(|file| {
        let distances = landmarks.clone().map(|e| distance(e.path(), &file.path));
        distances.min()
    });
    files
}
