//! The lines of JSON between the plugin and the controller. Both come from one binary.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::{Batch, Call, Input, Inputs, Run, Status};

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Message {
    Hello {
        core: String,
    },
    Inputs {
        inputs: Inputs,
        files: Vec<PathBuf>,
    },
    Batch {
        batch: Batch,
    },
    /// Ansible is about to fork a worker for a task.
    Begin {
        run: Run,
        file: PathBuf,
        names: Vec<String>,
    },
    /// A worker is about to run an action or a lookup.
    Ask {
        call: Call,
        input: Input,
        names: Vec<String>,
    },
    /// How the step that this connection was last told to run ended.
    Done {
        status: Status,
        failure: String,
        outcome: String,
    },
    End {
        run: Run,
        name: String,
        status: Status,
        failure: String,
    },
    Broken {
        cause: String,
    },
    /// Ansible was told to stop, and is about to print its recap.
    Farewell,
}

#[derive(Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply {
    Noted,
    Welcome {
        root: PathBuf,
        simulation: bool,
    },
    /// The hosts whose facts were gathered at this point.
    Gathering {
        hosts: Vec<String>,
    },
    Begun {
        replayed: bool,
    },
    Run,
    /// `more` says that the task's next step is recorded too.
    Supply {
        outcome: String,
        more: bool,
    },
    Farewell {
        artifacts: Option<Value>,
    },
}
