//! `plaibook_ci`: the outcome in the form that plaibook's workflows read from a job's artifacts.

use std::path::PathBuf;

use playrunner_process::Environment;
use playrunner_run::engine::{Estimate, Finding, Report, Severity, Side, Verdict};
use playrunner_run::report::Run;
use playrunner_text::prose;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const SCHEMA: u32 = 1;
/// AWX and AAP set it in every job.
const CONTROLLER_VARIABLE: &str = "AWX_HOST";
const MAX_COMMENTS_OF_A_TARGET: usize = 30;
/// AWX keeps artifacts in its database, and passes them to a workflow's next job as variables.
const MAX_COMMENT_BYTES: usize = 90_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    Success,
    Failure,
    /// A sweep, a slice or an event that had no pull request.
    Neutral,
    /// A slice that did not fail, and knows nothing of the others.
    Partial,
}

impl Conclusion {
    fn of(run: &Run, shards: &[String]) -> Self {
        let mut verdicts = run.reports.iter().map(|report| report.summary.verdict);
        let ready = verdicts.all(|verdict| verdict == Verdict::ReadyForHumanReview);
        if !ready || !run.failures().is_empty() {
            Self::Failure
        } else if !run.reports.is_empty() {
            Self::Success
        } else if run.is_sweep || run.is_event || !shards.is_empty() {
            Self::Neutral
        } else {
            Self::Failure
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CiResult {
    pub schema: u32,
    pub run_id: String,
    pub status: String,
    pub error: String,
    /// Also true when `fail_on_regressions` failed it, which `status` does not show.
    #[serde(default)]
    pub job_failed: bool,
    pub last_run_file: Option<String>,
    pub ci_result_file: Option<String>,
    /// Whether some findings were left out of `targets`.
    pub truncated: bool,
    pub check_conclusion: Conclusion,
    pub shards: Vec<String>,
    /// Those of a folded sweep for which no slice published a result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_shards: Vec<String>,
    /// A dry run's total. Its targets are skipped, so it never concludes in success.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    pub targets: Vec<Target>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub target: String,
    pub url: Option<String>,
    /// The summary on the pull request, if the review was posted.
    pub comment_url: Option<String>,
    commit: String,
    pub verdict: Verdict,
    pub score: Option<f64>,
    pub comments: Vec<Comment>,
    /// Only in a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Comment {
    pub path: String,
    /// A finding whose quote was not found has no line to be put on.
    pub line: Option<usize>,
    side: String,
    pub severity: Severity,
    fingerprint: String,
    suggestion: String,
    pub body: String,
}

impl CiResult {
    /// Leaves out the comments for which the artifact has no room.
    pub fn within_limits(mut self) -> Self {
        let mut room = MAX_COMMENT_BYTES;
        for Target { comments, .. } in &mut self.targets {
            let all = comments.len();
            comments.truncate(MAX_COMMENTS_OF_A_TARGET);
            comments.retain(|comment| {
                let left = room.checked_sub(json!(comment).to_string().len());
                left.inspect(|left| room = *left).is_some()
            });
            self.truncated |= comments.len() < all;
        }
        self
    }
}

/// The result of this job alone, even if it is one slice of several. `shards` are those of
/// a slice, and empty for any other job.
pub fn of(run: &Run, shards: &[String], environment: &Environment) -> CiResult {
    let target = |report: &Report| {
        let summary = &report.summary;
        let mut standing: Vec<&Finding> = summary.standing().collect();
        standing.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let link = |url: &String| (!url.is_empty()).then(|| url.clone());
        Target {
            target: summary.target.clone(),
            url: link(&report.identity.url),
            comment_url: report.posting.as_ref().and_then(|it| link(&it.url)),
            commit: summary.commit.clone(),
            verdict: summary.verdict,
            score: summary.score_overall,
            comments: standing.into_iter().map(comment).collect(),
            estimate: run.dry_run.then(|| json!(report.estimate)),
        }
    };
    let (status, error) = run.status_and_error();
    // These files are in the job's home, which a controller deletes with the container.
    let is_lasting = environment.get(CONTROLLER_VARIABLE).is_none();
    let text = |path: &PathBuf| is_lasting.then(|| path.to_string_lossy().into_owned());
    let whole = CiResult {
        schema: SCHEMA,
        run_id: run.run_id.clone(),
        status: status.into(),
        error,
        job_failed: run.exit_code() != 0,
        last_run_file: run.last_run_path.as_ref().and_then(text),
        ci_result_file: path(run).as_ref().and_then(text),
        truncated: false,
        check_conclusion: Conclusion::of(run, shards),
        shards: shards.to_vec(),
        missing_shards: Vec::new(),
        estimate: run.estimate(),
        targets: run.reports.iter().map(target).collect(),
    };
    whole.within_limits()
}

/// For a review that never started.
pub fn refused(error: &str, shards: &[String]) -> CiResult {
    CiResult {
        schema: SCHEMA,
        run_id: String::new(),
        status: "failed".into(),
        error: error.to_owned(),
        job_failed: true,
        last_run_file: None,
        ci_result_file: None,
        truncated: false,
        check_conclusion: Conclusion::Failure,
        shards: shards.to_vec(),
        missing_shards: Vec::new(),
        estimate: None,
        targets: Vec::new(),
    }
}

/// Beside last_run.json.
pub fn path(run: &Run) -> Option<PathBuf> {
    let name = format!("ci_result.{}.json", run.run_id);
    Some(run.last_run_path.as_ref()?.with_file_name(name))
}

fn comment(finding: &Finding) -> Comment {
    let Finding {
        file,
        line,
        severity,
        description,
        ..
    } = finding;
    let digest =
        playrunner_files::sha256_hex(format!("{file}\n{line}\n{severity:?}\n{description}"));
    Comment {
        path: file.clone(),
        line: finding.grounded.then_some(*line),
        side: if finding.side == Side::Old {
            "LEFT"
        } else {
            "RIGHT"
        }
        .into(),
        severity: *severity,
        fingerprint: digest[..16].to_owned(),
        suggestion: finding.replacement.clone(),
        body: format!(
            "**{severity:?}**: {}\n\n{}",
            prose(description),
            prose(&finding.fix)
        ),
    }
}
