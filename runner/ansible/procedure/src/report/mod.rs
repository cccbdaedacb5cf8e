//! What `procedure inspect`, `graph`, `lint` and `emit` print.

mod draw;
mod emit;
mod graph;
mod inspect;
mod lint;

pub use emit::canonical_yaml;
pub use graph::Graph;
pub use inspect::Inspection;
pub use lint::Lint;

/// Text from a playbook as one line, which cannot steer a terminal.
pub fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

/// The word that stands for a unit variant in JSON.
fn word(variant: impl serde::Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}
