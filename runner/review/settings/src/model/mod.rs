//! Which model reviews, and how it is reached. A provider is one file here, and one row of `FAMILIES`.

mod agent;
mod azure;
mod claude;
mod claude_code;
mod config;
mod cursor;
mod gemini;
mod openai;
mod sources;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, bail};
use playrunner_llm::{Config, Route};
use playrunner_process::Environment;
use serde_json::{Map, Value};

use crate::{Caller, Declared, Var, Variables};
use sources::Sources;

/// With none named, the first that is configured is used.
const FAMILIES: &[Family] = &[
    claude::FAMILY,
    openai::FAMILY,
    gemini::FAMILY,
    azure::FAMILY,
    claude_code::FAMILY,
    cursor::FAMILY,
];

crate::variables! {
    /// The [provider](models.md), such as `claude` or `openai`, or `rules` for no model. By default, the first that is configured. Also `--provider`.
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
    /// Further tries after a server error, a broken connection or a cut stream. Rate limits spend none, unless this is 0.
    RETRIES: u32 = "review_model_retries", default "4";
    /// How long a rate-limited or overloaded service may answer no call at all before the calls fail.
    PATIENCE: Duration = "review_model_patience", default "300";
    /// The longest silence of a model, before or within its answer; 600 unless a family's own variable is set.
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
}

const RULES: &str = "rules";
const HOW_TO_ADD_A_MODEL: &str = "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or \
    OPENAI_BASE_URL for a local server";

pub enum Provider {
    /// No model: only the built-in rules run.
    Rules,
    Model(Box<Config>),
}

/// One provider of models.
struct Family {
    /// Its own name, then its aliases.
    names: &'static [&'static str],
    /// The heading of `variables` in the reference.
    title: &'static str,
    variables: &'static [Declared],
    /// Whether the user has set it up, and so means it when no provider is named.
    is_configured: fn(&Sources) -> bool,
    route: fn(&mut Sources) -> anyhow::Result<Route>,
    /// The variables that name its models for the lenses, explore and verify.
    models: [&'static Var<Option<String>>; 3],
    /// The model that is used when no variable names one.
    default_model: fn(&Sources, &Route) -> anyhow::Result<String>,
    tuning: OwnTuning,
    /// Whether it says what each call cost, so that a budget needs no price.
    states_cost: bool,
}

/// A family's own names for settings that every model has. The common name outranks each.
struct OwnTuning {
    timeout: Option<&'static Var<Option<Duration>>>,
    max_output: Option<&'static Var<Option<usize>>>,
    effort: Option<&'static Var<Option<String>>>,
    default_effort: Option<&'static str>,
}

impl OwnTuning {
    const NONE: Self = Self {
        timeout: None,
        max_output: None,
        effort: None,
        default_effort: None,
    };
}

pub(crate) fn areas() -> impl Iterator<Item = (&'static str, &'static [Declared])> {
    FAMILIES
        .iter()
        .map(|family| (family.title, family.variables))
}

/// What `--provider` takes.
pub fn choices() -> String {
    let names: String = FAMILIES
        .iter()
        .map(|it| format!("{}, ", it.names[0]))
        .collect();
    format!("{names}or {RULES} for no model")
}

/// `unattended` is a job or CI, where a missing key must not pass for a review.
pub(crate) fn resolve(
    variables: &Variables,
    environment: &Environment,
    caller: Caller,
    unattended: bool,
    notices: &mut Vec<String>,
) -> anyhow::Result<Provider> {
    let mut sources = Sources {
        variables,
        environment,
        caller,
        notices,
    };
    let family = match variables.get(&AGENT_FAMILY)? {
        Some(name) if name.eq_ignore_ascii_case(RULES) => return Ok(Provider::Rules),
        Some(name) => Some(named(&name)?),
        None => FAMILIES
            .iter()
            .find(|family| (family.is_configured)(&sources)),
    };
    if let Some(family) = family {
        return Ok(Provider::Model(Box::new(config::of(family, &mut sources)?)));
    }
    if unattended || variables.is_set(&MODEL) {
        bail!(
            "no model is configured. {HOW_TO_ADD_A_MODEL}. For the built-in rules alone, pass \
             `--provider rules` or set `agent_family: rules`"
        );
    }
    notices.push(format!(
        "No model is configured, so only the built-in rules run. {HOW_TO_ADD_A_MODEL}."
    ));
    Ok(Provider::Rules)
}

fn named(name: &str) -> anyhow::Result<&'static Family> {
    let folded = name.to_lowercase().replace('-', "_");
    let found = FAMILIES
        .iter()
        .find(|family| family.names.contains(&&*folded));
    found.with_context(|| format!("unknown provider `{name}`. Choose {}. Ollama, vLLM and llama.cpp are `openai` with OPENAI_BASE_URL", choices()))
}
