//! ansible-runner's command line, and the keyword arguments that it stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::{Map, Value, json};

use playrunner_process::Environment;

/// Runs Ansible jobs, here or over a stream, as ansible-runner does.
#[derive(Parser)]
#[command(
    name = "ansible-runner",
    version = super::VERSION,
    propagate_version = true,
    infer_long_args = true,
    args_override_self = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Say what the runner does, on stderr
    #[arg(long, global = true)]
    pub debug: bool,
    /// Append what --debug says to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub logfile: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job in the foreground
    Run(RunArgs),
    /// Run a job in the background
    Start(StartArgs),
    /// Cancel the job that `start` began
    Stop(JobArgs),
    /// Exit 0 if the job that `start` began is running
    IsAlive(JobArgs),
    /// Write a job to stdout, for a worker
    Transmit(JobArgs),
    /// Run the job on stdin, and write its results to stdout
    Worker(WorkerArgs),
    /// Show and store the results on stdin
    Process(ProcessArgs),
}

/// The fields are named as the keyword arguments are.
#[derive(Args, Serialize)]
pub struct JobArgs {
    /// The directory with project/, inventory and env/
    #[serde(skip)]
    pub private_data_dir: PathBuf,
    /// The playbook to run, within the project [env: RUNNER_PLAYBOOK]
    #[arg(short, long, group = "work")]
    playbook: Option<String>,
    /// The module to run [env: RUNNER_MODULE]
    #[arg(short, long, group = "work")]
    module: Option<String>,
    /// The role to run [env: RUNNER_ROLE]
    #[arg(short, long, group = "work")]
    #[serde(skip)]
    role: Option<String>,
    /// The module's arguments
    #[arg(short = 'a', long = "args", allow_hyphen_values = true)]
    module_args: Option<String>,
    /// The hosts for a module or a role
    #[arg(long = "hosts")]
    host_pattern: Option<String>,
    /// Ansible's --limit
    #[arg(long)]
    limit: Option<String>,
    /// More options for Ansible, split as a shell would
    #[arg(long, allow_hyphen_values = true)]
    cmdline: Option<String>,
    /// Ansible's --forks
    #[arg(long)]
    forks: Option<String>,
    /// Ansible's verbosity
    #[arg(short, action = ArgAction::Count)]
    verbosity: u8,
    /// A program to run in Ansible's place [env: RUNNER_BINARY]
    #[arg(short, long)]
    binary: Option<String>,
    /// The name of the job's artifact directory [default: random]
    #[arg(short, long)]
    ident: Option<String>,
    /// The inventory [default: inventory in the private data directory]
    #[arg(long)]
    inventory: Option<PathBuf>,
    /// The project [default: project in the private data directory]
    #[arg(long)]
    project_dir: Option<String>,
    /// Where artifact directories go [default: artifacts in the private data directory]
    #[arg(long)]
    artifact_dir: Option<String>,
    /// Keep only this many artifact directories; 0 keeps all
    #[arg(long, default_value_t = 0, value_name = "N")]
    rotate_artifacts: u32,
    /// Print events as JSON lines
    #[arg(short = 'j', long = "json")]
    json_mode: bool,
    /// Print no output of the job
    #[arg(short, long)]
    quiet: bool,
    /// Leave event_data empty
    #[arg(long)]
    omit_event_data: bool,
    /// Leave event_data empty, except on failures
    #[arg(long)]
    only_failed_event_data: bool,
    /// Keep a stock worker from saving options under env/; this runner never does
    #[arg(long = "omit-env-files")]
    suppress_env_files: bool,
    /// Where roles are [env: ANSIBLE_ROLES_PATH]
    #[arg(long)]
    roles_path: Option<String>,
    /// The role's variables, as 'name=value name=value'
    #[arg(long)]
    #[serde(skip)]
    role_vars: Option<String>,
    /// Gather no facts before the role
    #[arg(long)]
    #[serde(skip)]
    role_skip_facts: bool,
    /// The image of an isolated job
    #[arg(long)]
    container_image: Option<String>,
    /// A volume of the container, as HOST:CONTAINER; may be repeated
    #[arg(long = "container-volume-mount")]
    container_volume_mounts: Vec<String>,
    /// An option for the container engine; may be repeated
    #[arg(long = "container-option", allow_hyphen_values = true)]
    container_options: Vec<String>,
}

#[derive(Args, Serialize)]
pub struct RunArgs {
    #[command(flatten)]
    #[serde(skip)]
    pub job: JobArgs,
    /// How the job's output is shown
    #[arg(long, value_enum, default_value_t = Format::Text, conflicts_with = "json_mode")]
    #[serde(skip)]
    pub format: Format,
    /// Run the job in a container, or under bubblewrap
    #[arg(long)]
    process_isolation: bool,
    /// podman, docker or bwrap
    #[arg(long, default_value = "podman")]
    process_isolation_executable: String,
    /// Where bubblewrap's temporary files go
    #[arg(long)]
    process_isolation_path: Option<String>,
    /// Paths that bubblewrap hides
    #[arg(long, num_args = 0..)]
    process_isolation_hide_paths: Vec<String>,
    /// Paths that bubblewrap shows
    #[arg(long, num_args = 0..)]
    process_isolation_show_paths: Vec<String>,
    /// Paths that bubblewrap shows read-only
    #[arg(long, num_args = 0..)]
    process_isolation_ro_paths: Vec<String>,
    /// Under bubblewrap, run in a copy of the project made in this directory
    #[arg(long)]
    directory_isolation_base_path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Ansible's own text
    Text,
    /// Only changes and failures, compactly
    Agent,
    /// Events, one a line
    Json,
}

