//! What a job was asked to do. Flags, a stream's keyword arguments and `env/settings` all end up
//! in one struct, whose fields have ansible-runner's names.

mod given;
mod keywords;

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use playrunner_files::{read_text, yaml};
use serde_json::{Map, Value};

type Mapping = Map<String, Value>;

pub enum Playbook {
    File(String),
    Plays(Vec<Value>),
}

pub enum Inventory {
    /// Paths, lists of hosts or an inventory's text. With none, the job's `inventory` is used.
    Sources(Vec<String>),
    Groups(Mapping),
}

impl Default for Inventory {
    fn default() -> Self {
        Self::Sources(Vec::new())
    }
}

pub enum ExtraVariables {
    File(String),
    Values(Mapping),
}

#[derive(Default)]
pub struct Options {
    // What runs.
    pub playbook: Option<Playbook>,
    pub module: Option<String>,
    pub module_args: Option<String>,
    pub host_pattern: Option<String>,
    pub role: Option<String>,
    pub role_vars: Mapping,
    pub role_skip_facts: bool,
    /// The `hosts` of the play that is made for a role.
    pub hosts: Option<Value>,
    pub binary: Option<String>,

    // Ansible's arguments and environment.
    pub cmdline: Option<String>,
    pub inventory: Inventory,
    pub limit: Option<String>,
    pub extravars: Option<ExtraVariables>,
    pub verbosity: usize,
    pub tags: Option<String>,
    pub skip_tags: Option<String>,
    pub forks: Option<String>,
    pub roles_path: Vec<String>,
    pub envvars: Mapping,
    /// Answers, by the pattern of their prompt.
    pub passwords: Mapping,
    /// If given, even empty, it takes the place of `env/ssh_key`.
    pub ssh_key: Option<String>,
    /// If given, it outranks the environment.
    pub accelerate: Option<bool>,

    // Directories and output.
    pub ident: Option<String>,
    pub project_dir: Option<String>,
    pub artifact_dir: Option<String>,
    pub rotate_artifacts: usize,
    pub fact_cache: Option<String>,
    /// `fact_cache_type` is not `jsonfile`, so the cache is not the runner's to set up.
    pub has_other_fact_cache: bool,
    pub json_mode: bool,
    pub quiet: bool,
    /// If given, it outranks `quiet`.
    pub suppress_ansible_output: Option<bool>,
    pub suppress_output_file: bool,
    /// Only passed on, for a stock worker.
    pub suppress_env_files: bool,
    pub omit_event_data: bool,
    pub only_failed_event_data: bool,

    // The HTTP plugin's settings.
    pub runner_http_url: Option<String>,
    pub runner_http_path: Option<String>,
    pub runner_http_headers: Mapping,

    // Time limits.
    /// If given, it outranks `job_timeout`.
    pub timeout: Option<Duration>,
    pub job_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,

    // Isolation.
    pub process_isolation: bool,
    pub process_isolation_executable: Option<String>,
    pub process_isolation_path: Option<String>,
    pub process_isolation_hide_paths: Vec<String>,
    pub process_isolation_show_paths: Vec<String>,
    pub process_isolation_ro_paths: Vec<String>,
    pub directory_isolation_base_path: Option<String>,
    /// `directory_isolation_cleanup` is off.
    pub keeps_project_copy: bool,
    pub container_image: Option<String>,
    pub container_volume_mounts: Vec<String>,
    pub container_options: Vec<String>,
    pub container_auth_data: Mapping,
    pub container_workdir: Option<String>,
    pub host_cwd: Option<String>,

    /// The keyword `settings`, until [`Options::with_settings`] has applied it.
    pub settings: Mapping,
}

impl Options {
    /// Applies the keyword `settings` and the file `env/settings`, which outrank all else.
    pub fn with_settings(mut self, private_data_dir: &Path) -> Result<Self> {
        let settings = overlaid(
            std::mem::take(&mut self.settings),
            &private_data_dir.join("env/settings"),
        )?;
        // Ansible reads this file itself, but its error would not say where the invalid bytes are.
        let variables = private_data_dir.join("env/extravars");
        if variables.is_file()
            && let Err(error) = read_text(variables)
            && error.kind() == io::ErrorKind::InvalidData
        {
            return Err(error.into());
        }
        for (name, value) in &settings {
            self.set_setting(given::Given { name, value })?;
        }
        Ok(self)
    }

    /// Whether the job's output is kept off the console.
    pub fn is_quiet(&self) -> bool {
        self.suppress_ansible_output.unwrap_or(self.quiet)
    }

    /// The playbook, if it is given by name.
    pub fn playbook_file(&self) -> Option<&str> {
        match &self.playbook {
            Some(Playbook::File(name)) => Some(name),
            _ => None,
        }
    }
}

/// `mapping`, with the entries of the YAML file at `path` laid over it, if that exists.
pub(crate) fn overlaid(mut mapping: Mapping, path: &Path) -> Result<Mapping> {
    if let Some(text) = read_optional(path)? {
        let document =
            yaml::parse(&text).with_context(|| format!("cannot parse {}", path.display()))?;
        ensure!(
            document.is_null() || document.as_map().is_some(),
            "{} must hold a mapping",
            path.display()
        );
        if let Value::Object(fields) = document.to_json() {
            mapping.extend(fields);
        }
    }
    Ok(mapping)
}

pub(crate) fn read_optional(path: &Path) -> Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read_text(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
