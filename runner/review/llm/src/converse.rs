//! The tool loop.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::error::excerpt;
use crate::exchange::{Demand, FunctionCall, Outcome, Request, Turn, json_object};
use crate::record::Key;
use crate::{Answer, AnswerMode, Budget, Conversation, Error, Session, ToolUse, Toolbox};

impl Session {
    /// Lets the model call functions within its budget, until it gives an answer that `validate`
    /// accepts. A complaint from `validate` goes back to the model for another attempt.
    pub async fn converse<T>(
        &self,
        conversation: &Conversation<'_>,
        toolbox: &dyn Toolbox,
        validate: impl Fn(Value) -> Result<T, String> + Sync,
    ) -> Result<Answer<T>, Error> {
        let answer = conversation.answer;
        let answer_now = format!("Answer now, with `{answer}`. No other function is available.");
        let mut left = conversation.budget;
        let mut demand = if is_spent(&left) {
            Demand::Answer
        } else {
            Demand::Free
        };
        let opening = match demand {
            Demand::Free => format!(
                "{}\n\nYou have {} turn(s) and {} call(s) in all for other functions; several \
                 calls may share a turn. Finish by calling `{answer}`, alone in its turn.",
                conversation.instruction, left.turns, left.tool_calls
            ),
            _ => format!("{}\n\n{answer_now}", conversation.instruction),
        };
        let mut key = Key::opening(self.setup(), conversation, &opening);
        let (mut history, mut tool_uses, mut failed_keys) = (Vec::new(), Vec::new(), Vec::new());
        let (mut budget_spent, mut last_size, mut failed_ways) = (false, None, Vec::new());
        loop {
            let request = Request {
                conversation,
                opening: &opening,
                history: &history,
                demand,
                failed_ways: &failed_ways,
            };
            let (reply, call) = self.exchange_whole(&key, &request, &mut last_size).await?;
            let model = call.model;
            reply.check(&model)?;

            let written = Vec::from_iter(reply.written_call(conversation.functions));
            let calls = if written.is_empty() {
                &reply.calls
            } else {
                &written
            };
            let looks_up = calls.iter().any(|call| call.name != answer);
            let (results, note) = if demand == Demand::Free && looks_up {
                // An answer beside other calls is not final, but `validate` may keep what it says.
                let _ = offered_answer(&reply.text, calls, conversation)
                    .map(|early| early.and_then(&validate));
                let results = self
                    .look_up(&key, calls, answer, toolbox, &mut left, &mut tool_uses)
                    .await?;
                budget_spent = is_spent(&left);
                if budget_spent {
                    demand = Demand::Answer;
                }
                let note = budget_spent.then(|| format!("Your budget is spent. {answer_now}"));
                match (&written[..], &results[..]) {
                    // The server knows of no call, so it would refuse a result.
                    ([call], [result]) => {
                        let said = format!(
                            "`{}` returned:\n{}\n\n{}",
                            call.name,
                            json!(result.labelled()),
                            note.unwrap_or_default()
                        );
                        (Vec::new(), Some(said))
                    }
                    _ => (results, note),
                }
            } else {
                let offered = offered_answer(&reply.text, calls, conversation);
                let (gave_none, was_readable) = (offered.is_none(), matches!(offered, Some(Ok(_))));
                let verdict = offered.unwrap_or_else(|| Err(format!("`{answer}` was not called")));
                let complaint = match verdict.and_then(&validate) {
                    Ok(value) => {
                        if let (Some(client), Some(mode), [_, ..]) =
                            (self.client(), reply.asked_by, &failed_ways[..])
                        {
                            client.keep_asking_by(conversation.model, mode);
                        }
                        return Ok(Answer {
                            value,
                            model,
                            budget_spent,
                            tool_uses,
                        });
                    }
                    Err(complaint) => complaint,
                };
                // Prose in a free turn is a model's way of saying that it has seen enough.
                if !(gave_none && demand == Demand::Free) {
                    failed_keys.push(key.clone());
                    // A model can mend a wrong field when told. Any other failure may be the server's.
                    if !was_readable || failed_keys.len() > 1 {
                        // A free turn offers the functions, so both ways of calling one have failed.
                        let by_call = [AnswerMode::Auto, AnswerMode::Forced];
                        failed_ways
                            .extend(reply.asked_by.map_or(by_call.to_vec(), |way| vec![way]));
                    }
                }
                let attempts = self.setup().attempts;
                if failed_keys.len() >= attempts.max(1) as usize {
                    self.discard(failed_keys)?;
                    return Err(Error::Invalid {
                        model,
                        attempts,
                        complaint: excerpt(&complaint),
                    });
                }
                let again = format!("Not accepted: {complaint}. Give the whole answer again.");
                let results = vec![Outcome::failure(&again); reply.calls.len()];
                if gave_none {
                    demand = if demand == Demand::Free {
                        Demand::Answer
                    } else {
                        Demand::Insist
                    };
                    (results, Some(answer_now.clone()))
                } else {
                    (results, reply.calls.is_empty().then_some(again))
                }
            };
            key = key.then(&(&reply.text, &reply.calls, &results, &note, demand));
            history.push(Turn {
                reply,
                results,
                note,
            });
        }
    }

