//! Variables as Ansible layers them, before any is templated or decrypted.

use std::collections::BTreeMap;

use playrunner_dialect::is_literal;
use playrunner_files::yaml::Node;
use playrunner_play::gated_job::{asks_for_a_gate, is_blank};
use playrunner_run::settings::forge::WEBHOOK_PAYLOAD;
use playrunner_run::settings::{Variables, is_ours};

#[derive(Default)]
pub struct Scope(BTreeMap<String, Node>);

impl Scope {
    /// Adds a mapping's variables, which outrank earlier ones. `None` means that Ansible must run
    /// the job: the value is no mapping, or it asks for a gate.
    pub fn overlay(&mut self, mapping: &Node) -> Option<()> {
        if !mapping.is_null() {
            let entries = mapping.as_map()?.iter();
            let is_gating = |(name, value): &(Node, Node)| {
                asks_for_a_gate(&name.key_text()) && !is_blank(&value.to_json())
            };
            if entries.clone().any(is_gating) {
                return None;
            }
            self.0
                .extend(entries.map(|(name, value)| (name.key_text(), value.clone())));
        }
        Some(())
    }

    /// `None` if the value of one of ours is a template or encrypted.
    pub fn resolve(self, arguments: &Node) -> Option<Variables> {
        let mut task = Self::default();
        task.overlay(arguments)?;
        let mut variables = Variables::default();
        for (name, value) in self.0.into_iter().chain(task.0) {
            if super::is_result(&name) {
                variables.insert_node(name, &value);
            } else if !is_ours(&name) {
                // Only its name matters: it may be a misspelling of one of ours.
                variables.insert(name, true);
            } else if is_literal(&value) || name == WEBHOOK_PAYLOAD.declared.name {
                variables.insert_node(name, &value);
            } else {
                return None;
            }
        }
        Some(variables)
    }
}

#[cfg(test)]
mod tests {
    use playrunner_files::yaml::parse;

    use super::*;

    fn resolves(layers: &[&str]) -> bool {
        let mut scope = Scope::default();
        for layer in layers {
            scope.overlay(&parse(layer).unwrap()).unwrap();
        }
        scope.resolve(&parse("").unwrap()).is_some()
    }

    #[test]
    fn only_a_winning_value_of_ours_can_need_ansible() {
        assert!(!resolves(&["review_a: '{{ b }}'"]));
        assert!(!resolves(&["review_a: [x, {k: '{% if b %}'}]"]));
        assert!(!resolves(&["review_a: !vault x"]));
        assert!(resolves(&["review_a: !unsafe '{{ b }}'"]));
        assert!(resolves(&["other: '{{ b }}'\nsecret: !vault x"]));
        assert!(resolves(&["review_a: '{{ b }}'", "review_a: plain"]));
    }
}
