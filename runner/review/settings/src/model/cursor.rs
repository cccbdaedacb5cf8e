//! Cursor's command-line agent.

use playrunner_llm::AgentKind;
use secrecy::{ExposeSecret, SecretString};

use super::{Family, OwnTuning, agent};

crate::variables! {
    /// Cursor's model; `gpt-5.6-luna` by default.
    CURSOR_MODEL: Option<String> = "review_cursor_model", env "ANSIBLE_REVIEW_CURSOR_MODEL";
    /// Cursor's model for explore.
    EXPLORE_CURSOR_MODEL: Option<String> = "review_explore_cursor_model", env "ANSIBLE_REVIEW_EXPLORE_CURSOR_MODEL";
    /// Cursor's model for verify.
    VERIFY_CURSOR_MODEL: Option<String> = "review_verify_cursor_model", env "ANSIBLE_REVIEW_VERIFY_CURSOR_MODEL";
    /// Cursor's API key.
    CURSOR_KEY: Option<SecretString> = "review_cursor_api_key", env "CURSOR_API_KEY";
}

pub(super) const FAMILY: Family = Family {
    names: &["cursor"],
    title: "Cursor",
    variables: DECLARED,
    is_configured: |_| false,
    route: |sources| {
        let mut environment = sources.environment.clone();
        if let Some(key) = sources.variables.get(&CURSOR_KEY)? {
            environment.set("CURSOR_API_KEY", key.expose_secret());
        }
        agent::route(
            AgentKind::Cursor,
            &["cursor-agent", "agent"],
            &["CURSOR_"],
            &environment,
        )
    },
    models: [&CURSOR_MODEL, &EXPLORE_CURSOR_MODEL, &VERIFY_CURSOR_MODEL],
    default_model: |_, _| Ok("gpt-5.6-luna".to_owned()),
    tuning: OwnTuning::NONE,
    states_cost: false,
};
