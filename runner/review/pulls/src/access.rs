//! From a name on a forge to commits in the clone cache.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use playrunner_engine::{Identity, Kind, Target};
use playrunner_forge::{Forges, Pull, PullId, Repo};
use playrunner_git::cache::{CachedClone, CloneCache, Remote};
use playrunner_git::{Git, ObjectId, Repository};
use secrecy::ExposeSecret;
use tokio::sync::Semaphore;

use super::{blocking, pull_identity};
use crate::{CloneSource, Settings};

/// A forge updates a pull request's ref and its API a moment apart.
const HEAD_ATTEMPTS: u32 = 7;

/// What each fetched ref points to.
pub(super) type Tips = BTreeMap<String, ObjectId>;

pub struct Access<'a> {
    pub forges: Forges,
    pub(super) settings: &'a Settings,
    cache: CloneCache,
    fetches: Semaphore,
    heeds_override: bool,
}

impl<'a> Access<'a> {
    pub fn new(settings: &'a Settings, git: &Git) -> Self {
        Self {
            forges: Forges::new(
                settings.hosts.clone(),
                settings.network.clone(),
                settings.concurrency,
            ),
            cache: CloneCache::new(
                git.clone(),
                settings.clone_cache.clone(),
                settings.clone_cache_bytes,
            ),
            fetches: Semaphore::new(settings.concurrency),
            heeds_override: true,
            settings,
        }
    }

    /// For another repository than the targets', whose clone URL may have been replaced.
    pub fn without_override(mut self) -> Self {
        self.heeds_override = false;
        self
    }

    pub async fn remote(&self, repo: &Repo) -> anyhow::Result<Remote> {
        let access = self.forges.client(repo)?.git_access().await?;
        Ok(Remote {
            url: self.clone_url(repo),
            headers: access
                .headers
                .iter()
                .map(|header| header.expose_secret().to_owned())
                .collect(),
            scope: access.scope,
            authorities: self.settings.network.one_bundle(),
            timeout: self.settings.fetch_timeout,
        })
    }

    /// A branch's tip. Keep the clone for as long as its repository is used.
    pub async fn branch(
        &self,
        repo: &Repo,
        name: &str,
    ) -> anyhow::Result<(CachedClone<'_>, ObjectId)> {
        let clone = self.open(repo).await?;
        let name = format!("refs/heads/{name}");
        let tip = self
            .fetch(&clone, repo, std::slice::from_ref(&name))
            .await?
            .remove(&name);
        Ok((
            clone,
            tip.with_context(|| format!("{name} was not fetched"))?,
        ))
    }

    /// One pull request, ready to review. Keep the clone for as long as the target is used.
    pub async fn pull(&self, id: &PullId) -> anyhow::Result<(CachedClone<'_>, Pull, Target)> {
        let mut pull = self.forges.client(&id.repo)?.pull(id).await?;
        let clone = self.open(&pull.id.repo).await?;
        let target = self.target(&clone, &Tips::new(), &mut pull).await?;
        Ok((clone, pull, target))
    }

