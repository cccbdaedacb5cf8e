//! The settings that shape a review's answer. They are part of its cache key and its recording.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Policy, Severity};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub notes: String,
    pub withhold_description: bool,
    pub screening: Screening,
    pub context_tokens: usize,

    pub rules: bool,
    pub rules_block: bool,

    pub passes: u32,
    /// Taken in turn by the passes. Empty means the lens model for all.
    pub pass_models: Vec<String>,

    /// For a lens's look-ups. `None` grows with the change, as it does for `tool_calls`.
    pub lens_turns: Option<u32>,
    /// Zero leaves exploring out.
    pub explore_turns: u32,
    /// Even where the lenses have found a blocker.
    #[serde(default)]
    pub explores_always: bool,
    pub tool_calls: Option<u32>,
    pub tool_timeout: Duration,

    /// Empty leaves verifying out.
    pub verify_severities: Vec<Severity>,
    pub verify_turns: u32,

    /// For each checklist command in a sandbox.
    pub checklist_timeout: Duration,

    #[serde(default, skip_serializing_if = "Policy::shapes_nothing")]
    pub policy: Policy,
}

/// What is blanked in the briefing, so that a persuasive remark cannot stand in for the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Screening {
    Nothing,
    Comments,
    CommentsAndDocstrings,
}

impl Screening {
    pub(crate) fn apply<'a>(self, path: &str, text: &'a str) -> std::borrow::Cow<'a, str> {
        match self {
            Self::Nothing => text.into(),
            _ => {
                playrunner_context::blank_comments(path, text, self == Self::CommentsAndDocstrings)
            }
        }
    }
}
