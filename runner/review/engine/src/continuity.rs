//! Matches findings from one review to the next. No model is asked, so it is free and repeatable.

use std::collections::BTreeSet;

use playrunner_files::sha256_hex;
use playrunner_git::{LineKind, Tree, hunks};

use crate::ground::{MAX_CODE_LINES, code_around};
use crate::merge::Topic;
use crate::sources::MAX_FILE_BYTES;
use crate::{ContinuityStatus, Finding, Side, Source, Sources};
use playrunner_text::squeezed;

/// A defect whose lines were edited is taken for the same one if it moved no further than this.
const NEARBY_LINES: usize = 30;
/// Limits on the search for a lost quote: lines around its last known place, and fingerprints tried
/// for each candidate.
const MAX_SEARCHED_LINES: usize = 2000;
const MAX_NAMESAKES: usize = 3;

/// The flagged lines, whichever part of them the model chose to quote.
fn flagged_code(finding: &Finding) -> String {
    let lines = finding
        .code
        .iter()
        .filter(|code| (finding.start_line..=finding.line).contains(&code.line));
    Some(lines.map(|code| squeezed(&code.text)).collect::<String>())
        .filter(|code| !code.is_empty())
        .unwrap_or_else(|| squeezed(&finding.evidence))
}

/// The fingerprints that a finding may take. There are several, to tell apart two defects on one
/// line, or one snippet at two places.
fn fingerprints(finding: &Finding) -> impl Iterator<Item = String> + use<> {
    let content = format!(
        "{}\n{}\n{}",
        finding.file,
        finding.lens,
        flagged_code(finding)
    );
    (0..).map(move |count| sha256_hex(format!("{content}\n{count}"))[..16].to_owned())
}

/// Gives a finding whose quote was lost the lines that its fingerprint was made from, if its file
/// still has them.
pub(crate) fn quote_again(finding: &mut Finding, sources: &Sources) {
    if !finding.evidence.is_empty() {
        return;
    }
    let Ok(Some(text)) = sources.raw(Side::New, &finding.file) else {
        return;
    };
    let text = sources.clean_file(&finding.file, &text);
    let lines: Vec<&str> = text.lines().collect();
    let mut starts =
        Vec::from_iter((1..=lines.len()).filter(|at| !lines[at - 1].trim().is_empty()));
    starts.sort_by_key(|at| at.abs_diff(finding.line));
    let mut guess = finding.clone();
    for first in starts.into_iter().take(MAX_SEARCHED_LINES) {
        for last in (first..=lines.len()).take(MAX_CODE_LINES) {
            (guess.start_line, guess.line, guess.code) =
                (first, last, code_around(&lines, first, last));
            if fingerprints(&guess)
                .take(MAX_NAMESAKES)
                .any(|name| name == finding.fingerprint)
            {
                guess.evidence = lines[first - 1..last].join("\n");
                *finding = guess;
                return;
            }
        }
    }
}

/// Restores the severity of an earlier blocker that is reported again as milder. Only the verifier
/// may lower it.
pub(crate) fn keep_blockers(findings: &mut [Finding], earlier: &[Finding]) {
    let is_mild = |finding: &&mut Finding| finding.source.is_model() && !finding.severity.blocks();
    for finding in findings.iter_mut().filter(is_mild) {
        let blocker = earlier
            .iter()
            .find(|old| old.fingerprint == finding.fingerprint && old.blocks());
        finding.severity = blocker.map_or(finding.severity, |old| old.severity);
    }
}

/// How far apart two findings are, if they are the same defect.
fn distance(finding: &Finding, earlier: &Finding) -> Option<(bool, usize)> {
    if finding.source == Source::Checks {
        return (finding.fingerprint == earlier.fingerprint).then_some((false, 0));
    }
    if finding.file != earlier.file || finding.rule_id != earlier.rule_id {
        return None;
    }
    if finding.source == Source::Rules {
        return (finding.fingerprint == earlier.fingerprint).then_some((false, 0));
    }
    let same_code = flagged_code(finding) == flagged_code(earlier)
        || squeezed(&finding.evidence) == squeezed(&earlier.evidence);
    let lines_apart = finding.line.abs_diff(earlier.line);
    // A model words one defect differently each time, so the same lens on the same code counts as a
    // match. It could still be another defect, so that is not enough where a worse finding would
    // inherit a dismissal, or a milder one would replace a blocker.
    let loses_nothing = if earlier.dismissed {
        Some(finding.severity) <= earlier.original_severity.max(Some(earlier.severity))
    } else {
        finding.severity.blocks() || !earlier.severity.blocks()
    };
    let same = (same_code && finding.lens == earlier.lens && loses_nothing)
        || ((same_code || lines_apart <= NEARBY_LINES)
            && Topic::of(&finding.description).matches(&Topic::of(&earlier.description)));
    same.then_some((!same_code, lines_apart))
}

