//! GitLab's Code Quality report.

use playrunner_files::sha256_hex;
use playrunner_review::{Finding, Report, Severity};
use serde_json::{Value, json};

use super::{Run, gaps, rule_id};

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
    let gaps: Vec<&str> = gaps(run).map(String::as_str).collect();
    let description = format!("The review is not complete: {}", gaps.join("; "));
    let incomplete = (!gaps.is_empty()).then(|| {
        item(
            &description,
            "incomplete",
            &sha256_hex(&description),
            "blocker",
            ".gitlab-ci.yml",
            1,
        )
    });
    findings.chain(incomplete).collect()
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
