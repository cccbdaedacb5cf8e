//! What the checklist's results add to the findings. No model can clear one of these.

use std::collections::BTreeSet;

use playrunner_files::sha256_hex;
use playrunner_proof::Difference;
use playrunner_proof::check::{Comparison, Remark};
use playrunner_text::{clip, one_line, squeezed};

use super::{CheckResult, CheckStatus, Checklist};
use crate::ground::code_around;
use crate::{Confidence, Finding, Lens, Reproduction, Severity, Side, Source, Sources};

/// The rule id of a command that the change broke.
pub const REGRESSION: &str = "CHECK-001";
/// For one command. The checklist's own output still counts them all.
const MAX_REMARKS: usize = 50;
const MAX_LINES: usize = 10;

/// One command's outcome, with what only a finding needs.
pub(super) struct Observed {
    pub result: CheckResult,
    pub place: Option<(String, usize)>,
    pub remarks: Vec<Remark>,
}

pub(super) struct Context {
    pub sources: Sources,
    pub difference: Difference,
    pub edited_lock_files: Vec<String>,
}

impl Context {
    pub fn findings(&self, observed: &[Observed]) -> Vec<Finding> {
        let (mut findings, mut taken) = (Vec::new(), BTreeSet::new());
        for observed in observed {
            let mut remarks = observed.remarks.iter().take(MAX_REMARKS);
            if observed.result.comparison == Some(Comparison::Regression) {
                findings.push(self.regression(observed, remarks.next()));
            }
            // Two results can have one rule and one text, and must not have one fingerprint.
            let mut seen = Vec::new();
            for mut finding in remarks.map(|remark| self.remark(remark)) {
                let content = [&finding.file, &finding.rule_id.clone().unwrap_or_default()];
                let content = format!("{content:?}\n{}", squeezed(&finding.evidence));
                let earlier = seen.iter().filter(|it| **it == content).count();
                finding.fingerprint = sha256_hex(format!("{content}\n{earlier}"))[..16].to_owned();
                seen.push(content);
                findings.push(finding);
            }
        }
        findings.retain(|finding| taken.insert(finding.fingerprint.clone()));
        findings
    }

    /// An analyser's first new result says why its command failed, and where.
    fn regression(&self, observed: &Observed, remark: Option<&Remark>) -> Finding {
        let CheckResult {
            command, output, ..
        } = &observed.result;
        let mut description = format!(
            "The checklist command `{}` passes on the base, and {} twice with this change.",
            clip(&one_line(command), 200),
            observed.result.result.describe()
        );
        if let Some(remark) = remark {
            description += &format!(" {}: {}", remark.id(), remark.message);
        }
        let remarked = remark.filter(|it| !it.path.is_empty());
        let place =
            (remarked.map(|it| (it.path.clone(), it.first_line))).or(observed.place.clone());
        if place.is_none() {
            description += " Its output names no place, so this is the change's first edit.";
        }
        if !self.edited_lock_files.is_empty() {
            description += " It ran on the old dependencies, though this change edits a lock file.";
        }
        Finding {
            lens: Lens::Functionality,
            severity: Severity::Major,
            description: self.sources.clean(&description),
            fix: "Make the command pass again.".to_owned(),
            rule_id: Some(REGRESSION.to_owned()),
            reproduction: Some(Reproduction {
                command: command.clone(),
                output: output.clone(),
                files: Vec::new(),
            }),
            reproduced: true,
            fingerprint: fingerprint(command),
            ..self.at(place.map(|(path, line)| (path, line, line)))
        }
    }

    fn remark(&self, remark: &Remark) -> Finding {
        let place = (remark.path.clone(), remark.first_line, remark.last_line);
        Finding {
            lens: Lens::Quality,
            severity: if remark.is_note {
                Severity::Nit
            } else {
                Severity::Minor
            },
            description: self.sources.clean(&remark.message),
            rule_id: Some(self.sources.clean(&remark.id())),
            ..self.at((!remark.path.is_empty()).then_some(place))
        }
    }

    fn at(&self, place: Option<(String, usize, usize)>) -> Finding {
        let first_edit = || {
            self.difference
                .first_edit()
                .map(|(path, line)| (path, line, line))
        };
        let (file, first, last) = place.or_else(first_edit).unwrap_or_default();
        let read = |side| Some((side, self.sources.raw(side, &file).ok()??));
        let (side, text) = (read(Side::New).or_else(|| read(Side::Old))).unwrap_or_default();
        let text = self.sources.clean_file(&file, &text);
        let lines = Vec::from_iter(text.lines());
        let first = first.min(lines.len()).max(1);
        let last = last.min(lines.len()).clamp(first, first + MAX_LINES - 1);
        let quote = lines.get(first - 1..last).unwrap_or_default().join("\n");
        Finding {
            confidence: Confidence::High,
            start_line: first,
            line: last,
            side,
            evidence: clip(&quote, 1000),
            code: code_around(&lines, first, last),
            source: Source::Checks,
            grounded: true,
            file,
            ..Finding::default()
        }
    }
}

/// A failure's place can move from one revision to the next, so only the command names it.
fn fingerprint(command: &str) -> String {
    sha256_hex(format!("{REGRESSION}\n{command}"))[..16].to_owned()
}

impl Checklist {
    /// For an earlier finding of the checklist's that was not found again, whether this run shows
    /// it to be gone. `None` for any other finding.
    pub(crate) fn clears(&self, earlier: &Finding) -> Option<bool> {
        let its_own = |it: &&CheckResult| fingerprint(&it.command) == earlier.fingerprint;
        match self.results.iter().find(its_own) {
            Some(check) => Some(
                check.result == CheckStatus::Pass
                    || matches!(
                        check.comparison,
                        Some(Comparison::OldFailure | Comparison::Flaky)
                    ),
            ),
            None => (earlier.source == Source::Checks).then(|| {
                earlier.severity.blocks()
                    || (self.error.is_none()
                        && self.unreadable.is_empty()
                        && (self.sandboxed || !self.triggered))
            }),
        }
    }
}
