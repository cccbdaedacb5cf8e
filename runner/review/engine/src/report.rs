//! What came of one target.

use playrunner_git::ObjectId;
use serde::Serialize;

use crate::{Estimate, Files, Finding, Gap, Identity, Source, Summary, Verdict};
use playrunner_text::visible;

#[derive(Clone, Debug)]
pub struct Report {
    pub identity: Identity,
    pub summary: Summary,
    /// Where it is stored, if it is.
    pub files: Option<Files>,
    pub cache_hit: bool,
    /// It could not be reviewed at all, or not be stored. `summary.gaps` says why.
    pub failed: bool,
    pub skipped: Option<Skipped>,
    pub posting: Option<Posting>,
    /// Only in a dry run.
    pub estimate: Option<Estimate>,
    /// Whatever it says, it is to fail no status and trip no gate.
    pub advisory: bool,
    /// Only for a pull request.
    pub worth: Option<Worth>,
}

/// What has come of all of a pull request's reviews so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Worth {
    pub fixed: usize,
    pub dismissed: usize,
    pub open: usize,
    /// `None` if a model's price is unknown.
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Skipped {
    pub reason: String,
    pub hint: String,
    pub failing_checks: Vec<Check>,
    pub ci_preflight_failed: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub url: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Posting {
    pub status: PostStatus,
    pub url: String,
    pub error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PostStatus {
    Posted,
    Unchanged,
    /// The head moved during the review, so nothing was posted.
    Stale,
    Failed,
}

impl Report {
    pub(crate) fn new(identity: Identity, summary: Summary) -> Self {
        Self {
            identity,
            summary,
            files: None,
            cache_hit: false,
            failed: false,
            skipped: None,
            posting: None,
            estimate: None,
            advisory: false,
            worth: None,
        }
    }

    /// A target that could not be reviewed at all.
    pub fn failed(identity: Identity, why: impl Into<Gap>) -> Self {
        let mut summary = Summary::begin(&identity);
        summary.add_gap(why.into().cleaned(|text| visible(text).into_owned()));
        summary.conclude();
        Self {
            failed: true,
            ..Self::new(identity, summary)
        }
    }

    /// A target that was left unreviewed on purpose.
    pub fn not_due(identity: Identity, skipped: Skipped) -> Self {
        let summary = Summary {
            verdict: Verdict::Skipped,
            ..Summary::begin(&identity)
        };
        Self {
            skipped: Some(skipped),
            ..Self::new(identity, summary)
        }
    }

    /// What a dry run says of a target. It has no findings and no files, and counts as skipped.
    pub(crate) fn estimated(identity: Identity, commit: String, estimate: Estimate) -> Self {
        let summary = Summary {
            commit,
            verdict: Verdict::Skipped,
            notes: Vec::from_iter(estimate.missing_price()),
            ..Summary::begin(&identity)
        };
        Self {
            skipped: Some(Skipped {
                reason: "This was a dry run: nothing was reviewed.".to_owned(),
                hint: "Run it without --dry-run or `review_dry_run`".to_owned(),
                ..Skipped::default()
            }),
            estimate: Some(estimate),
            ..Self::new(identity, summary)
        }
    }

    /// Adds calls that were made about this review after it, to what the run spent.
    pub fn charge(&mut self, calls: Vec<playrunner_llm::Call>) {
        self.summary.calls.extend(calls);
        self.summary.usage = playrunner_llm::Totals::of(&self.summary.calls);
    }

    /// What a dry run says in place of an earlier review that would be shown again.
    pub fn reused_for_nothing(self) -> Self {
        Self {
            cache_hit: true,
            ..Self::estimated(self.identity, self.summary.commit, Estimate::NOTHING)
        }
    }

    /// Marks a change that only the built-in rules checked as skipped. Blockers still block.
    pub fn skip(&mut self, skipped: Skipped, mut open: Vec<Finding>) {
        if self.estimate.is_some() {
            return self
                .summary
                .notes
                .push(format!("It would be skipped. {}", skipped.reason));
        }
        // Only a model can clear a model's blocker, and none was asked.
        open.retain(|finding| finding.source != Source::Rules && finding.blocks());
        if !open.is_empty() {
            let note = "The earlier review's blockers stand, and are checked again once CI passes.";
            self.summary.notes.push(note.to_owned());
            self.summary.findings.append(&mut open);
            self.summary.conclude();
        }
        if matches!(
            self.summary.verdict,
            Verdict::RulesPassed | Verdict::NothingToReview
        ) {
            self.summary.verdict = Verdict::Skipped;
        }
        self.skipped = Some(skipped);
    }

    /// A complete review that was kept elsewhere. `fill` puts back what was found, from which the
    /// verdict and scores are worked out again.
    pub fn restored(identity: Identity, head: &ObjectId, fill: impl FnOnce(&mut Summary)) -> Self {
        let mut summary = Summary {
            commit: head.short().to_owned(),
            head_id: head.to_string(),
            ..Summary::begin(&identity)
        };
        fill(&mut summary);
        summary.conclude();
        Self {
            cache_hit: true,
            ..Self::new(identity, summary)
        }
    }
}
