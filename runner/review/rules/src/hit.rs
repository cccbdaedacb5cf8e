//! What a rule reports.

use std::ops::Range;

pub(crate) use crate::grade::{Lens, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Secret,
    HiddenCharacter,
    ConflictMarker,
    ActionsInjection,
    Syntax,
}

impl Rule {
    pub fn id(self) -> &'static str {
        match self {
            Self::Secret => "SECRET-001",
            Self::HiddenCharacter => "UNICODE-001",
            Self::ConflictMarker => "CONFLICT-001",
            Self::ActionsInjection => "ACTIONS-001",
            Self::Syntax => "SYNTAX-001",
        }
    }

    pub fn lens(self) -> Lens {
        match self {
            Self::Secret | Self::HiddenCharacter | Self::ActionsInjection => Lens::Security,
            Self::ConflictMarker | Self::Syntax => Lens::Functionality,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub rule: Rule,
    pub severity: Severity,
    pub start_line: usize,
    /// The last line.
    pub line: usize,
    pub description: String,
    pub fix: String,
    /// The first line, or the nearby part of a long one, with secrets masked and invisible
    /// characters spelt as `<U+202E>`.
    pub evidence: String,
    /// Sixteen hexadecimal digits, which stay the same when lines move.
    pub fingerprint: String,
    /// Whether an allow marker in the file covers it.
    pub allowed_inline: bool,
}

/// A hit, before it is placed on lines.
pub(crate) struct Match {
    pub rule: Rule,
    pub severity: Severity,
    pub span: Range<usize>,
    pub description: String,
    pub fix: &'static str,
    /// What the fingerprint covers besides the rule, the path and the evidence.
    pub identity: String,
}
