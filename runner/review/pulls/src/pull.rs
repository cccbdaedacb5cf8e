//! One pull request: whether it needs a review at all, and if so the review and its posting.

use std::collections::BTreeSet;
use std::sync::Arc;

use playrunner_engine::{
    Check, Earlier, Engine, Finding, Gap, PostStatus, Posting, Progress, Report, Reviewer, Skipped,
    Stage, Target, Verdict,
};
use playrunner_forge::{Forge, Pull, if_visible};
use playrunner_git::ObjectId;
use playrunner_git::cache::CachedClone;

use super::access::{Tips, described};
use super::history::History;
use super::state::State;
use super::status::{HeadStatus, OpenHeads};
use super::tally::Tally;
use super::{Batch, STATUS_NAME, blocking, claims, post};

/// A pull request, with what its comments and its status said.
pub(super) struct Pending {
    pub pull: Pull,
    pub heads: OpenHeads,
    pub history: Arc<History>,
    pub status: HeadStatus,
    pub dismissed: BTreeSet<String>,
    /// Why it is not worth a model's review.
    skipped: Option<Skipped>,
}

enum Plan {
    Settled(Box<Report>),
    Fetch(Box<Pending>),
}

impl Batch<'_> {
    /// Settles what can be settled without code or a model.
    pub(super) async fn plan(
        &self,
        forge: &dyn Forge,
        mut pull: Pull,
        heads: OpenHeads,
    ) -> Option<Pending> {
        pull.title = self.masked(&pull.title);
        let identity = described(&pull);
        match self.choose(forge, pull, heads).await {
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
        heads: OpenHeads,
    ) -> anyhow::Result<Pending> {
        // A token that may read only the code still allows a review.
        let history =
            if_visible(History::read(forge, &pull, self.settings.state_key.as_ref()).await)?
                .unwrap_or_default();
        Ok(Pending {
            dismissed: history.dismissed(forge, &pull).await?,
            status: HeadStatus::read(forge, &pull, &history, &heads).await?,
            history: history.into(),
            skipped: None,
            heads,
            pull,
        })
    }

    /// Everything that earlier reviews left open, under today's dismissals.
    pub(super) async fn open_findings(
        &self,
        forge: &dyn Forge,
        pending: &Pending,
        target: &Target,
    ) -> anyhow::Result<Vec<Finding>> {
        let tallied = pending
            .status
            .latest_tally(forge, &pending.pull, &pending.history, target);
        self.claimed(pending, tallied.await?, target).await
    }

    /// The same, given the status that has the pull request's latest tally.
    pub(super) async fn claimed(
        &self,
        pending: &Pending,
        tallied: Option<(ObjectId, Tally)>,
        target: &Target,
    ) -> anyhow::Result<Vec<Finding>> {
        let (history, target, masker) = (
            pending.history.clone(),
            target.clone(),
            self.reviewer.masker().clone(),
        );
        let open = blocking(move || claims::open_findings(&history, tallied, &target, &masker));
        Ok(claims::under_dismissals(open.await?, &pending.dismissed))
    }

    async fn choose(
        &self,
        forge: &dyn Forge,
        pull: Pull,
        heads: OpenHeads,
    ) -> anyhow::Result<Plan> {
        let mut pending = self.recall(forge, pull, heads).await?;
        // Only git can say whether a base that has moved leaves the change as it was.
        let base = &pending.pull.base;
        let same_base = |state: &State| {
            base.as_ref().is_none_or(|id| *id == state.merge_base) || *base == state.base
        };
        if let Some(mut report) = self.restore(&pending, same_base) {
            if !self.settings.post {
                return Ok(Plan::Settled(report.into()));
            }
            if let Some(summary) = pending.history.summary_if_current(&pending.dismissed)
                && self
                    .status_due(forge, &pending, post::standing(&report.summary, &[]))
                    .await?
                    .is_none()
            {
                report.posting = Some(Posting {
                    status: PostStatus::Unchanged,
                    url: summary.url.clone(),
                    error: String::new(),
                });
                return Ok(Plan::Settled(report.into()));
            }
        } else if self.reviewed_head(&pending).is_none() {
            // Only for an unreviewed head: a reviewed one rarely needs the model, so CI and the
            // budget do not matter.
            pending.skipped = self.preflight(forge, &pending.pull).await?;
            if pending.skipped.is_none() {
                self.check_not_stopped()?;
            }
        }
        Ok(Plan::Fetch(pending.into()))
    }

    /// The earlier review's state, if these settings would have given the same review.
    fn reusable<'a>(&self, pending: &'a Pending) -> Option<&'a State> {
        pending.history.state.as_ref().filter(|state| {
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
        if claims::dispute_state(&pending.history, pending.status.own.as_ref()) {
            return None;
        }
        let mut report = state.report(described(&pending.pull), &pending.dismissed)?;
        if self.reviewer.dry_run {
            return Some(report.reused_for_nothing());
        }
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
            let planned_head = pending.pull.head.clone();
            let mut target = self.access.target(clone, tips, &mut pending.pull).await?;
            if pending.pull.head != planned_head {
                pending = self
                    .recall(forge, pending.pull.clone(), pending.heads.clone())
                    .await?;
            }
            target.identity = identity.clone();
            let range = format!("{}..{}", target.base.id().short(), target.head.id().short());
            self.observer
                .notify(&identity.label, Progress::Finished(Stage::Fetch, range));
            let open = self.open_findings(forge, &pending, &target).await?;
            let mut report = self.report_of(&pending, open.clone(), &target).await?;
            if self.settings.post && report.summary.verdict != Verdict::Skipped {
                // Runs that share this cache post in turn, to one pull request and to one commit,
                // so each sees the other's work. One that cannot take a lock still posts.
                let _pull = clone
                    .hold(&format!("post-{}", pending.pull.id.number))
                    .await;
                let _commit = clone
                    .hold(&format!("status-{:.1}", pending.pull.head))
                    .await;
                self.post(forge, pending, open, &target, &mut report).await;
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
        pending: &Pending,
        open: Vec<Finding>,
        target: &Target,
    ) -> anyhow::Result<Report> {
        let same_base = |state: &State| state.merge_base == target.base.id().as_str();
        if let Some(report) = self.restore(pending, same_base) {
            return Ok(report);
        }
        let target = Target {
            dismissed: pending.dismissed.clone(),
            ..target.clone()
        };
        // Return a report, not an error, so that it is posted over an earlier head's verdict.
        if let Some(excess) = self.excess(&target).await? {
            let mut report = Report::failed(target.identity.clone(), Gap::of_the_change(excess));
            report.summary.commit = target.head.id().short().to_owned();
            return Ok(report);
        }
        if let Some(skipped) = &pending.skipped {
            // The rules cost nothing, and a secret is no less leaked for a failed check.
            let rules = Reviewer {
                engine: Engine::RulesWithoutChecklist,
                ..self.reviewer.clone()
            };
            let _turn = self.reviews.acquire().await?;
            let mut report = rules.review(target, self.observer).await;
            report.skip(skipped.clone(), open);
            return Ok(report);
        }
        let _turn = self.turn().await?;
        let target = Target {
            earlier: self.earlier(pending, open, &target).await?,
            comments: pending.history.remarks(),
            ..target
        };
        Ok(self.reviewer.review(target, self.observer).await)
    }

    /// The size limit that the change exceeds, if any.
    async fn excess(&self, target: &Target) -> anyhow::Result<Option<String>> {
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
        let sizes = [
            (files, self.settings.max_files, "files"),
            (lines, self.settings.max_lines, "lines"),
        ];
        let excess = sizes.into_iter().find(|(size, limit, _)| size > limit);
        Ok(excess.map(|(size, limit, unit)| {
            format!("it changes {size} {unit}, and `review_max_changed_{unit}` is {limit}")
        }))
    }

    /// Open findings are always checked again. Files are spared only if the head grew from the
    /// reviewed one on the same base, which rules out a force-push.
    async fn earlier(
        &self,
        pending: &Pending,
        open: Vec<Finding>,
        target: &Target,
    ) -> anyhow::Result<Option<Earlier>> {
        let Some(state) = &pending.history.state else {
            return Ok((!open.is_empty()).then_some(Earlier {
                head: None,
                omitted: Vec::new(),
                open,
            }));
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
            open,
        }))
    }
}
