//! The files of a journal.
//!
//! `journal.jsonl` is a header line, then one line for each record, whose `mac` covers the record
//! and the `mac` before it. `head` signs how many records are known to be on disk, so that cutting
//! records off the end shows too.

use std::fs::TryLockError;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err::os::unix::fs::OpenOptionsExt;
use fs_err::{File, OpenOptions};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Entry, Error, History, Key, Record};

const FORMAT: u32 = 1;
const RECORDS: &str = "journal.jsonl";
const HEAD: &str = "head";
/// A new journal is written under this name and then renamed, so that a crash leaves no partial
/// one.
const DRAFT: &str = "journal.jsonl.new";

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    key: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    mac: &'a str,
    #[serde(borrow)]
    record: &'a RawValue,
}

/// A journal that this process alone may add to.
pub struct Journal {
    directory: PathBuf,
    key: Key,
    file: File,
    head: File,
    records: Vec<Record>,
    link: String,
    /// How many bytes of the file are whole records.
    length: u64,
    /// Whether a failed write may have left something after them.
    torn: bool,
}

impl Journal {
    /// Starts a journal, in a directory that is empty or does not exist.
    pub fn create(directory: &Path, key: Key, entries: Vec<Entry>) -> Result<Self, Error> {
        let made = std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory);
        made.map_err(|error| {
            io::Error::other(format!("cannot create {}: {error}", directory.display()))
        })?;
        ensure_vacant(directory)?;
        let mut options = OpenOptions::new();
        options
            .write(true)
            .create(true)
            .mode(playrunner_files::PRIVATE);
        let draft = options.clone().append(true).open(directory.join(DRAFT))?;
        lock(&draft, directory)?;
        // Another process may have made its journal while this one waited.
        ensure_vacant(directory)?;
        let header = json(&Header {
            format: FORMAT,
            key: key.id(),
        })?;
        let mut journal = Self {
            directory: fs_err::canonicalize(directory)?,
            key,
            file: File::from_parts(draft.into_file(), directory.join(RECORDS)),
            head: options.truncate(true).open(directory.join(HEAD))?,
            records: Vec::new(),
            link: header.clone(),
            length: 0,
            torn: true,
        };
        journal.write(&(header + "\n"))?;
        journal.commit(entries)?;
        journal.head.sync_data()?;
        fs_err::rename(directory.join(DRAFT), directory.join(RECORDS))?;
        for folder in journal.directory.ancestors().take(2) {
            File::open(folder)?.sync_all()?;
        }
        Ok(journal)
    }

    /// The file of records, if the directory has one.
    pub fn exists(directory: &Path) -> Result<PathBuf, Error> {
        Some(directory.join(RECORDS))
            .filter(|path| path.is_file())
            .ok_or_else(|| Error::Missing(directory.into()))
    }

    /// Verifies and locks a journal. With `repair`, a torn last line is dropped.
    pub fn open(directory: &Path, key: Key, repair: bool) -> Result<Self, Error> {
        let file = OpenOptions::new()
            .append(true)
            .open(Journal::exists(directory)?)?;
        lock(&file, directory)?;
        let reading = Reading::scan(directory, Some(&key))?;
        match reading.fault {
            Some(Error::Torn(_)) if repair => file.set_len(reading.intact_bytes)?,
            Some(fault) => return Err(fault),
            None => {}
        }
        Ok(Self {
            directory: fs_err::canonicalize(directory)?,
            key,
            file,
            head: OpenOptions::new().write(true).open(directory.join(HEAD))?,
            records: reading.records,
            link: reading.link,
            length: reading.intact_bytes,
            torn: false,
        })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn history(&self) -> History<'_> {
        History::of(&self.records)
    }

    /// Adds entries that a crash may lose without harm. The next commit covers them.
    pub(crate) fn append(&mut self, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        let (mut text, mut link, mut records) = (String::new(), self.link.clone(), Vec::new());
        for entry in entries {
            let record = Record {
                time: jiff::Timestamp::now(),
                entry,
            };
            let mut fields = serde_json::to_value(&record)?;
            if let Some(payload) = fields.get_mut("sealed") {
                *payload = self.key.seal(serde_json::to_vec(payload)?)?.into();
            }
            let raw = serde_json::value::to_raw_value(&fields)?;
            link = self.key.sign(&[&link, raw.get()]);
            text += &json(&Line {
                mac: &link,
                record: &raw,
            })?;
            text.push('\n');
            records.push(record);
        }
        self.write(&text)?;
        self.link = link;
        self.records.append(&mut records);
        Ok(())
    }

    /// Writes all of the text or none. If a full disk left half a line and a later record followed
    /// it, the journal would never verify again.
    fn write(&mut self, text: &str) -> io::Result<()> {
        if self.torn {
            self.file.set_len(self.length)?;
        }
        let written = self.file.write_all(text.as_bytes());
        self.torn = written.is_err() && self.file.set_len(self.length).is_err();
        written.map(|()| self.length += text.len() as u64)
    }

    /// Adds entries, and returns once they are on disk.
    pub fn commit(&mut self, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        self.append(entries)?;
        self.file.sync_data()?;
        // `head` is written after the records, so a crash can leave its count too low but never too
        // high.
        let head = head_text(&self.key, self.records.len(), &self.link);
        self.head.file().write_all_at(head.as_bytes(), 0)
    }
}

