//! Built-in review rules and secret masking, with no model and no I/O.

mod actions;
mod conflicts;
mod grade;
mod hidden;
mod hit;
mod mask;
mod role;
mod secrets;
mod source;
mod wide;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

pub use grade::{Lens, Severity, UnknownSeverity};
pub use hit::{Hit, Rule};
pub use mask::{Masker, REDACTED, secrets_in};
pub use role::is_build_text;

use hit::Match;
use role::Role;
use source::Source;

/// In a comment on a hit's line, or alone in a comment just above it, this marks it as intended.
pub const ALLOW_MARKER: &str = "playrunner:allow";
/// The most hits of one rule in one file. The most severe are kept.
pub const MAX_HITS: usize = 100;

/// What the rules find on the added lines of one file, in line order.
///
/// `text` is the whole new file, and `added` says whether a line, counted from 1, is new.
pub fn scan(path: &str, text: &str, added: impl Fn(usize) -> bool) -> Vec<Hit> {
    let source = Source::new(path, text);
    let mut matches: Vec<Match> = secrets::check(&source)
        .chain(hidden::check(&source))
        .chain(conflicts::check(&source))
        .chain(actions::check(&source))
        .filter(|found| source.lines_of(&found.span).any(&added))
        .collect();
    matches.sort_by_key(|found| Reverse(found.severity));
    // Capped for each rule, and apart for hits with an allow marker, so that hits which the caller
    // excuses cannot crowd out the others.
    let mut counts = HashMap::new();
    matches.retain(|found| {
        let group = (found.rule.id(), source.allows(found));
        *counts.entry(group).and_modify(|n| *n += 1).or_insert(1) <= MAX_HITS
    });
    matches.sort_by_key(|found| found.span.start);
    let mut hits: Vec<Hit> = matches.into_iter().map(|found| source.hit(found)).collect();
    // Forges show one of each fingerprint, so a line that is repeated needs another.
    let mut taken = HashSet::new();
    for hit in &mut hits {
        while !taken.insert(hit.fingerprint.clone()) {
            hit.fingerprint = playrunner_files::sha256_hex(&hit.fingerprint)[..16].into();
        }
    }
    hits
}

/// Whether text that passed at `old` may be a hit at `new`.
pub fn is_stricter_after_move(old: &str, new: &str) -> bool {
    ![Role::Code, Role::of(new)].contains(&Role::of(old))
        || (secrets::holds_passwords(new) && !secrets::holds_passwords(old))
        || (actions::is_run_by_forge(new) && !actions::is_run_by_forge(old))
}

/// The hit for a file that used to parse and now does not, at `line`.
pub fn syntax_hit(path: &str, text: &str, line: usize) -> Hit {
    let source = Source::new(path, text);
    source.hit(Match {
        rule: Rule::Syntax,
        // Test data and samples are broken or partial on purpose.
        severity: match source.role {
            Role::Fixture | Role::Prose => Severity::Minor,
            _ => Severity::Major,
        },
        span: source.line_span(line),
        description: "This change leaves the file with a syntax error, at or near this line."
            .into(),
        fix: "Correct the syntax, so that the file can be loaded.",
        identity: String::new(),
    })
}

#[cfg(test)]
mod tests;
