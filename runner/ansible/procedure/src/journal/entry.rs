//! What a journal records. A field named `sealed` is encrypted on disk; the rest is an audit
//! trail that holds no argument, result or variable.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Pins;

/// Gives an enum's variants the same words in files, on the command line and in messages.
macro_rules! words {
    ($(#[$about:meta])* $name:ident { $($(#[$help:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name { $($(#[$help])* #[serde(rename = $word)] $variant,)+ }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.pad(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of: {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}

words! {
    Status {
        Ok = "ok",
        Changed = "changed",
        Skipped = "skipped",
        Failed = "failed",
        Unreachable = "unreachable",
    }
}

words! {
    FailureKind {
        Unreachable = "unreachable",
        AuthFailed = "auth_failed",
        Timeout = "timeout",
        ModuleError = "module_error",
    }
}

words! {
    /// What running a step can do, which decides whether it may run twice.
    Nature {
        Effect = "effect",
        /// A lookup that runs a program, makes a request or is random.
        Lookup = "lookup",
        /// Reads or waits on a host.
        Query = "query",
        /// Touches only Ansible's memory.
        Local = "local",
        /// Touches only Ansible's memory, but its result does not record the change, so a replay
        /// runs it again.
        Rebuilt = "rebuilt",
    }
}

words! {
    Decision {
        Approve = "approve",
        /// The task fails, so `rescue` and `ignore_errors` apply.
        Deny = "deny",
        Skip = "skip",
        /// The run ends for good.
        Abort = "abort",
    }
}

words! {
    /// The operator's choice for a step that began and has no recorded outcome.
    Resolution {
        Rerun = "rerun",
        Done = "done",
        Abort = "abort",
    }
}

words! {
    /// Where an outcome came from.
    Source {
        Ansible = "ansible",
        Decision = "decision",
        Assumed = "assumed",
        Edited = "edited",
    }
}

/// One task of one batch, on all of its hosts. Ansible's own ids differ from run to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    pub batch: u32,
    /// `file:line`, relative to the playbook's directory.
    pub path: String,
    pub occurrence: u32,
}

/// One task on one host.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    pub host: String,
    pub task: TaskKey,
}

/// One action or lookup. A run makes one for each loop item, retry and poll.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub run: Run,
    pub number: u32,
    pub name: String,
    pub action: String,
    pub nature: Nature,
    pub no_log: bool,
    pub run_once: bool,
    /// The task is an assertion, or has `failed_when` or `until`.
    pub verifies: bool,
    pub registers: Vec<String>,
}

impl Call {
    pub fn is(&self, other: &Self) -> bool {
        self.run == other.run && self.number == other.number && self.action == other.action
    }
}

impl fmt::Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Run { host, task } = &self.run;
        write!(out, "{:?} ({}) on {host}", self.name, task.path)
    }
}

/// A call's arguments, as Python wrote them: parsing would round numbers that it keeps exact.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Input {
    pub digest: String,
    pub arguments: String,
    /// The variables whose values are in the arguments, so that those with a secret's name can be
    /// hidden.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<(String, String)>,
}

/// A play, or one `serial` batch of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub number: u32,
    pub name: String,
    pub hosts: Vec<String>,
}

/// Digests of what Ansible resolved before the first play.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inputs {
    pub inventory: String,
    pub variables: BTreeMap<String, String>,
}

/// How to start the same run again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub directory: PathBuf,
    /// The first playbook's directory, which pins and task paths are relative to.
    pub root: PathBuf,
    pub arguments: Vec<String>,
}

/// Who chose something, and why.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signature {
    pub actor: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub journal: PathBuf,
    pub step: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub playbook: String,
    pub gates: Vec<String>,
    pub actor: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<Origin>,
    #[serde(default)]
    pub sealed: Launch,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub call: Call,
    #[serde(default)]
    pub sealed: Input,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub step: usize,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_kind: Option<FailureKind>,
    pub source: Source,
    /// JSON as Python wrote it: `result`, and `raised` if the step ended in an exception.
    #[serde(default)]
    pub sealed: String,
}

/// A task's result on a host, after `failed_when` and `changed_when`.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskEnd {
    pub run: Run,
    pub name: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_kind: Option<FailureKind>,
}

/// Why Ansible is no longer running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Stop {
    Finished {
        exit_code: u8,
    },
    Held,
    Aborted,
    Interrupted,
    /// Going on would not have been safe.
    Refused {
        cause: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    Started(Start),
    Resumed {
        actor: String,
    },
    Pinned {
        #[serde(default)]
        sealed: Pins,
    },
    Inputs {
        #[serde(default)]
        sealed: Inputs,
    },
    Batch(Batch),
    /// On disk before the step may run. Steps are numbered from 1.
    Intent {
        step: usize,
        #[serde(flatten)]
        request: Request,
    },
    /// On disk before Ansible sees the result.
    Outcome(Outcome),
    Task(TaskEnd),
    Held(Request),
    Decided {
        task: TaskKey,
        name: String,
        decision: Decision,
        #[serde(flatten)]
        by: Signature,
    },
    Resolved {
        step: usize,
        resolution: Resolution,
        #[serde(flatten)]
        by: Signature,
    },
    Stopped(Stop),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub time: jiff::Timestamp,
    #[serde(flatten)]
    pub entry: Entry,
}
