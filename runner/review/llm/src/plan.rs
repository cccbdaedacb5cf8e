//! How to put one request to one model, given what it is known to refuse.

use crate::exchange::{Demand, Reply, Request, Stop, json_object};
use crate::http::Failure;
use crate::wire::Format;
use crate::{AnswerMode, Error, Feature, Profile, Service, Tuning};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub format: Format,
    pub streams: bool,
    pub stream_usage: bool,
    pub thinking: Option<Thinking>,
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

/// How Claude is asked to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thinking {
    Adaptive,
    Budget,
}

/// Half of it goes to thinking, for which Anthropic's least budget is 1,024 tokens.
const LEAST_OUTPUT_WITH_A_BUDGET: usize = 2048;

/// What a server's complaint holds when it refuses a feature. The first match counts.
const COMPLAINTS: [(Feature, &[&str]); 15] = [
    (Feature::StreamUsage, &["stream_options", "include_usage"]),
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
    (Feature::MaxTokens, &["max_completion_tokens"]),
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
    (Feature::Thinking, &["thinking"]),
    (Feature::ThinkingBudget, &["thinking"]),
    (Feature::Streaming, &["stream"]),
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
    pub fn new(service: &Service, profile: &Profile, tuning: &Tuning, request: &Request) -> Self {
        let accepts = |feature| profile.accepts(feature);
        let effort = tuning.effort.as_deref().or(profile.effort.as_deref());
        let may_reason = effort != Some("none");
        let format = match service.api.format() {
            Format::Chat
                if service.may_change_api
                    && may_reason
                    && !accepts(Feature::ReasoningWithFunctions)
                    && accepts(Feature::Responses) =>
            {
                Format::Responses
            }
            format => format,
        };
        let answer = answer_mode(format, profile, request);
        // Anthropic's API needs the functions that earlier turns called.
        let offers_functions = accepts(Feature::Functions)
            && (answer != Some(AnswerMode::Schema) || format == Format::Anthropic);
        let effort = match format {
            Format::Chat if offers_functions && !accepts(Feature::ReasoningWithFunctions) => {
                Some("none")
            }
            Format::Anthropic if !may_reason => None,
            _ => effort,
        };
        let has_room = profile
            .max_output_tokens
            .is_none_or(|it| it >= LEAST_OUTPUT_WITH_A_BUDGET);
        let thinking = match answer {
            _ if format != Format::Anthropic || !may_reason => None,
            Some(AnswerMode::Forced) => None,
            _ if accepts(Feature::Thinking) => Some(Thinking::Adaptive),
            _ => (accepts(Feature::ThinkingBudget) && has_room).then_some(Thinking::Budget),
        };
        let streams = accepts(Feature::Streaming);
        Self {
            format,
            streams,
            stream_usage: streams && format == Format::Chat && accepts(Feature::StreamUsage),
            thinking,
            answer,
            offers_functions,
            max_output_tokens: profile.max_output_tokens,
            effort: effort
                .filter(|_| accepts(Feature::Effort))
                .map(str::to_owned),
            temperature: tuning.temperature.filter(|_| accepts(Feature::Temperature)),
            // Other servers may ignore the newer name, and then nothing would cap the answer.
            legacy_output_cap: !accepts(Feature::MaxCompletionTokens)
                || (accepts(Feature::MaxTokens) && !service.is_openai),
            cache_breakpoints: accepts(Feature::CacheBreakpoints),
            encrypted_reasoning: format == Format::Responses
                && accepts(Feature::EncryptedReasoning),
        }
    }

    /// The feature of this plan that a server has refused, if `failure` is such a refusal.
    pub fn blamed(&self, service: &Service, failure: &Failure) -> Option<Feature> {
        match (failure.status?, &failure.error) {
            (404 | 405, _) if self.format != service.api.format() => Some(Feature::Responses),
            // Bedrock has a permission of its own for streams, and a gateway may lack their path.
            (403..=405, Error::Rejected { .. } | Error::Credential { .. })
                if self.streams && service.api.streams_at_another_path() =>
            {
                Some(Feature::Streaming)
            }
            (_, Error::Rejected { detail, .. }) => self.named_in(detail),
            _ => None,
        }
    }

    fn named_in(&self, complaint: &str) -> Option<Feature> {
        let complaint = complaint.to_lowercase().replace("upstream", "");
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
                self.format == Format::Chat
                    && self.offers_functions
                    && self.effort.as_deref() != Some("none")
            }
            Feature::MaxCompletionTokens => {
                self.max_output_tokens.is_some() && !self.legacy_output_cap
            }
            Feature::MaxTokens => self.max_output_tokens.is_some() && self.legacy_output_cap,
            Feature::Thinking => self.thinking == Some(Thinking::Adaptive),
            Feature::ThinkingBudget => self.thinking == Some(Thinking::Budget),
            Feature::Streaming => self.streams,
            Feature::StreamUsage => self.stream_usage,
            Feature::Responses => self.format == Format::Responses,
            Feature::CacheBreakpoints => self.cache_breakpoints,
            Feature::EncryptedReasoning => self.encrypted_reasoning,
        }
    }

    /// Whether it turns the model's reasoning off, or leaves it off, for the whole of the work.
    pub fn goes_without_reasoning(&self) -> bool {
        match self.format {
            Format::Anthropic => self.thinking.is_none() && self.answer != Some(AnswerMode::Forced),
            _ => self.effort.as_deref() == Some("none"),
        }
    }

    /// Whether the server let the model write prose although a call was forced, as llama.cpp and
    /// Ollama do.
    pub fn was_ignored(&self, reply: &Reply) -> bool {
        self.answer == Some(AnswerMode::Forced)
            && matches!(reply.stop, Stop::Done | Stop::Truncated)
            && reply.calls.is_empty()
            && !reply.text.trim().is_empty()
            && json_object(&reply.text).is_none()
    }
}

