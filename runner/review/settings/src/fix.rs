//! What `fix` works on, and how far it may go.

use std::path::PathBuf;

use anyhow::ensure;
use playrunner_engine::Severity;
use playrunner_fix::Options;
use playrunner_forge::{Hosts, PullId};

use crate::Variables;

super::variables! {
    /// In a job, go on from the review to a fix. The playbook `playrunner.core.fix` sets it.
    WANTED: bool = "review_fix", default "false";
    /// The URL of a bug report to fix on its repository's default branch, in place of a review.
    ISSUE: Option<String> = "fix_issue";
    /// Which standing findings are fixed.
    SEVERITIES: Vec<Severity> = "fix_severities", default "Critical, Major";
    /// How many findings of one target are tried, the worst first.
    MAX_FINDINGS: usize = "fix_max_findings", default "5";
    /// Attempts for each finding.
    MAX_ATTEMPTS: usize = "fix_max_attempts", default "3";
    /// Turns in which the model may read and run things, before a plan or a patch.
    MAX_TURNS: u32 = "fix_max_turns", default "10";
}

pub struct Fix {
    pub options: Options,
    /// A bug report to fix, in place of a review's findings.
    pub issue: Option<PullId>,
    /// A path in the checkout that gets a proven patch.
    pub apply_to: Option<PathBuf>,
    /// Whether a proven patch becomes a draft pull request.
    pub post: bool,
}

pub(crate) fn options(variables: &Variables) -> anyhow::Result<Options> {
    let options = Options {
        severities: variables.get(&SEVERITIES)?,
        max_problems: variables.get(&MAX_FINDINGS)?,
        max_attempts: variables.get(&MAX_ATTEMPTS)?,
        turns: variables.get(&MAX_TURNS)?,
    };
    ensure!(
        options.max_problems > 0 && options.max_attempts > 0,
        "`fix_max_findings` and `fix_max_attempts` must be more than 0"
    );
    Ok(options)
}

pub(crate) fn resolve(
    variables: &Variables,
    hosts: &Hosts,
    apply_to: Option<PathBuf>,
) -> anyhow::Result<Fix> {
    Ok(Fix {
        options: options(variables)?,
        issue: variables
            .get(&ISSUE)?
            .map(|url| hosts.issue(&url))
            .transpose()?,
        apply_to,
        post: variables.get(&crate::forge::POST)?,
    })
}
