//! A finished run, in each format. A format is one file here, and one row of [`Format::ALL`].

mod agent;
mod asides;
mod code_quality;
mod estimate;
mod html;
mod last_run;
mod markdown;
mod run;
mod sarif;
pub mod text;
mod yaml;

pub use markdown::markdown;
pub use run::Run;

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    /// Whether it holds a terminal's colour codes, which [`text::plain`] takes out.
    pub is_styled: bool,
    render: fn(&Run, Detail) -> String,
}

/// How much the text format shows. The others always show everything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Usual,
    /// With each target's Markdown report.
    Full,
}

impl Format {
    pub const TEXT: Self = Self {
        name: "text",
        is_styled: true,
        render: text::render,
    };
    pub const AGENT: Self = Self::plain("agent", |run, _| agent::render(run));
    pub const JSON: Self = Self::plain("json", |run, _| format!("{:#}\n", run.json()));
    pub const YAML: Self = Self::plain("yaml", |run, _| yaml::render(&run.json()));
    pub const HTML: Self = Self::plain("html", |run, _| html::page(run));

    pub const ALL: &[Self] = &[
        Self::TEXT,
        Self::AGENT,
        Self::JSON,
        Self::YAML,
        Self::plain("markdown", |run, _| {
            Vec::from_iter(run.reports.iter().map(markdown)).join("\n")
        }),
        Self::HTML,
        Self::plain("sarif", |run, _| format!("{:#}\n", sarif::render(run))),
        Self::plain("codequality", |run, _| {
            format!("{:#}\n", code_quality::render(run))
        }),
    ];

    const fn plain(name: &'static str, render: fn(&Run, Detail) -> String) -> Self {
        Self {
            name,
            is_styled: false,
            render,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|format| format.name.eq_ignore_ascii_case(name))
    }

    pub fn render(self, run: &Run, detail: Detail) -> String {
        (self.render)(run, detail)
    }
}

/// The rule that found it, or else its lens.
fn rule_id(finding: &playrunner_engine::Finding) -> String {
    finding
        .rule_id
        .clone()
        .unwrap_or_else(|| finding.lens.name().to_lowercase())
}

/// Everything that kept the run from reviewing all of its targets, allowed or not.
fn gaps(run: &Run) -> impl Iterator<Item = &str> {
    let of_targets = run.reports.iter().flat_map(|report| {
        let skipped = report.skipped.iter().map(|skipped| &*skipped.reason);
        report.summary.gaps.iter().map(|gap| &**gap).chain(skipped)
    });
    run.error.as_deref().into_iter().chain(of_targets)
}
