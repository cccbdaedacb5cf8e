//! A dry run in words: each target's estimate, their total, and what those cover.

use playrunner_engine::{Estimate, Report};
use playrunner_llm::Prices;
use playrunner_text::{count, one_line};

use crate::Run;

/// As in "2 calls, 5210 input tokens, $0.1261".
pub(crate) fn figures(estimate: &Estimate) -> String {
    let cost = estimate.cost_usd;
    format!(
        "{}, {} input tokens, {}",
        count(estimate.calls as usize, "call"),
        estimate.input_tokens,
        cost.map_or("cost unknown".to_owned(), |dollars| format!(
            "${dollars:.4}"
        ))
    )
}

pub(crate) fn target(report: &Report, estimate: &Estimate) -> String {
    let reused = if report.cache_hit {
        "; unchanged since the last review"
    } else {
        ""
    };
    let label = one_line(&report.identity.label);
    let mut lines = vec![format!("estimate: {label}: {}{reused}", figures(estimate))];
    let missing_price = estimate.missing_price();
    // The closing says that once for all targets.
    let notes = (report.summary.notes.iter()).filter(|note| Some(*note) != missing_price.as_ref());
    lines.extend(notes.map(|note| format!("note: {}", one_line(note))));
    lines.join("\n")
}

pub(crate) fn closing(run: &Run, total: &Estimate) -> String {
    if run.reports.is_empty() && run.error.is_some() {
        return String::new();
    }
    let failed = run.reports.iter().filter(|report| report.failed).count();
    let mut text = format!(
        "total: {}, for {}",
        figures(total),
        count(run.reports.len() - failed, "target")
    );
    if failed > 0 {
        text += &format!("; {failed} more could not be estimated");
    }
    text += &format!(
        "\nThis was a dry run: nothing was reviewed.\n\
         The estimate covers the lenses' first requests, at {} bytes a token and with no cache \
         discount, and {} output tokens for each.\n\
         Look-ups, exploring, verifying and retries cost more, by how much the model reads and finds.\n\
         Built-in prices are those of {}.\n",
        Estimate::BYTES_PER_TOKEN,
        Estimate::OUTPUT_TOKENS,
        Prices::date()
    );
    text.extend(total.missing_price().map(|hint| one_line(&hint) + "\n"));
    text
}