/// The ladder: the model's usual way first, and then each of the others in turn.
fn answer_mode(format: Format, profile: &Profile, request: &Request) -> Option<AnswerMode> {
    use AnswerMode::{Auto, Forced, Schema};
    let usual = profile.answer.unwrap_or(Forced);
    let ladder: &[AnswerMode] = match (usual, format) {
        _ if !profile.accepts(Feature::Functions) => &[Schema],
        _ if request.demand == Demand::Free && request.failed_ways.is_empty() => return None,
        (Schema, _) => &[Schema, Forced, Auto],
        (Auto, _) => &[Auto, Schema, Forced],
        // Forcing a call empties Claude's cache of the briefing and stops its thinking, so ask first.
        (Forced, Format::Anthropic) => &[Auto, Forced, Schema],
        (Forced, _) => &[Forced, Schema, Auto],
    };
    let accepted = |mode: &&AnswerMode| match mode {
        Forced => profile.accepts(Feature::ForcedCalls),
        Schema => profile.accepts(Feature::Schema),
        Auto => true,
    };
    let ways = ladder.iter().filter(accepted).copied();
    let failures = |way: &AnswerMode| request.failed_ways.iter().filter(|it| *it == way).count();
    Some(ways.min_by_key(failures).unwrap_or(Auto))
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
            Self::ReasoningWithFunctions => "to reason while it has functions on Chat Completions",
            Self::Responses => "the Responses API, so Chat Completions is used",
            Self::MaxTokens => "`max_tokens`, so `max_completion_tokens` is sent",
            Self::Thinking => "adaptive thinking, so thinking is given a budget",
            Self::ThinkingBudget => "a budget for thinking",
            Self::Streaming => "to stream, so each reply comes whole",
            Self::StreamUsage => "to add its usage to a stream, so that is not asked for",
            Self::MaxCompletionTokens => "`max_completion_tokens`, so `max_tokens` is sent",
            Self::CacheBreakpoints => "cache breakpoints, so none are sent",
            Self::EncryptedReasoning => "to return its reasoning, so none is asked for",
        };
        format!("{model} refused {consequence}")
    }
}
