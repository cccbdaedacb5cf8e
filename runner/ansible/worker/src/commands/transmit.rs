//! `transmit`: a job's keyword arguments and its directory, as a stream for a worker.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use playrunner_job::{ACCELERATE_VARIABLE, Inventory, Options};
use playrunner_process::Environment;
use playrunner_protocol::stream::{Writer, Zip};
use serde_json::{Value, json};

use crate::Request;

pub fn main(request: Request, environment: &Environment, output: impl Write) -> Result<ExitCode> {
    let (root, options) = request.resolve(environment)?;
    let zip = Zip::of(&root).with_context(|| format!("cannot pack {}", root.display()))?;
    let send = || {
        let mut stream = Writer::new(output);
        stream.line(&json!({"kwargs": keywords(&options, &root)}))?;
        stream.zip(zip)?;
        stream.eof()
    };
    send().context("cannot send the job")?;
    Ok(ExitCode::SUCCESS)
}

/// The options that `transmit` has flags for, as the stock worker takes them.
fn keywords(options: &Options, root: &Path) -> Value {
    // The worker has the directory at another path.
    let within = |base: &Path, path: &str| {
        json!(
            Path::new(path)
                .strip_prefix(base)
                .unwrap_or(Path::new(path))
        )
    };
    let inventory = match &options.inventory {
        Inventory::Sources(sources) => sources.first().map(|source| within(root, source)),
        Inventory::Groups(groups) => Some(json!(groups)),
    };
    let mut keywords = json!({
        "playbook": options.playbook_file().map(|name| within(&root.join("project"), name)),
        "module": options.module,
        "module_args": options.module_args,
        "host_pattern": options.host_pattern,
        "limit": options.limit,
        "cmdline": options.cmdline,
        "forks": options.forks,
        "verbosity": options.verbosity,
        "binary": options.binary,
        "ident": options.ident,
        "inventory": inventory,
        "project_dir": options.project_dir,
        "artifact_dir": options.artifact_dir,
        "rotate_artifacts": options.rotate_artifacts,
        "json_mode": options.json_mode,
        "quiet": options.quiet,
        "omit_event_data": options.omit_event_data,
        "only_failed_event_data": options.only_failed_event_data,
        "suppress_env_files": options.suppress_env_files,
        "roles_path": options.roles_path.first(),
        "container_image": options.container_image,
        "container_volume_mounts": options.container_volume_mounts,
        "container_options": options.container_options,
    });
    // A stock worker would refuse a keyword of ours.
    if let Some(is_on) = options.accelerate {
        keywords["envvars"] = json!({ACCELERATE_VARIABLE: is_on});
    }
    if let Some(role) = &options.role {
        keywords["role"] = json!(role);
        keywords["role_vars"] = json!(options.role_vars);
        keywords["role_skip_facts"] = json!(options.role_skip_facts);
        keywords["hosts"] = json!(options.hosts);
    }
    keywords
}
