//! Merging: echoes, retractions and duplicates. It does no I/O, and no finding vanishes.
//!
//! Text alone merges only what is nearly identical. For anything else a model must have read both.

mod retraction;
mod similarity;

use std::collections::HashMap;

pub use similarity::Topic;

use crate::{ContinuityStatus, EvidenceStatus, Finding, Source};
use playrunner_text::squeezed;

/// A shorter quote may be in the previous review by chance.
const MIN_ECHO_LENGTH: usize = 20;

pub(crate) struct Merged {
    pub findings: Vec<Finding>,
    pub retracted: Vec<Finding>,
}

/// Refutes the findings whose quote the model can only have had from the previous review.
pub(crate) fn mark_echoes(findings: &mut [Finding], prior: &[Finding]) {
    // Only a quote that was once found in this file can have left it. Any other is a misquote,
    // which the verifier must judge again.
    let was_there = |finding: &Finding| {
        let quote = squeezed(&finding.evidence);
        prior.iter().any(|old| {
            old.grounded && old.file == finding.file && squeezed(&old.evidence).contains(&quote)
        })
    };
    for finding in findings {
        let length = finding
            .evidence
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .len();
        if length >= MIN_ECHO_LENGTH && !finding.grounded && was_there(finding) {
            finding.prior_context_echoed = true;
            finding.evidence_status = Some(EvidenceStatus::Refuted);
            finding.reason = Some(
                "it repeats the previous review, and its quote is not in this change".to_owned(),
            );
        }
    }
}

/// Each group of duplicates leaves its worst finding, in the position of the group's first. No
/// group takes two findings of one answer: whoever wrote both meant two things.
pub(crate) fn merge(answers: Vec<Vec<Finding>>) -> Merged {
    let (mut candidates, mut retracted) = (Vec::new(), Vec::new());
    let tagged = (answers.into_iter().enumerate())
        .flat_map(|(answer, findings)| findings.into_iter().map(move |it| (answer, it)));
    for (position, (answer, mut finding)) in tagged.enumerate() {
        match (finding.source.is_model())
            .then(|| retraction::withdrawal(&finding))
            .flatten()
        {
            Some(words) => {
                finding.reason = Some(format!("it withdraws itself: \"{words}\""));
                retracted.push(finding);
            }
            None => candidates.push(Group {
                position,
                answers: vec![answer],
                topic: Topic::of(&finding.description),
                finding,
            }),
        }
    }
    candidates.sort_by_key(|it| std::cmp::Reverse((it.finding.severity, strength(&it.finding))));

    let mut by_file: HashMap<String, Vec<Group>> = HashMap::new();
    for candidate in candidates {
        let groups = by_file.entry(candidate.finding.file.clone()).or_default();
        let takes = |group: &&mut Group| {
            !group.answers.contains(&candidate.answers[0])
                && group.finding.overlaps(&candidate.finding)
                && can_absorb(&group.finding, &candidate.finding)
                && group.topic.is_nearly(&candidate.topic)
        };
        match groups.iter_mut().find(takes) {
            None => groups.push(candidate),
            Some(group) => {
                group.position = group.position.min(candidate.position);
                group.answers.extend(candidate.answers);
                absorb(
                    &mut group.finding,
                    candidate.finding,
                    "the same defect at the same place",
                );
            }
        }
    }
    let mut groups: Vec<Group> = by_file.into_values().flatten().collect();
    groups.sort_by_key(|group| group.position);
    Merged {
        findings: groups.into_iter().map(|group| group.finding).collect(),
        retracted,
    }
}

struct Group {
    position: usize,
    answers: Vec<usize>,
    topic: Topic,
    finding: Finding,
}

/// Merges the first finding of each pair into the second, on a model's word that one fix settles
/// both. Both must stand, and the verdict never gets milder by it.
pub(crate) fn fold(findings: &mut Vec<Finding>, pairs: Vec<(usize, usize)>, reason: &str) {
    // Where each finding is now, once it has been merged.
    let mut homes: Vec<usize> = (0..findings.len()).collect();
    for (one, other) in pairs {
        let (Some(&one), Some(&other)) = (homes.get(one), homes.get(other)) else {
            continue;
        };
        let may_go = |from: usize, to: usize| {
            let (from, to) = (&findings[from], &findings[to]);
            // One that an earlier review reported has a thread and a history of its own.
            from.continuity_status != Some(ContinuityStatus::Confirmed)
                && from.stands()
                && to.stands()
                && from.severity <= to.severity
                && can_absorb(to, from)
        };
        let ways = [(one, other), (other, one)].into_iter();
        let Some((from, to)) = ways.filter(|_| one != other).find(|it| may_go(it.0, it.1)) else {
            continue;
        };
        let finding = std::mem::take(&mut findings[from]);
        absorb(&mut findings[to], finding, reason);
        homes
            .iter_mut()
            .filter(|home| **home == from)
            .for_each(|home| *home = to);
    }
    let mut is_home = homes.iter().enumerate().map(|(index, home)| index == *home);
    findings.retain(|_| is_home.next() == Some(true));
}

