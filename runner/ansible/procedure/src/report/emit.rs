//! A playbook in one fixed style: block collections, no aliases or comments, and quotes wherever
//! YAML 1.1 could read text as something else.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playrunner_files::yaml::{self, Kind, Node, Tag};
use regex::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};

use crate::playbook::Playbook;

const TYPED_TAG: &str = "playrunner-typed";
const NOT_IN_TAG: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/')
    .remove(b':');

/// The YAML, unless it would show secrets without `show_secrets`: then their lines. Hiding them
/// would change what the playbook means.
pub fn canonical_yaml(playbook: &Playbook, show_secrets: bool) -> Result<String, Vec<usize>> {
    if !show_secrets && !playbook.secret_lines.is_empty() {
        return Err(playbook.secret_lines.iter().copied().collect());
    }
    let marked = mark_typed_text(&playbook.text).and_then(|text| yaml::parse(&text).ok());
    let mut writer = Writer { out: "---".into() };
    writer.value(
        marked.as_ref().unwrap_or(&playbook.document),
        0,
        false,
        false,
    );
    Ok(writer.out + "\n")
}

/// Our tree keeps dates, infinities and huge numbers as text, which to Ansible they are only in
/// quotes. This tags those that have none, so that they get none. `None` if there are none.
fn mark_typed_text(source: &str) -> Option<String> {
    static TYPED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^([0-9]{4}-[0-9]+-[0-9]+([Tt ].*)?|[-+]?(\.(inf|Inf|INF|nan|NaN|NAN)|[0-9][0-9a-fA-Fx_]{15,}|[0-9_]+(:[0-9]+)+\.[0-9_]*))$";
        Regex::new(pattern).expect("a valid pattern")
    });
    let is_text = |value: &str| yaml::parse(value).is_ok_and(|node| node.as_str().is_some());
    let typed = |(event, span): (Event, Span)| match event {
        Event::Scalar {
            value,
            style: ScalarStyle::Plain { .. },
            tag: None,
            ..
        } if TYPED.is_match(&value) && is_text(&value) => Some(span.start.index()),
        _ => None,
    };
    let starts: HashSet<usize> = Parser::new_from_str(source)
        .map_while(Result::ok)
        .filter_map(typed)
        .collect();
    let mut marked = String::new();
    for (index, c) in source.chars().enumerate() {
        if starts.contains(&index) {
            let _ = write!(marked, "!{TYPED_TAG} ");
        }
        marked.push(c);
    }
    (!starts.is_empty()).then_some(marked)
}

fn is_typed(node: &Node) -> bool {
    matches!(&node.tag, Some(Tag::Other(name)) if name == TYPED_TAG)
}

struct Writer {
    out: String,
}

impl Writer {
    /// Continues the line after a key's colon or an item's dash.
    fn value(&mut self, node: &Node, indent: usize, after_dash: bool, in_unsafe: bool) {
        let tag = match &node.tag {
            Some(Tag::Unsafe) if !in_unsafe => Some("unsafe"),
            Some(Tag::Vault) => Some("vault"),
            Some(Tag::Other(name)) if !is_typed(node) => Some(name.as_str()),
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
                    let key = Self::scalar(key);
                    let _ = write!(self.out, "{}{tag}{key}:", lead(index));
                    self.value(value, indent + 2, false, in_unsafe);
                }
            }
            Kind::Text(text) if fits_a_block(text) => {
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
                let text = Self::scalar(node);
                let _ = write!(self.out, " {text}");
            }
        }
    }

    fn scalar(node: &Node) -> String {
        match &node.kind {
            Kind::Number { source, .. } if !source.contains('e') || source.contains(['.', 'x']) => {
                source.clone()
            }
            // JSON's `1e+30` is text in YAML 1.1.
            Kind::Number { source, .. } => source.replace('e', ".0e"),
            Kind::Text(text) if is_plain(text) || is_typed(node) => text.clone(),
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
