//! The record of a target's model calls: JSON lines, only ever appended.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;
use playrunner_files::sha256_hex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::exchange::{Outcome, Reply};
use crate::{Call, Conversation, Error, Setup};

const VERSION: u64 = 1;

/// Names content. A request's key covers the whole conversation up to it, but not how the answer
/// was asked for, which may adapt to the server in the middle of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(String);

impl Key {
    pub fn of(text: &str) -> Self {
        let mut digest = sha256_hex(text);
        digest.truncate(32);
        Self(digest)
    }

    pub fn opening(setup: &Setup, conversation: &Conversation, opening: &str) -> Self {
        let Conversation {
            stage,
            model,
            system,
            prefix,
            functions,
            answer,
            ..
        } = conversation;
        let texts = [system, prefix, opening].map(Self::of);
        Self(setup.identity()).then(&(stage, model, texts, functions, answer))
    }

    pub fn then(&self, more: &impl Serialize) -> Self {
        Self::of(&json!([self, more]).to_string())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Entry {
    /// Starts each run.
    Setup {
        version: u64,
        setup: Setup,
    },
    /// Part of a prompt, stored once however many requests hold it.
    Text {
        key: Key,
        text: String,
    },
    /// Context that the caller keeps between runs.
    Context {
        name: String,
        text: String,
    },
    /// `prompt` names the texts that open the conversation.
    Reply {
        key: Key,
        prompt: Vec<Key>,
        call: Call,
        reply: Reply,
    },
    Failure {
        key: Key,
        error: Error,
    },
    Function {
        key: Key,
        name: String,
        outcome: Outcome,
    },
    /// Replies that led nowhere. A resumed run asks again.
    Discard {
        keys: Vec<Key>,
    },
}

/// The latest entry for each key.
#[derive(Default)]
pub(crate) struct Record {
    pub setup: Option<Setup>,
    pub context: HashMap<String, String>,
    pub exchanges: HashMap<Key, Result<(Reply, Call), Error>>,
    pub functions: HashMap<Key, Outcome>,
    pub discarded: HashSet<Key>,
    texts: HashSet<Key>,
    /// Absent in a replay, which writes nothing.
    file: Option<fs_err::File>,
}

pub(crate) fn failed(cause: impl ToString) -> Error {
    Error::Record {
        detail: cause.to_string(),
    }
}

impl Record {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&fs_err::read(path).map_err(failed)?, path)
    }

    /// Reads what `path` holds, if anything, and begins a run in it.
    pub fn open(path: &Path, setup: &Setup) -> Result<Self, Error> {
        if let Some(directory) = path.parent() {
            fs_err::create_dir_all(directory).map_err(failed)?;
        }
        let mut options = fs_err::OpenOptions::new();
        options
            .create(true)
            .append(true)
            .mode(playrunner_files::PRIVATE);
        let mut file = options.open(path).map_err(failed)?;
        let bytes = fs_err::read(path).map_err(failed)?;
        let mut record = Self::parse(&bytes, path)?;
        if bytes.last().is_some_and(|byte| *byte != b'\n') {
            file.write_all(b"\n").map_err(failed)?;
        }
        record.file = Some(file);
        record.append(Entry::Setup {
            version: VERSION,
            setup: setup.clone(),
        })?;
        Ok(record)
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let (mut record, path) = (Self::default(), path.display());
        let mut lines = (1..).zip(bytes.split(|byte| *byte == b'\n')).peekable();
        while let Some((number, line)) = lines.next() {
            let version = |line| {
                serde_json::from_slice(line)
                    .ok()
                    .map(|it: Versioned| it.version)
            };
            let entry = serde_json::from_slice(line);
            if matches!(entry, Ok(Entry::Setup { .. }) | Err(_)) && version(line) > Some(VERSION) {
                return Err(failed(format!(
                    "a newer playrunner wrote {path}; upgrade to read it"
                )));
            }
            // A crash tears the last line of its run, and that call is simply made again.
            let mut ends_a_run = || lines.peek().is_none_or(|(_, next)| version(next).is_some());
            match entry {
                Ok(entry) => record.index(entry),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) if !error.is_data() && ends_a_run() => {}
                Err(_) => {
                    return Err(failed(format!(
                        "{path}, line {number}, is damaged. Restore the file, or delete it to \
                         review afresh"
                    )));
                }
            }
        }
        Ok(record)
    }

    pub fn append(&mut self, entry: Entry) -> Result<(), Error> {
        if let Some(file) = &mut self.file {
            let line = serde_json::to_string(&entry).map_err(failed)? + "\n";
            file.write_all(line.as_bytes()).map_err(failed)?;
        }
        self.index(entry);
        Ok(())
    }

    /// Stores `text` unless it is there already.
    pub fn intern(&mut self, text: &str) -> Result<Key, Error> {
        let key = Key::of(text);
        if !self.texts.contains(&key) {
            self.append(Entry::Text {
                key: key.clone(),
                text: text.to_owned(),
            })?;
        }
        Ok(key)
    }

    fn index(&mut self, entry: Entry) {
        match entry {
            Entry::Setup { setup, .. } => self.setup = Some(setup),
            Entry::Text { key, .. } => drop(self.texts.insert(key)),
            Entry::Context { name, text } => drop(self.context.insert(name, text)),
            Entry::Reply {
                key, call, reply, ..
            } => {
                self.discarded.remove(&key);
                self.exchanges.insert(key, Ok((reply, call)));
            }
            Entry::Failure { key, error } => drop(self.exchanges.insert(key, Err(error))),
            Entry::Function { key, outcome, .. } => drop(self.functions.insert(key, outcome)),
            Entry::Discard { keys } => self.discarded.extend(keys),
        }
    }
}
