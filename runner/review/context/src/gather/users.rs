//! Unchanged code that uses what changed, including tests.
//!
//! Names are matched without types, so each file is scored by the signs that it refers to this
//! definition and not to another of the same name.

use std::collections::BTreeMap;
use std::rc::Rc;

use playrunner_git::Entry;

use super::edit::Edit;
use super::pack::{Candidate, Purpose};
use super::subject::{Effect, Nature, Subject};
use crate::document::{Document, Library, Site};
use crate::language::{ANSIBLE, Naming, family};
use crate::outline::{Kind, Lines, Reach, unquoted};
use crate::paths::{
    distance, folder, is_for_another_platform, is_test, module, role, stem, tested_stem,
};
use crate::resolve::{Import, Usage};
use crate::search::{Search, Sighting, Tally};
use crate::words::{is_distinctive, listed, words};

const MAX_OPENED: usize = 240;
const MAX_SITES_PER_FILE: usize = 6;
/// A caller up to this long is shown whole when there is room.
const WHOLE_LINES: usize = 40;
/// The most lines of one call's arguments.
const CALL_LINES: usize = 8;

pub fn of(
    subjects: &[Subject],
    search: &Search,
    most_files: usize,
    edits: &BTreeMap<&str, &Edit>,
    library: &mut Library,
) -> Vec<Candidate> {
    let mut leads = Vec::new();
    for subject in subjects {
        let files = search.near(subject.name, subject.path, most_files);
        let mut files: Vec<_> = files.filter(|(f, _)| can_see(subject, f.path)).collect();
        let crowd = files.len();
        let weigh = |(file, tally)| (likelihood(subject, file, tally, search, crowd), file.path);
        let mut weighed: Vec<(f32, &str)> = files.drain(..).map(weigh).collect();
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Every user of a broken name must be seen. Of another name's, the first few tell enough.
        let crowding = match subject.effect {
            Effect::Removed | Effect::SignatureChanged => 40.0,
            Effect::Added | Effect::BodyChanged => 4.0,
        };
        for (rank, (likelihood, path)) in weighed.into_iter().take(MAX_OPENED).enumerate() {
            let score = urgency(subject) * likelihood / (1.0 + rank as f32 / crowding);
            leads.push((score, subject, path));
        }
    }
    leads.sort_by(|a, b| b.0.total_cmp(&a.0));
    leads.retain(|(score, ..)| *score >= super::pack::LEAST_SCORE);
    let mut candidates = Vec::new();
    for (score, subject, path) in leads.into_iter().take(MAX_OPENED) {
        if let Some(document) = library.open(path) {
            let edit = edits.get(path).copied();
            candidates.extend(in_file(subject, &document, edit, score));
        }
    }
    candidates
}

fn can_see(subject: &Subject, path: &str) -> bool {
    family(path) == family(subject.path)
        && !is_for_another_platform(subject.path, path)
        && match subject.reach {
            Reach::File => path == subject.path,
            Reach::Folder if family(path) == "go" => folder(path) == folder(subject.path),
            Reach::Folder => path.starts_with(folder(subject.path)),
            Reach::Anywhere => true,
        }
}

fn urgency(subject: &Subject) -> f32 {
    match (subject.effect, subject.nature) {
        (Effect::Removed | Effect::SignatureChanged, Nature::Defined(Kind::Type)) => 0.8,
        (Effect::Removed | Effect::SignatureChanged, _) => 0.95,
        (Effect::BodyChanged, Nature::Defined(Kind::Type) | Nature::Role) => 0.35,
        (Effect::BodyChanged, Nature::File) => 0.5,
        (Effect::BodyChanged, _) => 0.6,
        (Effect::Added, _) => 0.25,
    }
}

