//! What one review leaves for the next, in the summary comment, since a pod has no lasting disk.

use std::collections::{BTreeMap, BTreeSet};

use playrunner_engine::checklist::CheckResult;
use playrunner_engine::{Coverage, Finding, Gap, Identity, Manner, Report};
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
const MILLION: f64 = 1e6;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub head: String,
    /// The id of the head's tree.
    pub tree: String,
    /// A digest of what was read from the base branch.
    pub trusted: String,
    pub base_branch: String,
    pub merge_base: String,
    /// What the forge called the base, which may be its tip or the merge base.
    pub base: Option<String>,
    /// A digest of the settings that shaped the review.
    pub settings: String,
    /// Whether everything was reviewed, and every finding is here.
    pub complete: bool,
    /// If it was not complete only because of files that no retry can read, what was said of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<String>,
    /// A digest of the sandbox's settings, if they shaped the review.
    pub sandbox: Option<String>,
    pub overview: Option<String>,
    pub manner: Manner,
    /// A digest of what the policy said of the manner.
    pub policy: String,
    /// Whether the findings' wording was cut short to fit.
    pub terse: bool,
    /// Of all of the pull request's reviews, as is what was spent.
    pub fixed_count: Option<usize>,
    pub spent_microdollars: u64,
    pub unpriced: bool,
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

    /// Whether another review of the same change could add nothing.
    pub fn is_final(&self) -> bool {
        self.complete || !self.gaps.is_empty()
    }

    pub fn spent_usd(&self) -> Option<f64> {
        (!self.unpriced).then_some(self.spent_microdollars as f64 / MILLION)
    }

    pub fn set_spent(&mut self, usd: Option<f64>) {
        self.spent_microdollars = (usd.unwrap_or_default() * MILLION).round() as u64;
        self.unpriced = usd.is_none();
    }

    pub fn open(key: &seal::Key, id: &PullId, sealed: &str) -> Option<Self> {
        key.open(&subject(id), sealed)
    }

    /// Gives up detail until it fits: first what only a report shows, then the wording, which
    /// costs the next push a full review, then all but the blockers, which costs the next run one.
    /// No blocker goes uncounted.
    ///
    /// Without a key it is sealed all the same, and later runs take its findings as claims.
    pub fn seal(mut self, key: Option<&seal::Key>, id: &PullId) -> std::io::Result<String> {
        let key = key.cloned().unwrap_or_else(|| seal::Key::derive(""));
        let cuts = [
            Self::abridge,
            Self::shorten_wording,
            Self::keep_only_titles,
            Self::forget_wording,
            Self::keep_only_blockers,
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
        self.gaps.truncate(ABRIDGED_PATHS);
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

    /// Whether the next push can be spared the files that it leaves as they are.
    pub fn is_enough_to_build_on(&self) -> bool {
        !self.terse && (!self.abridged || self.coverage.omitted.len() < ABRIDGED_PATHS)
    }

    fn shorten_wording(&mut self) {
        self.terse = true;
        (self.fixed, self.retracted, self.allowed) = Default::default();
        for finding in &mut self.findings {
            *finding = Finding {
                title: finding.title.clone(),
                description: clip_bytes(&finding.description, ABRIDGED_TEXT),
                // Half a quote would not be found, and its code would seem to have gone.
                evidence: Some(finding.evidence.clone())
                    .filter(|it| it.len() <= ABRIDGED_TEXT)
                    .unwrap_or_default(),
                evidence_status: finding.evidence_status,
                ..claims::essentials(finding)
            };
        }
    }

    fn keep_only_titles(&mut self) {
        for finding in self.findings.iter_mut().filter(|it| !it.is_lost_record()) {
            finding.title = finding.headline();
            finding.description.clear();
        }
    }

    /// A fingerprint finds the lines again, and a thread has the description.
    fn forget_wording(&mut self) {
        for finding in self.findings.iter_mut().filter(|it| !it.is_lost_record()) {
            finding.title.clear();
            finding.evidence.clear();
        }
    }

    fn keep_only_blockers(&mut self) {
        (self.complete, self.gaps, self.checks, self.coverage) = Default::default();
        self.dismissed.clear();
        self.findings.retain(|finding| finding.severity.blocks());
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
    pub fn report(
        &self,
        identity: Identity,
        head: &ObjectId,
        dismissed: &BTreeSet<String>,
    ) -> Report {
        let mut report = Report::restored(identity, head, |summary| {
            summary.gaps = self.gaps.iter().map(Gap::of_the_change).collect();
            summary.lasting_gaps = self.gaps.len();
            summary.overview.clone_from(&self.overview);
            summary.sandbox_id.clone_from(&self.sandbox);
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
        if self.terse {
            let note = "restored from the summary comment, which had no room for the findings' whole wording";
            report.summary.notes.push(note.to_owned());
        }
        report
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
