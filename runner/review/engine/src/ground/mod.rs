//! Grounding: code, not a model, decides whether a quote is real and where it is.

mod comments;
mod quote;
mod replacement;

use std::ops::ControlFlow;

use quote::{Haystack, Quote, Span};

use crate::briefing::{Briefing, is_prose};
use crate::{CodeLine, Finding, Screening, Side};
use playrunner_text::{clip, one_line, squeezed};

pub(crate) const MAX_CODE_LINES: usize = 14;
const MAX_SEARCHED_BYTES: usize = 2 << 20;
/// A shorter quote, such as `return None`, turns up in other files by chance.
const SHORTEST_MOVED_QUOTE: usize = 12;

/// One version of one file, as the model saw it.
struct Version {
    text: String,
    haystacks: Vec<Haystack>,
}

impl Version {
    /// A file that cannot be read grounds nothing.
    fn read(briefing: &Briefing, side: Side, path: &str, screening: Screening) -> Option<Self> {
        let sources = &briefing.sources;
        let raw = sources.raw(side, path).ok()??;
        let text = sources.clean_file(path, &raw);
        let screened = (screening != Screening::Nothing)
            .then(|| Haystack::new(&sources.clean_file(path, &screening.apply(path, &raw))));
        Some(Self {
            haystacks: [Haystack::new(&text)].into_iter().chain(screened).collect(),
            text,
        })
    }

    fn find(&self, quote: &Quote) -> Vec<Span> {
        self.haystacks
            .iter()
            .flat_map(|haystack| quote.find(haystack))
            .collect()
    }
}

/// Both versions of one file.
struct Versions<'a> {
    new: Option<Version>,
    old: Option<Version>,
    removed: &'a [usize],
}

impl<'a> Versions<'a> {
    fn read(briefing: &'a Briefing, path: &str, screening: Screening) -> Self {
        let changed = briefing.file(path).filter(|file| !file.removed.is_empty());
        let old_path = changed.and_then(|file| file.change.before());
        Self {
            new: Version::read(briefing, Side::New, path, screening),
            old: old_path.and_then(|old| Version::read(briefing, Side::Old, &old.path, screening)),
            removed: changed.map_or(&[], |file| &file.removed),
        }
    }

    /// Every match in the new version, then those in the old that take in a removed line.
    fn find(&self, quote: &Quote) -> impl Iterator<Item = (Side, Span, &Version)> {
        let on = |side, version: &'_ Option<Version>| {
            version.as_ref().map(|version| (side, version.find(quote)))
        };
        let was_removed = |(first, last): Span| {
            self.removed
                .get(self.removed.partition_point(|line| *line < first))
                .is_some_and(|line| *line <= last)
        };
        let found = [
            on(Side::New, &self.new).zip(self.new.as_ref()),
            on(Side::Old, &self.old).zip(self.old.as_ref()),
        ];
        let matches = found
            .into_iter()
            .flatten()
            .flat_map(|((side, spans), version)| {
                spans.into_iter().map(move |span| (side, span, version))
            });
        matches.filter(move |(side, span, _)| *side == Side::New || was_removed(*span))
    }
}

/// Finds each finding's quote, and corrects its path and lines to the nearest match.
pub(crate) fn ground(briefing: &Briefing, findings: &mut [Finding], screening: Screening) {
    let mut by_file: Vec<(String, &mut Finding)> = findings
        .iter_mut()
        .map(|finding| (real_path(briefing, &finding.file), finding))
        .collect();
    by_file.sort_by(|(one, _), (other, _)| one.cmp(other));
    for group in by_file.chunk_by_mut(|(one, _), (other, _)| one == other) {
        let path = group[0].0.clone();
        let versions = Versions::read(briefing, &path, screening);
        group
            .iter_mut()
            .for_each(|(_, finding)| place(finding, &path, &versions));
    }
}

/// Relocates earlier findings whose quoted code moved to another file, as after a rename. A place
/// that already has a finding of the same lens is skipped.
pub(crate) fn follow_moves(briefing: &Briefing, findings: &mut [Finding], screening: Screening) {
    let could_have_moved = |finding: &Finding| {
        let file_is_gone = || matches!(briefing.sources.head.entry(&finding.file), Ok(None));
        !finding.grounded
            && !finding.is_lost_record()
            && (squeezed(&finding.evidence).len() >= SHORTEST_MOVED_QUOTE || file_is_gone())
    };
    let mut lost =
        Vec::from_iter((0..findings.len()).filter(|at| could_have_moved(&findings[*at])));
    for file in briefing.files.iter().filter(|file| !file.sent_before) {
        if lost.is_empty() {
            return;
        }
        let versions = Versions::read(briefing, file.path(), screening);
        lost.retain(|at| {
            let mut moved = findings[*at].clone();
            place(&mut moved, file.path(), &versions);
            let lines = moved.start_line..=moved.line;
            let is_taken = |other: &Finding| {
                other.grounded
                    && (&other.file, other.line, other.lens)
                        == (&moved.file, moved.line, moved.lens)
            };
            let is_here = moved.grounded
                && moved.file != findings[*at].file
                && moved.side == Side::New
                && file.added.iter().any(|line| lines.contains(line))
                && !findings.iter().any(is_taken);
            if is_here {
                findings[*at] = moved;
            }
            !is_here
        });
    }
}

