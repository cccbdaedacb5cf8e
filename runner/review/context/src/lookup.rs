//! A symbol's definitions and references, on a model's request.

use playrunner_git::{Entry, Tree};

use crate::document::Library;
use crate::excerpt::{Excerpt, Found};
use crate::outline::{Kind, Lines};
use crate::paths::{is_binary, is_document, is_test, is_vendored};
use crate::search::{Search, Tally};
use crate::words::last_word;

const MAX_SEARCHED_BYTES: u64 = 256 << 20;
const MAX_SYMBOL_BYTES: usize = 200;
const MAX_ANSWER_BYTES: usize = 16_000;
const MAX_OPENED: usize = 100;
/// A long function is cut only when it would fill the whole answer.
const DEFINITION_LINES: usize = 250;
/// Of a type, the start says what it holds. Its members can be asked for by name.
const TYPE_LINES: usize = 60;
/// Of a member of another type than the one that was named.
const NAMESAKE_LINES: usize = 8;
const REFERENCES_PER_FILE: usize = 12;

/// Where `symbol` is defined. `Type.member` and `Type::member` give that type's alone,
/// if it has one. Otherwise it may inherit any of the others.
pub fn definitions(tree: &Tree, symbol: &str) -> Found {
    let (owner, name) = split(symbol);
    let (paths, mut cut) = files_with(tree, name, |tally| tally.may_define);
    let mut library = Library::new(tree);
    let mut excerpts = Vec::new();
    for (path, is_likely) in paths {
        // Parsing is the cost, so files that only seem to use the name are a last resort.
        let is_worth_it = is_likely || excerpts.is_empty();
        let Some(document) = is_worth_it.then(|| library.open(path)).flatten() else {
            continue;
        };
        for definition in document.definitions_of(name).take(MAX_OPENED) {
            let is_other = owner.is_some() && definition.owner.as_deref() != owner;
            let most = match definition.kind {
                _ if is_other && definition.owner.is_some() => NAMESAKE_LINES,
                Kind::Type => TYPE_LINES,
                _ => DEFINITION_LINES,
            };
            let mut bytes = 0;
            let fitting = definition.lines.at_most(most).iter().take_while(|line| {
                bytes += document.shown_line(*line).len() + 1;
                bytes < MAX_ANSWER_BYTES * 3 / 4
            });
            let lines = definition.lines.at_most(fitting.count().max(1));
            let mut why = match &definition.owner {
                Some(owner) => format!("defines `{name}` in `{owner}`"),
                None => format!("defines `{name}`"),
            };
            if lines != definition.lines {
                why += &format!("; cut, it ends at line {}", definition.lines.last);
            }
            excerpts.push((is_other, document.excerpt(lines, why)));
        }
    }
    cut |= library.cut;
    if excerpts.iter().any(|(is_other, _)| !is_other) {
        excerpts.retain(|(is_other, _)| !is_other);
    }
    bounded(excerpts.into_iter().map(|(_, excerpt)| excerpt), cut)
}

/// The lines that name `symbol`, those in code first. Namesakes are not told apart.
pub fn references(tree: &Tree, symbol: &str) -> Found {
    let (_, name) = split(symbol);
    let (paths, mut cut) = files_with(tree, name, |_| true);
    let mut library = Library::new(tree);
    let mut excerpts = Vec::new();
    for document in paths.iter().filter_map(|(path, _)| library.open(path)) {
        let mut sites = document.sites(name);
        for (rank, site) in sites.by_ref().take(REFERENCES_PER_FILE).enumerate() {
            let is_code = document.outline.is_code(site.offset);
            let holder = document
                .outline
                .around(site.line)
                .find(|d| !d.name.is_empty());
            let why = match holder {
                _ if !is_code => "in a comment or a string".to_owned(),
                Some(d) if d.name == name && d.signature.first == site.line => "definition".into(),
                Some(holder) => format!("in `{}`", holder.name),
                None => "at the top level".to_owned(),
            };
            // Every file gets a few lines before any gets more.
            let order = (!is_code, rank / 3);
            excerpts.push((order, document.excerpt(Lines::around(site.line, 0), why)));
        }
        cut |= sites.next().is_some();
    }
    cut |= library.cut;
    excerpts.sort_by_key(|(order, _)| *order);
    bounded(excerpts.into_iter().map(|(_, excerpt)| excerpt), cut)
}

/// The owner and the name in `a.b.name()`. A handler's name, with its spaces, stays whole.
fn split(symbol: &str) -> (Option<&str>, &str) {
    let symbol = symbol.trim().trim_end_matches("()");
    match symbol.rsplit_once("::").or(symbol.rsplit_once('.')) {
        Some((owner, name)) if !symbol.contains(' ') => (Some(last_word(owner)), name),
        _ => (None, symbol),
    }
}

/// The files that mention a name, each with whether it is likely and those first, and whether there may be others.
fn files_with<'a>(
    tree: &'a Tree,
    name: &str,
    is_likely: fn(Tally) -> bool,
) -> (Vec<(&'a str, bool)>, bool) {
    let (true, Ok(entries)) = (name.len() <= MAX_SYMBOL_BYTES, tree.entries()) else {
        return (Vec::new(), true);
    };
    let is_text = |entry: &&Entry| entry.mode.is_file() && !is_binary(&entry.path);
    let mut files: Vec<&Entry> = entries.iter().filter(is_text).collect();
    files.sort_by_cached_key(|entry| is_vendored(&entry.path));
    let search = Search::run(tree, &files, vec![name.to_owned()], MAX_SEARCHED_BYTES);
    let mut found: Vec<_> = search.of(name).collect();
    found.sort_by_cached_key(|(file, tally)| {
        let is_prose = is_document(file.path);
        (
            !is_likely(*tally),
            is_vendored(file.path),
            is_prose,
            is_test(file.path),
        )
    });
    let paths = found
        .iter()
        .take(MAX_OPENED)
        .map(|(file, tally)| (file.path, is_likely(*tally)));
    let unopened = found.get(MAX_OPENED);
    let cut = search.cut || unopened.is_some_and(|(_, tally)| is_likely(*tally));
    (paths.collect(), cut)
}

fn bounded(excerpts: impl Iterator<Item = Excerpt>, cut: bool) -> Found {
    let mut found = Found {
        excerpts: Vec::new(),
        cut,
    };
    let mut room = MAX_ANSWER_BYTES;
    for excerpt in excerpts {
        let size = excerpt.path.len() + excerpt.why.len() + excerpt.text.len() + 12;
        match room.checked_sub(size) {
            Some(left) => {
                room = left;
                found.excerpts.push(excerpt);
            }
            None => found.cut = true,
        }
    }
    found
}
