//! The few of Ansible's settings that decide which inventory is read, and how.

use std::path::PathBuf;

use crate::{Config, Launch, config};

pub struct Settings {
    /// The sources to use when the command line names none.
    pub sources: Vec<PathBuf>,
    /// Whether a missing source may be an error, and not only a warning.
    pub demands_inventory: bool,
    /// Whether Ansible is sure to run an executable source.
    pub(super) runs_scripts: bool,
}

impl Settings {
    /// `None` if settings select tasks or bring variables in a way that only Ansible knows.
    pub fn read(launch: &Launch) -> Option<Self> {
        let environment = &launch.environment;
        let found = Config::find(&launch.cwd, environment);
        let setting = |section, key| Some(config::setting(&found.text, section, key)?.1);
        let is_set = |(variable, section, key)| {
            environment.get(variable).is_some() || setting(section, key).is_some()
        };
        let for_ansible = [
            ("ANSIBLE_RUN_TAGS", "tags", "run"),
            ("ANSIBLE_SKIP_TAGS", "tags", "skip"),
            ("ANSIBLE_VARS_ENABLED", "defaults", "vars_plugins_enabled"),
            ("ANSIBLE_VARS_PLUGINS", "defaults", "vars_plugins"),
            ("ANSIBLE_PRECEDENCE", "defaults", "precedence"),
        ];
        let is_misread = found.text.contains(char::REPLACEMENT_CHARACTER);
        if is_misread || for_ansible.into_iter().any(is_set) {
            return None;
        }
        let (sources, base) = match environment.get("ANSIBLE_INVENTORY") {
            Some(sources) => (Some(sources), Some(launch.cwd.as_path())),
            None => (
                setting("defaults", "inventory"),
                found.file.as_deref().and_then(|file| file.parent()),
            ),
        };
        let sources = match sources.zip(base) {
            Some((sources, base)) => sources
                .split(',')
                .map(str::trim)
                .filter(|source| !source.is_empty())
                .map(|source| base.join(environment.expand(source)))
                .collect(),
            None => Vec::from_iter(
                Some("/etc/ansible/hosts".into()).filter(|default: &PathBuf| default.exists()),
            ),
        };
        let strictness = [
            (
                "ANSIBLE_INVENTORY_UNPARSED_FAILED",
                "inventory",
                "unparsed_is_failed",
            ),
            (
                "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED",
                "inventory",
                "any_unparsed_is_failed",
            ),
        ];
        let selection = [
            ("ANSIBLE_INVENTORY_ENABLED", "inventory", "enable_plugins"),
            ("ANSIBLE_INVENTORY_IGNORE", "inventory", "ignore_extensions"),
            (
                "ANSIBLE_INVENTORY_IGNORE",
                "defaults",
                "inventory_ignore_extensions",
            ),
            (
                "ANSIBLE_INVENTORY_IGNORE_REGEX",
                "inventory",
                "ignore_patterns",
            ),
            (
                "ANSIBLE_INVENTORY_IGNORE_REGEX",
                "defaults",
                "inventory_ignore_patterns",
            ),
        ];
        Some(Self {
            sources,
            demands_inventory: strictness.into_iter().any(is_set),
            runs_scripts: !selection.into_iter().any(is_set),
        })
    }
}
