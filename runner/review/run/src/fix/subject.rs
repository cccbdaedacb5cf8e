//! What is to be fixed, fetched, and where a pull request for it would go.

use anyhow::{Context, bail, ensure};
use playrunner_engine::{Identity, Kind, Target};
use playrunner_fix::Problem;
use playrunner_forge::{Branch, Pull, PullId, Repo};
use playrunner_git::cache::CachedClone;

use playrunner_pulls::{self as pulls, Access};
use playrunner_settings::Selection;
use playrunner_settings::fix::Fix;

use crate::prepared::Prepared;

pub enum Subject<'a> {
    Local,
    Pull(&'a PullId),
    Branch(&'a Branch),
    Issue(&'a PullId),
}

pub struct Fetched<'a> {
    pub target: Target,
    pub source: Source,
    /// Where a draft would go, or why there is no such place.
    pub destination: Result<Destination, &'static str>,
    _clone: Option<CachedClone<'a>>,
}

/// What says which defects there are.
pub enum Source {
    Review,
    /// A review, less what maintainers have dismissed on this pull request.
    Pull(Box<Pull>),
    Report(Problem),
}

pub struct Destination {
    pub repo: Repo,
    pub branch: String,
    /// What the draft fixes, in words that come from no model and no stranger.
    pub about: String,
}

impl<'a> Subject<'a> {
    pub fn all(prepared: &'a Prepared, fix: &'a Fix) -> anyhow::Result<Vec<Self>> {
        let forge = &prepared.settings.forge;
        if let Some(issue) = &fix.issue {
            ensure!(
                !forge.has_targets(),
                "give either a bug report or pull requests to fix"
            );
            return Ok(vec![Self::Issue(issue)]);
        }
        ensure!(
            forge.organisations.is_empty(),
            "`fix` does not sweep an organisation. Name the pull requests"
        );
        Ok(match prepared.settings.selection {
            Selection::Local { .. } => vec![Self::Local],
            Selection::Replay { .. } => bail!("`fix` needs a model, so it cannot replay"),
            Selection::Remote => (forge.pulls.iter().map(Self::Pull))
                .chain(forge.branches.iter().map(Self::Branch))
                .collect(),
        })
    }

    pub async fn fetch<'c>(
        &self,
        prepared: &Prepared,
        access: &'c Access<'_>,
    ) -> anyhow::Result<Fetched<'c>> {
        match self {
            Self::Local => Ok(Fetched {
                target: prepared.local_target()?,
                source: Source::Review,
                destination: Err("--post needs a pull request, a branch on a forge, or --issue"),
                _clone: None,
            }),
            Self::Pull(id) => {
                let fetched = access.pull(id).await;
                let (clone, pull, target) = fetched.with_context(|| id.pull_url())?;
                let destination = match pull.head_branch.clone() {
                    // Pushing it would run a stranger's code in CI, with this repository's secrets.
                    None => Err("--post does not push code from a fork"),
                    Some(_) if !pull.open => Err("--post needs a pull request that is open"),
                    Some(branch) => Ok(Destination {
                        repo: pull.id.repo.clone(),
                        branch,
                        about: format!("findings in pull request {}", pull.id.number),
                    }),
                };
                Ok(Fetched {
                    target,
                    source: Source::Pull(pull.into()),
                    destination,
                    _clone: Some(clone),
                })
            }
            Self::Branch(Branch { repo, name }) => {
                let identity = pulls::identity(repo, name);
                whole_branch(access, repo, name, identity, format!("findings in {name}")).await
            }
            Self::Issue(id) => {
                let (repo, number) = (&id.repo, id.number);
                let forge = access.forges.client(repo)?;
                let issue = forge.issue(id).await?;
                let branch = forge.default_branch(repo).await?;
                let identity = pulls::identity(repo, &number.to_string());
                let about = format!("the bug in issue {number}");
                Ok(Fetched {
                    source: Source::Report(Problem::of_issue(&issue.title, &issue.description)),
                    ..whole_branch(access, repo, &branch, identity, about).await?
                })
            }
        }
    }
}

async fn whole_branch<'c>(
    access: &'c Access<'_>,
    repo: &Repo,
    name: &str,
    identity: Identity,
    about: String,
) -> anyhow::Result<Fetched<'c>> {
    let (clone, tip) = access.branch(repo, name).await?;
    let (empty, tree) = (
        clone.repository().empty_tree(),
        clone.repository().tree(&tip),
    );
    let branch = name.to_owned();
    let identity = Identity {
        branch: branch.clone(),
        ..identity
    };
    Ok(Fetched {
        target: Target::new(identity, Kind::RemoteBranch, empty, tree.clone(), tree),
        source: Source::Review,
        destination: Ok(Destination {
            repo: repo.clone(),
            branch,
            about,
        }),
        _clone: Some(clone),
    })
}
