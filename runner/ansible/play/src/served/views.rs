//! The answers that only read: what is served, a run's log, and a playbook's structure.

use anyhow::bail;
use playrunner_dialect::Config;
use playrunner_procedure::journal::Viewer;
use playrunner_procedure::playbook::{Playbook, Surroundings};
use playrunner_procedure::report::{Graph, Inspection, Lint};
use serde_json::{Value, json};

use super::Runs;

const LOG_PAGE: usize = 100;

impl Runs {
    pub fn listing(&self) -> Value {
        let policy = &self.policy;
        json!({"playbooks": policy.playbooks, "gates": policy.gates, "variables": policy.variables, "runs": self.recent()})
    }

    /// One step's arguments and result, or else a page of the log: by default the last.
    pub fn log(
        &self,
        run: &str,
        step: Option<usize>,
        from: Option<usize>,
    ) -> anyhow::Result<Value> {
        let reading = self.read(run)?;
        let history = reading.history();
        if let Some(number) = step {
            return Ok(Viewer::new(&history).step(&history.step(number)?));
        }
        let lines: Vec<String> = history.log().map(|(_, line)| line).collect();
        let from = from.unwrap_or(lines.len().saturating_sub(LOG_PAGE));
        let page: Vec<&String> = lines.iter().skip(from).take(LOG_PAGE).collect();
        Ok(
            json!({"from": from, "total": lines.len(), "lines": page, "registered_at_step": history.registers()}),
        )
    }

    pub fn inspect(&self, playbook: &str, view: &str) -> anyhow::Result<Value> {
        let (directory, environment) = (&self.policy.directory, &self.policy.environment);
        let config = Config::find(directory, environment);
        let playbook = Playbook::read(
            &self.listed(playbook)?,
            &Surroundings {
                config,
                ..Surroundings::default()
            },
        )?;
        let inspection = Inspection::new(&playbook);
        Ok(match view {
            "summary" => json!({
                "plays": inspection.plays,
                "tasks": inspection.failure_topology.iter().map(|action| action.name).collect::<Vec<_>>(),
                "undefined_variables": inspection.undefined_variables,
                "unsupported_constructs": inspection.unsupported_constructs,
            }),
            "variables" => json!(inspection.variables),
            "failures" => json!(inspection.failure_topology),
            "graph" => Graph::new(&playbook).text().into(),
            "lint" => Lint::new(&playbook).to_string().into(),
            _ => bail!("view is one of: summary, variables, failures, graph, lint"),
        })
    }
}
