//! Each API's request and reply. Adapters translate, and decide nothing.
//!
//! Every body starts with the model, the functions, the system prompt and the prefix, and ends
//! with whatever varies, so that requests share their first bytes.

mod anthropic;
mod chat;
mod events;
mod gemini;
mod responses;

use serde::Serialize;
use serde_json::Value;

use crate::Api;
use crate::exchange::{Request, Response, json_object};
use crate::plan::Plan;

pub(crate) use anthropic::usage as anthropic_usage;
pub(crate) use events::Assembly;
pub(crate) use gemini::{ask_for_the_rest, continued};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

pub(crate) fn encode(api: &Api, request: &Request, plan: &Plan) -> Value {
    match plan.format {
        Format::Anthropic => anthropic::encode(api, request, plan),
        Format::Chat => chat::encode(request, plan),
        Format::Responses => responses::encode(request, plan),
        Format::Gemini => gemini::encode(request, plan),
    }
}

/// Nothing, if `body` is not a reply of this API.
pub(crate) fn decode(format: Format, request: &Request, body: &Value) -> Option<Response> {
    match format {
        Format::Anthropic => anthropic::decode(body),
        Format::Chat => chat::decode(request, body),
        Format::Responses => responses::decode(body),
        Format::Gemini => gemini::decode(body),
    }
}

/// Adds a field unless it is absent: servers differ on what null means.
fn put(object: &mut Value, name: &str, value: Option<impl Serialize>) {
    if let Some(value) = value {
        object[name] = serde_json::json!(value);
    }
}

/// A count of tokens, bounded so that sums of them cannot overflow.
fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The `field` of every part of type `kind`, joined.
fn joined<'a>(parts: impl Iterator<Item = &'a Value>, kind: &str, field: &str) -> String {
    parts
        .filter(|part| part["type"] == kind)
        .filter_map(|part| part[field].as_str())
        .collect()
}

/// Arguments that arrive as JSON in a string. Malformed ones stay a string.
fn arguments(value: &Value) -> Value {
    value
        .as_str()
        .and_then(json_object)
        .unwrap_or_else(|| value.clone())
}

/// Whether OpenAI's strict mode takes `schema`: every object closed, and every field required.
fn is_strict(schema: &Value) -> bool {
    let closed = schema["properties"].as_object().is_none_or(|fields| {
        schema["additionalProperties"] == false
            && items(&schema["required"]).count() == fields.len()
    });
    let children = schema
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    closed && children.chain(items(schema)).all(is_strict)
}

/// Asks in words for the answer as JSON, since not every server shows a model its schema.
pub(crate) fn json_instruction(schema: &Value) -> String {
    format!("Reply with one JSON object and nothing else. Its JSON schema:\n{schema}")
}
