//! Which repositories and pull requests belong to this run: its shards, and a sweep's filters.

use anyhow::Context;
use globset::{GlobBuilder, GlobSet};
use jiff::Timestamp;
use playrunner_forge::{Pull, Repo};

use super::{DRAFTS, EXCLUDE_LABELS, EXCLUDE_REPOS, LABELS, MAX_AGE_DAYS, REPOS, SHARD};
use crate::settings::{Var, Variables};

const SECONDS_A_DAY: f64 = 86_400.0;

pub struct Selection {
    shards: Vec<Shard>,
    repos: GlobSet,
    excluded_repos: GlobSet,
    drafts: bool,
    labels: Vec<String>,
    excluded_labels: Vec<String>,
    max_age_days: Option<f64>,
}

impl Selection {
    pub(super) fn resolve(variables: &Variables) -> anyhow::Result<Self> {
        let shard = |text: &String| {
            Shard::parse(text).with_context(|| {
                format!("a shard is written I/N, with I no greater than N, as in 2/4; not {text:?}")
            })
        };
        Ok(Self {
            shards: variables
                .get(&SHARD)?
                .iter()
                .map(shard)
                .collect::<anyhow::Result<_>>()?,
            repos: globs(variables, &REPOS)?,
            excluded_repos: globs(variables, &EXCLUDE_REPOS)?,
            drafts: variables.get(&DRAFTS)?,
            labels: variables.get(&LABELS)?,
            excluded_labels: variables.get(&EXCLUDE_LABELS)?,
            max_age_days: variables.get(&MAX_AGE_DAYS)?,
        })
    }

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
        (self.drafts || !pull.draft)
            && (self.labels.is_empty() || self.labels.iter().any(has))
            && !self.excluded_labels.iter().any(has)
            && idle_days
                .zip(self.max_age_days)
                .is_none_or(|(idle, limit)| idle <= limit)
    }
}

fn globs(variables: &Variables, variable: &Var<Vec<String>>) -> anyhow::Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in variables.get(variable)? {
        let glob = GlobBuilder::new(&pattern).case_insensitive(true).build();
        set.add(glob.with_context(|| format!("in `{}`", variable.declared.name))?);
    }
    Ok(set.build()?)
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