/// A journal's records, up to the first that is damaged.
pub struct Reading {
    pub records: Vec<Record>,
    /// Why reading stopped early, if it did.
    pub fault: Option<Error>,
    /// Whether a process is running it now.
    pub running: bool,
    link: String,
    intact_bytes: u64,
}

impl Reading {
    /// Reads without locking. With no key, nothing is verified and payloads are empty.
    pub fn of(directory: &Path, key: Option<&Key>) -> Result<Self, Error> {
        let running = File::open(Journal::exists(directory)?)?
            .file()
            .try_lock_shared()
            .is_err();
        let mut reading = Self::scan(directory, key)?;
        reading.running = running;
        reading
            .fault
            .take_if(|fault| running && matches!(fault, Error::Torn(_)));
        Ok(reading)
    }

    /// The records of a journal that verifies.
    pub fn intact(directory: &Path, key: &Key) -> Result<Self, Error> {
        let mut reading = Self::of(directory, Some(key))?;
        reading.fault.take().map_or(Ok(reading), Err)
    }

    pub fn history(&self) -> History<'_> {
        History::of(&self.records)
    }

    fn scan(directory: &Path, key: Option<&Key>) -> Result<Self, Error> {
        // Read `head` first. A run may add records meanwhile, and too many is no fault, unlike too
        // few.
        let head = fs_err::read_to_string(directory.join(HEAD)).unwrap_or_default();
        let promised = head.split(' ').next().and_then(|count| count.parse().ok());
        let bytes = fs_err::read(directory.join(RECORDS))?;
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let header: Header = serde_json::from_slice(first)
            .map_err(|_| Error::Tampered("line 1 is not a journal's header".into()))?;
        if header.format != FORMAT {
            return Err(Error::Format(header.format));
        }
        if key.is_some_and(|key| key.id() != header.key) {
            return Err(Error::WrongKey);
        }
        let mut reading = Self {
            records: Vec::new(),
            fault: None,
            running: false,
            link: String::from_utf8_lossy(first).trim_end().to_owned(),
            intact_bytes: first.len() as u64,
        };
        let mut head_holds = false;
        for (line, number) in lines.zip(2..) {
            if !line.ends_with(b"\n") {
                reading.fault = Some(Error::Torn(number));
                break;
            }
            let Some((record, mac)) = read_line(line, &reading.link, key) else {
                let cause =
                    format!("line {number} was changed, moved or added, or follows a removed line");
                reading.fault = Some(Error::Tampered(cause));
                return Ok(reading);
            };
            reading.records.push(record);
            reading.link = mac;
            reading.intact_bytes += line.len() as u64;
            let count = reading.records.len();
            if promised == Some(count) {
                head_holds = key.is_none_or(|key| head == head_text(key, count, &reading.link));
            }
        }
        if !head_holds {
            let count = reading.records.len();
            reading.fault = Some(Error::Tampered(match promised {
                Some(promised) if promised > count => {
                    format!("its end is torn off, leaving {count} of {promised} records")
                }
                _ => format!("the file `{HEAD}` is missing or does not match"),
            }));
        }
        Ok(reading)
    }
}

fn read_line(line: &[u8], link: &str, key: Option<&Key>) -> Option<(Record, String)> {
    let Line { mac, record } = serde_json::from_slice(line).ok()?;
    let mut fields: serde_json::Map<String, Value> = serde_json::from_str(record.get()).ok()?;
    let sealed = fields.remove("sealed");
    if let Some(key) = key {
        if key.sign(&[link, record.get()]) != mac {
            return None;
        }
        if let Some(sealed) = sealed {
            let payload = serde_json::from_slice(&key.unseal(sealed.as_str()?)?).ok()?;
            fields.insert("sealed".into(), payload);
        }
    }
    Some((serde_json::from_value(fields.into()).ok()?, mac.to_owned()))
}

fn head_text(key: &Key, count: usize, link: &str) -> String {
    format!("{count:012} {}\n", key.sign(&[HEAD, link]))
}

