//! Which definition a name means, from its file's imports, its scope and its receiver.
//!
//! No type checker runs, so each answer is a likelihood from 0 to 1. Zero is a namesake.

use crate::document::Document;
use crate::language::{ANSIBLE, Naming, family};
use crate::outline::{Definition, Kind, Reach};
use crate::paths::{distance, folder, is_for_another_platform, module, role};
use crate::words::{is_distinctive, last_word, listed, words};

const SELF: &str = "self this cls Self static super base parent";
/// How many of a receiver's appearances are read for its type.
const MAX_DECLARATIONS: usize = 40;

/// A name, where it is used.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub document: &'a Document,
    pub line: usize,
    pub name: &'a str,
    pub qualifier: Option<&'a str>,
}

/// What a file's imports say about where a name comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Import {
    /// Nothing.
    Silent,
    ThatFile,
    /// A package that holds the file, and may pass its names on.
    ItsPackage,
    Elsewhere,
}

impl Usage<'_> {
    /// Whether it is a parameter or a variable of the function that it is in.
    pub fn is_local(&self) -> bool {
        let (document, outline) = (self.document, &self.document.outline);
        let is_parameter = |routine: &Definition| {
            let mut lines = routine.signature.at_most(20).iter();
            routine.name != self.name
                && self.name.starts_with(char::is_lowercase)
                && lines.any(|line| words(document.line(line)).any(|(_, word)| word == self.name))
        };
        let is_variable = |routine: &Definition| {
            let first = (outline.locals).partition_point(|it| it.0 < routine.lines.first);
            let mut earlier = outline.locals[first..]
                .iter()
                .take_while(|it| it.0 <= self.line);
            earlier.any(|(_, local)| local == self.name)
        };
        let mut routines = outline.around(self.line);
        self.qualifier.is_none()
            && !document.language.is("shell")
            && family(&document.path) != ANSIBLE
            && routines.any(|it| {
                matches!(it.kind, Kind::Function | Kind::Block)
                    && (is_parameter(it) || is_variable(it))
            })
    }

    /// Where the imports say that the name, or its qualifier, comes from.
    pub fn import(&self, path: &str) -> Import {
        let document = self.document;
        let bound = self.qualifier.unwrap_or(self.name);
        let statements = document.outline.imports.iter();
        let statements = statements.map(|span| &document.text[span.clone()]);
        let mut naming = statements.filter(|text| words(text).any(|(_, word)| word == bound));
        let judge = |statement: &str| {
            // The name itself says nothing about its source, unless a file is named after it.
            let source = words(statement).filter(|(_, word)| *word != bound);
            let parts = Vec::from_iter(source.flat_map(|(_, word)| word.split('_')));
            let names = |name: &str| {
                let mut wanted = name.split(|c: char| !c.is_alphanumeric());
                name == bound || wanted.all(|part| part.is_empty() || parts.contains(&part))
            };
            let is_relative = ["crate::", "super::", "self::", "from .", "'.", "\"."];
            let mut packages = folder(path).split_terminator('/');
            if names(module(path)) {
                Import::ThatFile
            } else if packages.any(|package| !listed("src lib", package) && names(package))
                || is_relative.iter().any(|mark| statement.contains(mark))
            {
                Import::ItsPackage
            } else {
                Import::Elsewhere
            }
        };
        match naming.next().map(judge) {
            None => Import::Silent,
            // The first statement may only share the word, as a module's name.
            Some(first) if first != Import::ThatFile => naming.next().map_or(first, judge),
            Some(first) => first,
        }
    }

    /// How likely it is that the file at `path` holds its definition, before that file is read.
    pub fn likelihood_of_file(&self, path: &str) -> f32 {
        let user = self.document;
        let steps = distance(&user.path, path);
        let naming = user.language.naming();
        let is_own = self.qualifier.is_none_or(|word| listed(SELF, word));
        let is_named = || user.has_word(module(path));
        let likelihood = match self.import(path) {
            _ if is_for_another_platform(&user.path, path) => 0.0,
            _ if path == user.path => 0.9 + 0.1 * f32::from(is_own),
            Import::ThatFile => 1.0,
            Import::ItsPackage => 0.7,
            Import::Elsewhere => 0.0,
            Import::Silent if self.qualifier == Some(module(path)) => 1.0,
            Import::Silent if naming == Naming::ByFolder && steps == 0 => 0.9,
            Import::Silent if role(path).is_some() && role(path) == role(&user.path) => 0.9,
            Import::Silent if is_named() => 0.8,
            Import::Silent if is_distinctive(self.name) || family(path) == ANSIBLE => 0.6,
            Import::Silent if self.qualifier.is_some() || naming == Naming::Global => 0.3,
            Import::Silent => 0.0,
        };
        likelihood / (1.0 + steps as f32 / 100.0)
    }

    /// How well it fits a definition of the same name in the file at `path`.
    pub fn fit(&self, definition: &Definition, path: &str) -> f32 {
        let user = self.document;
        let is_visible = match definition.reach {
            Reach::File => path == user.path,
            Reach::Folder => user.path.starts_with(folder(path)),
            Reach::Anywhere => true,
        };
        let by_rarity = if is_distinctive(self.name) { 0.8 } else { 0.0 };
        match (definition.owner.as_deref(), self.qualifier) {
            _ if !is_visible => 0.0,
            (None, None) => 1.0,
            (None, Some(word)) if word == module(path) => 1.0,
            (None, Some(_)) if self.import(path) != Import::Silent => 1.0,
            // Java and its kin reach a nested type, and C an enumerator, by its bare name.
            (None, Some(_)) => by_rarity * f32::from(definition.kind == Kind::Type),
            (Some(_), None) if self.name.starts_with(char::is_uppercase) && by_rarity > 0.0 => 0.9,
            (Some(_), None) if !user.language.has_implicit_receiver() => 0.0,
            (Some(owner), _) => match self.is_member_of(owner) {
                Some(true) => 1.0,
                // It may still be inherited, through a type that this file does not name.
                Some(false) => by_rarity / 2.0,
                None if user.has_word(owner) => 0.7_f32.max(by_rarity),
                None => by_rarity,
            },
        }
    }

    /// Whether its receiver is an `owner`, where the file says what the receiver is.
    pub fn is_member_of(&self, owner: &str) -> Option<bool> {
        let outline = &self.document.outline;
        let is_one = |kind: &str| kind == owner || outline.extends(kind, owner);
        match self.qualifier.filter(|word| !listed(SELF, word)) {
            None => {
                let mut around = outline.around(self.line);
                around.find_map(|found| found.owner.as_deref()).map(is_one)
            }
            Some(receiver) if receiver == owner => Some(true),
            Some("") => None,
            Some(receiver) => {
                let types = self.types_of(receiver);
                (!types.is_empty()).then(|| types.into_iter().any(is_one))
            }
        }
    }

    /// The types that a variable is declared with, or built from: those in its function, if any.
    fn types_of<'a>(&'a self, variable: &'a str) -> Vec<&'a str> {
        let routine = self.document.outline.routine_at(self.line);
        let (mut near, mut far) = (Vec::new(), Vec::new());
        let lines = routine.map(|it| it.lines);
        let sites = self.document.sites(variable);
        let inside = sites.filter(|site| lines.is_some_and(|it| it.contains(site.line)));
        let everywhere = self.document.sites(variable).take(MAX_DECLARATIONS);
        for (sites, types) in [
            (Vec::from_iter(inside.take(MAX_DECLARATIONS)), &mut near),
            (Vec::from_iter(everywhere), &mut far),
        ] {
            for site in sites
                .iter()
                .filter(|it| self.document.outline.is_code(it.offset))
            {
                types.extend(declared_types(site.mention.before, site.mention.after));
            }
        }
        if near.is_empty() { far } else { near }
    }
}

/// The types in `Type name`, `struct type *name`, `name: Type`, `name *pkg.Type` and
/// `name = new Type(`, given the text on each side of the name.
fn declared_types<'a>(before: &'a str, after: &'a str) -> Vec<&'a str> {
    let is_type = |word: &&str| word.starts_with(char::is_uppercase) && word.len() > 1;
    let written = before.trim_end_matches(['*', '&', '$', '?', ' ']);
    let previous = last_word(written);
    let is_struct = written[..written.len() - previous.len()].ends_with("struct ");
    if written.len() < before.len() && (is_struct || is_type(&previous)) {
        return vec![previous];
    }
    let rest = after.trim_start_matches([' ', ':', '=', '*', '&']);
    let is_declared = rest.len() < after.len() && !after.trim_start().starts_with("==");
    let rest = rest.split(['(', ')', '{', ',', ';', '=']).next();
    let named = words(rest.filter(|_| is_declared).unwrap_or_default());
    let named = named.map(|(_, word)| word).filter(is_type);
    named
        .map(|word| word.strip_prefix("New").unwrap_or(word))
        .collect()
}
