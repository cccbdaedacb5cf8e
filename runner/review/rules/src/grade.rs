//! How a finding is graded, whether a rule or a model reported it. The names are stored, and a
//! lens's is part of every fingerprint, so they must never change.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lens {
    #[default]
    Functionality,
    Security,
    Quality,
}

impl Lens {
    pub const ALL: [Self; 3] = [Self::Functionality, Self::Security, Self::Quality];

    pub fn name(self) -> &'static str {
        match self {
            Self::Functionality => "Functionality",
            Self::Security => "Security",
            Self::Quality => "Quality",
        }
    }
}

impl fmt::Display for Lens {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// Ordered from the mildest to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    #[default]
    Nit,
    Minor,
    Major,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Nit, Self::Minor, Self::Major, Self::Critical];

    pub fn blocks(self) -> bool {
        self >= Self::Major
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Nit => "Nit",
            Self::Minor => "Minor",
            Self::Major => "Major",
            Self::Critical => "Critical",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a severity is Critical, Major, Minor or Nit, not `{0}`")]
pub struct UnknownSeverity(String);

/// Takes the name in any case.
impl FromStr for Severity {
    type Err = UnknownSeverity;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| UnknownSeverity(name.to_owned()))
    }
}
