//! OpenAI's Responses API, which alone lets its newer models reason and call functions.

use serde_json::{Value, json};

use super::{arguments, is_strict, items, joined, put, text, tokens};
use crate::error::excerpt;
use crate::exchange::{FunctionCall, Reply, Request, Response, Stop};
use crate::plan::Plan;
use crate::{AnswerMode, Usage};

pub(super) fn encode(request: &Request, plan: &Plan) -> Value {
    let conversation = request.conversation;
    let mut body = json!({"model": conversation.model});
    if plan.offers_functions {
        let tools = conversation.functions.iter().map(|function| {
            json!({
                "type": "function",
                "name": function.name,
                "description": function.description,
                "parameters": function.parameters,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    body["instructions"] = json!(conversation.system);
    body["input"] = input(request, plan).into();
    // Nothing is kept at OpenAI, so reasoning must travel with the conversation.
    body["store"] = json!(false);
    if plan.encrypted_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    let (name, schema) = (conversation.answer, conversation.answer_schema());
    match plan.answer {
        Some(AnswerMode::Forced) => body["tool_choice"] = json!({"type": "function", "name": name}),
        Some(AnswerMode::Schema) => {
            body["text"]["format"] = json!({
                "type": "json_schema",
                "name": name,
                "schema": schema,
                "strict": is_strict(schema),
            });
        }
        Some(AnswerMode::Auto) | None => {}
    }
    put(&mut body, "max_output_tokens", plan.max_output_tokens);
    put(
        &mut body,
        "reasoning",
        plan.effort.as_ref().map(|effort| json!({"effort": effort})),
    );
    put(&mut body, "temperature", plan.temperature);
    body["stream"] = plan.streams.into();
    body
}

fn input(request: &Request, plan: &Plan) -> Vec<Value> {
    let part = |text: &str| json!({"type": "input_text", "text": text});
    let mut prefix = part(request.conversation.prefix);
    let breakpoint = plan.cache_breakpoints.then(|| json!({"mode": "explicit"}));
    put(&mut prefix, "prompt_cache_breakpoint", breakpoint);
    let mut input = vec![json!({"role": "user", "content": [prefix, part(request.opening)]})];
    for turn in request.history {
        input.extend(items(&turn.reply.raw).cloned());
        // It came through Chat Completions, before the server asked for this API.
        if turn.reply.raw.is_object() {
            let said = Some(&turn.reply.text).filter(|text| !text.is_empty());
            input.extend(said.map(|text| json!({"role": "assistant", "content": text})));
            input.extend(turn.reply.calls.iter().map(|call| {
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments.to_string()})
            }));
        }
        input.extend(turn.calls().map(|(call, result)| {
            json!({"type": "function_call_output", "call_id": call.id, "output": result.labelled()})
        }));
        input.extend(
            turn.note
                .as_ref()
                .map(|note| json!({"role": "user", "content": note})),
        );
    }
    input
}

pub(super) fn decode(body: &Value) -> Option<Response> {
    let output = body["output"].as_array()?;
    let of_type = |kind| output.iter().filter(move |item| item["type"] == kind);
    let parts = || {
        let answers = of_type("message").filter(|message| message["phase"] != "commentary");
        answers.flat_map(|message| items(&message["content"]))
    };
    let refusal = joined(parts(), "refusal", "refusal");
    let reason = body["incomplete_details"]["reason"].as_str();
    let stop = match (body["status"].as_str().unwrap_or("completed"), reason) {
        _ if !refusal.is_empty() => Stop::Refused(excerpt(&refusal)),
        ("completed", _) => Stop::Done,
        ("incomplete", Some("max_output_tokens" | "reasoning_deadline_exceeded")) => {
            Stop::Truncated
        }
        ("incomplete", Some(reason)) => Stop::Refused(excerpt(reason)),
        // A failed response carries an error, which is reported like any other.
        _ => return None,
    };
    let calls = of_type("function_call").map(|call| FunctionCall {
        id: text(&call["call_id"]),
        name: text(&call["name"]).unwrap_or_default(),
        arguments: arguments(&call["arguments"]),
    });
    let reply = Reply {
        stop,
        text: joined(parts(), "output_text", "text"),
        calls: calls.collect(),
        raw: body["output"].clone(),
        ..Reply::default()
    };
    let thoughts = of_type("reasoning").flat_map(|item| items(&item["content"]));
    let reply = reply.or_thought(Some(joined(thoughts, "reasoning_text", "text")));
    let usage = body
        .get("usage")
        .filter(|usage| usage.is_object())
        .map(|usage| Usage {
            input_tokens: tokens(&usage["input_tokens"]),
            cache_read_tokens: tokens(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write_tokens: tokens(&usage["input_tokens_details"]["cache_write_tokens"]),
            output_tokens: tokens(&usage["output_tokens"]),
            thinking_tokens: tokens(&usage["output_tokens_details"]["reasoning_tokens"]),
        });
    Some(Response {
        reply,
        model: text(&body["model"]),
        usage,
        billed_usd: None,
    })
}
