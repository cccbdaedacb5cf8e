//! What to review on a forge, how to reach it, and whether to post.

pub(crate) mod event;
mod hint;
mod hosts;
pub(crate) mod policy;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use globset::{GlobBuilder, GlobSet};
use playrunner_forge::seal;
use playrunner_process::Environment;
pub use playrunner_pulls::Shard;
use playrunner_pulls::{CloneSource, Filter, Settings, Verb};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::{Var, Variables};
pub use policy::PolicySource;

super::variables! {
    /// Pull requests to review: URLs, `org/repo#N`, `group/repo!N`, `gitea:org/repo/N`, or a number in the checkout's own repository.
    TARGETS: Vec<String> = "review_targets";
    /// The same, one on each line, for a survey. Read when `review_targets` is empty.
    TARGETS_RAW: Vec<String> = "review_targets_raw";
    /// Organisations or groups, by URL, whose open pull requests are all reviewed.
    ORGS: Vec<String> = "review_orgs";
    /// A file with a forge's webhook payload, whose pull request is [brought up to date](events.md). Also `--event`.
    EVENT: Option<PathBuf> = "review_event";
    /// The same, as AWX and AAP give it to a job. Read when nothing else is named. It is never a template.
    WEBHOOK_PAYLOAD: Option<Map<String, Value>> = "awx_webhook_payload";
    /// The commands that people may give in comments. `ask` covers replies too. `dismiss` always counts.
    COMMANDS: Vec<String> = "review_commands", default "review, ask, dismiss, fix, remember";
    /// How many commands and replies on one pull request may spend money.
    MAX_REQUESTS: usize = "review_max_requests", default "20";
    /// A file or a repository whose `.playrunner.yml` [every target inherits](policy.md).
    POLICY: Option<String> = "review_policy", env "PLAYRUNNER_POLICY";
    /// `I/N` reviews the repositories in part I of N. I may count from 0 or from 1.
    SHARD: Vec<String> = "review_shard";
    /// In a workflow's job, review nothing, and [join the results](aap.md#the-sweep) of the slices before it.
    FOLD: bool = "review_fold", default "false";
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

/// Adds the credentials that it finds to `secrets`.
pub(crate) fn resolve(
    variables: &Variables,
    environment: &Environment,
    cwd: &Path,
    secrets: &mut Vec<String>,
) -> anyhow::Result<Settings> {
    let hosts::Configured {
        hosts,
        secrets: tokens,
        lasting_secret,
    } = hosts::configured(environment)?;
    secrets.extend(tokens);
    let mut names = variables.get(&TARGETS)?;
    if names.is_empty() {
        names = variables.get(&TARGETS_RAW)?;
    }
    let pulls = names
        .iter()
        .map(|name| match name.trim_start_matches(['#', '!']).parse() {
            Ok(number @ 1..) => hint::in_checkout(&hosts, number, environment, cwd),
            _ => hint::pull(&hosts, name),
        })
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
    let clone_source = clone_source(variables)?;
    if let CloneSource::Url(url) = &clone_source {
        secrets.extend(
            url::Url::parse(url)
                .ok()
                .and_then(|url| url.password().map(str::to_owned)),
        );
    }
    let verb = |name: &String| {
        Verb::named(name).with_context(|| {
            format!("`review_commands` takes review, ask, dismiss, fix and remember, not {name:?}")
        })
    };
    let settings = Settings {
        hosts,
        network: playrunner_net::Network::of(environment),
        pulls,
        organisations,
        branches: Vec::new(),
        occasion: None,
        verbs: variables
            .get(&COMMANDS)?
            .iter()
            .map(verb)
            .collect::<Result<_, _>>()?,
        max_requests: variables.get(&MAX_REQUESTS)?,
        filter: filter(variables)?,
        max_files: variables.get(&MAX_FILES)?,
        max_lines: variables.get(&MAX_LINES)?,
        post: variables.get(&POST)?,
        require_ci_passing: variables.get(&REQUIRE_CI_PASSING)?.unwrap_or(true),
        state_key: chosen_key
            .or(lasting_secret)
            .map(|secret| seal::Key::derive(&secret)),
        clone_source,

        clone_cache: environment.cache_home().join("playrunner/clones-v1"),
        clone_cache_bytes: variables.get(&CLONE_CACHE_MB)? << 20,
        fetch_timeout: variables.get(&FETCH_TIMEOUT)?,
        concurrency,
        reviews_at_once: variables.get(&super::model::CONCURRENCY)? as usize * 5 / 4 + 1,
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

/// Whether a job is to join the results of a sweep's slices, and review nothing itself.
pub fn is_a_fold(variables: &Variables) -> anyhow::Result<bool> {
    variables.get(&FOLD)
}

/// The shards that a job was given. Those that cannot be read fail its review, which says why.
pub fn shards(variables: &Variables, environment: &Environment) -> Vec<Shard> {
    let layered = variables.clone().layered(environment);
    let given = layered.as_ref().unwrap_or(variables).get(&SHARD);
    given
        .iter()
        .flatten()
        .filter_map(|text| Shard::parse(text))
        .collect()
}

fn filter(variables: &Variables) -> anyhow::Result<Filter> {
    let shard = |text: &String| {
        Shard::parse(text).with_context(|| {
            format!("a shard is written I/N, with I no greater than N, as in 2/4; not {text:?}")
        })
    };
    Ok(Filter {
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

fn globs(variables: &Variables, variable: &Var<Vec<String>>) -> anyhow::Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in variables.get(variable)? {
        let glob = GlobBuilder::new(&pattern).case_insensitive(true).build();
        set.add(glob.with_context(|| format!("in `{}`", variable.declared.name))?);
    }
    Ok(set.build()?)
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
