//! The stream from `transmit` to `worker`, and from `worker` to `process`: JSON lines, and zips
//! in base64 that each follow a line with their length.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::PAD;
use serde::Serialize;
use serde_json::json;
use tempfile::SpooledTempFile;

use crate::event::Fields;
use crate::{archive, json};

/// The longest line.
pub const MAX_LINE: u64 = 1 << 30;
/// A multiple of three, so that only a zip's last piece is padded.
const PIECE: usize = 3 << 15;
const SPOOL_IN_MEMORY: usize = 2 << 20;

fn base64() -> impl Engine {
    base64::engine::Simd::standard(PAD)
}

/// A directory, zipped and waiting. Its length has to be sent before it.
pub struct Zip(SpooledTempFile);

impl Zip {
    pub fn of(directory: &Path) -> io::Result<Self> {
        let spool = BufWriter::new(SpooledTempFile::new(SPOOL_IN_MEMORY));
        Ok(Self(archive::pack(directory, spool)?.into_inner()?))
    }

    pub fn unpack(mut self, directory: &Path) -> io::Result<()> {
        self.0.rewind()?;
        archive::unpack(BufReader::new(self.0), directory)
    }
}

pub struct Writer<W: Write>(BufWriter<W>);

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> Self {
        Self(BufWriter::with_capacity(64 << 10, output))
    }

    pub fn line(&mut self, message: &impl Serialize) -> io::Result<()> {
        json::write(&mut self.0, message)?;
        self.0.write_all(b"\n")
    }

    /// No line ending follows: the stock receiver would take it for an empty message.
    pub fn zip(&mut self, Zip(mut spool): Zip) -> io::Result<()> {
        let mut left = spool.seek(io::SeekFrom::End(0))?;
        self.line(&json!({"zipfile": left}))?;
        spool.rewind()?;
        let (engine, mut piece, mut text) = (base64(), vec![0; PIECE], vec![0; PIECE / 3 * 4]);
        while left > 0 {
            let piece = &mut piece[..left.min(PIECE as u64) as usize];
            spool.read_exact(piece)?;
            let length = engine
                .encode_slice(&piece, &mut text)
                .map_err(io::Error::other)?;
            self.0.write_all(&text[..length])?;
            left -= piece.len() as u64;
        }
        Ok(())
    }

    pub fn keepalive(&mut self) -> io::Result<()> {
        self.line(&json!({"event": "keepalive", "counter": 0, "uuid": 0}))?;
        self.flush()
    }

    pub fn eof(&mut self) -> io::Result<()> {
        self.line(&json!({"eof": true}))?;
        self.flush()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub enum Message {
    Kwargs(Record),
    Status(Record),
    Zip(Zip),
    /// An event or a keepalive.
    Event(Record),
    Eof,
    /// A line that is no JSON object.
    Stray(String),
}

/// A line's fields, each parsed when it is asked for.
#[derive(Serialize)]
pub struct Record(Fields);

impl Record {
    /// `None` if the field is absent or of another type.
    pub fn get<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        json::parse(self.0.get(name)?.get().as_bytes()).ok()
    }
}

