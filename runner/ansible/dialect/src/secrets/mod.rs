//! Finds known secrets in every form that Ansible may print them in, and masks them.
//!
//! [`Secrets`] is for arguments, results and variables. [`JobSecrets`] applies it to the command
//! and the environment of a job.

mod job;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playrunner_text::secret::names_secret_value;
use serde_json::Value;

pub use job::{JobSecrets, MASK};

/// What stands in for a secret in a value or a text.
pub const HIDDEN: &str = "********";
/// Shorter text would hide ordinary words and numbers everywhere.
const MIN_LENGTH: usize = 4;
/// What Jinja's `urlencode` escapes.
const IN_A_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'/');

/// Whether text holds a URL with a password, or something like `password=…`.
pub fn has_inline_secret(text: &str) -> bool {
    Secrets::default().hide_text(text) != text
}

/// Text known to be secret. The longest comes first: masking a short secret that lies inside a
/// long one would leave the rest of the long one visible.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<(Reverse<usize>, String)>);

impl Secrets {
    fn learn_text(&mut self, text: &str) {
        if text.len() >= MIN_LENGTH {
            // Output shows a mapping as JSON, and a loop item as Python does.
            let python = text.replace('\\', "\\\\");
            let json = python.replace('"', "\\\"").replace('\t', "\\t");
            let url = utf8_percent_encode(text, IN_A_URL).to_string();
            let base64 = BASE64_STANDARD_NO_PAD.encode(text);
            let forms = [text.to_owned(), python, json, url, base64];
            self.0.extend(forms.map(|form| (Reverse(form.len()), form)));
        }
    }

    fn any_is_in(&self, text: &str) -> bool {
        self.0.iter().any(|(_, secret)| text.contains(secret))
    }

    /// Learns all the text in a value.
    pub fn learn(&mut self, value: &Value) {
        match value {
            Value::String(text) => text
                .lines()
                .map(str::trim)
                .for_each(|line| self.learn_text(line)),
            Value::Number(number) => self.learn_text(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Object(fields) => fields.values().for_each(|item| self.learn(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Learns the values of the fields, at any depth, whose names look secret.
    pub fn learn_named(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn_named(item)),
            Value::Object(fields) => {
                for (name, item) in fields {
                    if names_secret_value(name) {
                        self.learn(item)
                    } else {
                        self.learn_named(item)
                    }
                }
            }
            _ => {}
        }
    }

    /// The value with learnt secrets, secret-looking fields and URLs' passwords masked.
    pub fn hide(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.hide_text(text).into(),
            Value::Number(number) if self.hide_text(&number.to_string()) == HIDDEN => HIDDEN.into(),
            Value::Array(items) => items.iter().map(|item| self.hide(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(name, item)| match item {
                    Value::Null | Value::Bool(_) => (name.clone(), item.clone()),
                    _ if names_secret_value(name) => (name.clone(), HIDDEN.into()),
                    _ => (name.clone(), self.hide(item)),
                })
                .collect(),
            _ => value.clone(),
        }
    }

    pub fn hide_text(&self, text: &str) -> String {
        static INLINE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            let url = r"://[^/\s:@]*:)[^/\s]+(@)";
            let assignment =
                r#"(?:passw(?:or)?d|secret|token|api_?key)[a-z_]*=)(?:"[^"]*"|'[^']*'|[^\s&]+)"#;
            regex::Regex::new(&format!("({url}|((?i){assignment}")).expect("a valid pattern")
        });
        let text = self.0.iter().fold(text.to_owned(), |text, (_, secret)| {
            hide_clipped(text.replace(secret, HIDDEN), secret)
        });
        if !text.contains(['=', '@']) {
            return text;
        }
        INLINE
            .replace_all(&text, format!("${{1}}${{3}}{HIDDEN}${{2}}"))
            .into_owned()
    }
}

/// Hides the start of a secret, where a long line was clipped within it.
fn hide_clipped(text: String, secret: &str) -> String {
    if !text.contains('…') {
        return text;
    }
    let hide = |piece: &str| {
        let kept = piece.strip_suffix('…')?;
        let lengths = MIN_LENGTH..=secret.len().min(kept.len());
        let before = lengths
            .rev()
            .find_map(|length| kept.strip_suffix(secret.get(..length)?))?;
        Some(format!("{before}{HIDDEN}…"))
    };
    text.split_inclusive('…')
        .map(|piece| hide(piece).unwrap_or_else(|| piece.to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hides_by_name_by_value_and_by_shape() {
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"stdout": "hunter22\n"}));
        let shown = secrets.hide(&json!({
            "url_password": "x", "keyboard": "us", "no_password": false,
            "cmd": "login hunter22 --Token=abc https://me:pw@example.com/",
        }));
        let cmd = "login ******** --Token=******** https://me:********@example.com/";
        assert_eq!(
            shown,
            json!({"url_password": HIDDEN, "keyboard": "us", "no_password": false, "cmd": cmd})
        );
    }
}
