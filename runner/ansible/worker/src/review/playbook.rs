//! Tells a review from any other playbook, by its content.

use std::path::Path;

use playrunner_dialect::{is_literal, searchable_text};
use playrunner_files::yaml::{self, Kind, Node};

/// The name of the module, and of the collection's playbook.
pub const REVIEW: &str = "playrunner.core.review";
const FIX: &str = "playrunner.core.fix";
const REVIEW_PLAYBOOK: &str = include_str!(
    "../../../../../collections/ansible_collections/playrunner/core/playbooks/review.yml"
);
const FIX_PLAYBOOK: &str = include_str!(
    "../../../../../collections/ansible_collections/playrunner/core/playbooks/fix.yml"
);
const IMPORTS: [&str; 2] = ["import_playbook", "ansible.builtin.import_playbook"];

/// The text of the collection's playbook of this name.
pub fn of_the_collection(name: &str) -> Option<&'static str> {
    match name {
        REVIEW => Some(REVIEW_PLAYBOOK),
        FIX => Some(FIX_PLAYBOOK),
        _ => None,
    }
}

/// Whether `playbook` is or mentions one of the collection's reviews, even if Ansible will run it.
pub fn names_a_review(playbook: &Path) -> bool {
    [REVIEW, FIX].iter().any(|name| playbook.ends_with(name))
        || searchable_text(playbook).is_some_and(|text| mentions_a_review(&text))
}

pub fn mentions_a_review(text: &str) -> bool {
    text.contains(REVIEW) || text.contains(FIX)
}

/// The playbook that this entry of a playbook imports.
pub fn import_of(play: &Node) -> Option<&str> {
    IMPORTS.iter().find_map(|key| play.get(key)?.as_str())
}

pub fn is_on_localhost(play: &Node) -> bool {
    let host = play.get("hosts").and_then(|hosts| match hosts.as_list() {
        Some([only]) => only.as_str(),
        _ => hosts.as_str(),
    });
    host == Some("localhost")
}

/// One play on `localhost` whose one task is the review.
pub struct ReviewPlay {
    pub name: String,
    pub task_name: String,
    pub task_line: usize,
    pub arguments: Node,
    /// Whether the play is the collection's own.
    pub imported: bool,
    /// Mappings, in rising precedence.
    pub variables: Vec<Node>,
}

impl ReviewPlay {
    pub fn of_the_collection() -> Option<Self> {
        let play = Self::read(&yaml::parse(REVIEW_PLAYBOOK).ok()?)?;
        Some(Self {
            imported: true,
            ..play
        })
    }

    /// `None` for a playbook with anything more to it, such as another task or `vars_files`.
    pub fn read(playbook: &Node) -> Option<Self> {
        let [play] = playbook.as_list()? else {
            return None;
        };
        for import in IMPORTS {
            if play.get(import).and_then(Node::as_str) == Some(REVIEW) {
                has_only(play, &["name", import, "vars"])?;
                let mut imported = Self::of_the_collection()?;
                imported.variables.extend(play.get("vars").cloned());
                return Some(imported);
            }
        }
        let keys = [
            "name",
            "hosts",
            "connection",
            "gather_facts",
            "vars",
            "tasks",
        ];
        has_only(play, &keys)?;
        let [task] = play.get("tasks")?.as_list()? else {
            return None;
        };
        has_only(task, &["name", REVIEW, "vars", "register"])?;
        let arguments = task.get(REVIEW)?;
        let wants_facts = play
            .get("gather_facts")
            .is_some_and(|wanted| wanted.kind != Kind::Bool(false));
        if !is_on_localhost(play) || wants_facts {
            return None;
        }
        Some(Self {
            name: name_of(play, "localhost")?,
            task_name: name_of(task, REVIEW)?,
            task_line: task.line,
            arguments: arguments.clone(),
            imported: false,
            variables: [play, task]
                .into_iter()
                .filter_map(|holder| holder.get("vars").cloned())
                .collect(),
        })
    }
}

fn has_only(mapping: &Node, keys: &[&str]) -> Option<()> {
    let known = |(key, _): &(Node, Node)| key.as_str().is_some_and(|key| keys.contains(&key));
    mapping.as_map()?.iter().all(known).then_some(())
}

fn name_of(holder: &Node, default: &str) -> Option<String> {
    match holder.get("name").filter(|name| !name.is_null()) {
        Some(name) => is_literal(name).then(|| name.key_text()),
        None => Some(default.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<ReviewPlay> {
        ReviewPlay::read(&yaml::parse(text).unwrap())
    }

    #[test]
    fn the_collections_playbook_and_an_import_of_it_are_reviews() {
        assert_eq!(ReviewPlay::of_the_collection().unwrap().name, "Review");
        assert!(
            read("- import_playbook: playrunner.core.review")
                .unwrap()
                .imported
        );
    }

    #[test]
    fn anything_more_than_the_review_is_left_to_ansible() {
        let playbook = |play: &str, task: &str| {
            format!("- {{hosts: localhost, {play} tasks: [{{{REVIEW}: {{}}, {task}}}]}}")
        };
        assert!(read(&playbook("gather_facts: no,", "register: r")).is_some());
        for (play, task) in [
            ("vars_files: [a.yml],", ""),
            ("roles: [a],", ""),
            ("gather_facts: true,", ""),
            ("hosts: all,", ""),
            ("name: '{{ a }}',", ""),
            ("", "when: a"),
            ("", "no_log: true"),
            ("", "environment: {A: b}"),
            ("", "}, {debug: "),
        ] {
            assert!(read(&playbook(play, task)).is_none(), "{play}{task}");
        }
    }
}
