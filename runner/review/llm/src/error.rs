//! Why a conversation gave no answer. Each message names the cause and the remedy.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Error {
    #[error(
        "the input is too long for {model}: {detail}. Set `review_context_window` to the size \
         that the server allows, or choose a larger model"
    )]
    InputTooLong { model: String, detail: String },
    #[error(
        "the answer of {model} was truncated at its output limit. Raise \
         `review_max_output_tokens`, or lower `review_reasoning_effort`"
    )]
    Truncated { model: String },
    #[error("{model} refused to answer ({reason}). Choose another model with --model")]
    Refused { model: String, reason: String },
    #[error(
        "{model} gave no valid answer in {attempts} attempt(s): {complaint}. Raise \
         `review_structured_output_max_attempts`, or choose another model with --model"
    )]
    Invalid {
        model: String,
        attempts: u32,
        complaint: String,
    },
    #[error("authentication with {service} failed: {detail}. Check {credential}")]
    Credential {
        service: String,
        detail: String,
        credential: String,
    },
    #[error(
        "the quota at {service} is spent: {detail}. Add credit or raise the limit, then run \
         again to resume"
    )]
    QuotaSpent { service: String, detail: String },
    #[error(
        "the cost budget of ${limit_usd} is spent. {account}Raise `review_max_cost_usd`, then \
         run again to resume"
    )]
    BudgetSpent {
        limit_usd: f64,
        /// What it went on, in whole sentences.
        #[serde(default)]
        account: String,
    },
    #[error(
        "{service} is unavailable: {detail}. It is overloaded or limiting our rate. Lower \
         `review_model_concurrency` or raise the limit, then run again to resume"
    )]
    Busy { service: String, detail: String },
    #[error("the run's time is up. Raise `review_timeout`, or run again to resume")]
    OutOfTime,
    #[error(
        "{service} is unavailable: {detail}. Check its address and health, then run again to \
         resume"
    )]
    Unavailable { service: String, detail: String },
    #[error(
        "{service} rejected the request for {model}: {detail}. Check the model's name \
         (--model, or `review_model`) and the endpoint's address"
    )]
    Rejected {
        service: String,
        model: String,
        detail: String,
        /// The service has no such model or route, whatever it is asked.
        #[serde(default)]
        not_found: bool,
    },
    #[error(
        "{agent} cannot have its own tools turned off, so it reviews only local changes. Choose \
         another --provider for other people's code"
    )]
    Untrusted { agent: String },
    #[error(
        "the record holds no answer to this {stage} request. A replay needs the revisions, \
         settings and playrunner version of the recorded run"
    )]
    NotRecorded { stage: String },
    #[error("cannot use the record of model calls: {detail}")]
    Record { detail: String },
}

impl Error {
    /// Whether every later call of the run would fail in the same way.
    pub fn stops_run(&self) -> bool {
        matches!(
            self,
            Self::Credential { .. }
                | Self::QuotaSpent { .. }
                | Self::BudgetSpent { .. }
                | Self::OutOfTime
                | Self::Rejected {
                    not_found: true,
                    ..
                }
        )
    }
}

/// A server's words, as one line of bounded length without control characters.
pub(crate) fn excerpt(text: &str) -> String {
    const LIMIT: usize = 400;
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let line = words
        .filter(|word| !word.is_empty())
        .take(LIMIT)
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(LIMIT) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.trim_end_matches('.').to_owned(),
    }
}
