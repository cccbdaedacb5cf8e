//! One verdict and one report from the results of a sweep's slices.
//!
//! AWX passes on no artifact of a slice that was cancelled or lost, so a shard that no result
//! names has not been reviewed.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Context;
use playrunner_run::engine::Verdict;
use playrunner_run::settings::Variables;
use playrunner_run::settings::forge::Shard;
use playrunner_text::{count, from_prose, one_line};
use serde::Deserialize;

use super::ci_result::{self, CiResult, Conclusion, Target};

/// How the key begins under which each job publishes its own result.
const OWN_RESULT: &str = "plaibook_ci_job_";
/// Enough to tell what is missing, however many shards a result claims that there are.
const NAMED_SHARDS: usize = 1000;
const AGAIN: &str = "Launch the workflow again, which reuses the reviews that were posted or kept";

pub fn is_result(name: &str) -> bool {
    name.starts_with(OWN_RESULT)
}

/// The result of the whole sweep, from those that the workflow's earlier jobs published.
pub fn of(variables: &Variables) -> anyhow::Result<CiResult> {
    let mut parts = Vec::new();
    for (name, value) in variables.starting_with(OWN_RESULT) {
        let part = CiResult::deserialize(value);
        let part = part.with_context(|| format!("`{name}` is not the result of a review"))?;
        let job = name[OWN_RESULT.len()..]
            .split('_')
            .next()
            .unwrap_or_default();
        parts.push((job, part));
    }
    anyhow::ensure!(
        !parts.is_empty(),
        "no review job before this one published a result. Each was cancelled or lost, or this job was launched by itself. {AGAIN}"
    );
    let shards = parts.iter().flat_map(|(_, part)| &part.shards);
    let shards: BTreeSet<_> = (shards.filter_map(|text| Shard::parse(text)))
        .map(super::publication::numbered)
        .collect();
    let counts: BTreeSet<u64> = shards.iter().map(|(_, count)| *count).collect();
    let missing: Vec<String> = (counts.into_iter())
        .flat_map(|count| (1..=count).map(move |number| (number, count)))
        .filter(|shard| !shards.contains(shard))
        .take(NAMED_SHARDS)
        .map(|(number, count)| format!("{number}/{count}"))
        .collect();

    let mut errors = Vec::new();
    if !missing.is_empty() {
        errors.push(format!(
            "no result for {}: {}. A slice was cancelled or lost. {AGAIN}",
            count(missing.len(), "shard"),
            missing.join(", ")
        ));
    }
    for (job, part) in &parts {
        errors.extend(part.error.lines().map(|line| format!("job {job}: {line}")));
    }
    let concluded = |wanted| {
        parts
            .iter()
            .any(|(_, part)| part.check_conclusion == wanted)
    };
    let check_conclusion = if !errors.is_empty() || concluded(Conclusion::Failure) {
        Conclusion::Failure
    } else if concluded(Conclusion::Success) {
        Conclusion::Success
    } else {
        Conclusion::Neutral
    };
    let mut whole = CiResult {
        status: if errors.is_empty() { "ok" } else { "failed" }.into(),
        job_failed: !errors.is_empty() || parts.iter().any(|(_, part)| part.job_failed),
        truncated: parts.iter().any(|(_, part)| part.truncated),
        check_conclusion,
        missing_shards: missing,
        targets: parts
            .into_iter()
            .flat_map(|(_, part)| part.targets)
            .collect(),
        ..ci_result::refused(&errors.join("\n"), &[])
    };
    let worst_first = |target: &Target| match target.verdict {
        Verdict::NeedsChanges => 0,
        Verdict::Incomplete => 1,
        _ => 2,
    };
    (whole.targets).sort_by_cached_key(|target| (worst_first(target), target.target.clone()));
    Ok(whole)
}

/// Every target with its links, and what blocks it.
pub fn report(whole: &CiResult) -> String {
    let mut text = String::new();
    for target in &whole.targets {
        let score = (target.score).map_or(String::new(), |score| format!("  score {score:.1}"));
        let _ = writeln!(
            text,
            "{}  {}{score}",
            target.verdict,
            one_line(&target.target)
        );
        for (label, link) in [
            ("pull request", &target.url),
            ("comment", &target.comment_url),
        ] {
            if let Some(link) = link {
                let _ = writeln!(text, "  {label}: {}", one_line(link));
            }
        }
        for comment in target.comments.iter().filter(|it| it.severity.blocks()) {
            let line = comment
                .line
                .map_or(String::new(), |line| format!(":{line}"));
            let first = comment.body.lines().next().unwrap_or_default();
            let description = first.split_once(": ").map_or(first, |(_, rest)| rest);
            let finding = format!("{}{line}  {}", comment.path, from_prose(description));
            let _ = writeln!(text, "  {}  {}", comment.severity, one_line(&finding));
        }
    }
    text
}
