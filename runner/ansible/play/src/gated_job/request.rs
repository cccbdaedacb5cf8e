//! Whether a job asks for a gate, and making sure that it then gets one.
//!
//! Extra variables and the environment are read here. The guard plugin sees all other variables.

use std::path::Path;

use anyhow::{bail, ensure};
use playrunner_dialect::{Arguments, ExtraVars, Launch, searchable_text};
use playrunner_job::Plan;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::workflow;

pub const JOURNALS: &str = "playrunner_journal_dir";
pub const GATE: &str = "playrunner_gate";
pub const DECISION: &str = "playrunner_decision";
pub const REASON: &str = "playrunner_reason";
/// The artifact that a held job publishes, and a workflow hands to the jobs after it.
pub const PENDING: &str = "playrunner_pending";

/// The gating variable that `name` is, or is one typo away from. `guard.py` has the same rule.
fn meant(name: &str) -> Option<&'static str> {
    let fold = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let name = fold(name);
    [GATE, JOURNALS, DECISION, REASON, PENDING]
        .into_iter()
        .find(|ours| {
            let ours = fold(ours);
            name.len().abs_diff(ours.len()) <= 1 && strsim::osa_distance(&name, &ours) <= 1
        })
}

/// Whether a variable of this name asks for a gate or a journal, or is a misspelling.
pub fn asks_for_a_gate(name: &str) -> bool {
    meant(name).is_some() && ![REASON, PENDING].contains(&name)
}

/// An unanswered survey question arrives as an empty string.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Whether only Ansible, with the gate or the guard, may run this command.
pub fn may_be_gated(launch: &Launch) -> bool {
    let mut names = launch.environment.iter().map(|(name, _)| name);
    names.any(|name| meant(&name.to_string_lossy()) == Some(GATE))
        || launch.environment.get(workflow::VARIABLE).is_some()
        || !matches!(gating_variables(launch), Ok(None))
}

/// The command's extra variables, if they ask for a journal or a gate.
pub fn gating_variables(launch: &Launch) -> anyhow::Result<Option<Map<String, Value>>> {
    let line = Arguments::read(&launch.arguments);
    let variables = read(&line.extra_vars, launch)?;
    Ok(variables.filter(|_| line.listing.is_none()))
}

fn read(arguments: &[&str], launch: &Launch) -> anyhow::Result<Option<Map<String, Value>>> {
    let mut variables = Map::new();
    for argument in arguments {
        let extra_vars = ExtraVars::of(argument);
        let file_text = || searchable_text(&extra_vars.file(launch)?);
        match extra_vars.read(launch).map(|mapping| mapping.to_json()) {
            Some(Value::Object(mapping)) => variables.extend(mapping),
            _ if mentions_gate(argument) => {
                bail!("give `{GATE}` an -e of its own, with no template or backslash")
            }
            _ if file_text().is_some_and(|it| mentions_gate(&it)) => {
                bail!("{argument} sets `{GATE}`, but cannot be read. Give it an -e of its own")
            }
            _ => {}
        }
    }
    variables.retain(|_, value| !is_blank(value));
    for name in variables.keys() {
        if let Some(ours) = meant(name).filter(|ours| ours != name) {
            bail!("unknown variable `{name}`. Did you mean `{ours}`?");
        }
    }
    let asked = variables.keys().any(|name| asks_for_a_gate(name));
    Ok(asked.then_some(variables))
}

fn mentions_gate(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .any(|word| word == GATE)
}

/// If the job asks for a gate, puts a link to playrunner first on its `PATH` as `ansible-playbook`,
/// or refuses the job if the gate could not be loaded. The link lasts as long as the returned
/// folder. `root` is the private data directory.
pub fn intercept_gated(plan: &mut Plan, root: &Path) -> anyhow::Result<Option<TempDir>> {
    let commands = [&plan.direct, &plan.in_bubblewrap, &plan.in_container];
    let command = commands.into_iter().flatten().next();
    let Some([program, arguments @ ..]) = command.map(Vec::as_slice) else {
        return Ok(None);
    };
    let launch = Launch {
        arguments: arguments.to_vec(),
        cwd: plan.cwd.clone(),
        environment: plan.environment.clone().into_iter().collect(),
        private_data_dir: plan.in_container.is_some().then(|| root.to_owned()),
    };
    let asked = gating_variables(&launch)?;
    let beside: Vec<&str> = plan.beside_args.iter().map(String::as_str).collect();
    if let Some(beside) = read(&beside, &launch)? {
        ensure!(
            asked.as_ref().is_some_and(|asked| {
                beside
                    .get(GATE)
                    .is_none_or(|gate| asked.get(GATE) == Some(gate))
            }),
            "the job's extra variables ask for a gate, but its `args` file does not pass them on"
        );
    }
    if asked.is_none() && launch.environment.get(workflow::VARIABLE).is_none() {
        return Ok(None);
    }
    ensure!(
        !Path::new(program).ends_with("ansible"),
        "an ad hoc command cannot be gated or journalled. Put it in a playbook"
    );
    ensure!(
        plan.in_bubblewrap.is_none(),
        "a job cannot be gated under bubblewrap. Isolate it in playrunner's container, or not at all"
    );
    // Playrunner's image loads the gate itself. In any other, the guard stops the job.
    if plan.in_container.is_some() {
        return Ok(None);
    }
    let ourselves = std::env::current_exe()?;
    if program != "ansible-playbook" {
        let target = plan.cwd.join(program).canonicalize();
        ensure!(
            program == "playrunner" || target.is_ok_and(|target| target == ourselves),
            "the job asks for a gate, which {program} would not load. Run it as plain `ansible-playbook`, found on PATH"
        );
        return Ok(None);
    }
    let folder = TempDir::with_prefix("playrunner-alias-")?;
    fs_err::os::unix::fs::symlink(ourselves, folder.path().join(program))?;
    let others = launch
        .environment
        .raw("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let path = std::env::join_paths([folder.path().to_owned()].into_iter().chain(others))?;
    plan.environment.insert("PATH".into(), path);
    Ok(Some(folder))
}
