//! Events carried inside a job's terminal output.
//!
//! A marker is `ESC[K`, then base64 JSON in pieces that are each followed by `ESC[<length>D`,
//! then `ESC[K`, so that a terminal shows none of it. Any marker closes the open event, and one
//! with a `uuid` opens the next. The event's other fields are in the marker or in a partial file.

mod decoder;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::ser::{SerializeMap, Serializer};
use serde_json::json;

pub use decoder::Decoder;

use crate::{Event, Sink};

const ERASE_LINE: &[u8] = b"\x1b[K";
const PIECE: usize = 78;

/// Writes events for a runner that reads this process's output, as a callback plugin does.
pub struct Encoder<W> {
    output: W,
    partials: PathBuf,
}

impl<W: Write + Send> Encoder<W> {
    /// `artifacts` is the value of `AWX_ISOLATED_DATA_DIR`.
    pub fn new(output: W, artifacts: &Path) -> io::Result<Self> {
        let partials = artifacts.join("job_events");
        fs_err::create_dir_all(&partials)?;
        Ok(Self { output, partials })
    }
}

impl<W: Write + Send> Sink for Encoder<W> {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        let mut partial = Vec::new();
        let mut serializer = serde_json::Serializer::new(&mut partial);
        let mut map = serializer.serialize_map(None)?;
        event.serialize_fields(&mut map)?;
        map.end()?;
        let path = partial_path(&self.partials, &event.uuid)
            .ok_or_else(|| io::Error::other(format!("{:?} is not an event id", event.uuid)))?;
        playrunner_files::write_atomic(path, partial, playrunner_files::PRIVATE)?;

        let mut bytes = marker(&json!({"uuid": event.uuid}).to_string());
        // `ESC[0K` looks the same on a terminal, but cannot be mistaken for the start of a marker.
        bytes.extend(event.stdout.replace("\x1b[K", "\x1b[0K").bytes());
        bytes.extend(marker("{}"));
        self.output.write_all(&bytes)?;
        self.output.flush()
    }
}

fn marker(json: &str) -> Vec<u8> {
    let mut bytes = ERASE_LINE.to_vec();
    for piece in STANDARD.encode(json).as_bytes().chunks(PIECE) {
        bytes.extend(piece);
        bytes.extend(format!("\x1b[{}D", piece.len()).bytes());
    }
    bytes.extend(ERASE_LINE);
    bytes
}

fn partial_path(directory: &Path, uuid: &str) -> Option<PathBuf> {
    is_event_id(uuid).then(|| directory.join(format!("{uuid}-partial.json")))
}

/// Whether `uuid` is safe as part of a file's name. It comes from a job's output, which is
/// untrusted.
pub(crate) fn is_event_id(uuid: &str) -> bool {
    (1..=128).contains(&uuid.len()) && !uuid.contains(['/', '\0'])
}
