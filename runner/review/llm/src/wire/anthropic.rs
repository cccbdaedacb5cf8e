//! Anthropic Messages, direct or through Vertex AI or Bedrock.

use serde_json::{Value, json};

use super::{items, joined, put, text, tokens};
use crate::exchange::{Demand, FunctionCall, Reply, Request, Response, Stop};
use crate::plan::{Plan, Thinking};
use crate::{AnswerMode, Api, Usage};

/// The API requires a cap; this one is for a model that has no profile.
const DEFAULT_MAX_TOKENS: usize = 8192;

pub(super) fn encode(api: &Api, request: &Request, plan: &Plan) -> Value {
    let conversation = request.conversation;
    let mut body = match api {
        Api::AnthropicVertex { version, .. } | Api::AnthropicBedrock { version } => {
            json!({"anthropic_version": version})
        }
        _ => json!({"model": conversation.model}),
    };
    if plan.offers_functions {
        let tools = conversation.functions.iter().map(|function| {
            json!({
                "name": function.name,
                "description": function.description,
                "input_schema": function.parameters,
            })
        });
        body["tools"] = tools.collect();
    }
    body["system"] = json!(conversation.system);
    body["messages"] = messages(request, plan).into();
    let max_tokens = plan.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    body["max_tokens"] = json!(max_tokens);
    match plan.answer {
        Some(AnswerMode::Forced) => {
            body["tool_choice"] = json!({"type": "tool", "name": conversation.answer});
        }
        Some(AnswerMode::Schema) => {
            put(
                &mut body,
                "tool_choice",
                plan.offers_functions.then(|| json!({"type": "none"})),
            );
            body["output_config"]["format"] =
                json!({"type": "json_schema", "schema": conversation.answer_schema()});
        }
        Some(AnswerMode::Auto) | None => {}
    }
    if let Some(effort) = &plan.effort {
        body["output_config"]["effort"] = json!(effort);
    }
    let thinking = plan.thinking.map(|thinking| match thinking {
        Thinking::Adaptive => json!({"type": "adaptive"}),
        Thinking::Budget => json!({"type": "enabled", "budget_tokens": max_tokens / 2}),
    });
    put(&mut body, "thinking", thinking);
    put(&mut body, "temperature", plan.temperature);
    // On Bedrock, the path asks for the stream.
    let in_body = plan.streams && !matches!(api, Api::AnthropicBedrock { .. });
    put(&mut body, "stream", in_body.then_some(true));
    body
}

fn messages(request: &Request, plan: &Plan) -> Vec<Value> {
    let block = |text: &str| json!({"type": "text", "text": text});
    let breakpoint = plan.cache_breakpoints.then(|| json!({"type": "ephemeral"}));
    let mut messages = Vec::new();
    let mut content = Vec::new();
    if !request.conversation.prefix.trim().is_empty() {
        let mut prefix = block(request.conversation.prefix);
        put(&mut prefix, "cache_control", breakpoint.as_ref());
        content.push(prefix);
    }
    content.push(block(request.opening));
    for turn in request.history {
        if !turn.reply.raw.is_null() {
            messages.push(json!({"role": "user", "content": std::mem::take(&mut content)}));
            messages.push(json!({"role": "assistant", "content": turn.reply.raw}));
        }
        content.extend(turn.calls().map(|(call, result)| {
            json!({
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": result.text,
                "is_error": result.failed,
            })
        }));
        content.extend(turn.note.as_deref().map(block));
    }
    // Caching the conversation so far pays only if another turn is likely to read it.
    if let (Demand::Free, Some(last)) = (request.demand, content.last_mut()) {
        put(last, "cache_control", breakpoint);
    }
    messages.push(json!({"role": "user", "content": content}));
    messages
}

pub(super) fn decode(body: &Value) -> Option<Response> {
    let content = &body["content"];
    let is_empty = content.as_array()?.is_empty();
    // A stream can hold arguments that are no JSON, and the API takes back only objects.
    let mut echo = content.clone();
    for block in echo.as_array_mut()? {
        if block["type"] == "tool_use" && !block["input"].is_object() {
            block["input"] = json!({});
        }
    }
    let calls = items(content)
        .filter(|block| block["type"] == "tool_use")
        .map(|block| FunctionCall {
            id: text(&block["id"]),
            name: text(&block["name"]).unwrap_or_default(),
            arguments: super::arguments(&block["input"]),
        });
    let mut reply = Reply {
        stop: Stop::Done,
        text: joined(items(content), "text", "text"),
        calls: calls.collect(),
        raw: if is_empty { Value::Null } else { echo },
        ..Reply::default()
    };
    reply = reply.or_thought(Some(joined(items(content), "thinking", "thinking")));
    match body["stop_reason"].as_str().unwrap_or("no stop reason") {
        "end_turn" | "tool_use" | "stop_sequence" | "pause_turn" => {}
        "schema_enforcement_failed" => reply = Reply::default(),
        "max_tokens" => reply.stop = Stop::Truncated,
        "model_context_window_exceeded" => {
            reply.stop = Stop::Overflow("it left no room for the answer".to_owned());
        }
        other => {
            let details = ["category", "explanation"].map(|it| body["stop_details"][it].as_str());
            let words = Vec::from_iter([other].into_iter().chain(details.into_iter().flatten()));
            reply.stop = Stop::Refused(crate::error::excerpt(&words.join(": ")));
        }
    }
    Some(Response {
        reply,
        model: text(&body["model"]),
        usage: usage(body),
        billed_usd: None,
    })
}

pub(crate) fn usage(body: &Value) -> Option<Usage> {
    let usage = body.get("usage").filter(|usage| usage.is_object())?;
    let cache_read_tokens = tokens(&usage["cache_read_input_tokens"]);
    let cache_write_tokens = tokens(&usage["cache_creation_input_tokens"]);
    Some(Usage {
        input_tokens: tokens(&usage["input_tokens"]) + cache_read_tokens + cache_write_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens: tokens(&usage["output_tokens"]),
        thinking_tokens: tokens(&usage["output_tokens_details"]["thinking_tokens"]),
    })
}
