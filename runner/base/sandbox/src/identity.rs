//! How a sandbox is marked as ours, so that a later run can remove what a killed one left.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

const FORMAT_LABEL: &str = "playrunner-sandbox";
const FORMAT: &str = "v1";
const EXPIRY_LABEL: &str = "playrunner-expires";
/// Holds the purpose, as a label where its characters are allowed and an annotation elsewhere.
pub const PURPOSE_KEY: &str = "playrunner-purpose";
/// Runs that share a gateway do not share a clock.
const CLOCK_MARGIN_SECONDS: u64 = 600;

#[derive(Clone)]
pub struct Identity {
    /// 19 characters, the most that OpenShell takes.
    pub name: String,
    pub purpose: String,
    /// Its own run deletes a sandbox by this age, so a sandbox past its expiry has no live run.
    pub lifetime: Duration,
    /// Seconds since the epoch.
    pub expires: u64,
}

impl Identity {
    pub fn new(purpose: &str, lifetime: Duration) -> Self {
        let random = uuid::Uuid::new_v4().simple().to_string();
        Self {
            name: format!("play-{}", &random[18..]),
            purpose: purpose.chars().take(200).collect(),
            lifetime,
            expires: now() + lifetime.as_secs() + CLOCK_MARGIN_SECONDS,
        }
    }

    pub fn labels(&self) -> HashMap<String, String> {
        HashMap::from([
            (FORMAT_LABEL.into(), FORMAT.into()),
            (EXPIRY_LABEL.into(), self.expires.to_string()),
        ])
    }

    /// The sandbox's main process. Its end stops the sandbox even if no later run ever comes.
    pub fn main_process(&self) -> Vec<String> {
        // The shell stays, to reap orphans: as zombies they would count against the process limit.
        let script = format!("sleep {}; exit", self.lifetime.as_secs() + 60);
        vec!["sh".into(), "-c".into(), script]
    }
}

/// Selects our sandboxes, in the syntax that OpenShell and container engines share.
pub fn selector() -> String {
    format!("{FORMAT_LABEL}={FORMAT}")
}

/// Whether these are the labels of a sandbox that is ours and has expired.
pub fn is_abandoned(labels: &HashMap<String, String>) -> bool {
    labels
        .get(FORMAT_LABEL)
        .is_some_and(|value| value == FORMAT)
        && labels
            .get(EXPIRY_LABEL)
            .is_some_and(|time| has_passed(time))
}

pub fn has_passed(expires: &str) -> bool {
    expires.parse().is_ok_and(|expires: u64| expires < now())
}

fn now() -> u64 {
    Timestamp::now().as_second().unsigned_abs()
}
