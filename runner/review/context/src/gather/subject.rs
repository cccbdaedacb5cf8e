//! The names whose meaning a change alters.

use std::collections::BTreeMap;

use super::edit::Edit;
use crate::document::Document;
use crate::language::{ANSIBLE, family};
use crate::outline::{Definition, Kind, Reach};
use crate::paths::{file_name, is_test, module, role, stem};
use crate::words::{listed, words};

/// Longer names are sentences, such as a handler's.
const MAX_NAME_BYTES: usize = 200;
const MAX_OVERLOADS: usize = 30;

/// Ordered by how likely the change is to break code that uses the name, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Added,
    BodyChanged,
    SignatureChanged,
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    Defined(Kind),
    /// A file that others include, or a module that they import.
    File,
    Role,
}

pub struct Subject<'a> {
    pub name: &'a str,
    pub nature: Nature,
    pub effect: Effect,
    /// The file that defines it.
    pub path: &'a str,
    pub owner: Option<&'a str>,
    pub reach: Reach,
    /// The types of its file, each with one that it extends.
    bases: &'a [(String, String)],
}

impl<'a> Subject<'a> {
    /// What its owner extends or implements.
    pub fn own_bases(&self) -> impl Iterator<Item = &'a str> {
        let owner = self.owner;
        let own = self.bases.iter().filter(move |it| Some(&*it.0) == owner);
        own.map(|(_, base)| base.as_str())
    }

    /// Its name, module and owning type. A file that mentions these probably means this subject.
    pub fn search_words(&self) -> impl Iterator<Item = &'a str> {
        [self.name, module(self.path)].into_iter().chain(self.owner)
    }
}

/// Marks as changed what only left one file of the change for another.
pub fn follow_moves(subjects: &mut [Subject], edits: &[Edit]) {
    for subject in subjects
        .iter_mut()
        .filter(|it| it.effect == Effect::Removed)
    {
        let documents = edits.iter().filter_map(|edit| edit.new.as_deref());
        let mut found = documents.flat_map(|document| document.definitions_of(subject.name));
        if found.any(|it| it.owner.as_deref() == subject.owner) {
            subject.effect = Effect::SignatureChanged;
        }
    }
}

pub fn of<'a>(edit: &'a Edit) -> Vec<Subject<'a>> {
    let (old, new) = (edit.old.as_deref(), edit.new.as_deref());
    let mut subjects = BTreeMap::new();
    let sides = [
        (new, &edit.change.added, old, Effect::Added),
        (old, &edit.change.removed, new, Effect::Removed),
    ];
    for (document, lines, other, if_alone) in sides {
        let Some(document) = document else { continue };
        let mut others: BTreeMap<_, Vec<&Definition>> = BTreeMap::new();
        for definition in other.iter().flat_map(|other| &other.outline.definitions) {
            others.entry(key(definition)).or_default().push(definition);
        }
        let mut changed: Vec<_> = lines
            .iter()
            .filter_map(|n| changed_at(document, *n))
            .collect();
        changed.dedup_by_key(|definition| definition.lines);
        for definition in changed {
            let own = signature(document, definition);
            let is_same = |d: &&Definition| other.is_some_and(|other| signature(other, d) == own);
            // The other version may only have been too hard to outline.
            let is_kept = || {
                let head = document.line(definition.signature.first).trim();
                other.map_or(
                    !edit.change.deleted && if_alone == Effect::Removed,
                    |other| {
                        let mut sites = other.sites(&definition.name);
                        definition.owner.is_none()
                            && sites.any(|it| other.line(it.line).trim() == head)
                    },
                )
            };
            let effect = match others.get(&key(definition)) {
                None if is_kept() => Effect::BodyChanged,
                None => if_alone,
                Some(overloads) if overloads.iter().take(MAX_OVERLOADS).any(is_same) => {
                    Effect::BodyChanged
                }
                Some(_) => Effect::SignatureChanged,
            };
            for subject in named_by(definition, effect, edit.path(), &document.outline.bases) {
                let known = subjects.entry((subject.name, subject.owner));
                let effect = subject.effect;
                let known: &mut Subject = known.or_insert(subject);
                known.effect = known.effect.max(effect);
            }
        }
    }
    let mut subjects: Vec<_> = subjects.into_values().chain(whole_file(edit)).collect();
    subjects.retain(|subject| {
        let is_test_case = is_test(subject.path) && subject.name.to_lowercase().starts_with("test");
        (2..=MAX_NAME_BYTES).contains(&subject.name.len()) && !is_test_case
    });
    subjects
}

