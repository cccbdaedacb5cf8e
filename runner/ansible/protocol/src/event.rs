//! A job event as Ansible or a review makes it, before the runner numbers it.

use std::collections::BTreeMap;
use std::io;

use serde::de::DeserializeOwned;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::json;

/// Whatever consumes a job's events. An error ends the job.
pub trait Sink: Send {
    fn emit(&mut self, event: Event) -> io::Result<()>;

    /// No event is ready, so whatever was buffered should be shown now.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut(Event) + Send> Sink for F {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        self(event);
        Ok(())
    }
}

macro_rules! kinds {
    ($($variant:ident = $name:literal,)*) => {
        /// An event's `event` field.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($variant,)*
            Other(String),
        }

        impl Kind {
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name,
                }
            }
        }

        impl From<&str> for Kind {
            fn from(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Other(name.to_owned()),
                }
            }
        }
    };
}

kinds! {
    PlaybookStart = "playbook_on_start",
    NoHostsMatched = "playbook_on_no_hosts_matched",
    NoHostsRemaining = "playbook_on_no_hosts_remaining",
    PlayStart = "playbook_on_play_start",
    TaskStart = "playbook_on_task_start",
    Include = "playbook_on_include",
    Notify = "playbook_on_notify",
    VarsPrompt = "playbook_on_vars_prompt",
    Stats = "playbook_on_stats",
    HostStart = "runner_on_start",
    Ok = "runner_on_ok",
    Failed = "runner_on_failed",
    Skipped = "runner_on_skipped",
    Unreachable = "runner_on_unreachable",
    ItemOk = "runner_item_on_ok",
    ItemFailed = "runner_item_on_failed",
    ItemSkipped = "runner_item_on_skipped",
    Retry = "runner_retry",
    AsyncPoll = "runner_on_async_poll",
    AsyncOk = "runner_on_async_ok",
    AsyncFailed = "runner_on_async_failed",
    FileDiff = "runner_on_file_diff",
    Verbose = "verbose",
    Debug = "debug",
    Warning = "warning",
    Deprecated = "deprecated",
    SystemWarning = "system_warning",
    Error = "error",
}

/// An event's `event_data`. It stays JSON text, since most events are only passed on.
#[derive(Clone, Debug, Serialize)]
pub struct Data(Box<RawValue>);

impl Data {
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        json::parse(self.0.get().as_bytes())
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self(raw(&value))
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub kind: Kind,
    pub uuid: String,
    pub parent_uuid: Option<String>,
    /// As [`timestamp`] writes it.
    pub created: String,
    /// Absent from a line of plain output.
    pub data: Option<Data>,
    /// The text for people, with its line endings and colour.
    pub stdout: String,
    /// Further top-level fields, such as `pid`, `verbosity` and `job_id`.
    fields: Fields,
}

pub(crate) type Fields = BTreeMap<String, Box<RawValue>>;

/// Fields that a job may not set: the runner sets them, or a receiver would mistake an event that
/// has them for another kind of message.
const RESERVED: [&str; 8] = [
    "counter",
    "stdout",
    "start_line",
    "end_line",
    "runner_ident",
    "status",
    "zipfile",
    "eof",
];

impl Event {
    /// An event of this process, made now. `data` is an object, and gains the `uuid`.
    pub fn new(kind: Kind, uuid: String, parent_uuid: Option<String>, mut data: Value) -> Self {
        if let Some(data) = data.as_object_mut() {
            data.entry("uuid").or_insert_with(|| uuid.as_str().into());
        }
        Self {
            kind,
            uuid,
            parent_uuid,
            created: timestamp(),
            data: Some(data.into()),
            stdout: String::new(),
            fields: Fields::from([("pid".to_owned(), raw(&std::process::id().into()))]),
        }
    }

    /// One line of output that belongs to no other event.
    pub fn verbose(line: impl Into<String>) -> Self {
        Self::from_fields(Fields::new()).with_stdout(line)
    }

    pub fn with_stdout(mut self, text: impl Into<String>) -> Self {
        self.stdout = text.into();
        self
    }

    /// Sets a top-level field, such as `job_id`.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        if !RESERVED.contains(&name) {
            self.fields.insert(name.to_owned(), raw(&value.into()));
        }
    }

    /// `event_data`, parsed. Empty if there is none.
    pub fn data(&self) -> Map<String, Value> {
        let parsed = self.data.as_ref().and_then(|data| data.parse().ok());
        parsed.unwrap_or_default()
    }

    /// Reads an event's JSON form, with or without the runner's numbering.
    pub fn from_json(text: &[u8]) -> serde_json::Result<Self> {
        json::parse(text).map(Self::from_fields)
    }

    pub(crate) fn from_fields(mut fields: Fields) -> Self {
        let mut text = |name| json::parse::<String>(fields.remove(name)?.get().as_bytes()).ok();
        let mut event = Self {
            kind: text("event").map_or(Kind::Verbose, |name| name.as_str().into()),
            uuid: text("uuid").unwrap_or_else(new_uuid),
            parent_uuid: text("parent_uuid"),
            created: text("created").unwrap_or_else(timestamp),
            stdout: text("stdout").unwrap_or_default(),
            data: fields.remove("event_data").map(Data),
            fields,
        };
        event
            .fields
            .retain(|name, _| !RESERVED.contains(&name.as_str()));
        event
    }

    /// Every field but `stdout`.
    pub(crate) fn serialize_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry("event", self.kind.name())?;
        map.serialize_entry("uuid", &self.uuid)?;
        if let Some(parent) = &self.parent_uuid {
            map.serialize_entry("parent_uuid", parent)?;
        }
        map.serialize_entry("created", &self.created)?;
        for (name, value) in &self.fields {
            map.serialize_entry(name, value)?;
        }
        if let Some(data) = &self.data {
            map.serialize_entry("event_data", data)?;
        }
        Ok(())
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.serialize_fields(&mut map)?;
        map.serialize_entry("stdout", &self.stdout)?;
        map.end()
    }
}

fn raw(value: &Value) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("a JSON value serialises")
}

pub fn new_uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Now, in ISO 8601 with microseconds and `+00:00`.
pub fn timestamp() -> String {
    let now = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now());
    format!("{now:.6}+00:00")
}