/// How likely it is that a file means this subject, from what the search saw. `crowd` is how many
/// files use the name.
fn likelihood(
    subject: &Subject,
    file: &Sighting,
    tally: Tally,
    search: &Search,
    crowd: usize,
) -> f32 {
    let mentions = |word| search.tally(file, word).is_some();
    let steps = distance(subject.path, file.path);
    let shares_package = steps == 0 && listed("go java", family(file.path));
    let shares_role = role(file.path).is_some() && role(file.path) == role(subject.path);
    let is_linked = file.path == subject.path
        || shares_role
        || subject.owner.map_or(shares_package, mentions)
        || subject.own_bases().any(|base| base == stem(file.path))
        || subject.owner.is_none() && mentions(module(subject.path));
    let is_rare = crowd <= 8;
    let mut likelihood = match (is_linked, is_distinctive(subject.name) || is_rare) {
        (true, _) => 1.0,
        (false, true) => 0.75,
        (false, false) if shares_package || mentions(module(subject.path)) => 0.5,
        (false, false) => 0.2,
    };
    let is_function = subject.nature == Nature::Defined(Kind::Function);
    if is_function && !tally.called && !listed("sh rb", family(file.path)) {
        likelihood *= if is_distinctive(subject.name) {
            0.8
        } else {
            0.3
        };
    }
    if is_test(file.path) && tested_stem(file.path) != Some(stem(subject.path)) {
        likelihood *= 0.85;
    }
    likelihood / (1.0 + steps as f32 / 50.0)
}

fn in_file(
    subject: &Subject,
    document: &Rc<Document>,
    edit: Option<&Edit>,
    score: f32,
) -> Vec<Candidate> {
    let namesakes: Vec<_> = document.definitions_of(subject.name).collect();
    let is_home = document.path == subject.path;
    let is_shadowed = !is_home
        && namesakes
            .iter()
            .any(|it| it.owner.is_none() && !it.is_declaration);
    let defines = |site: &Site| namesakes.iter().any(|d| d.signature.first == site.line);
    let mut sites: Vec<(f32, Site)> = (document.sites(subject.name))
        .filter(|site| !edit.is_some_and(|edit| edit.shows(Lines::around(site.line, 0))))
        .filter(|site| !(is_home && defines(site)))
        .take(50 * MAX_SITES_PER_FILE)
        .map(|site| {
            (
                fit(subject, document, &site, is_shadowed, defines(&site)),
                site,
            )
        })
        .filter(|(fit, _)| *fit > 0.0)
        .collect();
    sites.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut candidates = Vec::new();
    for (rank, (fit, site)) in sites.iter().take(MAX_SITES_PER_FILE).enumerate() {
        let score = score * fit / (1.0 + 2.0 * rank as f32);
        let routine = document.outline.routine_at(site.line);
        let why = why(subject, document, site, defines(site));
        let mut offer = |lines, score| {
            candidates.push(Candidate::new(document, lines, Purpose::User, score, &why));
        };
        let statement = statement_at(document, site.line);
        offer(statement, score);
        if let Some(relative) = namesakes.iter().find(|it| it.signature.first == site.line) {
            offer(relative.lines.at_most(WHOLE_LINES), 0.9 * score);
            continue;
        }
        let nearby = Lines::new(Lines::around(site.line, 4).first, statement.last + 4);
        match routine {
            Some(routine) if routine.lines.count() <= WHOLE_LINES => {
                offer(nearby.within(routine.lines), 0.45 * score);
                offer(routine.lines, 0.4 * score);
            }
            Some(routine) => offer(nearby.within(routine.lines), 0.45 * score),
            None if document.outline.is_import(site.offset) => {}
            None => offer(nearby, 0.3 * score),
        }
    }
    candidates
}

