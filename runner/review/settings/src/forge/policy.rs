//! Where an organisation's policy is.

use std::path::PathBuf;

use anyhow::Context;
use playrunner_forge::{Hosts, Repo};

pub enum PolicySource {
    /// A file, or a directory with a `.playrunner.yml`.
    Path(PathBuf),
    /// On its default branch, unless another is named.
    Repository(Repo, Option<String>),
}

/// Only the spelling decides, so that no file in a checkout can stand in for a repository.
pub(crate) fn source(
    name: &str,
    hosts: &Hosts,
    path: &dyn Fn(PathBuf) -> PathBuf,
) -> anyhow::Result<PolicySource> {
    let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
    if !name.contains("://")
        && (is_yaml || name.starts_with(['/', '.', '~']) || !name.contains('/'))
    {
        return Ok(PolicySource::Path(path(name.into())));
    }
    Ok(match hosts.branch(name) {
        Ok(branch) => PolicySource::Repository(branch.repo, Some(branch.name)),
        Err(_) => {
            PolicySource::Repository(hosts.repository(name).context("`review_policy`")?, None)
        }
    })
}