    /// Spends a turn on `calls`. Those beyond the budget are turned down, and none fails the loop.
    async fn look_up(
        &self,
        key: &Key,
        calls: &[FunctionCall],
        answer: &str,
        toolbox: &dyn Toolbox,
        left: &mut Budget,
        tool_uses: &mut Vec<ToolUse>,
    ) -> Result<Vec<Outcome>, Error> {
        left.turns -= 1;
        let timeout = left.tool_timeout;
        let mut pending = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            let turned_down = if call.name == answer {
                Some("Not recorded. Read the other results, then give the whole answer alone.")
            } else if !call.arguments.is_object() {
                Some("The arguments are not a JSON object.")
            } else if left.tool_calls == 0 {
                Some("Not run: no calls are left.")
            } else {
                left.tool_calls -= 1;
                None
            };
            pending.push(async move {
                if let Some(reason) = turned_down {
                    return Ok((Outcome::failure(reason), None));
                }
                let outcome = self
                    .run(key.then(&(index, call)), call, toolbox, timeout)
                    .await?;
                let tool_use = ToolUse {
                    name: call.name.clone(),
                    arguments: call.arguments.clone(),
                    output: outcome.text.clone(),
                    failed: outcome.failed,
                };
                Ok::<_, Error>((outcome, Some(tool_use)))
            });
        }
        let mut finished = Vec::new();
        if toolbox.has_effects() {
            for call in pending {
                finished.push(call.await);
            }
        } else {
            finished = join_all(pending).await;
        }
        let mut results = Vec::new();
        for call in finished {
            let (outcome, tool_use) = call?;
            results.push(outcome);
            tool_uses.extend(tool_use);
        }
        Ok(results)
    }
}

fn is_spent(budget: &Budget) -> bool {
    budget.turns == 0 || budget.tool_calls == 0
}

/// The answer in a reply or what is wrong with its form; nothing if it attempts none.
fn offered_answer(
    text: &str,
    calls: &[FunctionCall],
    conversation: &Conversation,
) -> Option<Result<Value, String>> {
    let name = conversation.answer;
    let schema = conversation.answer_schema();
    if calls.is_empty() {
        return json_object(text).map(|value| Ok(decode_nested(value, schema)));
    }
    let calls = calls.iter().filter(|call| call.name == name);
    let answers = calls.map(|call| match &call.arguments {
        arguments @ Value::Object(_) => Ok(decode_nested(arguments.clone(), schema)),
        _ => Err("the arguments are not a JSON object".to_owned()),
    });
    answers.reduce(|one, other| {
        joined(one?, other?).ok_or_else(|| format!("`{name}` must be called only once"))
    })
}

/// Two answers as one, if they hold nothing but the same lists. Some models make a call for each
/// item, and taking one call would lose what the others hold.
fn joined(mut one: Value, mut other: Value) -> Option<Value> {
    let (fields, more) = (one.as_object_mut()?, other.as_object_mut()?);
    for (name, list) in fields {
        list.as_array_mut()?
            .append(more.remove(name)?.as_array_mut()?);
    }
    more.is_empty().then_some(one)
}

