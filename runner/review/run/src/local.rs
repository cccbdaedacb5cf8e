//! Targets in a local repository.

use anyhow::{Context, bail, ensure};
use playrunner_engine::{Identity, Kind, Target};
use playrunner_git::{Commit, Error, Repository, Tree};
use playrunner_text::one_line;

use playrunner_settings::Local;

const MAX_MESSAGES: usize = 20;
const MAX_LISTED_PATHS: usize = 5;

pub fn target(repository: &Repository, what: &Local) -> anyhow::Result<Target> {
    let target = revisions(repository, what)?;
    if matches!(what, Local::Uncommitted { .. }) {
        return Ok(target);
    }
    Ok(Target {
        uncommitted: uncommitted(repository, &target),
        ..target
    })
}

/// A warning about uncommitted changes, which the user may assume were reviewed too.
fn uncommitted(repository: &Repository, target: &Target) -> Option<String> {
    let of_index = target.kind == Kind::Staged;
    if !of_index && repository.commit("HEAD").ok()?.id != *target.head.id() {
        return None;
    }
    let changes = match repository.uncommitted() {
        Ok(changes) => changes,
        Err(error) => {
            let cause = one_line(&error.to_string());
            return Some(format!(
                "Any uncommitted changes were not reviewed, and cannot be listed: {cause}"
            ));
        }
    };
    let mut paths = changes
        .iter()
        .filter(|change| !(of_index && change.is_staged))
        .map(|change| one_line(&change.path));
    let listed = paths
        .by_ref()
        .take(MAX_LISTED_PATHS)
        .collect::<Vec<_>>()
        .join(", ");
    let more = match paths.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let advice = if of_index {
        "Stage them to have them reviewed"
    } else {
        "Commit them, or review them with --uncommitted"
    };
    (!listed.is_empty())
        .then(|| format!("The uncommitted changes in {listed}{more} were not reviewed. {advice}."))
}

fn revisions(repository: &Repository, what: &Local) -> anyhow::Result<Target> {
    let checked_out = repository.branch()?.unwrap_or_else(|| "HEAD".to_owned());
    let project = repository.name();
    let on_branch = |name: &str| Identity {
        label: format!("{project}#{name}"),
        project: project.clone(),
        branch_key: checked_out.clone(),
        branch: checked_out.clone(),
        ..Identity::default()
    };
    let tree = |commit: &Commit| repository.tree(&commit.id);
    let since = |kind, base: Tree, tip: &Commit, trusted: Tree| -> anyhow::Result<Target> {
        let description = repository
            .messages(base.id(), &tip.id, MAX_MESSAGES)?
            .join("\n\n");
        Ok(Target {
            description,
            ..Target::new(on_branch(tip.id.short()), kind, base, tree(tip), trusted)
        })
    };

    match what {
        Local::Commit(revision) if revision.contains("...") => {
            bail!("`{revision}` has three dots. Use BASE..TIP, or --base for what a branch adds")
        }
        Local::Commit(revision) => match revision.split_once("..") {
            Some((base, tip)) => {
                let end =
                    |name: &str| commit(repository, if name.is_empty() { "HEAD" } else { name });
                let (base, tip) = (end(base)?, end(tip)?);
                ensure!(
                    repository.is_ancestor(&base.id, &tip.id)?,
                    "in `{revision}`, the base is not an ancestor of the tip. Use --base for what a branch adds"
                );
                since(Kind::Range, tree(&base), &tip, tree(&base))
            }
            None => {
                let tip = commit(repository, revision)?;
                let base = match tip.parents.first() {
                    Some(parent) => tree(&repository.commit(parent.as_str())?),
                    None => repository.empty_tree(),
                };
                let target = Target::new(
                    on_branch(tip.id.short()),
                    Kind::Commit,
                    base.clone(),
                    tree(&tip),
                    base,
                );
                Ok(Target {
                    description: tip.message,
                    ..target
                })
            }
        },
        Local::Uncommitted { base: Some(base) } => {
            let (base, tip) = (base.clone(), "HEAD".to_owned());
            let committed = revisions(repository, &Local::Base { base, tip })?;
            Ok(Target {
                identity: on_branch("uncommitted"),
                kind: Kind::Staged,
                head: repository.working_tree()?,
                ..committed
            })
        }
        Local::Staged | Local::Uncommitted { base: None } => {
            let (name, head) = match what {
                Local::Staged => ("staged", repository.staged()?),
                _ => ("uncommitted", repository.working_tree()?),
            };
            let base = match repository.commit("HEAD") {
                Err(Error::UnknownRevision(_)) => repository.empty_tree(),
                head => tree(&head?),
            };
            Ok(Target::new(
                on_branch(name),
                Kind::Staged,
                base.clone(),
                head,
                base,
            ))
        }
        Local::Base { base, tip } => {
            let (onto, tip) = (commit(repository, base)?, commit(repository, tip)?);
            let fork = repository
                .merge_base(&onto.id, &tip.id)?
                .with_context(|| format!("this branch and `{base}` have no history in common"))?;
            since(Kind::Base, repository.tree(&fork), &tip, tree(&onto))
        }
        Local::Branch(name) => {
            let tip = commit(repository, name)?;
            let branch = if name == "HEAD" { &checked_out } else { name };
            let identity = Identity {
                label: format!("local/{project}#{branch}"),
                project: format!("local/{project}"),
                branch_key: format!("local-{project}-{branch}"),
                branch: branch.clone(),
                ..Identity::default()
            };
            Ok(Target::new(
                identity,
                Kind::Branch,
                repository.empty_tree(),
                tree(&tip),
                tree(&tip),
            ))
        }
    }
}

fn commit(repository: &Repository, revision: &str) -> anyhow::Result<Commit> {
    match repository.commit(revision) {
        Err(Error::UnknownRevision(_)) if revision == "HEAD" => {
            bail!("this branch has no commits yet. Use --staged to review what is staged")
        }
        found => Ok(found?),
    }
}
