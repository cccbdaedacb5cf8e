//! What Ansible would refuse, what looks wrong, and what could not be checked.

use std::fmt;

use super::{Graph, one_line};
use crate::playbook::{Item, Place, Playbook};

pub struct Lint {
    errors: usize,
    lines: Vec<(Place, String)>,
    counts: String,
}

impl Lint {
    pub fn new(playbook: &Playbook) -> Self {
        let mut lines = Vec::new();
        for gap in &playbook.gaps {
            let level = if gap.is_error { "error" } else { "unknown" };
            lines.push((gap.place.clone(), format!("{level}: {}", gap.message)));
        }
        let mut warn = |place: &Place, message: String| {
            lines.push((place.clone(), format!("warning: {message}")))
        };
        for variable in &playbook.variables {
            let name = &variable.name;
            match (variable.definitions.first(), variable.uses.first()) {
                (_, Some(used)) if variable.is_undefined() => warn(
                    &used.place,
                    format!("`{name}` is not defined in any file that was read"),
                ),
                (Some(set), _) if variable.is_unused() => warn(
                    &set.place,
                    format!("`{name}` is not used in any file that was read"),
                ),
                _ => {}
            }
        }
        let (mut task_count, mut handler_count) = (0, 0);
        for play in &playbook.plays {
            let handlers = Item::tasks(&play.handlers);
            let tasks: Vec<_> = play
                .sections
                .iter()
                .flat_map(|section| Item::tasks(section))
                .collect();
            for task in tasks.iter().chain(&handlers) {
                let is_heard = |topic: &String| {
                    topic.contains("{{")
                        || handlers
                            .iter()
                            .any(|handler| handler.topics.contains(topic))
                };
                for topic in task.notifies.iter().filter(|topic| !is_heard(topic)) {
                    warn(
                        &task.place,
                        format!("no handler that was read answers to `{topic}`"),
                    );
                }
            }
            task_count += tasks.len();
            handler_count += handlers.len();
        }
        lines.sort();
        let transitions: usize = Graph::new(playbook)
            .nodes
            .iter()
            .map(|node| node.edges.len())
            .sum();
        let (path, plays) = (playbook.path.display(), playbook.plays.len());
        Self {
            errors: playbook.gaps.iter().filter(|gap| gap.is_error).count(),
            lines,
            counts: format!(
                "{path}: plays={plays} tasks={task_count} handlers={handler_count} transitions={transitions}"
            ),
        }
    }

    pub fn passed(&self) -> bool {
        self.errors == 0
    }
}

impl fmt::Display for Lint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (place, message) in &self.lines {
            writeln!(out, "{}", one_line(&format!("{place}: {message}")))?;
        }
        let verdict = if self.passed() { "OK" } else { "REJECTED" };
        writeln!(out, "{verdict} {}", self.counts)
    }
}
