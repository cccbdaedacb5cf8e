//! What was set aside, and why. Every format takes it from here, so that they cannot disagree.

use crate::{Finding, Summary};

/// Why a finding that was reported does not count as it was reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// A blocker that the verifier judged milder. It still stands, at that severity.
    Lowered,
    /// A blocker that the verifier refuted.
    Cleared,
    /// Refuted, but not a blocker that the verifier cleared: a mild finding, or an echo.
    Refuted,
    /// By a maintainer.
    Dismissed,
    /// By the model, in the finding's own words.
    Retracted,
    /// Reported by the previous review, and gone now.
    Fixed,
    /// A rule's hit that the repository's settings or a marker on its line excuse.
    Allowed,
}

impl Summary {
    pub fn set_aside(&self) -> impl Iterator<Item = (Fate, &Finding)> {
        let judged = self.findings.iter().filter_map(|finding| {
            let fate = match (finding.is_refuted(), finding.was_cleared()) {
                _ if finding.dismissed => Fate::Dismissed,
                (true, true) => Fate::Cleared,
                (true, false) => Fate::Refuted,
                (false, true) => Fate::Lowered,
                (false, false) => return None,
            };
            Some((fate, finding))
        });
        judged
            .chain(self.retracted.iter().map(|it| (Fate::Retracted, it)))
            .chain(self.fixed.iter().map(|it| (Fate::Fixed, it)))
            .chain(self.allowed.iter().map(|it| (Fate::Allowed, it)))
    }

    /// The findings that met any of `fates`.
    pub fn with_fate(&self, fates: &[Fate]) -> impl Iterator<Item = &Finding> {
        self.set_aside()
            .filter_map(|(fate, finding)| fates.contains(&fate).then_some(finding))
    }
}