    pub(super) async fn open(&self, repo: &Repo) -> anyhow::Result<CachedClone<'_>> {
        let opened = self.cache.open(&self.clone_url(repo)).await;
        opened.context("cannot use the clone cache, which XDG_CACHE_HOME can move")
    }

    pub(super) async fn fetch(
        &self,
        clone: &CachedClone<'_>,
        repo: &Repo,
        refs: &[String],
    ) -> anyhow::Result<Tips> {
        let _slot = self.fetches.acquire().await?;
        let remote = self.remote(repo).await?;
        let mut fetched = clone.fetch(&remote, refs).await;
        if fetched.is_err() && !remote.headers.is_empty() {
            // Git does not say whether the token has expired. Any API request renews one that has.
            let _ = self.forges.client(repo)?.default_branch(repo).await;
            let renewed = self.remote(repo).await?;
            if renewed.headers != remote.headers {
                fetched = clone.fetch(&renewed, refs).await;
            }
        }
        fetched.with_context(|| format!("cannot fetch {}", repo.url()))
    }

    /// The change in `pull`, fetched now unless `tips` has it. If it has been pushed to since
    /// it was read, `pull` is read again.
    pub(super) async fn target(
        &self,
        clone: &CachedClone<'_>,
        tips: &Tips,
        pull: &mut Pull,
    ) -> anyhow::Result<Target> {
        let mut found = ends(tips, pull);
        for attempt in 0..HEAD_ATTEMPTS {
            if found.is_some() {
                break;
            }
            if attempt > 0 {
                tokio::time::sleep(playrunner_net::backoff(attempt)).await;
                *pull = self.forges.client(&pull.id.repo)?.pull(&pull.id).await?;
            }
            ensure!(
                !pull.head.is_empty(),
                "the forge no longer has this pull request's commits"
            );
            found = self.fetch_ends(clone, pull).await?;
        }
        let Some((base_tip, head)) = found else {
            bail!(
                "the forge says that the head is {}, but {} is another commit",
                pull.head,
                pull.id.head_ref()
            );
        };
        let (repository, pull) = (clone.repository().clone(), pull.clone());
        blocking(move || from_merge_base(&repository, &pull, base_tip, &head)).await
    }

    async fn fetch_ends(
        &self,
        clone: &CachedClone<'_>,
        pull: &Pull,
    ) -> anyhow::Result<Option<(ObjectId, ObjectId)>> {
        let repo = &pull.id.repo;
        match (self.fetch(clone, repo, &refs_of(pull)).await, &pull.base) {
            // After it closes, its base branch may be deleted, and GitLab drops its own ref.
            (Err(_), Some(base)) if !pull.open => {
                let ids = [base.clone(), pull.head.clone()];
                self.fetch(clone, repo, &ids).await?;
                Ok(ObjectId::parse(base).zip(ObjectId::parse(&pull.head)))
            }
            (tips, _) => Ok(ends(&tips?, pull)),
        }
    }

    pub(super) fn trim_cache(&self) {
        self.cache.trim();
    }

    fn clone_url(&self, repo: &Repo) -> String {
        match &self.settings.clone_source {
            CloneSource::Url(url) if self.heeds_override => url.clone(),
            CloneSource::Https | CloneSource::Url(_) => format!("{}.git", repo.url()),
            CloneSource::Ssh => repo.ssh_url(),
        }
    }
}

/// The base branch's ref, then the head's.
pub(super) fn refs_of(pull: &Pull) -> [String; 2] {
    [
        format!("refs/heads/{}", pull.base_branch),
        pull.id.head_ref(),
    ]
}

/// The base branch's tip and the head, if `tips` has the head that the forge reported.
fn ends(tips: &Tips, pull: &Pull) -> Option<(ObjectId, ObjectId)> {
    let [base, head] = refs_of(pull).map(|name| tips.get(&name).cloned());
    base.zip(head.filter(|head| head.as_str() == pull.head))
}

fn from_merge_base(
    repository: &Repository,
    pull: &Pull,
    base_tip: ObjectId,
    head: &ObjectId,
) -> anyhow::Result<Target> {
    // Once merged, the base branch holds the change itself, and with it the change's own rules.
    let before_merge = pull
        .base
        .as_deref()
        .filter(|_| !pull.open)
        .and_then(|id| repository.commit(id).ok());
    let trusted = before_merge.map_or(base_tip, |commit| commit.id);
    let base = repository.merge_base(&trusted, head)?.with_context(|| {
        format!(
            "the pull request shares no history with {}",
            pull.base_branch
        )
    })?;
    let [base, head, trusted] = [&base, head, &trusted].map(|id| repository.tree(id));
    Ok(Target {
        description: format!("{}\n\n{}", pull.title, pull.description),
        trusted_name: format!("branch {}", pull.base_branch),
        ..Target::new(described(pull), Kind::PullRequest, base, head, trusted)
    })
}

pub(super) fn described(pull: &Pull) -> Identity {
    let identity = pull_identity(&pull.id);
    let branch = pull
        .head_branch
        .clone()
        .unwrap_or_else(|| pull.id.head_ref());
    Identity {
        title: playrunner_text::one_line(&pull.title),
        branch: playrunner_text::one_line(&branch),
        ..identity
    }
}
