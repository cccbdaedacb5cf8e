//! Which of a workflow's held runs is this job's.
//!
//! AWX merges the artifacts of a job's slices by name, and tells no slice its number. What sets
//! slices apart is the hosts that they were dealt, so each publishes under a digest of those too.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::request::PENDING;
use crate::session::Ansible;

/// A short digest of the job's playbook and hosts.
pub fn name(ansible: &Ansible) -> anyhow::Result<String> {
    let mut parts = ansible.hosts()?;
    parts.sort();
    parts.push(ansible.project()?.0);
    let digest = ring::digest::digest(&ring::digest::SHA256, parts.join("\n").as_bytes());
    let start = digest.as_ref().iter().take(8);
    Ok(start.map(|byte| format!("{byte:02x}")).collect())
}

/// A run that an earlier job published.
pub struct Held {
    pub journal: PathBuf,
    pub gate: u64,
    /// Whether it was held with this job's playbook and hosts.
    pub is_own: bool,
}

impl Held {
    /// The run of this slice, or else the one that was published last.
    pub fn find(variables: &Map<String, Value>, slice: &str, journals: &Path) -> Option<Self> {
        let own = variables.get(&format!("{PENDING}_{slice}"));
        let pending = own.or(variables.get(PENDING))?;
        Some(Self {
            journal: journals.join(Path::new(pending["journal"].as_str()?).file_name()?),
            gate: pending["gate"].as_u64()?,
            // One that names no slice is from `play --journal`, or from an earlier release.
            is_own: pending["slice"].as_str().is_none_or(|name| name == slice),
        })
    }
}