fn place(finding: &mut Finding, path: &str, versions: &Versions<'_>) {
    finding.file = one_line(path);
    let quote = Quote::new(&finding.evidence);
    let distance = |(first, last): Span| {
        (
            first.saturating_sub(finding.line) + finding.start_line.saturating_sub(last),
            last.abs_diff(finding.line),
        )
    };
    // Code that was only moved is still there to be fixed, so the new version comes first.
    let nearest = versions
        .find(&quote)
        .min_by_key(|(side, span, _)| (*side == Side::Old, distance(*span)));
    finding.grounded = nearest.is_some();
    let Some((side, (first, last), version)) = nearest else {
        finding.replacement.clear();
        finding.code.clear();
        return;
    };
    let lines: Vec<&str> = version.text.lines().collect();
    let original = lines.get(first - 1..last).unwrap_or_default().join("\n");
    // The replacement fits only if the quote has as many lines as the model reported.
    let same_extent = last - first == finding.line.saturating_sub(finding.start_line);
    if side == Side::Old
        || !same_extent
        || !replacement::is_usable(&finding.replacement, &original, path)
    {
        finding.replacement.clear();
    }
    finding.code = code_around(&lines, first, last);
    (finding.side, finding.start_line, finding.line) = (side, first, last);
}

/// The path that the model meant. It may add a diff's prefix, leave out directories, or use the
/// name from before a rename.
fn real_path(briefing: &Briefing, claimed: &str) -> String {
    let plain = claimed.trim_start_matches("./").trim_start_matches('/');
    let unprefixed = plain
        .strip_prefix("a/")
        .or_else(|| plain.strip_prefix("b/"))
        .unwrap_or(plain);
    let exists = |path: &&str| {
        briefing.file(path).is_some()
            || briefing
                .sources
                .head
                .entry(path)
                .is_ok_and(|entry| entry.is_some())
    };
    if let Some(path) = [plain, unprefixed].into_iter().find(exists) {
        return path.to_owned();
    }
    let is_meant =
        |path: &str| one_line(path) == unprefixed || path.ends_with(&format!("/{unprefixed}"));
    let mut meant = briefing.files.iter().filter(|file| {
        is_meant(file.path()) || file.change.before().is_some_and(|old| is_meant(&old.path))
    });
    match (meant.next(), meant.next()) {
        (Some(only), None) => only.path().to_owned(),
        _ => plain.to_owned(),
    }
}

/// Lines `first` to `last` and their neighbours, for a report.
pub(crate) fn code_around(lines: &[&str], first: usize, last: usize) -> Vec<CodeLine> {
    let numbered = lines
        .iter()
        .zip(1..=last.saturating_add(2))
        .skip(first.saturating_sub(3))
        .take(MAX_CODE_LINES);
    numbered
        .map(|(text, line)| CodeLine {
            line,
            text: clip(text, 240),
        })
        .collect()
}

/// What a verifier's quote turns out to be, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Support {
    None,
    Removed,
    Comment,
    Code,
}

/// Looks in the file that the verifier `cited`, in the finding's own, and then in all the others.
pub(crate) fn support(briefing: &Briefing, quote: &str, subject: &str, cited: &str) -> Support {
    let (quote, subject) = (Quote::new(quote), real_path(briefing, subject));
    let in_file = |path: &str| {
        let versions = Versions::read(briefing, path, Screening::Nothing);
        let code = versions
            .new
            .as_ref()
            .map(|new| comments::only_code(path, &new.text))
            .unwrap_or_default();
        let is_code = |line: &str| quote.overlaps(line);
        let kind = |(side, (first, last), _): (Side, Span, _)| match side {
            Side::Old => Support::Removed,
            // A document counts as code only if the finding is about that document.
            Side::New if is_prose(path) => {
                if path == subject {
                    Support::Code
                } else {
                    Support::Comment
                }
            }
            Side::New if code.lines().take(last).skip(first - 1).any(is_code) => Support::Code,
            Side::New => Support::Comment,
        };
        versions
            .find(&quote)
            .take(100)
            .map(kind)
            .max()
            .unwrap_or(Support::None)
    };
    let named = in_file(&real_path(briefing, cited)).max(in_file(&subject));
    if named != Support::None {
        return named;
    }
    let head = &briefing.sources.head;
    let files: Vec<_> = head
        .entries()
        .unwrap_or_default()
        .iter()
        .filter(|entry| entry.mode.is_file())
        .collect();
    let mut best = Support::None;
    // A failed search finds no support, which never clears a finding.
    let _ = head
        .repository()
        .each_blob(&files, MAX_SEARCHED_BYTES, |entry, blob| {
            if !quote.find(&Haystack::new(&blob.text())).is_empty() {
                best = best.max(in_file(&entry.path));
            }
            if best == Support::Code {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
    best
}
