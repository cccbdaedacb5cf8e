//! The three formats of a run, and how each says why it stopped.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use playrunner_procedure::gate::Ending;
use playrunner_procedure::journal::Pending;
use playrunner_process::Environment;
use playrunner_protocol::{Event, Kind, Numbering, Sink, new_uuid};
use playrunner_text::grammar;
use serde_json::json;

use super::Report;
use crate::compact::{Details, Renderer};
use crate::{Stream, Streams};

/// EX_TEMPFAIL, which Ansible never uses.
const HELD: u8 = 75;
const INTERRUPTED: u8 = 130;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Agent,
    Json,
}

pub enum Output {
    Text,
    Agent(Box<Renderer<Stream>>),
    Json(JsonLines),
}

pub struct JsonLines(Numbering, Streams);

impl Sink for JsonLines {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        self.1
            .print(serde_json::to_string(&self.0.number(&event))? + "\n")
            .map_err(io::Error::other)
    }
}

impl Output {
    pub fn new(format: Format, environment: &Environment, streams: &Streams) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Agent => Self::Agent(Box::new(Renderer::new(
                streams.output.clone(),
                Details::for_user(environment),
            ))),
            Format::Json => Self::Json(JsonLines(Numbering::new(new_uuid()), streams.clone())),
        }
    }

    pub fn sink(&mut self) -> Option<&mut dyn Sink> {
        match self {
            Self::Text => None,
            Self::Agent(renderer) => Some(&mut **renderer),
            Self::Json(lines) => Some(lines),
        }
    }

    pub fn close(
        self,
        Report {
            ending,
            journal,
            idle_gates,
        }: &Report,
        is_job: bool,
        streams: &Streams,
    ) -> anyhow::Result<ExitCode> {
        for gate in idle_gates {
            streams.warn(format_args!(
                "error: no task matched the gate {gate:?}, so it held nothing"
            ));
        }
        let (state, pending, code) = match ending {
            Ending::Finished { exit_code } => ("finished", None, *exit_code),
            Ending::Held(pending) => ("held", Some(&**pending), HELD),
            Ending::WouldRun(pending) => ("would_run", Some(&**pending), 0),
            Ending::Aborted => ("aborted", None, 1),
            Ending::Interrupted => ("interrupted", None, INTERRUPTED),
            Ending::Refused(_) => ("refused", None, 1),
        };
        let next = journal
            .as_deref()
            .and_then(|journal| next_commands(ending, journal, is_job));
        let stopped_early = !matches!(ending, Ending::Finished { .. });
        match self {
            Self::Text => {
                let lead = if code == HELD {
                    "Held at"
                } else {
                    "The simulation ends here. A live run would go on with"
                };
                let step = pending.map(|pending| format!("{lead} {}\n", describe(pending)));
                let next = next.map(|commands| format!("To go on: {commands}\n"));
                streams.print(step.into_iter().chain(next).collect::<String>())?;
            }
            Self::Agent(mut renderer) => {
                let fields = pending.iter().flat_map(
                    |Pending {
                         task,
                         host,
                         path,
                         action,
                         arguments,
                     }| {
                        [
                            task.clone(),
                            format!("host: {host}"),
                            format!("at: {path}"),
                            format!("{action}: {arguments}"),
                        ]
                    },
                );
                if stopped_early {
                    renderer.write(&grammar::line(&state.to_uppercase(), fields))?;
                }
                if let Some(commands) = next {
                    renderer.write(&grammar::line("NEXT", [commands]))?;
                }
                renderer.finish()?;
            }
            Self::Json(mut lines) if stopped_early => {
                let data = json!({"state": state, "pending": pending, "journal": journal.as_deref().map(Path::to_string_lossy)});
                lines.emit(Event::new(
                    Kind::Other("playrunner_on_stop".into()),
                    new_uuid(),
                    None,
                    data,
                ))?;
            }
            Self::Json(_) => {}
        }
        match ending {
            Ending::Refused(cause) => anyhow::bail!("{}", grammar::text(cause)),
            Ending::Aborted => anyhow::bail!("the run was aborted at a gate"),
            _ => Ok(code.into()),
        }
    }
}

fn next_commands(ending: &Ending, journal: &Path, is_job: bool) -> Option<String> {
    // The journal's path is inside a container that ends with the job.
    if is_job {
        let advice =
            "answer the workflow's approval. This job counts as failed only because it is held";
        return matches!(ending, Ending::Held(_)).then(|| advice.to_owned());
    }
    let journal = shlex::try_quote(journal.to_str()?).ok()?;
    let resume = format!("playrunner procedure resume {journal}");
    match ending {
        Ending::Held(_) => Some(format!(
            "playrunner procedure approve {journal} (or deny, skip, abort), then {resume}"
        )),
        Ending::Interrupted => Some(resume),
        _ => None,
    }
}

/// A step for a person, on two lines.
pub fn describe(
    Pending {
        task,
        host,
        path,
        action,
        arguments,
    }: &Pending,
) -> String {
    let lines = [
        format!("{task:?} ({path}) on {host}"),
        format!("  {action}: {arguments}"),
    ];
    lines.map(|line| grammar::text(&line)).join("\n")
}
