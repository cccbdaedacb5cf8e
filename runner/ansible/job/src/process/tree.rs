//! Finding and ending every process of a job. Ansible's workers have sessions of their own, and
//! an `async` task leaves its parent too, so neither a group nor parentage finds them all.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::Variables;
use crate::accelerate::KEEPER;

/// How long a process has to obey SIGTERM, and then to die of SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);

/// The name of a variable that every process of one job inherits.
#[derive(Clone)]
pub struct Tag(String);

impl Tag {
    pub fn unique() -> Self {
        let id = playrunner_protocol::new_uuid().replace('-', "");
        Self(format!("PLAYRUNNER_JOB_{id}"))
    }

    pub(crate) fn add_to(&self, environment: &mut Variables) {
        environment.insert(self.0.clone().into(), "1".into());
    }
}

/// Whether the process exists and has not exited.
pub fn is_running(pid: u32) -> bool {
    Entry::read(pid).is_some()
}

#[derive(Clone, Copy)]
struct Entry {
    pid: u32,
    parent: u32,
    session: u32,
    /// With the pid, this names one process, even once the pid is used again.
    started: u64,
}

impl Entry {
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        if matches!(fields[0], "Z" | "X") {
            return None;
        }
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    fn is_alive(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.started == self.started)
    }

    fn is_named(&self, name: &str) -> bool {
        fs::read_to_string(format!("/proc/{}/comm", self.pid)).is_ok_and(|it| it.trim_end() == name)
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()) {
            // It has gone meanwhile, or is another user's.
            let _ = kill_process(pid, signal);
        }
    }
}

pub struct Tree {
    root: u32,
    started: u64,
    tag: Option<Tag>,
}

impl Tree {
    pub fn new(root: u32, tag: Option<Tag>) -> Self {
        let started = Entry::read(root).map_or(0, |entry| entry.started);
        Self { root, started, tag }
    }

    pub fn end(&self) {
        let mut members = self.let_keeper_cancel();
        for signal in [Signal::TERM, Signal::KILL] {
            let deadline = Instant::now() + GRACE;
            // Each round finds what was forked during the one before.
            while Instant::now() < deadline {
                members = self.members(&members);
                if members.is_empty() {
                    return;
                }
                members.iter().for_each(|member| member.signal(signal));
                while members.iter().any(Entry::is_alive) && Instant::now() < deadline {
                    thread::sleep(POLL);
                }
            }
        }
    }

    /// An accelerated job's keeper stops the modules on other hosts, and needs `ssh` for that.
    /// Everything else is told to end now. Returns the members that were found.
    fn let_keeper_cancel(&self) -> Vec<Entry> {
        let members = self.members(&[]);
        let keepers: Vec<&Entry> = members.iter().filter(|it| it.is_named(KEEPER)).collect();
        if !keepers.is_empty() {
            let others = members.iter().filter(|member| !member.is_named("ssh"));
            others.for_each(|member| member.signal(Signal::TERM));
            let deadline = Instant::now() + GRACE;
            while keepers.iter().any(|it| it.is_alive()) && Instant::now() < deadline {
                thread::sleep(POLL);
            }
        }
        members
    }

    /// Parents come first, so that a shell cannot go on to its next command.
    fn members(&self, known: &[Entry]) -> Vec<Entry> {
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut candidates: Vec<Entry> = pids
            .filter_map(|entry| Entry::read(entry.file_name().to_str()?.parse().ok()?))
            .filter(|entry| entry.started >= self.started)
            .collect();
        candidates.sort_by_key(|entry| (entry.started, entry.pid));
        let mut family = HashSet::new();
        candidates.retain(|entry| {
            let member = (entry.pid, entry.started) == (self.root, self.started)
                || entry.session == self.root
                || family.contains(&entry.parent)
                || family.contains(&entry.session)
                || known
                    .iter()
                    .any(|old| (old.pid, old.started) == (entry.pid, entry.started))
                || self.is_tagged(entry.pid);
            member && family.insert(entry.pid)
        });
        candidates
    }

    fn is_tagged(&self, pid: u32) -> bool {
        self.tag.as_ref().is_some_and(|tag| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            memchr::memmem::find(&environment, tag.0.as_bytes()).is_some()
        })
    }
}
