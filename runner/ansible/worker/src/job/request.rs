//! A job as a command line asks for it, completed from the environment and the disk.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use playrunner_job::{Inventory, Options, Playbook};
use playrunner_process::Environment;
use serde_json::{Map, Value};

use crate::directories::{normalised, private_directory};

pub struct Request {
    pub private_data_dir: PathBuf,
    /// A path from the current directory, or from the job's `inventory`.
    pub inventory: Option<PathBuf>,
    /// As `name=value name=value`.
    pub role_vars: Option<String>,
    /// The flags that need no further reading.
    pub options: Options,
}

impl Request {
    /// The private data directory, which is made if need be, and the job's options.
    pub(crate) fn resolve(self, environment: &Environment) -> Result<(PathBuf, Options)> {
        let root = private_directory(&self.private_data_dir)?;
        let mut options = self.options;
        let default = |name| environment.get(name).map(str::to_owned);
        if options.playbook.is_none() && options.module.is_none() && options.role.is_none() {
            options.playbook = default("RUNNER_PLAYBOOK").map(Playbook::File);
            options.module = default("RUNNER_MODULE");
            options.role = default("RUNNER_ROLE");
        }
        if options.module.is_none() && options.role.is_none() {
            ensure!(
                options.host_pattern.is_none(),
                "The --hosts option can only be used with -m or -r"
            );
            ensure!(
                options.playbook.is_some(),
                "The -p option must be specified when not using -m or -r"
            );
        }
        options.binary = options.binary.or_else(|| default("RUNNER_BINARY"));
        options
            .ident
            .get_or_insert_with(playrunner_protocol::new_uuid);
        if options.roles_path.is_empty() {
            options.roles_path.extend(default("ANSIBLE_ROLES_PATH"));
        }
        if let Some(given) = self.inventory {
            let found = [given.clone(), root.join("inventory").join(given)]
                .into_iter()
                .find(|path| path.exists());
            let found =
                found.context("Value for --inventory does not appear to be a valid path.")?;
            options.inventory = Inventory::Sources(vec![text_of(&normalised(&found)?)?]);
        }
        if options.role.is_some() {
            for path in &mut options.roles_path {
                *path = text_of(&std::path::absolute(&path)?)?;
            }
            options.role_vars = role_variables(self.role_vars.as_deref().unwrap_or_default())?;
            options.hosts = Some(options.host_pattern.as_deref().unwrap_or("all").into());
        }
        Ok((root, options))
    }
}

fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.context("path contains invalid UTF-8 characters")
}

/// A value that is a Python literal has that type, and any other is text.
fn role_variables(pairs: &str) -> Result<Map<String, Value>> {
    let variable = |pair: &str| {
        let (name, text) = pair
            .split_once('=')
            .with_context(|| format!("--role-vars has {pair:?}, which is not name=value"))?;
        let value = match text {
            "True" => true.into(),
            "False" => false.into(),
            "None" => Value::Null,
            "true" | "false" | "null" => text.into(),
            _ => serde_json::from_str(text)
                .or_else(|_| serde_json::from_str(&text.replace('\'', "\"")))
                .unwrap_or_else(|_| text.into()),
        };
        Ok((name.to_owned(), value))
    };
    pairs.split_whitespace().map(variable).collect()
}
