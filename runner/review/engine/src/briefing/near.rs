//! What is around one finding, for a verifier that is not sent the finding's whole part.

use std::ops::Range;

use playrunner_context::Excerpt;
use playrunner_text::clip_bytes;

use super::{Briefing, ChangedFile};
use crate::functions::numbered;
use crate::{Finding, Screening, Side};

/// Of the diff, on each side of the finding's row. A row is shorter than this.
const MARGIN_BYTES: usize = 2500;
const MARGIN_LINES: usize = 12;
const MAX_EXCERPT_BYTES: usize = 4000;

impl ChangedFile {
    /// Whole rows of the diff, around the one that is nearest to a line, and whether they hold
    /// the lines on both sides of it.
    pub(super) fn rows_near(&self, side: Side, line: usize) -> (Range<usize>, bool) {
        let mut starts = Vec::new();
        let mut lines = Vec::new();
        let mut offset = 0;
        for row in self.diff.split_inclusive('\n') {
            starts.push(offset);
            if let Some((number, rest)) = row.trim_start().split_once(' ')
                && let Ok(number) = number.parse::<usize>()
                && rest.starts_with('-') == (side == Side::Old)
            {
                lines.push((number.abs_diff(line), offset));
            }
            offset += row.len();
        }
        let centre = lines.iter().min().map_or(0, |(_, offset)| *offset);
        let first_from = |least: usize| starts.iter().copied().find(|start| *start >= least);
        let rows = first_from(centre.saturating_sub(MARGIN_BYTES)).unwrap_or_default()
            ..first_from(centre + MARGIN_BYTES).unwrap_or(self.diff.len());
        let close =
            |(distance, at): &&(usize, usize)| *distance <= MARGIN_LINES && rows.contains(at);
        let surrounded = lines.iter().filter(close).count() > 2 * MARGIN_LINES;
        (rows, surrounded)
    }
}

impl Briefing {
    /// The finding's lines and those next to them, screened and masked.
    pub(super) fn lines_near(&self, finding: &Finding, screening: Screening) -> Option<Excerpt> {
        let (path, why) = match finding.side {
            Side::New => (&finding.file, "around the finding"),
            Side::Old => (
                &self.file(&finding.file)?.change.before()?.path,
                "around the finding, as it was before the change",
            ),
        };
        let whole = self.sources.raw(finding.side, path).ok()??;
        let whole = self
            .sources
            .clean_file(path, &screening.apply(path, &whole));
        let start_line = finding.line.saturating_sub(MARGIN_LINES).max(1);
        let end_line = (finding.line.saturating_add(MARGIN_LINES)).min(whole.lines().count());
        (start_line <= end_line).then(|| Excerpt {
            path: path.clone(),
            why: why.to_owned(),
            text: clip_bytes(&numbered(&whole, start_line, end_line), MAX_EXCERPT_BYTES)
                .to_string(),
            start_line,
            end_line,
        })
    }
}
