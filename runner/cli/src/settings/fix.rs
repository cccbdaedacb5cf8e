//! What `fix` works on, and how far it may go.

use anyhow::{Context, ensure};
use playrunner_fix::Options;
use playrunner_review::Severity;

use super::Variables;

super::variables! {
    /// In a job, go on from the review to a fix. The playbook `playrunner.core.fix` sets it.
    WANTED: bool = "review_fix", default "false";
    /// The URL of a bug report to fix on its repository's default branch, in place of a review.
    ISSUE: Option<String> = "fix_issue";
    /// Which standing findings are fixed.
    SEVERITIES: Vec<String> = "fix_severities", default "Critical, Major";
    /// How many findings of one target are tried, the worst first.
    MAX_FINDINGS: usize = "fix_max_findings", default "5";
    /// Attempts for each finding.
    MAX_ATTEMPTS: usize = "fix_max_attempts", default "3";
    /// Turns in which the model may read and run things, before a plan or a patch.
    MAX_TURNS: u32 = "fix_max_turns", default "10";
}

pub fn options(variables: &Variables) -> anyhow::Result<Options> {
    let severity = |name: &String| {
        let is_named = |it: &Severity| format!("{it:?}").eq_ignore_ascii_case(name);
        Severity::ALL.into_iter().find(is_named).with_context(|| {
            format!("`fix_severities` takes Critical, Major, Minor and Nit, not `{name}`")
        })
    };
    let severities = variables.get(&SEVERITIES)?;
    let options = Options {
        severities: severities.iter().map(severity).collect::<Result<_, _>>()?,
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
