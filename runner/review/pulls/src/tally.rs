//! What a commit's status remembers of each pull request that has the commit as its head.
//!
//! Comments can be deleted and a status cannot, so its URL carries a tally of the blockers:
//! `…/pull/7#playrunner/7-f-2-PLACE-PLACE/9-s-0`, with a number, an outcome and a count for each.

use std::collections::BTreeMap;

use playrunner_engine::{Finding, Side, Source, Verdict};
use playrunner_files::sha256_hex;
use playrunner_forge::{MAX_STATUS_URL, Outcome, Status};

use super::marker::is_fingerprint;
use super::post::in_words;

const MARK: &str = "#playrunner";
const LETTERS: [(Outcome, &str); 3] = [
    (Outcome::Success, "s"),
    (Outcome::Error, "e"),
    (Outcome::Failure, "f"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    pub outcome: Outcome,
    /// Without the built-in rules' hits, which every review finds again. `None` if it is not stated.
    pub blockers: Option<usize>,
    /// Where the blockers are, for as many as fit in the URL.
    pub places: Vec<Place>,
}

/// Where a blocker is in the commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub fingerprint: String,
    path_digest: String,
    /// 0 if the review did not find its lines, and `line` is where they last were.
    pub first_line: usize,
    pub line: usize,
}

/// Whether the status must count this finding: a blocker that a later review might not find again.
pub fn is_tallied(finding: &Finding) -> bool {
    finding.severity.blocks() && (finding.source != Source::Rules || finding.is_lost_record())
}

fn path_digest(path: &str) -> String {
    sha256_hex(path)[..6].to_owned()
}

impl Place {
    pub fn is_in(&self, path: &str) -> bool {
        self.path_digest == path_digest(path)
    }

    fn read(text: &str) -> Option<Self> {
        let [fingerprint, path, first_line, line] = Vec::from_iter(text.split('.'))[..] else {
            return None;
        };
        is_fingerprint(fingerprint).then_some(Self {
            fingerprint: fingerprint.to_owned(),
            path_digest: path.to_owned(),
            first_line: first_line.parse().ok()?,
            line: line.parse().ok()?,
        })
    }
}

impl Tally {
    /// `placed` are the findings of this commit's review, and `unchecked` those it never got to.
    pub fn new(outcome: Outcome, placed: &[Finding], unchecked: &[Finding]) -> Self {
        let is_open = |finding: &&Finding| finding.stands() && is_tallied(finding);
        let place = |finding: &Finding, is_placed: bool| Place {
            fingerprint: finding.fingerprint.clone(),
            path_digest: path_digest(&finding.file),
            first_line: if is_placed { finding.start_line } else { 0 },
            line: finding.line,
        };
        // Findings on removed lines and lost records have no lines in the commit, so are only
        // counted.
        let has_lines = |it: &&Finding| is_open(it) && it.side == Side::New && !it.is_lost_record();
        let places = (placed
            .iter()
            .filter(has_lines)
            .map(|it| place(it, it.grounded)))
        .chain(
            unchecked
                .iter()
                .filter(has_lines)
                .map(|it| place(it, false)),
        );
        Self {
            outcome,
            blockers: Some(placed.iter().chain(unchecked).filter(is_open).count()),
            places: places.collect(),
        }
    }

    /// What a status with no tally says of the pull request that it links to.
    pub fn implied_by(status: &Status) -> Option<Self> {
        let is_blocked = status.description.is_empty()
            || status
                .description
                .starts_with(in_words(Verdict::NeedsChanges));
        let (outcome, blockers) = match status.outcome {
            Outcome::Pending => return None,
            Outcome::Success => (Outcome::Success, Some(0)),
            Outcome::Failure if is_blocked => (Outcome::Failure, None),
            // GitLab stores an error as a failure, so the two cannot be told apart.
            Outcome::Failure | Outcome::Error => (Outcome::Error, Some(0)),
        };
        Some(Self {
            outcome,
            blockers,
            places: Vec::new(),
        })
    }

