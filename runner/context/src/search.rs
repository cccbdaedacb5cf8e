//! Which files mention which names, in one pass over a tree.

use std::ops::ControlFlow;

use aho_corasick::{AhoCorasick, MatchKind};
use playrunner_git::{Entry, Tree};

use crate::document::MAX_FILE_BYTES;
use crate::language::is_minified;
use crate::words::Mention;

/// Inflating objects is the cost, so several git processes share it. Their number is fixed, as
/// the answer must not depend on the machine.
const READERS: usize = 4;
const FILES_PER_READER: usize = 400;

/// How one file mentions one name.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub called: bool,
    pub may_define: bool,
}

pub struct Sighting<'a> {
    pub path: &'a str,
    /// By the name's place in the list that was searched for.
    tallies: Vec<(usize, Tally)>,
}

pub struct Search<'a> {
    names: Vec<String>,
    /// Sorted by path.
    pub sightings: Vec<Sighting<'a>>,
    pub cut: bool,
}

impl<'a> Search<'a> {
    /// Reads `files` in order, until about `max_bytes` have been read.
    pub fn run(tree: &Tree, files: &[&'a Entry], mut names: Vec<String>, max_bytes: u64) -> Self {
        names.retain(|name| !name.is_empty());
        names.sort();
        names.dedup();
        let mut search = Self {
            names,
            sightings: Vec::new(),
            cut: false,
        };
        if search.names.is_empty() || files.is_empty() {
            return search;
        }
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&search.names)
            .expect("the names are few and short");
        let readers = files.len().div_ceil(FILES_PER_READER).min(READERS);
        std::thread::scope(|scope| {
            let start = |reader| {
                let share: Vec<_> = files
                    .iter()
                    .copied()
                    .skip(reader)
                    .step_by(readers)
                    .collect();
                let finder = &finder;
                scope.spawn(move || read(tree, &share, finder, max_bytes / readers as u64))
            };
            for reader in (0..readers).map(start).collect::<Vec<_>>() {
                let (sightings, cut) = reader.join().unwrap_or((Vec::new(), true));
                search.sightings.extend(sightings);
                search.cut |= cut;
            }
        });
        search.sightings.sort_by_key(|sighting| sighting.path);
        search
    }

    pub fn tally(&self, sighting: &Sighting, name: &str) -> Option<Tally> {
        sighting.tally(self.index(name)?)
    }

    /// The files that mention `name`.
    pub fn of(&self, name: &str) -> impl Iterator<Item = (&Sighting<'a>, Tally)> {
        let index = self.index(name);
        let sightings = self.sightings.iter();
        sightings.filter_map(move |sighting| Some((sighting, sighting.tally(index?)?)))
    }

    fn index(&self, name: &str) -> Option<usize> {
        let place = self
            .names
            .binary_search_by(|known| known.as_str().cmp(name));
        place.ok()
    }
}

impl Sighting<'_> {
    fn tally(&self, index: usize) -> Option<Tally> {
        let found = self.tallies.iter().find(|(name, _)| *name == index);
        found.map(|(_, tally)| *tally)
    }
}

fn read<'a>(
    tree: &Tree,
    files: &[&'a Entry],
    finder: &AhoCorasick,
    max_bytes: u64,
) -> (Vec<Sighting<'a>>, bool) {
    let (mut sightings, mut bytes, mut visited, mut cut) = (Vec::new(), 0, 0, false);
    let outcome = tree
        .repository()
        .each_blob(files, MAX_FILE_BYTES, |entry, blob| {
            visited += 1;
            bytes += blob.size;
            let text = blob.text();
            if !text.contains('\0') {
                let tallies = tally(&text, finder);
                if !tallies.is_empty() && blob.is_whole() && !is_minified(&text) {
                    let path = entry.path.as_str();
                    sightings.push(Sighting { path, tallies });
                } else {
                    cut |= !tallies.is_empty() || !blob.is_whole();
                }
            }
            match bytes < max_bytes {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        });
    (sightings, cut || outcome.is_err() || visited < files.len())
}

fn tally(text: &str, finder: &AhoCorasick) -> Vec<(usize, Tally)> {
    let mut tallies: Vec<(usize, Tally)> = Vec::new();
    for found in finder.find_iter(text) {
        let Some(mention) = Mention::at(text, found.range()) else {
            continue;
        };
        let name = found.pattern().as_usize();
        let known = tallies.iter().position(|(other, _)| *other == name);
        let place = known.unwrap_or_else(|| {
            tallies.push((name, Tally::default()));
            tallies.len() - 1
        });
        let tally = &mut tallies[place].1;
        tally.called = tally.called || mention.is_call();
        tally.may_define = tally.may_define || mention.may_define();
    }
    tallies
}
