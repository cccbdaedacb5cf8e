//! Every finding that a review ever held, and after which stages it held it.
//!
//! Nothing vanishes from a summary, so one review shows what each stage added or removed.

use playrunner_engine::{Finding, Severity, Side, Source, Stage, Summary};
use playrunner_git::{LineKind, Tree, hunks};
use serde::{Deserialize, Serialize};

use crate::Place;
use crate::revisions::LARGEST_FILE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Rules,
    Lenses,
    Merge,
    Explore,
    Verify,
}

impl Step {
    pub const ALL: [Self; 5] = [
        Self::Rules,
        Self::Lenses,
        Self::Merge,
        Self::Explore,
        Self::Verify,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rules => "rules",
            Self::Lenses => "lenses",
            Self::Merge => "merge",
            Self::Explore => "explore",
            Self::Verify => "verify",
        }
    }

    /// Whether a call was made in this step.
    pub fn made(self, call: &playrunner_llm::Call) -> bool {
        Stage::of_call(call).is_some_and(|stage| stage.name() == self.name())
    }
}

pub(crate) struct Observation {
    /// As reported. One about removed lines also has the place in the head where they were.
    pub places: Vec<Place>,
    pub severity: Severity,
    pub description: String,
    pub held_after: Vec<Step>,
}

/// The observations of `summary`, counting a finding only while it is `least` or worse.
pub(crate) fn observations(summary: &Summary, least: Severity) -> Vec<Observation> {
    let mut all = Vec::new();
    let mut add = |finding: &Finding, represents_lenses: bool, survives: bool| {
        let is_live = !finding.prior_context_echoed;
        let held = |step: &Step| match step {
            Step::Verify => survives && finding.stands() && finding.severity >= least,
            _ if finding.original_severity.unwrap_or(finding.severity) < least => false,
            Step::Rules => finding.source == Source::Rules,
            Step::Lenses => finding.source != Source::Explore,
            Step::Merge => represents_lenses && is_live,
            Step::Explore => survives && is_live,
        };
        let start = if finding.start_line == 0 {
            finding.line
        } else {
            finding.start_line
        };
        all.push(Observation {
            places: vec![Place {
                side: finding.side,
                ..Place::new(&finding.file, start, finding.line)
            }],
            severity: finding.severity,
            description: finding.description.clone(),
            held_after: Step::ALL.into_iter().filter(held).collect(),
        });
    };
    for survivor in &summary.findings {
        let group = || {
            std::iter::once(survivor)
                .chain(&survivor.merged)
                .enumerate()
        };
        // Before explore ran, the group's first finding from another source represented this
        // defect.
        let earlier = group().position(|(_, finding)| finding.source != Source::Explore);
        group().for_each(|(index, finding)| add(finding, Some(index) == earlier, index == 0));
    }
    summary
        .retracted
        .iter()
        .for_each(|finding| add(finding, false, false));
    all.retain(|observation| !observation.held_after.is_empty());
    all
}

impl Observation {
    /// A removed check is labelled where it is missing, but reported where it was.
    pub fn place_in_head(&mut self, base: &Tree, head: &Tree) -> anyhow::Result<()> {
        let old = self.places[0].clone();
        if old.side == Side::New {
            return Ok(());
        }
        let (before, after) = (
            base.read(&old.file, LARGEST_FILE)?,
            head.read(&old.file, LARGEST_FILE)?,
        );
        let Some((before, after)) = before.zip(after) else {
            return Ok(());
        };
        for hunk in hunks(&before.text(), &after.text(), 0) {
            let mut removed = hunk
                .lines
                .iter()
                .filter(|line| line.kind == LineKind::Removed);
            if let Some(line) = removed.find(|line| (old.start_line..=old.line).contains(&line.old))
            {
                let last_added = hunk.lines.iter().rfind(|line| line.kind == LineKind::Added);
                self.places.push(Place::new(
                    &old.file,
                    line.new,
                    last_added.unwrap_or(line).new,
                ));
            }
        }
        Ok(())
    }
}
