//! Keeps secrets out of what we show of arguments, results and variables.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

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

/// Whether a variable or argument of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let parts = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "credential",
        "apikey",
        "authorization",
    ];
    let whole = ["pass", "pwd", "pw", "key", "vault", "salt", "psk", "cookie"];
    let about = ["file", "path", "dir", "length", "name", "type"];
    let harmless = matches!(&*name, "key" | "update_password")
        || words.last().is_some_and(|word| about.contains(word))
        || words
            .iter()
            .any(|word| matches!(*word, "public" | "pub" | "gpg"));
    !harmless
        && (parts.iter().any(|part| name.contains(part))
            || words.iter().any(|word| whole.contains(word)))
}

/// Whether text holds a URL with a password, or something like `password=…`.
pub fn has_inline_secret(text: &str) -> bool {
    Secrets::default().hide_text(text) != text
}

/// Text known to be secret, longest first so that no part of one outlives a shorter one inside it.
#[derive(Default)]
pub struct Secrets(BTreeSet<(Reverse<usize>, String)>);

impl Secrets {
    /// Learns all the text in a value.
    pub fn learn(&mut self, value: &Value) {
        let mut add = |text: &str| {
            if text.len() >= MIN_LENGTH {
                // Output shows a mapping as JSON, and a loop item as Python does.
                let python = text.replace('\\', "\\\\");
                let json = python.replace('"', "\\\"").replace('\t', "\\t");
                let url = utf8_percent_encode(text, IN_A_URL).to_string();
                let base64 = BASE64_STANDARD_NO_PAD.encode(text);
                let forms = [text.to_owned(), python, json, url, base64];
                self.0.extend(forms.map(|form| (Reverse(form.len()), form)));
            }
        };
        match value {
            Value::String(text) => text.lines().map(str::trim).for_each(add),
            Value::Number(number) => add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Object(fields) => fields.values().for_each(|item| self.learn(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Learns the text that lies under a secret's name.
    pub fn learn_named(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn_named(item)),
            Value::Object(fields) => {
                for (name, item) in fields {
                    if is_secret_name(name) {
                        self.learn(item)
                    } else {
                        self.learn_named(item)
                    }
                }
            }
            _ => {}
        }
    }

    /// The value without what was learnt, what has a secret's name, or a URL's password.
    pub fn hide(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.hide_text(text).into(),
            Value::Number(number) if self.hide_text(&number.to_string()) == HIDDEN => HIDDEN.into(),
            Value::Array(items) => items.iter().map(|item| self.hide(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(name, item)| match item {
                    Value::Null | Value::Bool(_) => (name.clone(), item.clone()),
                    _ if is_secret_name(name) => (name.clone(), HIDDEN.into()),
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
