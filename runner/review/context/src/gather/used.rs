//! The definitions that changed lines use.

use std::collections::{BTreeMap, BTreeSet};

use super::edit::Edit;
use super::pack::{Candidate, Purpose};
use crate::document::{Document, Library, MAX_LINE_BYTES};
use crate::language::{ANSIBLE, Language, family};
use crate::outline::{Definition, Kind, Lines, Reach, unquoted};
use crate::paths::{distance, folder, is_test, module, role};
use crate::search::Search;
use crate::words::{Mention, is_distinctive, listed, words};

/// Keywords and standard names, which every file has.
const EVERYWHERE: &str = "for while match switch catch return func function pub super self Self this \
    None True False Some Err Result Option Vec Box String Object List Map Set Error Exception \
    Override Promise len str int bool list dict set print range make append new format assert \
    isinstance not and item default then else done echo local true false defined";
const MAX_NAMES_PER_FILE: usize = 100;
const FILES_PER_NAME: usize = 2;
const HEAD_LINES: usize = 12;
const WHOLE_LINES: usize = 60;

pub struct Used<'a> {
    pub name: &'a str,
    pub is_call: bool,
    qualifier: Option<&'a str>,
    user: &'a Document,
}

pub fn names<'a>(edit: &'a Edit) -> Vec<Used<'a>> {
    let Some(user) = edit.new.as_deref() else {
        return Vec::new();
    };
    let is_ansible = family(&user.path) == ANSIBLE;
    let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
    for &line in &edit.change.added {
        let (start, text) = (user.span(line).start, user.line(line));
        if text.len() > MAX_LINE_BYTES || names.len() >= MAX_NAMES_PER_FILE {
            continue;
        }
        let is_defined_here = |name| {
            let mut around = user.outline.around(line).take(2);
            around.any(|found| found.name == name && found.signature.first == line)
        };
        let handler = is_ansible.then(|| notified(user, line)).flatten();
        let in_text = words(text).filter_map(|(at, name)| {
            let mention = Mention::at(text, at..at + name.len())?;
            let is_notable = match user.language {
                _ if is_ansible => is_variable(mention),
                Language::Shell => mention.before.trim().is_empty() || is_distinctive(name),
                _ => mention.is_call() || name.starts_with(char::is_uppercase),
            };
            let outline = &user.outline;
            (is_notable
                && !is_defined_here(name)
                && outline.is_code(start + at)
                && !outline.is_import(start + at))
            .then(|| (name, mention.is_call(), mention.qualifier()))
        });
        for (name, is_call, qualifier) in
            handler.map(|h| (h, true, None)).into_iter().chain(in_text)
        {
            if name.len() > 2 && !listed(EVERYWHERE, name) && seen.insert(name) {
                names.push(Used {
                    name,
                    is_call,
                    qualifier,
                    user,
                });
            }
        }
    }
    names
}

/// Whether a word stands in a Jinja expression or a condition, and is no attribute or filter.
fn is_variable(mention: Mention) -> bool {
    let before = mention.before.trim();
    let opened = before.rfind("{{").max(before.rfind("{%"));
    let is_condition = ["when:", "until:", "that:"]
        .iter()
        .any(|k| before.contains(k));
    (opened > before.rfind("}}").max(before.rfind("%}")) || is_condition || before == "-")
        && !before.ends_with(['.', '|'])
        && !mention.after.starts_with(':')
}

/// The handler that a line names, after `notify:` or in the list under it.
fn notified(document: &Document, line: usize) -> Option<&str> {
    let text = |line| document.line(line).trim();
    if let Some(name) = text(line).strip_prefix("notify:") {
        return Some(unquoted(name));
    }
    let name = text(line).strip_prefix("- ")?;
    let mut above = (line.saturating_sub(10)..line).rev().map(text);
    (above.find(|text| !text.starts_with("- "))? == "notify:").then(|| unquoted(name))
}

pub fn definitions(
    used: &[Used],
    search: &Search,
    most_files: usize,
    edits: &BTreeMap<&str, &Edit>,
    library: &mut Library,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut vocabularies: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for used in used {
        let user = used.user;
        let vocabulary = vocabularies.entry(&user.path);
        let vocabulary = vocabulary.or_insert_with(|| words(&user.text).map(|(_, w)| w).collect());
        let mut files: Vec<(f32, &str)> = (search.definers_near(used.name, &user.path, most_files))
            .filter(|file| family(file.path) == family(&user.path))
            .filter(|file| !is_test(file.path) || is_test(&user.path))
            .map(|file| (closeness(used, file.path, vocabulary), file.path))
            .filter(|(closeness, _)| *closeness > 0.0)
            .collect();
        files.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut offered = 0;
        for (closeness, path) in files.into_iter().take(3 * FILES_PER_NAME) {
            let Some(document) = library.open(path) else {
                continue;
            };
            let mut found = document.definitions_of(used.name);
            let Some(definition) = found.find(|d| is_meant(used, d, path, vocabulary)) else {
                continue;
            };
            let head = Lines::new(
                definition.lines.first,
                definition.signature.last + HEAD_LINES,
            );
            let whole = definition.lines.at_most(WHOLE_LINES);
            let score = closeness * if used.is_call { 0.65 } else { 0.5 };
            let why = format!("defines `{}`, which a changed line uses", used.name);
            let rest = if definition.kind == Kind::Type {
                0.2
            } else {
                0.5
            };
            for (lines, score) in [(head.within(whole), score), (whole, rest * score)] {
                if !edits.get(path).is_some_and(|edit| edit.shows(lines)) {
                    let purpose = Purpose::Definition;
                    candidates.push(Candidate::new(&document, lines, purpose, score, &why));
                }
            }
            offered += 1;
            // In Ansible, a second definition overrides the first.
            if offered == FILES_PER_NAME || closeness > 0.8 && family(path) != ANSIBLE {
                break;
            }
        }
    }
    candidates
}

/// How likely it is that this use of the name refers to the definition in `path`.
fn closeness(used: &Used, path: &str, vocabulary: &BTreeSet<&str>) -> f32 {
    let user = used.user.path.as_str();
    let steps = distance(user, path);
    let is_own = used
        .qualifier
        .is_none_or(|word| listed("self this cls Self", word));
    let likelihood = if path == user && is_own || used.qualifier == Some(module(path)) {
        1.0
    } else if path == user
        || steps == 0 && listed("go java", family(path))
        || role(path).is_some() && role(path) == role(user)
    {
        0.9
    } else if words(module(path)).all(|(_, word)| vocabulary.contains(word)) {
        0.85
    } else if is_distinctive(used.name) || family(path) == ANSIBLE {
        0.6
    } else {
        0.0
    };
    likelihood / (1.0 + steps as f32 / 100.0)
}

fn is_meant(used: &Used, definition: &Definition, path: &str, vocabulary: &BTreeSet<&str>) -> bool {
    let user = used.user;
    let is_visible = match definition.reach {
        Reach::File => path == user.path,
        Reach::Folder => user.path.starts_with(folder(path)),
        Reach::Anywhere => true,
    };
    is_visible
        && match (&definition.owner, used.qualifier) {
            (Some(_), None) => listed("java c", family(path)),
            (Some(owner), Some(_)) => is_distinctive(used.name) || vocabulary.contains(&**owner),
            (None, Some(word)) => word == module(path) || is_distinctive(used.name),
            (None, None) => true,
        }
}
