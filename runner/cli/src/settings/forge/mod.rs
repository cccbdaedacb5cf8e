//! What to review on a forge, how to reach it, and whether to post.

mod hint;
mod hosts;
mod selection;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use playrunner_forge::{Branch, Hosts, Numbered, Organisation, seal};
use playrunner_net::Network;
use secrecy::{ExposeSecret, SecretString};

pub use selection::{Selection, Shard};

use super::{Environment, Variables};

super::variables! {
    /// Pull requests to review: URLs, `org/repo#N`, `group/repo!N` or `gitea:org/repo/N`.
    TARGETS: Vec<String> = "review_targets";
    /// The same, one on each line, for a survey. Read when `review_targets` is empty.
    TARGETS_RAW: Vec<String> = "review_targets_raw";
    /// Organisations or groups, by URL, whose open pull requests are all reviewed.
    ORGS: Vec<String> = "review_orgs";
    /// `I/N` reviews the repositories in part I of N. I may count from 0 or from 1.
    SHARD: Vec<String> = "review_shard";
    /// Globs. A sweep takes only repositories whose name or whole path matches one.
    REPOS: Vec<String> = "review_repos";
    /// Globs of repositories that a sweep leaves out.
    EXCLUDE_REPOS: Vec<String> = "review_exclude_repos";
    /// Whether a sweep takes drafts.
    DRAFTS: bool = "review_drafts", default "true";
    /// A sweep takes only pull requests that have one of these labels.
    LABELS: Vec<String> = "review_labels";
    /// A sweep leaves out pull requests that have one of these labels.
    EXCLUDE_LABELS: Vec<String> = "review_exclude_labels";
    /// A sweep leaves out pull requests with no activity for this many days.
    MAX_AGE_DAYS: Option<f64> = "review_max_age_days";
    /// A pull request that changes more files fails unreviewed, before it can spend the budget.
    MAX_FILES: u64 = "review_max_changed_files", default "10000";
    /// The same for lines, added and removed together.
    MAX_LINES: u64 = "review_max_changed_lines", default "200000";
    /// Post a summary, inline comments and a commit status to each pull request.
    POST: bool = "post_results", default "false";
    /// Skip a pull request whose CI has failed. On, except for one that a CI job detects.
    REQUIRE_CI_PASSING: Option<bool> = "review_require_ci_passing";
    /// Signs the state in the summary comment. By default, derived from a long-lived credential.
    STATE_KEY: Option<SecretString> = "review_state_key", env "PLAYRUNNER_STATE_KEY";
    /// Fetch from this URL or path, not from the forge. For targets in one repository.
    CLONE_URL: Option<String> = "review_clone_url_override";
    /// `https`, with the forge's token, or `ssh`, with git's own keys.
    CLONE_PROTOCOL: String = "review_clone_protocol", default "https";
    /// The size, in MiB, to which the cache of clones is trimmed.
    CLONE_CACHE_MB: u64 = "review_clone_cache_mb", default "4096";
    /// How long one repository's fetch may take.
    FETCH_TIMEOUT: Duration = "review_fetch_timeout", default "900";
    /// How many requests run at once against one forge, and how many fetches.
    FORGE_CONCURRENCY: usize = "review_forge_concurrency", default "8";
}

/// Where git fetches from.
pub enum CloneSource {
    Https,
    Ssh,
    Url(String),
}

pub struct ForgeSettings {
    pub hosts: Hosts,
    pub network: Network,
    pub pulls: Vec<Numbered>,
    pub organisations: Vec<Organisation>,
    pub branches: Vec<Branch>,
    pub selection: Selection,
    pub max_files: u64,
    pub max_lines: u64,
    pub post: bool,
    pub require_ci_passing: bool,
    /// Without one, no earlier state is believed.
    pub state_key: Option<seal::Key>,
    pub clone_source: CloneSource,
    /// The authorities that the API client trusts, under names that git does not read.
    pub git_authorities: Option<String>,
    pub clone_cache: PathBuf,
    pub clone_cache_bytes: u64,
    pub fetch_timeout: Duration,
    pub concurrency: usize,
    /// Just enough to keep the model busy, so that a spent budget leaves few half done.
    pub reviews_at_once: usize,
    ci_preflight_chosen: bool,
    secrets: Vec<String>,
}