/// Returns `placed`, the earlier finding's location in the new revision. If its lines were removed
/// and `placed` is only a copy that already existed, returns it ungrounded instead.
pub(crate) fn followed(earlier: Finding, placed: Finding, then: &Tree, now: &Tree) -> Finding {
    let text = |tree: &Tree, path| Some(tree.read(path, MAX_FILE_BYTES).ok()??.text().into_owned());
    let moved = placed.grounded
        && placed.line != earlier.line
        && (earlier.side, placed.side) == (Side::New, Side::New);
    let texts = moved.then(|| text(then, &earlier.file).zip(text(now, &placed.file)));
    let Some((old, new)) = texts.flatten() else {
        return placed;
    };
    let (mut removed, mut added) = (false, false);
    for line in hunks(&old, &new, 0).iter().flat_map(|hunk| &hunk.lines) {
        let holds = |finding: &Finding, at| (finding.start_line..=finding.line).contains(&at);
        removed |= line.kind == LineKind::Removed && holds(&earlier, line.old);
        added |= line.kind == LineKind::Added && holds(&placed, line.new);
    }
    if removed && !added {
        Finding {
            grounded: false,
            ..earlier
        }
    } else {
        placed
    }
}

/// Pairs findings with `earlier` ones, the closest first and each at most once.
fn pairs(findings: &[Finding], earlier: &[Finding]) -> Vec<(usize, usize)> {
    let mut candidates = Vec::new();
    for (new, finding) in findings
        .iter()
        .enumerate()
        .filter(|(_, finding)| !finding.is_refuted())
    {
        let unlike =
            |old: &Finding| !Topic::of(&finding.description).matches(&Topic::of(&old.description));
        candidates.extend(earlier.iter().enumerate().filter_map(|(index, old)| {
            distance(finding, old).map(|apart| ((unlike(old), apart), new, index))
        }));
    }
    candidates.sort_unstable();
    let (mut paired_new, mut paired_old) = (BTreeSet::new(), BTreeSet::new());
    let mut free = |(_, new, old): &(_, usize, usize)| {
        !paired_new.contains(new)
            && !paired_old.contains(old)
            && paired_new.insert(*new)
            && paired_old.insert(*old)
    };
    candidates
        .into_iter()
        .filter(|candidate| free(candidate))
        .map(|(_, new, old)| (new, old))
        .collect()
}

/// Gives each finding its fingerprint and id: those of the earlier finding that it continues, or
/// new ones from its content. Returns the earlier findings that none continues.
pub(crate) fn identify(findings: &mut [Finding], earlier: Vec<Finding>) -> Vec<Finding> {
    let mut taken: BTreeSet<String> = earlier
        .iter()
        .map(|finding| finding.fingerprint.clone())
        .collect();
    let pairs = pairs(findings, &earlier);
    let mut earlier: Vec<Option<Finding>> = earlier.into_iter().map(Some).collect();
    for (new, old) in pairs {
        let (finding, Some(old)) = (&mut findings[new], earlier[old].take()) else {
            continue;
        };
        finding.fingerprint = old.fingerprint;
        finding.finding_id.clone_from(&old.finding_id);
        finding.continues_finding_id = old.finding_id;
        finding.continuity_status = Some(ContinuityStatus::Confirmed);
        finding.continuity_rationale =
            Some("the previous review reported the same defect here".to_owned());
    }
    let mut in_line_order: Vec<&mut Finding> = findings.iter_mut().collect();
    in_line_order.sort_by_key(|finding| (finding.is_refuted(), finding.line));
    for finding in in_line_order {
        if finding.fingerprint.is_empty() {
            finding.fingerprint = fingerprints(finding)
                .find(|candidate| taken.insert(candidate.clone()))
                .unwrap_or_default();
        }
        finding
            .finding_id
            .get_or_insert_with(|| finding.fingerprint.chars().take(12).collect());
        finding
            .continuity_status
            .get_or_insert(ContinuityStatus::NotClaimed);
    }
    earlier.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Severity::{self, Critical, Major, Minor};

    /// Whether a finding continues one on the same code that is described quite differently.
    fn continues(severity: Severity, earlier: Severity, dismissed: bool) -> bool {
        let at_one_line = |severity, description: &str| Finding {
            severity,
            description: description.into(),
            evidence: "open(path)".into(),
            ..Finding::default()
        };
        let earlier = Finding {
            dismissed,
            ..at_one_line(earlier, "The handle is never closed.")
        };
        let mut found = [at_one_line(severity, "Directory traversal by name.")];
        identify(&mut found, vec![earlier]).is_empty()
    }

    #[test]
    fn another_defect_neither_replaces_a_blocker_nor_inherits_a_dismissal() {
        assert!(continues(Major, Critical, false) && continues(Major, Major, true));
        assert!(!continues(Minor, Major, false));
        assert!(!continues(Critical, Minor, true));
    }
}
