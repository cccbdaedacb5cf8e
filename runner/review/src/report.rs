//! What came of one target.

use playrunner_git::ObjectId;
use serde::Serialize;

use crate::{Coverage, Files, Finding, Identity, Summary, Verdict, persist};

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
        }
    }

    /// A target that could not be reviewed at all.
    pub fn failed(identity: Identity, message: impl ToString) -> Self {
        let mut summary = Summary::begin(&identity);
        summary.add_gap(crate::text::visible(&message.to_string()));
        summary.conclude();
        Self {
            failed: true,
            ..Self::new(identity, summary)
        }
    }

    pub fn skipped(identity: Identity, skipped: Skipped) -> Self {
        let summary = Summary {
            verdict: Verdict::Skipped,
            ..Summary::begin(&identity)
        };
        Self {
            skipped: Some(skipped),
            ..Self::new(identity, summary)
        }
    }

    /// A complete review that was kept elsewhere, with its verdict and scores worked out again.
    pub fn restored(
        identity: Identity,
        head: &ObjectId,
        findings: Vec<Finding>,
        coverage: Coverage,
        used_model: bool,
    ) -> Self {
        let (commit, head_id) = (head.short().to_owned(), head.to_string());
        let mut summary = Summary {
            commit,
            head_id,
            findings,
            coverage,
            used_model,
            ..Summary::begin(&identity)
        };
        summary.conclude();
        Self {
            cache_hit: true,
            ..Self::new(identity, summary)
        }
    }

    /// The content of findings.md.
    pub fn markdown(&self) -> String {
        persist::markdown(self)
    }
}
