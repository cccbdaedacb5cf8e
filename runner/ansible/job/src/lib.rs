//! A supervised child process: terminal, prompts, ssh-agent, containers and cancel.

mod accelerate;
mod callback;
mod facts;
mod options;
mod plan;
mod process;
mod python;
mod ssh;
mod watch;

use std::collections::BTreeMap;
use std::ffi::OsString;

pub use accelerate::VARIABLE as ACCELERATE_VARIABLE;
pub use callback::{Callback, GUARD_FILE, SOURCE as CALLBACK_SOURCE, write_common_plugins};
pub use options::{ExtraVariables, Inventory, Options, Playbook};
pub use plan::{Engine, Plan};
pub use process::{Exit, Process, Prompts, Tag, Terminal, is_running};
pub use python::text as python_text;
pub use ssh::Agent;
pub use watch::{Activity, Watch};

/// A child's whole environment.
pub type Variables = BTreeMap<OsString, OsString>;