pub struct Reader<R>(R);

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Self {
        Self(input)
    }

    /// The next message. An end of input is an error, since a whole stream says `eof`.
    pub fn message(&mut self) -> io::Result<Message> {
        let mut line = Vec::new();
        let length = self
            .0
            .by_ref()
            .take(MAX_LINE)
            .read_until(b'\n', &mut line)?;
        if length as u64 == MAX_LINE {
            return Err(io::Error::other(
                "a line of the stream is longer than 1 GiB",
            ));
        }
        let Ok(fields) = json::parse::<Fields>(&line) else {
            if !line.ends_with(b"\n") {
                let cause = "the stream is truncated: it ends before its eof message";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
            }
            return Ok(Message::Stray(
                String::from_utf8_lossy(&line).trim_end().to_owned(),
            ));
        };
        let record = Record(fields);
        let has = |name| record.0.contains_key(name);
        Ok(if has("status") {
            Message::Status(record)
        } else if has("zipfile") {
            let length = record
                .get("zipfile")
                .filter(|length| *length <= archive::MAX_BYTES);
            let length = length
                .ok_or_else(|| io::Error::other("the zip's length is not a number up to 16 GiB"))?;
            Message::Zip(self.zip(length)?)
        } else if has("eof") {
            Message::Eof
        } else if has("kwargs") {
            Message::Kwargs(record)
        } else {
            Message::Event(record)
        })
    }

    fn zip(&mut self, length: u64) -> io::Result<Zip> {
        let damaged = |received| {
            let cause = format!(
                "the stream is truncated or damaged after {received} of its zip's {length} bytes"
            );
            io::Error::new(io::ErrorKind::InvalidData, cause)
        };
        let mut spool = SpooledTempFile::new(SPOOL_IN_MEMORY);
        let (engine, mut text, mut piece) = (base64(), Vec::new(), Vec::new());
        let mut received = 0;
        while received < length {
            let bytes = (length - received).min(PIECE as u64) as usize;
            let wanted = bytes.div_ceil(3) * 4;
            text.clear();
            while text.len() < wanted {
                let missing = (wanted - text.len()) as u64;
                if self.0.by_ref().take(missing).read_to_end(&mut text)? == 0 {
                    return Err(damaged(received + text.len() as u64 / 4 * 3));
                }
                if memchr::memchr2(b'\n', b'\r', &text).is_some() {
                    text.retain(|byte| !byte.is_ascii_whitespace());
                }
            }
            piece.clear();
            if engine.decode_vec(&text, &mut piece).is_err() || piece.len() != bytes {
                return Err(damaged(received));
            }
            spool.write_all(&piece)?;
            received += bytes as u64;
        }
        Ok(Zip(spool))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn job(playbook: &str, zip: Zip) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes);
        writer.line(&json!({"kwargs": playbook})).unwrap();
        writer.zip(zip).unwrap();
        writer.eof().unwrap();
        drop(writer);
        bytes
    }

    /// The playbook and the content of `file`, once the whole job has arrived.
    fn receive(bytes: &[u8], read_size: usize) -> io::Result<(Option<String>, Option<Vec<u8>>)> {
        let mut reader = Reader::new(BufReader::with_capacity(read_size, bytes));
        let (mut playbook, directory) = (None, tempfile::tempdir()?);
        loop {
            match reader.message()? {
                Message::Kwargs(record) => playbook = record.get("kwargs"),
                Message::Zip(zip) => zip.unpack(directory.path())?,
                Message::Eof => break,
                _ => return Err(io::Error::other("not a part of a job")),
            }
        }
        Ok((playbook, std::fs::read(directory.path().join("file")).ok()))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_job_arrives_whole_or_is_refused(
            playbook in ".{0,20}",
            content in prop::collection::vec(0..9u8, 0..600),
            read_size in 1..100usize,
            (place, byte) in any::<(Index, u8)>(),
        ) {
            let directory = tempfile::tempdir().unwrap();
            std::fs::write(directory.path().join("file"), &content).unwrap();
            let mut bytes = job(&playbook, Zip::of(directory.path()).unwrap());
            prop_assert!(bytes.is_ascii());
            let whole = receive(&bytes, read_size).unwrap();
            prop_assert_eq!(whole, (Some(playbook), Some(content.clone())));

            // Only the last line ending can be spared.
            let place = place.index(bytes.len() - 1);
            prop_assert!(receive(&bytes[..place], read_size).is_err());

            // Names and times have no checksum, but content has.
            bytes[place] = byte;
            if let Ok((_, Some(received))) = receive(&bytes, read_size) {
                prop_assert_eq!(received, content);
            }
        }
    }
}
