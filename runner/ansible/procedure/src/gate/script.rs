//! What a resumed run must do again before it may do anything new.
//!
//! Each host must repeat its own steps and task results in their order. Hosts need not keep their
//! order among each other, which Ansible does not fix. An `Err` says how the run diverged.

use std::collections::{HashMap, VecDeque};

use crate::journal::{Batch, Entry, History, Inputs, Outcome, Request, Run, TaskEnd};

enum Cue {
    Step(Request, Outcome),
    End(TaskEnd),
}

impl Cue {
    fn run(&self) -> &Run {
        match self {
            Self::Step(request, _) => &request.call.run,
            Self::End(end) => &end.run,
        }
    }

    fn describe(&self) -> String {
        let Run { host, task } = self.run();
        match self {
            Self::Step(request, outcome) => format!("step {}, {}", outcome.step, request.call),
            Self::End(end) => format!(
                "{:?} ({}) ending {} on {host}",
                end.name, task.path, end.status
            ),
        }
    }
}

pub struct Script {
    inputs: Option<Inputs>,
    batches: VecDeque<Batch>,
    hosts: HashMap<String, VecDeque<Cue>>,
}

impl Script {
    pub fn new(history: &History) -> Self {
        let mut script = Self {
            inputs: history.inputs.cloned(),
            batches: VecDeque::new(),
            hosts: HashMap::new(),
        };
        for record in history.records {
            let cue = match &record.entry {
                Entry::Batch(batch) => {
                    script.batches.push_back(batch.clone());
                    continue;
                }
                Entry::Intent { step, request } => {
                    match history.step(*step).map(|step| step.outcome) {
                        Ok(Some(outcome)) => Cue::Step(request.clone(), outcome.clone()),
                        _ => continue,
                    }
                }
                Entry::Task(end) => Cue::End(end.clone()),
                _ => continue,
            };
            script
                .hosts
                .entry(cue.run().host.clone())
                .or_default()
                .push_back(cue);
        }
        script
    }

    /// Whether the inputs are recorded already.
    pub fn inputs(&self, now: &Inputs) -> Result<bool, String> {
        let Some(then) = &self.inputs else {
            return Ok(false);
        };
        let mut names = then.variables.keys().chain(now.variables.keys());
        match names.find(|name| then.variables.get(*name) != now.variables.get(*name)) {
            Some(name) => Err(format!("the extra variable `{name}` changed")),
            None if then.inventory != now.inventory => Err("the inventory changed".into()),
            None => Ok(true),
        }
    }

    /// Whether the batch is recorded already.
    pub fn batch(&mut self, now: &Batch) -> Result<bool, String> {
        self.finished_before(now.number)?;
        match self.batches.pop_front() {
            Some(then) if then.hosts != now.hosts => Err(format!(
                "the play {:?} has other hosts than it had",
                now.name
            )),
            then => Ok(then.is_some()),
        }
    }

    /// The hosts whose first recorded step in this batch gathers facts.
    pub fn gathering(&self, batch: &Batch) -> Vec<String> {
        let gathers = |host: &&String| match self.hosts.get(*host).and_then(VecDeque::front) {
            Some(Cue::Step(Request { call, .. }, _)) => {
                call.action == "gather_facts" && call.run.task.batch == batch.number
            }
            _ => false,
        };
        batch.hosts.iter().filter(gathers).cloned().collect()
    }

    pub fn finished_before(&self, batch: u32) -> Result<(), String> {
        let mut next = self.hosts.values().filter_map(VecDeque::front);
        match next.find(|cue| cue.run().task.batch < batch) {
            Some(cue) => Err(format!("the run never came to {}", cue.describe())),
            None => Ok(()),
        }
    }

    /// Whether the journal has every remaining step of this task on this host.
    pub fn holds_whole(&self, run: &Run) -> bool {
        let cues = self.hosts.get(&run.host).into_iter().flatten();
        cues.take_while(|cue| cue.run() == run)
            .any(|cue| matches!(cue, Cue::End(_)))
    }

    pub fn holds_a_step(&self, run: &Run) -> bool {
        let next = self.hosts.get(&run.host).and_then(VecDeque::front);
        matches!(next, Some(Cue::Step(request, _)) if request.call.run == *run)
    }

    /// The recorded outcome, or `None` once the host is past the end of its record.
    pub fn step(&mut self, now: &Request) -> Result<Option<Outcome>, String> {
        match self.next(&now.call.run) {
            // A `run_once` task runs on whichever host comes first, which may differ from last
            // time.
            None if now.call.run_once => {
                let mut runs = self.hosts.values().flatten().map(Cue::run);
                match runs.find(|run| run.task == now.call.run.task) {
                    Some(Run { host, .. }) => Err(format!(
                        "{} would run, but it ran once on {host}. Put that host first again",
                        now.call
                    )),
                    None => Ok(None),
                }
            }
            None => Ok(None),
            Some(Cue::Step(then, outcome)) if then.call.is(&now.call) => {
                if then.sealed.digest == now.sealed.digest {
                    return Ok(Some(outcome));
                }
                let (step, call) = (outcome.step, &now.call);
                Err(format!(
                    "step {step}, {call}, has other arguments than it had; they may hold the time or a random value"
                ))
            }
            Some(cue) => Err(format!(
                "{} would run, but the journal has {}",
                now.call,
                cue.describe()
            )),
        }
    }

    /// Whether the task's end is recorded already.
    pub fn end(&mut self, now: &TaskEnd) -> Result<bool, String> {
        match self.next(&now.run) {
            None => Ok(false),
            Some(Cue::End(then)) if then.run == now.run && then.status == now.status => Ok(true),
            Some(cue) => Err(format!(
                "it has {}, but the journal has {}",
                Cue::End(now.clone()).describe(),
                cue.describe()
            )),
        }
    }

    fn next(&mut self, run: &Run) -> Option<Cue> {
        self.hosts.get_mut(&run.host)?.pop_front()
    }
}
