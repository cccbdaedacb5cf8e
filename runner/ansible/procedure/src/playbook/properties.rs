//! Property tests: any file is either refused or yields every report, with no panic.

use playrunner_files::yaml;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::{Playbook, Surroundings};
use crate::report::{Graph, Inspection, Lint, canonical_yaml};

const COMPOSITE: &str = include_str!("../../../../../tests/procedure/composite/site.yml");
const KEYS: &str = "action always args assert block copy debug failed_when file handlers hosts \
    ignore_errors import_playbook import_tasks include_role include_tasks include_vars listen \
    loop_control loop_var module name no_log notify register rescue role roles set_fact src tasks \
    template that vars vars_files vars_prompt when";
/// Pieces that mean something to YAML, to Jinja or to a module's one-line form.
const TEXT: &str = r#"(site\.yml|\{\{|\}\}|\{%|%\}|[a-c=é'"\\:#|\[\]&*!<~. \n\t\u{85}-]|if|yes|0|1e3|2024-01-02){0,7}"#;

fn key() -> impl Strategy<Value = String> {
    let known = select(KEYS.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned);
    prop_oneof![9 => known, 1 => TEXT]
}

fn mapping(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((key(), values), 0..4).prop_map(Value::from_iter)
}

fn tree() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        6 => TEXT.prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            mapping(inner),
        ]
    })
}

/// Makes every report, and checks that the canonical YAML holds what the text does.
fn report(text: &str) -> Result<bool, TestCaseError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("site.yml");
    fs_err::write(&path, text)?;
    let Ok(playbook) = Playbook::read(&path, &Surroundings::default()) else {
        return Ok(false);
    };
    let (inspection, graph) = (Inspection::new(&playbook), Graph::new(&playbook));
    let lint = Lint::new(&playbook).to_string();
    for output in [
        inspection.markdown(),
        graph.mermaid(),
        graph.dot(),
        graph.text(),
        lint,
    ] {
        prop_assert!(
            !output.contains(|c: char| c.is_control() && c != '\n'),
            "{output:?}"
        );
    }
    serde_json::to_string(&inspection)?;
    let emitted = canonical_yaml(&playbook, true).unwrap();
    prop_assert_eq!(
        yaml::parse(&emitted)?.to_json(),
        playbook.document.to_json(),
        "{}",
        emitted
    );
    Ok(true)
}

#[test]
fn any_tag_is_written_so_that_it_reads_again() {
    for value in ["! 12", "!", "!a%20b c", "!<tag:x,2000:y> z"] {
        let text = format!("- hosts: all\n  vars:\n    v: {value}\n");
        assert!(report(&text).unwrap(), "{value}");
    }
    assert_eq!(yaml::parse("! 12").unwrap().to_json(), json!(12));
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn any_tree_of_keywords_is_read(
        mut play in mapping(tree()),
        tasks in prop::collection::vec(mapping(tree()), 0..4),
    ) {
        play["hosts"] = "all".into();
        play["pre_tasks"] = tasks.into();
        let text = json!([play]).to_string();
        prop_assert!(report(&text)?);
    }

    #[test]
    fn a_mangled_playbook_is_read_or_refused(
        edits in prop::collection::vec((any::<Index>(), 0..20usize, TEXT), 1..3),
    ) {
        let mut text: Vec<char> = COMPOSITE.chars().collect();
        for (at, length, new) in edits {
            let start = at.index(text.len());
            text.splice(start..text.len().min(start + length), new.chars());
        }
        report(&String::from_iter(text))?;
    }
}
