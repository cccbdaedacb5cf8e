//! A journal as lines for people. Only the unencrypted fields are used.

use serde_json::Value;

use super::*;
use crate::report::one_line;

impl History<'_> {
    /// One line for each step, decision, start and stop, and for each task that no step explains.
    pub fn log(&self) -> impl Iterator<Item = (jiff::Timestamp, String)> {
        self.records
            .iter()
            .filter_map(|record| Some((record.time, one_line(&self.line(&record.entry)?))))
    }

    fn line(&self, entry: &Entry) -> Option<String> {
        let verdict = |status: Status, kind: Option<FailureKind>| match kind {
            Some(kind) => format!("{status} ({kind})"),
            None => status.to_string(),
        };
        let signed = |by: &Signature| match &by.reason {
            Some(reason) => format!("by {}: {reason}", by.actor),
            None => format!("by {}", by.actor),
        };
        Some(match entry {
            Entry::Started(Start {
                playbook,
                gates,
                actor,
                forked_from,
                ..
            }) => {
                let gates = gates
                    .iter()
                    .map(|gate| format!(", gate {gate:?}"))
                    .collect::<String>();
                let origin = forked_from.iter().map(|Origin { journal, step }| {
                    format!(", forked from step {step} of {}", journal.display())
                });
                format!(
                    "started {playbook} by {actor}{gates}{}",
                    origin.collect::<String>()
                )
            }
            Entry::Resumed { actor } => format!("resumed by {actor}"),
            Entry::Batch(batch) => format!("play {:?}, hosts: {}", batch.name, batch.hosts.len()),
            Entry::Intent {
                step,
                request: Request { call, .. },
            } => {
                let outcome = match self.step(*step).ok()?.outcome {
                    None => "no outcome".into(),
                    Some(outcome) if outcome.source == Source::Ansible => {
                        verdict(outcome.status, outcome.failure_kind)
                    }
                    Some(outcome) => format!("{} [{}]", outcome.status, outcome.source),
                };
                format!("step {step} {outcome}: {}, {call}", call.action)
            }
            Entry::Task(TaskEnd {
                status: Status::Ok | Status::Changed,
                ..
            }) => return None,
            Entry::Task(TaskEnd {
                run,
                name,
                status,
                failure_kind,
            }) => {
                format!(
                    "task {}: {name:?} ({}) on {}",
                    verdict(*status, *failure_kind),
                    run.task.path,
                    run.host
                )
            }
            Entry::Held(request) => format!("held {}", request.call),
            Entry::Decided {
                name, decision, by, ..
            } => format!("{decision} {name:?} {}", signed(by)),
            Entry::Resolved {
                step,
                resolution,
                by,
            } => format!("step {step} was in doubt; {resolution} {}", signed(by)),
            Entry::Stopped(Stop::Finished { exit_code }) => {
                format!("finished with exit code {exit_code}")
            }
            Entry::Stopped(Stop::Refused { cause }) => format!("stopped: {cause}"),
            Entry::Stopped(Stop::Held) => "stopped to wait for a decision".into(),
            Entry::Stopped(Stop::Aborted) => "aborted".into(),
            Entry::Stopped(Stop::Interrupted) => "interrupted".into(),
            Entry::Pinned { .. } | Entry::Inputs { .. } | Entry::Outcome(_) => return None,
        })
    }
}

impl Record {
    /// The record without its payload.
    pub fn clear(&self) -> Value {
        let mut fields = serde_json::to_value(self).unwrap_or_default();
        fields
            .as_object_mut()
            .map(|fields| fields.shift_remove("sealed"));
        fields
    }
}
