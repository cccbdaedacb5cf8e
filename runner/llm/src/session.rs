//! One target's calls: each is taken from its record, or made and then recorded.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::exchange::{FunctionCall, Outcome, Reply, Request, Stop};
use crate::record::{self, Entry, Key, Record};
use crate::{Call, Client, Error, Setup, Toolbox, lock};

#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    setup: Setup,
    /// Absent in a replay.
    client: Option<Client>,
    record: Mutex<Record>,
    calls: Mutex<Vec<Call>>,
}

impl Client {
    /// Records to `path`, and reuses the usable answers that it already holds.
    pub fn resume(&self, path: &Path) -> Result<Session, Error> {
        let record = Record::open(path, self.setup())?;
        Ok(Session::new(
            self.setup().clone(),
            Some(self.clone()),
            record,
        ))
    }
}

impl Session {
    /// Answers only from the record at `path`, failures included, as its last run was set up.
    pub fn replay(path: &Path) -> Result<Self, Error> {
        let record = Record::read(path)?;
        let setup = record.setup.clone().ok_or_else(|| {
            record::failed(format!(
                "{} is not a record that playrunner wrote",
                path.display()
            ))
        })?;
        Ok(Self::new(setup, None, record))
    }

    fn new(setup: Setup, client: Option<Client>, record: Record) -> Self {
        Self(Arc::new(Shared {
            setup,
            client,
            record: record.into(),
            calls: Mutex::default(),
        }))
    }

    pub fn setup(&self) -> &Setup {
        &self.0.setup
    }

    /// Every reply so far, in order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.0.calls).clone()
    }

    /// The text recorded under `name`, or else `current`, which is then recorded.
    ///
    /// For context that changes between runs, which would otherwise change every request.
    pub fn remember(&self, name: &str, current: String) -> Result<String, Error> {
        let mut record = lock(&self.0.record);
        if let Some(recorded) = record.context.get(name) {
            return Ok(recorded.clone());
        }
        record.append(Entry::Context {
            name: name.to_owned(),
            text: current.clone(),
        })?;
        Ok(current)
    }

    /// The reply to `request`, and the model that gave it.
    pub(crate) async fn exchange(
        &self,
        key: &Key,
        request: &Request<'_>,
    ) -> Result<(Reply, String), Error> {
        let (recorded, discarded) = {
            let record = lock(&self.0.record);
            (
                record.exchanges.get(key).cloned(),
                record.discarded.contains(key),
            )
        };
        let stage = request.conversation.stage;
        let (reply, call) = match (&self.0.client, recorded) {
            (None, None) => {
                return Err(Error::NotRecorded {
                    stage: stage.name().to_owned(),
                });
            }
            (None, Some(recorded)) => recorded?,
            (Some(_), Some(Ok(recorded))) if recorded.0.stop == Stop::Done && !discarded => {
                recorded
            }
            (Some(client), _) => return self.pay(client, key, request).await,
        };
        let model = call.model.clone();
        lock(&self.0.calls).push(Call {
            reused: true,
            ..call
        });
        Ok((reply, model))
    }

    async fn pay(
        &self,
        client: &Client,
        key: &Key,
        request: &Request<'_>,
    ) -> Result<(Reply, String), Error> {
        let conversation = request.conversation;
        loop {
            let sent = client.send(request).await;
            let mut record = lock(&self.0.record);
            let sent = match sent {
                Ok(sent) => sent,
                Err(error) => {
                    record.append(Entry::Failure {
                        key: key.clone(),
                        error: error.clone(),
                    })?;
                    return Err(error);
                }
            };
            lock(&self.0.calls).push(sent.call.clone());
            let functions = json!(conversation.functions).to_string();
            let prompt = [
                &functions,
                conversation.system,
                conversation.prefix,
                request.opening,
            ]
            .into_iter()
            .map(|text| record.intern(text))
            .collect::<Result<_, _>>()?;
            let (call, reply) = (sent.call.clone(), sent.reply.clone());
            record.append(Entry::Reply {
                key: key.clone(),
                prompt,
                call,
                reply,
            })?;
            if !sent.ask_again {
                return Ok((sent.reply, sent.call.model));
            }
        }
    }

    /// The result of `call`: the recorded one, or else the toolbox's.
    pub(crate) async fn run(
        &self,
        key: Key,
        call: &FunctionCall,
        toolbox: &dyn Toolbox,
        timeout: Duration,
    ) -> Result<Outcome, Error> {
        if !toolbox.has_effects()
            && let Some(recorded) = lock(&self.0.record).functions.get(&key)
        {
            return Ok(recorded.clone());
        }
        let running = tokio::time::timeout(timeout, toolbox.call(&call.name, &call.arguments));
        let outcome = match running.await {
            // Some APIs refuse an empty result.
            Ok(Ok(text)) if text.trim().is_empty() => Outcome {
                text: "(no output)".to_owned(),
                failed: false,
            },
            Ok(Ok(text)) => Outcome {
                text,
                failed: false,
            },
            Ok(Err(text)) => Outcome::failure(text),
            Err(_) => Outcome::failure(format!("No result came within {timeout:?}.")),
        };
        let entry = Entry::Function {
            key,
            name: call.name.clone(),
            outcome: outcome.clone(),
        };
        lock(&self.0.record).append(entry)?;
        Ok(outcome)
    }

    pub(crate) fn discard(&self, keys: Vec<Key>) -> Result<(), Error> {
        lock(&self.0.record).append(Entry::Discard { keys })
    }
}
