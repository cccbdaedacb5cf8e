//! An edit that a change makes more than once, or to a line that has copies.

use std::collections::{BTreeMap, BTreeSet};

use playrunner_git::{LineKind, hunks};

use super::{Filter, Reason, Trail};
use crate::document::{Document, MAX_LINE_BYTES};
use crate::gather::edit::Edit;
use crate::resolve::Usage;
use crate::words::{Mention, words};

const MAX_REWRITES: usize = 600;
/// Of one hunk's lines on each side. A longer one is new code, not an edit.
const MAX_PAIRED_LINES: usize = 40;
const MAX_PATTERNS: usize = 4;
const MAX_TWINS: usize = 12;
/// A shorter line has copies by chance.
const LEAST_TWIN_BYTES: usize = 28;

type Words<'a> = BTreeSet<&'a str>;

/// A line, and the one that took its place.
struct Rewrite<'a> {
    path: &'a str,
    text: &'a str,
    old: Words<'a>,
    new: Words<'a>,
    /// Those of `old` that can mean the same in another function.
    lasting: Words<'a>,
}

pub(super) fn trails<'a>(edits: &[&'a Edit]) -> Vec<Trail<'a>> {
    let rewrites = edits.iter().flat_map(|edit| rewrites(edit));
    let rewrites: Vec<Rewrite> = rewrites.take(MAX_REWRITES).collect();
    // By the word that went, or else by the one that came.
    let mut groups: BTreeMap<(bool, &str), Vec<usize>> = BTreeMap::new();
    for (index, rewrite) in rewrites.iter().enumerate() {
        let only_adds = rewrite.old.is_subset(&rewrite.new);
        let telling = match only_adds {
            true => rewrite.new.difference(&rewrite.old),
            false => rewrite.lasting.difference(&rewrite.new),
        };
        telling.for_each(|word| groups.entry((only_adds, word)).or_default().push(index));
    }
    let mut groups = Vec::from_iter(groups.into_iter().filter(|(_, lines)| lines.len() > 1));
    groups.sort_by_key(|((_, word), lines)| std::cmp::Reverse((lines.len(), word.len())));

    let (mut trails, mut covered) = (Vec::new(), BTreeSet::new());
    for ((only_adds, word), lines) in groups {
        if trails.len() == MAX_PATTERNS || lines.iter().all(|line| covered.contains(line)) {
            continue;
        }
        let first = &rewrites[lines[0]];
        let in_all = |word: &&str| lines.iter().all(|at| rewrites[*at].old.contains(word));
        let anchors = first.lasting.iter().copied().filter(in_all);
        let (word, filter) = match (only_adds, anchors.max_by_key(|anchor| anchor.len())) {
            (false, _) => (word, Filter::Any),
            (true, Some(anchor)) => (anchor, Filter::Lacks(word)),
            (true, None) => continue,
        };
        trails.push(Trail {
            reason: Reason::Leftover,
            word,
            path: first.path,
            company: first.old.iter().copied().filter(in_all).collect(),
            filter,
        });
        covered.extend(lines);
    }
    let lone = (rewrites.iter().enumerate())
        .filter(|(index, it)| !covered.contains(index) && it.text.len() >= LEAST_TWIN_BYTES)
        .filter(|(_, it)| it.old.len() > 1);
    let twins = lone.filter_map(|(_, rewrite)| {
        Some(Trail {
            reason: Reason::Twin,
            word: rewrite.lasting.iter().max_by_key(|word| word.len())?,
            path: rewrite.path,
            company: Words::new(),
            filter: Filter::Is(rewrite.text),
        })
    });
    trails.extend(twins.take(MAX_TWINS));
    trails
}

/// Pairs each removed line with the added line of its hunk that is most like it.
fn rewrites<'a>(edit: &'a Edit) -> Vec<Rewrite<'a>> {
    let (Some(old), Some(new)) = (edit.old.as_deref(), edit.new.as_deref()) else {
        return Vec::new();
    };
    let added_texts: BTreeSet<&str> = (edit.change.added.iter())
        .map(|line| new.line(*line).trim())
        .collect();
    let mut rewrites = Vec::new();
    for hunk in hunks(&old.text, &new.text, 0).iter().take(MAX_REWRITES) {
        let of_kind = |kind| {
            let lines = hunk.lines.iter().filter(move |line| line.kind == kind);
            lines
                .filter(|line| line.text.len() <= MAX_LINE_BYTES)
                .take(MAX_PAIRED_LINES)
        };
        let added = of_kind(LineKind::Added).map(|line| words_of(new, line.new));
        let added: Vec<Words> = added.collect();
        for line in of_kind(LineKind::Removed).map(|line| line.old) {
            let (text, before) = (old.line(line).trim(), words_of(old, line));
            let shared = |after: &&Words| after.intersection(&before).count();
            let is_alike = |after: &&Words| {
                hunk.lines.len() == 2 || 3 * shared(after) >= before.len().max(after.len())
            };
            let after = added.iter().max_by_key(shared).filter(is_alike);
            // A line that only moved, or was indented, is no edit.
            if let Some(after) = after.filter(|_| !added_texts.contains(text)) {
                rewrites.push(Rewrite {
                    path: edit.path(),
                    text,
                    lasting: lasting_words(old, line),
                    old: before,
                    new: after.clone(),
                });
            }
        }
    }
    rewrites
}

fn words_of(document: &Document, line: usize) -> Words<'_> {
    words(document.line(line)).map(|(_, word)| word).collect()
}

/// A line's words, without those of a comment, an import or a local variable.
fn lasting_words(document: &Document, line: usize) -> Words<'_> {
    let (start, text, outline) = (
        document.span(line).start,
        document.line(line),
        &document.outline,
    );
    let lasts = |(at, name): &(usize, &str)| {
        let mention = Mention::at(text, *at..at + name.len());
        let usage = Usage {
            document,
            line,
            name,
            qualifier: mention.and_then(Mention::qualifier),
        };
        name.len() > 2
            && (outline.is_code(start + at) || outline.is_string(start + at))
            && !outline.is_import(start + at)
            && (usage.qualifier.is_some() || !document.language.reserves(name))
            && !usage.is_local()
    };
    words(text).filter(lasts).map(|(_, word)| word).collect()
}
