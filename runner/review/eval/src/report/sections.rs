//! What the text and HTML reports say.

use playrunner_text::{clip, count, one_line};

use super::page::{Page, Section};
use super::{Criteria, Report, Spending, StageReport};
use crate::Comparison;
use crate::statistics::{Interval, Measures};

const LONGEST_DESCRIPTION: usize = 160;

fn percent(fraction: Option<f64>) -> String {
    fraction.map_or("n/a".to_owned(), |fraction| {
        format!("{:.1}%", fraction * 100.0)
    })
}

fn points(difference: Option<f64>) -> String {
    difference.map_or("n/a".to_owned(), |difference| {
        format!("{:+.1}", difference * 100.0)
    })
}

fn range(interval: Option<Interval>, show: fn(Option<f64>) -> String) -> String {
    interval.map_or("n/a".to_owned(), |[low, high]| {
        format!("{} to {}", show(Some(low)), show(Some(high)))
    })
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".to_owned(), |cost| format!("${cost:.4}"))
}

fn brief(description: Option<&str>) -> String {
    clip(
        &one_line(description.unwrap_or_default()),
        LONGEST_DESCRIPTION,
    )
}

impl Criteria {
    fn describe(self) -> String {
        let how = if self.judged {
            "Model-labelled: matched by place and by a model's judgement"
        } else {
            "Matched by place alone"
        };
        format!(
            "{how}, one to one, within {}. Findings of {} or worse count.",
            count(self.tolerance, "line"),
            self.min_severity
        )
    }
}

impl Spending {
    fn answered_by(&self) -> String {
        if self.models.is_empty() {
            "no model".to_owned()
        } else {
            self.models.join(", ")
        }
    }

    fn describe(&self, what: &str) -> String {
        if self.calls == 0 {
            return format!("{what}: no model was called.");
        }
        let (calls, cost, paid) = (
            count(self.calls, "call"),
            dollars(self.cost_usd),
            dollars(self.paid_usd),
        );
        format!(
            "{what}: {calls} to {}, cost {cost} (paid now: {paid}), {:.1} s of model time.",
            self.answered_by(),
            self.model_seconds
        )
    }
}

impl StageReport {
    fn row(&self) -> Vec<String> {
        let mut row = vec![
            self.stage.name().to_owned(),
            format!("+{} -{}", self.true_added, self.true_removed),
            format!("+{} -{}", self.false_added, self.false_removed),
        ];
        row.extend(self.measures.values().map(percent));
        row.extend([
            dollars(self.spending.cost_usd),
            format!("{:.1} s", self.spending.model_seconds),
        ]);
        row
    }
}

impl Report {
    pub fn page(&self) -> Page {
        let missed = self
            .results
            .iter()
            .filter(|result| result.error.is_none())
            .flat_map(|result| {
                let missed = result.defects.iter().filter(|known| !known.found);
                missed.map(|known| {
                    vec![
                        result.name.clone(),
                        known.defect.place.to_string(),
                        brief(known.defect.description.as_deref()),
                    ]
                })
            });
        let unmatched = self.results.iter().flat_map(|result| {
            let unmatched = result
                .findings
                .iter()
                .filter(|finding| finding.defect.is_none());
            unmatched.map(|finding| {
                vec![
                    result.name.clone(),
                    finding.place.to_string(),
                    finding.severity.to_string(),
                    brief(Some(&finding.description)),
                ]
            })
        });
        let failed = self
            .results
            .iter()
            .filter_map(|result| Some(vec![result.name.clone(), result.error.clone()?]));
        let stage_columns = [
            "After",
            "True",
            "False",
            "Precision",
            "Recall",
            "F1",
            "Cost",
            "Model time",
        ];
        let mut costs = vec![self.spending.describe("Reviews")];
        costs.extend(self.judge.as_ref().map(|judge| judge.describe("Judge")));
        costs.push(format!(
            "This command took {:.1} s. The run is in {}",
            self.seconds,
            self.directory.display()
        ));
        let mut sections = vec![
            self.quality(),
            Section::new(
                "What each stage added and removed",
                &stage_columns,
                self.stages.iter().map(StageReport::row),
            ),
            Section::new("Cost and time", &[], []).noting(costs),
            Section::new("Failed cases", &["Case", "Why"], failed),
            Section::new("Missed defects", &["Case", "Place", "Defect"], missed),
            Section::new(
                "Findings that match no known defect",
                &["Case", "Place", "Severity", "Finding"],
                unmatched,
            ),
        ];
        sections.retain(|section| !section.is_empty());
        Page {
            title: "Review evaluation",
            sections,
        }
    }

