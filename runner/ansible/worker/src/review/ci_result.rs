//! `plaibook_ci`: the outcome in the form that plaibook's workflows read from a job's artifacts.

use std::path::PathBuf;

use playrunner_run::engine::{Estimate, Finding, Side, Verdict};
use playrunner_run::report::Run;
use playrunner_text::prose;
use serde::Serialize;
use serde_json::{Value, json};

const SCHEMA: u32 = 1;
const MAX_COMMENTS_OF_A_TARGET: usize = 30;
/// AWX keeps artifacts in its database, and passes them to a workflow's next job as variables.
const MAX_COMMENT_BYTES: usize = 90_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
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

#[derive(Clone, Serialize)]
pub struct CiResult {
    schema: u32,
    run_id: String,
    status: &'static str,
    error: String,
    last_run_file: Option<String>,
    ci_result_file: Option<String>,
    /// Whether some findings were left out of `targets`.
    truncated: bool,
    pub check_conclusion: Conclusion,
    shards: Vec<String>,
    /// A dry run's total. Its targets are skipped, so it never concludes in success.
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Estimate>,
    targets: Vec<Value>,
}

/// The result of this job alone, even if it is one slice of several. `shards` are those of
/// a slice, and empty for any other job.
pub fn of(run: &Run, shards: &[String]) -> CiResult {
    let (mut room, mut truncated) = (MAX_COMMENT_BYTES, false);
    let mut targets = Vec::new();
    for report in &run.reports {
        let summary = &report.summary;
        let mut standing: Vec<&Finding> = summary.standing().collect();
        standing.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let candidates = standing.iter().take(MAX_COMMENTS_OF_A_TARGET);
        let comments: Vec<Value> = candidates
            .map(|finding| comment(finding))
            .filter(|comment| {
                let left = room.checked_sub(comment.to_string().len());
                left.inspect(|left| room = *left).is_some()
            })
            .collect();
        truncated |= comments.len() < standing.len();
        let mut target = json!({
            "target": summary.target,
            "commit": summary.commit,
            "verdict": summary.verdict,
            "score": summary.score_overall,
            "comments": comments,
        });
        if run.dry_run {
            target["estimate"] = json!(report.estimate);
        }
        targets.push(target);
    }
    let (status, error) = run.status_and_error();
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    CiResult {
        schema: SCHEMA,
        run_id: run.run_id.clone(),
        status,
        error,
        last_run_file: run.last_run_path.as_ref().map(text),
        ci_result_file: path(run).as_ref().map(text),
        truncated,
        check_conclusion: Conclusion::of(run, shards),
        shards: shards.to_vec(),
        estimate: run.estimate(),
        targets,
    }
}

/// For a review that never started.
pub fn refused(error: &str, shards: &[String]) -> CiResult {
    CiResult {
        schema: SCHEMA,
        run_id: String::new(),
        status: "failed",
        error: error.to_owned(),
        last_run_file: None,
        ci_result_file: None,
        truncated: false,
        check_conclusion: Conclusion::Failure,
        shards: shards.to_vec(),
        estimate: None,
        targets: Vec::new(),
    }
}

/// Beside last_run.json.
pub fn path(run: &Run) -> Option<PathBuf> {
    let name = format!("ci_result.{}.json", run.run_id);
    Some(run.last_run_path.as_ref()?.with_file_name(name))
}

fn comment(finding: &Finding) -> Value {
    let Finding {
        file,
        line,
        severity,
        description,
        ..
    } = finding;
    let digest =
        playrunner_files::sha256_hex(format!("{file}\n{line}\n{severity:?}\n{description}"));
    json!({
        "path": file,
        // A finding whose quote was not found has no line to be put on.
        "line": finding.grounded.then_some(line),
        "side": if finding.side == Side::Old { "LEFT" } else { "RIGHT" },
        "severity": severity,
        "fingerprint": digest[..16],
        "suggestion": finding.replacement,
        "body": format!("**{severity:?}**: {}\n\n{}", prose(description), prose(&finding.fix)),
    })
}
