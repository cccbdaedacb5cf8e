//! Merging: echoes, retractions and duplicates. It does no I/O, and no finding vanishes.

mod retraction;
mod similarity;

use std::collections::HashMap;

pub use similarity::Topic;

use crate::{EvidenceStatus, Finding, Source};
use playrunner_text::squeezed;

/// A shorter quote may be in the previous review by chance.
const MIN_ECHO_LENGTH: usize = 20;

pub(crate) struct Merged {
    pub findings: Vec<Finding>,
    pub retracted: Vec<Finding>,
}

/// Refutes the findings whose quote the model can only have had from the previous review.
pub(crate) fn mark_echoes(
    findings: &mut [Finding],
    prior: &[Finding],
    was_shown: impl Fn(&Finding) -> bool,
) {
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
        if length >= MIN_ECHO_LENGTH && was_there(finding) && !was_shown(finding) {
            finding.prior_context_echoed = true;
            finding.evidence_status = Some(EvidenceStatus::Refuted);
            finding.reason = Some(
                "it repeats the previous review, and its quote is not in this change".to_owned(),
            );
        }
    }
}

/// Each group of duplicates leaves its worst finding, in the position of the group's first.
pub(crate) fn merge(findings: Vec<Finding>) -> Merged {
    let (mut candidates, mut retracted) = (Vec::new(), Vec::new());
    for (position, mut finding) in findings.into_iter().enumerate() {
        match (finding.source != Source::Rules)
            .then(|| retraction::withdrawal(&finding))
            .flatten()
        {
            Some(words) => {
                finding.reason = Some(format!("it withdraws itself: \"{words}\""));
                retracted.push(finding);
            }
            None => candidates.push((position, Topic::of(&finding.description), finding)),
        }
    }
    candidates
        .sort_by_key(|(_, _, finding)| std::cmp::Reverse((finding.severity, strength(finding))));

    let mut by_file: HashMap<String, Vec<(usize, Topic, Finding)>> = HashMap::new();
    for (position, topic, mut finding) in candidates {
        let survivors = by_file.entry(finding.file.clone()).or_default();
        match survivors
            .iter_mut()
            .find(|(_, known, survivor)| can_absorb(survivor, &finding) && known.matches(&topic))
        {
            None => survivors.push((position, topic, finding)),
            Some((first, _, survivor)) => {
                *first = position.min(*first);
                survivor.passes.extend(&finding.passes);
                survivor.passes.sort_unstable();
                survivor.passes.dedup();
                survivor.merged.append(&mut finding.merged);
                finding.reason = Some("the same defect at the same place".to_owned());
                survivor.merged.push(finding);
            }
        }
    }
    let mut survivors: Vec<_> = by_file.into_values().flatten().collect();
    survivors.sort_by_key(|(position, ..)| *position);
    Merged {
        findings: survivors
            .into_iter()
            .map(|(_, _, finding)| finding)
            .collect(),
        retracted,
    }
}

/// How well supported a finding is: refuted, then ungrounded, then grounded, then a rule's hit.
fn strength(finding: &Finding) -> u8 {
    match finding.source {
        _ if finding.is_refuted() => 0,
        Source::Rules => 3,
        _ => 1 + u8::from(finding.grounded),
    }
}

/// A finding is never merged into a weaker one, since refuting that one would drop both.
fn can_absorb(survivor: &Finding, other: &Finding) -> bool {
    let same_place = survivor.side == other.side
        && survivor.start_line <= other.line
        && other.start_line <= survivor.line;
    same_place && other.source != Source::Rules && strength(survivor) >= strength(other)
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

    fn verdict(findings: Vec<Finding>) -> crate::Verdict {
        let coverage = Coverage {
            reviewed: vec!["a".into()],
            omitted: Vec::new(),
        };
        let mut summary = Summary {
            findings: merge(findings).findings,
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
            let merged = merge(findings.clone());
            let kept: usize = merged.findings.iter().map(|finding| 1 + finding.merged.len()).sum();
            prop_assert_eq!(kept + merged.retracted.len(), findings.len());
        }

        #[test]
        fn order_does_not_change_the_verdict(
            (findings, shuffled) in prop::collection::vec(any_finding(), 0..8).prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))
        ) {
            prop_assert_eq!(verdict(findings), verdict(shuffled));
        }
    }
}
