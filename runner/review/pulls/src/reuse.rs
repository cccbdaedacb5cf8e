//! When the review that a pull request's summary holds can stand for a new one.

use playrunner_engine::{Finding, Report, Summary, Target, Worth};
use playrunner_git::ObjectId;

use super::access::described;
use super::pull::Pending;
use super::state::State;
use super::{Batch, blocking, claims};

/// What is known of a change only once it has been fetched.
#[derive(Clone, Default)]
pub(super) struct Fetched {
    /// The id of the head's tree.
    pub tree: String,
    /// A digest of the trusted settings, guidelines and checklist.
    pub trusted: String,
}

impl Batch<'_> {
    pub(super) async fn fetched(&self, target: &Target) -> anyhow::Result<Fetched> {
        let head = target.head.clone();
        let tree = blocking(move || Ok(head.repository().tree_id(head.id())?));
        Ok(Fetched {
            tree: tree.await?.to_string(),
            trusted: self.reviewer.trusted_digest(target).await,
        })
    }

    /// The earlier review's state, if these settings would have given the same review.
    pub(super) fn reusable<'a>(&self, pending: &'a Pending) -> Option<&'a State> {
        pending.history.state.as_ref().filter(|state| {
            self.reviewer.use_cache
                && !pending.is_forced
                && state.is_final()
                && state.base_branch == pending.pull.base_branch
                && state.settings == self.reviewer.settings_digest()
                && self.reviewer.has_sandbox_of(&state.sandbox)
        })
    }

    pub(super) fn reviewed_head<'a>(&self, pending: &'a Pending) -> Option<&'a State> {
        self.reusable(pending)
            .filter(|state| state.head == pending.pull.head)
    }

    /// The earlier review, if the forge's word is enough to show that it still applies.
    pub(super) fn restore_unfetched(&self, pending: &Pending) -> Option<Report> {
        let (state, base) = (self.reviewed_head(pending)?, &pending.pull.base);
        // Only git can say whether a base that has moved leaves the change as it was.
        let same_base =
            base.as_ref().is_none_or(|id| *id == state.merge_base) || *base == state.base;
        // The base's settings may since have excused a file, or have ended a pilot.
        let is_excused = state.manner.advisory && state.findings.iter().any(Finding::blocks);
        let rests_on_settings = !state.gaps.is_empty() || is_excused;
        let same_policy = state.policy == self.reviewer.options.policy.manner_digest();
        (same_base && same_policy && !rests_on_settings).then(|| self.restore(pending, state))?
    }

    /// The earlier review, if it was of the same code, even under another commit message.
    pub(super) fn restore_fetched(
        &self,
        pending: &Pending,
        open: &[Finding],
        target: &Target,
    ) -> Option<Report> {
        let (state, fetched) = (self.reusable(pending)?, &pending.fetched);
        let knows = |it: &Finding| !it.severity.blocks() || state.holds(&it.fingerprint);
        let same_code = state.head == pending.pull.head
            || (state.tree == fetched.tree && open.iter().all(knows));
        let same_gaps = state.gaps.is_empty() || state.trusted == fetched.trusted;
        (same_code && same_gaps && state.merge_base == target.base.id().as_str())
            .then(|| self.restore(pending, state))?
    }

    fn restore(&self, pending: &Pending, state: &State) -> Option<Report> {
        if claims::dispute_state(&pending.history, pending.status.own.as_ref()) {
            return None;
        }
        let head = ObjectId::parse(&pending.pull.head)?;
        let mut report = state.report(described(&pending.pull), &head, &pending.dismissed);
        if self.reviewer.dry_run {
            return Some(report.reused_for_nothing());
        }
        // The review is safe in its comment, so a disk that cannot take a copy loses nothing.
        let unkept = self.reviewer.store.keep(&mut report).err();
        report.summary.notes.extend(unkept);
        Some(report)
    }
}

/// What `summary` adds to the pull request's record so far.
pub(super) fn worth(earlier: Option<&State>, summary: &Summary) -> Worth {
    let none = State::default();
    let earlier = earlier.unwrap_or(&none);
    let is_new = |it: &&Finding| {
        !it.dismissed
            && !(earlier.fixed.iter()).any(|old| old.finding.fingerprint == it.fingerprint)
    };
    Worth {
        fixed: earlier.fixed_count.unwrap_or(earlier.fixed.len())
            + summary.fixed.iter().filter(is_new).count(),
        dismissed: summary.findings.iter().filter(|it| it.dismissed).count(),
        open: summary.standing().count(),
        cost_usd: (earlier.spent_usd().zip(summary.usage.cost_usd)).map(|(then, now)| then + now),
    }
}
