//! A playbook as canonical YAML: one fixed style, with no aliases or comments.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::LazyLock;

use playrunner_files::yaml::{self, UNQUOTED_TAG};
use regex::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};

use crate::playbook::Playbook;

/// Without `show_secrets`, a playbook that holds secrets is refused, and the error lists their
/// lines. Masking them instead would change what the playbook means.
pub fn canonical_yaml(playbook: &Playbook, show_secrets: bool) -> Result<String, Vec<usize>> {
    if !show_secrets && !playbook.secret_lines.is_empty() {
        return Err(playbook.secret_lines.iter().copied().collect());
    }
    let marked = mark_typed_text(&playbook.text).and_then(|text| yaml::parse(&text).ok());
    Ok(yaml::write(marked.as_ref().unwrap_or(&playbook.document)))
}

/// Our tree keeps dates, infinities and huge numbers as text, and quoting them would change their
/// type for Ansible. This tags the unquoted ones so that they stay so. `None` if there are none.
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
            let _ = write!(marked, "!{UNQUOTED_TAG} ");
        }
        marked.push(c);
    }
    (!starts.is_empty()).then_some(marked)
}
