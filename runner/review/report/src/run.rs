//! What came of a run, over all its targets, and the exit code that follows from it.

use std::path::PathBuf;

use jiff::Timestamp;
use playrunner_engine::{Estimate, PostStatus, Report, Verdict};
use playrunner_llm::{Call, Totals};
use playrunner_text::visible;

pub struct Run {
    pub run_id: String,
    /// The name of the machine that it ran on.
    pub host: String,
    /// Why the run as a whole stopped. A single target's trouble is in its report.
    pub error: Option<String>,
    pub cancelled: bool,
    pub reports: Vec<Report>,
    /// All that an interrupted run paid for, since the reviews that it abandoned left no report.
    pub paid_calls: Option<Vec<Call>>,
    /// Warnings from after the last report.
    pub notices: Vec<String>,
    pub agent_family: String,
    pub gate: bool,
    pub allow_incomplete: bool,
    pub is_sweep: bool,
    /// An event started it, which may have needed nothing.
    pub is_event: bool,
    pub dry_run: bool,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub last_run_path: Option<PathBuf>,
    /// A sweep's HTML report.
    pub page_path: Option<PathBuf>,
}

impl Run {
    pub fn trips_gate(&self, report: &Report) -> bool {
        self.gate && !report.advisory && report.summary.verdict == Verdict::NeedsChanges
    }

    /// Whether it was a sweep or an event that found everything as it was.
    pub fn is_idle(&self) -> bool {
        let is_as_before = |report: &Report| {
            (report.cache_hit || report.skipped.is_some())
                && report.summary.calls.is_empty()
                && (report.posting.as_ref()).is_none_or(|it| it.status == PostStatus::Unchanged)
        };
        (self.is_sweep || self.is_event)
            && self.error.is_none()
            && self.reports.iter().all(is_as_before)
    }

    /// What makes a target fail the run, other than its findings.
    pub fn problems<'a>(&self, report: &'a Report) -> Vec<&'a str> {
        let unposted = report
            .posting
            .iter()
            .filter(|posting| posting.status == PostStatus::Failed)
            .map(|posting| posting.error.as_str());
        // If a blocker already trips the gate, gaps do not also count as a failure of the run.
        let gaps_count =
            report.failed || !(self.allow_incomplete || report.advisory || self.trips_gate(report));
        report
            .summary
            .gaps
            .iter()
            .filter(|_| gaps_count)
            .map(|gap| &**gap)
            .chain(unposted)
            .collect()
    }

    /// Each reason for which the run failed, on a line of its own.
    pub fn failures(&self) -> Vec<String> {
        let of_target = |report: &Report| {
            self.problems(report)
                .into_iter()
                .map(|problem| format!("{}: {problem}", report.identity.label))
                .collect::<Vec<_>>()
        };
        self.error
            .clone()
            .into_iter()
            .chain(self.reports.iter().flat_map(of_target))
            .map(|failure| visible(&failure).replace('\n', " "))
            .collect()
    }

    /// The fields `status` and `error`, as last_run.json and a job's result both have them.
    pub fn status_and_error(&self) -> (&'static str, String) {
        let failures = self.failures();
        (
            if failures.is_empty() { "ok" } else { "failed" },
            failures.join("\n"),
        )
    }

    pub fn exit_code(&self) -> u8 {
        if self.cancelled {
            130
        } else if !self.failures().is_empty() {
            1
        } else if self.reports.iter().any(|report| self.trips_gate(report)) {
            2
        } else {
            0
        }
    }

    /// A dry run's total.
    pub fn estimate(&self) -> Option<Estimate> {
        let each = self.reports.iter().filter_map(|it| it.estimate.clone());
        self.dry_run.then(|| each.sum())
    }

    pub fn totals(&self) -> Totals {
        let reported = self.reports.iter().flat_map(|report| &report.summary.calls);
        let calls = reported.filter(|call| call.reused || self.paid_calls.is_none());
        Totals::of(&Vec::from_iter(
            calls.chain(self.paid_calls.iter().flatten()).cloned(),
        ))
    }
}
