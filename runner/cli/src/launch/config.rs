//! The few of Ansible's settings that decide whether, and with what inventory, a review runs.

use std::path::PathBuf;

use super::Launch;

pub struct Config {
    /// The sources to use when the command line names none.
    pub inventory: Vec<PathBuf>,
}

impl Config {
    /// `None` if settings select tasks or bring variables in a way that only Ansible knows.
    pub fn read(launch: &Launch) -> Option<Self> {
        let environment = &launch.environment;
        let named = environment
            .get("ANSIBLE_CONFIG")
            .map(|path| launch.path(path));
        let file = [
            named
                .as_ref()
                .map(|directory| directory.join("ansible.cfg")),
            named,
            Some(launch.cwd.join("ansible.cfg")),
            Some(environment.home().join(".ansible.cfg")),
            Some("/etc/ansible/ansible.cfg".into()),
        ]
        .into_iter()
        .flatten()
        .find(|path| path.is_file());
        let text = match &file {
            Some(path) => playrunner_files::read_text(path).ok()?,
            None => String::new(),
        };
        let is_set = |(variable, section, key)| {
            environment.get(variable).is_some() || setting(&text, section, key).is_some()
        };
        let for_ansible = [
            ("ANSIBLE_RUN_TAGS", "tags", "run"),
            ("ANSIBLE_SKIP_TAGS", "tags", "skip"),
            ("ANSIBLE_VARS_ENABLED", "defaults", "vars_plugins_enabled"),
            ("ANSIBLE_VARS_PLUGINS", "defaults", "vars_plugins"),
            ("ANSIBLE_PRECEDENCE", "defaults", "precedence"),
        ];
        if for_ansible.into_iter().any(is_set) {
            return None;
        }
        let (sources, base) = match environment.get("ANSIBLE_INVENTORY") {
            Some(sources) => (Some(sources), Some(launch.cwd.as_path())),
            None => (
                setting(&text, "defaults", "inventory"),
                file.as_deref().and_then(|file| file.parent()),
            ),
        };
        let inventory = match sources.zip(base) {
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
        Some(Self { inventory })
    }
}

fn setting<'a>(ini: &'a str, section: &str, key: &str) -> Option<&'a str> {
    let mut current = "";
    ini.lines().find_map(|line| {
        let line = line.split(" ;").next()?.trim();
        if let Some(header) = line.strip_prefix('[') {
            current = header.split(']').next()?;
        }
        let (name, value) = line.split_once(['=', ':'])?;
        (current == section && name.trim().eq_ignore_ascii_case(key)).then(|| value.trim())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_found_in_its_section_only() {
        let ini = "[a]\r\nkey = 1\r\n[b]\r\n# key = 2\r\nKey: x=y ; why\r\n";
        assert_eq!(setting(ini, "b", "key"), Some("x=y"));
        assert_eq!(setting(ini, "c", "key"), None);
    }
}
