//! Telling plain values from those that Ansible would template or decrypt.

use playrunner_files::yaml::{Kind, Node, Tag};

/// Whether Ansible would use the value as it is written.
pub fn is_literal(node: &Node) -> bool {
    match (&node.tag, &node.kind) {
        (Some(Tag::Vault | Tag::Other(_)), _) => false,
        (_, Kind::List(items)) => items.iter().all(is_literal),
        (_, Kind::Map(entries)) => entries.iter().all(|(_, value)| is_literal(value)),
        (None, Kind::Text(text)) => !has_jinja(text),
        _ => true,
    }
}

pub fn has_jinja(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|open| text.contains(open))
}
