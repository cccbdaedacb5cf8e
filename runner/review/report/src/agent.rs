//! One line for each target and finding, for a coding agent to read.

use super::Run;
use super::asides::asides;
use playrunner_text::grammar;

pub fn render(run: &Run) -> String {
    let mut lines = Vec::new();
    for report in &run.reports {
        let summary = &report.summary;
        let score = summary
            .score_overall
            .map(|score| format!("score: {score:.1}"));
        lines.push(line(
            "REVIEW",
            [
                Some(summary.target.clone()),
                Some(summary.verdict.to_string()),
                score,
            ],
        ));
        for finding in summary.standing() {
            let fix = (!finding.fix.is_empty()).then(|| format!("fix: {}", finding.fix));
            let remarks = Some(finding.remarks().join(", ")).filter(|remarks| !remarks.is_empty());
            lines.push(line(
                finding.severity.name(),
                [
                    Some(finding.location()),
                    Some(finding.description.clone()),
                    fix,
                    remarks,
                ],
            ));
        }
        let asides = asides(summary).into_iter();
        lines.extend(asides.map(|aside| line(aside.label, [Some(aside.text)])));
        lines.extend(
            summary
                .gaps
                .iter()
                .map(|gap| line("incomplete", [Some(gap.to_string())])),
        );
        lines.extend(
            report
                .skipped
                .iter()
                .map(|skipped| line("skipped", [Some(skipped.reason.clone())])),
        );
        let estimate = report.estimate.iter().map(crate::estimate::figures);
        lines.extend(estimate.map(|figures| line("estimate", [Some(figures)])));
        lines.extend(
            report
                .files
                .iter()
                .map(|files| line("LOG", [Some(files.findings.display().to_string())])),
        );
    }
    lines.extend(
        run.error
            .iter()
            .map(|error| line("ERROR", [Some(error.clone())])),
    );
    lines.concat()
}

fn line(kind: &str, fields: impl IntoIterator<Item = Option<String>>) -> String {
    grammar::line(kind, fields.into_iter().flatten())
}
