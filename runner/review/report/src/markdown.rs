//! findings.md.

use playrunner_text::{code_block, code_span, prose};
use serde_json::json;

use playrunner_engine::{Fate, Finding, Report, Summary, Verdict};
use playrunner_text::{count, one_line};

const SECTIONS: [(&str, &[Fate]); 4] = [
    (
        "Blockers that the verifier cleared or lowered",
        &[Fate::Cleared, Fate::Lowered],
    ),
    (
        "Refuted, retracted or dismissed",
        &[Fate::Refuted, Fate::Retracted, Fate::Dismissed],
    ),
    ("Fixed since the last review", &[Fate::Fixed]),
    ("Allowed", &[Fate::Allowed]),
];

/// Blocks of Markdown, to be joined by blank lines.
#[derive(Default)]
struct Page(Vec<String>);

impl Page {
    fn add(&mut self, block: impl Into<String>) {
        self.0.push(block.into().trim_end().to_owned());
    }

    /// A section, unless it would be empty.
    fn list(&mut self, heading: &str, items: impl IntoIterator<Item = String>) {
        let items: Vec<String> = items.into_iter().map(|item| format!("- {item}")).collect();
        if !items.is_empty() {
            self.add(format!("## {heading}"));
            self.add(items.join("\n"));
        }
    }
}

pub fn markdown(report: &Report) -> String {
    let summary = &report.summary;
    let mut page = Page::default();
    page.add(front_matter(report));
    page.add(format!(
        "# Review of {}",
        code_span(&one_line(&summary.target))
    ));
    if !report.identity.title.is_empty() {
        page.add(prose(&one_line(&report.identity.title)));
    }
    page.add(format!(
        "**Verdict: {}.** {}",
        summary.verdict,
        report
            .skipped
            .as_ref()
            .map_or(meaning(summary).to_owned(), |skipped| prose(
                &skipped.reason
            ))
    ));
    for failure in summary.checklist.failures() {
        page.add(format!(
            "**A checklist command {}:** {}",
            failure.describe(),
            code_span(&failure.command)
        ));
    }
    if let (Some(scores), Some(overall)) = (summary.scores, summary.score_overall) {
        let row = format!(
            "| {:.0} | {:.0} | {:.0} | {overall:.1} |",
            scores.functionality, scores.security, scores.quality
        );
        page.add(format!(
            "| Functionality | Security | Quality | Overall |\n|---|---|---|---|\n{row}"
        ));
    }
    let unread = summary
        .gaps
        .iter()
        .map(|gap| &**gap)
        .chain(summary.uncommitted.as_deref());
    page.list("Not reviewed", unread.map(prose));

    if summary.standing().next().is_some() {
        page.add("## Findings");
        summary
            .standing()
            .for_each(|finding| add_finding(&mut page, finding));
    }
    let with_fix = summary.standing().filter(|finding| !finding.fix.is_empty());
    page.list(
        "Fix list",
        with_fix.map(|finding| {
            format!(
                "[ ] {} {}",
                code_span(&finding.location()),
                prose(&finding.fix)
            )
        }),
    );
    for (heading, fates) in SECTIONS {
        page.list(heading, summary.with_fate(fates).map(set_aside));
    }

    add_checklist(&mut page, summary);
    let checks = &summary.completeness_checks;
    let deleted = checks
        .deleted_files
        .iter()
        .map(|path| format!("Deleted: {}", code_span(&one_line(path))));
    let whitespace = (checks.trailing_whitespace > 0).then(|| {
        format!(
            "Trailing white space on {}",
            count(checks.trailing_whitespace, "added line")
        )
    });
    page.list(
        "Completeness",
        deleted
            .chain(checks.todo_fixme.iter().map(|line| code_span(line)))
            .chain(whitespace),
    );
    let omitted = summary.coverage.omitted.iter().map(|file| {
        format!(
            "Omitted {}: {}",
            code_span(&one_line(&file.path)),
            file.reason
        )
    });
    page.list(
        "Coverage",
        [format!(
            "{} reviewed",
            count(summary.coverage.reviewed.len(), "file")
        )]
        .into_iter()
        .chain(omitted),
    );
    let listed = |name: &str, items: &[String]| {
        (!items.is_empty()).then(|| format!("{name}: {}", prose(&items.join(", "))))
    };
    let context = [
        listed("Answered by", &summary.usage.models),
        listed("Domains", &summary.domains),
    ];
    page.list(
        "Context",
        context
            .into_iter()
            .flatten()
            .chain(summary.notes.iter().map(|note| prose(note))),
    );
    page.0.join("\n\n") + "\n"
}

