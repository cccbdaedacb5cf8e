//! Where a command's output goes. The caller supplies the writers.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A writer that its clones share.
#[derive(Clone)]
pub struct Stream(Arc<Mutex<dyn Write + Send>>);

impl Stream {
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(writer)))
    }

    fn writer(&self) -> MutexGuard<'_, dyn Write + Send + 'static> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

#[derive(Clone)]
pub struct Streams {
    pub output: Stream,
    pub errors: Stream,
}

impl Streams {
    /// Writes to `output` at once. A reader that has left, such as `head`, is no failure.
    pub fn print(&self, text: impl AsRef<[u8]>) -> anyhow::Result<()> {
        let mut output = self.output.writer();
        match output
            .write_all(text.as_ref())
            .and_then(|()| output.flush())
        {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                anyhow::bail!("cannot write to stdout: {error}")
            }
            _ => Ok(()),
        }
    }

    /// Writes a line to `errors`. If that fails, there is nowhere left to report it.
    pub fn warn(&self, message: impl Display) {
        let _ = writeln!(self.errors.writer(), "{message}");
    }
}
