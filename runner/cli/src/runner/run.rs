//! `run`: a job whose events go to its artifact directory and to the console.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use playrunner_job::Watch;
use playrunner_protocol::{Artifacts, Numbered, Sink, Status};
use serde_json::Value;

use super::arguments::{Format, RunArgs};
use super::execute::Job;
use super::log::Log;
use super::record::{Console, Destination, show};
use crate::agent::{Details, Renderer};
use playrunner_process::Environment;
use playrunner_text::grammar;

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
    args: &RunArgs,
    watch: &Watch,
    environment: &Environment,
    log: &Log,
) -> Result<ExitCode> {
    let root = super::private_directory(&args.job.private_data_dir)?;
    let job = Job::new(args.keywords(&root, environment)?, &root)?;
    let mut environment = environment.clone();
    let quiet = job.options.flag("quiet");
    let mut local = if job.options.flag_or("suppress_ansible_output", quiet) {
        Local::Quiet
    } else if args.format == Format::Agent {
        // Events drop a large result, and the details file must have it.
        environment.set("MAX_EVENT_RES", u32::MAX.to_string());
        let details = Details::at(job.artifacts.path().join("details.jsonl"));
        Local::Agent(Box::new(Renderer::new(Console::buffered(), details)))
    } else {
        Local::Plain {
            console: Console::buffered(),
            as_json: job.options.flag("json_mode"),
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
