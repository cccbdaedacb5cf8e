//! `run`: a job whose events go to its artifact directory and to the console.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use playrunner_job::Watch;
use playrunner_play::Streams;
use playrunner_play::compact::{Details, Renderer};
use playrunner_process::Environment;
use playrunner_protocol::{Artifacts, Numbered, Sink, Status};
use playrunner_text::grammar;
use serde_json::Value;

use crate::job::record::{Console, Destination, show};
use crate::job::{Job, Log, Request};

pub struct Run {
    pub request: Request,
    /// Whether to print compact lines, for a coding agent.
    pub is_compact: bool,
}

enum Local {
    Quiet,
    Agent(Box<Renderer<BufWriter<Console>>>),
    Plain {
        console: BufWriter<Console>,
        as_json: bool,
    },
}

impl Destination for Local {
    fn status(&mut self, _: &Value) -> io::Result<()> {
        Ok(())
    }

    fn event(&mut self, event: &Numbered, artifacts: &Artifacts) -> io::Result<()> {
        artifacts.write_event(event.counter, &event.event.uuid, event)?;
        match self {
            Self::Quiet => Ok(()),
            Self::Agent(renderer) => renderer.emit(event.event.clone()),
            Self::Plain { console, as_json } => show(event, *as_json, console),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Quiet => Ok(()),
            Self::Agent(renderer) => renderer.flush(),
            Self::Plain { console, .. } => console.flush(),
        }
    }
}

pub fn main(
    run: Run,
    watch: &Watch,
    environment: &Environment,
    streams: &Streams,
    log: &Log,
) -> Result<ExitCode> {
    let (root, options) = run.request.resolve(environment)?;
    let job = Job::new(options, &root)?;
    let mut environment = environment.clone();

    let mut local = if job.options.is_quiet() {
        Local::Quiet
    } else if run.is_compact {
        // Events drop a large result, and the details file must have it.
        environment.set("MAX_EVENT_RES", u32::MAX.to_string());
        // Otherwise a task's warnings would also arrive as lines of plain output.
        environment.set("PLAYRUNNER_COMPACT", "1");
        let details = Details::at(job.artifacts.path().join("details.jsonl"));
        Local::Agent(Box::new(Renderer::new(Console::buffered(streams), details)))
    } else {
        Local::Plain {
            console: Console::buffered(streams),
            as_json: job.options.json_mode,
        }
    };
    let status = job.execute(&mut local, watch, &environment, log);
    if let Local::Agent(mut renderer) = local {
        if matches!(status, Status::Timeout | Status::Canceled) {
            renderer.write(&grammar::line("STOPPED", [status.name().to_owned()]))?;
        }
        renderer.finish()?;
    }
    match status {
        Status::Error(cause) => bail!(cause),
        status => Ok(super::exit_code(status.rc())),
    }
}
