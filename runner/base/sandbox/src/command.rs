//! What is run in a sandbox, and what comes back.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWrite;

use crate::Error;

/// Fits in one argument on Linux and within OpenShell's limit for one.
const MAX_SCRIPT_BYTES: usize = 32 * 1024;
/// With the script, this fits in one OpenShell request of 1 MiB.
pub(crate) const MAX_STDIN_BYTES: usize = 1_000_000;

/// A shell command, run at the root of the sandbox's tree by `bash`, or by `sh` without it.
#[derive(Debug, Clone)]
pub struct Command {
    pub script: String,
    pub stdin: Bytes,
    /// After this long, the command and what it started are killed.
    pub timeout: Duration,
    /// The most bytes kept of each of stdout and stderr: half from the start, half from the end.
    pub output_limit: usize,
}

impl Command {
    /// A command with no input, a minute to run and 16 KiB for each stream.
    pub fn new(script: impl Into<String>) -> Self {
        Self {
            script: script.into(),
            stdin: Bytes::new(),
            timeout: Duration::from_secs(60),
            output_limit: 16 * 1024,
        }
    }

    pub fn stdin(mut self, stdin: impl Into<Bytes>) -> Self {
        self.stdin = stdin.into();
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.script.contains('\0') {
            return Err(Error::Refused("it contains a NUL byte".into()));
        }
        for (part, length, limit) in [
            ("it", self.script.len(), MAX_SCRIPT_BYTES),
            ("its input", self.stdin.len(), MAX_STDIN_BYTES),
        ] {
            if length > limit {
                return Err(Error::Refused(format!(
                    "{part} is {length} bytes long, and the limit is {limit}"
                )));
            }
        }
        Ok(())
    }
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Death by a signal is 128 plus its number, as in a shell.
    Exited(i32),
    TimedOut,
}

/// A finished command. Its text is hostile: it may hold control characters, or anything else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub ending: Ending,
    /// Invalid UTF-8 is replaced, and a line in the middle says how much was left out.
    pub stdout: String,
    pub stderr: String,
    /// Whether either stream went past the command's `output_limit`.
    pub truncated: bool,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// Stdout, then stderr.
    pub fn text(&self) -> String {
        let parts = [self.stdout.trim_end(), self.stderr.trim_end()];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        parts.join("\n")
    }
}

pub(crate) type Sink<'a> = &'a mut (dyn AsyncWrite + Send + Unpin);

/// Where a program's output goes.
pub(crate) struct Streams<'a> {
    pub stdout: Sink<'a>,
    pub stderr: Sink<'a>,
}

/// Both streams of a running command, in bounded memory.
pub(crate) struct Capture {
    pub stdout: Ends,
    pub stderr: Ends,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self {
            stdout: Ends::new(limit),
            stderr: Ends::new(limit),
        }
    }

    pub fn streams(&mut self) -> Streams<'_> {
        Streams {
            stdout: &mut self.stdout,
            stderr: &mut self.stderr,
        }
    }

    pub fn finish(self, ending: Ending) -> Output {
        Output {
            ending,
            truncated: self.stdout.omitted > 0 || self.stderr.omitted > 0,
            stdout: self.stdout.into_text(),
            stderr: self.stderr.into_text(),
        }
    }
}

/// The start and the end of a stream. Compilers put the cause first and test runners put it last.
pub(crate) struct Ends {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Ends {
    fn new(limit: usize) -> Self {
        Self {
            limit,
            head: Vec::new(),
            tail: VecDeque::new(),
            omitted: 0,
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        let head_limit = self.limit / 2;
        let (head, rest) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.limit - head_limit);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.omitted > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.omitted).bytes());
        }
        bytes.extend(self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl AsyncWrite for Ends {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.push(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(limit: usize, text: &str, piece: usize) -> String {
        let mut ends = Ends::new(limit);
        text.as_bytes().chunks(piece).for_each(|c| ends.push(c));
        ends.into_text()
    }

    #[test]
    fn both_ends_are_kept_however_the_stream_is_split() {
        for piece in 1..=11 {
            assert_eq!(kept(5, "0123456789", piece), "01\n[5 bytes left out]\n789");
            assert_eq!(kept(10, "0123456789", piece), "0123456789");
            assert_eq!(kept(0, "0123456789", piece), "\n[10 bytes left out]\n");
        }
    }

    #[test]
    fn a_character_that_spans_the_two_halves_survives() {
        assert_eq!(kept(4, "aéb", 1), "aéb");
    }
}
