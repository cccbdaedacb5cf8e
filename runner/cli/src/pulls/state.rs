//! What one review leaves for the next, in the summary comment, since a pod has no lasting disk.

use std::collections::{BTreeMap, BTreeSet};

use playrunner_forge::{MAX_COMMENT, Numbered, seal};
use playrunner_git::ObjectId;
use playrunner_review::{Coverage, Finding, Identity, Report};
use serde::{Deserialize, Serialize};

/// Part of what is signed, so a state of another version simply does not verify.
const VERSION: u32 = 1;
/// The other half of the comment is for people.
const MAX_SEALED: usize = MAX_COMMENT / 2;
const ABRIDGED_PATHS: usize = 20;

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

fn subject(id: &Numbered) -> String {
    format!("{VERSION} {}", id.pull_url().to_lowercase())
}

impl State {
    pub fn open(key: &seal::Key, id: &Numbered, sealed: &str) -> Option<Self> {
        key.open(&subject(id), sealed)
    }

    /// Gives up detail until it fits: first what only a report shows, then the findings, which
    /// costs the next run a full review.
    pub fn seal(mut self, key: &seal::Key, id: &Numbered) -> std::io::Result<String> {
        let cuts: [fn(&mut Self); 3] = [Self::abridge, Self::forget_findings, |state| {
            *state = Self::default()
        }];
        let mut sealed = key.seal(&subject(id), &self)?;
        for cut in cuts {
            if sealed.len() <= MAX_SEALED {
                break;
            }
            cut(&mut self);
            sealed = key.seal(&subject(id), &self)?;
        }
        Ok(sealed)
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
        for finding in self.findings.iter_mut().chain(fixed) {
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

    fn forget_findings(&mut self) {
        self.findings.clear();
        self.fixed.clear();
        self.complete = false;
    }

    /// The findings, under today's dismissals.
    pub fn findings_given(&self, dismissed: &BTreeSet<String>) -> Vec<Finding> {
        let restate = |finding: &Finding| {
            let dismissed = dismissed.contains(&finding.fingerprint);
            let reason = match (finding.dismissed, dismissed) {
                (false, true) => Some("dismissed by a maintainer".to_owned()),
                (true, false) => None,
                _ => finding.reason.clone(),
            };
            Finding {
                dismissed,
                reason,
                ..finding.clone()
            }
        };
        self.findings.iter().map(restate).collect()
    }

    /// The review again, with no code and no model.
    pub fn report(&self, identity: Identity, dismissed: &BTreeSet<String>) -> Option<Report> {
        let (head, findings) = (ObjectId::parse(&self.head)?, self.findings_given(dismissed));
        let mut report = Report::restored(
            identity,
            &head,
            findings,
            self.coverage.clone(),
            self.used_model,
        );
        if self.abridged {
            let note = format!(
                "restored from the summary comment, which has room for only {ABRIDGED_PATHS} paths of the coverage"
            );
            report.summary.notes.push(note);
        }
        Some(report)
    }
}
