//! The runs of one server. Their state is in their journals, so it outlasts the server.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use playrunner_procedure::gate::{Ending, Globs};
use playrunner_procedure::journal::{
    Call, Decision, Fork, History, Journal, Reading, Signature, State, Viewer,
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Policy;
use crate::compact::{Details, Renderer};
use crate::journals;
use crate::recorded::state_name;
use crate::session::{Ansible, Attendance, Session};

/// How many lines of output an answer holds. They are the last ones.
const MAX_LINES: usize = 200;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One run of Ansible, with the output and the ending that the client has not been sent yet.
#[derive(Default)]
struct Activity {
    output: Mutex<Vec<u8>>,
    ending: Mutex<Option<Ending>>,
    idle_gates: Mutex<Vec<String>>,
    over: CancellationToken,
}

impl Write for &Activity {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        locked(&self.output).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Activity {
    fn take_output(&self) -> Option<String> {
        let output =
            String::from_utf8_lossy(&std::mem::take(&mut *locked(&self.output))).into_owned();
        let lines: Vec<&str> = output.lines().collect();
        let omitted = lines.len().saturating_sub(MAX_LINES);
        let note = (omitted > 0).then(|| format!("... {omitted} earlier lines; see run_log\n"));
        (!lines.is_empty()).then(|| note.unwrap_or_default() + &lines[omitted..].join("\n"))
    }
}

pub struct Runs {
    pub policy: Policy,
    activities: Mutex<HashMap<String, Arc<Activity>>>,
    workers: TaskTracker,
    pause: CancellationToken,
}

impl Runs {
    pub fn new(policy: Policy) -> anyhow::Result<Self> {
        Globs::new(&policy.gates)?;
        for playbook in &policy.playbooks {
            ensure!(
                fs_err::metadata(playbook)?.is_file(),
                "{playbook} is not a file"
            );
        }
        Ok(Self {
            policy,
            activities: Mutex::default(),
            workers: TaskTracker::new(),
            pause: CancellationToken::new(),
        })
    }

    /// Stops every run after its running steps, so that the next server can resume it safely.
    pub async fn pause_all(&self) {
        self.pause.cancel();
        self.workers.close();
        self.workers.wait().await;
    }

    pub(super) fn listed(&self, playbook: &str) -> anyhow::Result<PathBuf> {
        let Policy {
            playbooks,
            directory,
            ..
        } = &self.policy;
        ensure!(
            playbooks.iter().any(|name| name == playbook),
            "{playbook:?} is not served. The playbooks are {playbooks:?}"
        );
        Ok(directory.join(playbook))
    }

    /// The newest runs, each with its playbook and state.
    pub(super) fn recent(&self) -> Vec<Value> {
        let entries = fs_err::read_dir(&self.policy.journals)
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        let describe = |run: &String| {
            let reading = self.read(run).ok()?;
            Some(
                json!({"run": run, "playbook": reading.history().start().ok()?.playbook, "state": state_name(&reading)}),
            )
        };
        names.iter().rev().filter_map(describe).take(10).collect()
    }

    fn directory(&self, run: &str) -> anyhow::Result<PathBuf> {
        let directory = self.policy.journals.join(run);
        let is_name = run.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(
            is_name && Journal::exists(&directory).is_ok(),
            "there is no run {run:?}"
        );
        Ok(directory)
    }

    /// Another server may share the folder, with other playbooks.
    fn check_served(&self, history: &History) -> anyhow::Result<()> {
        let start = history.start()?;
        ensure!(
            start.sealed.directory == self.policy.directory,
            "the run belongs to another server"
        );
        self.listed(&start.playbook).map(drop)
    }

    pub(super) fn read(&self, run: &str) -> anyhow::Result<Reading> {
        let reading = Reading::intact(
            &self.directory(run)?,
            &journals::key(&self.policy.environment)?,
        )?;
        self.check_served(&reading.history()).map(|()| reading)
    }

    /// Returns the new run's name.
    pub fn start(
        &self,
        playbook: &str,
        variables: &BTreeMap<String, Value>,
    ) -> anyhow::Result<String> {
        let Policy {
            environment,
            directory,
            gates,
            actor,
            options,
            variables: allowed,
            ..
        } = &self.policy;
        self.listed(playbook)?;
        let mut arguments = [&[playbook.to_owned()], &options[..]].concat();
        for (name, value) in variables {
            // An extra variable outranks everything, a registered result included.
            ensure!(
                allowed.contains(name),
                "the variable {name:?} may not be set. Those that may are {allowed:?}"
            );
            let value = match value {
                Value::String(_) => json!({"__ansible_unsafe": value}),
                Value::Bool(_) | Value::Number(_) => value.clone(),
                _ => bail!("the variable {name:?} takes text, a number or a boolean"),
            };
            arguments.extend(["-e".to_owned(), json!({name: value}).to_string()]);
        }
        let (run, ansible) = (
            journals::new_name(),
            Ansible::new(environment, directory.clone(), arguments)?
                .sharing_gates_with(&self.policy.playbooks),
        );
        let key = || journals::key_or_new(environment);
        self.keep(
            &run,
            Session::start(
                ansible,
                &self.policy.journals.join(&run),
                key,
                gates.clone(),
                actor,
            )?,
        );
        Ok(run)
    }

    /// Carries on, after answering the gate with this number if a decision is given.
    pub fn resume(
        &self,
        run: &str,
        decision: Option<(usize, Decision, Option<String>)>,
    ) -> anyhow::Result<()> {
        let Policy {
            environment, actor, ..
        } = &self.policy;
        let mut journal = Journal::open(&self.directory(run)?, journals::key(environment)?, false)?;
        let history = journal.history();
        self.check_served(&history)?;
        let (state, ansible) = (history.state(), Session::recorded(&history, environment));
        match (decision, &state) {
            (Some((gate, decision, reason)), State::Held(request)) => {
                ensure!(
                    gate == history.gate_number(),
                    "gate {gate} is not the pending one"
                );
                ensure!(
                    decisions(&request.call).contains(&decision),
                    "this task is a verification or registers a result, so it cannot be skipped"
                );
                let by = Signature {
                    actor: actor.clone(),
                    reason,
                };
                // A run whose project was edited cannot go on, but it can still be closed.
                if decision == Decision::Abort {
                    return Ok(journal.decide(decision, by).map(drop)?);
                }
                if ansible.is_ok() {
                    journal.decide(decision, by)?;
                }
            }
            (None, State::Resumable) => {}
            _ => bail!("{state}"),
        }
        let ansible = ansible?.sharing_gates_with(&self.policy.playbooks);
        self.keep(run, Session::resume(ansible, journal, actor)?);
        Ok(())
    }

    /// Returns the new run's name.
    pub fn fork(&self, run: &str, at: usize) -> anyhow::Result<String> {
        let Policy {
            environment,
            actor,
            live_forks,
            ..
        } = &self.policy;
        ensure!(*live_forks, "the operator allows only simulated forks");
        let (reading, name) = (self.read(run)?, journals::new_name());
        let ansible = Session::recorded(&reading.history(), environment)?
            .sharing_gates_with(&self.policy.playbooks);
        let fork = Fork::new(&self.directory(run)?, &reading.history(), at, None, actor)?;
        let journal = fork.save(
            &self.policy.journals.join(&name),
            journals::key(environment)?,
        )?;
        self.keep(&name, Session::resume(ansible, journal, actor)?);
        Ok(name)
    }

    pub async fn simulate(
        &self,
        run: &str,
        at: usize,
        edit: Option<&Value>,
    ) -> anyhow::Result<Value> {
        let activity = {
            let reading = self.read(run)?;
            let history = reading.history();
            let fork = Fork::new(
                &self.directory(run)?,
                &history,
                at,
                edit,
                &self.policy.actor,
            )?;
            self.spawn(Session::simulate(
                Session::recorded(&history, &self.policy.environment)?,
                &fork,
                &history,
            )?)
        };
        activity.over.cancelled().await;
        let viewer = Viewer::new(&self.read(run)?.history());
        let output = activity.take_output().map(|output| viewer.text(&output));
        let mut answer = json!({"simulation": true, "output": output});
        match locked(&activity.ending)
            .take()
            .context("the simulation was lost")?
        {
            Ending::Finished { exit_code } => answer["exit_code"] = exit_code.into(),
            Ending::WouldRun(next) => answer["would_run"] = json!(next),
            Ending::Refused(cause) => bail!(cause),
            _ => bail!("the simulation was interrupted"),
        }
        Ok(answer)
    }

    fn keep(&self, run: &str, session: Session) {
        locked(&self.activities).insert(run.to_owned(), self.spawn(session));
    }

    /// On a thread of its own, since a journal waits for the disk.
    fn spawn(&self, session: Session) -> Arc<Activity> {
        let activity = Arc::new(Activity::default());
        let (shared, pause, details) = (
            activity.clone(),
            self.pause.clone(),
            Details::for_user(&self.policy.environment),
        );
        self.workers.spawn_blocking(move || {
            let _over = shared.over.clone().drop_guard();
            let mut renderer = Renderer::new(&*shared, details);
            let report = playrunner_process::block_on(session.run(
                Some(&mut renderer),
                Attendance::Client,
                &pause,
            ));
            let _ = renderer.finish();
            *locked(&shared.ending) = Some(report.map_or_else(
                |error| Ending::Refused(format!("{error:#}")),
                |report| {
                    *locked(&shared.idle_gates) = report.idle_gates;
                    report.ending
                },
            ));
        });
        activity
    }

    /// The run's state, once it has stopped or `wait` has passed.
    pub async fn status(&self, run: &str, wait: Duration) -> anyhow::Result<Value> {
        let activity = locked(&self.activities).get(run).cloned();
        if let Some(activity) = &activity {
            let _ = tokio::time::timeout(wait, activity.over.cancelled()).await;
        }
        let mut answer = self.standing(run)?;
        let Some(activity) = activity else {
            return Ok(answer);
        };
        if let Some(output) = activity.take_output() {
            answer["output"] = Viewer::new(&self.read(run)?.history()).text(&output).into();
        }
        if let Some(Ending::Refused(cause)) = locked(&activity.ending).take() {
            answer["stopped"] = cause.into();
        }
        let idle_gates = locked(&activity.idle_gates).clone();
        if !idle_gates.is_empty() {
            answer["gates_that_matched_nothing"] = idle_gates.into();
        }
        Ok(answer)
    }

    /// The run's state, and the moves that it allows.
    pub fn standing(&self, run: &str) -> anyhow::Result<Value> {
        let reading = self.read(run)?;
        let history = reading.history();
        let mut answer =
            json!({"run": run, "state": state_name(&reading), "steps": history.steps.len()});
        let moves = match history.state() {
            _ if reading.running => vec!["run_status".into()],
            State::Held(request) => {
                let gate = history.gate_number();
                answer["gate"] = gate.into();
                answer["pending"] = json!(Viewer::new(&history).pending(request));
                let words: Vec<String> = decisions(&request.call)
                    .iter()
                    .map(Decision::to_string)
                    .collect();
                vec![format!("decide(gate={gate}, decision={})", words.join("|"))]
            }
            State::Resumable => vec!["resume_run".into()],
            State::Finished { exit_code } => {
                answer["exit_code"] = exit_code.into();
                vec!["fork_run".into(), "start_run".into()]
            }
            State::Aborted => vec!["start_run".into()],
            state @ State::InDoubt(_) => {
                let advice =
                    "An operator must settle it, with `playrunner procedure resume --in-doubt`";
                answer["stopped"] = format!("{state}. {advice}").into();
                vec!["run_log".into()]
            }
        };
        answer["valid_moves"] = moves.into();
        Ok(answer)
    }
}

/// The decisions open to a client. It may not skip a verification, or a task whose result one might
/// read, since that would get round the check.
fn decisions(call: &Call) -> Vec<Decision> {
    let may_skip = !call.verifies && call.registers.is_empty();
    let all = [
        Decision::Approve,
        Decision::Deny,
        Decision::Skip,
        Decision::Abort,
    ];
    all.into_iter()
        .filter(|decision| *decision != Decision::Skip || may_skip)
        .collect()
}
