//! Installs the callback plugin for compact output, and selects it in coding agents' settings.

mod plan;
mod settings_file;

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, bail};
use playrunner_process::Environment;
use playrunner_text::grammar;

use crate::Streams;
use crate::compact::{QUIET, QUIET_PLUGIN};
pub use plan::Target;
use plan::{CALLBACK, Change, Plan};
use settings_file::VARIABLE;

const PLUGIN: &str = include_str!(
    "../../../../../collections/ansible_collections/playrunner/core/plugins/callback/agent.py"
);
/// The plugin's line that names the program it starts.
const PROGRAM_LINE: &str = "PROGRAM = \"playrunner\"";

/// The shell command that selects the plugin.
pub fn export_line() -> String {
    format!("export {VARIABLE}={CALLBACK}\n")
}

/// Our files in the folder where Ansible looks for a user's callbacks.
fn plugins(environment: &Environment) -> anyhow::Result<[(std::path::PathBuf, String); 3]> {
    let folder = environment
        .expand(environment.get("ANSIBLE_HOME").unwrap_or("~/.ansible"))
        .join("plugins/callback");
    let program = std::env::current_exe()?;
    let program = serde_json::Value::from(
        program
            .to_str()
            .context("playrunner's own path is not UTF-8")?,
    );
    Ok([
        (
            folder.join(format!("{CALLBACK}.py")),
            PLUGIN.replace(PROGRAM_LINE, &format!("PROGRAM = {program}")),
        ),
        (folder.join(format!("{QUIET}.py")), QUIET_PLUGIN.to_owned()),
        (
            folder.join("playrunner_agent_events.py"),
            playrunner_job::CALLBACK_SOURCE.to_owned(),
        ),
    ])
}

/// Makes the edits, or with `dry_run` only describes them, and reports each file on `streams`.
pub struct Installer<'a> {
    pub environment: &'a Environment,
    pub streams: &'a Streams,
    pub dry_run: bool,
}

impl Installer<'_> {
    /// With no targets, only the plugin is installed.
    pub fn install(&self, targets: Vec<Target>) -> anyhow::Result<()> {
        self.put_in_place(Plan::new(self.environment)?, targets)
    }

    pub fn install_for_detected_agents(&self) -> anyhow::Result<()> {
        let mut targets = Vec::from(Target::ALL);
        targets.retain(|target| target.is_detected(self.environment));
        if targets.is_empty() {
            self.streams.warn("No agent was found. Name one with --agents, or use `eval \"$(playrunner agent env)\"`.");
        }
        self.install(targets)
    }

    pub fn update(&self) -> anyhow::Result<()> {
        if !plugins(self.environment)?
            .iter()
            .any(|(path, _)| path.exists())
        {
            bail!("nothing is installed. Run `playrunner agent install`");
        }
        let plan = Plan::new(self.environment)?;
        let targets = plan.installed();
        self.put_in_place(plan, targets)
    }

    /// With no targets, every edit is undone and the plugin is removed too.
    pub fn uninstall(&self, targets: Vec<Target>) -> anyhow::Result<()> {
        let mut plan = Plan::new(self.environment)?;
        let keeps_plugin = !targets.is_empty();
        for target in if keeps_plugin {
            targets
        } else {
            plan.installed()
        } {
            plan.uninstall(target)?;
        }
        for (path, _) in plugins(self.environment)?
            .into_iter()
            .filter(|_| !keeps_plugin)
        {
            plan.put(path, None)?;
        }
        self.carry_out(plan, keeps_plugin)
    }

    fn put_in_place(&self, mut plan: Plan, mut targets: Vec<Target>) -> anyhow::Result<()> {
        let environment = self.environment;
        for (path, source) in plugins(environment)? {
            plan.put(path, Some(source))?;
        }
        targets.sort();
        targets.dedup();
        for target in targets {
            if target == Target::Ansible
                && !target.file(environment).exists()
                && Path::new("/etc/ansible/ansible.cfg").exists()
            {
                self.streams.warn(
                "warning: once ~/.ansible.cfg exists, Ansible no longer reads /etc/ansible/ansible.cfg"
            );
            }
            plan.install(target, environment)?;
        }
        self.carry_out(plan, true)
    }

    /// `installed` says whether the plugin is there afterwards.
    fn carry_out(&self, plan: Plan, installed: bool) -> anyhow::Result<()> {
        let dry_run = self.dry_run;
        let mut report = String::new();
        for Change {
            path,
            before,
            after,
        } in &plan.changes
        {
            let (verb, past) = match (before, after) {
                (None, _) => ("create", "created"),
                (_, None) => ("remove", "removed"),
                _ => ("edit", "edited"),
            };
            let did = if dry_run {
                format!("would {verb}")
            } else {
                past.into()
            };
            writeln!(report, "{did} {}", path.display())?;
            if dry_run && path.extension().is_none_or(|end| end != "py") {
                report += &changed_lines(
                    before.as_deref().unwrap_or_default(),
                    after.as_deref().unwrap_or_default(),
                );
            }
        }
        if !dry_run {
            plan.apply(installed)?;
        }
        self.streams.print(if report.is_empty() {
            "nothing to change\n"
        } else {
            &report
        })
    }
}

/// The lines that differ, with no context, since the rest of a settings file may hold keys.
fn changed_lines(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(|text| format!("{}\n", text.trim_end()));
    let patch = diffy::DiffOptions::new()
        .set_context_len(0)
        .create_patch(&before, &after);
    let lines = patch
        .hunks()
        .iter()
        .flat_map(|hunk| hunk.lines())
        .filter_map(|line| match line {
            diffy::Line::Delete(text) => Some(('-', text.trim_end())),
            diffy::Line::Insert(text) => Some(('+', text.trim_end())),
            diffy::Line::Context(_) => None,
        });
    lines
        .filter(|(_, text)| !text.is_empty())
        .map(|(sign, text)| format!("  {sign} {}\n", grammar::text(text)))
        .collect()
}
