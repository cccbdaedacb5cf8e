//! From parser events to a tree.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{self as granit, Event, Parser, ScalarStyle, StrInput};

use super::{Error, Kind, MAX_ALIAS_WEIGHT, MAX_DEPTH, Node, Tag, scalar};

pub(super) fn document(text: &str) -> Result<Node, Error> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied: 0,
    };
    let root = builder.node(0)?.unwrap_or(Node {
        kind: Kind::Null,
        tag: None,
        line: 1,
    });
    match builder.node(0)? {
        Some(extra) if !extra.is_null() => {
            Err(error(extra.line, "expected one document, found a second"))
        }
        _ => Ok(root),
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl Builder<'_> {
    /// The next node, or `None` at the end of the collection or stream that holds it.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Error> {
        loop {
            let Some(next) = self.parser.next() else {
                return Ok(None);
            };
            let (event, span) = next.map_err(|cause| error(cause.marker().line(), cause.info()))?;
            let line = span.start.line();
            if depth > MAX_DEPTH {
                return Err(too_deep(line));
            }
            let (kind, tag, anchor) = match event {
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let typed = match tag.as_deref().map(granit::Tag::core_suffix) {
                        // As in PyYAML, a lone `!` asks for the type to be worked out.
                        _ if tag.as_ref().is_some_and(|tag| tag.suffix() == "!") => true,
                        Some(Some("str")) | Some(None) => false,
                        Some(Some(_)) => true,
                        None => matches!(style, ScalarStyle::Plain { .. }),
                    };
                    let kind = if typed {
                        scalar::resolve(&value)
                    } else {
                        Kind::Text(value.into_owned())
                    };
                    (kind, tag, anchor_id)
                }
                Event::SequenceStart { anchor_id, tag, .. } => {
                    (Kind::List(self.children(depth)?), tag, anchor_id)
                }
                Event::MappingStart { anchor_id, tag, .. } => {
                    (mapping(self.children(depth)?)?, tag, anchor_id)
                }
                Event::Alias { anchor_id, .. } => {
                    return self.copy(anchor_id, depth, line).map(Some);
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let mut node = Node {
                kind,
                tag: tag.as_deref().and_then(ansible_tag),
                line,
            };
            if node.tag == Some(Tag::Unsafe) {
                mark_unsafe(&mut node);
            }
            if anchor != 0 {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, Error> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn copy(&mut self, anchor: usize, depth: usize, line: usize) -> Result<Node, Error> {
        let node = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| error(line, "an alias refers to its own parent"))?;
        let (weight, height) = measure(node);
        self.copied += weight;
        if self.copied > MAX_ALIAS_WEIGHT {
            return Err(error(
                line,
                format!("aliases expand to more than {MAX_ALIAS_WEIGHT} nodes"),
            ));
        }
        if depth + height > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(node.clone())
    }
}

fn mapping(children: Vec<Node>) -> Result<Kind, Error> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        if key.as_str() != Some("<<") {
            own.push((key, value));
            continue;
        }
        let sources = match value.kind {
            Kind::List(sources) => sources,
            _ => vec![value],
        };
        // Reversed: the first merged mapping must win, and below the last duplicate key does.
        for source in sources.into_iter().rev() {
            let Kind::Map(entries) = source.kind else {
                return Err(error(
                    source.line,
                    "`<<` takes a mapping or a list of mappings",
                ));
            };
            merged.extend(entries);
        }
    }
    let mut entries: Vec<(Node, Node)> = Vec::new();
    let mut positions = HashMap::new();
    for entry in merged.into_iter().chain(own) {
        let position = *positions.entry(entry.0.key_text()).or_insert(entries.len());
        match entries.get_mut(position) {
            Some(earlier) => *earlier = entry,
            None => entries.push(entry),
        }
    }
    Ok(Kind::Map(entries))
}

fn ansible_tag(tag: &granit::Tag) -> Option<Tag> {
    match tag.suffix() {
        _ if tag.is_yaml_core_schema() => None,
        "!" => None,
        "unsafe" => Some(Tag::Unsafe),
        "vault" | "vault-encrypted" => Some(Tag::Vault),
        other => Some(Tag::Other(other.to_owned())),
    }
}

fn mark_unsafe(node: &mut Node) {
    node.tag.get_or_insert(Tag::Unsafe);
    match &mut node.kind {
        Kind::List(items) => items.iter_mut().for_each(mark_unsafe),
        Kind::Map(entries) => entries.iter_mut().for_each(|(_, value)| mark_unsafe(value)),
        _ => {}
    }
}

/// What a copy of `node` costs, and how deep it goes.
fn measure(node: &Node) -> (usize, usize) {
    let add = |(weight, height): (usize, usize), child| {
        let (child_weight, child_height) = measure(child);
        (weight + child_weight, height.max(child_height + 1))
    };
    match &node.kind {
        Kind::Text(text) => (1 + text.len() / 64, 0),
        Kind::List(items) => items.iter().fold((1, 0), add),
        Kind::Map(entries) => entries
            .iter()
            .flat_map(|(key, value)| [key, value])
            .fold((1, 0), add),
        _ => (1, 0),
    }
}

fn too_deep(line: usize) -> Error {
    error(line, format!("nested more than {MAX_DEPTH} levels deep"))
}

fn error(line: usize, message: impl Into<String>) -> Error {
    Error {
        line,
        message: message.into(),
    }
}