/// How well one appearance of the name fits the subject, from 0 to 1.
fn fit(
    subject: &Subject,
    document: &Document,
    site: &Site,
    is_shadowed: bool,
    defines: bool,
) -> f32 {
    let (mention, outline) = (site.mention, &document.outline);
    let line = document.line(site.line).trim();
    let is_ansible = family(&document.path) == ANSIBLE;
    let sure_if = |fits| if fits { 1.0 } else { 0.0 };
    let is_whole_name = !mention.before.ends_with('-') && !mention.after.starts_with('-');
    let kind = match subject.nature {
        Nature::Role => return sure_if(names_role(document, site.line, subject.name)),
        Nature::File if is_ansible || document.language.is("shell") => {
            return sure_if(is_whole_name && !line.starts_with('#'));
        }
        Nature::File => {
            return sure_if(outline.is_import(site.offset) || line.contains("require("));
        }
        Nature::Defined(kind) => kind,
    };
    if !outline.is_code(site.offset) {
        // Mocks, registries and `getattr` name things in strings.
        let is_quoted = mention.after.starts_with(['"', '\'']);
        return 0.4 * sure_if(is_quoted && is_distinctive(subject.name));
    }
    if kind == Kind::Handler {
        let ends = mention.after.trim_start().chars().next();
        return sure_if(ends.is_none_or(|next| "\"',]#".contains(next)));
    }
    if is_ansible || document.language.is("shell") {
        return sure_if(is_whole_name && !mention.before.ends_with('.'));
    }
    if outline.is_import(site.offset) {
        return if subject.effect == Effect::Removed {
            0.7
        } else {
            0.4
        };
    }
    let usage = Usage {
        document,
        line: site.line,
        name: subject.name,
        qualifier: mention.qualifier(),
    };
    if defines {
        return kinship(subject, document, site.line);
    }
    let is_rare = is_distinctive(subject.name);
    let by_qualifier = match (subject.owner, usage.qualifier) {
        _ if usage.is_local() => 0.0,
        (None, _) if usage.import(subject.path) == Import::Elsewhere => 0.0,
        (_, Some(word)) if word == module(subject.path) => 1.0,
        (None, None) if is_shadowed => 0.1,
        (None, None) => 1.0,
        (None, Some(_)) if usage.import(subject.path) != Import::Silent => 1.0,
        (None, Some(_)) if is_rare && document.language.naming() != Naming::Global => 0.6,
        (None, Some(_)) => 0.6 * sure_if(kind == Kind::Type),
        (Some(_), None) if kind != Kind::Function && !is_shadowed => sure_if(is_rare).max(0.3),
        (Some(_), None) if is_shadowed || !document.language.has_implicit_receiver() => 0.1,
        (Some(owner), receiver) => match usage.is_member_of(owner) {
            Some(true) => 1.0,
            // It may be reached through an interface, or a type between the two.
            Some(false) => 0.7 * sure_if(is_rare),
            None if receiver.is_none_or(|word| may_hold(subject, word)) => 0.9,
            None if mention.is_call() => 0.6,
            None => 0.25,
        },
    };
    match kind == Kind::Function && !mention.is_call() && !document.language.is("Ruby") {
        true => 0.7 * by_qualifier,
        false => by_qualifier,
    }
}

/// How surely another definition of the name must agree with the subject: as its prototype, an
/// override, the interface that it implements, or another implementation of that.
fn kinship(subject: &Subject, document: &Document, line: usize) -> f32 {
    let mut around = document.outline.around(line);
    let Some(other) = around.find(|found| found.name == subject.name) else {
        return 0.0;
    };
    // A prototype says nothing about a body.
    let is_reshaped = subject.effect >= Effect::SignatureChanged;
    let (Some(own), Some(theirs)) = (subject.owner, other.owner.as_deref()) else {
        return f32::from(other.is_declaration && subject.owner.is_none() && is_reshaped);
    };
    if own == theirs {
        return f32::from(is_reshaped);
    }
    let outline = &document.outline;
    let bases = || subject.own_bases();
    if outline.extends(theirs, own) || bases().any(|base| base == theirs) {
        // Above 1, since a relative is rarer and tells more than a caller.
        1.4
    } else if bases().any(|base| outline.extends(theirs, base)) {
        0.6
    } else {
        // Go's types implement an interface without naming it.
        0.5 * f32::from(is_distinctive(subject.name) && document.language.is("Go"))
    }
}

/// Whether `receiver.member` is likely to be the subject, by the two names alone.
fn may_hold(subject: &Subject, receiver: &str) -> bool {
    let owner = subject.owner.unwrap_or_default().to_lowercase();
    let last = receiver
        .rsplit('_')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    is_distinctive(subject.name)
        || listed("self this cls Self", receiver)
        || last.len() > 2 && (owner.contains(&last) || last.contains(&owner))
}

