//! Each hunk, widened to the function that holds it.

use super::edit::Edit;
use super::pack::{Candidate, Purpose};
use crate::outline::{Kind, Lines};
use crate::paths::is_test;

/// Of a longer function, only the signature and the change's surroundings are shown.
const WHOLE_LINES: usize = 150;
const MARGIN: usize = 25;
const MARGIN_WITHOUT_OUTLINE: usize = 10;

pub fn of(edit: &Edit) -> Vec<Candidate> {
    let Some(document) = &edit.new else {
        return Vec::new();
    };
    let mut candidates = Vec::new();
    let mut offer = |lines: Lines, score: f32, why: &str| {
        let lines = lines.within(Lines::new(1, document.line_count()));
        let score = score * if is_test(edit.path()) { 0.2 } else { 1.0 };
        if !edit.shows(lines) {
            let purpose = Purpose::Enclosing;
            candidates.push(Candidate::new(document, lines, purpose, score, why));
        }
    };
    let mut shown_until = 0;
    for &line in &edit.touched {
        if line <= shown_until {
            continue;
        }
        let around: Vec<_> = document.outline.around(line).collect();
        // The outermost function that is short enough, or else the innermost definition.
        let routines = around.iter().filter(|found| found.kind != Kind::Type);
        let chosen = routines.rev().find(|d| d.lines.count() <= WHOLE_LINES);
        let Some(holder) = chosen.or(around.first()) else {
            if document.outline.definitions.is_empty() {
                offer(
                    Lines::around(line, MARGIN_WITHOUT_OUTLINE),
                    0.4,
                    "surrounds a change",
                );
                shown_until = line + MARGIN_WITHOUT_OUTLINE / 2;
            }
            continue;
        };
        let why = match holder.name.as_str() {
            "" => "holds a change".to_owned(),
            name => format!("`{name}` holds a change"),
        };
        // Between a class's methods, the class says little about the change.
        let score = if holder.kind == Kind::Type { 0.3 } else { 1.0 };
        if holder.kind != Kind::Type && holder.lines.count() <= WHOLE_LINES {
            offer(holder.lines, score, &why);
            shown_until = holder.lines.last;
        } else {
            offer(holder.signature, score, &why);
            offer(
                Lines::around(line, MARGIN).within(holder.lines),
                0.9 * score,
                &why,
            );
            if holder.kind != Kind::Type {
                shown_until = holder.lines.last.min(line + MARGIN / 2);
            }
        }
    }
    candidates
}
