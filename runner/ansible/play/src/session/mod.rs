//! One run of Ansible: plain, from the start of a journal, resumed, or simulated.

mod ansible;
mod guard;
mod output;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use playrunner_dialect::{ARTIFACTS_VARIABLE, Arguments};
use playrunner_procedure::gate::{Approver, Conductor, Ending, Gate, Globs};
use playrunner_procedure::journal::{
    Entry, Error, Fork, History, Journal, Key, Launch, Pins, Start, State,
};
use playrunner_procedure::playbook::{Outline, Playbook, Surroundings};
use playrunner_process::Environment;
use playrunner_protocol::Sink;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::Streams;
pub use ansible::Ansible;
pub use guard::guarded;
use output::Output;
pub use output::{Format, describe};

/// Who is there to answer a gate.
pub enum Attendance {
    /// Somebody at a terminal, whom this function asks.
    Person(Approver),
    Nobody,
    /// A runner's job. Nobody can answer, so a held step is published in the job's artifacts.
    Job,
    /// An MCP client, which decides between runs of Ansible and owns our stdin.
    Client,
}

/// Whether this process is the job of a runner, such as AWX's.
pub fn is_job(environment: &Environment) -> bool {
    environment.get(ARTIFACTS_VARIABLE).is_some()
}

pub struct Session {
    ansible: Ansible,
    conductor: Option<Conductor>,
    /// The journal's directory as the user wrote it, for messages.
    journal: Option<PathBuf>,
}

/// How a session ended.
pub struct Report {
    pub ending: Ending,
    pub journal: Option<PathBuf>,
    /// The gates that matched no task, if the run failed only for that.
    pub idle_gates: Vec<String>,
}

impl Session {
    pub fn plain(ansible: Ansible) -> Self {
        Self {
            ansible,
            conductor: None,
            journal: None,
        }
    }

    /// Begins a journal in `directory`. Nothing is written until all else is known to be good.
    pub fn start(
        mut ansible: Ansible,
        directory: &Path,
        key: impl FnOnce() -> Result<Key, Error>,
        gates: Vec<String>,
        actor: &str,
    ) -> anyhow::Result<Self> {
        let globs = Globs::new(&gates)?;
        let line = Arguments::read(&ansible.arguments);
        if let Some(option) = line.listing {
            bail!("{option} runs nothing, so there is nothing to journal or gate");
        }
        let (playbook, root) = ansible.project()?;
        let surroundings = Surroundings {
            config: ansible.config(),
            ..Surroundings::default()
        };
        let paths: Vec<PathBuf> = line
            .playbooks
            .iter()
            .map(|name| ansible.directory.join(name))
            .collect();
        let mut playbooks = Vec::new();
        for path in &paths {
            // A playbook that we cannot parse is still pinned. The files of its tasks are pinned
            // later, as the run reaches them.
            match Playbook::read(path, &surroundings) {
                Err(error) if path.is_file() && !error.is_over_a_limit() => {}
                read => playbooks.push(read?),
            }
        }
        let outline = outline(&ansible, &gates);
        globs.check(&outline)?;
        ansible.declare_gates(&gates);
        let others = paths
            .into_iter()
            .chain(surroundings.config.file)
            .filter_map(|path| path.canonicalize().ok());
        let pins = Pins::of_project(&root, &playbooks, others);
        let sealed = Launch {
            directory: ansible.directory.clone(),
            root: root.clone(),
            arguments: ansible.arguments.clone(),
        };
        let start = Start {
            playbook,
            gates,
            actor: actor.to_owned(),
            forked_from: None,
            sealed,
        };
        let journal = Journal::create(
            directory,
            key()?,
            vec![Entry::Started(start), Entry::Pinned { sealed: pins }],
        )?;
        let mut conductor = Conductor::live(journal, &root)?;
        conductor.expect(&outline);
        Ok(Self {
            ansible,
            conductor: Some(conductor),
            journal: Some(directory.to_owned()),
        })
    }

    /// The command that a journal began with, if its project is still as it was.
    pub fn recorded(history: &History, environment: &Environment) -> anyhow::Result<Ansible> {
        let Launch {
            directory,
            root,
            arguments,
        } = &history.start()?.sealed;
        history.pins.check(root)?;
        Ansible::new(environment, directory.clone(), arguments.clone())
    }

    /// Continues a journal with a command whose project has been checked against its pins.
    pub fn resume(mut ansible: Ansible, journal: Journal, actor: &str) -> anyhow::Result<Self> {
        let directory = journal.directory().to_owned();
        let history = journal.history();
        let state = history.state();
        // Replaying a finished run would give a successful job that reports changes but made none.
        ensure!(
            !(is_job(&ansible.environment) && matches!(state, State::Finished { .. })),
            "{state}, so this job has nothing left to do. To run it again, launch the workflow from its start"
        );
        let gates = &history.start()?.gates;
        let outline = outline(&ansible, gates);
        ansible.declare_gates(gates);
        let mut conductor = Conductor::live(journal, &ansible.project()?.1)?;
        conductor.expect(&outline);
        conductor
            .resumed_by(actor)
            .context("cannot write the journal")?;
        Ok(Self {
            ansible,
            conductor: Some(conductor),
            journal: Some(directory),
        })
    }

