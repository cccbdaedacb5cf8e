//! What came of a fix, as stored in fix.json. All of its text is masked.

use std::path::PathBuf;

use playrunner_engine::Verdict;
use playrunner_engine::checklist::CheckResult;
use playrunner_git::Tree;
use playrunner_llm::Totals;
use serde::Serialize;

use crate::edit::Edit;

pub(crate) const VERSION: u32 = 1;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    NothingToFix,
    /// Reproduced, patched, validated and reviewed.
    Fixed,
    /// There is a patch, but it was never run.
    Unproven,
    NotFixed,
}

#[derive(Serialize)]
pub struct Outcome {
    pub schema_version: u32,
    pub target: String,
    /// The commit or tree that the patch applies to.
    pub head_id: String,
    pub status: Status,
    pub repairs: Vec<Repair>,
    /// Why nothing could be run.
    pub no_sandbox: Option<String>,
    /// The checklist on the unpatched code.
    pub checklist: Vec<CheckResult>,
    /// What failed apart from any one repair.
    pub errors: Vec<String>,
    /// Every accepted attempt, as one patch.
    pub patch_path: Option<PathBuf>,
    pub report_path: PathBuf,
    pub applied: bool,
    pub pull_request_url: Option<String>,
    /// Of the fix and the reviews of its patches.
    pub usage: Totals,
    #[serde(skip)]
    pub tree: Option<Tree>,
}

#[derive(Serialize)]
pub struct Repair {
    pub title: String,
    pub fingerprint: Option<String>,
    pub status: Status,
    /// Why it is not fixed.
    pub reason: Option<String>,
    /// If one was accepted, it is the last.
    pub attempts: Vec<Attempt>,
    /// What broke, if the model or the sandbox failed, rather than a patch.
    #[serde(skip)]
    pub breakdown: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Attempt {
    pub diagnosis: String,
    pub summary: String,
    pub edits: Vec<Edit>,
    /// The reproduction, without the patch and with it.
    pub before: Option<Run>,
    pub after: Option<Run>,
    /// The checklist with the patch.
    pub checklist: Vec<CheckResult>,
    pub review_verdict: Option<Verdict>,
    pub review_path: Option<PathBuf>,
    pub patch_path: Option<PathBuf>,
    pub rejection: Option<String>,
}

/// A command that really ran in a sandbox.
#[derive(Clone, Serialize)]
pub struct Run {
    pub command: String,
    /// `None` if it timed out.
    pub exit_code: Option<i32>,
    pub output: String,
}

impl Run {
    pub(crate) fn transcript(&self) -> String {
        let ending = (self.exit_code).map_or("timed out".into(), |it| format!("exit code {it}"));
        let lines = [
            format!("$ {}", self.command),
            self.output.clone(),
            format!("[{ending}]"),
        ];
        let lines: Vec<_> = lines.into_iter().filter(|it| !it.is_empty()).collect();
        lines.join("\n")
    }
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status <= Status::Fixed && self.errors.is_empty()
    }

    /// The patched tree, if all that is in the patch was proven. It may not fix every problem.
    pub fn proven_tree(&self) -> Option<&Tree> {
        self.tree.as_ref().filter(|_| self.no_sandbox.is_none())
    }
}
