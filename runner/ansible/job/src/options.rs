//! What a job was asked to do: ansible-runner's keyword arguments, overlaid by `env/settings`.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use playrunner_files::{read_text, yaml};
use serde_json::{Map, Value};

use crate::python;

const KEYWORDS: &str = "artifact_dir binary check_job_event_data cmdline container_workdir debug envvars \
    extravars forks host_cwd host_pattern hosts ident ignore_logging inventory json_mode \
    keepalive_seconds limit logfile module module_args omit_event_data only_failed_event_data \
    passwords playbook private_data_dir project_dir quiet role role_skip_facts role_vars \
    roles_path rotate_artifacts settings skip_tags ssh_key streamer suppress_env_files tags \
    timeout verbosity fact_cache_type";
/// Keywords that are settings too.
const SHARED: &str = "container_auth_data container_image container_options container_volume_mounts \
    directory_isolation_base_path fact_cache process_isolation process_isolation_executable \
    process_isolation_hide_paths process_isolation_path process_isolation_ro_paths \
    process_isolation_show_paths suppress_ansible_output suppress_output_file";
const SETTINGS: &str = "directory_isolation_cleanup fact_cache_type idle_timeout job_timeout";

fn is_among(name: &str, lists: [&str; 2]) -> bool {
    lists
        .iter()
        .flat_map(|list| list.split(' '))
        .any(|known| known == name)
}

/// Values by name. A null one is absent, and one of the wrong type is an error that names it.
pub struct Options(Map<String, Value>);

impl Options {
    pub fn new(keywords: Map<String, Value>) -> Result<Self> {
        // To ignore one could be to ignore a demand for isolation.
        if let Some(name) = keywords
            .keys()
            .find(|name| !is_among(name, [KEYWORDS, SHARED]))
        {
            bail!("the job has the option {name:?}, which this runner does not know");
        }
        Ok(Self(keywords))
    }

    pub fn with_settings(mut self, private_data_dir: &Path) -> Result<Self> {
        let settings = self.merged("settings", private_data_dir)?;
        // Ansible reads this one itself, and does not say where it stops being text.
        let variables = private_data_dir.join("env/extravars");
        if variables.is_file()
            && let Err(error) = read_text(variables)
            && error.kind() == io::ErrorKind::InvalidData
        {
            return Err(error.into());
        }
        self.0.extend(
            settings
                .into_iter()
                .filter(|(name, _)| is_among(name, [SHARED, SETTINGS])),
        );
        Ok(self)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// Text or a number. Empty text is absent.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        match self.get(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => bail!("{name} must be text"),
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.flag_or(name, false)
    }

    /// By Python's rule, under which anything is true but zero and what is empty.
    pub fn flag_or(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, |value| match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            other => other != "",
        })
    }

    pub fn count(&self, name: &str) -> Result<usize> {
        let number = self.text(name)?.map_or(Ok(0), |text| text.parse::<i64>());
        let number = number.map_err(|_| anyhow!("{name} must be a whole number"))?;
        Ok(number.try_into().unwrap_or(0))
    }

    /// Zero is no limit.
    pub fn seconds(&self, name: &str) -> Result<Option<Duration>> {
        let Some(text) = self
            .flag(name)
            .then(|| self.text(name))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        let seconds = text
            .parse()
            .ok()
            .and_then(|number| Duration::try_from_secs_f64(number).ok());
        let seconds =
            seconds.with_context(|| format!("{name} must be a number of seconds, not {text:?}"))?;
        Ok(Some(seconds).filter(|seconds| !seconds.is_zero()))
    }

    /// A list, or one value.
    pub(crate) fn list(&self, name: &str) -> Result<Vec<String>> {
        match self.get(name) {
            Some(Value::Array(items)) => Ok(items.iter().map(python::text).collect()),
            _ => Ok(self.text(name)?.into_iter().collect()),
        }
    }

    pub(crate) fn mapping(&self, name: &str) -> Result<Map<String, Value>> {
        let value = self.get(name).map(|value| value.as_object().cloned());
        value
            .unwrap_or(Some(Map::new()))
            .with_context(|| format!("{name} must be a mapping"))
    }

    /// The keyword `name`, overlaid by the file `env/<name>`.
    pub(crate) fn merged(&self, name: &str, private_data_dir: &Path) -> Result<Map<String, Value>> {
        let mut mapping = self.mapping(name)?;
        let path = private_data_dir.join("env").join(name);
        if let Some(text) = read_optional(&path)? {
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
}

pub(crate) fn read_optional(path: &Path) -> Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read_text(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
