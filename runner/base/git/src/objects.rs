//! Reading objects, through `git cat-file --batch`.

use std::fmt;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::PoisonError;

use playrunner_text::lossless;

use crate::{Entry, Error, Repository, Result};

/// A full hash, so never an option or a revision expression.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(String);

impl ObjectId {
    pub fn parse(text: &str) -> Option<Self> {
        let valid =
            matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        valid.then(|| Self(text.to_ascii_lowercase()))
    }

    pub(crate) fn empty_tree(sha256: bool) -> Self {
        let id = if sha256 {
            "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
        } else {
            "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
        };
        Self(id.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: ObjectId,
    pub parents: Vec<ObjectId>,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The message without its blank lines, and without the lines that name people or reviews.
    pub fn explanation(&self) -> String {
        let is_trailer = |line: &str| {
            let key = line.split_once(": ").map_or("", |(key, _)| key);
            let key = key.to_ascii_lowercase();
            !key.contains(' ') && (key.ends_with("-by") || ["cc", "change-id"].contains(&&*key))
        };
        let lines = self.message.lines().map(str::trim_end);
        Vec::from_iter(lines.filter(|line| !line.is_empty() && !is_trailer(line))).join("\n")
    }
}

/// A file's content, up to the limit that its reader set.
#[derive(Default)]
pub struct Blob {
    pub bytes: Vec<u8>,
    pub size: u64,
}

impl Blob {
    pub fn is_whole(&self) -> bool {
        self.bytes.len() as u64 == self.size
    }

    /// Its text, in which a byte that is not part of a character has a [`lossless`] stand-in.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        lossless::from_file(&self.bytes)
    }

    fn read(content: &mut dyn Read, size: u64, limit: usize) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(size.min(limit as u64) as usize);
        content.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(Self { bytes, size })
    }
}

pub(crate) struct Reader {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Reader {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::NoGit)?;
        tracing::debug!(target: "playrunner_git", "{}: started", crate::logged::command_line(command));
        let output = child.stdout.take().expect("stdout was piped");
        Ok(Self {
            child,
            output: BufReader::with_capacity(64 << 10, output),
        })
    }

    /// Gives the next answer to `consume`, which need not read it all. `None` is a missing object.
    fn next<T>(
        &mut self,
        consume: impl FnOnce(ObjectId, u64, &mut dyn Read) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        if header.ends_with(" missing\n") || header.ends_with(" ambiguous\n") {
            return Ok(None);
        }
        let mut words = header.split_whitespace();
        let (Some(id), Some(Ok(size))) = (
            words.next().and_then(ObjectId::parse),
            words.nth(1).map(str::parse::<u64>),
        ) else {
            return Err(Error::unreadable("cat-file"));
        };
        let mut content = (&mut self.output).take(size);
        let value = consume(id, size, &mut content)?;
        io::copy(&mut content, &mut io::sink())?;
        // The closing newline also proves that the content was whole.
        self.output
            .read_exact(&mut [0])
            .map_err(|_| Error::unreadable("cat-file"))?;
        Ok(Some(value))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Repository {
    pub(crate) fn with_object<T>(
        &self,
        name: &str,
        consume: impl FnOnce(ObjectId, u64, &mut dyn Read) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let mut slot = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken out, so that a reader left in mid-answer by an error is never used again.
        let mut reader = match slot.take() {
            Some(reader) => reader,
            None => Reader::start(self.command().args(["cat-file", "--batch"]))?,
        };
        reader
            .child
            .stdin
            .as_mut()
            .expect("stdin was piped")
            .write_all(format!("{name}\n").as_bytes())?;
        let value = reader.next(consume)?;
        *slot = Some(reader);
        Ok(value)
    }

    /// The commit that a branch, tag, hash or other revision names.
    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let unknown = || Error::UnknownRevision(revision.escape_debug().to_string());
        if revision.is_empty() || revision.starts_with('-') || revision.contains(char::is_control) {
            return Err(unknown());
        }
        let read = |id, size, content: &mut dyn Read| Ok((id, Blob::read(content, size, 1 << 20)?));
        // Git dies, rather than answer, on a revision such as `@{upstream}` where there is none.
        let (id, object) = match self.with_object(&format!("{revision}^{{commit}}"), read) {
            Ok(Some(found)) => found,
            Ok(None) | Err(Error::Failed { .. }) if self.place.shallow => {
                return Err(Error::Shallow(format!("`{revision}`")));
            }
            Ok(None) | Err(Error::Failed { .. }) => return Err(unknown()),
            Err(other) => return Err(other),
        };
        // The object's own parents: at a shallow clone's edge, git's history claims that it has none.
        let text = object.text();
        let (headers, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let parents = headers
            .lines()
            .filter_map(|line| ObjectId::parse(line.strip_prefix("parent ")?))
            .collect();
        Ok(Commit {
            id,
            parents,
            message: message.trim().to_owned(),
        })
    }

    /// The id of a commit's tree, which stays when only its message or parents change.
    pub fn tree_id(&self, commit: &ObjectId) -> Result<ObjectId> {
        let read = |id, size, content: &mut dyn Read| Blob::read(content, size, 0).map(|_| id);
        self.with_object(&format!("{commit}^{{tree}}"), read)?
            .ok_or_else(|| Error::UnknownRevision(commit.to_string()))
    }

    /// The first `limit` bytes of a blob.
    pub fn blob(&self, id: &ObjectId, limit: usize) -> Result<Blob> {
        self.with_object(id.as_str(), |_, size, content| {
            Blob::read(content, size, limit)
        })?
        .ok_or_else(|| Error::MissingObject(id.clone()))
    }

    /// Visits the first `limit` bytes of many files, much faster than a [`Self::blob`] for each.
    /// Files that a partial clone lacks are passed over rather than fetched one by one.
    pub fn each_blob<'a>(
        &self,
        entries: &[&'a Entry],
        limit: usize,
        mut visit: impl FnMut(&'a Entry, Blob) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut command = self.offline_command();
        command.args(["cat-file", "--batch", "--buffer"]);
        let mut reader = Reader::start(&mut command)?;
        let mut requests = BufWriter::new(reader.child.stdin.take().expect("stdin was piped"));
        std::thread::scope(|scope| {
            scope.spawn(move || {
                entries
                    .iter()
                    .try_for_each(|entry| writeln!(requests, "{}", entry.id))
            });
            // Owned here, so that stopping early ends git and with it the writer.
            let mut reader = reader;
            for entry in entries {
                let blob = reader.next(|_, size, content| Blob::read(content, size, limit))?;
                if blob.is_some_and(|blob| visit(entry, blob).is_break()) {
                    break;
                }
            }
            Ok(())
        })
    }
}
