//! The sink of a job: it numbers each event, keeps the `stdout` artifact, and hands the event on.

use std::io::{self, BufWriter, Write};

use playrunner_job::{Activity, Options};
use playrunner_play::Streams;
use playrunner_protocol::{Artifacts, Event, Numbered, Numbering, Sink, json};
use serde_json::Value;

/// Where a job's statuses and events go: the artifact directory and the console, or a stream.
pub trait Destination: Send {
    fn status(&mut self, message: &Value) -> io::Result<()>;
    fn event(&mut self, event: &Numbered, artifacts: &Artifacts) -> io::Result<()>;
    fn flush(&mut self) -> io::Result<()>;
}

pub struct Recorder<'a> {
    destination: &'a mut dyn Destination,
    artifacts: &'a Artifacts,
    numbering: Numbering,
    stdout: Option<BufWriter<fs_err::File>>,
    as_json: bool,
    activity: Activity,
}

impl<'a> Recorder<'a> {
    pub fn new(
        destination: &'a mut dyn Destination,
        artifacts: &'a Artifacts,
        ident: &str,
        options: &Options,
        activity: Activity,
    ) -> io::Result<Self> {
        let mut stdout = None;
        if !options.suppress_output_file {
            stdout = Some(BufWriter::new(
                artifacts.file("stdout", playrunner_files::PRIVATE)?,
            ));
            artifacts.file("stderr", playrunner_files::PUBLIC)?;
        }
        let (numbering, as_json) = (Numbering::new(ident.to_owned()), options.json_mode);
        Ok(Self {
            destination,
            artifacts,
            numbering,
            stdout,
            as_json,
            activity,
        })
    }
}

impl Sink for Recorder<'_> {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        let event = self.numbering.number(&event);
        if let Some(file) = &mut self.stdout {
            show(&event, self.as_json, file)?;
        }
        self.activity
            .excluding(|| self.destination.event(&event, self.artifacts))?;
        self.activity.touch();
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.as_mut().map_or(Ok(()), Write::flush)?;
        self.activity.excluding(|| self.destination.flush())
    }
}

/// Writes an event as the console and the `stdout` artifact have it.
pub fn show(event: &Numbered, as_json: bool, mut output: impl Write) -> io::Result<()> {
    if as_json {
        json::write(&mut output, event)?;
    } else if event.event.data.is_none() && event.event.stdout.ends_with('\n') {
        return output.write_all(event.event.stdout.as_bytes());
    } else if event.stdout().is_empty() {
        return Ok(());
    } else {
        output.write_all(event.stdout().as_bytes())?;
    }
    output.write_all(b"\n")
}

/// Stdout, for as long as anybody reads it. A job is not abandoned because `head` has left.
pub struct Console(Option<Streams>);

impl Console {
    pub fn buffered(streams: &Streams) -> BufWriter<Self> {
        BufWriter::new(Self(Some(streams.clone())))
    }
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(streams) = &mut self.0
            && let Err(error) = streams
                .output
                .write_all(bytes)
                .and_then(|()| streams.output.flush())
        {
            streams.warn(format_args!(
                "warning: cannot write to stdout: {error}. The artifacts will still be whole"
            ));
            self.0 = None;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
