//! Whether the reviewer earns its place: what became of its findings, and what each fix cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use minijinja::{Value, context};
use playrunner_engine::{Report, Worth};

use super::dollars;

const NOTHING: Worth = Worth {
    fixed: 0,
    dismissed: 0,
    open: 0,
    cost_usd: Some(0.0),
};

fn sum(one: Worth, other: Worth) -> Worth {
    Worth {
        fixed: one.fixed + other.fixed,
        dismissed: one.dismissed + other.dismissed,
        open: one.open + other.open,
        cost_usd: one.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b),
    }
}

fn findings(worth: &Worth) -> usize {
    worth.fixed + worth.dismissed + worth.open
}

fn cost_of_a_fix(worth: &Worth) -> Option<f64> {
    (worth.cost_usd.filter(|_| worth.fixed > 0)).map(|cost| cost / worth.fixed as f64)
}

/// The total, and a row for each repository. Bars are in hundredths of the longest.
pub(super) fn charts(reports: &[Report]) -> Option<Value> {
    let mut projects: BTreeMap<&str, Worth> = BTreeMap::new();
    for (report, worth) in reports.iter().filter_map(|it| Some((it, it.worth?))) {
        let known = projects.entry(&report.identity.project).or_insert(NOTHING);
        *known = sum(*known, worth);
    }
    let total = projects.values().copied().reduce(sum)?;
    let most = projects.values().map(findings).max()?.max(1) as f64;
    let dearest = projects
        .values()
        .filter_map(cost_of_a_fix)
        .fold(f64::MIN_POSITIVE, f64::max);
    let row = |(name, worth): (&str, Worth)| {
        let percent = |part: f64, whole: f64| format!("{:.2}%", 100.0 * part / whole);
        let Worth {
            fixed,
            dismissed,
            open,
            cost_usd,
        } = worth;
        let bars = [
            ("fixed", 0, fixed),
            ("dismissed", fixed, dismissed),
            ("open", fixed + dismissed, open),
        ];
        let bars = bars.map(|(kind, start, number)| {
            let [x, width] = [start, number].map(|it| percent(it as f64, most));
            context! { kind, number, x, width }
        });
        context! {
            name, fixed, dismissed, open,
            bars => Vec::from(bars),
            spent => dollars(cost_usd),
            each => (fixed > 0).then(|| dollars(cost_of_a_fix(&worth))),
            each_width => percent(cost_of_a_fix(&worth).unwrap_or_default(), dearest),
        }
    };
    let mut rows = Vec::from_iter(projects);
    rows.sort_by_key(|(_, worth)| Reverse(findings(worth)));
    Some(context! {
        total => row(("", total)),
        is_priced => total.cost_usd.is_some(),
        rows => Vec::from_iter(rows.into_iter().map(row)),
    })
}
