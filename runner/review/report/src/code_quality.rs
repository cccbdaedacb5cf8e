//! GitLab's Code Quality report.

use playrunner_engine::{Finding, Report, Severity};
use playrunner_files::sha256_hex;
use serde_json::{Value, json};

use super::asides::{Subject, asides};
use super::{Run, gaps, rule_id};

/// Every item needs a file, even one that is about none.
const NOWHERE: &str = ".gitlab-ci.yml";

pub fn render(run: &Run) -> Value {
    let finding = |(report, finding): (&Report, &Finding)| {
        let severity = match finding.severity {
            Severity::Critical => "critical",
            Severity::Major => "major",
            Severity::Minor => "minor",
            Severity::Nit => "info",
        };
        // Fingerprints must be unique in the file, and two pull requests can share a defect.
        let fingerprint = if run.reports.len() > 1 {
            sha256_hex(format!(
                "{}\n{}",
                report.identity.label, finding.fingerprint
            ))
        } else {
            finding.fingerprint.clone()
        };
        item(
            &finding.description,
            &rule_id(finding),
            &fingerprint,
            severity,
            &finding.file,
            finding.start_line,
        )
    };
    let findings = run
        .reports
        .iter()
        .flat_map(|report| {
            report
                .summary
                .standing()
                .map(move |finding| (report, finding))
        })
        .map(finding);
    // The format has no status, and an empty list would read as clean.
    let gaps: Vec<&str> = gaps(run).collect();
    let description = format!("The review is not complete: {}", gaps.join("; "));
    let incomplete = (!gaps.is_empty()).then(|| {
        item(
            &description,
            "incomplete",
            &sha256_hex(&description),
            "blocker",
            NOWHERE,
            1,
        )
    });
    let remarks = run.reports.iter().flat_map(remarks);
    findings.chain(remarks).chain(incomplete).collect()
}

fn remarks(report: &Report) -> impl Iterator<Item = Value> {
    asides(&report.summary).into_iter().filter_map(|aside| {
        let (severity, path, line, identity) = match aside.subject {
            Subject::SetAside(finding) => (
                "info",
                finding.file.as_str(),
                finding.start_line,
                finding.fingerprint.as_str(),
            ),
            Subject::FailedCheck => ("minor", NOWHERE, 1, ""),
            Subject::Uncommitted | Subject::Other => return None,
        };
        let description = aside.to_string();
        let fingerprint = sha256_hex(format!(
            "{}\n{identity}\n{description}",
            report.identity.label
        ));
        Some(item(
            &description,
            aside.label,
            &fingerprint,
            severity,
            path,
            line,
        ))
    })
}

fn item(
    description: &str,
    check: &str,
    fingerprint: &str,
    severity: &str,
    path: &str,
    line: usize,
) -> Value {
    json!({
        "description": description,
        "check_name": check,
        "fingerprint": fingerprint,
        "severity": severity,
        "location": {"path": path, "lines": {"begin": line}},
    })
}
