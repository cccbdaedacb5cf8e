//! The variables about models. Those for one family are plaibook's.

use std::time::Duration;

use secrecy::SecretString;
use serde_json::{Map, Value};

crate::settings::variables! {
    /// The provider: `claude`, `openai`, `gemini`, `azure`, `claude_cli`, `cursor`, or `rules` for no model. By default, the first of the first four that is configured. Also `--provider`.
    AGENT_FAMILY: Option<String> = "agent_family", env "ANSIBLE_REVIEW_AGENT_FAMILY";
    /// The model of every stage, in any family. Explore and verify keep one that is set for them. Also `--model`.
    MODEL: Option<String> = "review_model", env "ANSIBLE_REVIEW_MODEL";
    /// US dollars after which the run makes no further call. Every model needs a price.
    MAX_COST: Option<f64> = "review_max_cost_usd";
    /// Prices by model, over the built-in ones: `input_per_million`, `output_per_million`, and optionally `cache_read_per_million` and `cache_write_per_million`.
    PRICING: Map<String, Value> = "agent_pricing";
    /// What models accept, by the start of their names: `answer`, `refuses`, `context_window`, `max_output_tokens`. See models.md.
    PROFILES: Map<String, Value> = "review_model_profiles";
    /// Model calls in flight at once, across all targets.
    CONCURRENCY: u32 = "review_model_concurrency", default "8";
    /// Further tries after a rate limit, a server error or a broken connection.
    RETRIES: u32 = "review_model_retries", default "4";
    /// The longest wait for one answer; 600 unless a family's own variable is set.
    TIMEOUT: Option<Duration> = "review_model_timeout";
    /// How many times a model may try to give a valid answer.
    MAX_ATTEMPTS: u32 = "review_structured_output_max_attempts", default "3";
    /// The model's context size in tokens. Set it for a local server; an unknown model is taken to have 128000.
    CONTEXT_WINDOW: Option<usize> = "review_context_window";
    /// The most tokens in one answer, thinking included.
    MAX_OUTPUT: Option<usize> = "review_max_output_tokens";
    /// The reasoning effort, in the provider's own words, such as `low` or `high`.
    EFFORT: Option<String> = "review_reasoning_effort";
    /// The sampling temperature. None is sent unless this is set.
    TEMPERATURE: Option<f64> = "review_temperature";

    /// Claude's model for the lenses; `claude-opus-4-6` by default.
    AGENT_MODEL: Option<String> = "review_agent_model";
    /// Claude's model for explore; the lenses' by default.
    EXPLORE_MODEL: Option<String> = "review_explore_model";
    /// Claude's model for verify; `claude-haiku-4-5` by default.
    VERIFY_MODEL: Option<String> = "review_verify_model";
    /// Where Claude runs: `anthropic` (the default), `vertex`, `bedrock` or `bedrock_mantle`.
    CLAUDE_PROVIDER: Option<String> = "claude_provider", env "ANSIBLE_CLAUDE_PROVIDER";
    /// Anthropic's API key.
    CLAUDE_KEY: Option<SecretString> = "claude_api_key", env "ANTHROPIC_API_KEY";
    /// The Google Cloud project for Claude on Vertex AI.
    CLAUDE_PROJECT: Option<String> = "claude_vertex_project", env "ANTHROPIC_VERTEX_PROJECT_ID", env "GOOGLE_CLOUD_PROJECT";
    /// The region for Claude on Vertex AI.
    CLAUDE_REGION: String = "claude_vertex_region", default "global", env "ANTHROPIC_VERTEX_REGION", env "CLOUD_ML_REGION";
    /// The region for Claude on Bedrock.
    BEDROCK_REGION: Option<String> = "claude_bedrock_region", env "AWS_REGION", env "AWS_DEFAULT_REGION";
    /// The version of Anthropic's API; the route's 2023 version by default.
    ANTHROPIC_VERSION: Option<String> = "review_anthropic_version";

    /// OpenAI's model, or Azure's deployment; `gpt-5.6` by default.
    OPENAI_MODEL: Option<String> = "review_openai_model", env "ANSIBLE_REVIEW_OPENAI_MODEL";
    /// OpenAI's model for explore.
    EXPLORE_OPENAI_MODEL: Option<String> = "review_explore_openai_model", env "ANSIBLE_REVIEW_EXPLORE_OPENAI_MODEL";
    /// OpenAI's model for verify.
    VERIFY_OPENAI_MODEL: Option<String> = "review_verify_openai_model", env "ANSIBLE_REVIEW_VERIFY_OPENAI_MODEL";
    /// OpenAI's API key.
    OPENAI_KEY: Option<SecretString> = "openai_api_key", env "OPENAI_API_KEY", env "ANSIBLE_OPENAI_API_KEY";
    /// An OpenAI-compatible server. Ignored when the environment names one.
    OPENAI_BASE_URL: Option<String> = "openai_base_url", env "OPENAI_BASE_URL", env "ANSIBLE_OPENAI_BASE_URL";
    /// `chat` or `responses`. By default Responses at OpenAI itself, and Chat Completions with a base URL or on Azure.
    OPENAI_API: Option<String> = "review_openai_api";
    /// `review_model_timeout`, for OpenAI.
    OPENAI_TIMEOUT: Option<Duration> = "openai_timeout", env "ANSIBLE_OPENAI_TIMEOUT";
    /// `review_max_output_tokens`, for OpenAI.
    OPENAI_MAX_OUTPUT: Option<usize> = "review_openai_max_completion_tokens", env "ANSIBLE_REVIEW_OPENAI_MAX_COMPLETION_TOKENS";
    /// `review_reasoning_effort`, for OpenAI.
    OPENAI_EFFORT: Option<String> = "review_openai_lens_reasoning_effort", env "ANSIBLE_REVIEW_OPENAI_LENS_REASONING_EFFORT";

    /// Gemini's model; `gemini-3.6-flash` by default.
    GEMINI_MODEL: Option<String> = "review_gemini_model", env "ANSIBLE_REVIEW_GEMINI_MODEL";
    /// Gemini's model for explore.
    EXPLORE_GEMINI_MODEL: Option<String> = "review_explore_gemini_model", env "ANSIBLE_REVIEW_EXPLORE_GEMINI_MODEL";
    /// Gemini's model for verify; `gemini-3.5-flash` by default.
    VERIFY_GEMINI_MODEL: Option<String> = "review_verify_gemini_model", env "ANSIBLE_REVIEW_VERIFY_GEMINI_MODEL";
    /// Where Gemini runs: `api` (the default) or `vertex`.
    GEMINI_BACKEND: Option<String> = "gemini_backend", env "ANSIBLE_GEMINI_BACKEND";
    /// Gemini's API key.
    GEMINI_KEY: Option<SecretString> = "gemini_api_key", env "GEMINI_API_KEY", env "GOOGLE_API_KEY";
    /// The Google Cloud project for Gemini on Vertex AI.
    GEMINI_PROJECT: Option<String> = "gemini_vertex_project", env "GOOGLE_CLOUD_PROJECT";
    /// The location for Gemini on Vertex AI.
    GEMINI_LOCATION: String = "gemini_vertex_location", default "global", env "GOOGLE_CLOUD_LOCATION";
    /// `review_model_timeout`, for Gemini.
    GEMINI_TIMEOUT: Option<Duration> = "review_gemini_timeout", env "ANSIBLE_REVIEW_GEMINI_TIMEOUT";
    /// `review_max_output_tokens`, for Gemini.
    GEMINI_MAX_OUTPUT: Option<usize> = "review_gemini_max_output_tokens", env "ANSIBLE_REVIEW_GEMINI_MAX_OUTPUT_TOKENS";
    /// `review_reasoning_effort`, for Gemini; `high` by default.
    GEMINI_THINKING: Option<String> = "review_gemini_thinking_level", env "ANSIBLE_REVIEW_GEMINI_THINKING_LEVEL";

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

    /// Cursor's model; `gpt-5.6-luna` by default.
    CURSOR_MODEL: Option<String> = "review_cursor_model", env "ANSIBLE_REVIEW_CURSOR_MODEL";
    /// Cursor's model for explore.
    EXPLORE_CURSOR_MODEL: Option<String> = "review_explore_cursor_model", env "ANSIBLE_REVIEW_EXPLORE_CURSOR_MODEL";
    /// Cursor's model for verify.
    VERIFY_CURSOR_MODEL: Option<String> = "review_verify_cursor_model", env "ANSIBLE_REVIEW_VERIFY_CURSOR_MODEL";
    /// Cursor's API key.
    CURSOR_KEY: Option<SecretString> = "review_cursor_api_key", env "CURSOR_API_KEY";

    /// No effect: Cursor's effort is part of its model's name.
    CURSOR_EFFORT: String = "review_cursor_effort";
    /// No effect: no bridge is started.
    CURSOR_BRIDGE_TIMEOUT: String = "review_cursor_bridge_timeout";
    /// No effect: the stages' own turn limits apply.
    CLAUDE_CLI_TURNS: String = "review_claude_cli_max_turns";
    /// No effect: `review_explore_max_turns` applies.
    EXPLORE_CLAUDE_CLI_TURNS: String = "review_explore_claude_cli_max_turns";
    /// No effect: `review_verify_max_turns` applies.
    VERIFY_CLAUDE_CLI_TURNS: String = "review_verify_claude_cli_max_turns";
    /// No effect: Claude Code never loads settings for a review.
    CLAUDE_CLI_SOURCES: Vec<String> = "review_claude_cli_setting_sources";
    /// No effect: continuity makes no call of its own.
    CONTINUITY_MAX_OUTPUT: String = "review_openai_continuity_max_completion_tokens";
    /// No effect: continuity makes no call of its own.
    CONTINUITY_EFFORT: String = "review_openai_continuity_reasoning_effort";
}