    /// Whether this tally, read from a status, is `whole` or a shortened form of it.
    pub fn abridges(&self, whole: &Self) -> bool {
        self.outcome == whole.outcome
            && (self.blockers.is_none() || self.blockers == whole.blockers)
            && self.places.iter().all(|place| whole.places.contains(place))
    }

    fn read(text: &str) -> Option<(u64, Self)> {
        let mut fields = text.split('-');
        let (number, letter) = (fields.next()?.parse().ok()?, fields.next()?);
        let tally = Self {
            outcome: LETTERS.iter().find(|(_, known)| *known == letter)?.0,
            blockers: fields.next()?.parse().ok(),
            places: fields.filter_map(Place::read).collect(),
        };
        Some((number, tally))
    }

    fn text(&self, number: u64, most_places: usize) -> String {
        let letter = LETTERS.iter().find(|(outcome, _)| *outcome == self.outcome);
        let count = self.blockers.map(|count| count.to_string());
        let mut text = format!(
            "/{number}-{}-{}",
            letter.map_or("e", |it| it.1),
            count.unwrap_or_default()
        );
        for Place {
            fingerprint,
            path_digest,
            first_line,
            line,
        } in self.places.iter().take(most_places)
        {
            text += &format!("-{fingerprint}.{path_digest}.{first_line}.{line}");
        }
        text
    }
}

/// By the number of the pull request.
pub type Tallies = BTreeMap<u64, Tally>;

/// The number of the pull request that a status links to.
pub fn subject(status: &Status) -> Option<u64> {
    status
        .url
        .split('#')
        .next()?
        .rsplit('/')
        .next()?
        .parse()
        .ok()
}

pub fn read(status: &Status) -> Tallies {
    match status.url.split_once(MARK) {
        Some((_, tallies)) => tallies.split('/').filter_map(Tally::read).collect(),
        None => subject(status)
            .zip(Tally::implied_by(status))
            .into_iter()
            .collect(),
    }
}

/// `page`, with as much of the tallies as fits. The worst are the last to go.
pub fn url(page: &str, tallies: &Tallies) -> String {
    let mut tallies = Vec::from_iter(tallies);
    let goes_without_saying = |(number, tally): (&u64, &Tally)| {
        tally.outcome == Outcome::Success && page.ends_with(&format!("/{number}"))
    };
    if tallies.iter().copied().all(goes_without_saying) {
        return page.to_owned();
    }
    tallies.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.outcome));
    let with = |pulls: usize, places: usize| {
        let texts = tallies[..pulls]
            .iter()
            .map(|(number, tally)| tally.text(**number, places));
        format!("{page}{MARK}{}", String::from_iter(texts))
    };
    let fewer_places = (0..MAX_STATUS_URL / 20)
        .rev()
        .map(|places| with(tallies.len(), places));
    let fewer_pulls = (1..tallies.len()).rev().map(|pulls| with(pulls, 0));
    (fewer_places
        .chain(fewer_pulls)
        .find(|url| url.len() <= MAX_STATUS_URL))
    .unwrap_or_else(|| page.to_owned())
}

#[cfg(test)]
mod tests {
    use playrunner_engine::Severity;

    use super::*;

    #[test]
    fn every_blocker_is_counted_however_few_fit() {
        let blocker = |line: usize| Finding {
            severity: Severity::Major,
            grounded: true,
            fingerprint: format!("{line:016x}"),
            start_line: line,
            line,
            ..Finding::default()
        };
        let blocked = Tally::new(
            Outcome::Failure,
            &Vec::from_iter((1..=40).map(blocker)),
            &[],
        );
        let tallies = Tallies::from([
            (7, blocked.clone()),
            (9, Tally::new(Outcome::Success, &[], &[])),
        ]);
        let status = Status {
            outcome: Outcome::Failure,
            description: String::new(),
            url: url("https://forge.example/a/b/pull/7", &tallies),
        };
        let found = read(&status);
        assert!(status.url.len() <= MAX_STATUS_URL && found[&7].abridges(&blocked));
        assert_eq!(
            (subject(&status), found[&7].blockers, found[&7].places.len()),
            (Some(7), Some(40), 7)
        );
        assert_eq!(found[&9], tallies[&9]);
    }
}
