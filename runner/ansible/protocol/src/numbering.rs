//! An event's place in its job: its counter, and the lines that its text covers.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::Event;

pub struct Numbering {
    ident: String,
    counter: u64,
    line: usize,
}

impl Numbering {
    pub fn new(ident: String) -> Self {
        Self {
            ident,
            counter: 0,
            line: 0,
        }
    }

    pub fn number<'a>(&'a mut self, event: &'a Event) -> Numbered<'a> {
        let start_line = self.line;
        self.counter += 1;
        self.line += memchr::memchr_iter(b'\n', event.stdout.as_bytes()).count();
        Numbered {
            event,
            counter: self.counter,
            ident: &self.ident,
            start_line,
            end_line: self.line,
        }
    }
}

/// An event as it is stored and streamed.
pub struct Numbered<'a> {
    pub event: &'a Event,
    pub counter: u64,
    ident: &'a str,
    start_line: usize,
    end_line: usize,
}

impl Numbered<'_> {
    pub fn stdout(&self) -> &str {
        self.event.stdout.trim_end_matches(['\r', '\n'])
    }
}

impl Serialize for Numbered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("counter", &self.counter)?;
        map.serialize_entry("stdout", self.stdout())?;
        map.serialize_entry("start_line", &self.start_line)?;
        map.serialize_entry("end_line", &self.end_line)?;
        map.serialize_entry("runner_ident", self.ident)?;
        self.event.serialize_fields(&mut map)?;
        map.end()
    }
}
