//! A review launched as a playbook: recognising one, and running it without Ansible.
//!
//! Whatever only Ansible can resolve is not recognised. The real `ansible-playbook` then runs the
//! collection's module, which comes back here through [`ReviewJob::of_module`].

mod artifacts;
mod ci_result;
mod command_line;
mod config;
pub mod extra_vars;
mod inventory;
mod narrator;
mod playbook;
mod publication;
mod refusal;
mod run;
mod scope;
mod stages;

use std::path::{Path, PathBuf};
use std::time::Duration;

use playrunner_files::yaml::{self, Node};

use command_line::CommandLine;
use config::Config;
pub use playbook::names_a_review;
use playbook::{REVIEW, ReviewPlay};
use playrunner_process::Environment;
use playrunner_run::settings::{Variables, is_ours};
use scope::Scope;

/// The key of the verdict in a job's artifacts.
pub const CI_RESULT: &str = "plaibook_ci";

/// The longest time without an event. Keepalives do not hold off a runner's `idle_timeout`.
const SILENCE: Duration = Duration::from_secs(10);

/// One `ansible-playbook` command.
pub struct Launch {
    /// Without the program's name.
    pub arguments: Vec<String>,
    pub cwd: PathBuf,
    /// The job's whole environment.
    pub environment: Environment,
    /// What `/runner/` means in a path. AWX writes paths as they are inside its container.
    pub private_data_dir: Option<PathBuf>,
}

impl Launch {
    fn path(&self, given: &str) -> PathBuf {
        let inside = given
            .strip_prefix("/runner/")
            .zip(self.private_data_dir.as_ref());
        // In an execution environment, `/runner` is also a real directory that may hold the job's.
        let moved = inside.map(|(inside, directory)| directory.join(inside));
        moved
            .filter(|path| path.exists())
            .unwrap_or_else(|| self.cwd.join(self.environment.expand(given)))
    }
}

/// A review whose variables are all known.
pub struct ReviewJob {
    playbook: String,
    play_name: String,
    task_name: String,
    task_path: String,
    variables: Variables,
    /// Why the job fails without a review.
    refusal: Option<String>,
    missing_inventory: Vec<PathBuf>,
    check: bool,
    silence: Duration,
    cwd: PathBuf,
    environment: Environment,
}

/// The review that `launch` asks for, or `None` if the real `ansible-playbook` must run it.
/// May run `ansible` or `ansible-inventory`, which end when the future is dropped.
pub async fn recognise(launch: &Launch) -> Option<ReviewJob> {
    let command = CommandLine::read(&launch.arguments)?;
    let path = launch.path(&command.playbook);
    if let Some(reason) = refusal::reason(&command, &path, launch).await {
        let (cwd, environment) = (launch.cwd.clone(), launch.environment.clone());
        return Some(ReviewJob {
            playbook: command.playbook,
            play_name: "Review".into(),
            refusal: Some(reason),
            ..ReviewJob::of_module(Vec::new(), Vec::new(), command.check, cwd, environment)
        });
    }
    if command.needs_ansible() {
        return None;
    }
    let play = if command.playbook == REVIEW {
        ReviewPlay::of_the_collection()?
    } else {
        ReviewPlay::read(&read_yaml(&path)?)?
    };
    // Only Ansible's tasks can be held.
    if crate::play::may_be_gated(launch) {
        return None;
    }
    let directory = path.parent()?;
    // Whether variables beside the importing playbook reach the imported one is Ansible's affair.
    if play.imported && inventory::sets_ours_beside(directory) {
        return None;
    }
    let extra_vars = command.extra_vars.iter();
    let extra_vars: Vec<Node> = extra_vars
        .map(|argument| extra_vars::read(argument, launch))
        .collect::<Option<_>>()?;
    let config = Config::read(launch)?;
    let mut sources = config.inventory.clone();
    if !command.inventory.is_empty() {
        let named = command
            .inventory
            .iter()
            .map(|name| (name, launch.path(name)));
        // A list of hosts, such as `localhost,`, holds no variables.
        let files = named.filter(|(name, path)| !name.contains(',') || path.exists());
        sources = files.map(|(_, path)| path).collect();
    }
    // In a container, the runner names an inventory whether or not the job has one.
    let (sources, missing): (Vec<_>, Vec<_>) = sources.into_iter().partition(|path| path.exists());
    if config.demands_inventory && !missing.is_empty() {
        return None;
    }

    let mut scope = Scope::default();
    scope.overlay(&inventory::variables(&sources, directory, &config, launch).await?)?;
    for mapping in play.variables.iter().chain(&extra_vars) {
        scope.overlay(mapping)?;
    }
    let arguments = play.arguments.as_map().unwrap_or_default().iter();
    Some(ReviewJob {
        playbook: command.playbook,
        task_path: format!("{}:{}", path.display(), play.task_line),
        variables: scope.resolve(&play.arguments)?,
        refusal: unknown_argument(arguments.map(|(name, _)| name.key_text())),
        play_name: play.name,
        task_name: play.task_name,
        missing_inventory: missing,
        check: command.check,
        silence: SILENCE,
        cwd: launch.cwd.clone(),
        environment: launch.environment.clone(),
    })
}

impl ReviewJob {
    /// The review of a task whose variables and arguments Ansible has resolved.
    pub fn of_module(
        variables: Vec<(String, serde_json::Value)>,
        arguments: Vec<(String, serde_json::Value)>,
        check: bool,
        cwd: PathBuf,
        environment: Environment,
    ) -> Self {
        Self {
            playbook: String::new(),
            play_name: String::new(),
            task_name: REVIEW.into(),
            task_path: String::new(),
            refusal: unknown_argument(arguments.iter().map(|(name, _)| name.clone())),
            variables: variables.into_iter().chain(arguments).collect(),
            missing_inventory: Vec::new(),
            check,
            silence: SILENCE,
            cwd,
            environment,
        }
    }

    /// Shortens the time for which the review may send no event.
    pub fn speak_within(&mut self, limit: Duration) {
        self.silence = self.silence.min(limit);
    }
}

/// Unlike a variable, an argument of the task can be meant for nobody else.
fn unknown_argument(mut arguments: impl Iterator<Item = String>) -> Option<String> {
    arguments.find(|name| !is_ours(name)).map(|name| {
        format!(
            "the task has an unknown argument, `{name}`. It takes the variables that `playrunner variables` lists"
        )
    })
}

/// Only a regular file: reading a pipe here would leave nothing for Ansible.
fn regular(path: &Path) -> Option<&Path> {
    path.is_file().then_some(path)
}

/// A file's text to look for names in, and not to take values from.
fn skim(path: &Path) -> Option<String> {
    playrunner_files::read_lossy(regular(path)?).ok()
}

fn read_yaml(path: &Path) -> Option<Node> {
    yaml::parse(&playrunner_files::read_text(regular(path)?).ok()?).ok()
}
