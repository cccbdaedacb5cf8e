//! One pull request: whether it needs a review at all, and if so the review and its posting.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::FutureExt;
use playrunner_engine::{
    Check, Earlier, Engine, Finding, Gap, Manner, PostStatus, Posting, Progress, Report, Reviewer,
    Skipped, Stage, Target, Verdict,
};
use playrunner_forge::{Forge, Pull, if_visible};
use playrunner_git::ObjectId;
use playrunner_git::cache::CachedClone;

use super::access::{Tips, described};
use super::history::History;
use super::issue::with_issue;
use super::reuse::{Fetched, worth};
use super::status::{HeadStatus, OpenHeads};
use super::talk::Talk;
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
    /// As it was last posted, until the change has been fetched.
    pub manner: Manner,
    pub fetched: Fetched,
    /// Someone has asked for a new review, whatever there is already.
    pub is_forced: bool,
    /// Whether this run may pay for a review.
    is_due: bool,
}

impl Pending {
    /// Adds what only a pull request's report has.
    fn complete(&self, report: &mut Report) {
        report.advisory = self.manner.advisory;
        if report.estimate.is_none() {
            report.worth = Some(worth(self.history.state.as_ref(), &report.summary));
        }
    }

    fn not_due(&self) -> Report {
        let skipped = Skipped {
            reason: "A comment starts a review only if it is from someone with write access."
                .into(),
            hint: "Push, or have a maintainer write `playrunner review`".into(),
            ..Skipped::default()
        };
        Report::not_due(described(&self.pull), skipped)
    }
}

impl Batch<'_> {
    /// Settles what can be settled without code or a model.
    pub(super) async fn plan(
        &self,
        forge: &dyn Forge,
        mut pull: Pull,
        heads: OpenHeads,
    ) -> Option<(Pending, Talk)> {
        pull.title = self.masked(&pull.title);
        let identity = described(&pull);
        let planned = async {
            let mut pending = self.recall(forge, pull, heads).await?;
            let talk = self.listen(forge, &pending).await;
            let settled = self.settle(forge, &mut pending, &talk).await?;
            anyhow::Ok((pending, talk, settled))
        };
        match planned.await {
            Ok((pending, talk, None)) => return Some((pending, talk)),
            Ok((pending, talk, Some(mut report))) => {
                pending.complete(&mut report);
                talk.account(&mut report);
                self.finish(report);
            }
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
            manner: (history.state.as_ref()).map_or_else(Manner::default, |it| it.manner),
            history: history.into(),
            skipped: None,
            fetched: Fetched::default(),
            is_forced: false,
            is_due: true,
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

    /// The report, if there is nothing to fetch, ask or post.
    async fn settle(
        &self,
        forge: &dyn Forge,
        pending: &mut Pending,
        talk: &Talk,
    ) -> anyhow::Result<Option<Report>> {
        if !talk.is_waiting()
            && let Some(mut report) = self.restore_unfetched(pending)
        {
            if !self.settings.post {
                return Ok(Some(report));
            }
            let standing = post::standing(&report.summary, &[], pending.manner.advisory);
            if let Some(summary) = pending.history.summary_if_current(&pending.dismissed)
                && self.status_due(forge, pending, standing).await?.is_none()
            {
                report.posting = Some(Posting {
                    status: PostStatus::Unchanged,
                    url: summary.url.clone(),
                    error: String::new(),
                });
                return Ok(Some(report));
            }
        }
        pending.is_due = talk.is_asked_by_a_writer() || self.may_review(forge, pending).await?;
        // A reviewed head rarely needs the model, so CI and the budget do not matter to it.
        if self.reviewed_head(pending).is_some() {
            return Ok(None);
        }
        if !pending.is_due {
            return Ok((!talk.is_waiting()).then(|| pending.not_due()));
        }
        if !talk.wants_a_review() {
            pending.skipped = self.preflight(forge, &pending.pull).await?;
        }
        if pending.skipped.is_none() {
            self.check_not_stopped()?;
        }
        Ok(None)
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
        mut talk: Talk,
    ) {
        let (identity, pull) = (described(&pending.pull), pending.pull.clone());
        let reviewed = async {
            let planned_head = pending.pull.head.clone();
            let mut target = self.access.target(clone, tips, &mut pending.pull).await?;
            if pending.pull.head != planned_head {
                let again = self.recall(forge, pending.pull.clone(), pending.heads.clone());
                pending = Pending {
                    is_due: pending.is_due,
                    ..again.await?
                };
            }
            target.identity = identity.clone();
            let range = format!("{}..{}", target.base.id().short(), target.head.id().short());
            self.observer
                .notify(&identity.label, Progress::Finished(Stage::Fetch, range));
            let open = self.open_findings(forge, &pending, &target).await?;
            pending.manner = self.reviewer.manner(&target).await;
            self.take_requests(forge, &pending.pull, &mut talk).await;
            pending.is_forced = talk.forces_a_review();
            let mut report = (self.report_of(forge, &mut pending, open.clone(), &target)).await?;
            if report.summary.commit.is_empty() {
                report.summary.commit = target.head.id().short().to_owned();
            }
            self.serve(&pending, &mut talk, &target, &mut report).await;
            pending.complete(&mut report);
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
        let reviewed = reviewed.await;
        self.deliver_answers(forge, &pull, &mut talk).await;
        match reviewed {
            Ok(mut report) => {
                talk.account(&mut report);
                self.finish(report);
            }
            Err(error) => self.fail(identity, error),
        }
    }

    pub(super) async fn report_of(
        &self,
        forge: &dyn Forge,
        pending: &mut Pending,
        open: Vec<Finding>,
        target: &Target,
    ) -> anyhow::Result<Report> {
        pending.fetched = self.fetched(target).await?;
        if let Some(report) = self.restore_fetched(pending, &open, target) {
            return Ok(report);
        }
        if !pending.is_due {
            return Ok(pending.not_due());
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
            let mut report = rules.review(target, self.observer).boxed().await;
            report.skip(skipped.clone(), open);
            return Ok(report);
        }
        let _turn = self.turn().await?;
        let reviews = if_visible(forge.reviews(&pending.pull.id).await)?.unwrap_or_default();
        let hosts = &self.settings.hosts;
        let target = Target {
            earlier: self.earlier(pending, open, &target).await?,
            comments: pending.history.remarks(&reviews),
            description: with_issue(forge, hosts, &pending.pull, &target.description).await?,
            ..target
        };
        // A review that reads only the latest commits' files cannot say what the whole does.
        let is_partial = target.earlier.as_ref().is_some_and(|it| it.head.is_some());
        let state = pending.history.state.as_ref().filter(|_| is_partial);
        let reviewer = Reviewer {
            use_cache: self.reviewer.use_cache && !pending.is_forced,
            ..self.reviewer.clone()
        };
        let mut report = reviewer.review(target, self.observer).boxed().await;
        if let Some(overview) = state.and_then(|state| state.overview.clone()) {
            report.summary.overview = Some(overview);
        }
        Ok(report)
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
        if self.reusable(pending).is_some() && same_base && state.is_enough_to_build_on() {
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
