//! `process`: shows a worker's results, and stores them as artifacts.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use playrunner_job::Options;
use playrunner_play::Streams;
use playrunner_process::Environment;
use playrunner_protocol::stream::{Message, Reader};
use playrunner_protocol::{Artifacts, Status};
use tokio_util::sync::CancellationToken;

use crate::directories::{directory_of, private_directory};
use crate::job::receiver::Receiver;
use crate::job::record::Console;

pub fn main(
    private_data_dir: &Path,
    ident: Option<&str>,
    input: impl Read,
    environment: &Environment,
    streams: &Streams,
) -> Result<ExitCode> {
    let root = private_directory(private_data_dir)?;
    let options = Options::default().with_settings(&root)?;
    let receiver = Receiver::of(&options, environment, CancellationToken::new())?;
    let base = root.join("artifacts");
    let artifacts = Artifacts::create(match ident {
        Some(ident) => directory_of(ident, &base)?,
        None => base,
    })?;
    artifacts.clear_status();
    // As with the stock runner, the exit code is about this program; `status` is about the job.
    let (cause, code) = match receive(input, &artifacts, receiver.as_ref(), streams) {
        Ok(None) => return Ok(ExitCode::SUCCESS),
        Ok(Some(cause)) => (cause, ExitCode::SUCCESS),
        Err(error) => (format!("{error:#}"), ExitCode::FAILURE),
    };
    streams.warn(format_args!("error: {cause}"));
    artifacts.write_status(&Status::Error(cause))?;
    Ok(code)
}

/// Stores the stream's results. If the job's status is `error`, returns the cause.
fn receive(
    input: impl Read,
    artifacts: &Artifacts,
    receiver: Option<&Receiver>,
    streams: &Streams,
) -> Result<Option<String>> {
    let mut stream = Reader::new(BufReader::new(input));
    let mut console = Console::buffered(streams);
    let mut problem = Some("the stream ends without the job's final status".to_owned());
    loop {
        let message = match stream.message() {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Ok(Some(error.to_string()));
            }
            message => message?,
        };
        if let (Some(receiver), Message::Status(record)) = (receiver, &message) {
            receiver.status(record)?;
        }
        match message {
            Message::Eof => return Ok(problem),
            Message::Status(record) => match record.get::<String>("status").as_deref() {
                Some("starting" | "running") => {}
                Some("error") => {
                    let details = ["job_explanation", "result_traceback"]
                        .map(|name| record.get::<String>(name));
                    let details: Vec<_> = details.into_iter().flatten().collect();
                    problem = Some(format!("the worker reports: {}", details.join("\n")));
                }
                _ => problem = None,
            },
            Message::Zip(zip) => zip
                .unpack(artifacts.path())
                .context("cannot unpack the artifacts")?,
            Message::Event(record) => {
                // A keepalive has neither.
                if let (Some(counter @ 1..), Some(uuid)) =
                    (record.get("counter"), record.get::<String>("uuid"))
                {
                    artifacts.write_event(counter, &uuid, &record)?;
                    receiver.map_or(Ok(()), |it| it.event(&record))?;
                    if let Some(text) = record.get::<String>("stdout") {
                        writeln!(console, "{text}")?;
                        console.flush()?;
                    }
                }
            }
            Message::Stray(text) if !text.is_empty() => {
                let shown: String = text
                    .chars()
                    .filter(|c| !c.is_control())
                    .take(1000)
                    .collect();
                streams.warn(format_args!(
                    "warning: the stream has a line that is not part of the protocol: {shown}"
                ));
            }
            Message::Stray(_) | Message::Kwargs(_) => {}
        }
    }
}
