//! YAML as Ansible reads it: 1.1 scalars, merge keys, the last duplicate key winning, and the
//! `!unsafe` and `!vault` tags. No serde crate does all of that, so this builds a small tree
//! from a parser's events.

mod build;
mod scalar;
mod write;

use serde_json::Value;

use crate::MAX_TEXT_BYTES;
pub use write::{UNQUOTED_TAG, write, write_data};

/// The deepest nesting.
pub const MAX_DEPTH: usize = 128;
/// How much aliases may copy, counted in nodes and in 64-byte pieces of text.
pub const MAX_ALIAS_WEIGHT: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    /// The tag on this node or, for `!unsafe`, on any that holds it.
    pub tag: Option<Tag>,
    /// Counted from 1.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Null,
    Bool(bool),
    /// `source` is the spelling, which matters where `0123456` was meant as text.
    Number {
        value: serde_json::Number,
        source: String,
    },
    Text(String),
    List(Vec<Node>),
    /// In document order, with merge keys applied and no key twice.
    Map(Vec<(Node, Node)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tag {
    /// Text that is never a template.
    Unsafe,
    /// Text that is encrypted.
    Vault,
    /// Any other tag outside YAML's own, without its `!`.
    Other(String),
}

/// Parses one document. An empty one is null. JSON is read as JSON first, as Ansible does.
pub fn parse(text: &str) -> Result<Node, Error> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!("the document is larger than {} MiB", MAX_TEXT_BYTES >> 20);
        return Err(Error { line: 1, message });
    }
    match serde_json::from_str::<Value>(text) {
        Ok(json) if json.is_object() || json.is_array() => Ok(Node::from_json(json)),
        _ => build::document(text),
    }
}

impl Node {
    /// JSON has no positions, so every node is on line 1.
    pub fn from_json(json: Value) -> Self {
        let kind = match json {
            Value::Null => Kind::Null,
            Value::Bool(flag) => Kind::Bool(flag),
            Value::Number(value) => Kind::Number {
                source: value.to_string(),
                value,
            },
            Value::String(text) => Kind::Text(text),
            Value::Array(items) => Kind::List(items.into_iter().map(Self::from_json).collect()),
            Value::Object(fields) => {
                // How Ansible spells the two tags in JSON.
                for (key, tag) in [
                    ("__ansible_unsafe", Tag::Unsafe),
                    ("__ansible_vault", Tag::Vault),
                ] {
                    if let Some(Value::String(text)) = fields.get(key) {
                        return Self {
                            kind: Kind::Text(text.clone()),
                            tag: Some(tag),
                            line: 1,
                        };
                    }
                }
                let entry =
                    |(key, value)| (Self::from_json(Value::String(key)), Self::from_json(value));
                Kind::Map(fields.into_iter().map(entry).collect())
            }
        };
        Self {
            kind,
            tag: None,
            line: 1,
        }
    }

    /// The plain value. Tags are dropped, and keys become text.
    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Bool(flag) => Value::Bool(*flag),
            Kind::Number { value, .. } => Value::Number(value.clone()),
            Kind::Text(text) => Value::String(text.clone()),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.key_text(), value.to_json()))
                .collect(),
        }
    }

    /// This node as the name of a mapping's entry.
    pub fn key_text(&self) -> String {
        self.as_str()
            .map_or_else(|| self.to_json().to_string(), str::to_owned)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        match &self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.kind == Kind::Null
    }

    /// A mapping's value under `key`.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self
            .as_map()?
            .iter()
            .find(|(name, _)| name.as_str() == Some(key));
        entry.map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn json_of(text: &str) -> Value {
        parse(text).unwrap().to_json()
    }

    #[test]
    fn scalars_follow_yaml_1_1() {
        let text = "[yes, Off, y, n, ~, 0644, 0x1f, 1_000, 1:30, 089, 1.5, 1e3, 1.0e+3, '1', !!str 2, tRue]";
        let expected = json!([
            true, false, "y", "n", null, 420, 31, 1000, 90, "089", 1.5, "1e3", 1000.0, "1", "2",
            "tRue"
        ]);
        assert_eq!(json_of(text), expected);
    }

    #[test]
    fn merge_keys_yield_to_own_keys_and_the_last_duplicate_wins() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 8, <<: [*a, *b], x: 9}";
        assert_eq!(json_of(text)["c"], json!({"x": 9, "y": 1, "z": 2}));
    }

    #[test]
    fn tags_and_lines_are_kept() {
        let root =
            parse("!unsafe 'a': !unsafe '{{ b }}'\r\nc: !vault |\r\n  x\r\nd: !unsafe [e]\r\n")
                .unwrap();
        assert_eq!(root.get("a").unwrap().tag, Some(Tag::Unsafe));
        assert_eq!(root.get("c").unwrap().tag, Some(Tag::Vault));
        assert_eq!(root.get("d").unwrap().line, 4);
        assert_eq!(
            root.get("d").unwrap().as_list().unwrap()[0].tag,
            Some(Tag::Unsafe)
        );
    }

    #[test]
    fn empty_documents_are_null_and_json_may_hold_tabs() {
        assert_eq!(json_of("# nothing\n"), Value::Null);
        assert_eq!(json_of("---\n"), Value::Null);
        assert_eq!(json_of("{\n\t\"a\": 1e3\n}"), json!({"a": 1000.0}));
    }

    #[test]
    fn input_past_a_limit_is_refused() {
        let mut bomb = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
        for level in 1..12 {
            bomb += &format!(
                "a{level}: &a{level} [{}]\n",
                format!("*a{}, ", level - 1).repeat(9)
            );
        }
        assert!(parse(&bomb).unwrap_err().message.contains("aliases"));
        assert!(parse(&"[".repeat(200)).is_err());
        assert!(
            parse("a: 1\n---\nb: 2")
                .unwrap_err()
                .message
                .contains("one document")
        );
    }
}
