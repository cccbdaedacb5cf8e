//! Variables, handlers and tasks in Ansible's YAML. Indentation is enough, and unlike a parser it
//! copes with a file that is half-written.

use super::{Definition, Kind, Outline, Row, rows};
use crate::paths::has_folder;
use crate::words::is_word_char;

pub fn outline(path: &str, text: &str) -> Outline {
    // A list may stand at its key's own indentation.
    let indent_of = |width, line: &str| 2 * width + usize::from(line.starts_with("- "));
    let (rows, prose) = rows(text, &["#", "---"], indent_of);
    let holds_variables = has_folder(path, "defaults vars group_vars host_vars");
    let holds_handlers = has_folder(path, "handlers");
    let parent_of = |row: &Row| row.parent.map(|parent| &rows[parent]);
    let key_above = |row: &Row| parent_of(row).and_then(entry).map(|(key, _)| key);

    let mut definitions = Vec::new();
    for row in &rows {
        let Some((key, value)) = entry(row) else {
            if key_above(row) == Some("listen") {
                let topic = unquoted(row.text.trim_start_matches("- "));
                definitions.push(Definition::new(topic, Kind::Handler, row.block));
            }
            continue;
        };
        let is_item = row.text.starts_with("- ");
        let above = key_above(row).unwrap_or_default();
        let is_variable = match row.parent {
            None => holds_variables,
            Some(_) => above == "vars" || above.ends_with("set_fact"),
        };
        let is_handler = above == "handlers" || holds_handlers && row.parent.is_none();
        let mut define = |name, kind, lines| definitions.push(Definition::new(name, kind, lines));
        match key {
            _ if is_variable && !is_item => define(key, Kind::Value, row.block),
            "name" if is_item && is_handler => define(value, Kind::Handler, row.block),
            "name" if is_item && !holds_variables => define(value, Kind::Block, row.block),
            _ if is_item && !holds_variables => define(key, Kind::Block, row.block),
            "register" | "listen" => {
                let kind = match key {
                    "listen" => Kind::Handler,
                    _ => Kind::Value,
                };
                define(value, kind, parent_of(row).unwrap_or(row).block);
            }
            _ => {}
        }
        if let Some(last) = definitions
            .last_mut()
            .filter(|_| key == "register" || key == "listen")
        {
            last.signature = row.block;
        }
    }
    definitions.retain(|definition| !definition.name.is_empty());
    definitions.sort_by_key(|definition| definition.lines.first);
    Outline {
        definitions,
        prose,
        ..Outline::default()
    }
}

/// The key and the value of `key: value` or `- key: value`.
fn entry<'a>(row: &Row<'a>) -> Option<(&'a str, &'a str)> {
    let (key, value) = row.text.trim_start_matches("- ").split_once(':')?;
    let is_key = key.chars().all(|c| is_word_char(c) || c == '.');
    (is_key && (value.is_empty() || value.starts_with(' '))).then(|| (key, unquoted(value)))
}

pub fn unquoted(value: &str) -> &str {
    let value = value.split_once(" #").map_or(value, |(value, _)| value);
    value.trim().trim_matches(['"', '\''])
}
