//! What one review leaves for the next, in the summary comment, since a pod has no lasting disk.

use std::collections::{BTreeMap, BTreeSet};

use playrunner_engine::checklist::CheckResult;
use playrunner_engine::{Coverage, Finding, Identity, Report};
use playrunner_forge::{MAX_COMMENT, PullId, seal};
use playrunner_git::ObjectId;
use playrunner_text::clip_bytes;
use serde::{Deserialize, Serialize};

use super::claims;

/// Part of what is signed, so a state of another version simply does not verify.
const VERSION: u32 = 1;
/// The other half of the comment is for people.
const MAX_SEALED: usize = MAX_COMMENT / 2;
const ABRIDGED_PATHS: usize = 20;
const ABRIDGED_TEXT: usize = 160;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub head: String,
    pub base_branch: String,
    pub merge_base: String,
    /// What the forge called the base, which may be its tip or the merge base.
    pub base: Option<String>,
    /// A digest of the settings that shaped the review.
    pub settings: String,
    /// Whether everything was reviewed, and every finding is here.
    pub complete: bool,
    pub used_model: bool,
    /// Those that stand and those dismissed.
    pub findings: Vec<Finding>,
    /// Blockers that withdrew themselves, and hits that were excused, for the reports to list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retracted: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed: Vec<Finding>,
    /// The checklist's results, without their output.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edited_lock_files: Vec<String>,
    pub coverage: Coverage,
    /// Whether `coverage` was cut short to fit.
    pub abridged: bool,
    /// The latest last.
    pub fixed: Vec<Fixed>,
    pub dismissed: BTreeSet<String>,
    /// The comment that each fingerprint was given. Resolving any other dismisses nothing,
    /// whatever marker has been edited into it.
    pub threads: BTreeMap<String, u64>,
    /// The description of the status that `head` was given.
    pub status: Option<String>,
    /// Whether every comment and the status were posted.
    pub delivered: bool,
    /// The [`text_digest`] of the summary above this state.
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fixed {
    pub finding: Finding,
    /// The short hash of the first head without it.
    pub commit: String,
}

/// Ignores white space, which forges tidy.
pub fn text_digest(text: &str) -> String {
    playrunner_files::sha256_hex(text.split_whitespace().collect::<String>())
}

fn subject(id: &PullId) -> String {
    format!("{VERSION} {}", id.pull_url().to_lowercase())
}

