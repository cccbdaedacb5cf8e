//! A real conversation with no code in it, to show what an endpoint accepts.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::Client;
use crate::{Budget, Conversation, Error, Feature, Function, Prices, Toolbox, Totals};

struct Lookup;

#[async_trait]
impl Toolbox for Lookup {
    async fn call(&self, _: &str, _: &Value) -> Result<String, String> {
        Ok("The word is: heron".to_owned())
    }
}

impl Client {
    /// Has `model` call a function and give a structured answer, and says how that went.
    pub async fn probe(&self, model: &str) -> Result<String, Error> {
        let function = |name: &str, description: &str, properties: Value, required: &[&str]| {
            Function {
                name: name.to_owned(),
                description: description.to_owned(),
                parameters: json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
            }
        };
        let words = json!({"findings": {"type": "array", "items": {"type": "string"}}});
        let conversation = Conversation {
            stage: "review",
            model,
            system: "This is a connection test.",
            prefix: "Nothing is to be reviewed.",
            instruction: "Call `read_word`, and then report the word that it gives.",
            functions: &[
                function("read_word", "Gives a word.", json!({}), &[]),
                function(
                    "report_findings",
                    "Reports the words that you found.",
                    words,
                    &["findings"],
                ),
            ],
            answer: "report_findings",
            budget: Budget {
                turns: 1,
                tool_calls: 2,
                tool_timeout: Duration::from_secs(1),
            },
        };
        let session = self.unrecorded();
        let is_list = |answer: Value| {
            answer["findings"]
                .as_array()
                .map(drop)
                .ok_or_else(|| "`findings` must be a list".to_owned())
        };
        let answer = session.converse(&conversation, &Lookup, is_list).await?;
        let Totals {
            usage, cost_usd, ..
        } = Totals::of(&session.calls());
        let streams = self.with_profile(model, |profile| profile.accepts(Feature::Streaming));
        let mut facts = vec![
            format!("{} answered at {}", answer.model, self.destination()),
            "it gave a valid structured answer".to_owned(),
            if answer.tool_uses.is_empty() {
                "it did not call the function that it was asked to"
            } else {
                "it called a function"
            }
            .to_owned(),
        ];
        if streams && matches!(self.0.config.route, crate::Route::Http(_)) {
            facts.push("it accepted a request to stream".to_owned());
        }
        facts.push(match usage.thinking_tokens {
            0 => "it reported no tokens of reasoning for this small task".to_owned(),
            tokens => format!("it reasoned for {tokens} tokens"),
        });
        facts.push(match cost_usd {
            Some(cost) => format!("the test cost ${cost:.4} (built-in prices are of {})", Prices::date()),
            None => "its cost is unknown, for want of a price in `agent_pricing` or of a count of tokens".to_owned(),
        });
        facts.extend(
            self.notices()
                .into_iter()
                .filter(|it| it.starts_with(model)),
        );
        Ok(facts.join("\n"))
    }
}
