//! Decides, for each request of the plugin, whether to run, replay, hold or stop.

mod steps;

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Globs;
use super::script::Script;
use super::wire::{Message, Reply};
use crate::journal::*;
use crate::playbook::Outline;
use steps::Verdict;

/// The minor versions of ansible-core 2 that the plugin works on.
const SUPPORTED_CORES: RangeInclusive<u32> = 16..=22;

/// How a supervised run ended.
pub enum Ending {
    Finished {
        exit_code: u8,
    },
    Held(Box<Pending>),
    /// A simulation came to a step that it has no result for.
    WouldRun(Box<Pending>),
    Aborted,
    Interrupted,
    Refused(String),
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        Self::Refused(format!("the journal cannot be written: {error}"))
    }
}

fn diverged(cause: String) -> Ending {
    Ending::Refused(format!(
        "the run diverged from its journal, and was stopped: {cause}"
    ))
}

enum Mode {
    Live(Box<Journal>),
    /// Runs nothing and writes nothing. It may use the original run's later steps.
    Simulation {
        later: HashMap<(Run, u32), (Request, String)>,
        viewer: Viewer,
    },
}

/// The step that one connection's worker process is running now, if any.
#[derive(Default)]
pub(super) struct RunningStep(Option<(usize, Run)>);

pub struct Conductor {
    mode: Mode,
    script: Script,
    root: PathBuf,
    pins: Pins,
    gates: Globs,
    verdicts: HashMap<TaskKey, Verdict>,
    /// The kind of each unfinished task's last failed step.
    failures: HashMap<Run, FailureKind>,
    steps: usize,
    in_flight: usize,
    greeted: bool,
    waiting: Option<Pending>,
    ending: Option<Ending>,
    publish: bool,
    slice: Option<String>,
}

impl Conductor {
    /// Continues a journal, for the project in `root`.
    pub fn live(journal: Journal, root: &Path) -> Result<Self, Error> {
        let history = journal.history();
        match history.state() {
            state @ State::Aborted => {
                return Err(Error::Invalid(format!("{state}, and cannot be resumed")));
            }
            state @ State::InDoubt(_) => {
                let advice =
                    "Look at the host, then resume with `--in-doubt rerun`, `done` or `abort`";
                return Err(Error::Invalid(format!("{state}. {advice}")));
            }
            _ => {}
        }
        let nothing = Mode::Simulation {
            later: HashMap::new(),
            viewer: Viewer::new(&History::default()),
        };
        let conductor = Self::new(&history, root, nothing)?;
        Ok(Self {
            mode: Mode::Live(Box::new(journal)),
            ..conductor
        })
    }

    pub fn simulation(fork: &Fork, original: &History) -> Result<Self, Error> {
        let history = fork.history();
        let later = original
            .steps
            .iter()
            .skip(history.steps.len())
            .filter_map(|step| {
                let call = &step.request.call;
                Some((
                    (call.run.clone(), call.number),
                    (step.request.clone(), step.outcome?.sealed.clone()),
                ))
            });
        let mode = Mode::Simulation {
            later: later.collect(),
            viewer: Viewer::new(original),
        };
        Self::new(&history, &history.start()?.sealed.root, mode)
    }

    fn new(history: &History, root: &Path, mode: Mode) -> Result<Self, Error> {
        let verdicts = history
            .decisions
            .iter()
            .map(|(task, (decision, by, shown))| {
                (
                    (*task).clone(),
                    Verdict {
                        decision: *decision,
                        by: (*by).clone(),
                        shown: (*shown).clone(),
                    },
                )
            });
        Ok(Self {
            mode,
            script: Script::new(history),
            root: root.to_owned(),
            pins: history.pins.clone(),
            gates: Globs::new(&history.start()?.gates)?,
            verdicts: verdicts.collect(),
            failures: HashMap::new(),
            steps: history.steps.len(),
            in_flight: 0,
            greeted: false,
            waiting: None,
            ending: None,
            publish: false,
            slice: None,
        })
    }

    pub fn resumed_by(&mut self, actor: &str) -> io::Result<()> {
        self.commit([Entry::Resumed {
            actor: actor.to_owned(),
        }])
    }

    /// When a gate holds the run, the pending step will be published in the job's artifacts.
    pub fn publish_holds(&mut self) {
        self.publish = true;
    }