    pub(crate) fn of_slice(mut self, slice: String) -> Self {
        if let Some(conductor) = &mut self.conductor {
            conductor.name_slice(slice);
        }
        self
    }

    pub fn simulate(mut ansible: Ansible, fork: &Fork, original: &History) -> anyhow::Result<Self> {
        // Made-up facts must not reach a cache that real runs read.
        ansible.environment.set("ANSIBLE_CACHE_PLUGIN", "memory");
        ansible.declare_gates(&original.start()?.gates);
        Ok(Self {
            ansible,
            conductor: Some(Conductor::simulation(fork, original)?),
            journal: None,
        })
    }

    /// Runs in this terminal or job. A first signal lets running steps finish; a second does not.
    pub fn show(
        mut self,
        format: Format,
        attendance: Attendance,
        streams: &Streams,
    ) -> anyhow::Result<ExitCode> {
        if self.conductor.is_none() && matches!(format, Format::Text) {
            return Err(self.ansible.exec());
        }
        self.ansible.has_text = matches!(format, Format::Json);
        let is_job = matches!(attendance, Attendance::Job);
        let mut output = Output::new(format, &self.ansible.environment, streams);
        let report = playrunner_process::block_on(async {
            let (pause, kill) = (CancellationToken::new(), CancellationToken::new());
            let (mut interrupts, mut terminations) = (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            );
            let tokens = [pause.clone(), kill.clone()];
            tokio::spawn(async move {
                for token in tokens {
                    tokio::select! { _ = interrupts.recv() => {} _ = terminations.recv() => {} }
                    token.cancel();
                }
            });
            tokio::select! {
                report = self.run(output.sink(), attendance, &pause) => report.map(Some),
                () = kill.cancelled() => Ok(None),
            }
        })?;
        output.close(
            &report.unwrap_or(Report {
                ending: Ending::Interrupted,
                journal: None,
                idle_gates: Vec::new(),
            }),
            is_job,
            streams,
        )
    }

    /// Without a sink, Ansible writes to our stdout itself.
    pub async fn run(
        self,
        sink: Option<&mut dyn Sink>,
        attendance: Attendance,
        pause: &CancellationToken,
    ) -> anyhow::Result<Report> {
        let Self {
            mut ansible,
            conductor,
            journal,
        } = self;
        ansible.has_terminal = !matches!(attendance, Attendance::Client);
        let Some(mut conductor) = conductor else {
            let exit_code = ansible
                .run(sink, pause)
                .await?
                .filter(|_| !pause.is_cancelled());
            let ending = exit_code.map_or(Ending::Interrupted, |exit_code| Ending::Finished {
                exit_code,
            });
            return Ok(Report {
                ending,
                journal,
                idle_gates: Vec::new(),
            });
        };
        let gate = Gate::open().context("cannot set up the gate")?;
        ansible.load_gate(&gate, journal.as_deref())?;
        let is_job = matches!(attendance, Attendance::Job);
        let approver = match attendance {
            Attendance::Person(approver) => Some(approver),
            Attendance::Nobody | Attendance::Client => None,
            Attendance::Job => {
                conductor.publish_holds();
                None
            }
        };
        let mut failure = None;
        let never = CancellationToken::new();
        let mut exit_code = None;
        let process = async {
            exit_code = ansible
                .run(sink, &never)
                .await
                .map_err(|error| failure = Some(error))
                .ok()
                .flatten();
            exit_code
        };
        let mut ending = gate
            .supervise(&mut conductor, process, approver, pause)
            .await;
        // Many people can read a job's output, and arguments may come from a vault.
        if let (Ending::Held(pending), true) = (&mut ending, is_job) {
            pending.arguments = "its arguments are in the journal".into();
        }
        let finished = exit_code == Some(0) && matches!(ending, Ending::Finished { .. });
        let idle_gates = conductor
            .idle_gates()
            .filter(|_| finished)
            .map(str::to_owned)
            .collect();
        failure.map_or(
            Ok(Report {
                ending,
                journal,
                idle_gates,
            }),
            Err,
        )
    }
}

/// The names of the tasks that the gates may be meant for.
fn outline(ansible: &Ansible, gates: &[String]) -> Outline {
    let mut outline = Outline::default();
    if gates.is_empty() {
        return outline;
    }
    let surroundings = Surroundings {
        config: ansible.config(),
        ..Surroundings::default()
    };
    let own = Arguments::read(&ansible.arguments).playbooks;
    let peers = ansible.peers.iter().map(String::as_str);
    for name in own.into_iter().chain(peers) {
        match Playbook::read(&ansible.directory.join(name), &surroundings) {
            Ok(playbook) => outline.extend(&playbook.outline),
            Err(_) => outline.add_unknown(),
        }
    }
    outline
}
