//! Two runs side by side, on the cases that both of them finished.

use std::collections::HashMap;

use anyhow::ensure;
use serde::Serialize;

use crate::report::VERSION;
use crate::statistics::{self, Interval, Measures};
use crate::{Criteria, Defect, Report};

#[derive(Serialize)]
pub struct Comparison {
    pub schema_version: u32,
    pub criteria: Criteria,
    /// Cases that one run lacks, failed, or has other defects for.
    pub left_out: Vec<String>,
    /// The second run's measure less the first's.
    pub difference: Measures<f64>,
    pub difference_intervals: Measures<Interval>,
    pub only_first_found: Vec<CaseDefect>,
    pub only_second_found: Vec<CaseDefect>,
    /// Each run, on the common cases only.
    pub first: Report,
    pub second: Report,
}

#[derive(Serialize)]
pub struct CaseDefect {
    pub case: String,
    #[serde(flatten)]
    pub defect: Defect,
}

impl Comparison {
    pub fn of(first: &Report, second: &Report) -> anyhow::Result<Self> {
        ensure!(
            first.criteria == second.criteria,
            "the runs were scored by different criteria. Run one again with the other's --tolerance, --min-severity and --judge"
        );
        let mut others: HashMap<_, _> = second
            .results
            .iter()
            .map(|result| (&result.name, result))
            .collect();
        let (mut pairs, mut left_out) = (Vec::new(), Vec::new());
        for one in &first.results {
            match others.remove(&one.name) {
                Some(other)
                    if one.error.is_none()
                        && other.error.is_none()
                        && one.known().eq(other.known()) =>
                {
                    pairs.push([one, other])
                }
                _ => left_out.push(one.name.clone()),
            }
        }
        ensure!(!pairs.is_empty(), "the runs finished no case in common");
        left_out.extend(others.into_keys().cloned());
        left_out.sort();

        let found_only_by = |run: usize| {
            let defects = pairs.iter().flat_map(|pair| {
                let both = pair[run].defects.iter().zip(&pair[1 - run].defects);
                let gained = both.filter(|(here, there)| here.found && !there.found);
                gained.map(|(here, _)| CaseDefect {
                    case: pair[0].name.clone(),
                    defect: here.defect.clone(),
                })
            });
            defects.collect()
        };
        let common = |run: usize| pairs.iter().map(|pair| pair[run].clone()).collect();
        let counts: Vec<_> = pairs
            .iter()
            .map(|pair| pair.map(|result| result.counts()))
            .collect();
        Ok(Self {
            schema_version: VERSION,
            criteria: first.criteria,
            left_out,
            difference: statistics::difference(&counts),
            difference_intervals: statistics::difference_intervals(&counts),
            only_first_found: found_only_by(0),
            only_second_found: found_only_by(1),
            first: first.restricted_to(common(0)),
            second: second.restricted_to(common(1)),
        })
    }
}
