//! Which files mention which names, in one pass over a tree.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use aho_corasick::{AhoCorasick, MatchKind};
use playrunner_git::{Entry, Tree};

use crate::document::MAX_FILE_BYTES;
use crate::language::{Language, is_minified};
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
    tallies: BTreeMap<usize, Tally>,
}

pub struct Search<'a> {
    names: Vec<String>,
    /// Sorted by path.
    sightings: Vec<Sighting<'a>>,
    /// For each name, the places in `sightings` of the files that mention it.
    mentions: Vec<Vec<usize>>,
    /// The same for the files that may define it.
    definers: Vec<Vec<usize>>,
    pub cut: bool,
}

impl<'a> Search<'a> {
    /// Reads `files` in order, until about `max_bytes` have been read.
    pub fn run(tree: &Tree, files: &[&'a Entry], mut names: Vec<String>, max_bytes: u64) -> Self {
        names.retain(|name| !name.is_empty());
        names.sort();
        names.dedup();
        let mut search = Self {
            mentions: vec![Vec::new(); names.len()],
            definers: vec![Vec::new(); names.len()],
            names,
            sightings: Vec::new(),
            cut: false,
        };
        if search.names.is_empty() || files.is_empty() {
            return search;
        }
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&search.names);
        let Ok(finder) = finder else {
            search.cut = true;
            return search;
        };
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
        for (place, sighting) in search.sightings.iter().enumerate() {
            for (name, tally) in &sighting.tallies {
                search.mentions[*name].push(place);
                search.definers[*name].extend(tally.may_define.then_some(place));
            }
        }
        search
    }

    pub fn tally(&self, sighting: &Sighting, name: &str) -> Option<Tally> {
        sighting.tallies.get(&self.index(name)?).copied()
    }

    /// The files that mention `name`.
    pub fn of(&self, name: &str) -> impl Iterator<Item = (&Sighting<'a>, Tally)> {
        self.near(name, "", usize::MAX)
    }

    /// At most `most` of those files: the neighbours of `path`, in the order of paths.
    pub fn near(
        &self,
        name: &str,
        path: &str,
        most: usize,
    ) -> impl Iterator<Item = (&Sighting<'a>, Tally)> {
        self.window(&self.mentions, name, path, most)
    }

    /// The same, of the files that may define `name`.
    pub fn definers_near(
        &self,
        name: &str,
        path: &str,
        most: usize,
    ) -> impl Iterator<Item = &Sighting<'a>> {
        self.window(&self.definers, name, path, most)
            .map(|(file, _)| file)
    }

    fn window<'s>(
        &'s self,
        lists: &'s [Vec<usize>],
        name: &str,
        path: &str,
        most: usize,
    ) -> impl Iterator<Item = (&'s Sighting<'a>, Tally)> {
        let index = self.index(name);
        let places = index.map_or(&[][..], |index| &lists[index]);
        let middle = places.partition_point(|place| self.sightings[*place].path < path);
        let start = middle
            .saturating_sub(most / 2)
            .min(places.len().saturating_sub(most));
        places[start..].iter().take(most).filter_map(move |place| {
            let sighting = &self.sightings[*place];
            Some((sighting, *sighting.tallies.get(&index?)?))
        })
    }

    fn index(&self, name: &str) -> Option<usize> {
        let place = self
            .names
            .binary_search_by(|known| known.as_str().cmp(name));
        place.ok()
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
                } else if !matches!(Language::of(&entry.path, &text), Language::Text) {
                    // Huge data, such as a lock file or a translation, holds no code to miss.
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

fn tally(text: &str, finder: &AhoCorasick) -> BTreeMap<usize, Tally> {
    let mut tallies: BTreeMap<usize, Tally> = BTreeMap::new();
    for found in finder.find_iter(text) {
        let Some(mention) = Mention::at(text, found.range()) else {
            continue;
        };
        let tally = tallies.entry(found.pattern().as_usize()).or_default();
        tally.called = tally.called || mention.is_call();
        tally.may_define = tally.may_define || mention.may_define();
    }
    tallies
}
