//! The variables that the inventory, `group_vars` and `host_vars` give each host.
//!
//! Asking Ansible is slow. Most inventories never mention the variables that the caller wants,
//! and searching their text shows that without starting Ansible.

mod settings;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use tokio::process::Command;

use crate::{Launch, searchable_text};
pub use settings::Settings;

const VARIABLE_DIRECTORIES: [&str; 2] = ["group_vars", "host_vars"];

/// Says whether the caller cares about a variable of this name.
pub type Wanted = fn(&str) -> bool;

/// Each host's variables, by host. Empty if no wanted variable is set, and `None` if only
/// `ansible-playbook` itself can find them.
pub async fn host_variables(
    sources: &[PathBuf],
    playbook_dir: &Path,
    settings: &Settings,
    launch: &Launch,
    wanted: Wanted,
) -> Option<Map<String, Value>> {
    if playbook_dir.join("vars_plugins").exists() {
        return None;
    }
    let mut relevant = may_set_beside(playbook_dir, wanted);
    for source in sources {
        relevant = relevant
            || source.is_file()
                && source
                    .parent()
                    .is_some_and(|folder| may_set_beside(folder, wanted))
            || rule_out(source, settings, launch, wanted).await.is_none();
    }
    if !relevant {
        return Some(Map::new());
    }
    list(sources, playbook_dir, launch).await?["_meta"]["hostvars"]
        .as_object()
        .cloned()
}

/// Whether the `group_vars` or `host_vars` in `directory` may set a wanted variable.
pub fn may_set_beside(directory: &Path, wanted: Wanted) -> bool {
    let mut paths = VARIABLE_DIRECTORIES.iter().map(|name| directory.join(name));
    paths.any(|path| path.exists() && scan(&path, wanted).is_none_or(|scripts| !scripts.is_empty()))
}

/// `Some` if `source` surely sets no wanted variable.
async fn rule_out(
    source: &Path,
    settings: &Settings,
    launch: &Launch,
    wanted: Wanted,
) -> Option<()> {
    for script in scan(source, wanted)? {
        settings.runs_scripts.then_some(())?;
        let ask = async |arguments: &[&str]| {
            let answer = json_of(launch.command(&script).args(arguments)).await?;
            (!words(&answer.to_string()).any(wanted)).then_some(answer)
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

/// The inventory scripts under `path`, which must be run to see what they set. `None` if a file
/// mentions a wanted variable, or only Ansible can tell what it holds.
fn scan(path: &Path, wanted: Wanted) -> Option<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true) {
        let entry = entry.ok()?;
        if entry.file_type().is_dir() {
            continue;
        }
        let text = searchable_text(entry.path()).filter(|text| !words(text).any(wanted))?;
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
    let mut command = launch.command("ansible-inventory");
    for source in sources {
        command.arg("--inventory").arg(source);
    }
    command
        .args(["--inventory", "localhost,", "--list", "--playbook-dir"])
        .arg(playbook_dir)
        .env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true")
        // In export form, a host would not show the variables that it has from its groups.
        .env("ANSIBLE_INVENTORY_EXPORT", "false");
    json_of(&mut command).await
}

async fn json_of(command: &mut Command) -> Option<Value> {
    let output = command
        .output()
        .await
        .ok()
        .filter(|output| output.status.success())?;
    serde_json::from_slice(&output.stdout).ok()
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn only_a_script_that_prints_one_string_can_be_read_as_text() {
        let awx =
            "#! /usr/bin/env python3\n# -*- coding: utf-8 -*-\nprint('{\"a\": \"it\\'s\"}')\n";
        assert!(only_prints_a_literal(awx));
        assert!(!only_prints_a_literal("print('{' + fetch() + '}')"));
        assert!(!only_prints_a_literal("print('{')\nmore()"));
    }
}
