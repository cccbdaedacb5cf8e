//! What an unfinished merge leaves behind.

use crate::hit::{Match, Rule, Severity};
use crate::role::Role;
use crate::source::Source;

/// One match for each conflict, and for each marker whose partner was deleted. A line of `=`
/// alone is also a heading's underline, so it never counts.
pub(crate) fn check(source: &Source) -> Vec<Match> {
    let mut matches: Vec<Match> = Vec::new();
    let (mut offset, mut is_open, mut is_fenced) = (0, false, false);
    for line in source.text.split_inclusive('\n') {
        let start = offset;
        offset += line.len();
        let line = line.trim_end();
        is_fenced ^= line.starts_with("```") && !is_open;
        let Some((marker @ ("<<<<<<<" | ">>>>>>>" | "|||||||"), label)) = line.split_at_checked(7)
        else {
            continue;
        };
        if !is_label(label) {
            continue;
        }
        let end = start + line.len();
        match matches.last_mut() {
            Some(open) if is_open && marker != "<<<<<<<" => open.span.end = end,
            _ => matches.push(Match {
                rule: Rule::ConflictMarker,
                // Manuals and test data show conflicts on purpose.
                severity: match source.role {
                    Role::Fixture => Severity::Minor,
                    Role::Prose if is_fenced => Severity::Minor,
                    _ => Severity::Major,
                },
                span: start..end,
                description: "A merge conflict marker is left in the file.".into(),
                fix: "Resolve the conflict and delete its markers.",
                identity: String::new(),
            }),
        }
        is_open = marker != ">>>>>>>";
    }
    matches
}

/// Git follows a marker with a space and a name. Coding agents' edit blocks borrow the shape.
fn is_label(label: &str) -> bool {
    label.strip_prefix(' ').is_some_and(|name| {
        !["SEARCH", "REPLACE"].iter().any(|w| name.starts_with(w))
            && !name.ends_with(['<', '>', '|'])
    })
}
