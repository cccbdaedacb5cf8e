//! What people and agents may see of a journal's payloads.

use std::borrow::Cow;
use std::collections::BTreeMap;

use playrunner_dialect::secrets::Secrets;
use serde::Serialize;
use serde_json::Value;

use super::*;

const NO_LOG: &str = "hidden by no_log";

/// A step that waits for a decision, or that a simulation stopped at.
#[derive(Clone, Serialize)]
pub struct Pending {
    pub task: String,
    pub host: String,
    pub path: String,
    pub action: String,
    pub arguments: Value,
}

/// Hides `no_log` steps, and also their values wherever a later step uses them.
pub struct Viewer(Secrets);

fn learn_variables(secrets: &mut Secrets, input: &Input) {
    for (name, value) in &input.variables {
        secrets.learn_named(&serde_json::json!({name: value}));
    }
}

impl Viewer {
    pub fn new(history: &History) -> Self {
        let mut secrets = Secrets::default();
        for Step {
            request, outcome, ..
        } in &history.steps
        {
            learn_variables(&mut secrets, &request.sealed);
            let result = outcome.map_or(Value::Null, result);
            if request.call.no_log {
                secrets.learn(&parse(&request.sealed.arguments));
            }
            if request.call.no_log || request.call.action == "password" {
                secrets.learn(&result);
            } else if request.call.action == "include_vars" {
                secrets.learn_named(&result);
            }
        }
        Self(secrets)
    }

    /// Output of the run, in which a later task may have printed a hidden value.
    pub fn text(&self, output: &str) -> String {
        self.0.hide_text(output)
    }

    pub fn pending(&self, Request { call, sealed }: &Request) -> Pending {
        let mut arguments = if call.no_log {
            NO_LOG.into()
        } else {
            let mut secrets = Cow::Borrowed(&self.0);
            if !sealed.variables.is_empty() {
                learn_variables(secrets.to_mut(), sealed);
            }
            secrets.hide(&parse(&sealed.arguments))
        };
        if let Some(fields) = arguments.as_object_mut() {
            fields.shift_remove("_uses_shell");
            // The module declares it `no_log`, since it so often comes from a vault.
            if let Some(content) = fields.get_mut("content").filter(|_| call.action == "copy") {
                *content = NO_LOG.into();
            }
        }
        Pending {
            task: call.name.clone(),
            host: call.run.host.clone(),
            path: call.run.task.path.clone(),
            action: match call.nature {
                Nature::Lookup => format!("lookup {}", call.action),
                _ => call.action.clone(),
            },
            arguments,
        }
    }

    /// All that may be seen of a step.
    pub fn step(&self, step: &Step) -> Value {
        let Pending {
            task,
            host,
            path,
            action,
            arguments,
        } = self.pending(step.request);
        serde_json::json!({
            "step": step.number, "task": task, "host": host, "path": path, "action": action,
            "arguments": arguments,
            "status": step.outcome.map(|outcome| outcome.status),
            "failure_kind": step.outcome.and_then(|outcome| outcome.failure_kind),
            "result": self.result(step),
        })
    }

    /// A step's result, without what repeats its arguments or its other fields.
    fn result(&self, step: &Step) -> Value {
        let call = &step.request.call;
        let mut result = match step.outcome {
            None => return Value::Null,
            Some(_) if call.no_log => return NO_LOG.into(),
            // Ansible never prints these, and they often come from a vault.
            Some(_) if call.nature == Nature::Lookup || call.action == "include_vars" => {
                return "hidden".into();
            }
            Some(outcome) => result(outcome),
        };
        if let Some(fields) = result.as_object_mut() {
            let repeats = [
                "invocation",
                "stdout_lines",
                "stderr_lines",
                "start",
                "end",
                "delta",
            ];
            fields.retain(|name, value| {
                !name.starts_with("_ansible") && !repeats.contains(&name.as_str()) && *value != ""
            });
        }
        self.0.hide(&result)
    }
}

impl History<'_> {
    /// By host, each variable that `register` set, with the step whose result it holds.
    pub fn registers(&self) -> BTreeMap<&str, BTreeMap<&str, usize>> {
        let mut hosts: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for step in self.steps.iter().filter(|step| step.outcome.is_some()) {
            let call = &step.request.call;
            for name in call
                .registers
                .iter()
                .filter(|_| call.nature != Nature::Lookup)
            {
                hosts
                    .entry(call.run.host.as_str())
                    .or_default()
                    .insert(name.as_str(), step.number);
            }
        }
        hosts
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| "not valid text".into())
}

fn result(outcome: &Outcome) -> Value {
    match parse(&outcome.sealed) {
        Value::Object(mut fields) => fields.remove("result").unwrap_or_default(),
        other => other,
    }
}
