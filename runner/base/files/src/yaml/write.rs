//! Writes YAML with block collections, and with quotes wherever YAML 1.1 could read text as
//! something else. serde_yaml leaves `yes` and dates unquoted, and Ansible would misread those.

use std::fmt::Write;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Kind, Node, Tag};

/// Marks text that must be written without quotes, such as a date. The tag itself is left out.
pub const UNQUOTED_TAG: &str = "playrunner-typed";
const NOT_IN_TAG: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/')
    .remove(b':');

/// A document for people to read: tags are kept, and text is quoted only where it must be.
pub fn write(document: &Node) -> String {
    Writer::document(document, Quoting::WhereNeeded)
}

/// A document for programs to read: each text value is in double quotes, on one line.
pub fn write_data(data: &Value) -> String {
    Writer::document(&untagged(data), Quoting::Always)
}

/// Unlike [`Node::from_json`], this gives no key a special meaning.
fn untagged(data: &Value) -> Node {
    let kind = match data {
        Value::Array(items) => Kind::List(items.iter().map(untagged).collect()),
        Value::Object(fields) => {
            let entry = |(key, value): (&String, _)| {
                (Node::from_json(key.as_str().into()), untagged(value))
            };
            Kind::Map(fields.iter().map(entry).collect())
        }
        scalar => return Node::from_json(scalar.clone()),
    };
    Node {
        kind,
        tag: None,
        line: 1,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    WhereNeeded,
    /// Except for keys in `snake_case`.
    Always,
}

fn is_unquoted(node: &Node) -> bool {
    matches!(&node.tag, Some(Tag::Other(name)) if name == UNQUOTED_TAG)
}

struct Writer {
    out: String,
    quoting: Quoting,
}

impl Writer {
    fn document(root: &Node, quoting: Quoting) -> String {
        let mut writer = Self {
            out: "---".into(),
            quoting,
        };
        writer.value(root, 0, false, false);
        writer.out + "\n"
    }

    /// Continues the line after a key's colon or an item's dash.
    fn value(&mut self, node: &Node, indent: usize, after_dash: bool, in_unsafe: bool) {
        let tag = match &node.tag {
            Some(Tag::Unsafe) if !in_unsafe => Some("unsafe"),
            Some(Tag::Vault) => Some("vault"),
            Some(Tag::Other(name)) if !is_unquoted(node) => Some(name.as_str()),
            _ => None,
        };
        if let Some(tag) = tag {
            let _ = write!(self.out, " !{}", utf8_percent_encode(tag, NOT_IN_TAG));
        }
        let in_unsafe = in_unsafe || node.tag == Some(Tag::Unsafe);
        let new_line = format!("\n{:indent$}", "");
        let lead = |index| {
            if index == 0 && after_dash && tag.is_none() {
                " "
            } else {
                new_line.as_str()
            }
        };
        match &node.kind {
            Kind::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    let _ = write!(self.out, "{}-", lead(index));
                    self.value(item, indent + 2, true, in_unsafe);
                }
            }
            Kind::Map(entries) if !entries.is_empty() => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    let tag = if key.tag == Some(Tag::Unsafe) {
                        "!unsafe "
                    } else {
                        ""
                    };
                    let key = self.key(key);
                    let _ = write!(self.out, "{}{tag}{key}:", lead(index));
                    self.value(value, indent + 2, false, in_unsafe);
                }
            }
            Kind::Text(text) if self.quoting == Quoting::WhereNeeded && fits_a_block(text) => {
                self.out += if text.ends_with('\n') { " |" } else { " |-" };
                for line in text.lines() {
                    let _ = write!(
                        self.out,
                        "{}{line}",
                        if line.is_empty() { "\n" } else { &new_line }
                    );
                }
            }
            _ => {
                let text = self.scalar(node);
                let _ = write!(self.out, " {text}");
            }
        }
    }

    fn key(&self, key: &Node) -> String {
        let is_snake_case = |name: &str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        match key.as_str() {
            Some(name) if is_snake_case(name) && is_plain(name) => name.to_owned(),
            _ => self.scalar(key),
        }
    }

    fn scalar(&self, node: &Node) -> String {
        match &node.kind {
            Kind::Number { source, .. } if !source.contains('e') || source.contains(['.', 'x']) => {
                source.clone()
            }
            // JSON's `1e+30` is text in YAML 1.1.
            Kind::Number { source, .. } => source.replace('e', ".0e"),
            Kind::Text(text) if self.quoting == Quoting::Always => quoted(text),
            Kind::Text(text) if is_plain(text) || is_unquoted(node) => text.clone(),
            Kind::Text(text) => quoted(text),
            _ => node.to_json().to_string(),
        }
    }
}

/// What YAML forbids or takes for a line break.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn is_plain(text: &str) -> bool {
    let special = ["y", "n", "yes", "no", "true", "false", "on", "off", "null"];
    text.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '/' | '_'))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && !special.contains(&text.to_lowercase().as_str())
}

fn fits_a_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.contains('\n')
        && !body.starts_with([' ', '\n'])
        && !body.ends_with([' ', '\n'])
        && !body.contains(|c| c != '\n' && needs_escape(c))
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if needs_escape(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_keeps_its_types_and_shows_no_unprintable_character() {
        let data = json!({"no": ["yes", "a\u{ffff}\u{7f}\u{85}\nb", 1e-7], "a_b": {"__ansible_unsafe": "x"}});
        let expected = r#"---
"no":
  - "yes"
  - "a\uffff\u007f\u0085\nb"
  - 1.0e-7
a_b:
  __ansible_unsafe: "x"
"#;
        assert_eq!(write_data(&data), expected);
    }
}
