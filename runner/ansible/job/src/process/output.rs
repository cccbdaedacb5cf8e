//! Reading a child's output until the child has exited and the output is drained.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::time::{Duration, Instant};

use playrunner_protocol::Sink;
use playrunner_protocol::marker::Decoder;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};

use super::Prompts;

/// How long to wait for more once the child is gone. What it left running may hold the output
/// open for ever.
const LINGER: Duration = Duration::from_millis(100);
/// The most to read after the child has exited. It exceeds any terminal's or pipe's buffer, so
/// further output comes from something that the child left running.
const BUFFERED: usize = 256 << 10;

/// `exited` becomes readable when the child has exited.
pub fn pump(
    mut output: &File,
    mut exited: &PipeReader,
    mut decoder: Decoder,
    mut prompts: Prompts,
    sink: &mut dyn Sink,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    let mut drain: Option<(Instant, usize)> = None;
    loop {
        let mut ready = [
            PollFd::new(output, PollFlags::IN),
            PollFd::new(exited, PollFlags::IN),
        ];
        match drain {
            None => {
                retry_on_intr(|| poll(&mut ready, None))?;
                if !ready[1].revents().is_empty() {
                    drain = Some((Instant::now() + LINGER, 0));
                    continue;
                }
            }
            Some((deadline, drained)) => {
                let left = deadline.saturating_duration_since(Instant::now());
                let timeout = Timespec::try_from(left).map_err(io::Error::other)?;
                let quiet = retry_on_intr(|| poll(&mut ready[..1], Some(&timeout)))? == 0;
                if quiet || (left.is_zero() && drained > BUFFERED) {
                    break;
                }
            }
        }
        let length = match output.read(&mut buffer) {
            Ok(0) => break,
            Ok(length) => length,
            // This is how a terminal says that its last writer has closed it.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => break,
            Err(error) => return Err(error),
        };
        decoder.feed(&buffer[..length], sink)?;
        sink.flush()?;
        match &mut drain {
            Some((_, drained)) => *drained += length,
            None => prompts.answer(&mut decoder, output),
        }
    }
    decoder.finish(sink)?;
    sink.flush()?;
    exited.read_to_end(&mut buffer).map(drop)
}
