//! A run's figures. Failed cases are in none of them but the cost, and are counted apart.

mod page;
mod result;
mod sections;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use playrunner_engine::Severity;
use playrunner_llm::{Call, Totals, Usage};
use serde::{Deserialize, Serialize};

pub use page::Page;
pub use result::{CaseResult, Status};

use crate::evaluation::read_json;
use crate::observation::Step;
use crate::statistics::{Counts, Interval, Measures, ratio, wilson};

pub(crate) const VERSION: u32 = 1;
pub(crate) const REPORT_FILE: &str = "report.json";

/// What counts as finding a defect.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criteria {
    /// Lines that may lie between a finding and its defect.
    pub tolerance: usize,
    pub min_severity: Severity,
    /// A model must also agree that the two are the same, so the results are model-labelled.
    #[serde(rename = "model_labelled")]
    pub judged: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub schema_version: u32,
    #[serde(flatten)]
    pub measures: Measures<f64>,
    /// At 95%.
    pub confidence_intervals: Measures<Interval>,
    #[serde(flatten)]
    pub counts: Counts,
    pub cases: usize,
    pub failed: usize,
    /// Recall, had every defect of a failed case been missed.
    pub recall_counting_failures: Option<f64>,
    pub clean: FalseAlarms,
    pub stages: Vec<StageReport>,
    #[serde(flatten)]
    pub spending: Spending,
    pub judge: Option<Spending>,
    /// By the clock, for this command.
    pub seconds: f64,
    pub criteria: Criteria,
    /// Who or what labelled the cases, where they say.
    pub labels: BTreeSet<String>,
    pub directory: PathBuf,
    pub results: Vec<CaseResult>,
}

/// Findings on changes that have no known defect.
#[derive(Serialize, Deserialize)]
pub struct FalseAlarms {
    pub cases: usize,
    pub false_alarms: usize,
    pub cases_with_alarms: usize,
    /// Those with a Major or Critical alarm, which would have tripped a gate.
    pub cases_blocked: usize,
    pub rate: Option<f64>,
    pub rate_interval: Option<Interval>,
}

/// The figures had the review stopped after this stage, and what the stage changed in them.
#[derive(Serialize, Deserialize)]
pub struct StageReport {
    pub stage: Step,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub measures: Measures<f64>,
    pub true_added: usize,
    pub true_removed: usize,
    pub false_added: usize,
    pub false_removed: usize,
    #[serde(flatten)]
    pub spending: Spending,
}

/// What some calls cost, whichever run made them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spending {
    pub calls: usize,
    /// Absent when a price is unknown.
    pub cost_usd: Option<f64>,
    /// The part of the cost that this command paid, and did not find recorded.
    pub paid_usd: Option<f64>,
    pub usage: Usage,
    /// Summed over calls, which overlap.
    pub model_seconds: f64,
    pub models: Vec<String>,
}

impl Spending {
    fn of<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let calls: Vec<Call> = calls.into_iter().cloned().collect();
        let mut totals = Totals::of(&calls);
        totals.usage += totals.reused_usage;
        Self {
            calls: totals.calls,
            cost_usd: totals
                .cost_usd
                .zip(totals.reused_cost_usd)
                .map(|(paid, reused)| paid + reused),
            paid_usd: totals.cost_usd,
            usage: totals.usage,
            model_seconds: calls.iter().fold(0.0, |sum, call| sum + call.seconds),
            models: totals.models,
        }
    }
}

impl Report {
    pub(crate) fn new(
        results: Vec<CaseResult>,
        criteria: Criteria,
        judgements: Option<Vec<Call>>,
        directory: &Path,
        elapsed: Duration,
    ) -> Self {
        let scored: Vec<_> = results
            .iter()
            .filter(|result| result.status == Status::Scored)
            .collect();
        let counts: Counts = scored.iter().map(|result| result.counts()).sum();
        let known = results.iter().map(|result| result.defects.len()).sum();
        Self {
            schema_version: VERSION,
            measures: counts.measures(),
            confidence_intervals: counts.intervals(),
            counts,
            cases: results.len(),
            failed: results.len() - scored.len(),
            recall_counting_failures: ratio(counts.true_positives, known),
            clean: FalseAlarms::of(&scored),
            stages: Step::ALL
                .into_iter()
                .enumerate()
                .map(|(index, step)| StageReport::of(index, step, &scored))
                .collect(),
            spending: Spending::of(results.iter().flat_map(|result| &result.calls)),
            judge: judgements.as_ref().map(Spending::of),
            seconds: elapsed.as_millis() as f64 / 1000.0,
            criteria,
            labels: results
                .iter()
                .filter_map(|result| result.labels.clone())
                .collect(),
            directory: directory.to_owned(),
            results,
        }
    }

    /// A report in JSON, or the one in a run's directory.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let file = if path.is_dir() {
            path.join(REPORT_FILE)
        } else {
            path.to_owned()
        };
        let report: Self = read_json(&file)
            .context("expected a run's directory, or the output of `eval --format json`")?;
        ensure!(
            report.schema_version <= VERSION,
            "a newer playrunner wrote {}. Upgrade to read it",
            file.display()
        );
        Ok(report)
    }

    pub(crate) fn restricted_to(&self, results: Vec<CaseResult>) -> Self {
        let part = Self::new(
            results,
            self.criteria,
            None,
            &self.directory,
            Duration::ZERO,
        );
        Self {
            seconds: self.seconds,
            judge: self.judge.clone(),
            ..part
        }
    }
}

impl FalseAlarms {
    fn of(scored: &[&CaseResult]) -> Self {
        let clean = || scored.iter().filter(|result| result.defects.is_empty());
        let (cases, alarmed) = (
            clean().count(),
            clean().filter(|result| !result.findings.is_empty()).count(),
        );
        Self {
            cases,
            false_alarms: clean().map(|result| result.findings.len()).sum(),
            cases_with_alarms: alarmed,
            cases_blocked: clean()
                .filter(|result| {
                    result
                        .findings
                        .iter()
                        .any(|finding| finding.severity.blocks())
                })
                .count(),
            rate: ratio(alarmed, cases),
            rate_interval: wilson(alarmed, cases),
        }
    }
}

impl StageReport {
    fn of(index: usize, stage: Step, scored: &[&CaseResult]) -> Self {
        let at = |result: &CaseResult, index: Option<usize>| {
            index
                .and_then(|index| result.stages.get(index).copied())
                .unwrap_or_default()
        };
        let changes: Vec<_> = scored
            .iter()
            .map(|result| (at(result, index.checked_sub(1)), at(result, Some(index))))
            .collect();
        // Case by case, so that a gain in one does not hide a loss in another.
        let added = |count: fn(&Counts) -> usize| {
            changes
                .iter()
                .map(|(before, after)| count(after).saturating_sub(count(before)))
                .sum()
        };
        let removed = |count: fn(&Counts) -> usize| {
            changes
                .iter()
                .map(|(before, after)| count(before).saturating_sub(count(after)))
                .sum()
        };
        let counts: Counts = changes.iter().map(|(_, after)| *after).sum();
        let calls = scored.iter().flat_map(|result| &result.calls);
        Self {
            stage,
            counts,
            measures: counts.measures(),
            true_added: added(|counts| counts.true_positives),
            true_removed: removed(|counts| counts.true_positives),
            false_added: added(|counts| counts.false_positives),
            false_removed: removed(|counts| counts.false_positives),
            spending: Spending::of(calls.filter(|call| stage.made(call))),
        }
    }
}
