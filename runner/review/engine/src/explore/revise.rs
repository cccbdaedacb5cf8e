//! What exploring may do to a listed finding. It needs real code for each, and clears no blocker
//! that a verifier will see.

use crate::answer::{Action, Revision};
use crate::briefing::Briefing;
use crate::ground::{self, Support};
use crate::merge::fold;
use crate::verify::is_eligible;
use crate::{EvidenceStatus, Finding, Options, listing};

pub(crate) fn revise(
    findings: &mut Vec<Finding>,
    mut revisions: Vec<Revision>,
    briefing: &Briefing,
    options: &Options,
) {
    revisions.sort_by_key(|revision| revision.action);
    let mut duplicates = Vec::new();
    for revision in revisions {
        let Some(index) = listing::index_of(&revision.finding) else {
            continue;
        };
        let is_open = |finding: &&mut Finding| finding.source.is_model() && finding.stands();
        let Some(finding) = findings.get_mut(index).filter(is_open) else {
            continue;
        };
        match revision.action {
            Action::Correct => correct(finding, revision, briefing, options),
            Action::Withdraw => withdraw(finding, revision, briefing, options),
            Action::Duplicate => {
                duplicates.extend(listing::index_of(&revision.duplicate_of).map(|of| (index, of)));
            }
        }
    }
    fold(
        findings,
        duplicates,
        "a second reading found that one fix settles both",
    );
}

/// The first wording is kept with the correction, and the verifier must answer both.
fn correct(finding: &mut Finding, revision: Revision, briefing: &Briefing, options: &Options) {
    let mut corrected = [Finding {
        file: Some(revision.file)
            .filter(|it| !it.is_empty())
            .unwrap_or(finding.file.clone()),
        title: String::new(),
        description: revision.explanation,
        evidence: revision.evidence,
        severity: finding
            .severity
            .max(revision.severity.unwrap_or(finding.severity)),
        replacement: String::new(),
        ..finding.clone()
    }];
    ground::ground(briefing, &mut corrected, options.screening);
    let [corrected] = corrected;
    if corrected.grounded && !corrected.description.is_empty() {
        let mut first = std::mem::replace(finding, corrected);
        first.merged.clear();
        first.reason = Some("a second reading corrected it".to_owned());
        finding.merged.push(first);
    }
}

fn withdraw(finding: &mut Finding, revision: Revision, briefing: &Briefing, options: &Options) {
    let Revision {
        evidence,
        explanation,
        file,
        ..
    } = revision;
    if ground::support(briefing, &evidence, &finding.file, &file) != Support::Code {
        return;
    }
    if finding.severity.blocks() && is_eligible(finding, options) {
        finding.objection = Some(format!("{explanation}\n{evidence}"));
    } else {
        finding.original_severity = Some(finding.severity);
        finding.evidence_status = Some(EvidenceStatus::Refuted);
        finding.verification_evidence = Some(evidence);
        finding.reason = Some(format!("a second reading withdrew it: {explanation}"));
    }
}
