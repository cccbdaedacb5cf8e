//! How a variable is declared, and the list of them all.

use std::marker::PhantomData;

use serde_json::Value;

use crate::{fix, forge, model, review, sandbox};

/// Declares an area's variables as typed constants, and lists them in its `DECLARED`.
///
/// ```ignore
/// variables! {
///     /// The help text, which goes into the reference.
///     MAX_TURNS: u32 = "review_max_turns", default "3", env "ANSIBLE_REVIEW_MAX_TURNS";
/// }
/// ```
macro_rules! variables {
    ($($(#[doc = $help:literal])+ $constant:ident: $kind:ty = $name:literal $(, default $default:literal)? $(, env $env:literal)*;)*) => {
        $($(#[doc = $help])+
        pub const $constant: $crate::Var<$kind> = $crate::Var::new($crate::Declared {
            name: $name,
            default: concat!("" $(, $default)?),
            environment: &[$($env),*],
            takes: <$kind as $crate::FromValue>::EXPECTED,
            is_secret: <$kind as $crate::FromValue>::SECRET,
            accepts: |value| <$kind as $crate::FromValue>::from_value(value).is_some(),
            help: concat!($($help),+),
        });)*
        pub const DECLARED: &[$crate::Declared] = &[$($constant.declared),*];
    };
}
pub(crate) use variables;

#[derive(Clone, Copy)]
pub struct Declared {
    pub name: &'static str,
    /// As a user would type it. Empty for none.
    pub default: &'static str,
    /// Environment variables that supply it when no variable does.
    pub environment: &'static [&'static str],
    pub takes: &'static str,
    pub is_secret: bool,
    pub accepts: fn(&Value) -> bool,
    pub help: &'static str,
}

/// A variable whose value is a `T`.
pub struct Var<T> {
    pub declared: Declared,
    kind: PhantomData<fn() -> T>,
}

impl<T> Var<T> {
    pub const fn new(declared: Declared) -> Self {
        Self {
            declared,
            kind: PhantomData,
        }
    }
}

/// plaibook's variables for work that is not done here. Its users' templates may still set them.
pub(crate) const WITHOUT_EFFECT: &[&str] = &[
    "review_artifact_filename",
    "review_briefing_snapshot_timeout_seconds",
    "review_claude_cli_max_turns",
    "review_claude_cli_setting_sources",
    "review_cursor_bridge_timeout",
    "review_cursor_effort",
    "review_debug_dump_prompts",
    "review_explore_claude_cli_max_turns",
    "review_freshness_check_delay",
    "review_freshness_check_retries",
    "review_guardian_binary",
    "review_guardian_blocking_rule_ids",
    "review_guardian_informational_secret_types",
    "review_guardian_max_scan_chars",
    "review_guardian_pip_timeout_seconds",
    "review_guardian_scan_timeout_seconds",
    "review_neutralization_org_patterns",
    "review_openai_continuity_max_completion_tokens",
    "review_openai_continuity_reasoning_effort",
    "review_verify_claude_cli_max_turns",
    "review_verify_security_sensitive_pattern",
    "review_write_artifact",
];

/// Every variable, under its heading in the reference.
pub(crate) fn areas() -> impl Iterator<Item = (&'static str, &'static [Declared])> {
    let first = [("Review", review::DECLARED), ("Models", model::DECLARED)];
    let last = [
        ("Pull requests", forge::DECLARED),
        ("Sandbox", sandbox::DECLARED),
        ("Fixing", fix::DECLARED),
    ];
    first.into_iter().chain(model::areas()).chain(last)
}

pub(crate) fn all() -> impl Iterator<Item = &'static Declared> {
    areas().flat_map(|(_, variables)| variables)
}

pub(crate) fn is_known(name: &str) -> bool {
    all().any(|variable| variable.name == name) || WITHOUT_EFFECT.contains(&name)
}

/// Whether a review reads a variable of this name, or would refuse it as a misspelling.
pub fn is_ours(name: &str) -> bool {
    name.to_lowercase().starts_with("review_") || is_known(name)
}
