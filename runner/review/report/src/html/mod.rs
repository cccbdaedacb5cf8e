//! A run as one page that needs no other file and no network.

mod worth;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use playrunner_engine::checklist::CheckResult;
use playrunner_engine::{Counts, Fate, Finding, Report, Verdict};
use playrunner_text::{count, visible};
use ring::digest::{SHA256, digest};

use crate::Run;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// In a longer list, every target starts folded.
const MAX_UNFOLDED: usize = 12;
/// Those that need someone come first.
const VERDICTS: [(Verdict, &str); 6] = [
    (Verdict::NeedsChanges, "Needs changes"),
    (Verdict::Incomplete, "Incomplete"),
    (Verdict::ReadyForHumanReview, "Ready for review"),
    (Verdict::RulesPassed, "Rules passed"),
    (Verdict::Skipped, "Skipped"),
    (Verdict::NothingToReview, "Nothing to review"),
];

pub fn page(run: &Run) -> String {
    render(run).expect("the templates are built in, and use only values that are always given")
}

fn render(run: &Run) -> Result<String, minijinja::Error> {
    // The `.html` names turn on escaping of every value.
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_template("target.html", include_str!("target.html"))?;
    templates.add_template("worth.html", include_str!("worth.html"))?;
    templates.add_filter("visible", |text: &str| visible(text).into_owned());
    templates.add_filter("counted", |number: usize, noun: &str| count(number, noun));
    templates.add_test("web_address", |url: &str| {
        url.starts_with("https://") || url.starts_with("http://")
    });

    let mut reports: Vec<&Report> = run.reports.iter().collect();
    reports.sort_by_key(|report| {
        let Counts {
            critical,
            major,
            minor,
            ..
        } = report.summary.findings_count;
        (
            rank(report.summary.verdict),
            Reverse((critical, major, minor)),
        )
    });
    // One at a time, so that a large sweep is never held twice over as template values.
    let template = templates.get_template("target.html")?;
    let targets = reports
        .iter()
        .map(|report| template.render(target(report, reports.len())))
        .collect::<Result<String, _>>()?;

    let verdicts = VERDICTS.iter().filter_map(|(verdict, name)| {
        let number = reports
            .iter()
            .filter(|report| report.summary.verdict == *verdict)
            .count();
        (number > 0).then(|| context! { id => verdict.to_string(), name => *name, number })
    });
    let total = |of: fn(&Counts) -> usize| {
        reports
            .iter()
            .map(|report| of(&report.summary.findings_count))
            .sum::<usize>()
    };
    let severities = [
        ("Critical", total(|n| n.critical)),
        ("Major", total(|n| n.major)),
        ("Minor", total(|n| n.minor)),
        ("Nit", total(|n| n.nit)),
    ];
    let usage = || reports.iter().map(|report| &report.summary.usage);
    let projects: BTreeSet<&str> = reports
        .iter()
        .map(|report| report.identity.project.as_str())
        .collect();
    let models: BTreeSet<&String> = reports
        .iter()
        .flat_map(|report| &report.summary.usage.models)
        .collect();
    templates.get_template("page.html")?.render(context! {
        title => match reports.as_slice() {
            [only] => only.identity.label.clone(),
            all => count(all.len(), "target"),
        },
        number => reports.len(),
        date => jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC").to_string(),
        run_id => run.run_id.as_str(),
        error => Serde(&run.error),
        verdicts => verdicts.collect::<Vec<_>>(),
        severities => Serde(severities),
        cost => dollars(reports.iter().map(|report| cost(report)).sum()),
        tokens => usage().map(|totals| totals.usage.input_tokens + totals.usage.output_tokens).sum::<u64>(),
        worth => run.is_sweep.then(|| worth::charts(&run.reports)).flatten(),
        projects => Serde(projects),
        models => Serde(models),
        targets => Value::from_safe_string(targets),
        style => Value::from_safe_string(STYLE.into()),
        script => Value::from_safe_string(SCRIPT.into()),
        style_hash => content_hash(STYLE),
        script_hash => content_hash(SCRIPT),
    })
}

fn target(report: &Report, among: usize) -> Value {
    let summary = &report.summary;
    let cards = |fates: &[Fate]| Vec::from_iter(summary.with_fate(fates).map(finding));
    let failed_checks = summary.checklist.failures().count();
    let needs_attention =
        !summary.is_complete() || summary.standing().next().is_some() || failed_checks > 0;
    context! {
        identity => Serde(&report.identity),
        id => summary.verdict.to_string(),
        verdict => VERDICTS[rank(summary.verdict)].1,
        unfolded => among == 1 || (among <= MAX_UNFOLDED && needs_attention),
        commit => summary.commit.as_str(),
        score => summary.score_overall.map(|score| format!("{score:.1}")),
        scores => Serde(summary.scores),
        counts => Serde(summary.findings_count),
        cost => if report.cache_hit { "reused".to_owned() } else { dollars(cost(report)) },
        standing => summary.standing().map(finding).collect::<Vec<_>>(),
        set_aside => cards(&[Fate::Cleared, Fate::Refuted, Fate::Dismissed]),
        fixed => cards(&[Fate::Fixed]),
        retracted => cards(&[Fate::Retracted]),
        allowed => cards(&[Fate::Allowed]),
        checks => summary.checklist.results.iter().map(check).collect::<Vec<_>>(),
        failed_checks,
        advisory => report.advisory,
        uncommitted => Serde(&summary.uncommitted),
        gaps => Serde(&summary.gaps),
        notes => Serde(&summary.notes),
        coverage => Serde(&summary.coverage),
        skipped => report.skipped.as_ref().map(|skipped| context! {
            reason => skipped.reason.as_str(),
            hint => skipped.hint.as_str(),
            checks => Serde(&skipped.failing_checks),
        }),
        posting => Serde(&report.posting),
    }
}

fn finding(finding: &Finding) -> Value {
    context! {
        it => Serde(finding),
        location => finding.location(),
        remarks => finding.remarks(),
    }
}

fn check(result: &CheckResult) -> Value {
    context! {
        it => Serde(result),
        outcome => result.describe(),
        failed => result.result.is_failure(),
    }
}

fn rank(verdict: Verdict) -> usize {
    VERDICTS
        .iter()
        .position(|(known, _)| *known == verdict)
        .unwrap_or_default()
}

/// What this run paid, unless a model's price is unknown.
fn cost(report: &Report) -> Option<f64> {
    report.summary.usage.cost_usd
}

fn dollars(cost: Option<f64>) -> String {
    match cost {
        Some(cost) if cost > 0.0 && cost < 0.1 => format!("${cost:.3}"),
        Some(cost) => format!("${:.2}", cost.abs()),
        None => "unpriced".to_owned(),
    }
}

/// Lets the page's security policy admit our own style and script, and no other.
fn content_hash(content: &str) -> String {
    format!(
        "sha256-{}",
        BASE64_STANDARD.encode(digest(&SHA256, content.as_bytes()))
    )
}
