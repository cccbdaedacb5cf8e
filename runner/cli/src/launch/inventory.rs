//! What the inventory, `group_vars` and `host_vars` give `localhost`.
//!
//! Most say nothing of a review, and reading them shows that without starting Python.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use playrunner_files::yaml::Node;
use serde_json::{Map, Value};

use super::Launch;
use crate::settings::is_ours;

pub const SHARD: &str = "review_shard";
const VARIABLE_DIRECTORIES: [&str; 2] = ["group_vars", "host_vars"];

/// A mapping of variables, or `None` if only `ansible-playbook` can find them.
pub async fn variables(sources: &[PathBuf], playbook_dir: &Path, launch: &Launch) -> Option<Node> {
    // Ansible warns of a missing source, and the user should see that.
    if playbook_dir.join("vars_plugins").exists() || !sources.iter().all(|path| path.exists()) {
        return None;
    }
    let relevant = sets_ours_beside(playbook_dir)
        || sources.iter().any(|source| {
            may_set_ours(source)
                || source.is_file() && source.parent().is_some_and(sets_ours_beside)
        });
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
    paths.any(|path| path.exists() && may_set_ours(&path))
}

fn may_set_ours(path: &Path) -> bool {
    let opaque_or_ours = |entry: walkdir::DirEntry| -> Option<bool> {
        if !entry.file_type().is_file() {
            // Reading a pipe here would leave nothing for Ansible.
            return Some(!entry.file_type().is_dir());
        }
        let text = playrunner_files::read_text(entry.path()).ok()?;
        let executable = entry.path().metadata().ok()?.permissions().mode() & 0o111 != 0;
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        Some(
            text.starts_with("$ANSIBLE_VAULT")
                || executable && !only_prints_a_literal(&text)
                || words.any(|word| word == "plugin" || is_ours(word)),
        )
    };
    let mut entries = walkdir::WalkDir::new(path).follow_links(true).into_iter();
    entries.any(|entry| entry.ok().and_then(opaque_or_ours).unwrap_or(true))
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
    let mut command = tokio::process::Command::new("ansible-inventory");
    for source in sources {
        command.arg("--inventory").arg(source);
    }
    let output = command
        .args(["--inventory", "localhost,", "--list", "--playbook-dir"])
        .arg(playbook_dir)
        .current_dir(&launch.cwd)
        .env_clear()
        .envs(launch.environment.iter())
        .env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true")
        .stdin(Stdio::null())
        .kill_on_drop(true)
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
