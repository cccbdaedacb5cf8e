//! Strings, flags and fields on changed lines. No call leads from the code that writes one to the
//! code that reads it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Filter, Reason, Trail};
use crate::document::{Document, MAX_LINE_BYTES};
use crate::gather::edit::Edit;
use crate::words::{Mention, is_distinctive, is_word_char, words};

const MAX_LINES_PER_FILE: usize = 400;
const MAX_OF_A_KIND: usize = 16;
const MAX_TOKEN_BYTES: usize = 60;

pub(super) fn trails<'a>(edits: &[&'a Edit]) -> Vec<Trail<'a>> {
    let (mut removed, mut added) = (BTreeMap::new(), BTreeMap::new());
    for edit in edits {
        let sides = [
            (&edit.old, &edit.change.removed, &mut removed),
            (&edit.new, &edit.change.added, &mut added),
        ];
        for (document, lines, found) in sides {
            let Some(document) = document.as_deref() else {
                continue;
            };
            let lines = lines.iter().take(MAX_LINES_PER_FILE);
            for token in lines.flat_map(|line| tokens(document, *line)) {
                found.entry(token).or_insert(edit.path());
            }
        }
    }
    let trail = |reason| {
        move |(word, path): (&&'a str, &&'a str)| Trail {
            reason,
            word,
            path,
            company: BTreeSet::new(),
            filter: Filter::Any,
        }
    };
    let dropped = removed
        .iter()
        .filter(|(token, _)| !added.contains_key(*token));
    let dropped = dropped.map(trail(Reason::Dropped)).take(MAX_OF_A_KIND);
    let shared = added.iter().map(trail(Reason::Shared)).take(MAX_OF_A_KIND);
    dropped.chain(shared).collect()
}

/// A line's strings that are names rather than sentences, its fields and its constants.
fn tokens(document: &Document, line: usize) -> Vec<&str> {
    let (span, text, outline) = (document.span(line), document.line(line), &document.outline);
    if text.len() > MAX_LINE_BYTES {
        return Vec::new();
    }
    let first = outline.strings.partition_point(|it| it.start < span.start);
    let strings = (outline.strings[first..].iter())
        .take_while(|string| string.end <= span.end)
        .filter(|string| !outline.is_import(string.start))
        .map(|string| &document.text[string.clone()])
        .filter(|string| {
            string
                .chars()
                .all(|c| is_word_char(c) || "-./:=".contains(c))
        })
        .map(|string| {
            (
                string.starts_with("--"),
                string.trim_matches(|c| !is_word_char(c)),
            )
        })
        .filter(|(is_flag, name)| *is_flag || is_distinctive(name) || name.contains(['-', '.']))
        .map(|(_, name)| name);
    let is_state = |(at, name): &(usize, &str)| {
        let is_constant = !name.contains(char::is_lowercase);
        let is_field = |it: Mention| it.qualifier().is_some() || it.before.ends_with('@');
        let mention = Mention::at(text, *at..at + name.len()).filter(|it| !it.is_call());
        is_distinctive(name)
            && mention.is_some_and(|it| is_constant || is_field(it))
            && outline.is_code(span.start + at)
            && !outline.is_import(span.start + at)
    };
    let names = words(text).filter(is_state).map(|(_, name)| name);
    let is_name =
        |it: &&str| (4..=MAX_TOKEN_BYTES).contains(&it.len()) && it.contains(char::is_alphabetic);
    strings.chain(names).filter(is_name).collect()
}
