//! Leads: facts that take a search of the whole tree or its history, and that a reader of the
//! diff would not think to look for.

mod history;
mod patterns;
mod shared;
mod support;

use std::collections::{BTreeMap, BTreeSet};

pub use history::{Companion, Origin, companions, origins};
pub use support::{Support, support};

use crate::document::{Document, Library, MAX_LINE_BYTES};
use crate::excerpt::Excerpt;
use crate::gather::edit::Edit;
use crate::language::family;
use crate::outline::Lines;
use crate::paths::{distance, is_document, is_test};
use crate::search::Search;
use crate::words::{is_distinctive, words};

/// For one word. So one with ten thousand other occurrences costs no more than any other.
const MAX_WEIGHED_FILES: usize = 400;
const MAX_READ_FILES: usize = 30;
const MAX_SITES_PER_FILE: usize = 200;
const MAX_PLACES_A_LEAD: usize = 10;
/// For one part of a diff.
const MAX_PLACES: usize = 40;

/// Lines that the change leaves alone, and why they may have needed it too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lead {
    pub reason: Reason,
    /// What each of the lines holds.
    pub word: String,
    /// Paths and lines, the likeliest first.
    pub places: Vec<(String, usize)>,
    /// Whether there are others besides.
    pub has_more: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Several lines with the word were rewritten alike, and these were not.
    Leftover,
    /// A line was rewritten, and these are as it was.
    Twin,
    /// The change drops a string, a flag or a field, and these still have it.
    Dropped,
    /// The change reads or writes a string, a flag or a field that these have too.
    Shared,
}

/// What to search the tree for.
struct Trail<'a> {
    reason: Reason,
    word: &'a str,
    /// The changed file that it comes from.
    path: &'a str,
    /// A line with more of these words is more like the changed ones.
    company: BTreeSet<&'a str>,
    filter: Filter<'a>,
}

enum Filter<'a> {
    Any,
    /// Lines with this word have had the change already.
    Lacks(&'a str),
    /// The whole line, whatever its indentation.
    Is(&'a str),
}

pub(crate) struct Trails<'a>(Vec<Trail<'a>>);

impl<'a> Trails<'a> {
    pub fn of(edits: &'a [Edit]) -> Self {
        let code = Vec::from_iter(edits.iter().filter(|edit| !is_test(edit.path())));
        let mut trails = patterns::trails(&code);
        trails.extend(shared::trails(&code));
        let mut seen = BTreeSet::new();
        trails.retain(|trail| trail.reason == Reason::Twin || seen.insert(trail.word));
        Self(trails)
    }

    pub fn search_words(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|trail| trail.word)
    }

    pub fn cross_languages(&self) -> bool {
        self.0.iter().any(Trail::crosses_languages)
    }

    /// The leads that have a line which neither the diff nor the `excerpts` show.
    pub fn follow(
        &self,
        search: &Search,
        edits: &BTreeMap<&str, &Edit>,
        excerpts: &[Excerpt],
        library: &mut Library,
    ) -> Vec<Lead> {
        let (mut leads, mut listed) = (Vec::new(), BTreeSet::new());
        for trail in &self.0 {
            let is_known = |path: &str, line: usize| {
                let edit = edits.get(path);
                // A leftover is worth naming even where it can be seen.
                let is_shown = || {
                    let holds = |it: &Excerpt| (it.start_line..=it.end_line).contains(&line);
                    edit.is_some_and(|edit| edit.shows(Lines::around(line, 0)))
                        || excerpts.iter().any(|it| it.path == path && holds(it))
                };
                edit.is_some_and(|edit| edit.change.added.binary_search(&line).is_ok())
                    || listed.contains(&(path.to_owned(), line))
                    || trail.reason == Reason::Shared && is_shown()
            };
            let lead = trail.follow(search, library, is_known);
            if let Some(lead) = lead.filter(|it| listed.len() + it.places.len() <= MAX_PLACES) {
                listed.extend(lead.places.iter().cloned());
                leads.push(lead);
            }
        }
        leads
    }
}

impl Trail<'_> {
    fn crosses_languages(&self) -> bool {
        matches!(self.reason, Reason::Dropped | Reason::Shared)
    }

    fn follow(
        &self,
        search: &Search,
        library: &mut Library,
        is_known: impl Fn(&str, usize) -> bool,
    ) -> Option<Lead> {
        let is_wanted = |path: &&str| match self.reason {
            Reason::Dropped => true,
            Reason::Shared => !is_test(path) && !is_document(path),
            Reason::Leftover | Reason::Twin => family(path) == family(self.path) && !is_test(path),
        };
        let files = search.near(self.word, self.path, MAX_WEIGHED_FILES);
        let mut files = Vec::from_iter(files.map(|(file, _)| file.path).filter(is_wanted));
        // A word that is everywhere has no one other side.
        if self.crosses_languages() && files.len() > MAX_PLACES_A_LEAD {
            return None;
        }
        files.sort_by_key(|path| (*path != self.path, distance(self.path, path)));
        let mut places = Vec::new();
        for path in files.iter().take(MAX_READ_FILES) {
            let Some(document) = library.skim(path) else {
                continue;
            };
            let sites = document.sites(self.word).take(MAX_SITES_PER_FILE);
            for site in sites.filter(|site| !is_known(path, site.line)) {
                let likeness = self.likeness(&document, site.line);
                places.extend(likeness.map(|it| (it, ((*path).to_owned(), site.line))));
            }
        }
        let is_crowded = places.len() > MAX_PLACES_A_LEAD;
        let is_noise =
            self.reason == Reason::Shared || !is_distinctive(self.word) && self.company.len() < 2;
        if places.is_empty() || is_crowded && is_noise {
            return None;
        }
        places.sort_by_key(|(likeness, _)| std::cmp::Reverse(*likeness));
        let places = places.into_iter().take(MAX_PLACES_A_LEAD);
        Some(Lead {
            reason: self.reason,
            word: self.word.to_owned(),
            places: places.map(|(_, place)| place).collect(),
            has_more: is_crowded || files.len() > MAX_READ_FILES,
        })
    }

    /// How like the changed lines another is, if it counts at all.
    fn likeness(&self, document: &Document, line: usize) -> Option<usize> {
        let text = document.line(line).trim();
        let is_comment = ["//", "/*", "* ", "# "]
            .iter()
            .any(|it| text.starts_with(it));
        let own = || words(text).map(|(_, word)| word);
        let passes = match self.filter {
            Filter::Any => true,
            Filter::Lacks(word) => !own().any(|it| it == word),
            Filter::Is(whole) => text == whole,
        };
        (passes && !is_comment && text.len() <= MAX_LINE_BYTES)
            .then(|| own().filter(|word| self.company.contains(word)).count())
    }
}
