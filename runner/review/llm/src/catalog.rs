//! What each model accepts and costs: the tables of `catalog.yml`, under the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Usage;

#[derive(Deserialize)]
struct Catalog {
    profiles: BTreeMap<String, Profile>,
    prices: BTreeMap<String, Price>,
    prices_as_of: String,
}

static BUILT_IN: LazyLock<Catalog> = LazyLock::new(|| {
    let document = playrunner_files::yaml::parse(include_str!("catalog.yml"));
    serde_json::from_value(document.expect("catalog.yml is YAML").to_json())
        .expect("catalog.yml holds profiles and prices")
});

/// How a model is made to give a structured answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerMode {
    /// The request names the function that must be called.
    Forced,
    /// The prompt asks for the function.
    Auto,
    /// The request holds the reply's text to the function's JSON schema.
    Schema,
}

/// A part of a request that some models or servers refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    ForcedCalls,
    Schema,
    Functions,
    Temperature,
    Effort,
    /// On Chat Completions, functions need the effort `none`.
    ReasoningWithFunctions,
    /// The server knows only the older `max_tokens`.
    MaxCompletionTokens,
    CacheBreakpoints,
    /// On the Responses API, a model that does not reason cannot be asked for its reasoning.
    EncryptedReasoning,
    /// The server knows only the newer `max_completion_tokens`.
    MaxTokens,
    /// Claude's adaptive thinking. Without it, thinking is given a budget.
    Thinking,
    ThinkingBudget,
    Streaming,
    /// On Chat Completions, the option that adds the usage to a stream.
    StreamUsage,
    /// The Responses API, beside a server's Chat Completions.
    Responses,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub answer: Option<AnswerMode>,
    pub refuses: Option<BTreeSet<Feature>>,
    pub context_window: Option<usize>,
    pub max_output_tokens: Option<usize>,
    /// The reasoning effort, unless a variable sets one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

impl Profile {
    /// Every entry that matches `model`, shortest first, and the user's after ours.
    pub(crate) fn of(model: &str, overrides: &BTreeMap<String, Self>) -> Self {
        let name = bare_name(model);
        let mut profile = Self::default();
        for table in [&BUILT_IN.profiles, overrides] {
            let mut matches: Vec<_> = table
                .iter()
                .map(|(pattern, entry)| (bare_name(pattern.trim_end_matches('*')), entry))
                .filter(|(start, _)| name.starts_with(start))
                .collect();
            matches.sort_by_key(|(start, _)| start.len());
            for (_, entry) in matches {
                profile = Self {
                    answer: entry.answer.or(profile.answer),
                    refuses: entry.refuses.clone().or(profile.refuses),
                    context_window: entry.context_window.or(profile.context_window),
                    max_output_tokens: entry.max_output_tokens.or(profile.max_output_tokens),
                    effort: entry.effort.clone().or(profile.effort),
                };
            }
        }
        profile
    }

    pub(crate) fn accepts(&self, feature: Feature) -> bool {
        !self
            .refuses
            .as_ref()
            .is_some_and(|refused| refused.contains(&feature))
    }
}

/// US dollars for a million tokens. Cached tokens without a rate cost as much as other input.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input_per_million: f64,
    pub output_per_million: f64,
    pub cache_write_per_million: Option<f64>,
    pub cache_read_per_million: Option<f64>,
}

impl Price {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let cached = usage.cache_read_tokens + usage.cache_write_tokens;
        let input = self.input_per_million;
        let items = [
            (usage.input_tokens.saturating_sub(cached), input),
            (
                usage.cache_read_tokens,
                self.cache_read_per_million.unwrap_or(input),
            ),
            (
                usage.cache_write_tokens,
                self.cache_write_per_million.unwrap_or(input),
            ),
            (usage.output_tokens, self.output_per_million),
        ];
        items
            .iter()
            .map(|(tokens, rate)| *tokens as f64 * rate)
            .sum::<f64>()
            / 1e6
    }
}

/// The user's prices, over the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct Prices(BTreeMap<String, Price>);

