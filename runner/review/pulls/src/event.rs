//! Bringing up to date the pull request that an event names. Every fact is read from the forge.

use anyhow::{Context, ensure};
use futures::FutureExt;
use playrunner_engine::{PostStatus, Progress, Report};
use playrunner_forge::{Cause, Forge, Outcome, Pull, PullId, Result, Status};

use super::pull::Pending;
use super::status::OpenHeads;
use super::{Batch, Occasion, STATUS_NAME, marker, post, pull_identity};

impl Batch<'_> {
    pub(super) async fn meet(&self, occasion: &Occasion) {
        let idle = match occasion {
            Occasion::Idle(why) => Some(*why),
            Occasion::Pull {
                id,
                cause,
                is_vouched,
            } => (self.update(id, cause, *is_vouched).await).unwrap_or_else(|error| {
                self.fail(pull_identity(id), error);
                None
            }),
        };
        if let Some(why) = idle {
            let note = format!("the event needs nothing, since {why}");
            self.observer.notify("", Progress::Note(note));
        }
    }

    /// Returns the reason, if there is nothing to do.
    async fn update(
        &self,
        id: &PullId,
        cause: &Cause,
        is_vouched: bool,
    ) -> anyhow::Result<Option<&'static str>> {
        let filter = &self.settings.filter;
        if !filter.sweeps_repo(&id.repo) {
            return Ok(Some("its repository is left out by a filter or a shard"));
        }
        let forge = self.access.forges.client(&id.repo)?;
        if let Cause::Remark { sender, text } = cause
            && (marker::is_marked(text)
                || sender.ends_with("[bot]")
                || (forge.identity().await?)
                    .is_some_and(|me| me.login.eq_ignore_ascii_case(sender)))
        {
            return Ok(Some("its comment is our own, or another bot's"));
        }
        ensure!(
            is_vouched || !forge.is_foreign(&id.repo).await?,
            "the event names a public repository that this token cannot write to, so it may be forged"
        );
        let pull = forge.pull(id).await?;
        if !pull.open {
            return Ok(Some("its pull request is closed"));
        }
        match cause {
            Cause::Change if !filter.sweeps_pull(&pull) => {
                return Ok(Some(
                    "its pull request is left out by a filter, or is our own draft",
                ));
            }
            Cause::Queue { branch } => self.answer_queue(&*forge, pull, branch).await?,
            _ => {
                self.review_pulls(&*forge, vec![pull], OpenHeads::default())
                    .boxed()
                    .await
            }
        }
        Ok(None)
    }

    /// Whether this run may pay for a review. Anyone can cause a comment's event, again and again,
    /// so that one may only if it comes from someone with write access.
    pub(super) async fn may_review(&self, forge: &dyn Forge, pending: &Pending) -> Result<bool> {
        let Some(Occasion::Pull {
            cause: Cause::Remark { sender, .. },
            ..
        }) = &self.settings.occasion
        else {
            return Ok(true);
        };
        let mut authors = pending
            .history
            .in_order()
            .into_iter()
            .map(|it| &it.0.author);
        match authors.rfind(|user| user.login.eq_ignore_ascii_case(sender)) {
            Some(user) if !user.is_bot() && self.settings.filter.sweeps_pull(&pending.pull) => {
                forge.can_push(&pending.pull.id.repo, user).await
            }
            _ => Ok(false),
        }
    }

    /// Gives the queue's commit the outcome of the pull request's own review.
    async fn answer_queue(
        &self,
        forge: &dyn Forge,
        pull: Pull,
        branch: &str,
    ) -> anyhow::Result<()> {
        ensure!(
            Cause::queue_entry(branch) == Some((&pull.base_branch, pull.id.number)),
            "the event's merge queue is not that of {}",
            pull.base_branch
        );
        let (_clone, tip) = self.access.branch(&pull.id.repo, branch).await?;
        let open = forge.open_pulls(&pull.id.repo).await?;
        ensure!(
            !open.iter().flatten().any(|it| it.head == tip.as_str()),
            "the merge queue's branch is at the head of a pull request, which has its own status"
        );

        let mut reviewed = None;
        let mut keep = |report: Report| reviewed = Some(report);
        let alone = Batch::new(self.access, self.reviewer, self.observer, &mut keep);
        alone
            .review_pulls(forge, vec![pull.clone()], OpenHeads::default())
            .boxed()
            .await;
        self.adopt_errands(alone);
        let report = reviewed.context("the pull request was not reviewed")?;

        let (tally, description) = post::standing(&report.summary, &[], report.advisory);
        let is_stale = (report.posting.as_ref()).is_some_and(|it| it.status == PostStatus::Stale);
        let status = Status {
            outcome: match tally.outcome {
                _ if report.advisory => Outcome::Success,
                _ if is_stale => Outcome::Error,
                own => own,
            },
            description,
            url: pull.id.pull_url(),
        };
        self.finish(report);
        let queued = Pull {
            head: tip.to_string(),
            ..pull
        };
        if self.settings.post
            && forge
                .status(&queued.id, &queued.head, STATUS_NAME)
                .await?
                .as_ref()
                != Some(&status)
        {
            forge.set_status(&queued, STATUS_NAME, &status).await?;
        }
        Ok(())
    }
}
