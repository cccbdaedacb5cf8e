//! The commit status. It belongs to the commit, which several pull requests can have as their head,
//! so it is the worst of their outcomes.

use std::collections::BTreeSet;
use std::sync::Arc;

use playrunner_engine::Target;
use playrunner_forge::{Forge, Outcome, Pull, PullId, Result, Status, if_visible};
use playrunner_git::ObjectId;
use tokio::sync::OnceCell;

use super::history::History;
use super::pull::Pending;
use super::state::State;
use super::tally::{self, Tallies, Tally};
use super::{Batch, STATUS_NAME, blocking, claims};

/// How many of a pull request's commits are asked for the status of an earlier review.
const MAX_EARLIER_COMMITS: usize = 20;

/// The numbers and heads of a repository's open pull requests, listed at most once a run.
#[derive(Clone, Default)]
pub(super) struct OpenHeads(Arc<OnceCell<Vec<(u64, String)>>>);

impl OpenHeads {
    pub fn of(pulls: &[Pull]) -> Self {
        Self(Arc::new(OnceCell::from(Vec::from_iter(
            pulls.iter().map(head_of),
        ))))
    }

    /// The other pull requests whose head was `pull`'s when they were listed.
    async fn shared_with(&self, forge: &dyn Forge, pull: &Pull) -> Result<BTreeSet<u64>> {
        let list = async || {
            let listed = if_visible(forge.open_pulls(&pull.id.repo).await)?;
            Result::Ok(listed.iter().flatten().flatten().map(head_of).collect())
        };
        let heads: Result<&Vec<_>> = self.0.get_or_try_init(list).await;
        let shared = heads?
            .iter()
            .filter(|(number, head)| *head == pull.head && *number != pull.id.number);
        Ok(shared.map(|(number, _)| *number).collect())
    }
}

fn head_of(pull: &Pull) -> (u64, String) {
    (pull.id.number, pull.head.clone())
}

/// The status of one pull request's head, as it was read.
#[derive(Default)]
pub(super) struct HeadStatus {
    found: Option<Status>,
    tallies: Tallies,
    /// What it says of this pull request, unless the signed state is known to be newer.
    pub own: Option<Tally>,
}

impl HeadStatus {
    pub async fn read(
        forge: &dyn Forge,
        pull: &Pull,
        history: &History,
        heads: &OpenHeads,
    ) -> Result<Self> {
        if history.me.is_none() || pull.head.is_empty() {
            return Ok(Self::default());
        }
        let Some(found) = forge.status(&pull.id, &pull.head, STATUS_NAME).await? else {
            return Ok(Self::default());
        };
        let mut tallies = tally::read(&found);
        if found.url.is_empty() && heads.shared_with(forge, pull).await?.is_empty() {
            tallies.extend(Tally::implied_by(&found).map(|tally| (pull.id.number, tally)));
        }
        let own = believed(tallies.get(&pull.id.number).cloned(), &pull.head, history);
        Ok(Self {
            found: Some(found),
            tallies,
            own,
        })
    }

    /// The latest of the pull request's commits whose status speaks of it, back to the signed one.
    pub async fn latest_tally(
        &self,
        forge: &dyn Forge,
        pull: &Pull,
        history: &History,
        target: &Target,
    ) -> anyhow::Result<Option<(ObjectId, Tally)>> {
        let is_signed = |commit: &str| history.state.as_ref().is_some_and(|it| it.head == commit);
        if self.own.is_some() || is_signed(&pull.head) || history.me.is_none() {
            return Ok(self
                .own
                .clone()
                .map(|tally| (target.head.id().clone(), tally)));
        }
        let (base, head) = (target.base.id().clone(), target.head.clone());
        let commits = blocking(move || {
            Ok(head
                .repository()
                .commits(&base, head.id(), MAX_EARLIER_COMMITS + 1)?)
        });
        for commit in commits.await?.into_iter().skip(1) {
            let status = forge.status(&pull.id, commit.as_str(), STATUS_NAME).await?;
            let tally = status.and_then(|status| tally::read(&status).remove(&pull.id.number));
            if tally.is_some() || is_signed(commit.as_str()) {
                return Ok(believed(tally, commit.as_str(), history).map(|tally| (commit, tally)));
            }
        }
        Ok(None)
    }
}

/// `tally`, unless the commit has a signed state and the status has no count or may be stale.
fn believed(tally: Option<Tally>, commit: &str, history: &History) -> Option<Tally> {
    let signed = history.state.as_ref().filter(|state| state.head == commit);
    tally.filter(|tally| signed.is_none_or(|state| state.delivered && tally.blockers.is_some()))
}

