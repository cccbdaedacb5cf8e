//! The definitions that changed lines use.

use std::collections::{BTreeMap, BTreeSet};

use super::edit::Edit;
use super::pack::{Candidate, Purpose};
use crate::document::{Document, Library, MAX_LINE_BYTES};
use crate::language::{ANSIBLE, family};
use crate::outline::{Kind, Lines, unquoted};
use crate::paths::is_test;
use crate::resolve::Usage;
use crate::search::Search;
use crate::words::{Mention, is_distinctive, words};

const MAX_NAMES_PER_FILE: usize = 100;
/// How many of the nearest files that may define a name are weighed, and how many are read.
const WEIGHED_PER_NAME: usize = 200;
const OPENED_PER_NAME: usize = 6;
const HEAD_LINES: usize = 12;
const WHOLE_LINES: usize = 90;
const LEAST_LIKELIHOOD: f32 = 0.25;
const SURE: f32 = 0.75;

pub struct Used<'a> {
    pub usage: Usage<'a>,
    pub is_call: bool,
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
            // A shell's commands and Ruby's methods are called without brackets.
            let is_call = mention.is_call()
                || user.language.is("shell") && mention.before.trim().is_empty()
                || user.language.is("Ruby") && !mention.before.ends_with([':', '@']);
            let is_notable = match is_ansible {
                true => is_variable(mention),
                false => is_call || name.starts_with(char::is_uppercase) || is_distinctive(name),
            };
            let outline = &user.outline;
            (is_notable
                && !is_defined_here(name)
                && outline.is_code(start + at)
                && !outline.is_import(start + at))
            .then(|| (name, is_call, mention.qualifier()))
        });
        for (name, is_call, qualifier) in
            handler.map(|h| (h, true, None)).into_iter().chain(in_text)
        {
            let usage = Usage {
                document: user,
                line,
                name,
                qualifier,
            };
            let is_member = qualifier.is_some_and(|word| word != "std");
            if name.len() > 2
                && seen.insert((name, qualifier))
                && (is_member || !user.language.reserves(name))
                && !usage.is_local()
            {
                names.push(Used { usage, is_call });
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
    edits: &BTreeMap<&str, &Edit>,
    library: &mut Library,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for &Used { usage, is_call } in used {
        let user = usage.document;
        let mut files: Vec<(f32, &str)> = search
            .definers_near(usage.name, &user.path, WEIGHED_PER_NAME)
            .filter(|file| family(file.path) == family(&user.path))
            .filter(|file| !is_test(file.path) || is_test(&user.path))
            .map(|file| (usage.likelihood_of_file(file.path), file.path))
            .filter(|(likelihood, _)| *likelihood >= LEAST_LIKELIHOOD)
            .collect();
        files.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Of a name that many files define, only a receiver or an import can say which is meant.
        let least = match files.len() > OPENED_PER_NAME && family(&user.path) != ANSIBLE {
            true => SURE,
            false => LEAST_LIKELIHOOD,
        };

        // In Ansible, a second definition overrides the first.
        let wanted = if family(&user.path) == ANSIBLE { 2 } else { 1 };
        let mut meant = Vec::new();
        for (likelihood, path) in files.into_iter().take(OPENED_PER_NAME) {
            let Some(document) = library.open(path) else {
                continue;
            };
            for definition in document.definitions_of(usage.name).take(OPENED_PER_NAME) {
                let by_body = if definition.is_declaration { 0.5 } else { 1.0 };
                let fit = likelihood * usage.fit(definition, path) * by_body;
                meant.push((fit, document.clone(), definition.clone()));
            }
            if meant.iter().filter(|it| it.0 >= SURE).count() >= wanted {
                break;
            }
        }
        meant.retain(|(fit, ..)| *fit >= least);
        meant.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (fit, document, definition) in meant.into_iter().take(wanted) {
            // A test's helpers say little about the change.
            let by_role = if is_test(&user.path) { 0.3 } else { 1.0 };
            let score = fit * by_role * if is_call { 0.7 } else { 0.45 };
            let all = definition.lines;
            let head = Lines::new(all.first, definition.signature.last + HEAD_LINES).within(all);
            let rest = match definition.kind {
                Kind::Type => 0.2,
                _ => 0.95,
            };
            for (lines, score) in [
                (all.at_most(WHOLE_LINES), rest * score),
                (head, score * 0.6),
            ] {
                let mut why = format!("defines `{}`, which a changed line uses", usage.name);
                if lines != all {
                    why += &format!("; it ends at line {}", all.last);
                }
                if !edits
                    .get(&*document.path)
                    .is_some_and(|edit| edit.shows(lines))
                {
                    let purpose = Purpose::Definition;
                    candidates.push(Candidate::new(&document, lines, purpose, score, &why));
                }
            }
        }
    }
    candidates
}
