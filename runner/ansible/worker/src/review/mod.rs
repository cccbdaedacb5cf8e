//! A review launched as a playbook: recognising one, and running it without Ansible.
//!
//! Whatever only Ansible can resolve is not recognised. The real `ansible-playbook` then runs the
//! collection's module, which comes back here through [`ReviewJob::of_module`].

mod artifacts;
mod ci_result;
mod events;
mod fold;
mod inventory;
mod playbook;
mod publication;
mod refusal;
mod run;
mod scope;
mod stages;

use std::path::PathBuf;
use std::time::Duration;

use playrunner_dialect::inventory::{Settings, host_variables, may_set_beside};
use playrunner_dialect::{Arguments, ExtraVars, Launch, read_yaml};
use playrunner_files::yaml::Node;
use playrunner_play::gated_job::may_be_gated;
use playrunner_process::Environment;
use playrunner_run::settings::{Variables, is_ours};

pub use fold::is_result;
pub use playbook::names_a_review;
use playbook::{REVIEW, ReviewPlay};
pub use run::ModuleResult;
use scope::Scope;

/// The key of the verdict in a job's artifacts.
const CI_RESULT: &str = "plaibook_ci";

/// How often a waiting review sends an event. A runner's `idle_timeout` counts only events, not
/// the stream's keepalives.
const HEARTBEAT: Duration = Duration::from_secs(10);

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
    heartbeat: Duration,
    cwd: PathBuf,
    environment: Environment,
}

/// The review that `launch` asks for, or `None` if the real `ansible-playbook` must run it.
/// May run `ansible` or `ansible-inventory`, which end when the future is dropped.
pub async fn recognise(launch: &Launch) -> Option<ReviewJob> {
    let command = Arguments::read(&launch.arguments);
    let playbook = command.sole_playbook()?;
    let path = launch.path(playbook);
    if let Some(reason) = refusal::reason(&command, playbook, launch).await {
        let (cwd, environment) = (launch.cwd.clone(), launch.environment.clone());
        return Some(ReviewJob {
            playbook: playbook.to_owned(),
            play_name: "Review".into(),
            refusal: Some(reason),
            ..ReviewJob::of_module(Vec::new(), Vec::new(), command.check, cwd, environment)
        });
    }
    if command.needs_ansible() {
        return None;
    }
    let play = if playbook == REVIEW {
        ReviewPlay::of_the_collection()?
    } else {
        ReviewPlay::read(&read_yaml(&path)?)?
    };
    // A gate holds Ansible's tasks, so a gated review must run under Ansible.
    if may_be_gated(launch) {
        return None;
    }
    let directory = path.parent()?;
    // Only Ansible knows whether `group_vars` beside a playbook reach one that it imports.
    if play.imported && may_set_beside(directory, inventory::is_relevant) {
        return None;
    }
    let extra_vars = command.extra_vars.iter();
    let extra_vars: Vec<Node> = extra_vars
        .map(|argument| ExtraVars::of(argument).read(launch))
        .collect::<Option<_>>()?;
    let settings = Settings::read(launch)?;
    let mut sources = settings.sources.clone();
    if !command.inventories.is_empty() {
        let named = command
            .inventories
            .iter()
            .map(|name| (name, launch.path(name)));
        // A list of hosts, such as `localhost,`, holds no variables.
        let files = named.filter(|(name, path)| !name.contains(',') || path.exists());
        sources = files.map(|(_, path)| path).collect();
    }
    // In a container, the runner names an inventory whether or not the job has one.
    let (sources, missing): (Vec<_>, Vec<_>) = sources.into_iter().partition(|path| path.exists());
    if settings.demands_inventory && !missing.is_empty() {
        return None;
    }

    let mut scope = Scope::default();
    let hosts = host_variables(
        &sources,
        directory,
        &settings,
        launch,
        inventory::is_relevant,
    )
    .await?;
    scope.overlay(&Node::from_json(inventory::of_localhost(&hosts)))?;
    for mapping in play.variables.iter().chain(&extra_vars) {
        scope.overlay(mapping)?;
    }
    let arguments = play.arguments.as_map().unwrap_or_default().iter();
    Some(ReviewJob {
        playbook: playbook.to_owned(),
        task_path: format!("{}:{}", path.display(), play.task_line),
        variables: scope.resolve(&play.arguments)?,
        refusal: unknown_argument(arguments.map(|(name, _)| name.key_text())),
        play_name: play.name,
        task_name: play.task_name,
        missing_inventory: missing,
        check: command.check,
        heartbeat: HEARTBEAT,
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
            heartbeat: HEARTBEAT,
            cwd,
            environment,
        }
    }

    /// Makes a waiting review send an event at least this often.
    pub fn set_heartbeat(&mut self, limit: Duration) {
        self.heartbeat = self.heartbeat.min(limit);
    }
}

/// An unknown variable may be meant for another task. An unknown argument is always a mistake.
fn unknown_argument(mut arguments: impl Iterator<Item = String>) -> Option<String> {
    arguments.find(|name| !is_ours(name)).map(|name| {
        format!(
            "the task has an unknown argument, `{name}`. It takes the variables that `playrunner variables` lists"
        )
    })
}