impl Batch<'_> {
    /// The status to give the head, unless it is right already. `own` and `headline` are those of
    /// `pull`'s review.
    pub(super) async fn status_due(
        &self,
        forge: &dyn Forge,
        Pending {
            pull,
            heads,
            history,
            status,
            manner,
            ..
        }: &Pending,
        (own, headline): (Tally, String),
    ) -> Result<Option<Status>> {
        let number = pull.id.number;
        let linked = status.found.as_ref().and_then(tally::subject);
        // The tally keeps the real outcome, so that a pilot can end without losing a blocker.
        let shown = if manner.advisory {
            Outcome::Success
        } else {
            own.outcome
        };
        let excused_base = manner.advisory.then_some(pull.base_branch.as_str());
        let mut outcomes = vec![(shown, pull.id.clone())];
        // Nothing is worse than a failure, so the others need not be asked.
        if shown != Outcome::Failure || linked.is_some_and(|linked| linked != number) {
            let mut others = heads.shared_with(forge, pull).await?;
            others.extend(
                status
                    .tallies
                    .keys()
                    .copied()
                    .chain(linked)
                    .filter(|it| *it != number),
            );
            for other in others {
                let id = PullId {
                    repo: pull.id.repo.clone(),
                    number: other,
                };
                let outcome = self
                    .outcome_of(
                        forge,
                        &id,
                        &pull.head,
                        status.tallies.get(&other),
                        excused_base,
                    )
                    .await?;
                outcomes.extend(outcome.map(|outcome| (outcome, id)));
            }
        }
        // On a tie, the status keeps linking to the same pull request.
        let rank = |(outcome, id): &(Outcome, PullId)| {
            (*outcome, Some(id.number) == linked, id.number == number)
        };
        let Some((outcome, worst)) = outcomes.into_iter().max_by_key(rank) else {
            return Ok(None);
        };
        let is_right = |found: &Status| {
            let stored = if !pull.id.repo.site.kind.has_error_status && outcome == Outcome::Error {
                Outcome::Failure
            } else {
                outcome
            };
            let is_tallied = status
                .tallies
                .get(&number)
                .is_some_and(|it| it.abridges(&own));
            let is_worded = worst.number != number || found.description == headline;
            found.outcome == stored
                && (found.url.is_empty() || linked == Some(worst.number) && is_tallied && is_worded)
        };
        // Statuses cannot be deleted. If we set one and cannot find it, we lack read access to it.
        let was_set = |state: &State| {
            state.head == pull.head
                && state.status.as_ref() == Some(&headline)
                && worst.number == number
        };
        if status
            .found
            .as_ref()
            .map_or_else(|| history.state.as_ref().is_some_and(was_set), is_right)
        {
            return Ok(None);
        }
        let other = format!("pull request {}, which has the same commit", worst.number);
        let kept = status
            .found
            .as_ref()
            .filter(|it| it.outcome == outcome && linked == Some(worst.number));
        let description = match outcome {
            _ if worst.number == number => headline,
            _ if let Some(found) = kept => found.description.clone(),
            Outcome::Success => format!("Passed, as did {other}"),
            Outcome::Pending => format!("Waiting for the review of {other}"),
            Outcome::Error => format!("Incomplete in {other}"),
            Outcome::Failure => format!("Needs changes in {other}"),
        };
        let mut tallies = status.tallies.clone();
        tallies.insert(number, own);
        Ok(Some(Status {
            outcome,
            description,
            url: tally::url(&worst.pull_url(), &tallies),
        }))
    }

    /// How another pull request stands, if it is open with this head and is not left out of reviews.
    /// One into `excused_base` is advisory.
    async fn outcome_of(
        &self,
        forge: &dyn Forge,
        id: &PullId,
        head: &str,
        tally: Option<&Tally>,
        excused_base: Option<&str>,
    ) -> Result<Option<Outcome>> {
        let Some(pull) = if_visible(forge.pull(id).await)?.filter(|it| it.open && it.head == head)
        else {
            return Ok(None);
        };
        if excused_base == Some(&pull.base_branch) {
            return Ok(Some(Outcome::Success));
        }
        if let Some(tally) = tally.filter(|it| it.outcome != Outcome::Success) {
            return Ok(Some(tally.outcome));
        }
        let history = History::read(forge, &pull, self.settings.state_key.as_ref()).await?;
        if claims::any_blocker(&history, &history.dismissed(forge, &pull).await?) {
            return Ok(Some(Outcome::Failure));
        }
        let reviewed =
            (history.state).filter(|it| it.head == head && it.base_branch == pull.base_branch);
        let signed = reviewed.map(|it| {
            if it.complete {
                Outcome::Success
            } else {
                Outcome::Error
            }
        });
        let awaited = !pull.draft && self.settings.filter.sweeps_pull(&pull);
        Ok((tally.map(|it| it.outcome).or(signed)).or(awaited.then_some(Outcome::Pending)))
    }
}
