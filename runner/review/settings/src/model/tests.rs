use super::{Provider, resolve};
use crate::{Caller, Variables};
use playrunner_process::Environment;

/// The route's identity and the lens, explore and verify models, for `NAME=value` words.
fn chosen(words: &str) -> String {
    let pairs = words
        .split_whitespace()
        .filter_map(|word| word.split_once('='));
    let environment: Environment = pairs.chain([("HOME", "/nonexistent")]).collect();
    let variables = environment
        .iter()
        .map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy().into()));
    let variables: Variables = variables
        .filter(|(name, _)| *name == name.to_lowercase())
        .collect();
    match resolve(
        &variables.layered(&environment).unwrap(),
        &environment,
        Caller::Terminal,
        false,
        &mut Vec::new(),
    ) {
        Ok(Provider::Model(config)) => {
            let (route, models) = (config.setup.route, config.setup.models);
            format!(
                "{route}: {} {} {}",
                models.lens, models.explore, models.verify
            )
        }
        Ok(Provider::Rules) => "rules".to_owned(),
        Err(error) => format!("{error:#}"),
    }
}

#[test]
fn each_route_has_its_public_endpoint_and_default_models() {
    for (words, expected) in [
        ("", "rules"),
        (
            "GEMINI_API_KEY=k OPENAI_API_KEY=k ANTHROPIC_API_KEY=k",
            "Anthropic Messages at api.anthropic.com: claude-opus-5-5 claude-opus-5-5 claude-opus-5-5",
        ),
        (
            "GEMINI_API_KEY=k OPENAI_API_KEY=k",
            "OpenAI Responses at api.openai.com/v1: gpt-6.2-sol gpt-6.2-sol gpt-6.2-sol",
        ),
        (
            "GOOGLE_API_KEY=k",
            "generativelanguage.googleapis.com: gemini-4-hydrogen gemini-4-hydrogen gemini-4-hydrogen",
        ),
        (
            "claude_provider=vertex ANTHROPIC_VERTEX_PROJECT_ID=p",
            "at aiplatform.googleapis.com:",
        ),
        (
            "claude_provider=vertex claude_vertex_project=p claude_vertex_region=eu",
            "at aiplatform.eu.rep.googleapis.com:",
        ),
        (
            "gemini_backend=vertex GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=us-east5",
            "at us-east5-aiplatform.googleapis.com:",
        ),
        (
            "claude_provider=bedrock AWS_REGION=eu-west-1",
            "bedrock-runtime.eu-west-1.amazonaws.com: global.anthropic.",
        ),
        (
            "claude_provider=bedrock-mantle AWS_REGION=us-east-1",
            "bedrock-mantle.us-east-1.api.aws/anthropic: anthropic.claude-",
        ),
        (
            "ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=http://gateway/a/v1/",
            "at gateway/a:",
        ),
        (
            "OPENAI_BASE_URL=http://me:pw@local:1/v1/chat/completions",
            "Completions at local:1/v1:",
        ),
        (
            "OPENAI_API_KEY=k OPENAI_BASE_URL=https://api.openai.com/v1",
            "Responses at api.openai.com",
        ),
        (
            "OPENAI_API_KEY=k OPENAI_BASE_URL=https://eu.api.openai.com/v1",
            "Responses at eu.api.openai.com",
        ),
        (
            "AZURE_OPENAI_ENDPOINT=https://r AZURE_OPENAI_API_KEY=k OPENAI_API_VERSION=2024-10-21",
            "Responses at r/openai/v1:",
        ),
        (
            "AZURE_OPENAI_ENDPOINT=https://r/openai/v1/ AZURE_OPENAI_API_KEY=k",
            "Responses at r/openai/v1:",
        ),
    ] {
        assert!(
            chosen(words).contains(expected),
            "{words} gave {}",
            chosen(words)
        );
    }
}

#[test]
fn a_stage_s_model_outranks_the_flag_which_outranks_the_family_s() {
    for (words, expected) in [
        (
            "ANTHROPIC_API_KEY=k review_model=a review_agent_model=b",
            ": a a a",
        ),
        ("ANTHROPIC_API_KEY=k review_agent_model=b", ": b b b"),
        (
            "OPENAI_API_KEY=k review_model=a ANSIBLE_REVIEW_VERIFY_OPENAI_MODEL=c",
            ": a a c",
        ),
        ("OPENAI_API_KEY=k review_agent_model=b", ": b b b"),
        (
            "OPENAI_API_KEY=k review_agent_model=claude-opus-4-6",
            ": gpt-6.2-sol gpt-6.2-sol gpt-6.2-sol",
        ),
    ] {
        assert!(
            chosen(words).ends_with(expected),
            "{words} gave {}",
            chosen(words)
        );
    }
}

#[test]
fn a_region_cannot_name_another_host() {
    let words = "claude_provider=vertex claude_vertex_project=p claude_vertex_region=example.test/";
    assert!(chosen(words).contains("is not a region"));
}