impl ForgeSettings {
    pub fn resolve(variables: &Variables, environment: &Environment) -> anyhow::Result<Self> {
        let hosts::Configured {
            hosts,
            mut secrets,
            lasting_secret,
        } = hosts::configured(environment)?;
        let mut names = variables.get(&TARGETS)?;
        if names.is_empty() {
            names = variables.get(&TARGETS_RAW)?;
        }
        let pulls = names
            .iter()
            .map(|name| hint::pull(&hosts, name))
            .collect::<Result<_, _>>()?;
        let organisations = variables
            .get(&ORGS)?
            .iter()
            .map(|name| hosts.organisation(name))
            .collect::<Result<_, _>>()?;
        let chosen_key = variables
            .get(&STATE_KEY)?
            .map(|key| key.expose_secret().to_owned());
        secrets.extend(chosen_key.clone());
        let concurrency = variables.get(&FORGE_CONCURRENCY)?;
        ensure!(
            (1..=100).contains(&concurrency),
            "`review_forge_concurrency` takes a number from 1 to 100"
        );
        let ci_preflight = variables.get(&REQUIRE_CI_PASSING)?;
        let clone_source = clone_source(variables)?;
        if let CloneSource::Url(url) = &clone_source {
            secrets.extend(
                url::Url::parse(url)
                    .ok()
                    .and_then(|url| url.password().map(str::to_owned)),
            );
        }
        let settings = Self {
            hosts,
            network: environment.network(),
            pulls,
            organisations,
            branches: Vec::new(),
            selection: Selection::resolve(variables)?,
            max_files: variables.get(&MAX_FILES)?,
            max_lines: variables.get(&MAX_LINES)?,
            post: variables.get(&POST)?,
            require_ci_passing: ci_preflight.unwrap_or(true),
            state_key: chosen_key
                .or(lasting_secret)
                .map(|secret| seal::Key::derive(&secret)),
            clone_source,
            git_authorities: environment
                .first(&[
                    "GIT_SSL_CAINFO",
                    "SSL_CERT_FILE",
                    "REQUESTS_CA_BUNDLE",
                    "CURL_CA_BUNDLE",
                ])
                .map(str::to_owned),
            clone_cache: environment.cache_home().join("playrunner/clones-v1"),
            clone_cache_bytes: variables.get(&CLONE_CACHE_MB)? << 20,
            fetch_timeout: variables.get(&FETCH_TIMEOUT)?,
            concurrency,
            reviews_at_once: variables.get(&super::model::CONCURRENCY)? as usize * 5 / 4 + 1,
            ci_preflight_chosen: ci_preflight.is_some(),
            secrets,
        };
        let one_repository = settings.organisations.is_empty()
            && settings
                .pulls
                .windows(2)
                .all(|pair| pair[0].repo == pair[1].repo);
        ensure!(
            one_repository || !matches!(settings.clone_source, CloneSource::Url(_)),
            "`review_clone_url_override` names one repository, but the targets are in several"
        );
        Ok(settings)
    }

    /// Whether anything remote is to be reviewed.
    pub fn has_targets(&self) -> bool {
        !(self.pulls.is_empty() && self.branches.is_empty()) || self.is_sweep()
    }

    pub fn is_sweep(&self) -> bool {
        !self.organisations.is_empty()
    }

    pub fn add_branch(&mut self, text: &str) -> anyhow::Result<()> {
        self.branches.push(self.hosts.branch(text)?);
        Ok(())
    }

    /// Adds the pull request that this CI job runs for, and says whether there is one.
    pub fn add_pull_of_ci_job(&mut self, environment: &Environment) -> anyhow::Result<bool> {
        let Some(url) = hosts::pull_of_ci_job(environment)? else {
            return Ok(false);
        };
        self.pulls.push(
            self.hosts
                .pull(&url)
                .context("cannot tell this CI job's pull request")?,
        );
        // The job is itself one of the checks, and runs beside the others.
        self.require_ci_passing &= self.ci_preflight_chosen;
        Ok(true)
    }

    /// Values to mask in all output.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }
}

fn clone_source(variables: &Variables) -> anyhow::Result<CloneSource> {
    let protocol = match variables.get(&CLONE_PROTOCOL)?.to_lowercase().as_str() {
        "https" | "http" => CloneSource::Https,
        "ssh" => CloneSource::Ssh,
        other => bail!("`review_clone_protocol` takes https or ssh, not {other:?}"),
    };
    Ok(match variables.get(&CLONE_URL)? {
        // Git runs in the clone, where a relative path would mean something else.
        Some(url) => CloneSource::Url(
            std::fs::canonicalize(&url).map_or(url, |path| path.display().to_string()),
        ),
        None => protocol,
    })
}
