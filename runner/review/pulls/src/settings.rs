//! What to review on a forge, how to reach it, and whether to post.

use std::path::PathBuf;
use std::time::Duration;

use playrunner_forge::{Branch, Cause, Hosts, Organisation, PullId, seal};
use playrunner_net::Network;

use crate::{Filter, Verb};

/// Where git fetches from.
pub enum CloneSource {
    Https,
    Ssh,
    Url(String),
}

/// The event that started the run.
pub enum Occasion {
    /// It needs nothing, for this reason.
    Idle(&'static str),
    Pull {
        id: PullId,
        cause: Cause,
        /// The CI system named the repository, and so the payload cannot have.
        is_vouched: bool,
    },
}

pub struct Settings {
    pub hosts: Hosts,
    pub network: Network,
    pub pulls: Vec<PullId>,
    pub organisations: Vec<Organisation>,
    pub branches: Vec<Branch>,
    pub occasion: Option<Occasion>,
    /// The commands that are obeyed.
    pub verbs: Vec<Verb>,
    /// How many requests on one pull request may spend money.
    pub max_requests: usize,
    pub filter: Filter,
    pub max_files: u64,
    pub max_lines: u64,
    pub post: bool,
    pub require_ci_passing: bool,
    /// Without one, no earlier state is believed.
    pub state_key: Option<seal::Key>,
    pub clone_source: CloneSource,
    pub clone_cache: PathBuf,
    pub clone_cache_bytes: u64,
    pub fetch_timeout: Duration,
    pub concurrency: usize,
    /// Just enough to keep the model busy, so that a spent budget leaves few half done.
    pub reviews_at_once: usize,
}

impl Settings {
    /// Whether anything remote is to be reviewed.
    pub fn has_targets(&self) -> bool {
        !(self.pulls.is_empty() && self.branches.is_empty())
            || self.is_sweep()
            || self.occasion.is_some()
    }

    pub fn is_sweep(&self) -> bool {
        !self.organisations.is_empty()
    }
}
