//! How to put one request to one model, given what it is known to refuse.

use crate::exchange::{Demand, Response, Stop, json_object};
use crate::wire::Format;
use crate::{AnswerMode, Feature, Profile, Tuning};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    /// How the answer is demanded. Absent while the model may look things up.
    pub answer: Option<AnswerMode>,
    pub offers_functions: bool,
    pub max_output_tokens: Option<usize>,
    pub effort: Option<String>,
    pub temperature: Option<f64>,
    pub legacy_output_cap: bool,
    pub cache_breakpoints: bool,
    pub encrypted_reasoning: bool,
}

/// What a server's complaint holds when it refuses a feature. The first match counts.
const COMPLAINTS: [(Feature, &[&str]); 10] = [
    (
        Feature::EncryptedReasoning,
        &["encrypted content is not supported"],
    ),
    (Feature::Temperature, &["temperature"]),
    (
        Feature::CacheBreakpoints,
        &["prompt_cache_breakpoint", "cache_control"],
    ),
    (Feature::MaxCompletionTokens, &["max_completion_tokens"]),
    (
        Feature::ReasoningWithFunctions,
        &["tools with reasoning", "tools are not supported with"],
    ),
    (
        Feature::Effort,
        &[
            "effort",
            "thinking_level",
            "thinkinglevel",
            "thinking level",
        ],
    ),
    (
        Feature::Functions,
        &["not support tools", "--jinja", "tools are not supported"],
    ),
    (
        Feature::ForcedCalls,
        &["tool_choice", "tool choice", "toolchoice", "forced"],
    ),
    (
        Feature::Functions,
        &[
            "enable-auto-tool-choice",
            "function calling",
            "support tool use",
        ],
    ),
    (
        Feature::Schema,
        &["response_format", "schema", "output_config", "structured"],
    ),
];

impl Plan {
    pub fn new(format: Format, profile: &Profile, tuning: &Tuning, demand: Demand) -> Self {
        let accepts = |feature| profile.accepts(feature);
        let answer = answer_mode(format, profile, demand);
        // Anthropic's API needs the functions that earlier turns called.
        let offers_functions = accepts(Feature::Functions)
            && (answer != Some(AnswerMode::Schema) || format == Format::Anthropic);
        let must_not_reason =
            format == Format::Chat && offers_functions && !accepts(Feature::ReasoningWithFunctions);
        let effort = if must_not_reason {
            Some("none".to_owned())
        } else {
            tuning.effort.clone()
        };
        Self {
            answer,
            offers_functions,
            max_output_tokens: profile.max_output_tokens,
            effort: effort.filter(|_| accepts(Feature::Effort)),
            temperature: tuning.temperature.filter(|_| accepts(Feature::Temperature)),
            legacy_output_cap: !accepts(Feature::MaxCompletionTokens),
            cache_breakpoints: accepts(Feature::CacheBreakpoints),
            encrypted_reasoning: format == Format::Responses
                && accepts(Feature::EncryptedReasoning),
        }
    }

    /// The feature of this plan that a server's `complaint` is about.
    pub fn blamed(&self, complaint: &str) -> Option<Feature> {
        let complaint = complaint.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        let found = COMPLAINTS
            .iter()
            .find(|(feature, words)| self.uses(*feature) && mentions(words));
        found.map(|(feature, _)| *feature)
    }

    fn uses(&self, feature: Feature) -> bool {
        match feature {
            Feature::ForcedCalls => self.answer == Some(AnswerMode::Forced),
            Feature::Schema => self.answer == Some(AnswerMode::Schema),
            Feature::Functions => self.offers_functions,
            Feature::Temperature => self.temperature.is_some(),
            Feature::Effort => self.effort.is_some(),
            Feature::ReasoningWithFunctions => {
                self.offers_functions && self.effort.as_deref() != Some("none")
            }
            Feature::MaxCompletionTokens => {
                self.max_output_tokens.is_some() && !self.legacy_output_cap
            }
            Feature::CacheBreakpoints => self.cache_breakpoints,
            Feature::EncryptedReasoning => self.encrypted_reasoning,
        }
    }

    /// Whether the server let the model write prose although a call was forced, as llama.cpp and
    /// Ollama do.
    pub fn was_ignored(&self, response: &Response) -> bool {
        let reply = &response.reply;
        self.answer == Some(AnswerMode::Forced)
            && matches!(reply.stop, Stop::Done | Stop::Truncated)
            && reply.calls.is_empty()
            && !reply.text.trim().is_empty()
            && json_object(&reply.text).is_none()
    }
}

fn answer_mode(format: Format, profile: &Profile, demand: Demand) -> Option<AnswerMode> {
    use AnswerMode::{Auto, Forced, Schema};
    let preferred = profile.answer.unwrap_or(Forced);
    let choices: &[AnswerMode] = match (demand, preferred, format) {
        _ if !profile.accepts(Feature::Functions) => &[Schema],
        (Demand::Free, ..) => return None,
        (_, Schema, _) => &[Schema, Forced],
        // A change of `tool_choice` empties Anthropic's cache of the briefing, so ask first.
        (Demand::Answer, Auto, _) | (Demand::Answer, Forced, Format::Anthropic) => &[],
        (Demand::Answer, Forced, _) => &[Forced],
        // What speaks Chat Completions may have ignored the forcing.
        (Demand::Insist, Auto, _) | (Demand::Insist, Forced, Format::Chat) => &[Schema, Forced],
        (Demand::Insist, Forced, _) => &[Forced, Schema],
    };
    let accepted = |mode: &AnswerMode| match mode {
        Forced => profile.accepts(Feature::ForcedCalls),
        _ => profile.accepts(Feature::Schema),
    };
    Some(choices.iter().copied().find(accepted).unwrap_or(Auto))
}

impl Feature {
    /// What a user should know once `model` has refused this.
    pub(crate) fn notice(self, model: &str) -> String {
        let consequence = match self {
            Self::ForcedCalls => "forced function calls, so the prompt asks for them",
            Self::Schema => "a JSON schema for its answer, so the prompt asks for the answer",
            Self::Functions => "functions, so it answers without looking anything up",
            Self::Temperature => "a temperature, so none is sent",
            Self::Effort => "the reasoning effort, so none is sent",
            Self::ReasoningWithFunctions => "to reason while it has functions, so it does not",
            Self::MaxCompletionTokens => "`max_completion_tokens`, so `max_tokens` is sent",
            Self::CacheBreakpoints => "cache breakpoints, so none are sent",
            Self::EncryptedReasoning => "to return its reasoning, so none is asked for",
        };
        format!("{model} refused {consequence}")
    }
}
