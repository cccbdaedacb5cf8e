//! The report for a terminal or a job's output, with colours that [`plain`] removes.
//!
//! No line starts with a model's or a repository's text, since CI systems take commands from
//! the lines of a log.

use anstyle::{AnsiColor, Style};
use playrunner_engine::{Finding, PostStatus, Report, Severity, Verdict};
use playrunner_text::{count, one_line};

use super::asides::asides;
use super::{Detail, Run, estimate};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();

pub fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}

pub(crate) fn render(run: &Run, detail: Detail) -> String {
    let full = detail == Detail::Full;
    // A sweep's findings are on its page; in a terminal they would bury the table.
    let shown = run
        .reports
        .iter()
        .filter(|_| full || !run.is_sweep || run.dry_run);
    String::from_iter(shown.map(|it| report(it, full) + "\n")) + &closing(run)
}

/// One target: its findings, whatever else needs saying, and last its verdict.
pub fn report(report: &Report, full: bool) -> String {
    if let Some(estimate) = &report.estimate {
        return estimate::target(report, estimate);
    }
    let summary = &report.summary;
    let mut text: String = summary
        .standing()
        .map(|standing| finding(standing) + "\n")
        .collect();
    text += &asides(summary)
        .into_iter()
        .map(|aside| (aside.label, aside.text))
        .chain(delivery(report))
        .map(|(label, line)| format!("{DIM}{label}:{DIM:#} {}\n", flat(&line)))
        .collect::<String>();
    text += &summary
        .gaps
        .iter()
        .map(|gap| format!("{YELLOW}not reviewed:{YELLOW:#} {}\n", flat(gap)))
        .collect::<String>();

    text += &format!(
        "{}  {BOLD}{}{BOLD:#}",
        verdict(summary.verdict, 0),
        one_line(&summary.target)
    );
    if let (Some(overall), Some(scores)) = (summary.score_overall, summary.scores) {
        text += &format!(
            "  score {overall:.1} {DIM}(functionality {}, security {}, quality {}){DIM:#}",
            scores.functionality, scores.security, scores.quality
        );
    }
    if !report.failed && report.skipped.is_none() {
        let how = if summary.used_model {
            "reviewed"
        } else {
            "checked by the built-in rules alone"
        };
        let cached = if report.cache_hit {
            "; unchanged since the last review"
        } else {
            ""
        };
        text += &format!(
            "\n{} {how}, {}{cached}",
            count(summary.coverage.reviewed.len(), "file"),
            count(summary.standing().count(), "finding")
        );
        let failed = summary.checklist.failures().count();
        if failed > 0 {
            text += &format!(
                "; {RED}{} failed{RED:#}",
                count(failed, "checklist command")
            );
        }
    }
    text += &report
        .files
        .iter()
        .map(|files| {
            format!(
                "\n{DIM}report:{DIM:#} {}",
                one_line(&files.findings.display().to_string())
            )
        })
        .collect::<String>();
    if full {
        text += &format!("\n\n{}", crate::markdown(report));
    }
    text
}

fn verdict(verdict: Verdict, width: usize) -> String {
    let style = match verdict {
        Verdict::NeedsChanges => RED,
        Verdict::Incomplete => YELLOW,
        Verdict::ReadyForHumanReview | Verdict::RulesPassed => GREEN,
        Verdict::Skipped | Verdict::NothingToReview => BOLD,
    };
    format!("{style}{verdict:width$}{style:#}")
}