fn json(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// A directory is free if it is empty, or holds only a journal that was never begun.
fn ensure_vacant(directory: &Path) -> Result<(), Error> {
    let abandoned = directory.join(DRAFT).exists();
    for entry in fs_err::read_dir(directory)? {
        let name = entry?.file_name();
        if !abandoned || (name != DRAFT && name != HEAD) {
            return Err(Error::Occupied(directory.into()));
        }
    }
    Ok(())
}

fn lock(file: &File, directory: &Path) -> Result<(), Error> {
    // A reader holds the lock for an instant, to see whether a run does.
    for _ in 0..10 {
        match file.file().try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    Err(Error::Busy(directory.into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::journal::{Inputs, Stop};

    fn key() -> Key {
        Key::from_secret(&"k".repeat(32)).unwrap()
    }

    fn sample() -> (tempfile::TempDir, Vec<u8>) {
        let directory = tempfile::tempdir().unwrap();
        let sealed = Inputs {
            inventory: "hidden-value".into(),
            ..Inputs::default()
        };
        let entries = vec![Entry::Inputs { sealed }, Entry::Stopped(Stop::Held)];
        drop(Journal::create(directory.path(), key(), entries).unwrap());
        let bytes = fs_err::read(directory.path().join(RECORDS)).unwrap();
        (directory, bytes)
    }

    #[test]
    fn payloads_come_back_but_are_not_in_the_file() {
        let (directory, bytes) = sample();
        assert!(!String::from_utf8(bytes).unwrap().contains("hidden-value"));
        let reading = Reading::intact(directory.path(), &key()).unwrap();
        assert_eq!(reading.history().inputs.unwrap().inventory, "hidden-value");
    }

    #[test]
    fn every_changed_byte_and_every_cut_is_noticed() {
        let (directory, bytes) = sample();
        for position in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[position] ^= 1;
            for damaged in [&changed[..], &bytes[..position]] {
                fs_err::write(directory.path().join(RECORDS), damaged).unwrap();
                assert!(
                    Journal::open(directory.path(), key(), true).is_err(),
                    "at {position}"
                );
            }
        }
    }

    #[test]
    fn a_journal_that_was_never_begun_gives_way_and_no_other_does() {
        let (directory, _) = sample();
        let create = || Journal::create(directory.path(), key(), vec![note("again")]);
        assert!(matches!(create(), Err(Error::Occupied(_))));
        fs_err::rename(directory.path().join(RECORDS), directory.path().join(DRAFT)).unwrap();
        drop(create().unwrap());
        let reading = Reading::intact(directory.path(), &key()).unwrap();
        assert_eq!(notes(&reading.records), ["again"]);
    }

    fn note(text: &str) -> Entry {
        let sealed = Inputs {
            inventory: text.into(),
            ..Inputs::default()
        };
        Entry::Inputs { sealed }
    }

    fn notes(records: &[Record]) -> Vec<String> {
        let text = |record: &Record| match &record.entry {
            Entry::Inputs { sealed } => sealed.inventory.clone(),
            _ => unreachable!(),
        };
        records.iter().map(text).collect()
    }

    /// Any texts, of which the first are committed and the rest only appended.
    fn written(committed: &[String], appended: &[String]) -> (tempfile::TempDir, Vec<u8>) {
        let directory = tempfile::tempdir().unwrap();
        let entries = committed.iter().map(|text| note(text)).collect();
        let mut journal = Journal::create(directory.path(), key(), entries).unwrap();
        journal
            .append(appended.iter().map(|text| note(text)))
            .unwrap();
        let bytes = fs_err::read(directory.path().join(RECORDS)).unwrap();
        (directory, bytes)
    }

    fn texts() -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec("(?s).{0,20}", 1..5)
    }

    proptest! {
        #![proptest_config(crate::seeded(48))]

        #[test]
        fn a_cut_loses_no_committed_record_unnoticed(committed in texts(), appended in texts(), cut: Index) {
            let (directory, bytes) = written(&committed, &appended);
            let kept = &bytes[..cut.index(bytes.len() + 1)];
            fs_err::write(directory.path().join(RECORDS), kept).unwrap();
            let whole = kept.iter().filter(|byte| **byte == b'\n').count().saturating_sub(1);
            let opened = Journal::open(directory.path(), key(), true);
            prop_assert_eq!(opened.is_ok(), whole >= committed.len());
            if let Ok(mut journal) = opened {
                journal.commit([note("next")]).unwrap();
                let mut expected = [committed, appended].concat()[..whole].to_vec();
                expected.push("next".into());
                let reading = Reading::intact(directory.path(), &key()).unwrap();
                prop_assert_eq!(notes(&reading.records), expected);
            }
        }

        #[test]
        fn lines_cannot_be_moved_dropped_or_repeated(
            committed in texts(),
            order in prop::collection::vec(any::<Index>(), 0..6),
        ) {
            let (directory, bytes) = written(&committed, &[]);
            let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
            let chosen = order.iter().map(|index| *index.get(&lines[1..]));
            let forged = [lines[0]].into_iter().chain(chosen).collect::<Vec<_>>().concat();
            fs_err::write(directory.path().join(RECORDS), &forged).unwrap();
            prop_assert_eq!(Journal::open(directory.path(), key(), true).is_ok(), forged == bytes);
        }
    }
}
