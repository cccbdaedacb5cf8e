//! The ways that one host can take through a playbook.

use std::collections::HashMap;

use crate::playbook::{Item, Play, Playbook, Task};

pub(super) const DONE: usize = 0;
pub(super) const ESCALATE: usize = 1;

/// Where a failure leads, and whether a `rescue` or `ignore_errors` lets the host go on.
#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub to: usize,
    pub handled: bool,
}

const FATAL: Failure = Failure {
    to: ESCALATE,
    handled: false,
};

pub(super) struct Node<'a> {
    pub id: String,
    pub label: String,
    /// In the order they are tried, each with its condition. The last has none.
    pub edges: Vec<(usize, String)>,
    /// For a task: where a failed module leads, and where an unreachable host does.
    pub task: Option<(&'a Task, Failure, Failure)>,
}

pub struct Graph<'a> {
    pub(super) nodes: Vec<Node<'a>>,
}

impl<'a> Graph<'a> {
    /// Built from the end backwards, since each node needs those that follow it.
    pub fn new(playbook: &'a Playbook) -> Self {
        let mut graph = Self { nodes: Vec::new() };
        graph.add("done".into(), Vec::new());
        graph.add("escalate".into(), Vec::new());
        playbook
            .plays
            .iter()
            .rev()
            .fold(DONE, |next, play| graph.play(play, next));
        let mut taken = HashMap::new();
        for index in [DONE, ESCALATE]
            .into_iter()
            .chain((2..graph.nodes.len()).rev())
        {
            let node = &mut graph.nodes[index];
            let words = node
                .label
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty());
            let mut id = words.collect::<Vec<_>>().join("_").to_lowercase();
            // Mermaid's keywords are all single words.
            let reserved = [
                "end",
                "graph",
                "flowchart",
                "subgraph",
                "style",
                "class",
                "click",
                "call",
                "default",
                "direction",
                "href",
            ];
            if !id.starts_with(|c: char| c.is_ascii_alphabetic()) || reserved.contains(&id.as_str())
            {
                id.insert_str(0, "task_");
            }
            let count = taken
                .entry(id.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            node.id = if *count == 1 {
                id
            } else {
                format!("{id}__{count}")
            };
        }
        graph
    }

    /// In the order of the playbook, with the two ends last.
    pub(super) fn in_order(&self) -> impl Iterator<Item = &Node<'a>> {
        self.nodes[2..].iter().rev().chain(&self.nodes[..2])
    }

    fn add(&mut self, label: String, edges: Vec<(usize, String)>) -> usize {
        self.nodes.push(Node {
            id: String::new(),
            label,
            edges,
            task: None,
        });
        self.nodes.len() - 1
    }

    fn play(&mut self, play: &'a Play, mut next: usize) -> usize {
        let handlers = Item::tasks(&play.handlers);
        for section in play.sections.iter().rev() {
            let mut topics: Vec<&String> = Item::tasks(section)
                .into_iter()
                .flat_map(|task| &task.notifies)
                .collect();
            // A handler can notify one that is written after it.
            let mut notified = Vec::new();
            for handler in &handlers {
                if handler.topics.iter().any(|topic| topics.contains(&topic)) {
                    topics.extend(&handler.notifies);
                    notified.push(*handler);
                }
            }
            next = notified
                .into_iter()
                .rev()
                .fold(next, |next, handler| self.task(handler, true, next, FATAL));
            next = self.items(section, next, FATAL);
        }
        self.add(format!("play: {}", play.name), vec![(next, String::new())])
    }

    fn items(&mut self, items: &'a [Item], next: usize, failure: Failure) -> usize {
        items.iter().rev().fold(next, |mut next, item| match item {
            Item::Task(task) => self.task(task, false, next, failure),
            Item::Block {
                body,
                rescue,
                always,
            } => {
                let mut inner = failure;
                if !always.is_empty() {
                    let edges = vec![
                        (failure.to, "the block failed".into()),
                        (next, String::new()),
                    ];
                    let end = self.add("end of always".into(), edges);
                    next = self.items(always, end, failure);
                    inner.to = next;
                }
                if !rescue.is_empty() {
                    inner = Failure {
                        to: self.items(rescue, next, inner),
                        handled: true,
                    };
                }
                self.items(body, next, inner)
            }
        })
    }

    fn task(&mut self, task: &'a Task, is_handler: bool, next: usize, failure: Failure) -> usize {
        let goes_on = Failure {
            to: next,
            handled: true,
        };
        let failed = if task.ignores_errors {
            goes_on
        } else {
            failure
        };
        // Neither `rescue` nor `always` runs for a host that cannot be reached.
        let unreachable = if task.ignores_unreachable {
            goes_on
        } else {
            FATAL
        };
        let mut edges = vec![(
            failed.to,
            if task.ignores_errors {
                "failed, ignored"
            } else {
                "failed"
            }
            .into(),
        )];
        let conditions: Vec<&str> = is_handler
            .then_some("notified")
            .into_iter()
            .chain(task.conditions.iter().map(String::as_str))
            .collect();
        match conditions[..] {
            [] => {}
            [only] => edges.push((next, format!("skipped unless {only}"))),
            _ => edges.push((
                next,
                format!("skipped unless ({})", conditions.join(") and (")),
            )),
        }
        edges.push((next, String::new()));
        let node = self.add(
            if is_handler {
                format!("handler: {}", task.name)
            } else {
                task.name.clone()
            },
            edges,
        );
        self.nodes[node].task = Some((task, failed, unreachable));
        node
    }
}