impl State {
    pub fn holds(&self, fingerprint: &str) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.fingerprint == fingerprint)
    }

    pub fn open(key: &seal::Key, id: &PullId, sealed: &str) -> Option<Self> {
        key.open(&subject(id), sealed)
    }

    /// Gives up detail until it fits: first what only a report shows, then all but the blockers,
    /// which costs the next run a full review, then their wording. No blocker goes uncounted.
    ///
    /// Without a key it is sealed all the same, and later runs take its findings as claims.
    pub fn seal(mut self, key: Option<&seal::Key>, id: &PullId) -> std::io::Result<String> {
        let key = key.cloned().unwrap_or_else(|| seal::Key::derive(""));
        let cuts = [
            Self::abridge,
            Self::keep_only_blockers,
            Self::forget_wording,
        ];
        let mut cuts = cuts.into_iter();
        let mut unnamed = 0;
        loop {
            let sealed = key.seal(&subject(id), &self)?;
            if sealed.len() <= MAX_SEALED {
                return Ok(sealed);
            }
            match cuts.next() {
                Some(cut) => cut(&mut self),
                None if self.findings.len() > 1 => self.count_instead(&mut unnamed),
                None => {
                    return Err(std::io::Error::other(
                        "the review's state does not fit in a comment",
                    ));
                }
            }
        }
    }

    fn abridge(&mut self) {
        self.abridged |= self
            .coverage
            .reviewed
            .len()
            .max(self.coverage.omitted.len())
            > ABRIDGED_PATHS;
        self.coverage.reviewed.truncate(ABRIDGED_PATHS);
        self.coverage.omitted.truncate(ABRIDGED_PATHS);
        let fixed = self.fixed.iter_mut().map(|fixed| &mut fixed.finding);
        let set_aside = self.retracted.iter_mut().chain(&mut self.allowed);
        for finding in self.findings.iter_mut().chain(fixed).chain(set_aside) {
            finding.code.clear();
            finding.merged.clear();
            (
                finding.verification_evidence,
                finding.verification_rationale,
            ) = (None, None);
            finding.reproduction = None;
        }
    }

    pub fn names_every_omission(&self) -> bool {
        !self.abridged || self.coverage.omitted.len() < ABRIDGED_PATHS
    }

    fn keep_only_blockers(&mut self) {
        self.complete = false;
        (
            self.fixed,
            self.retracted,
            self.allowed,
            self.checks,
            self.coverage,
        ) = Default::default();
        self.dismissed.clear();
        self.findings.retain(|finding| finding.severity.blocks());
        for finding in &mut self.findings {
            *finding = Finding {
                description: clip_bytes(&finding.description, ABRIDGED_TEXT),
                evidence: clip_bytes(&finding.evidence, ABRIDGED_TEXT),
                ..claims::essentials(finding)
            };
        }
    }

    /// A fingerprint finds the lines again, and a thread has the description.
    fn forget_wording(&mut self) {
        for finding in self.findings.iter_mut().filter(|it| !it.is_lost_record()) {
            finding.description.clear();
            finding.evidence.clear();
        }
    }

    /// Replaces a quarter of the blockers by one finding that counts all of those left out.
    fn count_instead(&mut self, unnamed: &mut usize) {
        if *unnamed > 0 {
            self.findings.pop();
        }
        let left_out = self.findings.split_off(self.findings.len() * 3 / 4);
        *unnamed += left_out.len();
        let place = ObjectId::parse(&self.head).zip(left_out.first());
        self.findings
            .extend(place.map(|(head, first)| Finding::lost_record(&head, *unnamed, &first.file)));
    }

    /// The review again, with no code and no model.
    pub fn report(&self, identity: Identity, dismissed: &BTreeSet<String>) -> Option<Report> {
        let mut report = Report::restored(identity, &ObjectId::parse(&self.head)?, |summary| {
            summary.findings = claims::under_dismissals(self.findings.clone(), dismissed);
            summary.retracted.clone_from(&self.retracted);
            summary.allowed.clone_from(&self.allowed);
            summary.checklist.triggered = !self.checks.is_empty();
            summary.checklist.results.clone_from(&self.checks);
            (summary.checklist.edited_lock_files).clone_from(&self.edited_lock_files);
            summary.coverage.clone_from(&self.coverage);
            summary.used_model = self.used_model;
        });
        if self.abridged {
            let note = format!(
                "restored from the summary comment, which has room for only {ABRIDGED_PATHS} paths of the coverage"
            );
            report.summary.notes.push(note);
        }
        Some(report)
    }
}

#[cfg(test)]
mod tests {
    use playrunner_engine::Severity;
    use playrunner_forge::Hosts;

    use super::*;

    #[test]
    fn blockers_that_cannot_fit_are_counted() {
        let blocker = |number: usize| Finding {
            severity: Severity::Major,
            file: playrunner_files::sha256_hex(number.to_string()),
            ..Finding::default()
        };
        let state = State {
            head: "a".repeat(40),
            findings: (0..1200).map(blocker).collect(),
            ..State::default()
        };
        let id = Hosts::default().pull("a/b#1").unwrap();
        let mut kept: State = seal::open_unverified(&state.seal(None, &id).unwrap()).unwrap();
        let counted = kept.findings.pop().unwrap();
        let left_out = format!("left {} blocking findings open", 1200 - kept.findings.len());
        assert!(counted.is_lost_record() && counted.description.contains(&left_out));
    }
}
