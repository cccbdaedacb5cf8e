//! Reviews of what lives on a forge: pull requests, whole organisations and remote branches.
//!
//! Work goes repository by repository, so that each is fetched once. Every target ends in a
//! report of its own, whatever happens to the others.

mod access;
mod claims;
mod event;
mod filter;
mod history;
mod issue;
mod marker;
mod post;
mod pull;
mod reuse;
mod settings;
mod state;
mod status;
mod sweep;
mod talk;
mod tally;

use std::sync::{Mutex, PoisonError};

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use playrunner_engine::{Identity, Kind, Observer, Progress, Report, Reviewer, Stage, Target};
use playrunner_forge::{Branch, Pause, Pull, PullId, Repo};
use playrunner_git::Git;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use access::Access;
pub use filter::{Filter, Shard};
pub use post::link;
pub use settings::{CloneSource, Occasion, Settings};
use status::OpenHeads;
pub use talk::{Errand, Task, Verb, note};

/// The name of our commit status.
const STATUS_NAME: &str = "playrunner";

/// Hands each target's report to `done` as soon as it is ready. Returns the commands that are
/// left for the caller to carry out.
pub async fn review_all(
    settings: &Settings,
    reviewer: &Reviewer,
    git: &Git,
    observer: &dyn Observer,
    done: &mut (dyn FnMut(Report) + Send),
) -> Vec<Errand> {
    let access = Access::new(settings, git);
    let batch = Batch::new(&access, reviewer, observer, done);
    if settings.post && settings.state_key.is_none() {
        let advice = "no long-lived credential can sign the summary comment, so every run reviews from the start. Set review_state_key";
        observer.notify("", Progress::Note(advice.into()));
    }
    let mut pauses = batch.access.forges.pauses();
    let mut work = batch.review_everything().boxed();
    loop {
        tokio::select! {
            () = &mut work => break,
            Ok(Pause { host, wait }) = pauses.recv() => {
                let note = format!("{host} is limiting requests, so they wait {} s", wait.as_secs().max(1));
                observer.notify("", Progress::Note(note));
            }
        }
    }
    batch.access.trim_cache();
    batch.take_errands()
}

/// The review of one fetched pull request, with what its comments hold: an earlier review to
/// reuse, and dismissals. Nothing is posted.
pub async fn review_one(
    access: &Access<'_>,
    reviewer: &Reviewer,
    observer: &dyn Observer,
    pull: Pull,
    target: &Target,
) -> anyhow::Result<Report> {
    let mut unused = drop;
    let batch = Batch::new(access, reviewer, observer, &mut unused);
    let forge = access.forges.client(&pull.id.repo)?;
    let mut pending = batch.recall(&*forge, pull, OpenHeads::default()).await?;
    let open = batch.open_findings(&*forge, &pending, target).await?;
    batch.report_of(&*forge, &mut pending, open, target).await
}

/// What the targets of one run share.
struct Batch<'a> {
    access: &'a Access<'a>,
    settings: &'a Settings,
    reviewer: &'a Reviewer,
    observer: &'a dyn Observer,
    reviews: Semaphore,
    errands: Mutex<Vec<Errand>>,
    done: Mutex<&'a mut (dyn FnMut(Report) + Send)>,
}

impl<'a> Batch<'a> {
    fn new(
        access: &'a Access<'a>,
        reviewer: &'a Reviewer,
        observer: &'a dyn Observer,
        done: &'a mut (dyn FnMut(Report) + Send),
    ) -> Self {
        Self {
            access,
            settings: access.settings,
            reviewer,
            observer,
            reviews: Semaphore::new(access.settings.reviews_at_once),
            errands: Mutex::default(),
            done: Mutex::new(done),
        }
    }

    fn take_errands(&self) -> Vec<Errand> {
        std::mem::take(&mut self.errands.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn adopt_errands(&self, other: Batch) {
        (self.errands.lock().unwrap_or_else(PoisonError::into_inner)).extend(other.take_errands());
    }

    async fn review_everything(&self) {
        if let Some(occasion) = &self.settings.occasion {
            return self.meet(occasion).boxed().await;
        }
        let repositories = self.gather().await;
        let branches = self
            .settings
            .branches
            .iter()
            .filter(|branch| self.settings.filter.in_shard(&branch.repo));
        join_all(
            branches
                .map(|branch| self.review_branch(branch))
                .collect::<Vec<_>>(),
        )
        .await;
        // More repositories than reviews are under way, so that the model never waits for a fetch.
        stream::iter(repositories)
            .for_each_concurrent(
                self.settings.reviews_at_once + self.settings.concurrency,
                |wanted| self.review_repository(wanted).boxed(),
            )
            .await;
    }

    fn finish(&self, report: Report) {
        (self.done.lock().unwrap_or_else(PoisonError::into_inner))(report);
    }

    fn fail(&self, identity: Identity, error: impl Into<anyhow::Error>) {
        self.finish(Report::failed(identity, self.describe(&error.into())));
    }

    fn describe(&self, error: &anyhow::Error) -> String {
        self.masked(&format!("{error:#}"))
    }

    fn masked(&self, text: &str) -> String {
        playrunner_text::visible(&self.reviewer.masker().mask(text)).into_owned()
    }

    /// Waits for a review slot. Fails if the run has stopped, as after a spent budget or refused
    /// key.
    async fn turn(&self) -> anyhow::Result<SemaphorePermit<'_>> {
        let permit = self.reviews.acquire().await?;
        self.check_not_stopped()?;
        Ok(permit)
    }

    fn check_not_stopped(&self) -> anyhow::Result<()> {
        self.reviewer
            .stopped()
            .map_or(Ok(()), |why| Err(anyhow::anyhow!("not started: {why}")))
    }

    async fn review_branch(&self, Branch { repo, name }: &Branch) {
        let identity = Identity {
            branch: name.clone(),
            ..identity(repo, name)
        };
        let reviewed = async {
            self.observer
                .notify(&identity.label, Progress::Started(Stage::Fetch));
            let (clone, head) = self.access.branch(repo, name).await?;
            self.observer.notify(
                &identity.label,
                Progress::Finished(Stage::Fetch, head.short().to_owned()),
            );
            let (empty, tree) = (
                clone.repository().empty_tree(),
                clone.repository().tree(&head),
            );
            let target = Target::new(
                identity.clone(),
                Kind::RemoteBranch,
                empty,
                tree.clone(),
                tree,
            );
            let _turn = self.turn().await?;
            anyhow::Ok(self.reviewer.review(target, self.observer).await)
        };
        match reviewed.await {
            Ok(report) => self.finish(report),
            Err(error) => self.fail(identity, error),
        }
    }
}

/// The names of a pull request or a branch of `repo`, as plaibook forms them.
pub fn identity(repo: &Repo, name: &str) -> Identity {
    let project = repo.path();
    Identity {
        label: format!("{project}#{name}"),
        project: project.to_owned(),
        branch_key: format!("{}-{project}-{name}", repo.site.kind.name).replace('/', "-"),
        url: repo.url(),
        ..Identity::default()
    }
}

fn pull_identity(id: &PullId) -> Identity {
    Identity {
        url: id.pull_url(),
        ..identity(&id.repo, &id.number.to_string())
    }
}

/// Runs git reads off the thread that drives every other target.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
