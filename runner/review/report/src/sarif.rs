//! SARIF 2.1.0, with what GitHub's code scanning needs.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playrunner_engine::{Finding, Severity};
use serde_json::{Value, json};

use super::asides::{Subject, asides};
use super::{Run, gaps, rule_id};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub fn render(run: &Run) -> Value {
    let findings = || {
        run.reports.iter().flat_map(|report| {
            report
                .summary
                .standing()
                .map(|finding| (&report.identity.label, finding))
        })
    };
    let ids: BTreeSet<String> = findings().map(|(_, finding)| rule_id(finding)).collect();
    let rules: Vec<Value> = ids.iter().map(|id| json!({"id": id, "shortDescription": {"text": format!("playrunner {id} finding")}})).collect();
    let problems: Vec<Value> = gaps(run)
        .map(|gap| json!({"level": "error", "message": message(gap)}))
        .collect();
    // Not results with `suppressions`, which a reader that ignores those would raise as alerts.
    let remarks = run.reports.iter().flat_map(|report| {
        asides(&report.summary).into_iter().map(|aside| {
            let level = match aside.subject {
 Subject::FailedCheck | Subject::Uncommitted => "warning",
 Subject::SetAside(_) | Subject::Other => "note",
};
            json!({"level": level, "message": message(&aside.to_string()), "properties": {"target": report.identity.label}})
        })
    });
    let succeeded = problems.is_empty();
    let notifications: Vec<Value> = problems.into_iter().chain(remarks).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "playrunner", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": succeeded, "toolExecutionNotifications": notifications}],
            "results": findings().map(|(target, finding)| result(target, finding)).collect::<Vec<_>>(),
        }],
    })
}

fn result(target: &str, finding: &Finding) -> Value {
    let uri = utf8_percent_encode(&finding.file, ESCAPED_IN_PATH).to_string();
    let region = json!({"startLine": finding.start_line, "endLine": finding.line});
    let text = if finding.fix.is_empty() {
        finding.description.clone()
    } else {
        format!("{}\n\nFix: {}", finding.description, finding.fix)
    };
    json!({
        "ruleId": rule_id(finding),
        "level": match finding.severity {
            Severity::Critical | Severity::Major => "error",
            Severity::Minor => "warning",
            Severity::Nit => "note",
        },
        "message": message(&text),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"playrunner/v1": finding.fingerprint},
        "properties": {"target": target, "severity": finding.severity, "lens": finding.lens, "remarks": finding.remarks()},
    })
}

/// In SARIF's plain text, `[text](target)` is still a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](")})
}
