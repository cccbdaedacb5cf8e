//! Which model reviews, and how it is reached.

mod agent;
mod declared;
mod route;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use playrunner_llm::{
    AgentKind, Api, Config, Limits, Models, Price, Prices, Profile, Route, Setup, Tuning,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::review::Caller;
use super::{Environment, FromValue, Var, Variables};
pub use declared::*;

const HOW_TO_ADD_A_MODEL: &str = "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or \
    OPENAI_BASE_URL for a local server";
const CLAUDE_DEFAULT: &str = "claude-opus-4-6";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Too small to hold the instructions and any code.
const SMALLEST_CONTEXT_WINDOW: usize = 1024;

pub struct Selection {
    pub provider: Provider,
    /// What the user should be told about the choice.
    pub notices: Vec<String>,
}

pub enum Provider {
    /// No model: only the built-in rules run.
    Rules,
    Model(Box<Config>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Claude,
    OpenAi,
    Gemini,
    Azure,
    ClaudeCli,
    Cursor,
}

/// Each family's own name comes before its aliases. `None` is the rules.
const NAMES: [(&str, Option<Family>); 10] = [
    ("claude", Some(Family::Claude)),
    ("openai", Some(Family::OpenAi)),
    ("gemini", Some(Family::Gemini)),
    ("azure", Some(Family::Azure)),
    ("claude_cli", Some(Family::ClaudeCli)),
    ("cursor", Some(Family::Cursor)),
    ("rules", None),
    ("anthropic", Some(Family::Claude)),
    ("google", Some(Family::Gemini)),
    ("azure_openai", Some(Family::Azure)),
];

/// `unattended` is a job or CI, where a missing key must not pass for a review.
pub fn resolve(
    variables: &Variables,
    environment: &Environment,
    caller: Caller,
    unattended: bool,
) -> anyhow::Result<Selection> {
    let mut sources = Sources {
        variables,
        environment,
        caller,
        notices: Vec::new(),
    };
    let family = match variables.get(&AGENT_FAMILY)? {
        Some(name) => Family::named(&name)?,
        None => sources.first_configured(unattended)?,
    };
    let provider = match family {
        Some(family) => Provider::Model(Box::new(sources.config(family)?)),
        None => Provider::Rules,
    };
    Ok(Selection {
        provider,
        notices: sources.notices,
    })
}

impl Family {
    fn named(name: &str) -> anyhow::Result<Option<Self>> {
        let folded = name.to_lowercase().replace('-', "_");
        let found = NAMES.iter().find(|(known, _)| *known == folded);
        found.map(|(_, family)| *family).with_context(|| {
            format!(
                "unknown provider `{name}`. Choose claude, openai, gemini, azure, claude_cli, \
                 cursor or rules. Ollama, vLLM and llama.cpp are `openai` with OPENAI_BASE_URL"
            )
        })
    }

    fn name(self) -> &'static str {
        let found = NAMES.iter().find(|(_, family)| *family == Some(self));
        found.expect("every family has a name").0
    }
}

struct Sources<'a> {
    variables: &'a Variables,
    environment: &'a Environment,
    caller: Caller,
    notices: Vec<String>,
}