fn key(definition: &Definition) -> (&str, Option<&str>) {
    (&definition.name, definition.owner.as_deref())
}

/// A signature without its layout and trailing comments.
fn signature(document: &Document, definition: &Definition) -> String {
    let code = |line| {
        let text = document.line(line);
        let comment = text.find(" # ").or(text.find(" // "));
        text[..comment.unwrap_or(text.len())].split_whitespace()
    };
    let joined: String = definition.signature.iter().flat_map(code).collect();
    joined.replace(",)", ")")
}

/// The definition that a line is part of, unless the line is blank or only prose.
fn changed_at(document: &Document, line: usize) -> Option<&Definition> {
    let start = document.span(line).start;
    let text = document.line(line);
    let has_code = words(text).any(|(at, _)| document.outline.is_code(start + at));
    let mut around = document.outline.around(line);
    has_code.then(|| around.find(|found| found.kind != Kind::Block))?
}

/// The names by which other code depends on a definition.
fn named_by<'a>(
    definition: &'a Definition,
    effect: Effect,
    path: &'a str,
    bases: &'a [(String, String)],
) -> Vec<Subject<'a>> {
    let own = Subject {
        name: &definition.name,
        nature: Nature::Defined(definition.kind),
        effect,
        path,
        owner: definition.owner.as_deref(),
        reach: definition.reach,
        bases,
    };
    let Some(owner) = own.owner else {
        return vec![own];
    };
    let of_owner = |kind, effect| Subject {
        name: owner,
        nature: Nature::Defined(kind),
        effect,
        owner: None,
        reach: Reach::Anywhere,
        ..own
    };
    if own.name == owner
        || listed(
            "__init__ __new__ constructor initialize __construct",
            own.name,
        )
    {
        // A type outlives its constructor.
        let effect = effect.clamp(Effect::BodyChanged, Effect::SignatureChanged);
        vec![of_owner(Kind::Function, effect)]
    } else if own.name.starts_with("__") && own.name.ends_with("__") {
        vec![of_owner(Kind::Type, Effect::BodyChanged)]
    } else if definition.kind == Kind::Value && own.reach != Reach::File {
        // Whoever builds or matches on the type must know of a field or a variant.
        vec![of_owner(Kind::Type, Effect::BodyChanged), own]
    } else {
        vec![own]
    }
}

fn whole_file<'a>(edit: &Edit<'a>) -> Vec<Subject<'a>> {
    let (change, path) = (edit.change, edit.path());
    let Some(old_path) = change.old_path.as_deref().or(role(path).map(|_| path)) else {
        return Vec::new();
    };
    let is_gone = change.deleted || old_path != path;
    let subject = |name, nature, is_gone| Subject {
        name,
        nature,
        effect: match is_gone {
            true => Effect::Removed,
            false => Effect::BodyChanged,
        },
        path: old_path,
        owner: None,
        reach: Reach::Anywhere,
        bases: &[],
    };
    let mut subjects = Vec::new();
    if listed("ansible sh", family(old_path)) {
        if stem(old_path) != "main" {
            subjects.push(subject(file_name(old_path), Nature::File, is_gone));
        }
    } else if is_gone && family(old_path) != "go" {
        subjects.push(subject(module(old_path), Nature::File, true));
    }
    if let Some(name) = role(old_path).filter(|_| family(old_path) == ANSIBLE) {
        let is_entry = old_path.contains("/tasks/main.");
        subjects.push(subject(name, Nature::Role, is_gone && is_entry));
    }
    subjects
}
