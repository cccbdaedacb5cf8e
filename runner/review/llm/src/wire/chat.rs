//! Chat Completions: OpenAI, Azure, vLLM, Ollama, llama.cpp and gateways.

use serde_json::{Value, json};

use super::{arguments, is_strict, items, joined, json_instruction, put, text, tokens};
use crate::error::excerpt;
use crate::exchange::{FunctionCall, Reply, Request, Response, Stop};
use crate::plan::Plan;
use crate::{AnswerMode, Usage};

pub(super) fn encode(request: &Request, plan: &Plan) -> Value {
    let conversation = request.conversation;
    let mut body = json!({"model": conversation.model});
    if plan.offers_functions {
        let tools = conversation.functions.iter();
        body["tools"] = tools
            .map(|tool| json!({"type": "function", "function": tool}))
            .collect();
    }
    body["messages"] = messages(request, plan).into();
    match plan.answer {
        Some(AnswerMode::Forced) => {
            body["tool_choice"] =
                json!({"type": "function", "function": {"name": conversation.answer}});
        }
        Some(AnswerMode::Schema) => {
            let (name, schema) = (conversation.answer, conversation.answer_schema());
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": {"name": name, "schema": schema, "strict": is_strict(schema)},
            });
        }
        Some(AnswerMode::Auto) | None => {}
    }
    let cap = if plan.legacy_output_cap {
        "max_tokens"
    } else {
        "max_completion_tokens"
    };
    put(&mut body, cap, plan.max_output_tokens);
    put(&mut body, "reasoning_effort", plan.effort.as_ref());
    put(&mut body, "temperature", plan.temperature);
    body["stream"] = plan.streams.into();
    put(
        &mut body,
        "stream_options",
        plan.stream_usage.then(|| json!({"include_usage": true})),
    );
    body
}

/// Many chat templates take only plain strings, and a user's message only after the model's. So
/// what we say after a result, or after a lost reply, is added to the message before it.
fn messages(request: &Request, plan: &Plan) -> Vec<Value> {
    let conversation = request.conversation;
    let mut messages = vec![json!({"role": "system", "content": conversation.system})];
    let say = |messages: &mut Vec<Value>, text: &str| match messages.last_mut() {
        Some(last) if last["role"] == "user" || last["role"] == "tool" => {
            last["content"] =
                format!("{}\n\n{text}", last["content"].as_str().unwrap_or_default()).into();
        }
        _ => messages.push(json!({"role": "user", "content": text})),
    };
    say(&mut messages, conversation.prefix);
    say(&mut messages, request.opening);
    for turn in request.history {
        match &turn.reply.raw {
            Value::Null => {}
            // It came through the Responses API, in the run that this one resumes.
            Value::Array(_) => {
                let calls = turn.reply.calls.iter().map(|_| json!({}));
                let message =
                    json!({"content": turn.reply.text, "tool_calls": Value::from_iter(calls)});
                messages.push(echo(&message, &turn.reply.calls));
            }
            message => messages.push(message.clone()),
        }
        messages.extend(turn.calls().map(|(call, result)| {
            json!({"role": "tool", "tool_call_id": call.id, "content": result.labelled()})
        }));
        if let Some(note) = &turn.note {
            say(&mut messages, note);
        }
    }
    if plan.answer.is_some() && !plan.offers_functions {
        say(
            &mut messages,
            &json_instruction(conversation.answer_schema()),
        );
    }
    messages
}

pub(super) fn decode(request: &Request, body: &Value) -> Option<Response> {
    let choice = &body["choices"][0];
    let message = choice
        .get("message")
        .filter(|message| message.is_object())?;
    let calls = items(&message["tool_calls"])
        .enumerate()
        .map(|(index, call)| FunctionCall {
            id: text(&call["id"])
                .filter(|id| !id.is_empty())
                .or_else(|| Some(format!("call_{}_{index}", request.history.len()))),
            name: text(&call["function"]["name"]).unwrap_or_default(),
            arguments: arguments(&call["function"]["arguments"]),
        });
    let calls: Vec<_> = calls.collect();
    let content = &message["content"];
    let usage = body
        .get("usage")
        .filter(|usage| usage.is_object())
        .map(|usage| Usage {
            input_tokens: tokens(&usage["prompt_tokens"]),
            cache_read_tokens: tokens(&usage["prompt_tokens_details"]["cached_tokens"]),
            cache_write_tokens: tokens(&usage["prompt_tokens_details"]["cache_write_tokens"]),
            output_tokens: tokens(&usage["completion_tokens"]),
            thinking_tokens: tokens(&usage["completion_tokens_details"]["reasoning_tokens"]),
        });
    let refusal = message["refusal"]
        .as_str()
        .filter(|refusal| !refusal.is_empty());
    let stop = match (refusal, choice["finish_reason"].as_str()) {
        (Some(reason), _) | (_, Some(reason @ ("content_filter" | "error" | "abort"))) => {
            Stop::Refused(excerpt(reason))
        }
        (_, Some("length" | "model_length" | "max_tokens")) => Stop::Truncated,
        _ => Stop::Done,
    };
    let thought = text(&message["reasoning_content"]).or(text(&message["reasoning"]));
    let reply = Reply {
        stop,
        text: text(content).unwrap_or_else(|| joined(items(content), "text", "text")),
        raw: echo(message, &calls),
        calls,
        ..Reply::default()
    }
    .or_thought(thought);
    Some(Response {
        reply,
        model: text(&body["model"]),
        usage,
        billed_usd: None,
    })
}

/// The message as received, but for what a server sends and then refuses to take back.
fn echo(message: &Value, calls: &[FunctionCall]) -> Value {
    let mut echo = message.clone();
    if let Some(fields) = echo.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
        fields.insert("role".to_owned(), json!("assistant"));
        fields.entry("content").or_insert(if calls.is_empty() {
            json!("")
        } else {
            Value::Null
        });
    }
    let echoed = echo.get_mut("tool_calls").and_then(Value::as_array_mut);
    for (echoed, call) in echoed.into_iter().flatten().zip(calls) {
        if !echoed["function"].is_object() {
            *echoed = json!({"type": "function", "function": {"name": call.name}});
        }
        echoed["id"] = json!(call.id);
        let written = &mut echoed["function"]["arguments"];
        if !call.arguments.is_object() {
            *written = json!("{}");
        } else if !written.is_string() {
            *written = json!(call.arguments.to_string());
        }
    }
    echo
}
