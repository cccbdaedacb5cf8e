//! The built-in rules' hits, as findings.

use std::cell::LazyCell;

use playrunner_rules::{self as rules, Hit, Rule};

use super::TrustedConfig;
use super::file::Loaded;
use crate::ground::code_around;
use crate::{Confidence, Finding, Kind, Source, Sources};
use playrunner_text::one_line;

/// A hit that is excused comes with its `reason`.
pub(super) fn scan(
    file: &Loaded,
    kind: Kind,
    config: &TrustedConfig,
    sources: &Sources,
) -> Vec<Finding> {
    let hits = hits(file, sources);
    if hits.is_empty() {
        return Vec::new();
    }
    let path = file.change.path();
    let shown = if file.opaque {
        String::new()
    } else {
        sources.clean_file(path, &file.new)
    };
    let lines: Vec<&str> = shown.lines().collect();
    let finding = |hit: Hit| Finding {
        reason: if config.allows(path, hit.rule.id(), &hit.fingerprint) {
            Some("allowed by .playrunner.yml".to_owned())
        } else {
            (hit.allowed_inline && kind.allows_inline_markers())
                .then(|| format!("allowed by an inline {} marker", rules::ALLOW_MARKER))
        },
        lens: hit.rule.lens(),
        severity: hit.severity,
        confidence: Confidence::High,
        file: one_line(path),
        start_line: hit.start_line,
        line: hit.line,
        code: code_around(&lines, hit.start_line, hit.line),
        description: sources.clean(&hit.description),
        evidence: sources.clean(&hit.evidence),
        fix: sources.clean(&hit.fix),
        source: Source::Rules,
        rule_id: Some(hit.rule.id().to_owned()),
        grounded: true,
        fingerprint: hit.fingerprint,
        ..Finding::default()
    };
    hits.into_iter().map(finding).collect()
}

fn hits(file: &Loaded, sources: &Sources) -> Vec<Hit> {
    let path = file.change.path();
    if file.opaque {
        // Only secrets are reported: random bytes can form invisible characters, but not a token.
        let old = LazyCell::new(|| rules::scan(path, &file.old, |_| true));
        let is_new_secret = |hit: &Hit| {
            hit.rule == Rule::Secret && old.iter().all(|known| known.fingerprint != hit.fingerprint)
        };
        return rules::scan(path, &file.new, |_| true)
            .into_iter()
            .filter(is_new_secret)
            .collect();
    }
    let added: Vec<usize> = file.added_lines().map(|line| line.new).collect();
    let mut hits = rules::scan(path, &file.new, |line| added.binary_search(&line).is_ok());
    let in_conflict = hits.iter().any(|hit| hit.rule == Rule::ConflictMarker);
    if file.omission.is_none()
        && !in_conflict
        && file
            .change
            .after()
            .is_some_and(|entry| entry.mode.is_file())
    {
        let old = file.change.before().map(|_| file.old.as_str());
        hits.extend(
            playrunner_context::new_syntax_error(path, old, &file.new)
                .filter(|_| playrunner_context::is_utf8(&sources.head, path))
                .map(|line| rules::syntax_hit(path, &file.new, line)),
        );
    }
    hits
}
