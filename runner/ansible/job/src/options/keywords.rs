//! The names that ansible-runner takes as keyword arguments and as settings, and the type of each.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::given::Given;
use super::{ExtraVariables, Inventory, Mapping, Options, Playbook};

impl Options {
    /// Reads the `kwargs` of a transmitted job.
    pub fn from_keywords(keywords: &Mapping) -> Result<Self> {
        let mut options = Self::default();
        for (name, value) in keywords {
            options.set_keyword(Given { name, value })?;
        }
        Ok(options)
    }

    fn set_keyword(&mut self, given: Given) -> Result<()> {
        match given.name {
            "playbook" => self.playbook = playbook(given.value),
            "inventory" => self.inventory = inventory(given)?,
            "extravars" => self.extravars = extra_variables(given.value)?,
            "hosts" => self.hosts = given.present().map(|hosts| hosts.value.clone()),
            "ssh_key" => {
                self.ssh_key = given
                    .present()
                    .map(Given::text)
                    .transpose()?
                    .map(Option::unwrap_or_default)
            }
            "artifact_dir" => self.artifact_dir = given.text()?,
            "binary" => self.binary = given.text()?,
            "cmdline" => self.cmdline = given.text()?,
            "container_workdir" => self.container_workdir = given.text()?,
            "host_cwd" => self.host_cwd = given.text()?,
            "host_pattern" => self.host_pattern = given.text()?,
            "ident" => self.ident = given.text()?,
            "module" => self.module = given.text()?,
            "project_dir" => self.project_dir = given.text()?,
            "role" => self.role = given.text()?,
            "forks" => self.forks = given.argument()?,
            "limit" => self.limit = given.argument()?,
            "module_args" => self.module_args = given.argument()?,
            "skip_tags" => self.skip_tags = given.argument()?,
            "tags" => self.tags = given.argument()?,
            "json_mode" => self.json_mode = given.flag(),
            "omit_event_data" => self.omit_event_data = given.flag(),
            "only_failed_event_data" => self.only_failed_event_data = given.flag(),
            "quiet" => self.quiet = given.flag(),
            "role_skip_facts" => self.role_skip_facts = given.flag(),
            "suppress_env_files" => self.suppress_env_files = given.flag(),
            "envvars" => self.envvars = given.mapping()?,
            "passwords" => self.passwords = given.mapping()?,
            "role_vars" => self.role_vars = given.mapping()?,
            "settings" => self.settings = given.mapping()?,
            "rotate_artifacts" => self.rotate_artifacts = given.count()?,
            "verbosity" => self.verbosity = given.count()?,
            "roles_path" => self.roles_path = given.list()?,
            "timeout" => self.timeout = given.seconds()?,
            // These concern the sender's own process.
            "check_job_event_data"
            | "debug"
            | "ignore_logging"
            | "keepalive_seconds"
            | "logfile"
            | "private_data_dir"
            | "streamer" => {}
            // An unknown keyword is refused, since it might be a demand for isolation.
            name => ensure!(
                self.set_shared(given)?,
                "the job has the option {name:?}, which this runner does not know"
            ),
        }
        Ok(())
    }

    /// Unlike a keyword, a setting of an unknown name is ignored, unless somebody would then wait
    /// for events that never come, or it is a slip for our own.
    pub(super) fn set_setting(&mut self, given: Given) -> Result<()> {
        match given.name {
            "directory_isolation_cleanup" => {
                self.keeps_project_copy = given.present().is_some_and(|cleanup| !cleanup.flag())
            }
            "idle_timeout" => self.idle_timeout = given.seconds()?,
            "job_timeout" => self.job_timeout = given.seconds()?,
            "runner_http_url" => self.runner_http_url = given.text()?,
            "runner_http_path" => self.runner_http_path = given.text()?,
            "runner_http_headers" => self.runner_http_headers = given.mapping()?,
            name if is_for_a_plugin(name) && given.present().is_some() => bail!(
                "the setting {name} is for a plugin of ansible-runner, and playrunner has only runner_http_url, runner_http_path and runner_http_headers"
            ),
            name if strsim::osa_distance(name, "accelerate") == 1 => {
                bail!("unknown setting {name}. Did you mean accelerate?")
            }
            _ => {
                self.set_shared(given)?;
            }
        }
        Ok(())
    }

    /// Sets what is both a keyword and a setting. Returns whether the name is one of those.
    fn set_shared(&mut self, given: Given) -> Result<bool> {
        match given.name {
            "fact_cache_type" => {
                self.has_other_fact_cache =
                    given.present().is_some_and(|kind| kind.value != "jsonfile")
            }
            "suppress_ansible_output" => {
                self.suppress_ansible_output = given.present().map(Given::flag)
            }
            "accelerate" => self.accelerate = given.switch()?,
            "container_image" => self.container_image = given.text()?,
            "directory_isolation_base_path" => self.directory_isolation_base_path = given.text()?,
            "fact_cache" => self.fact_cache = given.text()?,
            "process_isolation_executable" => self.process_isolation_executable = given.text()?,
            "process_isolation_path" => self.process_isolation_path = given.text()?,
            "container_options" => self.container_options = given.list()?,
            "container_volume_mounts" => self.container_volume_mounts = given.list()?,
            "process_isolation_hide_paths" => self.process_isolation_hide_paths = given.list()?,
            "process_isolation_ro_paths" => self.process_isolation_ro_paths = given.list()?,
            "process_isolation_show_paths" => self.process_isolation_show_paths = given.list()?,
            "process_isolation" => self.process_isolation = given.flag(),
            "suppress_output_file" => self.suppress_output_file = given.flag(),
            "container_auth_data" => self.container_auth_data = given.mapping()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The settings of the published plugins: HTTP, Beats, NATS and Kafka.
fn is_for_a_plugin(name: &str) -> bool {
    let prefixes = ["runner_http", "runner_beats_", "nats_"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
        || matches!(name, "bootstrap_servers" | "event_topic" | "status_topic")
}

fn playbook(value: &Value) -> Option<Playbook> {
    match value {
        Value::String(name) => Some(Playbook::File(name.clone())),
        Value::Array(plays) => Some(Playbook::Plays(plays.clone())),
        Value::Object(_) => Some(Playbook::Plays(vec![value.clone()])),
        _ => None,
    }
}

fn inventory(given: Given) -> Result<Inventory> {
    Ok(match given.value {
        Value::Object(groups) => Inventory::Groups(groups.clone()),
        _ => Inventory::Sources(given.list()?),
    })
}

fn extra_variables(value: &Value) -> Result<Option<ExtraVariables>> {
    Ok(match value {
        Value::Null => None,
        Value::Object(values) if values.is_empty() => None,
        Value::Object(values) => Some(ExtraVariables::Values(values.clone())),
        Value::String(name) => Some(ExtraVariables::File(name.clone())),
        _ => bail!("extravars must be a mapping or the name of a file"),
    })
}