impl FromIterator<(String, Price)> for Prices {
    fn from_iter<I: IntoIterator<Item = (String, Price)>>(entries: I) -> Self {
        Self(
            entries
                .into_iter()
                .map(|(model, price)| (bare_name(&model), price))
                .collect(),
        )
    }
}

impl Prices {
    /// The day on which the built-in prices were the providers' list prices.
    pub fn date() -> &'static str {
        &BUILT_IN.prices_as_of
    }

    pub fn of(&self, model: &str) -> Option<Price> {
        let name = bare_name(model);
        self.0
            .get(&name)
            .or_else(|| BUILT_IN.prices.get(&name))
            .copied()
    }

    /// The price of a call for `asked` that `answered` took. Our price for the name asked says
    /// nothing of another model, but the user's does: it may be a deployment's or a gateway's.
    pub(crate) fn of_call(&self, asked: &str, answered: &str) -> Option<Price> {
        let users = |model| self.0.get(&bare_name(model)).copied();
        users(answered)
            .or_else(|| users(asked))
            .or_else(|| self.of(answered))
    }
}

/// A model's name without what a gateway, a cloud or a release date adds to it.
fn bare_name(model: &str) -> String {
    let lower = model.to_lowercase();
    let name = lower.rsplit('/').next().unwrap_or_default();
    let name = name.split('@').next().unwrap_or_default();
    let name = match name.split_once("anthropic.") {
        Some((_, bedrock)) => bedrock.rsplit_once("-v").map_or(bedrock, |(name, _)| name),
        None => name,
    };
    let without_date = |shape: &str| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let blanked = end
            .chars()
            .map(|letter| if letter.is_ascii_digit() { '0' } else { letter });
        blanked.eq(shape.chars()).then_some(stem)
    };
    without_date("-00000000")
        .or_else(|| without_date("-0000-00-00"))
        .unwrap_or(name)
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_s_name_for_a_model_finds_its_price() {
        let prices = Prices::default();
        for name in [
            "claude-haiku-4-5-20251001",
            "claude-haiku-4-5@20251001",
            "anthropic/Claude-Haiku-4-5",
            "global.anthropic.claude-haiku-4-5-20251001-v1:0",
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-v1",
        ] {
            assert_eq!(prices.of(name), prices.of("claude-haiku-4-5"), "{name}");
        }
        assert!(prices.of("gpt-5.6-2026-07-09").is_some());
        assert_eq!(prices.of("gpt-5.6-mini"), None);
        assert_eq!(prices.of("modèle-éééééé"), None);
    }

    #[test]
    fn another_model_s_answer_is_not_billed_at_our_price_for_the_one_asked() {
        assert_eq!(Prices::default().of_call("gpt-5.6", "qwen3"), None);
    }

    #[test]
    fn cached_tokens_have_their_own_rates() {
        let usage = Usage {
            input_tokens: 1_000_000,
            cache_read_tokens: 600_000,
            cache_write_tokens: 200_000,
            output_tokens: 10_000,
            thinking_tokens: 4000,
        };
        let cost = Prices::default()
            .of("claude-opus-4-6")
            .unwrap()
            .cost(&usage);
        assert!((cost - (1.0 + 0.3 + 1.25 + 0.25)).abs() < 1e-9);
    }

    #[test]
    fn longer_patterns_refine_shorter_ones_and_the_user_s_come_last() {
        let none = BTreeMap::new();
        let profile = Profile::of("claude-opus-4-7", &none);
        assert_eq!(profile.answer, Some(AnswerMode::Auto));
        assert_eq!(profile.context_window, Some(200_000));
        assert!(!profile.accepts(Feature::Temperature));
        assert_eq!(
            Profile::of("claude-3-haiku", &none).answer,
            Some(AnswerMode::Forced)
        );

        let schema = Profile {
            answer: Some(AnswerMode::Schema),
            ..Profile::default()
        };
        let all = BTreeMap::from([("*".to_owned(), schema)]);
        assert_eq!(
            Profile::of("claude-opus-4-7", &all).answer,
            Some(AnswerMode::Schema)
        );
    }
}