    /// Publishes a hold under this name too, since a workflow keeps one artifact of each name.
    pub fn name_slice(&mut self, slice: String) {
        self.slice = Some(slice);
    }

    /// Counts the outline's tasks as matches for the gates, even if this run never reaches them.
    pub fn expect(&mut self, outline: &Outline) {
        self.gates.see(&outline.names);
    }

    /// The reply, or `None` if the asker must wait: for a decision, or to be stopped.
    pub(super) fn answer(&mut self, message: &Message, running: &mut RunningStep) -> Option<Reply> {
        // Even while the run is stopping, the results of running steps are recorded. Otherwise a
        // resume could not tell whether they took effect.
        let wanted = match (message, &self.ending) {
            (_, None) | (Message::Done { .. } | Message::Farewell, _) => true,
            (Message::End { .. }, Some(ending)) => !matches!(ending, Ending::Refused(_)),
            _ => false,
        };
        let answer = if wanted {
            self.try_answer(message, running)
        } else {
            Ok(None)
        };
        answer.unwrap_or_else(|ending| {
            self.stop(ending);
            None
        })
    }

    fn try_answer(
        &mut self,
        message: &Message,
        running: &mut RunningStep,
    ) -> Result<Option<Reply>, Ending> {
        match message {
            Message::Hello { core } => return self.greet(core).map(Some),
            Message::Inputs { inputs, files } => {
                if !self.script.inputs(inputs).map_err(diverged)? {
                    self.append([Entry::Inputs {
                        sealed: inputs.clone(),
                    }])?;
                }
                files.iter().try_for_each(|file| self.pin(file))?;
            }
            Message::Batch { batch } => {
                if !self.script.batch(batch).map_err(diverged)? {
                    self.append([Entry::Batch(batch.clone())])?;
                }
                let hosts = self.script.gathering(batch);
                return Ok(Some(Reply::Gathering { hosts }));
            }
            Message::Begin { run, file, names } => {
                self.gates.see(names);
                self.pin(file)?;
                let replayed = self.script.holds_whole(run);
                return Ok(Some(Reply::Begun { replayed }));
            }
            Message::Ask { call, input, names } => {
                return self.step(
                    Request {
                        call: call.clone(),
                        sealed: input.clone(),
                    },
                    names,
                    running,
                );
            }
            Message::Done {
                status,
                failure,
                outcome,
            } => {
                if let Some((step, run)) = self.take(running) {
                    let failure_kind = FailureKind::of(*status, failure);
                    self.failures.extend(failure_kind.map(|kind| (run, kind)));
                    let (status, source, sealed) = (*status, Source::Ansible, outcome.clone());
                    self.commit([Entry::Outcome(Outcome {
                        step,
                        status,
                        failure_kind,
                        source,
                        sealed,
                    })])?;
                }
            }
            Message::End {
                run,
                name,
                status,
                failure,
            } => {
                // This is the first time that a skipped task's name arrives with its templates
                // filled in.
                self.gates.see(std::slice::from_ref(name));
                // A loop or a `no_log` task fails with a generic message, so use its last failed
                // step's.
                let of_step = self.failures.remove(run);
                let failure_kind = FailureKind::of(*status, failure).map(|kind| match kind {
                    FailureKind::ModuleError | FailureKind::Unreachable => of_step.unwrap_or(kind),
                    _ => kind,
                });
                let end = TaskEnd {
                    run: run.clone(),
                    name: name.clone(),
                    status: *status,
                    failure_kind,
                };
                if !self.script.end(&end).map_err(diverged)? {
                    self.append([Entry::Task(end)])?;
                }
            }
            Message::Broken { cause } => {
                return Err(Ending::Refused(format!(
                    "the gate does not work on this ansible-core: {cause}"
                )));
            }
            Message::Farewell => {
                return Ok(Some(Reply::Farewell {
                    artifacts: self.artifacts(),
                }));
            }
        }
        Ok(Some(Reply::Noted))
    }

    fn greet(&mut self, core: &str) -> Result<Reply, Ending> {
        let minor = core
            .strip_prefix("2.")
            .and_then(|rest| rest.split('.').next()?.parse().ok());
        if !minor.is_some_and(|minor| SUPPORTED_CORES.contains(&minor)) {
            let (oldest, newest) = SUPPORTED_CORES.into_inner();
            return Err(Ending::Refused(format!(
                "the gate needs ansible-core 2.{oldest} to 2.{newest}, and this is {core}. No task was run"
            )));
        }
        self.greeted = true;
        let simulation = matches!(self.mode, Mode::Simulation { .. });
        Ok(Reply::Welcome {
            root: self.root.clone(),
            simulation,
        })
    }

