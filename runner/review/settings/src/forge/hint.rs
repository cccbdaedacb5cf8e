//! A target that is not a pull request is usually meant for one of the flags.

use std::path::Path;

use anyhow::{Context, anyhow};
use playrunner_forge::{Hosts, PullId};
use playrunner_git::Git;
use playrunner_process::Environment;

/// The pull request that `name` names, or an error that says which flag takes such a name.
pub fn pull(hosts: &Hosts, name: &str) -> anyhow::Result<PullId> {
    hosts.pull(name).map_err(|error| match hint(hosts, name) {
        Some(hint) => anyhow!("{error}. {hint}"),
        None => error.into(),
    })
}

/// The pull request `number` of the repository that the checkout at `cwd` was cloned from.
pub fn in_checkout(
    hosts: &Hosts,
    number: u64,
    environment: &Environment,
    cwd: &Path,
) -> anyhow::Result<PullId> {
    let repo = || {
        let home = Git::new(environment.iter()).open(cwd)?.home()?;
        let home = home.context("the checkout has no remote `upstream` or `origin` on a server")?;
        anyhow::Ok(hosts.of_remote(&home.host, &home.path)?)
    };
    let repo = repo().with_context(|| {
        format!("cannot tell whose pull request {number} is. Give its URL, or `org/repo#{number}`")
    })?;
    Ok(PullId { repo, number })
}

fn hint(hosts: &Hosts, name: &str) -> Option<&'static str> {
    let is_url = name.contains(':');
    let is_hash = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some(if Path::new(name).is_file() {
        "A review takes changes, not files: stage this one and use --staged, or use --branch . for the whole tree"
    } else if Path::new(name).is_dir()
        || name.starts_with(['/', '~'])
        || name.starts_with("./")
        || name.starts_with("../")
    {
        "For a local repository, use --repo PATH for its last commit, or --branch PATH for its whole tree"
    } else if hosts.branch(name).is_ok() {
        "For a remote branch, use --branch"
    } else if hosts.issue(name).is_ok() {
        "For a bug report, use `playrunner fix --issue`"
    } else if is_url {
        hosts.organisation(name).ok()?;
        "For every open pull request of an organisation, use --org"
    } else if is_hash
        || name.starts_with("HEAD")
        || name.contains("..")
        || name.contains(['~', '^'])
    {
        "For a commit or a range, use --sha"
    } else if name.contains(['#', '!']) || name.parse::<u64>().is_ok() {
        return None;
    } else {
        "For a local branch, use --base BRANCH for what the current one adds to it, or --branch BRANCH for its whole tree"
    })
}
