//! `procedure inspect`: where each variable comes from, and where each failure leads.

use std::fmt::Write;

use playrunner_text::code_span;
use serde::Serialize;

use super::graph::{ESCALATE, Failure, Graph};
use super::{one_line, word};
use crate::journal::FailureKind;
use crate::playbook::{Gap, Item, Place, Playbook, Variable};

#[derive(Serialize)]
pub struct Inspection<'a> {
    pub playbook_path: String,
    pub plays: Vec<PlaySummary<'a>>,
    pub variables: &'a [Variable],
    pub undefined_variables: Vec<&'a str>,
    pub unused_variables: Vec<&'a str>,
    pub failure_topology: Vec<Action<'a>>,
    pub unsupported_constructs: &'a [Gap],
}

#[derive(Serialize)]
pub struct PlaySummary<'a> {
    name: &'a str,
    hosts: &'a str,
    tasks: usize,
    handlers: usize,
    #[serde(flatten)]
    place: &'a Place,
}

#[derive(Serialize)]
pub struct Action<'a> {
    action: String,
    pub name: &'a str,
    module: &'a str,
    #[serde(flatten)]
    place: &'a Place,
    edges: [Edge; 4],
}

#[derive(Serialize)]
struct Edge {
    failure_kind: FailureKind,
    destination: String,
    is_escalation: bool,
    is_unhandled: bool,
}

impl<'a> Inspection<'a> {
    pub fn new(playbook: &'a Playbook) -> Self {
        let graph = Graph::new(playbook);
        let edge = |failure_kind, Failure { to, handled }| Edge {
            failure_kind,
            destination: graph.nodes[to].id.clone(),
            is_escalation: to == ESCALATE,
            is_unhandled: !handled,
        };
        let actions = graph.in_order().filter_map(|node| {
            let (task, failed, unreachable) = node.task?;
            let edges = [
                edge(FailureKind::Unreachable, unreachable),
                // To Ansible, a host that rejects the login is unreachable.
                edge(FailureKind::AuthFailed, unreachable),
                edge(FailureKind::Timeout, failed),
                edge(FailureKind::ModuleError, failed),
            ];
            Some(Action {
                action: node.id.clone(),
                name: &task.name,
                module: &task.action,
                place: &task.place,
                edges,
            })
        });
        let plays = playbook.plays.iter().map(|play| PlaySummary {
            name: &play.name,
            hosts: &play.hosts,
            tasks: play
                .sections
                .iter()
                .map(|section| Item::tasks(section).len())
                .sum(),
            handlers: Item::tasks(&play.handlers).len(),
            place: &play.place,
        });
        let names = |test: fn(&Variable) -> bool| {
            playbook
                .variables
                .iter()
                .filter(|variable| test(variable))
                .map(|variable| variable.name.as_str())
                .collect()
        };
        Self {
            playbook_path: playbook.path.display().to_string(),
            plays: plays.collect(),
            variables: &playbook.variables,
            undefined_variables: names(Variable::is_undefined),
            unused_variables: names(Variable::is_unused),
            failure_topology: actions.collect(),
            unsupported_constructs: &playbook.gaps,
        }
    }

    pub fn markdown(&self) -> String {
        let code = |text: &str| code_span(&one_line(text));
        let at = |place: &Place| code(&place.to_string());
        let mut page = format!("# {}\n", code(&self.playbook_path));
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                let _ = write!(page, "\n## {title}\n\n- {}\n", lines.join("\n- "));
            }
        };
        let plays = self.plays.iter().map(|play| {
            format!(
                "{} on {}: {} tasks, {} handlers ({})",
                code(play.name),
                code(play.hosts),
                play.tasks,
                play.handlers,
                at(play.place)
            )
        });
        section("Plays", plays.collect());
        let variables = self.variables.iter().map(|variable| {
            let mut lines = vec![code(&variable.name)];
            lines.extend(variable.definitions.iter().map(|set| {
                let value = set
                    .value_repr
                    .as_deref()
                    .map_or_else(String::new, |value| format!(" to {}", code(value)));
                format!("set by {} at {}{value}", word(set.source), at(&set.place))
            }));
            if !variable.uses.is_empty() {
                let places: Vec<String> =
                    variable.uses.iter().map(|used| at(&used.place)).collect();
                lines.push(format!("used at {}", places.join(", ")));
            }
            lines.join("\n  - ")
        });
        section("Variables", variables.collect());
        section(
            "Undefined variables",
            self.undefined_variables
                .iter()
                .map(|name| code(name))
                .collect(),
        );
        section(
            "Unused variables",
            self.unused_variables
                .iter()
                .map(|name| code(name))
                .collect(),
        );
        let failures = self.failure_topology.iter().map(|action| {
            let [unreachable, .., failed] = &action.edges;
            let unhandled = if failed.is_unhandled {
                " (unhandled)"
            } else {
                ""
            };
            let (name, place) = (code(action.name), at(action.place));
            format!(
                "{name} ({place}): failed → `{}`{unhandled}; unreachable → `{}`",
                failed.destination, unreachable.destination
            )
        });
        section("Failure topology", failures.collect());
        let gaps = self.unsupported_constructs.iter();
        section(
            "Not known statically",
            gaps.map(|gap| {
                format!(
                    "{}: {}",
                    at(&gap.place),
                    code(&gap.message.replace('`', "'"))
                )
            })
            .collect(),
        );
        page
    }
}
