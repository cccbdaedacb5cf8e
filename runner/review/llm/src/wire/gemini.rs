//! Gemini's `generateContent`, on the developer API or Vertex AI.

use serde_json::{Value, json};

use super::{items, put, text, tokens};
use crate::error::excerpt;
use crate::exchange::{FunctionCall, Reply, Request, Response, Stop};
use crate::plan::Plan;
use crate::{AnswerMode, Usage};

pub(super) fn encode(request: &Request, plan: &Plan) -> Value {
    let conversation = request.conversation;
    let mut body = json!({});
    if plan.offers_functions {
        let declarations = conversation.functions.iter().map(|function| {
            json!({
                "name": function.name,
                "description": function.description,
                "parametersJsonSchema": function.parameters,
            })
        });
        body["tools"] = json!([{"functionDeclarations": declarations.collect::<Value>()}]);
    }
    body["systemInstruction"] = json!({"parts": [{"text": conversation.system}]});
    body["contents"] = contents(request).into();
    let mut generation = json!({});
    match plan.answer {
        Some(AnswerMode::Forced) => {
            body["toolConfig"]["functionCallingConfig"] =
                json!({"mode": "ANY", "allowedFunctionNames": [conversation.answer]});
        }
        Some(AnswerMode::Schema) => {
            generation["responseMimeType"] = json!("application/json");
            generation["responseJsonSchema"] = conversation.answer_schema().clone();
        }
        Some(AnswerMode::Auto) | None => {}
    }
    let thinking = plan
        .effort
        .as_ref()
        .map(|level| json!({"thinkingLevel": level.to_uppercase()}));
    put(&mut generation, "maxOutputTokens", plan.max_output_tokens);
    put(&mut generation, "thinkingConfig", thinking);
    put(&mut generation, "temperature", plan.temperature);
    body["generationConfig"] = generation;
    body
}

fn contents(request: &Request) -> Vec<Value> {
    let part = |text: &str| json!({"text": text});
    let opening = [request.conversation.prefix, request.opening];
    let mut parts: Vec<_> = opening
        .into_iter()
        .filter(|text| !text.is_empty())
        .map(part)
        .collect();
    let mut contents = Vec::new();
    let user = |parts: &[Value]| json!({"role": "user", "parts": parts});
    for turn in request.history {
        if !turn.reply.raw.is_null() {
            contents.extend((!parts.is_empty()).then(|| user(&std::mem::take(&mut parts))));
            contents.push(json!({"role": "model", "parts": turn.reply.raw}));
        }
        let results = turn.calls().map(|(call, result)| {
            let field = if result.failed { "error" } else { "output" };
            let mut response = json!({"name": call.name, "response": {field: result.text}});
            put(&mut response, "id", call.id.as_ref());
            json!({"functionResponse": response})
        });
        // Vertex AI wants a turn of results to hold exactly as many parts as there were calls.
        let results: Vec<_> = results.collect();
        contents.extend((!results.is_empty()).then(|| user(&results)));
        parts.extend(turn.note.as_deref().map(part));
    }
    contents.extend((!parts.is_empty()).then(|| user(&parts)));
    contents
}

/// Makes `request` ask for the rest of `reply`, if that is only an instalment.
pub(crate) fn ask_for_the_rest(request: &mut Value, reply: &Value) -> bool {
    let candidate = &reply["candidates"][0];
    let token = candidate["continuationToken"]
        .as_str()
        .filter(|_| candidate["finishReason"] == "CONTINUATION");
    put(request, "continuationToken", token);
    token.is_some()
}

/// Two instalments as one reply. Each is billed in full.
pub(crate) fn continued(first: &Value, mut rest: Value) -> Value {
    let parts =
        |reply: &Value| Vec::from_iter(items(&reply["candidates"][0]["content"]["parts"]).cloned());
    let all = [parts(first), parts(&rest)].concat();
    if let Some(Value::Object(candidate)) = rest.pointer_mut("/candidates/0") {
        candidate.insert("content".to_owned(), json!({"parts": all}));
    }
    if let Some(Value::Object(usage)) = rest.get_mut("usageMetadata") {
        let earlier = first["usageMetadata"].as_object().into_iter().flatten();
        for (name, count) in earlier.filter(|(_, count)| count.is_u64()) {
            let sum = tokens(count) + usage.get(name).map_or(0, tokens);
            usage.insert(name.clone(), sum.into());
        }
    }
    rest
}

pub(super) fn decode(body: &Value) -> Option<Response> {
    let candidate = &body["candidates"][0];
    let blocked = body["promptFeedback"]["blockReason"].as_str();
    if blocked.is_none() && !candidate.is_object() {
        return None;
    }
    let parts = &candidate["content"]["parts"];
    let spoken = || items(parts).filter(|part| part["thought"] != true);
    let calls = spoken()
        .filter_map(|part| part.get("functionCall"))
        .map(|call| FunctionCall {
            id: text(&call["id"]),
            name: text(&call["name"]).unwrap_or_default(),
            arguments: call.get("args").cloned().unwrap_or(json!({})),
        });
    let mut reply = Reply {
        stop: Stop::Done,
        text: spoken().filter_map(|part| part["text"].as_str()).collect(),
        calls: calls.collect(),
        raw: if items(parts).next().is_some() {
            parts.clone()
        } else {
            Value::Null
        },
        ..Reply::default()
    };
    match blocked
        .or(candidate["finishReason"].as_str())
        .unwrap_or("no finish reason")
    {
        "STOP" => {}
        "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "MALFORMED_RESPONSE" | "OTHER"
            if blocked.is_none() =>
        {
            reply = Reply::default()
        }
        "MAX_TOKENS" | "CONTINUATION" => reply.stop = Stop::Truncated,
        other => reply.stop = Stop::Refused(excerpt(other)),
    }
    let usage = body
        .get("usageMetadata")
        .filter(|usage| usage.is_object())
        .map(|usage| {
            let thinking_tokens = tokens(&usage["thoughtsTokenCount"]);
            Usage {
                input_tokens: tokens(&usage["promptTokenCount"]),
                cache_read_tokens: tokens(&usage["cachedContentTokenCount"]),
                cache_write_tokens: 0,
                output_tokens: tokens(&usage["candidatesTokenCount"]) + thinking_tokens,
                thinking_tokens,
            }
        });
    Some(Response {
        reply,
        model: text(&body["modelVersion"]),
        usage,
        billed_usd: None,
    })
}
