//! One target's way through the stages, from its briefing to its verdict.

mod checks;
mod dry_run;
mod earlier;
mod reply;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::future::OptionFuture;
use playrunner_llm::{Session, Totals};

use crate::answer::Revision;
use crate::briefing::{Briefing, Part};
use crate::ceiling::{Ceiling, Unanswered};
use crate::checklist::{Checklist, Item};
use crate::conversations::{Conversations, StageOutput};
use crate::lazy_sandbox::LazySandbox;
use crate::merge::{fold, mark_echoes, merge};
use crate::verify::{Verifier, is_eligible};
use crate::{
    EvidenceStatus, Finding, Gap, Observer, Omitted, Options, Progress, Stage, Summary, Target,
    explore, ground, lenses,
};
use playrunner_text::count;

/// Bounds memory. The model client has its own, usually lower, limit on requests.
pub(crate) const CONVERSATIONS_AT_ONCE: usize = 64;

pub(crate) struct Pipeline<'a> {
    pub target: &'a Target,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
    pub sandbox: Option<LazySandbox>,
    pub can_run: bool,
    pub ceiling: Arc<Ceiling>,
    /// The previous review's standing findings.
    pub prior: Vec<Finding>,
    /// Results to use instead of running the checklist.
    pub recorded_checklist: Option<Checklist>,
    pub summary: Summary,
    /// Whether a call or the sandbox failed, so that a second run has something to finish.
    pub unfinished: bool,
}