fn flat(text: &str) -> String {
    one_line(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn finding(finding: &Finding) -> String {
    let style = match finding.severity {
        Severity::Critical | Severity::Major => RED,
        Severity::Minor => YELLOW,
        Severity::Nit => DIM,
    };
    let labels = [vec![finding.lens.to_string()], finding.remarks()]
        .concat()
        .join(", ");
    let mut lines = vec![format!(
        "{style}{}{style:#}  {BOLD}{}{BOLD:#}  {DIM}{labels}{DIM:#}",
        finding.severity,
        finding.location()
    )];
    let row = |margin: &str, text: &str| format!("{DIM}{margin:>7} |{DIM:#} {text}");
    let rows = |margin: &str, text: &str| {
        text.lines()
            .map(|line| row(margin, line))
            .collect::<Vec<_>>()
    };
    lines.push(row("", &flat(&finding.description)));
    lines.push(row("", ""));
    for code in &finding.code {
        let flagged = (finding.start_line..=finding.line).contains(&code.line);
        lines.push(if flagged {
            format!(
                "{style}>{:>6}{style:#} {DIM}|{DIM:#} {}",
                code.line, code.text
            )
        } else {
            row(&code.line.to_string(), &code.text)
        });
    }
    if finding.code.is_empty() {
        lines.extend(rows("quote", &finding.evidence));
    }
    lines.push(row("", ""));
    lines.extend(rows("fix", &flat(&finding.fix)));
    lines.extend(rows("+", &finding.replacement));
    lines.extend(
        finding
            .reason
            .iter()
            .map(|reason| row("note", &flat(reason))),
    );
    if let Some(run) = &finding.reproduction {
        for file in &run.files {
            lines.extend(rows(
                "added",
                &format!("{}\n{}", file.path, file.content.trim_end()),
            ));
        }
        lines.extend(
            rows("ran", &run.command)
                .into_iter()
                .chain(rows("output", &run.output)),
        );
    }
    if finding.rule_id.is_some() {
        lines.push(row("id", &finding.fingerprint));
    }
    lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

/// What became of a report that was skipped or posted.
fn delivery(report: &Report) -> Vec<(&'static str, String)> {
    let mut asides = Vec::new();
    asides.extend(
        report
            .skipped
            .iter()
            .map(|skipped| ("skipped", format!("{} {}", skipped.reason, skipped.hint))),
    );
    asides.extend(report.posting.iter().map(|posting| match posting.status {
        PostStatus::Posted => ("posted", posting.url.clone()),
        PostStatus::Unchanged => ("posted earlier", posting.url.clone()),
        PostStatus::Stale => ("not posted", "the head moved during the review".to_owned()),
        PostStatus::Failed => ("not posted", posting.error.clone()),
    }));
    asides
}

/// After the reports: a table if there are several, and what the run cost.
pub fn closing(run: &Run) -> String {
    if let Some(total) = run.estimate() {
        return estimate::closing(run, &total);
    }
    let mut lines = Vec::new();
    if run.is_sweep && run.reports.is_empty() && run.error.is_none() {
        lines.push("No open pull requests to review.".to_owned());
    } else if run.reports.len() > 1 || (run.is_sweep && !run.reports.is_empty()) {
        lines.push(format!(
            "{BOLD}{:22}  {:>5}  {:>8}  {:>5}  {:>8}  Target{BOLD:#}",
            "Verdict", "Score", "Blocking", "Other", "Cost"
        ));
        for Report { summary, .. } in &run.reports {
            let score = summary
                .score_overall
                .map_or("-".to_owned(), |score| format!("{score:.1}"));
            let blocking = summary.blocking().count();
            let other = summary.standing().count() - blocking;
            let failed = match summary.checklist.failures().count() {
                0 => String::new(),
                failed => format!(
                    "  {RED}{} failed{RED:#}",
                    count(failed, "checklist command")
                ),
            };
            lines.push(format!(
                "{}  {score:>5}  {blocking:>8}  {other:>5}  {:>8}  {}{failed}",
                verdict(summary.verdict, 22),
                cost(summary.usage.cost_usd),
                one_line(&summary.target)
            ));
        }
    }
    let totals = run.totals();
    if !totals.models.is_empty() {
        let reused = if totals.reused_calls > 0 {
            format!(" ({} from the record)", totals.reused_calls)
        } else {
            String::new()
        };
        let (usage, models) = (totals.usage, one_line(&totals.models.join(", ")));
        lines.push(format!(
            "{DIM}cost:{DIM:#} {} for {}{reused} to {models}; {} tokens in, {} out",
            cost(totals.cost_usd),
            count(totals.calls, "call"),
            usage.input_tokens,
            usage.output_tokens
        ));
    }
    lines.extend(
        run.page_path
            .iter()
            .map(|path| format!("{DIM}report:{DIM:#} {}", path.display())),
    );
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn cost(dollars: Option<f64>) -> String {
    dollars.map_or("unknown".to_owned(), |dollars| format!("${dollars:.4}"))
}

/// For stderr, which is all that a hook's caller reads: why the exit code is not 0.
/// What was `seen_already` in the report on the same screen is left out.
pub fn complaints(run: &Run, seen_already: bool) -> String {
    let mut text: String = run
        .notices
        .iter()
        .map(|notice| format!("{YELLOW}warning:{YELLOW:#} {}\n", flat(notice)))
        .collect();
    let repeat = !seen_already || run.is_sweep;
    for report in run
        .reports
        .iter()
        .filter(|report| repeat && run.trips_gate(report))
    {
        text.extend(report.summary.blocking().map(finding));
        text.extend(
            report
                .summary
                .gaps
                .iter()
                .map(|gap| format!("{YELLOW}not reviewed:{YELLOW:#} {}\n", flat(gap))),
        );
        text += &format!(
            "{RED}blocked:{RED:#} {} has {}\n",
            one_line(&report.identity.label),
            count(report.summary.blocking().count(), "blocking finding")
        );
    }
    let failures = if repeat {
        run.failures()
    } else {
        run.error.iter().cloned().collect()
    };
    text + &failures
        .iter()
        .map(|failure| format!("{RED}error:{RED:#} {failure}\n"))
        .collect::<String>()
}
