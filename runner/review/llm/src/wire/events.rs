//! Puts a stream's events together into the body that the same API sends when it does not stream.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Format, items};

/// The fields of a Chat Completions message that arrive in pieces. Any other arrives whole.
const CHAT_TEXTS: [&str; 5] = [
    "content",
    "refusal",
    "reasoning_content",
    "reasoning",
    "arguments",
];

pub(crate) struct Assembly {
    format: Format,
    body: Value,
    /// Anthropic's blocks, Chat Completions' calls, or the items of a Response or of Gemini.
    pieces: BTreeMap<u64, Value>,
    /// The API has said why the reply ended, so that only its usage can still be missing.
    is_whole: bool,
    /// The API has sent its last event.
    is_closed: bool,
}

impl Assembly {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            body: json!({}),
            pieces: BTreeMap::new(),
            is_whole: false,
            is_closed: false,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Chat Completions' `[DONE]`, which some gateways also send after another API's events.
    pub fn close(&mut self) {
        self.is_closed = true;
        self.is_whole |= self.format == Format::Chat && self.body.get("message").is_some();
    }

    /// Takes in one event, or gives back the error that it holds.
    pub fn add(&mut self, event: Value) -> Result<(), Value> {
        let failed = [
            &event["error"],
            &event["response"]["error"],
            &event["choices"][0]["error"],
        ];
        if let Some(error) = failed.into_iter().find(|error| !error.is_null()) {
            return Err(error.clone());
        }
        if event["type"] == "error" || event["type"] == "response.failed" {
            return Err(event);
        }
        match self.format {
            Format::Anthropic => self.add_anthropic(&event),
            Format::Chat => self.add_chat(&event),
            Format::Responses => self.add_responses(&event),
            Format::Gemini => self.add_gemini(&event),
        }
        Ok(())
    }

    fn add_anthropic(&mut self, event: &Value) {
        let (index, delta) = (event["index"].as_u64().unwrap_or(0), &event["delta"]);
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => overlay(&mut self.body, &event["message"], &[]),
            "content_block_start" => overlay(self.piece(index), &event["content_block"], &[]),
            "content_block_delta" => {
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if let Some(more) = delta[field].as_str() {
                        append(&mut self.piece(index)[field], more);
                    }
                }
            }
            "message_delta" => {
                overlay(&mut self.body, delta, &[]);
                overlay(&mut self.body["usage"], &event["usage"], &[]);
                self.is_whole |= delta["stop_reason"].is_string();
            }
            "message_stop" => self.is_closed = true,
            _ => {}
        }
    }

    fn add_chat(&mut self, event: &Value) {
        let choice = &event["choices"][0];
        let facts = json!({"model": event["model"].as_str().filter(|name| !name.is_empty()), "usage": event["usage"]});
        overlay(&mut self.body, &facts, &[]);
        let mut delta = choice["delta"].clone();
        let calls = delta.as_object_mut().and_then(|it| it.remove("tool_calls"));
        // Gateways send signed reasoning as lists, a few entries in each event.
        for (name, list) in delta.as_object_mut().into_iter().flatten() {
            let earlier = self.body.get_mut("message").and_then(|it| it.get_mut(name));
            if let (Some(Value::Array(earlier)), Value::Array(more)) = (earlier, &mut *list) {
                earlier.append(more);
                *list = Value::Null;
            }
        }
        if delta.is_object() {
            overlay(&mut self.body["message"], &delta, &CHAT_TEXTS);
        }
        for call in calls.iter().flat_map(items) {
            // Some servers number every call 0, or none. A new id then starts the next.
            let id = call["id"].as_str().filter(|id| !id.is_empty());
            let continues = |known: &Value| {
                known["index"] == call["index"]
                    && id.is_none_or(|id| known["id"].as_str().is_none_or(|it| it == id))
            };
            let known = self.pieces.iter().rfind(|(_, known)| continues(known));
            let at = known.map_or(self.pieces.len() as u64, |(at, _)| *at);
            overlay(self.piece(at), call, &CHAT_TEXTS);
        }
        if choice["finish_reason"]
            .as_str()
            .is_some_and(|it| !it.is_empty())
        {
            self.body["finish_reason"] = choice["finish_reason"].clone();
            self.is_whole = true;
        }
    }

    fn add_responses(&mut self, event: &Value) {
        match event["type"].as_str().unwrap_or_default() {
            "response.output_item.done" => {
                self.pieces
                    .insert(self.pieces.len() as u64, event["item"].clone());
            }
            "response.completed" | "response.incomplete" => {
                overlay(&mut self.body, &event["response"], &[]);
                (self.is_whole, self.is_closed) = (true, true);
            }
            _ => {}
        }
    }

    fn add_gemini(&mut self, event: &Value) {
        let candidate = &event["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            // A part with a signature must go back as it came, so only bare texts are joined.
            let is_bare =
                |part: &Value| part["text"].is_string() && part.get("thoughtSignature").is_none();
            match self.pieces.values_mut().next_back() {
                Some(last)
                    if is_bare(last) && is_bare(part) && last["thought"] == part["thought"] =>
                {
                    overlay(last, part, &["text"]);
                }
                _ => drop(self.pieces.insert(self.pieces.len() as u64, part.clone())),
            }
        }
        overlay(&mut self.body, event, &[]);
        overlay(&mut self.body["candidate"], candidate, &[]);
        self.is_whole |= candidate["finishReason"].is_string()
            || event["promptFeedback"]["blockReason"].is_string();
    }

    fn piece(&mut self, index: u64) -> &mut Value {
        self.pieces.entry(index).or_insert(json!({}))
    }

    pub fn body(self) -> Value {
        let Self {
            format,
            mut body,
            pieces,
            ..
        } = self;
        let mut pieces = Vec::from_iter(pieces.into_values());
        let mut remove_each = |field: &str, then: fn(&mut Value, Value)| {
            for piece in &mut pieces {
                if let Some(value) = piece.as_object_mut().and_then(|it| it.shift_remove(field)) {
                    then(piece, value);
                }
            }
        };
        match format {
            Format::Anthropic => {
                remove_each("partial_json", |block, written| {
                    if written != "" {
                        block["input"] = super::arguments(&written);
                    }
                });
                // The API sends empty texts, and refuses to take them back.
                pieces.retain(|block| block["text"] != "");
                body["content"] = pieces.into();
            }
            Format::Chat => {
                remove_each("index", |_, _| {});
                let mut message = json!({"tool_calls": pieces});
                overlay(&mut message, &body["message"], &[]);
                body["choices"] =
                    json!([{"message": message, "finish_reason": body["finish_reason"]}]);
            }
            Format::Responses if items(&body["output"]).next().is_none() => {
                body["output"] = pieces.into()
            }
            Format::Responses => {}
            Format::Gemini => {
                let mut candidate = json!({});
                overlay(&mut candidate, &body["candidate"], &[]);
                candidate["content"] = json!({"parts": pieces});
                body["candidates"] = json!([candidate]);
            }
        }
        body
    }
}

