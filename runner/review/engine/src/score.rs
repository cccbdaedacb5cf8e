//! plaibook's arithmetic: scores from findings, and severity from the verifier's answers.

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
        let level = match self.worst_outcome_category {
            Outcome::UnauthorizedWriteOrRce | Outcome::DataCorruption => Severity::Critical,
            Outcome::UnauthorizedRead | Outcome::CrashDos | Outcome::WrongResult => Severity::Major,
            Outcome::AvailabilityDegradation => Severity::Minor,
            Outcome::CosmeticStyle => Severity::Nit,
        };
        let remoteness = match self.reachability {
            Reachability::Realistic => 0,
            Reachability::RequiresUnusualConfig => 1,
            Reachability::TheoreticalOnly => 2,
        };
        // A wrong result is no less wrong for having come from trusted input.
        let trusted =
            lens == Lens::Security && self.trust_boundary == TrustBoundary::StaysWithinTrustedInput;
        let level = (level as usize).saturating_sub(remoteness + usize::from(trusted))
            + usize::from(self.silent_failure);
        Severity::ALL
            .get(level)
            .copied()
            .unwrap_or(Severity::Critical)
    }
}