/// Models sometimes send a list or an object as a string that holds its JSON.
fn decode_nested(mut answer: Value, schema: &Value) -> Value {
    for (name, value) in answer.as_object_mut().into_iter().flatten() {
        if matches!(
            schema["properties"][name]["type"].as_str(),
            Some("array" | "object")
        ) && let Some(decoded) = value.as_str().and_then(crate::json::unambiguous)
        {
            *value = decoded;
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::time::Duration;

    use super::*;
    use crate::{Agent, AgentKind, Client, Config, Function, Limits, Models, Route, Setup};

    /// Calls three functions at once, and answers when it has their results.
    const MODEL: &str = r#"#!/bin/sh
        calls='{"calls": [{"name": "slow", "arguments": {}}, {"name": "quick", "arguments": {}},
            {"name": "stuck", "arguments": {}}]}'
        if grep -q '^Results'; then calls='{"done": true}'; fi
        echo "{\"is_error\": false, \"structured_output\": $calls}""#;

    struct Tools {
        has_effects: bool,
        finished: Mutex<Vec<String>>,
    }

    #[async_trait::async_trait]
    impl Toolbox for Tools {
        async fn call(&self, name: &str, _: &Value) -> Result<String, String> {
            match name {
                "slow" => tokio::task::yield_now().await,
                "stuck" => std::future::pending().await,
                _ => {}
            }
            self.finished.lock().unwrap().push(name.to_owned());
            Ok(name.to_owned())
        }

        fn has_effects(&self) -> bool {
            self.has_effects
        }
    }

    fn client(program: std::path::PathBuf) -> Client {
        playrunner_files::write_atomic(&program, MODEL, 0o700).unwrap();
        let (lens, explore, verify) = Default::default();
        let agent = Agent {
            kind: AgentKind::Claude,
            program,
            environment: Vec::new(),
            credentials: Vec::new(),
        };
        Client::new(Config {
            route: Route::Agent(agent),
            setup: Setup {
                family: String::new(),
                route: String::new(),
                models: Models {
                    lens,
                    explore,
                    verify,
                },
                attempts: 1,
                tuning: Default::default(),
                profiles: Default::default(),
            },
            prices: Default::default(),
            limits: Limits {
                concurrency: 1,
                retries: 0,
                patience: Duration::ZERO,
                timeout: Duration::from_secs(120),
                max_cost_usd: None,
            },
        })
    }

    #[test]
    fn only_answers_that_are_the_same_lists_are_joined() {
        let both = joined(json!({"a": [1]}), json!({"a": [2]}));
        assert_eq!(both, Some(json!({"a": [1, 2]})));
        for other in [json!({}), json!({"a": 2}), json!({"a": [], "b": []})] {
            assert_eq!(joined(json!({"a": [1]}), other), None);
        }
    }

    #[tokio::test]
    async fn functions_with_effects_run_in_order_and_again_while_others_come_from_the_record() {
        let directory = tempfile::tempdir().unwrap();
        let client = client(directory.path().join("model"));
        let answer = Function {
            name: "finish".to_owned(),
            description: String::new(),
            parameters: json!({}),
        };
        let conversation = Conversation {
            stage: "fix",
            model: "any",
            system: "",
            prefix: "",
            instruction: "",
            functions: &[answer],
            answer: "finish",
            budget: Budget {
                turns: 1,
                tool_calls: 9,
                tool_timeout: Duration::from_millis(50),
            },
        };
        for (has_effects, runs, reused) in [
            (false, &["quick", "slow"][..], false),
            (false, &[], true),
            (true, &["slow", "quick"], true),
        ] {
            let session = client
                .resume(&directory.path().join("calls.jsonl"))
                .unwrap();
            let tools = Tools {
                has_effects,
                finished: Mutex::default(),
            };
            let answer = session.converse(&conversation, &tools, Ok).await.unwrap();
            assert_eq!(
                (answer.value, answer.budget_spent),
                (json!({"done": true}), true)
            );
            let failed: Vec<_> = answer
                .tool_uses
                .iter()
                .map(|tool_use| tool_use.failed)
                .collect();
            assert_eq!(failed, [false, false, true]);
            assert_eq!(*tools.finished.lock().unwrap(), runs);
            assert!(session.calls().iter().all(|call| call.reused == reused));
        }
    }
}
