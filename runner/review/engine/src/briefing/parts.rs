//! Splitting a diff into parts that fit a model's window. No row is ever left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;

use playrunner_context::{self as context, Excerpt};

use super::leads::ShownLead;
use super::paths::{is_prose, subject};
use super::{Briefing, ChangedFile, Past};
use crate::{Finding, Screening, Side};
use playrunner_text::one_line;

/// If a model finds a part this small too long, splitting it further will not help.
const SMALLEST_PART_BYTES: usize = 2500;
const LEAST_TOKENS_FOR_LEADS: usize = 2000;
const MAX_LISTED_FILES: usize = 60;
const MAX_LISTED_BESIDE_A_FINDING: usize = 5;

/// Whole rows of one file's diff.
#[derive(Clone)]
struct Piece {
    file: usize,
    bytes: Range<usize>,
}

/// What one conversation is shown.
#[derive(Clone, Default)]
pub(crate) struct Part {
    pieces: Vec<Piece>,
    excerpts: Vec<Excerpt>,
    pub leads: Vec<ShownLead>,
    pub past: Past,
    /// It is only what is around one finding.
    is_close_up: bool,
}

impl Briefing {
    /// The files that the lenses must see, in parts of at most `limit` bytes, each with up to
    /// `context_tokens` of the code around it.
    pub fn split(
        &self,
        limit: usize,
        context_tokens: usize,
        past: &Past,
        screening: Screening,
    ) -> Vec<Part> {
        let due = self
            .files
            .iter()
            .enumerate()
            .filter(|(_, file)| file.omission.is_none() && !file.sent_before);
        let mut related: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        due.for_each(|(index, file)| related.entry(subject(file.path())).or_default().push(index));
        // A file travels with its tests, and such groups go in path order. Many files of one
        // name, such as `index` or `main`, are not related by it.
        let ungroup = |group: Vec<usize>| {
            if group.len() <= 4 {
                vec![group]
            } else {
                group.into_iter().map(|index| vec![index]).collect()
            }
        };
        let groups: BTreeSet<Vec<usize>> = related.into_values().flat_map(ungroup).collect();
        let whole = |file: usize| Piece {
            file,
            bytes: 0..self.files[file].diff.len(),
        };
        let mut parts = self.pack(
            groups
                .into_iter()
                .map(|group| group.into_iter().map(whole).collect()),
            limit,
        );
        if context_tokens > 0 {
            let found = self.gather(&parts, context_tokens);
            for (part, found) in parts.iter_mut().zip(found) {
                part.excerpts = self.cleaned(found.excerpts, screening);
                // A small window has room for the code alone.
                if context_tokens >= LEAST_TOKENS_FOR_LEADS {
                    let shown = |lead| self.shown(lead, screening);
                    part.leads = found.leads.iter().filter_map(shown).collect();
                    part.past = past.about(part.files(self));
                }
            }
        }
        parts
    }

    /// The part in smaller ones, without its context, for a model that found it too long.
    pub fn subdivide(&self, part: &Part) -> Option<Vec<Part>> {
        let size: usize = part.pieces.iter().map(|piece| self.size(piece)).sum();
        let parts = self.pack(
            part.pieces.iter().map(|piece| vec![piece.clone()]),
            (size * 6 / 10).max(SMALLEST_PART_BYTES),
        );
        (parts.len() > 1 || !part.excerpts.is_empty()).then_some(parts)
    }

    /// One file's diff around a line, for a finding that no part covers or whose part is too long.
    pub fn part_around(&self, path: &str, line: usize) -> Part {
        let Some(file) = self.files.iter().position(|file| file.path() == path) else {
            return Part::default();
        };
        let parts = self.pack(
            [vec![Piece {
                file,
                bytes: 0..self.files[file].diff.len(),
            }]],
            2 * SMALLEST_PART_BYTES,
        );
        parts
            .iter()
            .find(|part| part.reaches(self, path, line))
            .or(parts.last())
            .cloned()
            .unwrap_or_default()
    }

    /// The diff and the code around a finding.
    pub fn part_near(&self, finding: &Finding, screening: Screening) -> Part {
        let mut part = Part {
            is_close_up: true,
            ..Part::default()
        };
        let mut surrounded = false;
        if let Some(file) = self.files.iter().position(|it| it.path() == finding.file) {
            // No line of a file that is kept from the model may come in as an excerpt.
            if self.files[file].omission.is_some() {
                return part;
            }
            let bytes;
            (bytes, surrounded) = self.files[file].rows_near(finding.side, finding.line);
            part.pieces.push(Piece { file, bytes });
        }
        if !surrounded {
            part.excerpts.extend(self.lines_near(finding, screening));
        }
        part
    }

    fn pack(&self, groups: impl IntoIterator<Item = Vec<Piece>>, limit: usize) -> Vec<Part> {
        let mut parts: Vec<Part> = Vec::new();
        let mut room = 0;
        for group in groups {
            let group_size: usize = group.iter().map(|piece| self.size(piece)).sum();
            if group_size > room && group_size <= limit {
                room = 0;
            }
            for piece in group.into_iter().flat_map(|piece| self.cut(piece, limit)) {
                let size = self.size(&piece);
                match parts.last_mut() {
                    Some(part) if size <= room => part.pieces.push(piece),
                    _ => {
                        parts.push(Part {
                            pieces: vec![piece],
                            ..Part::default()
                        });
                        room = limit;
                    }
                }
                room = room.saturating_sub(size);
            }
        }
        parts
    }

