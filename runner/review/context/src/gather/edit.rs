//! A changed file, with both of its versions outlined.

use std::rc::Rc;

use super::Change;
use crate::document::{Document, Library};
use crate::outline::Lines;
use crate::paths::{extension, is_vendored};
use crate::words::listed;

/// Code that lies within this many lines of a change needs no excerpt.
const DIFF_CONTEXT: usize = 3;
/// Prose and data define nothing.
const NOT_SOURCE: &str = "md markdown rst txt adoc json jsonl lock sum csv tsv svg xml po snap \
    png jpg jpeg gif ico pdf zip gz jar woff woff2 ttf";

pub fn is_source(change: &Change) -> bool {
    !listed(NOT_SOURCE, extension(&change.path)) && !is_vendored(&change.path)
}

pub struct Edit<'a> {
    pub change: &'a Change,
    pub new: Option<Rc<Document>>,
    pub old: Option<Rc<Document>>,
    /// Lines of the new file that were added, or that follow a removal. In order.
    pub touched: Vec<usize>,
}

impl<'a> Edit<'a> {
    pub fn open(change: &'a Change, head: &mut Library, base: Option<&mut Library>) -> Self {
        let mut touched = change.added.clone();
        let mut added = change.added.iter().peekable();
        let mut added_before = 0;
        for (removed_before, line) in change.removed.iter().enumerate() {
            let kept_place = line.saturating_sub(removed_before);
            while added
                .next_if(|new| **new < kept_place + added_before)
                .is_some()
            {
                added_before += 1;
            }
            touched.push(kept_place + added_before);
        }
        touched.sort_unstable();
        touched.dedup();
        let old = base.zip(change.old_path.as_ref());
        Self {
            change,
            new: (!change.deleted).then(|| head.open(&change.path)).flatten(),
            old: old.and_then(|(base, path)| base.open(path)),
            touched,
        }
    }

    pub fn path(&self) -> &'a str {
        &self.change.path
    }

    /// Whether the diff already shows all of these lines.
    pub fn shows(&self, lines: Lines) -> bool {
        lines.iter().all(|line| {
            let next = self.touched.partition_point(|at| at + DIFF_CONTEXT < line);
            self.touched
                .get(next)
                .is_some_and(|at| *at <= line + DIFF_CONTEXT)
        })
    }
}
