//! ansible-runner's command line, and the options that it stands for.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use playrunner_job::{Options, Playbook};
use playrunner_worker::Request;
use playrunner_worker::commands::cleanup::Cleanup;
use playrunner_worker::commands::run::Run;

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

#[derive(Args)]
pub struct JobArgs {
    /// The directory with project/, inventory and env/
    pub private_data_dir: PathBuf,
    /// The playbook to run, within the project [env: RUNNER_PLAYBOOK]
    #[arg(short, long, group = "work")]
    playbook: Option<String>,
    /// The module to run [env: RUNNER_MODULE]
    #[arg(short, long, group = "work")]
    module: Option<String>,
    /// The role to run [env: RUNNER_ROLE]
    #[arg(short, long, group = "work")]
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
    /// Run modules in a warm Python on each host [env: PLAYRUNNER_ACCELERATE]
    #[arg(long)]
    accelerate: bool,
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
    role_vars: Option<String>,
    /// Gather no facts before the role
    #[arg(long)]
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

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub job: JobArgs,
    /// How the job's output is shown
    #[arg(long, value_enum, default_value_t = Format::Text, conflicts_with = "json_mode")]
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
    /// For the Python client, which shares the directory, so that no artifacts are sent.
    #[arg(
        long,
        hide = true,
        requires = "private_data_dir",
        conflicts_with = "delete"
    )]
    pub in_place: bool,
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

/// To ansible-runner, an empty value is the same as none.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|text| !text.is_empty())
}

impl From<JobArgs> for Request {
    fn from(args: JobArgs) -> Self {
        let options = Options {
            playbook: args.playbook.map(Playbook::File),
            module: given(args.module),
            role: given(args.role),
            module_args: given(args.module_args),
            host_pattern: given(args.host_pattern),
            limit: given(args.limit),
            cmdline: given(args.cmdline),
            forks: given(args.forks),
            binary: given(args.binary),
            ident: given(args.ident),
            project_dir: given(args.project_dir),
            artifact_dir: given(args.artifact_dir),
            container_image: given(args.container_image),
            accelerate: args.accelerate.then_some(true),
            json_mode: args.json_mode,
            quiet: args.quiet,
            omit_event_data: args.omit_event_data,
            only_failed_event_data: args.only_failed_event_data,
            suppress_env_files: args.suppress_env_files,
            role_skip_facts: args.role_skip_facts,
            container_volume_mounts: args.container_volume_mounts,
            container_options: args.container_options,
            verbosity: args.verbosity.into(),
            rotate_artifacts: args.rotate_artifacts as usize,
            roles_path: Vec::from_iter(given(args.roles_path)),
            ..Options::default()
        };
        Self {
            private_data_dir: args.private_data_dir,
            inventory: args.inventory,
            role_vars: args.role_vars,
            options,
        }
    }
}

impl From<RunArgs> for Run {
    fn from(args: RunArgs) -> Self {
        let mut request = Request::from(args.job);
        request.options = Options {
            json_mode: request.options.json_mode || args.format == Format::Json,
            process_isolation: args.process_isolation,
            process_isolation_executable: given(Some(args.process_isolation_executable)),
            process_isolation_path: given(args.process_isolation_path),
            process_isolation_hide_paths: args.process_isolation_hide_paths,
            process_isolation_show_paths: args.process_isolation_show_paths,
            process_isolation_ro_paths: args.process_isolation_ro_paths,
            directory_isolation_base_path: given(args.directory_isolation_base_path),
            ..request.options
        };
        Self {
            request,
            is_compact: args.format == Format::Agent,
        }
    }
}

impl From<CleanupArgs> for Cleanup {
    fn from(args: CleanupArgs) -> Self {
        Self {
            file_pattern: args.file_pattern,
            exclude_strings: args.exclude_strings,
            grace_period: Duration::from_secs(u64::from(args.grace_period) * 60),
            remove_images: args.remove_images,
            image_prune: args.image_prune,
            engine: args.process_isolation_executable,
        }
    }
}