fn append(text: &mut Value, more: &str) {
    match text {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

/// Lays the fields of `more` over those of `object`. The `texts` grow, and a null or an empty text
/// replaces nothing.
fn overlay(object: &mut Value, more: &Value, texts: &[&str]) {
    let Some(fields) = more.as_object() else {
        return;
    };
    if !object.is_object() {
        *object = json!({});
    }
    for (name, value) in fields {
        match value {
            Value::Null => {}
            Value::Object(_) => overlay(&mut object[name], value, texts),
            Value::String(text) if text.is_empty() && !object[name].is_null() => {}
            Value::String(text) if texts.contains(&name.as_str()) => {
                append(&mut object[name], text)
            }
            _ => object[name] = value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn chat_calls(deltas: &[Value]) -> Value {
        let mut assembly = Assembly::new(Format::Chat);
        for call in deltas {
            assembly
                .add(json!({"choices": [{"delta": {"tool_calls": [call]}}]}))
                .unwrap();
        }
        assembly.body()["choices"][0]["message"]["tool_calls"].clone()
    }

    #[test]
    fn calls_are_told_apart_by_their_index_or_else_by_their_id() {
        let call =
            |id: &str, arguments: &str| json!({"id": id, "function": {"arguments": arguments}});
        let at = |index: u64, mut call: Value| {
            call["index"] = index.into();
            call
        };
        let expected = json!([call("a", "12"), call("b", "34")]);
        let (a, b) = (call("a", "1"), call("b", "3"));
        let (two, four) = (call("", "2"), call("", "4"));
        let interleaved = [
            at(0, a.clone()),
            at(1, b.clone()),
            at(0, two.clone()),
            at(1, four.clone()),
        ];
        assert_eq!(chat_calls(&interleaved), expected);
        let unnumbered = [a, two, b, four];
        assert_eq!(chat_calls(&unnumbered), expected);
        assert_eq!(chat_calls(&unnumbered.map(|it| at(0, it))), expected);
    }

    fn any_event() -> impl Strategy<Value = Value> {
        let words = "type|index|delta|message|usage|choices|tool_calls|function|arguments|content_block|partial_json|\
            input|response|output|item|candidates|candidate|content|parts|text|message_start|message_delta|\
            content_block_start|content_block_delta|response.completed|response.output_item.done";
        let word = || prop::sample::select(Vec::from_iter(words.split('|').map(str::to_owned)));
        let leaf = prop_oneof![
            Just(Value::Null),
            (0..3u8).prop_map(Value::from),
            word().prop_map(Value::from)
        ];
        leaf.prop_recursive(5, 64, 8, move |inner| {
            let word = prop::sample::select(Vec::from_iter(words.split('|').map(str::to_owned)));
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..2).prop_map(Value::from),
                prop::collection::vec((word, inner), 0..12).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn events_of_any_shape_give_an_object(events in prop::collection::vec(any_event(), 0..6)) {
            for format in [Format::Anthropic, Format::Chat, Format::Responses, Format::Gemini] {
                let mut assembly = Assembly::new(format);
                events.iter().for_each(|event| drop(assembly.add(event.clone())));
                prop_assert!(assembly.body().is_object());
            }
        }
    }
}