    /// Lets no further step begin. The first ending is kept, unless a later one is a fault.
    pub(super) fn stop(&mut self, ending: Ending) {
        match (&self.ending, &ending) {
            (Some(Ending::Refused(_)), _) => {}
            (None, _) | (_, Ending::Refused(_)) => self.ending = Some(ending),
            _ => {}
        }
    }

    /// Whether the run is ending and no step is running, so that Ansible can be stopped safely.
    pub(super) fn may_stop(&self) -> bool {
        self.ending.is_some() && self.in_flight == 0
    }

    /// Ends a connection's running step, if it has one, and returns that step's number and task.
    pub(super) fn take(&mut self, running: &mut RunningStep) -> Option<(usize, Run)> {
        running.0.take().inspect(|_| self.in_flight -= 1)
    }

    /// Records the end of Ansible, whose exit code is `None` after a signal.
    pub(super) fn finish(&mut self, exit_code: Option<u8>) -> Ending {
        let ending = self.ending.take().unwrap_or_else(|| match exit_code {
            // 99 is Ansible's code for an interrupt.
            None | Some(99) => Ending::Interrupted,
            Some(0) if !self.greeted => Ending::Refused(
                "the gate plugin did not load in this ansible-playbook, so no task was run".into(),
            ),
            Some(exit_code) => match self.script.finished_before(u32::MAX) {
                Err(cause) if self.greeted => diverged(cause),
                // A gate matched no task, so the task that it was meant for may have run
                // unapproved.
                _ if exit_code == 0 && self.idle_gates().next().is_some() => {
                    Ending::Finished { exit_code: 1 }
                }
                _ => Ending::Finished { exit_code },
            },
        });
        let stop = match &ending {
            Ending::Finished { exit_code } if self.greeted => Stop::Finished {
                exit_code: *exit_code,
            },
            Ending::Finished { .. } => Stop::Refused {
                cause: "Ansible failed before its first play".into(),
            },
            Ending::Held(_) | Ending::WouldRun(_) => Stop::Held,
            Ending::Aborted => Stop::Aborted,
            Ending::Interrupted => Stop::Interrupted,
            Ending::Refused(cause) => Stop::Refused {
                cause: cause.clone(),
            },
        };
        self.commit([Entry::Stopped(stop)])
            .map_or_else(Ending::from, |()| ending)
    }

    /// The gates that matched no task of a live run.
    pub fn idle_gates(&self) -> impl Iterator<Item = &str> {
        self.gates
            .idle()
            .filter(|_| matches!(self.mode, Mode::Live(_)))
    }

    /// For the next job of a workflow. AWX shows artifacts to all who can see the job, so they
    /// hold no arguments.
    fn artifacts(&self) -> Option<Value> {
        let (Some(Ending::Held(pending)), Mode::Live(journal), true) =
            (&self.ending, &self.mode, self.publish)
        else {
            return None;
        };
        let mut pending = json!({
            "journal": journal.directory().to_string_lossy(),
            "gate": journal.history().gate_number(),
            "task": pending.task,
            "host": pending.host,
            "hosts": journal.history().batch_hosts(),
            "path": pending.path,
            "action": pending.action,
        });
        let mut artifacts = json!({});
        if let Some(slice) = &self.slice {
            pending["slice"] = slice.as_str().into();
            artifacts[format!("playrunner_pending_{slice}")] = pending.clone();
        }
        artifacts["playrunner_pending"] = pending;
        Some(artifacts)
    }

    fn pin(&mut self, file: &Path) -> io::Result<()> {
        // A task that Ansible generates, such as gathering facts, has no file.
        let new = (!file.as_os_str().is_empty()).then(|| self.pins.add(&self.root, file));
        self.append(new.flatten().map(|sealed| Entry::Pinned { sealed }))
    }

    fn append(&mut self, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        match &mut self.mode {
            Mode::Live(journal) => journal.append(entries),
            Mode::Simulation { .. } => Ok(()),
        }
    }

    fn commit(&mut self, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        match &mut self.mode {
            Mode::Live(journal) => journal.commit(entries),
            Mode::Simulation { .. } => Ok(()),
        }
    }
}
