//! A run's history up to a step, whose result may be edited.

use std::path::Path;

use serde_json::Value;

use super::*;

pub struct Fork {
    /// What the new run starts from. It holds no decision: every gate ahead is asked again.
    pub(crate) records: Vec<Record>,
}

impl Fork {
    /// Keeps the steps up to and including `at`. The fields of `edit` replace those of its result.
    pub fn new(
        source: &Path,
        history: &History,
        at: usize,
        edit: Option<&Value>,
        actor: &str,
    ) -> Result<Self, Error> {
        let last = history.step(at)?;
        let mut outcome = last.outcome.cloned().ok_or_else(|| {
            Error::Invalid(format!("step {at} has no outcome. Fork at an earlier step"))
        })?;
        if let Some(edit) = edit {
            apply(edit, &last.request.call, &mut outcome)?;
        }
        let mut records = Vec::new();
        let mut before = true;
        for Record { time, entry } in history.records {
            let entry = match entry {
                Entry::Started(start) => Entry::Started(Start {
                    actor: actor.to_owned(),
                    forked_from: Some(Origin {
                        journal: fs_err::canonicalize(source)?,
                        step: at,
                    }),
                    ..start.clone()
                }),
                Entry::Pinned { .. } | Entry::Inputs { .. } => entry.clone(),
                Entry::Batch(_) | Entry::Task(_) if before => entry.clone(),
                Entry::Intent { step, .. } if *step <= at => {
                    before = *step < at;
                    entry.clone()
                }
                Entry::Outcome(Outcome { step, .. }) if *step == at => {
                    Entry::Outcome(outcome.clone())
                }
                Entry::Outcome(Outcome { step, .. }) | Entry::Resolved { step, .. }
                    if *step <= at =>
                {
                    entry.clone()
                }
                _ => continue,
            };
            records.push(Record { time: *time, entry });
        }
        Ok(Self { records })
    }

    pub fn history(&self) -> History<'_> {
        History::of(&self.records)
    }

    /// Makes the journal of a live fork.
    pub fn save(self, directory: &Path, key: Key) -> Result<Journal, Error> {
        Journal::create(
            directory,
            key,
            self.records
                .into_iter()
                .map(|record| record.entry)
                .collect(),
        )
    }
}

fn apply(edit: &Value, call: &Call, outcome: &mut Outcome) -> Result<(), Error> {
    let step = outcome.step;
    let invalid = |cause: &str| Error::Invalid(format!("the result of step {step} {cause}"));
    let recorded: Value = serde_json::from_str(&outcome.sealed)
        .map_err(|_| invalid("holds values that JSON cannot, so it cannot be edited"))?;
    let result = match (call.nature, recorded["result"].as_object(), edit) {
        (Nature::Rebuilt, ..) => {
            return Err(invalid("is not used: its action runs again on replay"));
        }
        (Nature::Lookup, _, Value::Array(_)) => edit.clone(),
        (Nature::Lookup, ..) => return Err(invalid("is a lookup's, so the edit must be a list")),
        (_, Some(fields), Value::Object(changes)) => {
            let mut fields = fields.clone();
            // Ansible derives `stdout_lines` and `stderr_lines`, which must not contradict an
            // edited field.
            for stream in ["stdout", "stderr"] {
                if let Some(text) = changes.get(stream).and_then(Value::as_str) {
                    fields.insert(format!("{stream}_lines"), text.lines().collect());
                }
            }
            if let Some(code) = changes.get("rc") {
                fields.insert("failed".into(), (code != 0).into());
            }
            fields.extend(changes.clone());
            fields.into()
        }
        _ => {
            return Err(invalid(
                "is a mapping, so the edit must be one, such as {\"rc\": 0}",
            ));
        }
    };
    let flags = [
        Status::Unreachable,
        Status::Failed,
        Status::Skipped,
        Status::Changed,
    ];
    let status = flags
        .into_iter()
        .find(|flag| result[flag.to_string()] == true);
    outcome.status = status.unwrap_or(Status::Ok);
    outcome.failure_kind =
        FailureKind::of(outcome.status, result["msg"].as_str().unwrap_or_default());
    outcome.source = Source::Edited;
    outcome.sealed = serde_json::json!({"result": result}).to_string();
    Ok(())
}
