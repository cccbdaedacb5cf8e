//! What the `command` artifact, the `starting` status and the log say of how a job was started.

use std::ffi::OsStr;

use playrunner_dialect::secrets::{JobSecrets, MASK};
use playrunner_job::{Plan, Variables};
use serde_json::{Value, json};

/// Variables that are always shown. AWX needs `AWX_PRIVATE_DATA_DIR`, and none holds a credential.
const HARMLESS: &str = "ANSIBLE_CACHE_PLUGIN ANSIBLE_CACHE_PLUGIN_CONNECTION ANSIBLE_COLLECTIONS_PATH \
    ANSIBLE_FORCE_COLOR ANSIBLE_ROLES_PATH AWX_ISOLATED_DATA_DIR AWX_PRIVATE_DATA_DIR HOME HOSTNAME \
    INVENTORY_ID JOB_ID LANG LC_ALL MAX_EVENT_RES PATH PROJECT_REVISION PWD RUNNER_OMIT_EVENTS \
    RUNNER_ONLY_FAILED_EVENTS TERM TZ USER";

#[derive(Clone, Copy, PartialEq)]
pub enum Disclosure {
    /// Everything that does not look secret.
    Usual,
    /// Only values that are known to be harmless. AWX masks just the credentials that it knows of.
    /// Every name stays, since AWX fills in the values that it gave the job itself.
    Least,
}

impl Disclosure {
    /// The job's `command`, `cwd` and `env`.
    pub fn of(self, plan: &Plan, environment: &Variables) -> Value {
        let secrets = JobSecrets::of(&plan.environment);
        let is_shown = |name: &OsStr, value| {
            HARMLESS.split(' ').any(|harmless| harmless == name)
                || self == Self::Usual && !secrets.in_variable(name, value)
        };
        let variables = environment.iter().map(|(name, value)| {
            let shown = is_shown(name, value).then(|| value.to_string_lossy());
            (name.to_string_lossy(), shown.unwrap_or(MASK.into()))
        });
        json!({
            "command": self.command(plan),
            "cwd": plan.cwd.to_string_lossy(),
            "env": variables.collect::<Value>(),
        })
    }

    pub fn command(self, plan: &Plan) -> Vec<String> {
        let mut words = JobSecrets::of(&plan.environment).masked(&plan.command);
        for word in &mut words {
            if self == Self::Least && sets_variables(word) {
                *word = MASK.into();
            }
        }
        words
    }
}

fn sets_variables(word: &str) -> bool {
    // Of long options, only `--extra-vars` and a container's `--env` do.
    let is_other_option = word.starts_with("--") && !word.starts_with("--e");
    word.contains(['=', '{']) && !is_other_option
}