/// `role: web` or `roles: [web]`; `- web` under `roles:`; `name: acme.web` under `include_role:`.
fn names_role(document: &Document, line: usize, name: &str) -> bool {
    let text = document.line(line);
    let takes_roles =
        |key: &str| words(key).any(|(_, w)| w.contains("role") || w == "dependencies");
    // A list may stand at its key's own indentation.
    let depth = |text: &str| text.find(|c| c != ' ' && c != '-');
    let mut above = (line.saturating_sub(WHOLE_LINES)..line)
        .rev()
        .map(|n| document.line(n));
    let parent = above.find(|t| t.trim_end().ends_with(':') && depth(t) < depth(text));
    let item = text.trim_start_matches([' ', '-']);
    let (key, value) = item.split_once(':').unwrap_or(("name", item));
    let mut values = value.split([',', '[', ']', '{', '}', '=']).map(unquoted);
    (takes_roles(key) || key == "name" && parent.is_some_and(takes_roles))
        && values.any(|value| value.rsplit(['.', '/']).next() == Some(name))
}

/// A line, and those that finish the brackets that it opens.
fn statement_at(document: &Document, line: usize) -> Lines {
    let mut depth = 0;
    let closes = |number: &usize| {
        let text = document.line(*number);
        depth += text.matches('(').count() as isize - text.matches(')').count() as isize;
        depth <= 0
    };
    let last = (line..line + CALL_LINES).find(closes);
    Lines::new(line, last.unwrap_or(line + 2))
}

fn why(subject: &Subject, document: &Document, site: &Site, defines: bool) -> String {
    let verb = match subject.nature {
        _ if defines => "declares or overrides",
        Nature::Role => "uses the role",
        Nature::Defined(Kind::Handler) => "notifies",
        _ if is_test(&document.path) => "tests",
        Nature::Defined(Kind::Function) if site.mention.is_call() => "calls",
        _ => "uses",
    };
    let effect = match (subject.effect, subject.nature) {
        (Effect::Added, _) => "which is new",
        (Effect::SignatureChanged, Nature::Defined(Kind::Function)) => "whose signature changed",
        (Effect::BodyChanged | Effect::SignatureChanged, _) => "which changed",
        (Effect::Removed, _) => "which was removed or renamed",
    };
    format!("{verb} `{}`, {effect}", subject.name)
}

/// Test files, by the stem and the family of the file that they are named after.
pub type Namesakes<'a> = BTreeMap<(&'a str, &'a str), Vec<&'a str>>;

pub fn namesakes<'a>(files: &[&'a Entry]) -> Namesakes<'a> {
    let mut tests = Namesakes::new();
    for path in files.iter().map(|file| file.path.as_str()) {
        if let Some(tested) = tested_stem(path) {
            tests.entry((tested, family(path))).or_default().push(path);
        }
    }
    tests
}

/// The start of each test file that is named after a changed file. Tests that use a changed name
/// score higher, so this matters where they reach it indirectly.
pub fn namesake_tests(
    tests: &Namesakes,
    edits: &BTreeMap<&str, &Edit>,
    library: &mut Library,
) -> Vec<Candidate> {
    let nearest = |path: &&str| {
        let namesakes = tests.get(&(stem(path), family(path)))?.iter();
        let namesakes = namesakes.filter(|test| !edits.contains_key(*test));
        let test = namesakes.min_by_key(|test| distance(path, test))?;
        let document = library.open(test)?;
        let mut definitions = document.outline.definitions.iter();
        let first = definitions.find(|d| matches!(d.kind, Kind::Function | Kind::Block))?;
        let why = format!("the first of the tests named after {path}");
        let lines = first.lines.at_most(WHOLE_LINES);
        Some(Candidate::new(
            &document,
            lines,
            Purpose::User,
            super::pack::LEAST_SCORE,
            &why,
        ))
    };
    edits.keys().filter_map(nearest).collect()
}
