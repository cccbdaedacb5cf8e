//! Scores from findings, by plaibook's arithmetic, and severity from the verifier's answers.

use serde::{Deserialize, Serialize};

use crate::{Finding, Impact, Lens, Outcome, Reachability, Severity, TrustBoundary};

const FLOOR: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub functionality: f64,
    pub security: f64,
    pub quality: f64,
}

impl Scores {
    pub(crate) fn of(findings: &[Finding]) -> Self {
        let score = |lens| {
            let charged = findings
                .iter()
                .filter(|finding| finding.lens == lens && finding.is_scored());
            (100.0 - charged.map(|finding| points(finding.severity)).sum::<f64>()).max(FLOOR)
        };
        Self {
            functionality: score(Lens::Functionality),
            security: score(Lens::Security),
            quality: score(Lens::Quality),
        }
    }

    /// The mean, to one decimal.
    pub(crate) fn overall(self) -> f64 {
        ((self.functionality + self.security + self.quality) / 3.0 * 10.0).round() / 10.0
    }
}

fn points(severity: Severity) -> f64 {
    match severity {
        Severity::Critical => 20.0,
        Severity::Major => 10.0,
        Severity::Minor => 5.0,
        Severity::Nit => 0.0,
    }
}

impl Impact {
    pub(crate) fn severity(self, lens: Lens) -> Severity {
        use Outcome::*;
        let outcome = self.worst_outcome_category;
        let is_exploit = matches!(outcome, UnauthorizedWriteOrRce | UnauthorizedRead);
        let level = match outcome {
            UnauthorizedWriteOrRce | DataCorruption => Severity::Critical,
            UnauthorizedRead | CrashDos | WrongResult | BrokenBuild => Severity::Major,
            AvailabilityDegradation => Severity::Minor,
            CosmeticStyle => Severity::Nit,
        };
        // Whoever has an uncommon configuration meets the defect every time.
        let is_theoretical = self.reachability == Reachability::TheoreticalOnly;
        // A wrong result is no less wrong for having come from trusted input.
        let is_trusted = is_exploit
            && lens == Lens::Security
            && self.trust_boundary == TrustBoundary::StaysWithinTrustedInput;
        let level = Severity::ALL[(level as usize).saturating_sub(usize::from(is_trusted))];
        match level {
            _ if is_theoretical => level.min(Severity::Minor),
            // The author is not trusted to excuse an attack, or a loss of data.
            Severity::Major if self.intended && !is_exploit && lens != Lens::Security => {
                Severity::Minor
            }
            Severity::Minor if self.silent_failure && is_exploit => Severity::Major,
            Severity::Nit if self.silent_failure => Severity::Minor,
            level => level,
        }
    }
}