#[derive(Args)]
pub struct StartArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// This is the background process itself.
    #[arg(long = "is-background-process", hide = true)]
    pub detached: bool,
}

#[derive(Args)]
pub struct WorkerArgs {
    #[command(subcommand)]
    pub command: Option<WorkerCommand>,
    /// Where the job is unpacked [default: a temporary directory]
    #[arg(long)]
    pub private_data_dir: Option<PathBuf>,
    /// Delete that directory, before the job and after it
    #[arg(long)]
    pub delete: bool,
    /// Send a keepalive after this long a silence [env: ANSIBLE_RUNNER_KEEPALIVE_SECONDS]
    #[arg(long, value_name = "N")]
    pub keepalive_seconds: Option<String>,
    /// Print this node's capacity and id
    #[arg(long)]
    pub worker_info: bool,
}

#[derive(Subcommand)]
pub enum WorkerCommand {
    /// Remove what earlier jobs left behind
    Cleanup(CleanupArgs),
}

#[derive(Args)]
pub struct CleanupArgs {
    /// The private data directories to remove
    #[arg(long, value_name = "GLOB")]
    pub file_pattern: Option<String>,
    /// Keep directories whose path holds one of these
    #[arg(long, num_args = 0..)]
    pub exclude_strings: Vec<String>,
    /// Keep directories changed within this time
    #[arg(long, default_value_t = 60, value_name = "MINUTES")]
    pub grace_period: u32,
    /// Image tags to remove
    #[arg(long, num_args = 0..)]
    pub remove_images: Vec<String>,
    /// Then remove the images that have no tag
    #[arg(long)]
    pub image_prune: bool,
    /// podman or docker
    #[arg(long, default_value = "podman")]
    pub process_isolation_executable: String,
}

#[derive(Args)]
pub struct ProcessArgs {
    /// Artifacts go to artifacts/ in this directory
    pub private_data_dir: PathBuf,
    /// A subdirectory of artifacts/ for this job
    #[arg(short, long)]
    pub ident: Option<String>,
}

impl JobArgs {
    /// `root` is the private data directory.
    pub fn keywords(&self, root: &Path, environment: &Environment) -> Result<Map<String, Value>> {
        let default = |name| environment.get(name).map(str::to_owned);
        let (playbook, module, role) = match (&self.playbook, &self.module, &self.role) {
            (None, None, None) => (
                default("RUNNER_PLAYBOOK"),
                default("RUNNER_MODULE"),
                default("RUNNER_ROLE"),
            ),
            (playbook, module, role) => (playbook.clone(), module.clone(), role.clone()),
        };
        if module.is_none() && role.is_none() {
            ensure!(
                self.host_pattern.is_none(),
                "The --hosts option can only be used with -m or -r"
            );
            ensure!(
                playbook.is_some(),
                "The -p option must be specified when not using -m or -r"
            );
        }
        let mut keywords = fields(self)?;
        keywords.extend(fields(&json!({
            "playbook": playbook,
            "module": module,
            "binary": self.binary.clone().or_else(|| default("RUNNER_BINARY")),
            "ident": self.ident.clone().unwrap_or_else(playrunner_protocol::new_uuid),
            "roles_path": self.roles_path.clone().or_else(|| default("ANSIBLE_ROLES_PATH")),
        }))?);
        if let Some(given) = &self.inventory {
            let found = [given.clone(), root.join("inventory").join(given)]
                .into_iter()
                .find(|path| path.exists());
            let found =
                found.context("Value for --inventory does not appear to be a valid path.")?;
            keywords.insert(
                "inventory".into(),
                serde_json::to_value(super::normalised(&found)?)?,
            );
        }
        if let Some(role) = role {
            let roles_path = keywords["roles_path"]
                .as_str()
                .map(std::path::absolute)
                .transpose()?;
            keywords.extend(fields(&json!({
                "role": role,
                "role_vars": role_variables(self.role_vars.as_deref().unwrap_or_default())?,
                "role_skip_facts": self.role_skip_facts,
                "hosts": self.host_pattern.as_deref().unwrap_or("all"),
                "roles_path": roles_path,
            }))?);
        }
        Ok(keywords)
    }
}

impl RunArgs {
    pub fn keywords(&self, root: &Path, environment: &Environment) -> Result<Map<String, Value>> {
        let mut keywords = self.job.keywords(root, environment)?;
        keywords.extend(fields(self)?);
        if self.format == Format::Json {
            keywords.insert("json_mode".into(), true.into());
        }
        Ok(keywords)
    }
}

fn fields(value: &impl Serialize) -> Result<Map<String, Value>> {
    Ok(serde_json::from_value(serde_json::to_value(value)?)?)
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