impl Sources<'_> {
    /// The value of the first of `variables` that has one.
    fn first<T: FromValue>(&self, variables: &[&Var<Option<T>>]) -> anyhow::Result<Option<T>> {
        let mut values = variables
            .iter()
            .map(|variable| self.variables.get(variable));
        values.find_map(Result::transpose).transpose()
    }

    fn first_configured(&mut self, unattended: bool) -> anyhow::Result<Option<Family>> {
        let order = [
            Family::Claude,
            Family::OpenAi,
            Family::Gemini,
            Family::Azure,
        ];
        if let Some(family) = order.into_iter().find(|family| self.is_configured(*family)) {
            return Ok(Some(family));
        }
        if unattended || self.variables.is_set(&MODEL) {
            bail!(
                "no model is configured. {HOW_TO_ADD_A_MODEL}. For the built-in rules alone, pass \
                 `--provider rules` or set `agent_family: rules`"
            );
        }
        self.notices.push(format!(
            "No model is configured, so only the built-in rules run. {HOW_TO_ADD_A_MODEL}."
        ));
        Ok(None)
    }

    fn config(&mut self, family: Family) -> anyhow::Result<Config> {
        let route = self.route(family)?;
        let variables = self.variables;
        let setup = Setup {
            family: family.name().to_owned(),
            route: route.identity(),
            models: self.models(family, &route)?,
            attempts: at_least_one(variables, &MAX_ATTEMPTS)?,
            tuning: self.tuning(family)?,
            profiles: self.table::<Profile>(&PROFILES)?,
        };
        let windows = setup
            .profiles
            .values()
            .map(|profile| profile.context_window);
        ensure!(
            windows
                .chain([setup.tuning.context_window])
                .flatten()
                .all(|size| size >= SMALLEST_CONTEXT_WINDOW),
            "a context window is counted in tokens, and must be {SMALLEST_CONTEXT_WINDOW} or more"
        );
        let timeouts: &[_] = match family {
            Family::OpenAi | Family::Azure => &[&TIMEOUT, &OPENAI_TIMEOUT],
            Family::Gemini => &[&TIMEOUT, &GEMINI_TIMEOUT],
            Family::ClaudeCli => &[&TIMEOUT, &CLAUDE_CLI_TIMEOUT],
            Family::Claude | Family::Cursor => &[&TIMEOUT],
        };
        let limits = Limits {
            concurrency: at_least_one(variables, &CONCURRENCY)? as usize,
            retries: variables.get(&RETRIES)?,
            timeout: self.first(timeouts)?.unwrap_or(DEFAULT_TIMEOUT),
            max_cost_usd: variables.get(&MAX_COST)?,
        };
        ensure!(
            !limits.timeout.is_zero(),
            "the model's timeout must be more than 0 seconds"
        );
        let prices = self.prices()?;
        // Claude Code states what each call cost.
        if limits.max_cost_usd.is_some() && family != Family::ClaudeCli {
            let Models {
                lens,
                explore,
                verify,
            } = &setup.models;
            let passes = variables.get(&super::review::PASS_MODELS)?;
            if let Some(model) = [lens, explore, verify]
                .into_iter()
                .chain(&passes)
                .find(|model| prices.of(model).is_none())
            {
                bail!(
                    "`review_max_cost_usd` cannot be kept, because the price of {model} is \
                     unknown. Add it to `agent_pricing`"
                );
            }
        }
        Ok(Config {
            route,
            setup,
            prices,
            limits,
        })
    }

    /// `review_model` outranks a family's model, and a stage's own variable outranks both.
    fn models(&self, family: Family, route: &Route) -> anyhow::Result<Models> {
        let on_bedrock = matches!(route, Route::Http(service) if matches!(service.api, Api::AnthropicBedrock { .. }));
        let (lens, explore, verify, default, default_verify) = match family {
            Family::Claude if on_bedrock => {
                let verify = Some("global.anthropic.claude-haiku-4-5-20251001-v1:0");
                (
                    &AGENT_MODEL,
                    &EXPLORE_MODEL,
                    &VERIFY_MODEL,
                    "global.anthropic.claude-opus-4-6-v1",
                    verify,
                )
            }
            Family::Claude => (
                &AGENT_MODEL,
                &EXPLORE_MODEL,
                &VERIFY_MODEL,
                CLAUDE_DEFAULT,
                Some("claude-haiku-4-5"),
            ),
            Family::OpenAi | Family::Azure => (
                &OPENAI_MODEL,
                &EXPLORE_OPENAI_MODEL,
                &VERIFY_OPENAI_MODEL,
                "gpt-5.6",
                None,
            ),
            Family::Gemini => {
                let verify = Some("gemini-3.5-flash");
                (
                    &GEMINI_MODEL,
                    &EXPLORE_GEMINI_MODEL,
                    &VERIFY_GEMINI_MODEL,
                    "gemini-3.6-flash",
                    verify,
                )
            }
            Family::ClaudeCli => {
                let default = AgentKind::DEFAULT_MODEL;
                (
                    &CLAUDE_CLI_MODEL,
                    &EXPLORE_CLAUDE_CLI_MODEL,
                    &VERIFY_CLAUDE_CLI_MODEL,
                    default,
                    None,
                )
            }
            Family::Cursor => (
                &CURSOR_MODEL,
                &EXPLORE_CURSOR_MODEL,
                &VERIFY_CURSOR_MODEL,
                "gpt-5.6-luna",
                None,
            ),
        };
        // As in plaibook, OpenAI borrows Claude's variable when it names another model.
        let is_openai = matches!(family, Family::OpenAi | Family::Azure);
        let borrowed = self
            .variables
            .get(&AGENT_MODEL)?
            .filter(|model| is_openai && model != CLAUDE_DEFAULT);
        let everywhere = self.variables.get(&MODEL)?;
        let lens =
            (self.first(&[&MODEL, lens])?.or(borrowed)).unwrap_or_else(|| default.to_owned());
        let explore = self.variables.get(explore)?.unwrap_or_else(|| lens.clone());
        let verify = (self.variables.get(verify)?.or(everywhere))
            .or(default_verify.map(str::to_owned))
            .unwrap_or_else(|| lens.clone());
        Ok(Models {
            lens,
            explore,
            verify,
        })
    }

    fn tuning(&self, family: Family) -> anyhow::Result<Tuning> {
        let (efforts, caps, default_effort): (&[_], &[_], _) = match family {
            Family::OpenAi | Family::Azure => (
                &[&EFFORT, &OPENAI_EFFORT],
                &[&MAX_OUTPUT, &OPENAI_MAX_OUTPUT],
                None,
            ),
            Family::Gemini => (
                &[&EFFORT, &GEMINI_THINKING],
                &[&MAX_OUTPUT, &GEMINI_MAX_OUTPUT],
                Some("high"),
            ),
            Family::ClaudeCli => (&[&EFFORT, &CLAUDE_CLI_EFFORT], &[&MAX_OUTPUT], Some("high")),
            Family::Claude | Family::Cursor => (&[&EFFORT], &[&MAX_OUTPUT], None),
        };
        let effort = self.first(efforts)?.or(default_effort.map(str::to_owned));
        let max_output_tokens = self.first(caps)?;
        ensure!(
            max_output_tokens != Some(0),
            "the limit on output tokens must be 1 or more"
        );
        Ok(Tuning {
            context_window: self.variables.get(&CONTEXT_WINDOW)?,
            max_output_tokens,
            effort: effort.map(|effort| effort.to_lowercase()),
            temperature: self.variables.get(&TEMPERATURE)?,
        })
    }

    fn prices(&self) -> anyhow::Result<Prices> {
        let table = self.table::<Price>(&PRICING)?;
        for (model, price) in &table {
            let cached = [price.cache_read_per_million, price.cache_write_per_million];
            let mut rates = cached
                .into_iter()
                .flatten()
                .chain([price.input_per_million, price.output_per_million]);
            ensure!(
                rates.all(|rate| rate >= 0.0),
                "`agent_pricing` gives {model} a negative price"
            );
        }
        Ok(table.into_iter().collect())
    }

    /// A mapping from models to `T`, whose numbers may be written as text.
    fn table<T: DeserializeOwned>(
        &self,
        variable: &Var<Map<String, Value>>,
    ) -> anyhow::Result<BTreeMap<String, T>> {
        let entries = self
            .variables
            .get(variable)?
            .into_iter()
            .map(|(model, mut entry)| {
                for field in entry.as_object_mut().into_iter().flat_map(Map::values_mut) {
                    if let Some(number) = field.as_str().and_then(|text| text.trim().parse().ok()) {
                        *field = Value::Number(number);
                    }
                }
                let entry = serde_json::from_value(entry).with_context(|| {
                    format!("in `{}`, the entry for {model}", variable.declared.name)
                })?;
                Ok((model, entry))
            });
        entries.collect()
    }
}

fn at_least_one(variables: &Variables, variable: &Var<u32>) -> anyhow::Result<u32> {
    let value = variables.get(variable)?;
    ensure!(value > 0, "`{}` must be 1 or more", variable.declared.name);
    Ok(value)
}
