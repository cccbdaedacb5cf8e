//! The diagnostic log: what `tracing` is told, masked, one event to a line.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use playrunner_process::Environment;
use playrunner_rules::Masker;
use playrunner_text::one_line;
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "PLAYRUNNER_LOG";

/// The crates that log, after the prefix that stands for them all.
const PARTS: [&str; 6] = [
    "playrunner",
    "playrunner_engine",
    "playrunner_git",
    "playrunner_llm",
    "playrunner_net",
    "playrunner_sandbox",
];

static LOG: Mutex<Option<Log>> = Mutex::new(None);

struct Log {
    sink: Box<dyn Write + Send>,
    maskers: Vec<Masker>,
}

/// Starts the log if the environment or `verbose` asks for one. Only then is `sink` opened.
pub fn start<Sink: Write + Send + 'static>(
    environment: &Environment,
    verbose: bool,
    sink: impl FnOnce() -> io::Result<Sink>,
) -> anyhow::Result<()> {
    let Some(filter) = environment.get(VARIABLE).or(verbose.then_some("debug")) else {
        return Ok(());
    };
    let filter = parse(filter).with_context(|| {
        format!("{VARIABLE} must be a level, such as `debug`, or a list of PART=LEVEL, where PART is one of {}", PARTS.join(", "))
    })?;
    let log = Log {
        sink: Box::new(sink().context("cannot open the log")?),
        maskers: vec![Masker::new(playrunner_settings::credentials(environment))],
    };
    *LOG.lock().unwrap_or_else(PoisonError::into_inner) = Some(log);
    // Libraries log whole requests, with credentials that no masker of ours has been told of.
    let ours = filter_fn(|event| event.target().starts_with("playrunner"));
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Event);
    // It fails only when the log has been started before, and then that one has the new sink.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry()
            .with(filter)
            .with(ours)
            .with(lines),
    );
    Ok(())
}

/// A misspelt word would be taken for the name of a part, and log nothing.
fn parse(filter: &str) -> Option<Targets> {
    let is_meant = |word: &str| {
        let part = word.split(['=', ':']).next().unwrap_or_default();
        PARTS.contains(&part) || word.parse::<LevelFilter>().is_ok()
    };
    filter
        .split(',')
        .all(is_meant)
        .then(|| filter.parse().ok())?
}

/// Hides a run's credentials from here on.
pub(crate) fn mask_with(masker: &Masker) {
    if let Some(log) = &mut *LOG.lock().unwrap_or_else(PoisonError::into_inner) {
        log.maskers.push(masker.clone());
    }
}

/// The formatter writes each event whole, in one call.
struct Event;

impl Write for Event {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        if let Some(Log { sink, maskers }) =
            &mut *LOG.lock().unwrap_or_else(PoisonError::into_inner)
        {
            let text = String::from_utf8_lossy(event).into_owned();
            let masked = maskers
                .iter()
                .fold(text, |text, masker| masker.mask(&text).into_owned());
            // A log that cannot be written must not stop the work, nor complain on a job's streams.
            let _ = sink.write_all(format!("{}\n", one_line(masked.trim_end())).as_bytes());
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
