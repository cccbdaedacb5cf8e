//! Claude Code, the command-line agent.

use std::time::Duration;

use playrunner_llm::AgentKind;

use super::{Family, OwnTuning, agent};

crate::variables! {
    /// Claude Code's model; its own choice by default.
    CLAUDE_CLI_MODEL: Option<String> = "review_claude_cli_model", env "ANSIBLE_REVIEW_CLAUDE_CLI_MODEL";
    /// Claude Code's model for explore.
    EXPLORE_CLAUDE_CLI_MODEL: Option<String> = "review_explore_claude_cli_model", env "ANSIBLE_REVIEW_EXPLORE_CLAUDE_CLI_MODEL";
    /// Claude Code's model for verify.
    VERIFY_CLAUDE_CLI_MODEL: Option<String> = "review_verify_claude_cli_model", env "ANSIBLE_REVIEW_VERIFY_CLAUDE_CLI_MODEL";
    /// `review_model_timeout`, for Claude Code.
    CLAUDE_CLI_TIMEOUT: Option<Duration> = "review_claude_cli_timeout", env "ANSIBLE_REVIEW_CLAUDE_CLI_TIMEOUT";
    /// `review_reasoning_effort`, for Claude Code; `high` by default.
    CLAUDE_CLI_EFFORT: Option<String> = "review_claude_cli_effort", env "ANSIBLE_REVIEW_CLAUDE_CLI_EFFORT";
}

pub(super) const FAMILY: Family = Family {
    names: &["claude_cli"],
    title: "Claude Code",
    variables: DECLARED,
    is_configured: |_| false,
    route: |sources| {
        let own = ["ANTHROPIC_", "CLAUDE_", "AWS_", "GOOGLE_"];
        agent::route(AgentKind::Claude, &["claude"], &own, sources.environment)
    },
    models: [
        &CLAUDE_CLI_MODEL,
        &EXPLORE_CLAUDE_CLI_MODEL,
        &VERIFY_CLAUDE_CLI_MODEL,
    ],
    default_model: |_, _| Ok(AgentKind::DEFAULT_MODEL.to_owned()),
    tuning: OwnTuning {
        timeout: Some(&CLAUDE_CLI_TIMEOUT),
        max_output: None,
        effort: Some(&CLAUDE_CLI_EFFORT),
        default_effort: Some("high"),
    },
    states_cost: true,
};