    fn quality(&self) -> Section {
        let (counts, clean) = (self.counts, &self.clean);
        let bases = [
            format!(
                "{} of {}",
                counts.true_positives,
                count(counts.findings(), "finding")
            ),
            format!(
                "{} of {}",
                counts.true_positives,
                count(counts.defects(), "defect")
            ),
            String::new(),
        ];
        let (values, intervals) = (self.measures.values(), self.confidence_intervals.values());
        let mut rows: Vec<_> = (Measures::<f64>::NAMES.into_iter().zip(bases).enumerate())
            .map(|(index, (name, basis))| {
                vec![
                    name.to_owned(),
                    percent(values[index]),
                    range(intervals[index], percent),
                    basis,
                ]
            })
            .collect();
        let alarms = format!(
            "{} of {}, by {}; {} blocked",
            clean.cases_with_alarms,
            count(clean.cases, "clean change"),
            count(clean.false_alarms, "finding"),
            clean.cases_blocked
        );
        rows.push(vec![
            "False alarms".to_owned(),
            percent(clean.rate),
            range(clean.rate_interval, percent),
            alarms,
        ]);

        let mut notes = vec![format!(
            "{}, {} failed.",
            count(self.cases, "case"),
            self.failed
        )];
        if self.failed > 0 {
            let lowest = percent(self.recall_counting_failures);
            notes[0] += &format!(
                " The figures leave those out; with their defects as missed, recall is {lowest}."
            );
        }
        notes.push(self.criteria.describe());
        notes.extend(
            self.labels
                .iter()
                .map(|labels| format!("Labels: {labels}.")),
        );
        Section::new(
            "Quality",
            &["Measure", "Value", "95% interval", "From"],
            rows,
        )
        .noting(notes)
    }
}

impl Comparison {
    pub fn page(&self) -> Page {
        let runs = [&self.first, &self.second];
        let (differences, intervals) =
            (self.difference.values(), self.difference_intervals.values());
        let measures = Measures::<f64>::NAMES
            .into_iter()
            .enumerate()
            .map(|(index, name)| {
                let [first, second] = runs.map(|run| percent(run.measures.values()[index]));
                vec![
                    name.to_owned(),
                    first,
                    second,
                    points(differences[index]),
                    range(intervals[index], points),
                ]
            });
        let mut notes = vec![
            format!(
                "On the {} that both runs finished.",
                count(self.first.cases, "case")
            ),
            self.criteria.describe(),
        ];
        if !self.left_out.is_empty() {
            notes.push(format!("Left out: {}.", self.left_out.join(", ")));
        }
        let facts = ["first", "second"]
            .into_iter()
            .zip(runs)
            .map(|(name, run)| {
                let (spending, alarms) = (&run.spending, run.clean.false_alarms.to_string());
                vec![
                    name.to_owned(),
                    spending.answered_by(),
                    alarms,
                    dollars(spending.cost_usd),
                    format!("{:.1} s", spending.model_seconds),
                ]
            });
        let only = [
            ("first", &self.only_first_found),
            ("second", &self.only_second_found),
        ]
        .into_iter()
        .flat_map(|(name, found)| {
            found.iter().map(move |one| {
                vec![
                    name.to_owned(),
                    one.case.clone(),
                    one.defect.place.to_string(),
                    brief(one.defect.description.as_deref()),
                ]
            })
        });
        let mut sections = vec![
            Section::new(
                "Quality",
                &[
                    "Measure",
                    "First",
                    "Second",
                    "Points gained",
                    "95% interval",
                ],
                measures,
            )
            .noting(notes),
            Section::new(
                "Runs",
                &["Run", "Models", "False alarms", "Cost", "Model time"],
                facts,
            ),
            Section::new(
                "Defects that only one run found",
                &["Run", "Case", "Place", "Defect"],
                only,
            ),
        ];
        sections.retain(|section| !section.is_empty());
        Page {
            title: "Two review evaluations compared",
            sections,
        }
    }
}
