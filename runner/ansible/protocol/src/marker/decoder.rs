//! Turns a job's output into events, looking at each byte once.

use std::io;
use std::mem;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{ERASE_LINE, is_event_id, partial_path};
use crate::event::Fields;
use crate::{Event, Sink, json, new_uuid};

const ESCAPE: u8 = 0x1b;
const RECENT: usize = 4096;

/// How much of a marker the held bytes are.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Text,
    /// This many bytes of the opening `ESC[K`.
    Opening(usize),
    /// Between pieces, or inside one.
    Body,
    Escape,
    Bracket,
    Length,
}

pub struct Decoder {
    partials: Option<PathBuf>,
    state: State,
    /// Bytes that may yet turn out to be a marker.
    held: Vec<u8>,
    /// The base64 among them.
    payload: Vec<u8>,
    /// Where the held bytes' last escape sequence begins.
    escape: usize,
    /// Whether base64 has been read since the last piece ended.
    in_piece: bool,
    text: Vec<u8>,
    recent: Vec<u8>,
    open: Option<Event>,
}

impl Decoder {
    /// `partials` is the `job_events` directory, where a producer may leave partial files.
    pub fn new(partials: Option<PathBuf>) -> Self {
        Self {
            partials,
            state: State::Text,
            held: Vec::new(),
            payload: Vec::new(),
            escape: 0,
            in_piece: false,
            text: Vec::new(),
            recent: Vec::new(),
            open: None,
        }
    }

    /// Reads more output, which may end anywhere.
    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut dyn Sink) -> io::Result<()> {
        while !bytes.is_empty() {
            let used = self.step(bytes, sink)?;
            bytes = &bytes[used..];
        }
        Ok(())
    }

    /// The output has ended.
    pub fn finish(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        // A long payload that was cut short is of no use as text, and may hold a task's result.
        if self.payload.len() < super::PIECE {
            self.text.append(&mut self.held);
        }
        self.close(sink)
    }

    /// The end of the text since the last call, without markers, which is where a prompt shows.
    pub fn take_recent(&mut self) -> Vec<u8> {
        mem::take(&mut self.recent)
    }

    fn step(&mut self, bytes: &[u8], sink: &mut dyn Sink) -> io::Result<usize> {
        let byte = bytes[0];
        self.state = match (self.state, byte) {
            (State::Text, ESCAPE) => State::Opening(1),
            (State::Text, _) => {
                let length = memchr::memchr(ESCAPE, bytes).unwrap_or(bytes.len());
                self.add_text(&bytes[..length], sink)?;
                return Ok(length);
            }
            (State::Opening(1), b'[') => State::Opening(2),
            (State::Opening(2), b'K') => State::Body,
            (State::Body, _) if is_base64(byte) => {
                let length = bytes.iter().take_while(|byte| is_base64(**byte)).count();
                self.held.extend_from_slice(&bytes[..length]);
                self.payload.extend_from_slice(&bytes[..length]);
                self.in_piece = true;
                return Ok(length);
            }
            (State::Body, ESCAPE) => {
                self.escape = self.held.len();
                State::Escape
            }
            (State::Escape, b'[') => State::Bracket,
            (State::Bracket | State::Length, b'0'..=b'9') if self.in_piece => State::Length,
            (State::Length, b'D') => {
                self.in_piece = false;
                State::Body
            }
            (State::Bracket, b'K') if !self.in_piece && !self.payload.is_empty() => {
                self.end_marker(sink)?;
                return Ok(1);
            }
            (State::Bracket, b'K') => {
                // No marker so far, but this sequence may open one.
                self.release(self.escape);
                State::Body
            }
            _ => {
                self.release(self.held.len());
                self.state = State::Text;
                return Ok(0);
            }
        };
        self.held.push(byte);
        Ok(1)
    }

    /// Takes the first `length` held bytes as text. They hold no line ending.
    fn release(&mut self, length: usize) {
        remember(&mut self.recent, &self.held[..length]);
        self.text.extend(self.held.drain(..length));
        debug_assert!(ERASE_LINE.starts_with(&self.held));
        self.payload.clear();
        self.in_piece = false;
    }

    fn add_text(&mut self, mut bytes: &[u8], sink: &mut dyn Sink) -> io::Result<()> {
        remember(&mut self.recent, bytes);
        while self.open.is_none()
            && let Some(end) = memchr::memchr(b'\n', bytes)
        {
            self.text.extend_from_slice(&bytes[..=end]);
            bytes = &bytes[end + 1..];
            self.close(sink)?;
        }
        self.text.extend_from_slice(bytes);
        Ok(())
    }

    fn end_marker(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        self.close(sink)?;
        self.held.clear();
        self.state = State::Text;
        let decoded = STANDARD.decode(&self.payload).unwrap_or_default();
        self.payload.clear();
        let mut fields: Fields = json::parse(&decoded).unwrap_or_default();
        let uuid = fields.get("uuid");
        if let Some(uuid) = uuid.and_then(|raw| serde_json::from_str::<String>(raw.get()).ok()) {
            // Our own callback sends whole events, which saves four system calls each.
            if !fields.contains_key("event") {
                fields.extend(self.take_partial(&uuid).unwrap_or_default());
            }
            let event = self.open.insert(Event::from_fields(fields));
            // The id becomes a file's name. A bad one is replaced, since odd output must not fail
            // the job.
            if !is_event_id(&event.uuid) {
                event.uuid = new_uuid();
            }
        }
        Ok(())
    }

    fn take_partial(&self, uuid: &str) -> Option<Fields> {
        let path = partial_path(self.partials.as_ref()?, uuid)?;
        let content = std::fs::read(&path).ok()?;
        // A file that cannot be removed does no harm.
        let _ = std::fs::remove_file(&path);
        json::parse(&content).ok()
    }

    fn close(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        let text = String::from_utf8(mem::take(&mut self.text))
            .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
        match self.open.take() {
            Some(event) => sink.emit(event.with_stdout(text)),
            None if text.is_empty() => Ok(()),
            None => sink.emit(Event::verbose(text)),
        }
    }
}

