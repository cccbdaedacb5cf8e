//! What came of one case.

use playrunner_engine::{Severity, Summary, Verdict};
use playrunner_llm::Call;
use serde::{Deserialize, Serialize};

use crate::observation::{Observation, Step};
use crate::statistics::Counts;
use crate::{Defect, Entry, Place, matching};

#[derive(Clone, Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    pub status: Status,
    pub error: Option<String>,
    pub labels: Option<String>,
    pub verdict: Option<Verdict>,
    pub defects: Vec<KnownDefect>,
    /// Those that stand at the end.
    pub findings: Vec<ScoredFinding>,
    /// After each stage, in order. Empty for a case that failed.
    pub stages: Vec<Counts>,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Scored,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct KnownDefect {
    #[serde(flatten)]
    pub defect: Defect,
    pub found: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ScoredFinding {
    #[serde(flatten)]
    pub place: Place,
    pub severity: Severity,
    pub description: String,
    /// Which of the case's defects it is paired with, counted from 0.
    pub defect: Option<usize>,
}

impl CaseResult {
    /// It counts as failed until it is scored.
    pub(crate) fn begin(entry: &Entry) -> Self {
        let case = entry.case.as_ref().ok();
        let defects = case.iter().flat_map(|case| &case.defects);
        Self {
            name: entry.name.clone(),
            status: Status::Failed,
            error: None,
            labels: case.and_then(|case| case.labels.clone()),
            verdict: None,
            defects: defects
                .map(|defect| KnownDefect {
                    defect: defect.clone(),
                    found: false,
                })
                .collect(),
            findings: Vec::new(),
            stages: Vec::new(),
            calls: Vec::new(),
        }
    }

    pub(crate) fn charge(&mut self, summary: &Summary) {
        self.verdict = Some(summary.verdict);
        self.calls.clone_from(&summary.calls);
    }

    pub(crate) fn score(&mut self, observations: &[Observation], candidates: &[Vec<usize>]) {
        let known = self.defects.len();
        let after = Step::ALL.map(|step| {
            let held: Vec<_> = (0..observations.len())
                .filter(|index| observations[*index].held_after.contains(&step))
                .collect();
            (matching::pair(&held, candidates, known), held)
        });
        for (finders, held) in &after {
            let found = finders.iter().flatten().count();
            self.stages.push(Counts {
                true_positives: found,
                false_positives: held.len() - found,
                false_negatives: known - found,
            });
        }
        let [.., (finders, standing)] = after;
        for (known, finder) in self.defects.iter_mut().zip(&finders) {
            known.found = finder.is_some();
        }
        let scored = standing.into_iter().map(|index| ScoredFinding {
            place: observations[index].places[0].clone(),
            severity: observations[index].severity,
            description: observations[index].description.clone(),
            defect: finders.iter().position(|finder| *finder == Some(index)),
        });
        self.findings = scored.collect();
        self.status = Status::Scored;
    }

    pub(crate) fn known(&self) -> impl Iterator<Item = &Defect> {
        self.defects.iter().map(|known| &known.defect)
    }

    /// At the end of the review.
    pub(crate) fn counts(&self) -> Counts {
        self.stages.last().copied().unwrap_or_default()
    }

    /// One line for a person.
    pub fn outcome(&self) -> String {
        let counts = self.counts();
        let line = match &self.error {
            Some(error) => format!("{}: failed: {error}", self.name),
            None => format!(
                "{}: {} of {} found, {} unmatched",
                self.name,
                counts.true_positives,
                counts.defects(),
                counts.false_positives
            ),
        };
        playrunner_text::one_line(&line)
    }
}
