//! A provider's models, tuning, limits and prices.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use playrunner_llm::{Config, Limits, Models, Price, Prices, Profile, Setup, Tuning};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    CONCURRENCY, CONTEXT_WINDOW, EFFORT, Family, MAX_ATTEMPTS, MAX_COST, MAX_OUTPUT, MODEL,
    OwnTuning, PATIENCE, PRICING, PROFILES, RETRIES, Sources, TEMPERATURE, TIMEOUT,
};
use crate::{FromValue, Var, Variables};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Too small to hold the instructions and any code.
const SMALLEST_CONTEXT_WINDOW: usize = 1024;

pub(super) fn of(family: &Family, sources: &mut Sources) -> anyhow::Result<Config> {
    let (variables, route) = (sources.variables, (family.route)(sources)?);
    let setup = Setup {
        family: family.names[0].to_owned(),
        route: route.identity(),
        models: models(variables, family, (family.default_model)(sources, &route)?)?,
        attempts: at_least_one(variables, &MAX_ATTEMPTS)?,
        tuning: tuning(variables, &family.tuning)?,
        profiles: table::<Profile>(variables, &PROFILES)?,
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
    let limits = Limits {
        concurrency: at_least_one(variables, &CONCURRENCY)? as usize,
        retries: variables.get(&RETRIES)?,
        timeout: first(variables, &TIMEOUT, family.tuning.timeout)?.unwrap_or(DEFAULT_TIMEOUT),
        patience: variables.get(&PATIENCE)?,
        max_cost_usd: variables.get(&MAX_COST)?,
    };
    ensure!(
        !limits.timeout.is_zero(),
        "the model's timeout must be more than 0 seconds"
    );
    let prices = prices(variables)?;
    if limits.max_cost_usd.is_some() && !family.states_cost {
        let Models {
            lens,
            explore,
            verify,
        } = &setup.models;
        let passes = variables.get(&crate::review::PASS_MODELS)?;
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

fn first<T: FromValue>(
    variables: &Variables,
    common: &Var<Option<T>>,
    own: Option<&Var<Option<T>>>,
) -> anyhow::Result<Option<T>> {
    let own = own.map(|variable| variables.get(variable)).transpose()?;
    Ok(variables.get(common)?.or(own.flatten()))
}

/// `review_model` outranks a family's model, and a stage's own variable outranks both.
fn models(variables: &Variables, family: &Family, default: String) -> anyhow::Result<Models> {
    let [lens, explore, verify] = family.models;
    let lens = first(variables, &MODEL, Some(lens))?.unwrap_or(default);
    Ok(Models {
        explore: variables.get(explore)?.unwrap_or_else(|| lens.clone()),
        verify: variables.get(verify)?.unwrap_or_else(|| lens.clone()),
        lens,
    })
}

fn tuning(variables: &Variables, own: &OwnTuning) -> anyhow::Result<Tuning> {
    let effort = first(variables, &EFFORT, own.effort)?;
    let max_output_tokens = first(variables, &MAX_OUTPUT, own.max_output)?;
    ensure!(
        max_output_tokens != Some(0),
        "the limit on output tokens must be 1 or more"
    );
    Ok(Tuning {
        context_window: variables.get(&CONTEXT_WINDOW)?,
        max_output_tokens,
        effort: effort
            .as_deref()
            .or(own.default_effort)
            .map(str::to_lowercase),
        temperature: variables.get(&TEMPERATURE)?,
    })
}

fn prices(variables: &Variables) -> anyhow::Result<Prices> {
    let table = table::<Price>(variables, &PRICING)?;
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
    variables: &Variables,
    variable: &Var<Map<String, Value>>,
) -> anyhow::Result<BTreeMap<String, T>> {
    let entries = variables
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

fn at_least_one(variables: &Variables, variable: &Var<u32>) -> anyhow::Result<u32> {
    let value = variables.get(variable)?;
    ensure!(value > 0, "`{}` must be 1 or more", variable.declared.name);
    Ok(value)
}
