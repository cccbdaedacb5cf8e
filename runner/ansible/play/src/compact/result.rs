//! The fields and further lines that one task result gets.

use playrunner_text::grammar;
use serde_json::Value;

/// How much of a failure's text is shown. The details file has the rest.
const MAX_LINES: usize = 20;
const MAX_WIDTH: usize = 500;
const MAX_ITEM: usize = 120;
/// Messages that say no more than the field beside them.
const REDUNDANT: [(&str, &str); 3] = [
    ("rc", "non-zero return code"),
    ("rc", "The command exited with a non-zero return code."),
    (
        "failed_when_result",
        "A 'failed_when' expression evaluated to 'True'.",
    ),
];

/// Builds the line for one result.
pub struct Line {
    kind: &'static str,
    fields: Vec<String>,
    further: String,
}

impl Line {
    pub fn new(kind: &'static str, host: &str, result: &Value) -> Self {
        // Older versions of ansible-core give only the delegate's address, not its name.
        let names = ["ansible_delegated_host", "ansible_host"];
        let delegate = names
            .iter()
            .find_map(|name| result["_ansible_delegated_vars"][name].as_str())
            .filter(|name| *name != host);
        let host = delegate.map_or_else(
            || host.to_owned(),
            |delegate| format!("{host} -> {delegate}"),
        );
        let item =
            item(result).map(|item| format!("item: {}", playrunner_text::clip(&item, MAX_ITEM)));
        Self {
            kind,
            fields: [host].into_iter().chain(item).collect(),
            further: String::new(),
        }
    }

    pub fn push(&mut self, field: impl Into<String>) {
        self.fields.push(field.into());
    }

    /// Adds text whose first line is a field, after `prefix`. With `brief`, its middle may be left out.
    fn block(&mut self, label: &str, prefix: &str, value: &Value, brief: bool) {
        let whole = text(value);
        let mut lines: Vec<String> = whole.trim().lines().map(str::to_owned).collect();
        if brief {
            // The first line says what it is about, and the cause is most often at the end.
            if lines.len() > MAX_LINES + 1 {
                let omitted = lines.len() - MAX_LINES;
                lines.splice(
                    1..=omitted,
                    [format!("... {omitted} more lines in the LOG file")],
                );
            }
            lines
                .iter_mut()
                .for_each(|line| *line = playrunner_text::clip(line, MAX_WIDTH));
        }
        if let Some((first, rest)) = lines.split_first() {
            self.push(format!("{prefix}{first}"));
            self.further
                .extend(rest.iter().map(|line| grammar::continuation(label, line)));
        }
    }

    pub fn unreachable(&mut self, result: &Value, brief: bool) {
        self.block("msg", "", &result["msg"], brief);
    }

    pub fn failure(&mut self, result: &Value, brief: bool) {
        let bare = self.fields.len();
        let redundant = result["msg"].as_str().is_some_and(|text| {
            REDUNDANT.iter().any(|(field, message)| {
                result.get(field).is_some()
                    && text.trim_start_matches("Task failed: Action failed: ") == *message
            })
        });
        for (label, names) in [
            ("msg", &["msg", "message", "reason"][..]),
            ("assertion", &["assertion"]),
            ("stderr", &["stderr", "module_stderr"]),
            ("stdout", &["stdout", "module_stdout"]),
        ] {
            let value = names
                .iter()
                .map(|name| &result[name])
                .find(|value| !text(value).is_empty());
            if let Some(value) = value.filter(|_| label != "msg" || !redundant) {
                self.block(label, &format!("{label}: "), value, brief);
            }
        }
        for (label, value) in [
            ("rc", &result["rc"]),
            ("failed_when", &result["failed_when_result"]),
        ] {
            if !matches!(value, Value::Null | Value::Bool(false)) {
                self.block(label, &format!("{label}: "), value, brief);
            }
        }
        if self.fields.len() == bare {
            self.push(if result.get("censored").is_some() {
                "msg: (hidden by no_log)"
            } else {
                "msg: (no details)"
            });
        }
    }

    /// What a `debug` task printed, whole, since it is in no other place.
    pub fn debug(&mut self, result: &Value) {
        let of_loop = ["ansible_loop_var", "ansible_index_var"].map(|name| result[name].as_str());
        let bookkeeping = [
            "changed",
            "failed",
            "skipped",
            "attempts",
            "warnings",
            "deprecations",
            "ansible_loop",
            "ansible_loop_var",
            "ansible_index_var",
        ];
        let printed = result
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| {
                !name.starts_with("_ansible")
                    && !bookkeeping.contains(&name.as_str())
                    && !of_loop.contains(&Some(name))
            });
        for (name, value) in printed {
            self.block("msg", &format!("{name}: "), value, false);
        }
    }

    pub fn finish(self) -> String {
        grammar::line(self.kind, self.fields) + &self.further
    }
}

/// A loop item as Ansible shows it: its `label` if it has one, which may be there to hide a secret.
pub fn item(result: &Value) -> Option<String> {
    if result.get("censored").is_some() {
        return None;
    }
    let own = || result.get(result["ansible_loop_var"].as_str()?);
    result
        .get("_ansible_item_label")
        .or_else(own)
        .map(playrunner_job::python_text)
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

/// A result for the details file: without arguments, internal keys, or the item behind a label.
pub fn cleaned(result: &Value) -> Value {
    let Some(fields) = result.as_object() else {
        return result.clone();
    };
    let item = result["ansible_loop_var"].as_str();
    let left_out = ["invocation", "ansible_loop", "stdout_lines", "stderr_lines"];
    let kept = fields.iter().filter(|(name, _)| {
        !name.starts_with("_ansible") && !left_out.contains(&name.as_str()) && item != Some(name)
    });
    kept.map(|(name, value)| match (name.as_str(), value) {
        ("results", Value::Array(items)) => (name.clone(), items.iter().map(cleaned).collect()),
        _ => (name.clone(), value.clone()),
    })
    .collect()
}
