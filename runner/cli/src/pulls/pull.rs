//! One pull request: whether it needs a review at all, and if so the review and its posting.

use std::collections::BTreeSet;

use playrunner_forge::{Forge, Pull, if_visible};
use playrunner_git::cache::CachedClone;
use playrunner_review::{
    Check, Earlier, PostStatus, Posting, Progress, Report, Skipped, Stage, Target,
};

use super::access::{Tips, described};
use super::history::History;
use super::state::State;
use super::{Batch, STATUS_NAME, blocking};

/// A pull request whose code is needed, with what its comments said.
pub(super) struct Pending {
    pub pull: Pull,
    state: Option<State>,
    dismissed: BTreeSet<String>,
    remarks: Vec<String>,
}

enum Plan {
    Settled(Box<Report>),
    Fetch(Box<Pending>),
}

impl Batch<'_> {
    /// Settles what can be settled without code or a model.
    pub(super) async fn plan(&self, forge: &dyn Forge, mut pull: Pull) -> Option<Pending> {
        pull.title = self.masked(&pull.title);
        let identity = described(&pull);
        match self.choose(forge, pull).await {
            Ok(Plan::Fetch(pending)) => return Some(*pending),
            Ok(Plan::Settled(report)) => self.finish(*report),
            Err(error) => self.fail(identity, error),
        }
        None
    }

    pub(super) async fn recall(
        &self,
        forge: &dyn Forge,
        pull: Pull,
    ) -> anyhow::Result<(Pending, History)> {
        // A token that may read only the code still allows a review.
        let history =
            if_visible(History::read(forge, &pull.id, self.settings.state_key.as_ref()).await)?
                .unwrap_or_default();
        let pending = Pending {
            dismissed: history.dismissed(forge, &pull).await?,
            remarks: history.remarks(),
            state: history.state.clone(),
            pull,
        };
        Ok((pending, history))
    }

    async fn choose(&self, forge: &dyn Forge, pull: Pull) -> anyhow::Result<Plan> {
        let (pending, history) = self.recall(forge, pull).await?;
        // Only git can say whether a base that has moved leaves the change as it was.
        let base = &pending.pull.base;
        let same_base = |state: &State| {
            base.as_ref().is_none_or(|id| *id == state.merge_base) || *base == state.base
        };
        if let Some(mut report) = self.restore(&pending, same_base) {
            if !self.settings.post {
                return Ok(Plan::Settled(report.into()));
            }
            if let Some(summary) = history.summary_if_current(&pending.dismissed) {
                report.posting = Some(Posting {
                    status: PostStatus::Unchanged,
                    url: summary.url.clone(),
                    error: String::new(),
                });
                return Ok(Plan::Settled(report.into()));
            }
        } else if self.reviewed_head(&pending).is_some() {
            // Its review most likely holds, whatever CI or the budget say by now.
        } else if let Some(skipped) = self.preflight(forge, &pending.pull).await? {
            return Ok(Plan::Settled(
                Report::skipped(described(&pending.pull), skipped).into(),
            ));
        } else {
            self.check_not_stopped()?;
        }
        Ok(Plan::Fetch(pending.into()))
    }

    /// The earlier review's state, if these settings would have given the same review.
    fn reusable<'a>(&self, pending: &'a Pending) -> Option<&'a State> {
        pending.state.as_ref().filter(|state| {
            self.reviewer.use_cache
                && state.complete
                && state.base_branch == pending.pull.base_branch
                && state.settings == self.reviewer.settings_digest()
        })
    }

    fn reviewed_head<'a>(&self, pending: &'a Pending) -> Option<&'a State> {
        self.reusable(pending)
            .filter(|state| state.head == pending.pull.head)
    }

    fn restore(&self, pending: &Pending, same_base: impl Fn(&State) -> bool) -> Option<Report> {
        let state = self.reviewed_head(pending).filter(|it| same_base(it))?;
        let mut report = state.report(described(&pending.pull), &pending.dismissed)?;
        // The review is safe in its comment, so a disk that cannot take a copy loses nothing.
        let unkept = self.reviewer.store.keep(&mut report).err();
        report.summary.notes.extend(unkept);
        Some(report)
    }

    async fn preflight(&self, forge: &dyn Forge, pull: &Pull) -> anyhow::Result<Option<Skipped>> {
        if !self.settings.require_ci_passing || pull.head.is_empty() {
            return Ok(None);
        }
        let failed = forge.failed_checks(pull, STATUS_NAME).await?;
        let failing_checks: Vec<_> = failed
            .iter()
            .map(|check| Check {
                name: self.masked(&check.name),
                url: self.masked(&check.url),
            })
            .collect();
        let names: Vec<_> = failing_checks
            .iter()
            .map(|check| check.name.as_str())
            .collect();
        Ok((!names.is_empty()).then_some(Skipped {
            reason: format!("CI has failed: {}", names.join(", ")),
            hint: "Fix the checks, or pass -e review_require_ci_passing=false".into(),
            failing_checks,
            ci_preflight_failed: true,
        }))
    }

    pub(super) async fn review_pull(
        &self,
        forge: &dyn Forge,
        clone: &CachedClone<'_>,
        tips: &Tips,
        mut pending: Pending,
    ) {
        let identity = described(&pending.pull);
        let reviewed = async {
            let mut target = self.access.target(clone, tips, &mut pending.pull).await?;
            target.identity = identity.clone();
            let range = format!("{}..{}", target.base.id().short(), target.head.id().short());
            self.observer
                .notify(&identity.label, Progress::Finished(Stage::Fetch, range));
            let mut report = self.report_of(&mut pending, &target).await?;
            if self.settings.post {
                // Runs that share this cache post in turn, so each sees the other's comments.
                // One that cannot take the lock still posts.
                let _alone = clone
                    .hold(&format!("post-{}", pending.pull.id.number))
                    .await;
                target.dismissed = pending.dismissed;
                report.posting = Some(self.post(forge, &pending.pull, &target, &report).await);
            }
            anyhow::Ok(report)
        };
        match reviewed.await {
            Ok(report) => self.finish(report),
            Err(error) => self.fail(identity, error),
        }
    }

    pub(super) async fn report_of(
        &self,
        pending: &mut Pending,
        target: &Target,
    ) -> anyhow::Result<Report> {
        let same_base = |state: &State| state.merge_base == target.base.id().as_str();
        if let Some(report) = self.restore(pending, same_base) {
            return Ok(report);
        }
        let _turn = self.turn().await?;
        // A report, so that it is posted in place of an earlier head's verdict.
        if let Err(error) = self.check_size(target).await {
            let mut report = Report::failed(target.identity.clone(), self.describe(&error));
            report.summary.commit = target.head.id().short().to_owned();
            return Ok(report);
        }
        let target = Target {
            earlier: self.earlier(pending, target).await?,
            comments: std::mem::take(&mut pending.remarks),
            dismissed: pending.dismissed.clone(),
            ..target.clone()
        };
        Ok(self.reviewer.review(target, self.observer).await)
    }

    async fn check_size(&self, target: &Target) -> anyhow::Result<()> {
        let (base, head) = (target.base.clone(), target.head.clone());
        let stats = blocking(move || {
            let ends = [base.id().as_str(), head.id().as_str()];
            let options = ["diff-tree", "-r", "-M", "-l1000", "--shortstat"];
            Ok(head.repository().run(&[&options[..], &ends].concat())?)
        });
        // As in "3 files changed, 10 insertions(+), 2 deletions(-)".
        let stats = String::from_utf8_lossy(&stats.await?).into_owned();
        let mut numbers = stats.split(' ').filter_map(|word| word.parse::<u64>().ok());
        let (files, lines) = (numbers.next().unwrap_or(0), numbers.sum());
        for (size, limit, unit) in [
            (files, self.settings.max_files, "files"),
            (lines, self.settings.max_lines, "lines"),
        ] {
            anyhow::ensure!(
                size <= limit,
                "it changes {size} {unit}, and `review_max_changed_{unit}` is {limit}"
            );
        }
        Ok(())
    }

    /// Open findings are always checked again. Files are spared only if the head grew from the
    /// reviewed one on the same base, which rules out a force-push.
    async fn earlier(&self, pending: &Pending, target: &Target) -> anyhow::Result<Option<Earlier>> {
        let Some(state) = &pending.state else {
            return Ok(None);
        };
        let mut head = None;
        let same_base = state.merge_base == target.base.id().as_str();
        if self.reusable(pending).is_some() && same_base && state.names_every_omission() {
            let (now, then) = (target.head.clone(), state.head.clone());
            head = blocking(move || {
                let repository = now.repository();
                let Ok(then) = repository.commit(&then) else {
                    return Ok(None);
                };
                Ok(repository
                    .is_ancestor(&then.id, now.id())?
                    .then(|| repository.tree(&then.id)))
            })
            .await?;
        }
        Ok(Some(Earlier {
            head,
            omitted: state
                .coverage
                .omitted
                .iter()
                .map(|file| file.path.clone())
                .collect(),
            open: state.findings_given(&pending.dismissed),
        }))
    }
}
