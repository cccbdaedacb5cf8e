//! One defect, as stored in summary.json. The field names are plaibook's, with ours added.

use playrunner_files::sha256_hex;
use playrunner_git::ObjectId;
pub use playrunner_proof::reproduction::TestFile;
pub use playrunner_rules::{Lens, Severity};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Confidence {
    High,
    #[default]
    Medium,
    Low,
}

/// Who reported a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Rules,
    /// A checklist command.
    Checks,
    Security,
    #[default]
    Review,
    Explore,
}

impl Source {
    /// Whether a model reported it. No model may clear, lower or merge away any other finding.
    pub fn is_model(self) -> bool {
        !matches!(self, Self::Rules | Self::Checks)
    }
}

/// Which version of its file a finding's line numbers count in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    #[default]
    New,
    /// The finding is about removed lines.
    Old,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceStatus {
    Verified,
    Refuted,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SeverityStatus {
    Confirmed,
    Disputed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ContinuityStatus {
    NotClaimed,
    Confirmed,
    /// Only in reviews that plaibook wrote.
    Refuted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    UnauthorizedWriteOrRce,
    DataCorruption,
    UnauthorizedRead,
    CrashDos,
    WrongResult,
    BrokenBuild,
    AvailabilityDegradation,
    CosmeticStyle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reachability {
    Realistic,
    RequiresUnusualConfig,
    RareTiming,
    TheoreticalOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrustBoundary {
    CrossesTrustBoundary,
    Unclear,
    StaysWithinTrustedInput,
}

/// The verifier's answers, from which severity is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Impact {
    pub worst_outcome_category: Outcome,
    pub reachability: Reachability,
    pub trust_boundary: TrustBoundary,
    pub silent_failure: bool,
    /// The author chose this very consequence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub intended: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeLine {
    pub line: usize,
    pub text: String,
}

/// A command that ran in the sandbox, and what it really printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reproduction {
    pub command: String,
    pub output: String,
    /// The tests that were added to the tree for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<TestFile>,
}

/// All of its text is masked, and free of control characters other than tab and newline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub lens: Lens,
    pub severity: Severity,
    pub confidence: Confidence,
    pub file: String,
    pub start_line: usize,
    /// The last line.
    pub line: usize,
    pub side: Side,
    /// It may be empty: see [`Self::headline`].
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    pub description: String,
    pub evidence: String,
    pub fix: String,
    pub replacement: String,

    pub source: Source,
    pub rule_id: Option<String>,
    /// Whether `evidence` was found in the file.
    pub grounded: bool,
    /// The lines, with a few around them.
    pub code: Vec<CodeLine>,
    /// The lens passes that found it, counted from 1.
    pub passes: Vec<u32>,
    /// Other reports of the same defect.
    pub merged: Vec<Finding>,
    /// Why it was merged, retracted, refuted, dismissed or not settled.
    pub reason: Option<String>,
    /// Why a second reading would have withdrawn it. The verifier decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
    /// The location of a finding that the verifier took for this one's cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows_from: Option<String>,
    pub prior_context_echoed: bool,
    /// A maintainer has said that it is not to be raised again.
    pub dismissed: bool,

    pub evidence_status: Option<EvidenceStatus>,
    pub severity_status: Option<SeverityStatus>,
    pub original_severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification_evidence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification_rationale: Option<String>,
    #[serde(flatten)]
    pub impact: Option<Impact>,
    pub requires_execution: bool,
    pub used_static_reachability_trace: bool,
    pub reproduction: Option<Reproduction>,
    pub reproduced: bool,

    /// Stays the same when the lines move.
    pub fingerprint: String,
    pub finding_id: Option<String>,
    pub continues_finding_id: Option<String>,
    pub continuity_status: Option<ContinuityStatus>,
    pub continuity_rationale: Option<String>,
}

/// The rule id of [`Finding::lost_record`].
const LOST_RECORD: &str = "RECORD-001";

impl Finding {
    /// A placeholder for `count` blockers at `commit` whose details are lost. `file` is any changed
    /// file. If `count` is 1, a blocker newly found at that commit replaces the placeholder.
    pub fn lost_record(commit: &ObjectId, count: usize, file: &str) -> Self {
        Self {
            severity: Severity::Major,
            confidence: Confidence::High,
            file: file.to_owned(),
            start_line: 1,
            line: 1,
            description: format!(
                "The review of {} left {} open, of which no record remains, so playrunner cannot tell whether this change still has the defect.",
                commit.short(),
                playrunner_text::count(count, "blocking finding")
            ),
            evidence: if count == 1 {
                commit.to_string()
            } else {
                String::new()
            },
            fix: "Ask a maintainer to read the change and dismiss this finding.".to_owned(),
            source: Source::Rules,
            rule_id: Some(LOST_RECORD.to_owned()),
            grounded: true,
            fingerprint: sha256_hex(format!("{LOST_RECORD}\n{commit}"))[..16].to_owned(),
            ..Self::default()
        }
    }

    pub fn is_lost_record(&self) -> bool {
        self.rule_id.as_deref() == Some(LOST_RECORD)
    }

    pub fn is_refuted(&self) -> bool {
        self.evidence_status == Some(EvidenceStatus::Refuted)
    }

    pub fn stands(&self) -> bool {
        !self.is_refuted() && !self.dismissed
    }

    /// Whether it counts in the scores: it stands, and its quote or the verifier's is in the code.
    pub fn is_scored(&self) -> bool {
        self.stands() && (self.grounded || self.evidence_status == Some(EvidenceStatus::Verified))
    }

    pub fn blocks(&self) -> bool {
        self.is_scored() && self.severity.blocks()
    }

    /// Whether it was reported as a blocker, and the verifier refuted or lowered it.
    pub fn was_cleared(&self) -> bool {
        self.original_severity.is_some_and(Severity::blocks)
            && (self.is_refuted() || !self.severity.blocks())
    }

    /// Whether it shares a line with another finding of the same file.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.side == other.side && self.start_line <= other.line && other.start_line <= self.line
    }

    /// The start of `text`, on one short line.
    pub fn as_title(text: &str) -> String {
        const MAX_CHARACTERS: usize = 100;
        let words = Vec::from_iter(text.split_whitespace().take(MAX_CHARACTERS));
        playrunner_text::clip(&words.join(" "), MAX_CHARACTERS)
    }

    /// Its title, or else the first sentence of its description.
    pub fn headline(&self) -> String {
        if !self.title.is_empty() {
            return self.title.clone();
        }
        let line = self.description.lines().next().unwrap_or_default();
        Self::as_title(line.split_inclusive(". ").next().unwrap_or_default())
    }

    /// `file:line`, or `file:first-last`.
    pub fn location(&self) -> String {
        match self.start_line < self.line {
            true => format!("{}:{}-{}", self.file, self.start_line, self.line),
            false => format!("{}:{}", self.file, self.line),
        }
    }

    /// Short remarks on how far it can be relied on.
    pub fn remarks(&self) -> Vec<String> {
        let status = match self.evidence_status {
            _ if self.dismissed => Some("dismissed"),
            _ if self.reproduced => Some("reproduced"),
            Some(EvidenceStatus::Verified) => Some("verified"),
            Some(EvidenceStatus::Refuted) => Some("refuted"),
            Some(EvidenceStatus::Inconclusive) => Some("not confirmed"),
            None => None,
        };
        let moved_from = self
            .original_severity
            .filter(|original| *original != self.severity);
        [
            self.rule_id.clone(),
            status.map(str::to_owned),
            moved_from.map(|original| format!("reported as {original}")),
            self.impact
                .filter(|it| it.intended)
                .map(|_| "intended".to_owned()),
            self.follows_from
                .as_ref()
                .map(|cause| format!("follows from {cause}")),
            (!self.grounded).then(|| "quote not found".to_owned()),
            (self.side == Side::Old).then(|| "removed lines".to_owned()),
            (self.passes.len() > 1).then(|| format!("found by {} passes", self.passes.len())),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
