//! Which repositories and pull requests belong to this run: its shards, and a sweep's filters.

use globset::GlobSet;
use jiff::Timestamp;
use playrunner_forge::{OWN_BRANCHES, Pull, Repo};

const SECONDS_A_DAY: f64 = 86_400.0;

pub struct Filter {
    pub shards: Vec<Shard>,
    pub repos: GlobSet,
    pub excluded_repos: GlobSet,
    pub drafts: bool,
    pub labels: Vec<String>,
    pub excluded_labels: Vec<String>,
    pub max_age_days: Option<f64>,
}

impl Filter {
    /// Applies to named targets too, or each slice of a job would review them all.
    pub fn in_shard(&self, repo: &Repo) -> bool {
        self.shards.is_empty() || self.shards.iter().any(|shard| shard.holds(repo.path()))
    }

    pub fn sweeps_repo(&self, repo: &Repo) -> bool {
        let name = repo.path().rsplit('/').next().unwrap_or_default();
        let matches = |globs: &GlobSet| globs.is_match(repo.path()) || globs.is_match(name);
        self.in_shard(repo)
            && (self.repos.is_empty() || matches(&self.repos))
            && !matches(&self.excluded_repos)
    }

    pub fn sweeps_pull(&self, pull: &Pull) -> bool {
        let has = |label: &String| {
            pull.labels
                .iter()
                .any(|own| own.to_lowercase() == label.to_lowercase())
        };
        let idle_days = pull
            .updated
            .map(|at| Timestamp::now().duration_since(at).as_secs_f64() / SECONDS_A_DAY);
        // Our own drafts are reviewed once a person has marked them as ready.
        let is_own = (pull.head_branch.as_ref()).is_some_and(|it| it.starts_with(OWN_BRANCHES));
        (!pull.draft || (self.drafts && !is_own))
            && (self.labels.is_empty() || self.labels.iter().any(has))
            && !self.excluded_labels.iter().any(has)
            && idle_days
                .zip(self.max_age_days)
                .is_none_or(|(idle, limit)| idle <= limit)
    }
}

/// Shard 0 and shard N are the same one, so that engines may count from either 0 or 1.
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub fn parse(text: &str) -> Option<Self> {
        let (index, count) = text.split_once('/')?;
        let (index, count) = (index.trim().parse().ok()?, count.trim().parse().ok()?);
        (count > 0 && index <= count).then_some(Self { index, count })
    }

    /// Slices may run different releases, so this function must never change.
    fn holds(&self, path: &str) -> bool {
        let digest = playrunner_files::sha256_hex(path.to_lowercase());
        u64::from_str_radix(&digest[..16], 16)
            .is_ok_and(|hash| hash % self.count == self.index % self.count)
    }
}
