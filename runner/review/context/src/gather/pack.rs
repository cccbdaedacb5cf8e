//! Fits the best candidates into a budget.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::document::{Document, MAX_LINE_BYTES};
use crate::excerpt::Excerpt;
use crate::outline::Lines;

/// Anything less likely to matter only distracts, however much room is left.
pub const LEAST_SCORE: f32 = 0.12;
/// Code is denser in tokens than prose, and a low figure errs on the safe side.
const BYTES_PER_TOKEN: usize = 3;
/// What showing a line's number and an excerpt's heading adds, beyond its path and reason.
const LINE_OVERHEAD: usize = 7;
const HEADING_OVERHEAD: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Enclosing,
    Definition,
    User,
}

impl Purpose {
    /// The percentage of the budget that this kind may take before the other kinds are served.
    fn share(self) -> usize {
        match self {
            Self::Enclosing => 45,
            Self::Definition => 35,
            Self::User => 70,
        }
    }
}

pub struct Candidate {
    document: Rc<Document>,
    lines: Lines,
    purpose: Purpose,
    score: f32,
    why: String,
}

impl Candidate {
    pub fn new(
        document: &Rc<Document>,
        lines: Lines,
        purpose: Purpose,
        score: f32,
        why: &str,
    ) -> Self {
        Self {
            document: Rc::clone(document),
            lines: lines.within(Lines::new(1, document.line_count())),
            purpose,
            score,
            why: why.to_owned(),
        }
    }

    fn is_worth_showing(&self) -> bool {
        let is_readable = |line| self.document.line(line).len() <= MAX_LINE_BYTES;
        self.score >= LEAST_SCORE && self.lines.count() > 0 && self.lines.iter().all(is_readable)
    }
}

/// Candidates overlap, and one pays only for the lines that it adds. So a call can be offered
/// alone at a high score, and again with its whole function at a low one.
pub fn pack(mut candidates: Vec<Candidate>, budget_tokens: usize) -> Vec<Excerpt> {
    candidates.retain(Candidate::is_worth_showing);
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    let budget = budget_tokens.saturating_mul(BYTES_PER_TOKEN);
    // For each chosen line, the best candidate that holds it.
    let mut chosen: BTreeMap<(&str, usize), usize> = BTreeMap::new();
    let mut spent: BTreeMap<Purpose, usize> = BTreeMap::new();
    let mut waiting: Vec<usize> = (0..candidates.len()).collect();
    for within_shares in [true, false] {
        waiting.retain(|&rank| {
            let candidate = &candidates[rank];
            let (document, lines) = (&candidate.document, candidate.lines);
            let is_chosen = |line| chosen.contains_key(&(document.path.as_str(), line));
            let new: Vec<usize> = lines.iter().filter(|line| !is_chosen(*line)).collect();
            let mut cost: usize = new
                .iter()
                .map(|n| document.line(*n).len() + LINE_OVERHEAD)
                .sum();
            if !(lines.first - 1..=lines.last + 1).any(is_chosen) {
                cost += document.path.len() + candidate.why.len() + HEADING_OVERHEAD;
            }
            let total: usize = spent.values().sum();
            let own = spent.entry(candidate.purpose).or_default();
            let share = budget / 100 * candidate.purpose.share();
            if total + cost > budget || within_shares && *own + cost > share {
                return true;
            }
            *own += cost;
            chosen.extend(
                new.iter()
                    .map(|line| ((document.path.as_str(), *line), rank)),
            );
            false
        });
    }

    let chosen: Vec<_> = chosen.into_iter().collect();
    let runs = chosen.chunk_by(|((path, line), _), (next, _)| *next == (*path, line + 1));
    let mut excerpts: Vec<_> = runs
        .filter_map(|run| {
            let rank = run.iter().map(|(_, rank)| *rank).min()?;
            let lines = Lines::new(run.first()?.0.1, run.last()?.0.1);
            let best = &candidates[rank];
            Some((rank, best.document.excerpt(lines, best.why.clone())))
        })
        .collect();
    excerpts.sort_by_key(|(rank, _)| *rank);
    excerpts.into_iter().map(|(_, excerpt)| excerpt).collect()
}
