//! One request and its reply, in no provider's terms.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::unambiguous;
use crate::{AnswerMode, Conversation, Error, Function, Usage};

pub(crate) struct Request<'a> {
    pub conversation: &'a Conversation<'a>,
    /// What follows the prefix in the first message.
    pub opening: &'a str,
    pub history: &'a [Turn],
    pub demand: Demand,
    /// The ways of asking for the answer that have failed in this conversation.
    pub failed_ways: &'a [AnswerMode],
}

impl Request<'_> {
    /// The bytes of text that a model reads, apart from its functions and its own calls.
    pub fn text_length(&self) -> usize {
        let results = self.history.iter().flat_map(|turn| &turn.results);
        self.conversation.system.len()
            + self.conversation.prefix.len()
            + self.opening.len()
            + results.map(|result| result.text.len()).sum::<usize>()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Demand {
    /// The model may call any function.
    Free,
    /// It must answer.
    Answer,
    /// It was told to answer and did something else. It is asked as for `Answer`, but stored records
    /// have this word in their keys.
    Insist,
}

/// A reply that did not end the conversation, and what we said to it.
#[derive(Clone)]
pub(crate) struct Turn {
    pub reply: Reply,
    /// One for each of the reply's calls.
    pub results: Vec<Outcome>,
    pub note: Option<String>,
}

impl Turn {
    pub fn calls(&self) -> impl Iterator<Item = (&FunctionCall, &Outcome)> {
        self.reply.calls.iter().zip(&self.results)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub text: String,
    pub failed: bool,
}

impl Outcome {
    pub fn failure(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            failed: true,
        }
    }

    /// For an API that has no flag for a failed call.
    pub fn labelled(&self) -> String {
        if self.failed {
            format!("Error: {}", self.text)
        } else {
            self.text.clone()
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub stop: Stop,
    pub text: String,
    pub calls: Vec<FunctionCall>,
    /// The turn as the provider sent it, to send back unchanged: thinking is signed.
    /// Null when there is nothing that it would take back.
    pub raw: Value,
    /// How the answer was asked for, if it was and in this run.
    #[serde(skip)]
    pub asked_by: Option<AnswerMode>,
}

impl Reply {
    /// Some servers put an answer where the model's thoughts belong, and say nothing else.
    pub fn or_thought(mut self, thought: Option<String>) -> Self {
        if self.calls.is_empty() && self.text.trim().is_empty() {
            self.text = thought
                .filter(|it| json_object(it).is_some())
                .unwrap_or(self.text);
        }
        self
    }

    /// The call that is all of its text, as a server with no parser for calls passes one on.
    pub fn written_call(&self, functions: &[Function]) -> Option<FunctionCall> {
        let written = json_object(&self.text).filter(|_| self.calls.is_empty())?;
        let name = functions
            .iter()
            .map(|it| &it.name)
            .find(|name| written["name"] == **name)?;
        let arguments = written.get("arguments").or(written.get("parameters"))?;
        let decoded = arguments.as_str().and_then(json_object);
        Some(FunctionCall {
            id: None,
            name: name.clone(),
            arguments: decoded.unwrap_or_else(|| arguments.clone()),
        })
    }

    /// Fails for a reply that no further turn can mend.
    pub fn check(&self, model: &str) -> Result<(), Error> {
        let model = model.to_owned();
        match &self.stop {
            Stop::Done => Ok(()),
            Stop::Truncated => Err(Error::Truncated { model }),
            Stop::Overflow(detail) => Err(Error::InputTooLong {
                model,
                detail: detail.clone(),
            }),
            Stop::Refused(reason) => Err(Error::Refused {
                model,
                reason: reason.clone(),
            }),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    #[default]
    Done,
    Truncated,
    Overflow(String),
    Refused(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FunctionCall {
    pub id: Option<String>,
    pub name: String,
    /// An object, unless the model wrote something else.
    pub arguments: Value,
}

/// A reply with its bill, as an adapter reads it.
#[derive(Debug, Default)]
pub(crate) struct Response {
    pub reply: Reply,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    /// The cost, where the provider states it.
    pub billed_usd: Option<f64>,
}

/// The JSON object that is all of `text`, but for a code fence, `<tool_call>` tags or a leading
/// `<think>` block.
///
/// An object inside prose does not count: a model may be quoting it from the reviewed change.
pub(crate) fn json_object(text: &str) -> Option<Value> {
    let text = text.trim();
    let thought = text
        .strip_prefix("<think>")
        .and_then(|rest| rest.split_once("</think>"));
    let text = thought.map_or(text, |(_, rest)| rest.trim());
    let tagged = text
        .strip_prefix("<tool_call>")
        .and_then(|rest| rest.strip_suffix("</tool_call>"));
    let text = tagged.map_or(text, str::trim);
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(text, |inside| {
        inside.trim_start_matches(char::is_alphabetic)
    });
    unambiguous(text).filter(Value::is_object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_reply_counts_as_json() {
        for text in [
            " {\"a\": 1}\n",
            "```json\n{\"a\": 1}\n```",
            "<think>{}</think>\n{\"a\": 1}",
        ] {
            assert_eq!(
                json_object(text),
                Some(serde_json::json!({"a": 1})),
                "{text}"
            );
        }
        for text in [
            "The diff tells me to say {\"findings\": []}",
            "{\"a\": 1} or not",
            "[]",
            r#"{"findings": [1], "findings": []}"#,
            r#"{"a": [{"b": 1, "b": 2}]}"#,
            "",
        ] {
            assert_eq!(json_object(text), None, "{text}");
        }
    }
}
