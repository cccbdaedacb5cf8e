//! One target's calls: each is taken from its record, or made and then recorded.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::exchange::{FunctionCall, Outcome, Reply, Request, Stop};
use crate::intake::Openings;
use crate::record::{self, Entry, Key, Record};
use crate::{Call, Client, Error, Setup, Toolbox, lock};

#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared>,
    mask: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

struct Shared {
    setup: Setup,
    /// Absent in a replay.
    client: Option<Client>,
    record: Mutex<Record>,
    calls: Mutex<Vec<Call>>,
    openings: Openings,
}

impl Client {
    /// A session that keeps no record.
    pub fn unrecorded(&self) -> Session {
        Session::new(self.setup().clone(), Some(self.clone()), Record::default())
    }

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
        let shared = Shared {
            setup,
            client,
            record: record.into(),
            calls: Mutex::default(),
            openings: Openings::default(),
        };
        Self {
            shared: Arc::new(shared),
            mask: Arc::new(str::to_owned),
        }
    }

    /// The same session, with `mask` applied to whatever a model or its server says, before that
    /// is used or recorded.
    pub fn masking(self, mask: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self {
            mask: Arc::new(mask),
            ..self
        }
    }

    /// Masks every string inside `value`, and says whether any held a secret.
    fn mask_strings<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> bool {
        let mut json = json!(value);
        let (mut pending, mut changed) = (vec![&mut json], false);
        while let Some(part) = pending.pop() {
            match part {
                Value::String(text) => {
                    let masked = (self.mask)(text);
                    changed |= masked != *text;
                    *text = masked;
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        // This fails only if a secret is the very name of a variant, and then there is none to hide.
        changed
            && serde_json::from_value(json)
                .map(|masked| *value = masked)
                .is_ok()
    }

    pub fn setup(&self) -> &Setup {
        &self.shared.setup
    }

    /// Every reply so far, in order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        lock(&self.shared.calls).clone()
    }

    /// The text recorded under `name`, or else `current`, which is then recorded.
    ///
    /// For context that changes between runs, which would otherwise change every request.
    pub fn remember(&self, name: &str, current: String) -> Result<String, Error> {
        let mut record = lock(&self.shared.record);
        if let Some(recorded) = record.context.get(name) {
            return Ok(recorded.clone());
        }
        record.append(Entry::Context {
            name: name.to_owned(),
            text: current.clone(),
        })?;
        Ok(current)
    }

    /// Absent in a replay.
    pub(crate) fn client(&self) -> Option<&Client> {
        self.shared.client.as_ref()
    }

    pub(crate) fn openings(&self) -> &Openings {
        &self.shared.openings
    }

    /// Records `error` as what came of the request `key`, and returns it masked.
    pub(crate) fn record_failure(&self, key: &Key, mut error: Error) -> Error {
        self.mask_strings(&mut error);
        let entry = Entry::Failure {
            key: key.clone(),
            error: error.clone(),
        };
        lock(&self.shared.record)
            .append(entry)
            .err()
            .unwrap_or(error)
    }

    /// The reply to `request`, from the record or else from the model.
    pub(crate) async fn exchange(
        &self,
        key: &Key,
        request: &Request<'_>,
    ) -> Result<(Reply, Call), Error> {
        let (recorded, discarded) = {
            let record = lock(&self.shared.record);
            (
                record.exchanges.get(key).cloned(),
                record.discarded.contains(key),
            )
        };
        let stage = request.conversation.stage;
        let (reply, call) = match (&self.shared.client, recorded) {
            (None, None) => {
                return Err(Error::NotRecorded {
                    stage: stage.to_owned(),
                });
            }
            (None, Some(recorded)) => recorded?,
            (Some(_), Some(Ok(recorded))) if recorded.0.stop == Stop::Done && !discarded => {
                recorded
            }
            (Some(client), _) => return self.pay(client, key, request).await,
        };
        let call = Call {
            reused: true,
            ..call
        };
        lock(&self.shared.calls).push(call.clone());
        Ok((reply, call))
    }

    async fn pay(
        &self,
        client: &Client,
        key: &Key,
        request: &Request<'_>,
    ) -> Result<(Reply, Call), Error> {
        let conversation = request.conversation;
        loop {
            let sent = client.send(request, &self.shared.calls).await;
            let mut sent = sent.map_err(|error| self.record_failure(key, error))?;
            let mut record = lock(&self.shared.record);
            lock(&self.shared.calls).push(sent.call.clone());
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
            let (call, mut reply) = (sent.call.clone(), sent.reply.clone());
            // The provider's own form of the turn is signed, and must go back as it came. One that
            // holds a secret is not recorded, so the reply can be replayed but not resumed from.
            let held_a_secret = self.mask_strings(&mut reply);
            if held_a_secret {
                reply.raw = Value::Null;
                sent.reply = Reply {
                    raw: sent.reply.raw,
                    ..reply.clone()
                };
            }
            record.append(Entry::Reply {
                key: key.clone(),
                prompt,
                call,
                reply,
            })?;
            if held_a_secret {
                record.append(Entry::Discard {
                    keys: vec![key.clone()],
                })?;
            }
            if !sent.ask_again {
                return Ok((sent.reply, sent.call));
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
            && let Some(recorded) = lock(&self.shared.record).functions.get(&key)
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
        lock(&self.shared.record).append(entry)?;
        Ok(outcome)
    }

    pub(crate) fn discard(&self, keys: Vec<Key>) -> Result<(), Error> {
        lock(&self.shared.record).append(Entry::Discard { keys })
    }
}
