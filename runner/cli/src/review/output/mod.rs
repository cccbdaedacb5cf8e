//! A finished run, in each format.

mod agent;
mod asides;
mod code_quality;
mod sarif;
pub mod text;
mod yaml;

use super::Run;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Agent,
    Json,
    Yaml,
    Markdown,
    Html,
    Sarif,
    Codequality,
}

impl Format {
    /// `full` adds the Markdown report to the text.
    pub fn render(self, run: &Run, full: bool) -> String {
        match self {
            // A sweep's findings are on its page; in a terminal they would bury the table.
            Self::Text if run.is_sweep && !full => text::closing(run),
            Self::Text => {
                run.reports
                    .iter()
                    .map(|report| text::report(report, full) + "\n")
                    .collect::<String>()
                    + &text::closing(run)
            }
            Self::Agent => agent::render(run),
            Self::Json => format!("{:#}\n", run.json()),
            Self::Yaml => yaml::render(&run.json()),
            Self::Markdown => run
                .reports
                .iter()
                .map(playrunner_review::Report::markdown)
                .collect::<Vec<_>>()
                .join("\n"),
            Self::Html => crate::html::page(run),
            Self::Sarif => format!("{:#}\n", sarif::render(run)),
            Self::Codequality => format!("{:#}\n", code_quality::render(run)),
        }
    }
}

/// The rule that found it, or else its lens.
fn rule_id(finding: &playrunner_review::Finding) -> String {
    finding
        .rule_id
        .clone()
        .unwrap_or_else(|| format!("{:?}", finding.lens).to_lowercase())
}

/// Everything that kept the run from reviewing all of its targets, allowed or not.
fn gaps(run: &Run) -> impl Iterator<Item = &str> {
    let of_targets = run.reports.iter().flat_map(|report| {
        let skipped = report.skipped.iter().map(|skipped| &*skipped.reason);
        report.summary.gaps.iter().map(|gap| &**gap).chain(skipped)
    });
    run.error.as_deref().into_iter().chain(of_targets)
}