fn remember(recent: &mut Vec<u8>, bytes: &[u8]) {
    if recent.len() > 2 * RECENT {
        recent.drain(..recent.len() - RECENT);
    }
    recent.extend_from_slice(bytes);
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::Kind;
    use crate::marker::{Encoder, marker};

    fn decode(partials: Option<PathBuf>, bytes: &[u8], read_size: usize) -> Vec<Event> {
        let mut events = Vec::new();
        let mut sink = |event| events.push(event);
        let mut decoder = Decoder::new(partials);
        for read in bytes.chunks(read_size) {
            decoder.feed(read, &mut sink).unwrap();
        }
        decoder.finish(&mut sink).unwrap();
        events
    }

    #[test]
    fn an_encoded_event_comes_back_and_its_text_cannot_forge_another() {
        let artifacts = tempfile::tempdir().unwrap();
        let forged = String::from_utf8(marker(r#"{"uuid":"x","event":"error"}"#)).unwrap();
        let event = Event::new(Kind::Ok, "u".into(), Some("p".into()), json!({"host": "h"}));
        let mut output = Vec::new();
        let mut encoder = Encoder::new(&mut output, artifacts.path()).unwrap();
        encoder.emit(event.with_stdout(forged)).unwrap();

        let partials = artifacts.path().join("job_events");
        let [event] = &decode(Some(partials.clone()), &output, 7)[..] else {
            panic!("not one event");
        };
        assert_eq!(
            (&event.kind, &event.data()["host"]),
            (&Kind::Ok, &json!("h"))
        );
        assert_eq!(event.parent_uuid.as_deref(), Some("p"));
        assert_eq!(partials.read_dir().unwrap().count(), 0);
    }

    #[test]
    fn an_id_that_is_a_path_is_replaced() {
        let events = decode(None, &marker(r#"{"uuid":"../x"}"#), 9);
        assert!(is_event_id(&events[0].uuid));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn output_without_a_marker_is_all_text_and_all_seen_by_prompts(
            text in "(\x1b|\\[|K|\x1b\\[K|7|Password|: |é|\r\n){0,30}\n",
            read_size in 1..40usize,
        ) {
            let (mut decoder, mut shown) = (Decoder::new(None), String::new());
            for read in text.as_bytes().chunks(read_size) {
                decoder.feed(read, &mut |event: Event| shown += &event.stdout).unwrap();
            }
            prop_assert_eq!(decoder.take_recent(), text.as_bytes());
            prop_assert_eq!(shown, text);
        }

        #[test]
        fn text_survives_any_split(
            before in "(\x1b|\\[|K|\x1b\\[K|a|é|\n){0,20}",
            inside in "(\x1b|\\[|K|\x1b\\[K|a|é|\n){0,20}",
            read_size in 1..40usize,
        ) {
            let opening = marker(&json!({"uuid": "u", "event": "e".repeat(99)}).to_string());
            let bytes = [before.as_bytes(), &opening, inside.as_bytes(), &marker("{}")].concat();
            let mut events = decode(None, &bytes, read_size);
            let last = events.pop().unwrap();
            prop_assert_eq!((last.uuid.as_str(), last.stdout), ("u", inside));
            let lines: Vec<_> = events.iter().map(|event| event.stdout.as_str()).collect();
            prop_assert_eq!(lines, before.split_inclusive('\n').collect::<Vec<_>>());
        }
    }
}
