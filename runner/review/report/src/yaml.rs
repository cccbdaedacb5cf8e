//! YAML whose scalars are spelt as in JSON. serde_yaml leaves `yes` and dates unquoted, and
//! Ansible would read those as a boolean and a timestamp.

use serde_json::Value;

pub fn render(value: &Value) -> String {
    format!("---{}\n", block(value, ""))
}

/// What follows a key's colon or an item's dash.
fn block(value: &Value, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    match value {
        Value::Object(fields) if !fields.is_empty() => fields
            .iter()
            .map(|(name, value)| format!("\n{indent}{}:{}", key(name), block(value, &deeper)))
            .collect(),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .map(|item| format!("\n{indent}- {}", block(item, &deeper).trim_start()))
            .collect(),
        scalar => format!(" {scalar}"),
    }
}

fn key(name: &str) -> String {
    let plain = name
        .chars()
        .all(|character| character.is_ascii_lowercase() || character == '_');
    let stays_text =
        || playrunner_files::yaml::parse(name).is_ok_and(|node| node.as_str() == Some(name));
    if plain && stays_text() {
        name.to_owned()
    } else {
        Value::from(name).to_string()
    }
}
