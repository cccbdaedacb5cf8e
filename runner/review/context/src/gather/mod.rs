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

use crate::document::{Library, Spent};
use crate::excerpt::Found;
use crate::language::family;
use crate::paths::{distance, is_vendored};
use crate::search::Search;
use edit::Edit;
use subject::Subject;
use used::Used;

const MAX_CHANGES: usize = 60;
const MAX_SUBJECTS: usize = 60;
const MAX_USED_NAMES: usize = 60;
/// How many files are scored for one name. The diff's parts divide this number between them, but
/// each gets at least `LEAST_WEIGHED_FILES`.
const WEIGHED_FILES: usize = 20_000;
const LEAST_WEIGHED_FILES: usize = 200;
/// Files are searched nearest first, so in a huge tree the most distant ones are skipped.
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

/// For each part of a diff, the code in `head` that its reader most needs, within `budget_tokens`.
///
/// The parts share one search and one reading of each file, so that the cost grows with the
/// change plus the tree, and not with their product.
pub fn gather(
    head: &Tree,
    base: Option<&Tree>,
    parts: &[Vec<Change>],
    budget_tokens: usize,
) -> Vec<Found> {
    let (true, Ok(entries)) = (budget_tokens > 0, head.entries()) else {
        let nothing = Found {
            excerpts: Vec::new(),
            cut: true,
        };
        return vec![nothing; parts.len()];
    };
    let (mut library, mut old_library) = (Library::new(head), base.map(Library::new));
    let parts: Vec<Part> = (parts.iter())
        .map(|changes| Part::open(changes, &mut library, old_library.as_mut()))
        .collect();
    let names: Vec<Names> = parts.iter().map(|part| Names::of(&part.edits)).collect();

    let words = names
        .iter()
        .flat_map(Names::search_words)
        .map(str::to_owned);
    let edits: Vec<&Edit> = parts.iter().flat_map(|part| &part.edits).collect();
    let files = searched_files(entries, &edits);
    let search = Search::run(head, &files, words.collect(), MAX_SEARCHED_BYTES);
    let tests = users::namesakes(&files);
    let most_files = (WEIGHED_FILES / parts.len().max(1)).max(LEAST_WEIGHED_FILES);

    // Reset, so that files which use the change are read even if the changed files spent it all.
    library.whole = Spent::default();
    let context = |(part, names): (&Part, &Names)| {
        (library.part, library.cut) = (part.spent, part.cut || names.cut || search.cut);
        let edits: BTreeMap<&str, &Edit> = part.edits.iter().map(|e| (e.path(), e)).collect();
        let library = &mut library;
        let mut candidates: Vec<_> = part.edits.iter().flat_map(enclosing::of).collect();
        candidates.extend(users::of(
            &names.subjects,
            &search,
            most_files,
            &edits,
            library,
        ));
        candidates.extend(used::definitions(
            &names.used,
            &search,
            most_files,
            &edits,
            library,
        ));
        candidates.extend(users::namesake_tests(&tests, &edits, library));
        let mut found = pack::pack(candidates, budget_tokens);
        found.cut |= library.cut;
        found
    };
    parts.iter().zip(&names).map(context).collect()
}

/// The changed files of one part.
struct Part<'a> {
    edits: Vec<Edit<'a>>,
    spent: Spent,
    cut: bool,
}

impl<'a> Part<'a> {
    fn open(changes: &'a [Change], head: &mut Library, mut base: Option<&mut Library>) -> Self {
        (head.part, head.cut) = (Spent::default(), false);
        if let Some(base) = &mut base {
            base.part = Spent::default();
        }
        let mut wanted = changes.iter().filter(|change| edit::is_source(change));
        let edits = (wanted.by_ref().take(MAX_CHANGES))
            .map(|change| Edit::open(change, head, base.as_deref_mut()))
            .collect();
        Self {
            edits,
            spent: head.part,
            cut: head.cut || wanted.next().is_some(),
        }
    }
}

/// The names that one part changes, and those that it uses.
struct Names<'a> {
    subjects: Vec<Subject<'a>>,
    used: Vec<Used<'a>>,
    cut: bool,
}

impl<'a> Names<'a> {
    fn of(edits: &'a [Edit]) -> Self {
        let mut subjects: Vec<_> = edits.iter().flat_map(subject::of).collect();
        subjects.sort_by_key(|subject| Reverse(subject.effect));
        let mut used: Vec<_> = edits.iter().flat_map(used::names).collect();
        used.sort_by_key(|name| !name.is_call);
        let cut = subjects.len() > MAX_SUBJECTS || used.len() > MAX_USED_NAMES;
        subjects.truncate(MAX_SUBJECTS);
        used.truncate(MAX_USED_NAMES);
        Self {
            subjects,
            used,
            cut,
        }
    }

    fn search_words(&self) -> impl Iterator<Item = &'a str> {
        let changed = self.subjects.iter().flat_map(Subject::search_words);
        changed.chain(self.used.iter().map(|used| used.name))
    }
}

/// The files that could share names with the changed ones, nearest first.
fn searched_files<'a>(entries: &'a [Entry], edits: &[&Edit]) -> Vec<&'a Entry> {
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
