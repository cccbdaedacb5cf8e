//! Gated runs as AWX jobs. One job stops at a gate and publishes it; a later one, given the
//! decision, carries on.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use playrunner_procedure::journal::{Decision, Entry, Journal, Key, Signature};
use serde_json::{Map, Value};

use super::command_line::CommandLine;
use super::journals::{self, KEY_VARIABLE};
use super::{Ansible, Attendance, Format, Session};
use crate::launch::{Launch, extra_vars};
use crate::settings::Environment;

const JOURNALS: &str = "playrunner_journal_dir";
const GATE: &str = "playrunner_gate";
const DECISION: &str = "playrunner_decision";
const REASON: &str = "playrunner_reason";
/// The artifact that a held job publishes, and a workflow hands to the jobs after it.
const PENDING: &str = "playrunner_pending";
const ARTIFACTS: &str = "AWX_ISOLATED_DATA_DIR";

pub fn is_job(environment: &Environment) -> bool {
    environment.get(ARTIFACTS).is_some()
}

/// Runs an `ansible-playbook` command whose extra variables ask for a journal or a gate.
pub fn as_job(launch: &Launch) -> anyhow::Result<Option<ExitCode>> {
    let (environment, line) = (&launch.environment, CommandLine::read(&launch.arguments));
    let mut variables = Map::new();
    for argument in &line.extra_variables {
        match extra_vars::read(argument, launch).map(|mapping| mapping.to_json()) {
            Some(Value::Object(mapping)) => variables.extend(mapping),
            _ if argument.contains(GATE) => {
                bail!("give `{GATE}` an -e of its own, with no template or backslash")
            }
            _ => {}
        }
    }
    // An unanswered survey question arrives as an empty string.
    variables.retain(|_, value| {
        !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
    });
    if line.listing.is_some()
        || ![JOURNALS, GATE, DECISION]
            .iter()
            .any(|name| variables.contains_key(*name))
    {
        return Ok(None);
    }
    let text = |name: &str| variables.get(name).and_then(Value::as_str).map(str::trim);
    let (folder, key) = lasting(text(JOURNALS).map(Path::new), JOURNALS, environment)?;
    ensure!(
        folder.is_dir(),
        "{JOURNALS} is {}, which does not exist. Mount it into the execution environment",
        folder.display()
    );
    let ansible = Ansible::new(environment, launch.cwd.clone(), launch.arguments.clone())?;
    let actor = journals::actor(text("awx_user_name").map(str::to_owned), environment);
    let session = match variables.get(DECISION) {
        Some(word) => {
            let decision = word
                .as_str()
                .unwrap_or_default()
                .parse()
                .map_err(|cause| anyhow!("{DECISION}: {cause}"))?;
            let by = Signature {
                actor,
                reason: text(REASON).map(str::to_owned),
            };
            carry_on(
                ansible,
                &folder,
                key,
                variables.get(PENDING).unwrap_or(&Value::Null),
                decision,
                by,
            )?
        }
        None => {
            let job = environment
                .get("JOB_ID")
                .and_then(|id| id.parse::<u64>().ok());
            let name =
                journals::new_name() + &job.map_or_else(String::new, |id| format!("-job-{id}"));
            Session::start(
                ansible,
                &folder.join(name),
                || Ok(key),
                gates(variables.get(GATE))?,
                &actor,
            )?
        }
    };
    run(session).map(Some)
}

/// The runner above us reads Ansible's output, so it is left as it is.
pub fn run(session: Session) -> anyhow::Result<ExitCode> {
    session.show(Format::Text, Attendance::Job)
}

/// A job's own directory and home are deleted after it, so neither may hold the journal or its key.
pub fn lasting(
    path: Option<&Path>,
    setting: &str,
    environment: &Environment,
) -> anyhow::Result<(PathBuf, Key)> {
    let path =
        path.with_context(|| format!("a gated job needs {setting}: a path that outlasts the job"))?;
    let private = environment
        .get(ARTIFACTS)
        .and_then(|artifacts| Path::new(artifacts).ancestors().nth(2));
    let mut doomed = private
        .into_iter()
        .chain(environment.get("AWX_PRIVATE_DATA_DIR").map(Path::new));
    if !path.is_absolute()
        || doomed.any(|directory| directory.parent().is_some() && path.starts_with(directory))
    {
        bail!(
            "{setting} must be an absolute path outside the job's own directory, which is deleted when the job ends"
        );
    }
    let secret = environment.get(KEY_VARIABLE).with_context(|| {
        format!("a job needs {KEY_VARIABLE} from a credential: a key made here would be lost with the job")
    })?;
    Ok((path.to_owned(), Key::from_secret(secret)?))
}

fn gates(value: Option<&Value>) -> anyhow::Result<Vec<String>> {
    let globs: Vec<String> = match value {
        None => Vec::new(),
        Some(Value::String(lines)) => lines
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect(),
        Some(list) => serde_json::from_value(list.clone())
            .map_err(|_| anyhow!("{GATE} takes a glob or a list of them"))?,
    };
    ensure!(
        globs.iter().all(|glob| !glob.contains("{{")),
        "{GATE} cannot be a template"
    );
    Ok(globs)
}

/// Uses this job's command, not the recorded one, since each job has its own credential files.
fn carry_on(
    ansible: Ansible,
    folder: &Path,
    key: Key,
    pending: &Value,
    decision: Decision,
    by: Signature,
) -> anyhow::Result<Session> {
    let name = pending["journal"]
        .as_str()
        .and_then(|path| Path::new(path).file_name());
    let (name, gate) = name.zip(pending["gate"].as_u64()).with_context(|| {
        format!("{DECISION} is set, but no earlier job of this workflow published `{PENDING}`")
    })?;
    let mut journal = Journal::open(&folder.join(name), key, false)?;
    let history = journal.history();
    let (playbook, root) = ansible.project()?;
    let began_with = &history.start()?.playbook;
    ensure!(
        playbook == *began_with,
        "the held run is of {began_with}, and this job's playbook is {playbook}"
    );
    history.pins.check(&root)?;
    let mut decisions = history
        .records
        .iter()
        .filter_map(|record| match record.entry {
            Entry::Decided { decision, .. } => Some(decision),
            _ => None,
        });
    // A job that is launched again must not decide the gate after its own.
    match decisions.nth(usize::try_from(gate)?.saturating_sub(1)) {
        Some(earlier) => ensure!(
            earlier == decision,
            "this gate was already decided: {earlier}"
        ),
        None => drop(journal.decide(decision, by.clone())?),
    }
    Session::resume(ansible, journal, &by.actor)
}
