//! summary.json. The fields are plaibook's, with ours added.

use std::collections::BTreeMap;
use std::fmt;

use playrunner_llm::{Call, Totals};
use serde::{Deserialize, Serialize};

use crate::checklist::Checklist;
use crate::{Category, Finding, Gap, Identity, Scores, Severity, Source};

pub const SUMMARY_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    ReadyForHumanReview,
    NeedsChanges,
    #[default]
    Incomplete,
    RulesPassed,
    Skipped,
    NothingToReview,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::ReadyForHumanReview => "READY_FOR_HUMAN_REVIEW",
            Self::NeedsChanges => "NEEDS_CHANGES",
            Self::Incomplete => "INCOMPLETE",
            Self::RulesPassed => "RULES_PASSED",
            Self::Skipped => "SKIPPED",
            Self::NothingToReview => "NOTHING_TO_REVIEW",
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub schema_version: u32,
    pub target: String,
    /// The short hash.
    pub commit: String,
    pub branch: String,
    pub date: String,
    pub verdict: Verdict,
    /// What the change does, in a model's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overview: Option<String>,
    pub score_overall: Option<f64>,
    pub scores: Option<Scores>,
    pub findings_count: Counts,
    pub refuted_count: usize,
    /// Those that stand, and those refuted or dismissed.
    pub findings: Vec<Finding>,
    /// Findings that withdrew themselves.
    pub retracted: Vec<Finding>,
    /// Findings of the earlier review that no longer hold.
    pub fixed: Vec<Finding>,
    /// Hits of the built-in rules that were excused.
    pub allowed: Vec<Finding>,
    pub coverage: Coverage,
    /// Why part of the change was not reviewed. Empty when all of it was.
    pub gaps: Vec<Gap>,
    /// How many of the first gaps are files that no retry could read.
    #[serde(skip_serializing_if = "is_zero")]
    pub lasting_gaps: usize,
    /// What else a reader should know about how the review went.
    pub notes: Vec<String>,
    /// Says what the checkout held that was not part of the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncommitted: Option<String>,
    pub findings_path: String,
    pub diff_stats: BTreeMap<String, DiffStat>,
    pub diff_categories: BTreeMap<Category, Vec<String>>,
    pub domains: Vec<String>,
    pub completeness_checks: Completeness,
    pub neutralization_check: Neutralization,
    pub checklist: Checklist,
    pub guardian_scan: RulesScan,
    pub exploration_incomplete: bool,
    /// Whether a model was to be asked, or only the built-in rules.
    pub used_model: bool,
    pub passes: u32,
    pub usage: Totals,
    pub calls: Vec<Call>,
    pub phase_durations_seconds: BTreeMap<String, f64>,
    /// A digest of where the repository is hosted, which tells its reviews from a namesake's.
    pub repository_id: Option<String>,
    /// A digest of the sandbox's settings, if what it ran shaped the review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_id: Option<String>,
    pub base_id: String,
    pub head_id: String,
    pub cache_key: String,
    pub run_id: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub critical: usize,
    pub major: usize,
    pub minor: usize,
    pub nit: usize,
}

/// Every changed file is in one of the two lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub reviewed: Vec<String>,
    pub omitted: Vec<Omitted>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omitted {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DiffStat {
    pub additions: usize,
    pub deletions: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Completeness {
    pub deleted_files: Vec<String>,
    pub todo_fixme: Vec<String>,
    pub trailing_whitespace: usize,
}

/// Always empty, for plaibook's readers. The briefing shows the users of removed code instead.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Neutralization {
    pub triggered: bool,
    pub remaining_refs: Vec<String>,
}

/// The built-in rules' result, where plaibook reports its scanner's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RulesScan {
    pub available: bool,
    pub skip_reason: String,
    pub findings_count: usize,
    pub blocking_findings_count: usize,
    pub blocking_rule_ids: Vec<String>,
    pub forced_needs_changes: bool,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Summary {
    pub(crate) fn begin(identity: &Identity) -> Self {
        Self {
            schema_version: SUMMARY_VERSION,
            target: identity.label.clone(),
            branch: identity.branch.clone(),
            date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
            usage: Totals::of(&[]),
            ..Self::default()
        }
    }

    /// Neither refuted nor dismissed, the worst first.
    pub fn standing(&self) -> impl Iterator<Item = &Finding> {
        let of = |severity| {
            self.findings
                .iter()
                .filter(move |finding| finding.stands() && finding.severity == severity)
        };
        Severity::ALL.into_iter().rev().flat_map(of)
    }

    pub fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.standing().filter(|finding| finding.blocks())
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }

    /// Whether another run could add nothing, though the change may have files that none can read.
    pub fn is_final(&self) -> bool {
        self.gaps.len() == self.lasting_gaps
    }

    /// Every gap, on one line.
    pub fn all_gaps(&self) -> String {
        Vec::from_iter(self.gaps.iter().map(Gap::to_string)).join("; ")
    }

    pub(crate) fn add_gap(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    /// Whether all of the work was done, though a finding may be left for a person to settle.
    pub fn is_finished(&self) -> bool {
        let unsettled = self.unsettled();
        (self.gaps.iter().skip(self.lasting_gaps)).all(|gap| unsettled.contains(gap))
    }

    /// The gap that each blocker without a real quote leaves.
    fn unsettled(&self) -> Vec<Gap> {
        let describe = |finding: &Finding| {
            format!(
                "a {} finding at {} quotes code that is not there, and was neither confirmed nor refuted. Check it yourself",
                finding.severity,
                finding.location()
            )
        };
        self.standing()
            .filter(|finding| finding.severity.blocks() && !finding.is_scored())
            .map(describe)
            .map(Gap::of_the_change)
            .collect()
    }

    /// Derives the verdict, scores and counts from the findings, coverage and gaps.
    pub fn conclude(&mut self) {
        for gap in self.unsettled() {
            self.add_gap(gap);
        }
        self.verdict = if self.blocking().next().is_some() {
            Verdict::NeedsChanges
        } else if !self.is_complete() {
            Verdict::Incomplete
        } else if self.coverage.reviewed.is_empty() {
            Verdict::NothingToReview
        } else if self.used_model {
            Verdict::ReadyForHumanReview
        } else {
            Verdict::RulesPassed
        };
        let has_score = matches!(
            self.verdict,
            Verdict::NeedsChanges | Verdict::ReadyForHumanReview
        );
        self.scores = has_score.then(|| Scores::of(&self.findings));
        self.score_overall = self.scores.map(Scores::overall);

        let [nit, minor, major, critical] = Severity::ALL.map(|severity| {
            self.standing()
                .filter(|finding| finding.is_scored() && finding.severity == severity)
                .count()
        });
        self.findings_count = Counts {
            critical,
            major,
            minor,
            nit,
        };
        self.refuted_count = self
            .findings
            .iter()
            .filter(|finding| finding.is_refuted())
            .count();

        let mut rule_ids: Vec<String> = self
            .blocking()
            .filter(|finding| finding.source == Source::Rules)
            .filter_map(|finding| finding.rule_id.clone())
            .collect();
        let scan = &mut self.guardian_scan;
        scan.findings_count = self
            .findings
            .iter()
            .filter(|finding| finding.source == Source::Rules)
            .count();
        scan.blocking_findings_count = rule_ids.len();
        scan.forced_needs_changes = !rule_ids.is_empty();
        rule_ids.sort();
        rule_ids.dedup();
        scan.blocking_rule_ids = rule_ids;
    }
}
