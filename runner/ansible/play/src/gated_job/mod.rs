//! Gated runs as AWX jobs. One job stops at a gate and publishes it; a later one, given the
//! decision, carries on.

mod controller;
mod held;
mod request;
mod slice;
mod workflow;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use playrunner_dialect::{ARTIFACTS_VARIABLE, Launch};
use playrunner_procedure::journal::{
    Decision, Error, History, Journal, Key, Reading, Signature, State,
};
use playrunner_process::Environment;
use serde_json::Value;

use crate::Streams;
use crate::journals::{self, KEY_VARIABLE};
use crate::session::{Ansible, Attendance, Format, Session};
use request::{DECISION, GATE, JOURNALS, PENDING, REASON, gating_variables};
pub use request::{asks_for_a_gate, intercept_gated, is_blank, may_be_gated};
use slice::Held;
use workflow::Gated;

pub use held::describe_held;

/// What only the gate may read, and no task.
pub(crate) const OWN_VARIABLES: [&str; 2] = [workflow::VARIABLE, controller::TOKEN_VARIABLE];

/// Runs an `ansible-playbook` command whose variables ask for a journal or a gate.
pub fn run_from_variables(launch: &Launch, streams: &Streams) -> anyhow::Result<Option<ExitCode>> {
    if let Some(gated) = Gated::of(&launch.environment)? {
        return gated.run(launch, streams).map(Some);
    }
    let Some(variables) = gating_variables(launch)? else {
        return Ok(None);
    };
    let environment = &launch.environment;
    let text = |name: &str| variables.get(name).and_then(Value::as_str).map(str::trim);
    let (folder, key) = persistent_journal(text(JOURNALS).map(Path::new), JOURNALS, environment)?;
    ensure_mounted(&folder, JOURNALS)?;
    let ansible = Ansible::new(environment, launch.cwd.clone(), launch.arguments.clone())?;
    let actor = journals::actor(text("awx_user_name").map(str::to_owned), environment);
    let decision = variables
        .get(DECISION)
        .map(|word| word.as_str().unwrap_or_default().parse::<Decision>())
        .transpose()
        .map_err(|cause| anyhow!("{DECISION}: {cause}"))?;
    let by = Signature {
        actor,
        reason: text(REASON).map(str::to_owned),
    };
    let slice = slice::name(&ansible)?;
    let session = match (Held::find(&variables, &slice, &folder), decision) {
        (Some(held), _) if decision.is_some() || is_unfinished(&held.journal, &key, &ansible)? => {
            // Checked before the journal is opened, since our lock would block the slice that owns
            // it.
            ensure!(
                held.is_own,
                "the held run has another playbook or other hosts than this job"
            );
            let journal = Journal::open(&held.journal, key, false)?;
            carry_on(ansible, journal, held.gate, decision, by)?
        }
        (None, Some(_)) => {
            bail!("{DECISION} is set, but no earlier job of this workflow published `{PENDING}`")
        }
        _ => {
            let job = environment
                .get("JOB_ID")
                .and_then(|id| id.parse::<u64>().ok());
            let name =
                journals::new_name() + &job.map_or_else(String::new, |id| format!("-job-{id}"));
            let gates = gates(variables.get(GATE))?;
            Session::start(ansible, &folder.join(name), || Ok(key), gates, &by.actor)?
        }
    };
    run(session.of_slice(slice), streams).map(Some)
}

/// Runs `play --journal` or `play --gate` as a runner's job.
pub fn run_from_flags(
    ansible: Ansible,
    journal: Option<&Path>,
    gates: Vec<String>,
    actor: &str,
    environment: &Environment,
    streams: &Streams,
) -> anyhow::Result<ExitCode> {
    let (journal, key) = persistent_journal(journal, "--journal", environment)?;
    run(
        Session::start(ansible, &journal, || Ok(key), gates, actor)?,
        streams,
    )
}

/// The runner that started us reads Ansible's own output, so no other format is used.
fn run(session: Session, streams: &Streams) -> anyhow::Result<ExitCode> {
    session.show(Format::Text, Attendance::Job, streams)
}

/// The journal's place and key, checked to be still there when the job has ended.
///
/// A job's own directory and home are deleted after it, so neither may hold the journal or its key.
fn persistent_journal(
    path: Option<&Path>,
    setting: &str,
    environment: &Environment,
) -> anyhow::Result<(PathBuf, Key)> {
    let path =
        path.with_context(|| format!("a gated job needs {setting}: a path that outlasts the job"))?;
    // The usual place is `artifacts/IDENT` in the job's directory, but `--artifact-dir` may move it.
    let private = environment
        .get(ARTIFACTS_VARIABLE)
        .map(Path::new)
        .map(|artifacts| {
            let usual = artifacts.parent().filter(|all| all.ends_with("artifacts"));
            usual.and_then(Path::parent).unwrap_or(artifacts)
        });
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

fn ensure_mounted(folder: &Path, setting: &str) -> anyhow::Result<()> {
    ensure!(
        folder.is_dir(),
        "{setting} is {}, which does not exist. Mount it into the execution environment",
        folder.display()
    );
    Ok(())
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

/// Whether starting this playbook anew would repeat the effects of a run that is still open.
/// An artifact also reaches a workflow's later jobs, which may have nothing to do with it.
fn is_unfinished(journal: &Path, key: &Key, ansible: &Ansible) -> anyhow::Result<bool> {
    let reading = match Reading::intact(journal, key) {
        Err(Error::Missing(_) | Error::WrongKey) => return Ok(false),
        reading => reading?,
    };
    let history = reading.history();
    Ok(history.start()?.playbook == ansible.project()?.0
        && !matches!(history.state(), State::Finished { .. } | State::Aborted))
}

/// Fails unless this job has the playbook that the run began with, unedited.
fn check_project(ansible: &Ansible, history: &History) -> anyhow::Result<()> {
    let (playbook, root) = ansible.project()?;
    let began_with = &history.start()?.playbook;
    ensure!(
        playbook == *began_with,
        "the held run is of {began_with}, and this job's playbook is {playbook}"
    );
    Ok(history.pins.check(&root)?)
}

/// Uses this job's command, not the recorded one, since each job has its own credential files.
fn carry_on(
    ansible: Ansible,
    mut journal: Journal,
    gate: u64,
    decision: Option<Decision>,
    by: Signature,
) -> anyhow::Result<Session> {
    let history = journal.history();
    check_project(&ansible, &history)?;
    let gate = usize::try_from(gate)?.max(1);
    let is_unused = history.has_unused_approval() && gate == history.decided.len();
    // A relaunched job finds its gate decided already, and must not apply its decision to the next.
    match (history.decided.get(gate - 1).copied(), decision) {
        (Some(earlier), Some(decision)) if earlier == decision => {}
        (Some(earlier), Some(_)) if !is_unused => bail!("this gate was already decided: {earlier}"),
        (_, Some(decision)) => drop(journal.decide(decision, by.clone())?),
        // Whoever approved saw that job fail, and does not expect another to act on the approval.
        (_, None) => ensure!(
            !(is_unused && history.was_refused()),
            "the job that brought this gate's approval was refused, so this one needs {DECISION} again"
        ),
    }
    Session::resume(ansible, journal, &by.actor)
}