/// Each value is JSON, which is YAML that no name can break out of.
fn front_matter(report: &Report) -> String {
    let summary = &report.summary;
    let fields = [
        ("date", json!(summary.date)),
        ("commit", json!(summary.commit)),
        ("project", json!(one_line(&report.identity.project))),
        ("branch", json!(one_line(&summary.branch))),
        ("verdict", json!(summary.verdict)),
        ("score", json!(summary.score_overall)),
        ("scores", json!(summary.scores)),
    ];
    format!(
        "---\n{}---",
        fields
            .map(|(name, value)| format!("{name}: {}\n", value.to_string().replace('<', "\\u003c")))
            .concat()
    )
}

fn meaning(summary: &Summary) -> &'static str {
    match summary.verdict {
        Verdict::ReadyForHumanReview => "Everything was reviewed, and nothing blocks.",
        Verdict::NeedsChanges if summary.is_complete() => "A Critical or Major finding stands.",
        Verdict::NeedsChanges => {
            "A Critical or Major finding stands, and the review is not complete."
        }
        Verdict::Incomplete => "Nothing blocks so far, but the review is not complete.",
        Verdict::RulesPassed => "No model was asked. The built-in rules found nothing that blocks.",
        Verdict::Skipped | Verdict::NothingToReview => "No file needed a review.",
    }
}

fn add_finding(page: &mut Page, finding: &Finding) {
    page.add(format!(
        "### {}: {}",
        finding.severity,
        code_span(&finding.location())
    ));
    page.add(format!(
        "*{}*",
        prose(
            &[vec![finding.lens.to_string()], finding.remarks()]
                .concat()
                .join(", ")
        )
    ));
    page.add(prose(&finding.description));
    page.add(code_block(&finding.evidence));
    if !finding.fix.is_empty() {
        page.add(format!("**Fix:** {}", prose(&finding.fix)));
    }
    if !finding.replacement.is_empty() {
        page.add(code_block(&finding.replacement));
    }
    for other in finding
        .merged
        .iter()
        .filter(|other| other.description != finding.description)
    {
        page.add(format!(
            "**Also reported as:** {}",
            prose(&other.description)
        ));
    }
    if let Some(verification) = finding
        .reason
        .as_ref()
        .or(finding.verification_rationale.as_ref())
        .filter(|text| !text.is_empty())
    {
        page.add(format!("**Verification:** {}", prose(verification)));
    }
    if let Some(run) = &finding.reproduction {
        for file in &run.files {
            page.add(format!("To reproduce it, add {}:", code_span(&file.path)));
            page.add(code_block(&file.content));
        }
        page.add(code_block(&format!("$ {}\n{}", run.command, run.output)));
    }
    if finding.rule_id.is_some() {
        page.add(format!("Fingerprint: {}", code_span(&finding.fingerprint)));
    }
}

fn set_aside(finding: &Finding) -> String {
    let why = finding
        .reason
        .as_ref()
        .or(finding.verification_rationale.as_ref())
        .map(|why| format!(" Reason: {}", prose(why)));
    let labels = prose(
        &[vec![finding.severity.to_string()], finding.remarks()]
            .concat()
            .join(", "),
    );
    format!(
        "{} ({labels}) {}{}",
        code_span(&finding.location()),
        prose(&finding.description),
        why.unwrap_or_default()
    )
}

fn add_checklist(page: &mut Page, summary: &Summary) {
    if summary.checklist.triggered {
        page.add("## Checklist");
    }
    for result in &summary.checklist.results {
        page.add(format!(
            "{}: **{}**. {}",
            code_span(&result.command),
            result.describe(),
            prose(&result.check)
        ));
        if !result.output.is_empty() {
            page.add(code_block(&result.output));
        }
    }
}
