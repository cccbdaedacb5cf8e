//! The context of a change: what could be shown, scored, and then what fits.

pub(crate) mod edit;
mod enclosing;
mod pack;
mod subject;
mod used;
mod users;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use playrunner_git::{Entry, Tree};

use crate::document::{Library, Spent};
use crate::excerpt::Excerpt;
use crate::language::family;
use crate::leads::{Lead, Trails};
use crate::paths::{distance, is_binary, is_test, is_translation, is_vendored};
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

/// Of the files in other languages, which may hold the other side of a flag or a format.
const MAX_FOREIGN_FILES: usize = 3000;

/// What a reader of one part of a diff is shown beside it.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The best first.
    pub excerpts: Vec<Excerpt>,
    pub leads: Vec<Lead>,
}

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
) -> Vec<Context> {
    let (true, Ok(entries)) = (budget_tokens > 0, head.entries()) else {
        return vec![Context::default(); parts.len()];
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
    let crosses = names.iter().any(|names| names.trails.cross_languages());
    let files = searched_files(entries, &edits, crosses);
    let search = Search::run(head, &files, words.collect(), MAX_SEARCHED_BYTES);
    let tests = users::namesakes(&files);
    let most_files = (WEIGHED_FILES / parts.len().max(1)).max(LEAST_WEIGHED_FILES);

    // Reset, so that files which use the change are read even if the changed files spent it all.
    library.whole = Spent::default();
    let context = |(part, names): (&Part, &Names)| {
        library.part = part.spent;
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
        candidates.extend(used::definitions(&names.used, &search, &edits, library));
        candidates.extend(users::namesake_tests(&tests, &edits, library));
        let excerpts = pack::pack(candidates, budget_tokens);
        let leads = names.trails.follow(&search, &edits, &excerpts, library);
        Context { excerpts, leads }
    };
    parts.iter().zip(&names).map(context).collect()
}

/// The changed files of one part.
struct Part<'a> {
    edits: Vec<Edit<'a>>,
    spent: Spent,
}

impl<'a> Part<'a> {
    fn open(changes: &'a [Change], head: &mut Library, mut base: Option<&mut Library>) -> Self {
        head.part = Spent::default();
        if let Some(base) = &mut base {
            base.part = Spent::default();
        }
        let mut wanted = Vec::from_iter(changes.iter().filter(|change| edit::is_source(change)));
        // Where a limit falls, the tests are what is left out.
        wanted.sort_by_cached_key(|change| is_test(&change.path));
        let edits = (wanted.into_iter().take(MAX_CHANGES))
            .map(|change| Edit::open(change, head, base.as_deref_mut()))
            .collect();
        Self {
            edits,
            spent: head.part,
        }
    }
}

/// The names that one part changes, and those that it uses.
struct Names<'a> {
    subjects: Vec<Subject<'a>>,
    used: Vec<Used<'a>>,
    trails: Trails<'a>,
}

impl<'a> Names<'a> {
    fn of(edits: &'a [Edit]) -> Self {
        let mut subjects: Vec<_> = edits.iter().flat_map(subject::of).collect();
        subjects.sort_by_key(|subject| Reverse(subject.effect));
        subjects.truncate(MAX_SUBJECTS);
        subject::follow_moves(&mut subjects, edits);
        let mut used: Vec<_> = edits.iter().flat_map(used::names).collect();
        used.sort_by_key(|name| !name.is_call);
        used.truncate(MAX_USED_NAMES);
        Self {
            subjects,
            used,
            trails: Trails::of(edits),
        }
    }

    fn search_words(&self) -> impl Iterator<Item = &'a str> {
        let changed = self.subjects.iter().flat_map(Subject::search_words);
        let used = self.used.iter().map(|used| used.usage.name);
        changed.chain(used).chain(self.trails.search_words())
    }
}

/// The files that could share names with the changed ones, nearest first. If the search `crosses`
/// languages, some files of the others follow.
fn searched_files<'a>(entries: &'a [Entry], edits: &[&Edit], crosses: bool) -> Vec<&'a Entry> {
    let families: BTreeSet<&str> = edits.iter().map(|edit| family(edit.path())).collect();
    let is_wanted = |entry: &&Entry| entry.mode.is_file() && !is_vendored(&entry.path);
    let (mut own, mut foreign): (Vec<&Entry>, Vec<&Entry>) = (entries.iter().filter(is_wanted))
        .partition(|entry| families.contains(family(&entry.path)));
    foreign.retain(|entry| crosses && !is_binary(&entry.path) && !is_translation(&entry.path));
    // A few of the changed files are enough to say what is near.
    let landmarks = edits.iter().step_by(edits.len().div_ceil(8).max(1));
    for files in [&mut own, &mut foreign] {
        files.sort_by_cached_key(|file| {
            let distances = landmarks.clone().map(|e| distance(e.path(), &file.path));
            distances.min()
        });
    }
    own.extend(foreign.into_iter().take(MAX_FOREIGN_FILES));
    own
}
