//! What the inventory, `group_vars` and `host_vars` give `localhost`.
//!
//! Most say nothing of a review, and reading them shows that without starting Ansible.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use playrunner_files::yaml::Node;
use serde_json::{Map, Value};
use tokio::process::Command;

use super::{Config, Launch};
use crate::play::asks_for_a_gate;
use playrunner_run::settings::is_ours;

pub const SHARD: &str = "review_shard";
const VARIABLE_DIRECTORIES: [&str; 2] = ["group_vars", "host_vars"];

/// A mapping of variables, or `None` if only `ansible-playbook` can find them.
pub async fn variables(
    sources: &[PathBuf],
    playbook_dir: &Path,
    config: &Config,
    launch: &Launch,
) -> Option<Node> {
    if playbook_dir.join("vars_plugins").exists() {
        return None;
    }
    let mut relevant = sets_ours_beside(playbook_dir);
    for source in sources {
        relevant = relevant
            || source.is_file() && source.parent().is_some_and(sets_ours_beside)
            || rule_out(source, config, launch).await.is_none();
    }
    let variables = if relevant {
        of_localhost(list(sources, playbook_dir, launch).await?)?
    } else {
        Map::new()
    };
    Some(Node::from_json(Value::Object(variables)))
}

/// Whether the `group_vars` or `host_vars` in `directory` may set one of our variables.
pub fn sets_ours_beside(directory: &Path) -> bool {
    let mut paths = VARIABLE_DIRECTORIES.iter().map(|name| directory.join(name));
    paths.any(|path| path.exists() && scan(&path).is_none_or(|scripts| !scripts.is_empty()))
}

/// `Some` if `source` surely sets none of our variables.
async fn rule_out(source: &Path, config: &Config, launch: &Launch) -> Option<()> {
    for script in scan(source)? {
        config.runs_scripts.then_some(())?;
        let ask = async |arguments: &[&str]| {
            let answer = json_of(command(&script, launch).args(arguments)).await?;
            (!mentions_ours(&answer.to_string())).then_some(answer)
        };
        let listing = ask(&["--list"]).await?;
        // Without this key, a script is asked about each host.
        if listing["_meta"].get("hostvars").is_none() {
            let groups = listing.as_object()?.values();
            let lists = groups.filter_map(|group| group.get("hosts").unwrap_or(group).as_array());
            for host in lists.flatten() {
                ask(&["--host", host.as_str()?]).await?;
            }
        }
    }
    Some(())
}

/// The scripts under `path` whose output is yet to be seen. `None` if a file mentions one of our
/// variables, or only Ansible can tell what it holds.
fn scan(path: &Path) -> Option<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true) {
        let entry = entry.ok()?;
        if entry.file_type().is_dir() {
            continue;
        }
        let text = super::skim(entry.path()).filter(|text| !mentions_ours(text))?;
        let executable = entry.path().metadata().ok()?.permissions().mode() & 0o111 != 0;
        if !(executable && text.starts_with("#!")) {
            let opaque = text.starts_with("$ANSIBLE_VAULT")
                || text.contains('\0')
                || words(&text).any(|word| word == "plugin");
            (!opaque).then_some(())?;
        } else if !only_prints_a_literal(&text) {
            // In a directory Ansible passes over backups, hidden files and more.
            let name = entry.file_name().to_str()?;
            let stem = name.trim_end_matches(".py").trim_end_matches(".sh");
            let usual = entry.depth() == 0 || entry.depth() == 1 && !stem.contains(['.', '~']);
            scripts.push(usual.then(|| entry.into_path())?);
        }
    }
    Some(scripts)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

fn mentions_ours(text: &str) -> bool {
    words(text).any(|word| is_ours(word) || asks_for_a_gate(word))
}

/// AWX writes its inventory as a script that prints one string, so its text is its output.
fn only_prints_a_literal(script: &str) -> bool {
    let mut code = script.lines().filter(|line| !line.starts_with('#'));
    let literal = code
        .next()
        .and_then(|line| line.strip_prefix("print('")?.strip_suffix("')"));
    let is_whole = |text: &str| !text.replace(r"\\", "").replace(r"\'", "").contains('\'');
    literal.is_some_and(is_whole) && code.next().is_none()
}

/// Every host's variables. `localhost` is added, to get what Ansible gives its implicit one.
async fn list(sources: &[PathBuf], playbook_dir: &Path, launch: &Launch) -> Option<Value> {
    let mut command = command("ansible-inventory", launch);
    for source in sources {
        command.arg("--inventory").arg(source);
    }
    command
        .args(["--inventory", "localhost,", "--list", "--playbook-dir"])
        .arg(playbook_dir)
        .env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true")
        // That form leaves a group's variables out of its hosts'.
        .env("ANSIBLE_INVENTORY_EXPORT", "false");
    json_of(&mut command).await
}

/// `program`, as a part of the job.
pub fn command(program: impl AsRef<OsStr>, launch: &Launch) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(&launch.cwd)
        .env_clear()
        .envs(launch.environment.iter())
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

async fn json_of(command: &mut Command) -> Option<Value> {
    let output = command
        .output()
        .await
        .ok()
        .filter(|output| output.status.success())?;
    serde_json::from_slice(&output.stdout).ok()
}

/// AWX slices a job by giving each slice some of the hosts, so their shards are the job's share.
fn of_localhost(listing: Value) -> Option<Map<String, Value>> {
    let hosts = listing["_meta"]["hostvars"].as_object()?;
    let localhost = hosts.get("localhost").and_then(Value::as_object);
    let mut variables = localhost.cloned().unwrap_or_default();
    let mut shards = Vec::new();
    for given in hosts.values().filter_map(|host| host.get(SHARD)) {
        for shard in given
            .as_array()
            .map_or(std::slice::from_ref(given), Vec::as_slice)
        {
            if !shards.contains(shard) {
                shards.push(shard.clone());
            }
        }
    }
    if !shards.is_empty() {
        variables.insert(SHARD.into(), Value::Array(shards));
    }
    Some(variables)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_script_that_prints_one_string_can_be_read_as_text() {
        let awx =
            "#! /usr/bin/env python3\n# -*- coding: utf-8 -*-\nprint('{\"a\": \"it\\'s\"}')\n";
        assert!(only_prints_a_literal(awx));
        assert!(!only_prints_a_literal("print('{' + fetch() + '}')"));
        assert!(!only_prints_a_literal("print('{')\nmore()"));
    }

    #[test]
    fn shards_come_from_every_host_and_the_rest_from_localhost() {
        let listing = json!({"_meta": {"hostvars": {
            "a": {"review_shard": "1/4", "review_model": "not this"},
            "b": {"review_shard": ["3/4", "1/4"]},
            "localhost": {"review_model": "this"},
        }}});
        let expected = json!({"review_model": "this", "review_shard": ["1/4", "3/4"]});
        assert_eq!(of_localhost(listing).map(Value::Object), Some(expected));
    }
}