fn absorb(survivor: &mut Finding, mut other: Finding, reason: &str) {
    survivor.passes.extend(&other.passes);
    survivor.passes.sort_unstable();
    survivor.passes.dedup();
    survivor.merged.append(&mut other.merged);
    other.reason = Some(reason.to_owned());
    survivor.merged.push(other);
}

/// How well supported a finding is: refuted, then ungrounded, then grounded, then a rule's hit.
fn strength(finding: &Finding) -> u8 {
    match finding.source {
        _ if finding.is_refuted() => 0,
        Source::Rules | Source::Checks => 3,
        _ => 1 + u8::from(finding.is_scored()),
    }
}

/// A finding is never merged into a weaker one, since refuting that one would drop both.
fn can_absorb(survivor: &Finding, other: &Finding) -> bool {
    // A check passes again once its test is deleted, which must not clear a model's blocker.
    let would_hide = survivor.source == Source::Checks && other.severity.blocks();
    other.source.is_model() && !would_hide && strength(survivor) >= strength(other)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Coverage, Severity, Summary};

    fn any_finding() -> impl Strategy<Value = Finding> {
        let descriptions = prop::sample::select(vec![
            "The lock is never released.",
            "A lock leaks: it is not released.",
            "SQL injection by name.",
        ]);
        let fixes = prop::sample::select(vec!["Mend it.", "Mend it.", "n/a"]);
        (1..4usize, 0..2usize, 0..4usize, descriptions, fixes, 0..4u8).prop_map(
            |(line, extent, severity, description, fix, state)| Finding {
                start_line: line,
                line: line + extent,
                severity: Severity::ALL[severity],
                description: description.into(),
                fix: fix.into(),
                grounded: state != 0,
                evidence_status: (state == 1).then_some(EvidenceStatus::Refuted),
                ..Finding::default()
            },
        )
    }

    /// As if each came from an answer of its own.
    fn merged(findings: &[Finding]) -> Merged {
        merge(findings.iter().map(|it| vec![it.clone()]).collect())
    }

    fn count(findings: &[Finding]) -> usize {
        findings.iter().map(|it| 1 + it.merged.len()).sum()
    }

    fn verdict(findings: Vec<Finding>) -> crate::Verdict {
        let coverage = Coverage {
            reviewed: vec!["a".into()],
            omitted: Vec::new(),
        };
        let mut summary = Summary {
            findings,
            coverage,
            used_model: true,
            ..Summary::default()
        };
        summary.conclude();
        summary.verdict
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_finding_vanishes(findings in prop::collection::vec(any_finding(), 0..12)) {
            let merged = merged(&findings);
            prop_assert_eq!(count(&merged.findings) + merged.retracted.len(), findings.len());
        }

        #[test]
        fn one_answer_holds_no_duplicates(findings in prop::collection::vec(any_finding(), 0..12)) {
            prop_assert!(merge(vec![findings]).findings.iter().all(|it| it.merged.is_empty()));
        }

        #[test]
        fn whatever_a_model_pairs_no_finding_vanishes_and_the_verdict_holds(
            findings in prop::collection::vec(any_finding(), 0..6),
            pairs in prop::collection::vec((0..7usize, 0..7usize), 0..8),
        ) {
            let mut folded = findings.clone();
            fold(&mut folded, pairs, "");
            prop_assert_eq!(count(&folded), findings.len());
            let (before, after) = (verdict(findings), verdict(folded));
            prop_assert!(after == before || after == crate::Verdict::NeedsChanges);
        }

        #[test]
        fn order_does_not_change_the_verdict(
            (findings, shuffled) in prop::collection::vec(any_finding(), 0..8).prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))
        ) {
            prop_assert_eq!(verdict(merged(&findings).findings), verdict(merged(&shuffled).findings));
        }
    }
}
