//! What a run is to review.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use playrunner_engine::Recording;
use serde_json::Value;

use crate::review::{BASE, BRANCH, BRANCH_TARGET, COMMIT, REPLAY, REPO_PATH, TYPE};
use crate::value::scalar_text;
use crate::{Caller, FromValue, Variables};

#[derive(Clone, Copy)]
pub enum ReviewType {
    Commit,
    Staged,
    Uncommitted,
    Base,
    Branch,
    PullRequests,
}

impl FromValue for ReviewType {
    const EXPECTED: &'static str = "commit, staged, uncommitted, base, branch or pr";

    fn from_value(value: &Value) -> Option<Self> {
        Some(match scalar_text(value)?.to_lowercase().as_str() {
            "commit" => Self::Commit,
            "staged" => Self::Staged,
            "uncommitted" => Self::Uncommitted,
            "base" => Self::Base,
            "branch" => Self::Branch,
            "pr" => Self::PullRequests,
            _ => return None,
        })
    }
}

pub enum Selection {
    Local {
        repository: PathBuf,
        what: Local,
    },
    /// The pull requests, branches and organisations in the forge settings.
    Remote,
    Replay {
        recording: Arc<Recording>,
        repository: Option<PathBuf>,
    },
}

#[derive(Clone)]
pub enum Local {
    /// One commit, or `BASE..TIP`.
    Commit(String),
    Staged,
    /// The files on disk, against `HEAD` or against where the branch left `base`.
    Uncommitted {
        base: Option<String>,
    },
    Base {
        base: String,
        tip: String,
    },
    Branch(String),
}

/// Whether any variable names something local to review.
pub(crate) fn is_named(variables: &Variables) -> bool {
    [
        TYPE.declared,
        REPO_PATH.declared,
        COMMIT.declared,
        BASE.declared,
        BRANCH_TARGET.declared,
        REPLAY.declared,
    ]
    .iter()
    .any(|variable| variables.contains(variable.name))
}

pub(crate) fn select(
    variables: &Variables,
    forge: &mut playrunner_pulls::Settings,
    path: &dyn Fn(PathBuf) -> PathBuf,
    caller: Caller,
) -> anyhow::Result<Selection> {
    let repository = variables.get(&REPO_PATH)?.map(path);
    if let Some(directory) = variables.get(&REPLAY)? {
        let recording = Recording::open(&path(directory)).map_err(anyhow::Error::msg)?;
        return Ok(Selection::Replay {
            recording: Arc::new(recording),
            repository,
        });
    }
    let (commit, base, branch_target) = (
        variables.get(&COMMIT)?,
        variables.get(&BASE)?,
        variables.get(&BRANCH_TARGET)?,
    );
    let kind = match variables.get(&TYPE)? {
        Some(kind) => kind,
        None if forge.has_targets() => ReviewType::PullRequests,
        None if branch_target.is_some() => ReviewType::Branch,
        None if base.is_some() => ReviewType::Base,
        // A job's directory is its playbook's project, which nobody means to review by default.
        None if caller == Caller::Job && repository.is_none() && commit.is_none() => {
            ReviewType::PullRequests
        }
        None => ReviewType::Commit,
    };
    let tip = commit.unwrap_or_else(|| "HEAD".to_owned());
    let what = match kind {
        ReviewType::Commit => Local::Commit(tip),
        ReviewType::Staged => Local::Staged,
        ReviewType::Uncommitted => Local::Uncommitted { base },
        ReviewType::Base => Local::Base {
            base: base.context("set `review_base` to the branch to compare with")?,
            tip,
        },
        ReviewType::Branch => {
            let target = branch_target.context(
                "set `branch_review_target` to a local path, `org/repo@branch` or a branch's URL",
            )?;
            let directory = match &repository {
                Some(root) if !target.starts_with('~') => root.join(&target),
                _ => path(target.as_str().into()),
            };
            // A branch may share its name with a mere directory, such as `docs`.
            let is_repository = [".git", "HEAD"]
                .iter()
                .any(|it| directory.join(it).exists());
            if is_repository || target.starts_with(['/', '.', '~']) {
                return Ok(Selection::Local {
                    repository: directory,
                    what: Local::Branch(variables.get(&BRANCH)?),
                });
            }
            if target.contains(['@', ':']) || target.contains("/tree/") {
                forge.branches.push(forge.hosts.branch(&target)?);
                return Ok(Selection::Remote);
            }
            Local::Branch(target)
        }
        ReviewType::PullRequests if forge.has_targets() => return Ok(Selection::Remote),
        ReviewType::PullRequests => bail!(
            "nothing to review. Set `review_targets` or `review_orgs`, or `repo_path` for a local commit"
        ),
    };
    Ok(Selection::Local {
        repository: repository.unwrap_or_else(|| path(PathBuf::new())),
        what,
    })
}