impl Pipeline<'_> {
    pub fn start(&self, stage: Stage) -> (Stage, Instant) {
        self.observer
            .notify(&self.target.identity.label, Progress::Started(stage));
        (stage, Instant::now())
    }

    pub fn finish(&mut self, (stage, started): (Stage, Instant), outcome: String) {
        let (label, ms) = (&self.target.identity.label, started.elapsed().as_millis());
        tracing::info!(target: "playrunner_engine", ms, "{label}: {}: {outcome}", stage.name());
        self.summary.phase_durations_seconds.insert(
            stage.name().to_owned(),
            (started.elapsed().as_secs_f64() * 1e3).round() / 1e3,
        );
        self.observer.notify(
            &self.target.identity.label,
            Progress::Finished(stage, outcome),
        );
    }

    /// Leaves everything that is known of the target in `self.summary`. It fails only where
    /// the change cannot be read at all.
    pub async fn run(
        &mut self,
        masker: playrunner_rules::Masker,
        session: Option<Session>,
    ) -> Result<(), Gap> {
        let briefing = self.brief(masker).await?;
        match session.filter(|_| !self.summary.coverage.reviewed.is_empty()) {
            Some(session) => self.ask_models(&briefing, session).await,
            None => {
                let checklist = self.checklist(&briefing).await;
                self.take_checklist(checklist, &briefing.sources);
                // Only a model can say that a model's finding no longer holds, unless its code is gone.
                let open = self.identify(&briefing).await;
                let earlier = self.target.open_findings().iter();
                let was_quoted: BTreeSet<&String> = earlier
                    .filter(|finding| finding.grounded && !finding.evidence.is_empty())
                    .map(|finding| &finding.fingerprint)
                    .collect();
                self.file_open_findings(open, |finding| {
                    !finding.grounded
                        && (was_quoted.contains(&finding.fingerprint)
                            || briefing.file(&finding.file).is_none())
                });
            }
        }
        Ok(())
    }

    async fn brief(&mut self, masker: playrunner_rules::Masker) -> Result<Arc<Briefing>, Gap> {
        let stage = self.start(Stage::Briefing);
        let (target, options) = (self.target.clone(), self.options.clone());
        let briefing =
            match crate::blocking(move || Briefing::prepare(&target, &options, masker)).await {
                Ok(briefing) => Arc::new(briefing),
                Err(error) => {
                    self.finish(stage, "failed".to_owned());
                    return Err(error.into());
                }
            };
        briefing.describe(&mut self.summary);
        self.summary.findings.clone_from(&briefing.hits);
        self.summary.guardian_scan.available = self.options.rules;
        if !self.options.rules {
            self.summary.guardian_scan.skip_reason =
                "review_guardian_scan_enabled is false".to_owned();
            self.summary
                .notes
                .push("The built-in rules were turned off.".to_owned());
        }
        let Summary {
            coverage, findings, ..
        } = &self.summary;
        let outcome = format!(
            "{} to review, {} omitted, {} by the built-in rules",
            count(coverage.reviewed.len(), "file"),
            coverage.omitted.len(),
            count(findings.len(), "finding")
        );
        self.finish(stage, outcome);
        Ok(briefing)
    }

    fn conversations(&self, briefing: &Arc<Briefing>, session: Session) -> Conversations {
        let shown_prior: Vec<Finding> = self
            .prior
            .iter()
            .filter(|finding| finding.source.is_model())
            .cloned()
            .collect();
        Conversations::new(
            session,
            Arc::clone(briefing),
            self.target,
            self.options.clone(),
            &shown_prior,
            self.can_run,
            Arc::clone(&self.ceiling),
        )
    }

    async fn ask_models(&mut self, briefing: &Arc<Briefing>, session: Session) {
        let mut conversations = self.conversations(briefing, session);
        conversations.sandbox.clone_from(&self.sandbox);
        // The lenses wait for the checklist only if an analyser's results could save them work.
        let checks_first = self.can_run && briefing.checklist.iter().any(Item::names_sarif);
        if checks_first {
            let checklist = self.checklist_for_models(briefing).await;
            self.remember_checklist(checklist, &conversations);
            conversations.reported = self.summary.checklist.reported();
        }
        let stage = self.start(Stage::Lenses);
        let reading = async {
            let parts = conversations.parts().await;
            let sizes = lenses::sizes(&conversations, &parts);
            let needed = sizes.iter().map(|(_, tokens)| tokens).sum();
            let affordable = self.ceiling.affordable_turns(needed, sizes.len());
            let most_turns = match self.ceiling.foresee(needed) {
                // Recorded, so that the answers so far still fit when the limit is raised.
                None => conversations.remembered("turns", affordable),
                Some(_) => 0,
            };
            let output = lenses::run(&conversations, &parts, most_turns).await;
            (parts, output, most_turns)
        };
        let beside = (!checks_first).then(|| self.checklist_for_models(briefing));
        let (checklist, (parts, output, most_turns)) =
            futures::join!(OptionFuture::from(beside), reading);
        if let Some(checklist) = checklist {
            self.remember_checklist(checklist, &conversations);
        }
        let checks = self.summary.checklist.for_prompt();
        let lenses_failed = !output.failures.is_empty();
        self.summary.overview.clone_from(&output.overview);
        self.omit_unreviewed(&output);
        let outcome = format!(
            "{} in {}",
            count(output.answers.iter().flatten().count(), "finding"),
            count(parts.len(), "part")
        );
        self.finish(
            stage,
            if lenses_failed {
                format!("{outcome}; {} failed", count(output.failures.len(), "call"))
            } else {
                outcome
            },
        );

        let stage = self.start(Stage::Merge);
        self.absorb(output, &conversations).await;
        self.finish(
            stage,
            format!(
                "{} left, {} retracted",
                count(self.summary.findings.len(), "finding"),
                self.summary.retracted.len()
            ),
        );

        // Skipped if a lens failed: the run that retries the lens would pay for exploring again.
        if self.wants_a_second_look() && !parts.is_empty() && !lenses_failed {
            let stage = self.start(Stage::Explore);
            let (known, turns) = (&self.summary.findings, self.options.explore_turns);
            let mut output = explore::run(
                &conversations,
                &parts,
                known,
                &checks,
                turns.min(most_turns.max(1)),
            )
            .await;
            self.revise(briefing, std::mem::take(&mut output.revisions))
                .await;
            self.summary.exploration_incomplete = output.cut_short || !output.failures.is_empty();
            let before = self.summary.findings.len();
            self.absorb(output, &conversations).await;
            self.finish(
                stage,
                format!(
                    "{} added",
                    count(
                        self.summary.findings.len().saturating_sub(before),
                        "finding"
                    )
                ),
            );
        }

        let mut open = self.identify(briefing).await;
        self.verify(&conversations, &parts, &checks, &mut open)
            .await;
        self.file_open_findings(open, |finding| {
            let unsettled_blocker = finding.severity.blocks()
                && finding.evidence_status.is_none()
                && is_eligible(finding, &conversations.options);
            finding.is_refuted() || !(finding.is_scored() || lenses_failed || unsettled_blocker)
        });
        self.summary.calls = conversations.session.calls();
        self.summary.usage = Totals::of(&self.summary.calls);
    }

    /// A second look seldom finds more than lenses that could look things up, so by default it is
    /// kept for a change that they would pass.
    fn wants_a_second_look(&self) -> bool {
        let mut blockers = self.summary.blocking();
        self.options.explore_turns > 0
            && (self.options.explores_always || blockers.all(|it| !it.source.is_model()))
    }

    async fn verify(
        &mut self,
        conversations: &Conversations,
        parts: &[Part],
        checks: &str,
        open: &mut [Finding],
    ) {
        let mut findings = std::mem::take(&mut self.summary.findings);
        let is_due = |finding: &&Finding| is_eligible(finding, self.options);
        let asked = findings.iter().chain(&*open).filter(is_due).count();
        if asked > 0 {
            let stage = self.start(Stage::Verify);
            let verifier = Verifier {
                conversations,
                parts,
                checks,
                can_run: self.can_run,
            };
            let (new, old) =
                futures::join!(verifier.run(&mut findings, false), verifier.run(open, true));
            for error in new.failures.iter().chain(&old.failures) {
                self.fail("a finding could not be verified", error, conversations);
            }
            if let Some(cause) = self
                .sandbox
                .as_ref()
                .and_then(LazySandbox::failure)
                .filter(|_| self.summary.checklist.error.is_none())
            {
                self.summary
                    .notes
                    .push(conversations.briefing.sources.clean(&format!(
                        "The verifier could not run code, and went on by reading: {cause}"
                    )));
            }
            let with = |status| {
                findings
                    .iter()
                    .chain(&*open)
                    .filter(|finding| {
                        finding.verification_evidence.is_some()
                            && finding.evidence_status == Some(status)
                    })
                    .count()
            };
            self.finish(
                stage,
                format!(
                    "{} checked: {} verified, {} refuted",
                    count(asked, "finding"),
                    with(EvidenceStatus::Verified),
                    with(EvidenceStatus::Refuted)
                ),
            );
            fold(
                &mut findings,
                new.duplicates,
                "the verifier found that one fix settles both",
            );
        }
        self.summary.findings = findings;
    }

    fn fail(&mut self, what: &str, why: &Unanswered, conversations: &Conversations) {
        self.unfinished = true;
        let error = match why {
            Unanswered::Model(error) => error,
            Unanswered::Ceiling(gap) => return self.summary.add_gap(gap.clone()),
        };
        let cause = conversations.briefing.sources.clean(&error.to_string());
        // One cause, such as a refused key, fails every call after it. It is said once.
        if !self
            .summary
            .gaps
            .iter()
            .any(|gap| gap.cause() == Some(&cause))
        {
            self.summary.add_gap(Gap::caused(what, cause));
        }
    }

    fn omit_unreviewed(&mut self, output: &StageOutput) {
        let unreviewed: BTreeMap<&String, &Unanswered> = output
            .failures
            .iter()
            .flat_map(|(why, paths)| paths.iter().map(move |path| (path, why)))
            .collect();
        let coverage = &mut self.summary.coverage;
        coverage
            .reviewed
            .retain(|path| !unreviewed.contains_key(path));
        coverage
            .omitted
            .extend(unreviewed.into_iter().map(|(path, why)| {
                Omitted {
                    path: path.clone(),
                    reason: match why {
                        Unanswered::Model(_) => "a model call failed",
                        Unanswered::Ceiling(_) => "past the limit on input tokens",
                    }
                    .to_owned(),
                }
            }));
    }

    /// Grounds a stage's findings and merges them with those that are known.
    async fn absorb(&mut self, output: StageOutput, conversations: &Conversations) {
        output.failures.iter().for_each(|(error, _)| {
            self.fail("part of the change was not reviewed", error, conversations)
        });
        let briefing = &conversations.briefing;
        let sizes = Vec::from_iter(output.answers.iter().map(Vec::len));
        let mut found = self.grounded(briefing, output.answers.concat()).await;
        mark_echoes(&mut found, &self.prior);
        let mut found = found.into_iter();
        let answers = sizes
            .into_iter()
            .map(|size| found.by_ref().take(size).collect());
        let known = std::mem::take(&mut self.summary.findings);
        let merged = merge(std::iter::once(known).chain(answers).collect());
        self.summary.findings = merged.findings;
        self.summary.retracted.extend(merged.retracted);
    }

    async fn revise(&mut self, briefing: &Arc<Briefing>, revisions: Vec<Revision>) {
        let (briefing, options) = (Arc::clone(briefing), self.options.clone());
        let mut findings = std::mem::take(&mut self.summary.findings);
        self.summary.findings = crate::blocking(move || {
            explore::revise(&mut findings, revisions, &briefing, &options);
            findings
        })
        .await;
    }

    async fn grounded(&self, briefing: &Arc<Briefing>, mut findings: Vec<Finding>) -> Vec<Finding> {
        let (briefing, screening) = (Arc::clone(briefing), self.options.screening);
        crate::blocking(move || {
            ground::ground(&briefing, &mut findings, screening);
            findings
        })
        .await
    }
}