    /// Cuts a piece that is over the limit: between hunks if that wastes little, else between rows.
    fn cut(&self, Piece { file, mut bytes }: Piece, limit: usize) -> Vec<Piece> {
        let diff = &self.files[file].diff;
        let mut pieces = Vec::new();
        while bytes.len() > limit {
            let fits = &diff[bytes.start..diff.floor_char_boundary(bytes.start + limit)];
            let last_row = || fits.rfind('\n').or_else(|| diff[bytes.clone()].find('\n'));
            let Some(newline) = fits
                .rfind("\n@@\n")
                .filter(|at| *at > limit / 2)
                .or_else(last_row)
            else {
                break;
            };
            let end = bytes.start + newline + 1;
            pieces.push(Piece {
                file,
                bytes: bytes.start..end,
            });
            bytes.start = end;
        }
        if pieces.is_empty() || !bytes.is_empty() {
            pieces.push(Piece { file, bytes });
        }
        pieces
    }

    fn size(&self, piece: &Piece) -> usize {
        piece.bytes.len() + self.files[piece.file].header().len()
    }

    fn gather(&self, parts: &[Part], tokens: usize) -> Vec<context::Context> {
        let changes = |part: &Part| part.files(self).map(ChangedFile::for_context).collect();
        let parts: Vec<_> = parts.iter().map(changes).collect();
        context::gather(&self.sources.head, Some(&self.sources.base), &parts, tokens)
    }

    fn cleaned(&self, mut excerpts: Vec<Excerpt>, screening: Screening) -> Vec<Excerpt> {
        // Cut again from the screened and masked file, since an excerpt may start inside a comment
        // or a private key.
        excerpts.retain_mut(|excerpt| {
            let Ok(Some(whole)) = self.sources.raw(Side::New, &excerpt.path) else {
                return false;
            };
            let whole = self
                .sources
                .clean_file(&excerpt.path, &screening.apply(&excerpt.path, &whole));
            excerpt.text = crate::functions::numbered(&whole, excerpt.start_line, excerpt.end_line);
            true
        });
        excerpts
    }
}

impl Part {
    pub fn files<'a>(&'a self, briefing: &'a Briefing) -> impl Iterator<Item = &'a ChangedFile> {
        self.pieces.iter().map(|piece| &briefing.files[piece.file])
    }

    /// Its diff alone.
    pub fn bare(&self) -> Self {
        Self {
            pieces: self.pieces.clone(),
            ..Self::default()
        }
    }

    /// Whether it holds only documents. A `.txt` file could be anything.
    pub fn is_prose(&self, briefing: &Briefing) -> bool {
        self.files(briefing)
            .all(|file| is_prose(file.path()) && !file.path().ends_with(".txt"))
    }

    pub fn diff_bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.bytes.len()).sum()
    }

    /// The size of its diff and its context.
    pub fn bytes(&self, briefing: &Briefing) -> usize {
        let diff = self.pieces.iter().map(|piece| briefing.size(piece));
        diff.chain(self.excerpts.iter().map(|it| it.text.len()))
            .sum()
    }

    /// Whether it shows `path` as far as `line`.
    pub fn reaches(&self, briefing: &Briefing, path: &str, line: usize) -> bool {
        self.pieces.iter().any(|piece| {
            let file = &briefing.files[piece.file];
            let last_line = || file.last_line_in(&piece.bytes);
            file.path() == path && (piece.bytes.end == file.diff.len() || last_line() >= Some(line))
        })
    }

    pub fn diff(&self, briefing: &Briefing) -> String {
        let mut diff = String::new();
        for Piece { file, bytes } in &self.pieces {
            let file = &briefing.files[*file];
            let partial = if bytes.len() < file.diff.len() {
                "only part of this file's diff is shown\n"
            } else {
                ""
            };
            let _ = writeln!(
                diff,
                "{}{partial}{}",
                briefing.sources.clean(&file.header()),
                &file.diff[bytes.clone()]
            );
        }
        diff
    }

    pub fn context(&self) -> String {
        let shown = |excerpt: &Excerpt| {
            format!(
                "### {}: {}\n{}",
                one_line(&excerpt.path),
                one_line(&excerpt.why),
                excerpt.text
            )
        };
        self.excerpts
            .iter()
            .map(shown)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The changed files that it does not show, so that none is taken to be missing.
    pub fn elsewhere(&self, briefing: &Briefing) -> String {
        let shown: BTreeSet<usize> = self.pieces.iter().map(|piece| piece.file).collect();
        let others = briefing
            .files
            .iter()
            .enumerate()
            .filter(|(index, _)| !shown.contains(index));
        let describe = |(_, file): (usize, &ChangedFile)| {
            let why = file
                .why_omitted()
                .unwrap_or_else(|| "reviewed separately".to_owned());
            format!(
                "- {} (+{} -{}): {why}",
                one_line(file.path()),
                file.added.len(),
                file.removed.len()
            )
        };
        let most = if self.is_close_up {
            MAX_LISTED_BESIDE_A_FINDING
        } else {
            MAX_LISTED_FILES
        };
        let mut lines: Vec<String> = others.take(most).map(describe).collect();
        let unlisted = briefing.files.len() - shown.len() - lines.len();
        lines.extend((unlisted > 0).then(|| format!("- and {unlisted} more")));
        briefing.sources.clean(&lines.join("\n"))
    }
}
