//! What becomes of the earlier review's findings.

use std::sync::Arc;

use super::Pipeline;
use crate::briefing::Briefing;
use crate::{ContinuityStatus, Finding, Source, continuity, ground};

impl Pipeline<'_> {
    /// Places the earlier review's findings in this revision.
    async fn carried_over(&self, briefing: &Arc<Briefing>, mut open: Vec<Finding>) -> Vec<Finding> {
        let (briefing, screening) = (Arc::clone(briefing), self.options.screening);
        let then = self.target.earlier.as_ref().and_then(|it| it.head.clone());
        crate::blocking(move || {
            for finding in &mut open {
                continuity::quote_again(finding, &briefing.sources);
            }
            let mut placed = open.clone();
            ground::ground(&briefing, &mut placed, screening);
            if let Some(then) = then {
                let now = &briefing.sources.head;
                let follow = |(old, new)| continuity::followed(old, new, &then, now);
                placed = open.into_iter().zip(placed).map(follow).collect();
            }
            ground::follow_moves(&briefing, &mut placed, screening);
            placed
        })
        .await
    }

    /// Gives the findings their fingerprints. Returns the earlier review's open ones that were not
    /// found again, placed in this revision and ready to be checked.
    pub(super) async fn identify(&mut self, briefing: &Arc<Briefing>) -> Vec<Finding> {
        let carrying_on = self.target.earlier.is_some();
        let (by_rules, by_models): (Vec<_>, Vec<_>) = self
            .target
            .open_findings()
            .iter()
            .cloned()
            .partition(|finding| !finding.source.is_model());
        let earlier = if carrying_on {
            [self.carried_over(briefing, by_models).await, by_rules].concat()
        } else {
            self.prior.clone()
        };
        let mut open = continuity::identify(&mut self.summary.findings, earlier);
        if carrying_on {
            continuity::keep_blockers(&mut self.summary.findings, self.target.open_findings());
        } else {
            open.clear();
        }
        for finding in &mut open {
            (
                finding.evidence_status,
                finding.verification_evidence,
                finding.reason,
            ) = (None, None, None);
        }
        for finding in self
            .summary
            .findings
            .iter_mut()
            .chain(&mut open)
            .filter(|finding| self.target.dismissed.contains(&finding.fingerprint))
        {
            finding.dismissed = true;
            finding.reason = Some("a maintainer dismissed it".to_owned());
        }
        open
    }

    /// Puts each of the earlier review's open findings among those that stand, or those fixed.
    pub(super) fn file_open_findings(
        &mut self,
        open: Vec<Finding>,
        is_fixed: impl Fn(&Finding) -> bool,
    ) {
        let found_anew = (self.summary.blocking())
            .any(|finding| finding.continuity_status == Some(ContinuityStatus::NotClaimed));
        for mut finding in open {
            if finding.is_lost_record() {
                let replaced = found_anew && finding.evidence == self.summary.head_id;
                self.summary.findings.extend((!replaced).then_some(finding));
                continue;
            }
            // The rules always see the whole change, so a hit that they did not repeat is gone.
            let fixed = finding.source == Source::Rules
                || if let Some(cleared) = self.summary.checklist.clears(&finding) {
                    cleared
                } else if finding.dismissed {
                    !finding.grounded
                } else {
                    is_fixed(&finding)
                };
            // What is gone keeps the severity that people were told.
            let mut told = self.target.open_findings().iter().filter(|_| fixed);
            if let Some(told) = told.find(|it| it.fingerprint == finding.fingerprint) {
                (finding.severity, finding.original_severity) =
                    (told.severity, told.original_severity);
            }
            if fixed {
                &mut self.summary.fixed
            } else {
                &mut self.summary.findings
            }
            .push(finding);
        }
    }
}
