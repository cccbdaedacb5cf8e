//! last_run.json, with plaibook's fields and in plaibook's place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use playrunner_engine::{Report, Verdict};
use playrunner_llm::Prices;
use serde_json::{Map, Value, json};

use crate::{Run, markdown};

const LAST_RUN_VERSION: u32 = 1;
/// plaibook's readers expect all of these.
const PHASES: [&str; 7] = [
    "guardian_scan",
    "lenses",
    "merge",
    "explore",
    "verify",
    "persist",
    "unattributed",
];

impl Run {
    pub fn last_run(&self) -> Value {
        self.describe(self.reports.iter().map(target).collect())
    }

    /// What `--json` prints: last_run.json with its path, and each target's summary in it.
    pub fn json(&self) -> Value {
        let with_summary = |report: &Report| {
            let mut fields = target(report);
            if let Value::Object(summary) = json!(report.summary) {
                for (name, value) in summary {
                    fields.entry(name).or_insert(value);
                }
            }
            fields
        };
        let mut run = self.describe(self.reports.iter().map(with_summary).collect());
        run["last_run_path"] = path(self.last_run_path.as_deref());
        run
    }

    fn describe(&self, mut targets: Vec<Map<String, Value>>) -> Value {
        let summaries = || self.reports.iter().map(|report| &report.summary);
        let mut phases: BTreeMap<&str, f64> =
            PHASES.into_iter().map(|phase| (phase, 0.0)).collect();
        for (phase, seconds) in summaries().flat_map(|summary| &summary.phase_durations_seconds) {
            *phases.entry(phase).or_default() += seconds;
        }
        let seconds = self
            .finished_at
            .duration_since(self.started_at)
            .as_secs_f64();
        let attributed: f64 = phases.values().sum();
        phases.insert("unattributed", (seconds - attributed).max(0.0));
        phases
            .values_mut()
            .for_each(|seconds| *seconds = rounded(*seconds, 3));

        let ((status, error), totals) = (self.status_and_error(), self.totals());
        let stamp = |time: Timestamp| time.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string();
        let last = summaries().next_back();
        let mut run = json!({
            "schema_version": LAST_RUN_VERSION,
            "run_id": self.run_id,
            "status": status,
            "error": error,
            "exit_code": self.exit_code(),
            "host": self.host,
            "started_at": stamp(self.started_at),
            "finished_at": stamp(self.finished_at),
            "duration_seconds": rounded(seconds, 3),
            "phase_durations_seconds": phases,
            "commit": last.map_or("", |summary| &summary.commit),
            "branch": last.map_or("", |summary| &summary.branch),
            "cost_usd": totals.cost_usd.map(|cost| rounded(cost, 4)),
            "total_input_tokens": totals.usage.input_tokens,
            "total_output_tokens": totals.usage.output_tokens,
            "total_thinking_tokens": totals.usage.thinking_tokens,
            "agent_family": self.agent_family,
            "models": totals.models,
            "agents_dispatched": totals.calls,
            "guardian_scan_available": summaries().any(|summary| summary.guardian_scan.available),
            "guardian_forced_needs_changes": summaries().any(|summary| summary.guardian_scan.forced_needs_changes),
            "guardian_blocking_rule_ids": summaries().flat_map(|summary| &summary.guardian_scan.blocking_rule_ids).collect::<BTreeSet<_>>(),
            "exploration_incomplete": summaries().any(|summary| summary.exploration_incomplete),
            "html_report_path": path(self.page_path.as_deref()),
        });
        if let Some(total) = self.estimate() {
            run["dry_run"] = true.into();
            run["estimate"] = json!(total);
            run["prices_as_of"] = Prices::date().into();
            for (target, report) in targets.iter_mut().zip(&self.reports) {
                target.insert("estimate".to_owned(), json!(report.estimate));
            }
        }
        run["targets"] = targets.into();
        run
    }

    /// The run's line in the ledger.
    pub fn ledger_entry(&self) -> Value {
        let brief = |Report {
                         identity, summary, ..
                     }: &Report| json!({"target": identity.label, "verdict": summary.verdict, "score": summary.score_overall});
        let mut run = self.describe(Vec::new());
        run["targets"] = (self.reports.iter().filter(|_| !self.is_idle()).map(brief)).collect();
        run
    }
}

fn target(report: &Report) -> Map<String, Value> {
    let Report {
        identity,
        summary,
        files,
        ..
    } = report;
    let files = files.as_ref();
    let mut fields = vec![
        ("target", json!(identity.label)),
        ("title", json!(identity.title)),
        ("url", json!(identity.url)),
        ("verdict", json!(summary.verdict)),
        ("score", json!(summary.score_overall)),
        ("cache_hit", json!(report.cache_hit)),
        ("summary_path", path(files.map(|files| &*files.summary))),
        ("findings_path", path(files.map(|files| &*files.findings))),
        (
            "summary_run_scoped_path",
            path(files.map(|files| &*files.summary_run_scoped)),
        ),
        (
            "findings_run_scoped_path",
            path(files.map(|files| &*files.findings_run_scoped)),
        ),
        ("run_dir", path(files.map(|files| &*files.directory))),
        ("coverage", json!(summary.coverage)),
        ("gaps", json!(summary.gaps)),
        ("report", json!(markdown(report))),
    ];
    fields.extend(
        report
            .posting
            .as_ref()
            .map(|posting| ("posting", json!(posting))),
    );
    fields.extend(report.worth.map(|worth| ("worth", json!(worth))));
    fields.extend(report.advisory.then_some(("advisory", true.into())));
    if let Some(skipped) = &report.skipped {
        fields.extend([
            ("ci_preflight_failed", json!(skipped.ci_preflight_failed)),
            ("skip_reason", json!(skipped.reason)),
            ("skip_hint", json!(skipped.hint)),
            ("failing_checks", json!(skipped.failing_checks)),
        ]);
    } else if summary.verdict == Verdict::NothingToReview {
        let empty = summary.coverage.omitted.is_empty();
        let reason = if empty {
            "nothing changed"
        } else {
            "every changed file is omitted by policy"
        };
        fields.extend([
            ("range_empty", json!(empty)),
            ("skip_reason", json!(reason)),
        ]);
    }
    fields
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

fn path(path: Option<&Path>) -> Value {
    path.map(|path| path.display().to_string())
        .unwrap_or_default()
        .into()
}

fn rounded(number: f64, decimals: i32) -> f64 {
    (number * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}
