//! Bringing a pull request's comments and status into line with a report.
//!
//! Each step looks at what is there first, and the summary goes last with the state, so a run
//! that fails or is killed at any point is finished by the next without a duplicate. Afterwards
//! everything is read once more, because another run may have posted at the same moment.

mod positions;
mod threads;
mod wording;

use std::collections::BTreeMap;

use anyhow::ensure;
use playrunner_engine::checklist::CheckResult;
use playrunner_engine::{
    Finding, PostStatus, Posting, Progress, Report, Source, Stage, Summary, Target, Verdict, Worth,
};
use playrunner_forge::{Forge, MAX_COMMENT, Outcome};

pub use wording::link;
pub(super) use wording::{finding_in, headline, in_words, retired};

use super::history::History;
use super::pull::Pending;
use super::state::{Fixed, State, text_digest};
use super::status::HeadStatus;
use super::tally::Tally;
use super::{Batch, STATUS_NAME, claims, marker};

/// Room for the state's markers, and for its compressing differently once it holds a digest.
const STATE_MARGIN: usize = 512;
/// Two runs that post at once agree after the second round.
const MAX_ROUNDS: usize = 3;

/// A review's tally and headline, for the status. `unchecked` is what it never got to, so their
/// lines may be those of an earlier commit.
pub(super) fn standing(
    summary: &Summary,
    unchecked: &[Finding],
    advisory: bool,
) -> (Tally, String) {
    let mut placed = summary.findings.clone();
    placed.retain(|finding| !holds(unchecked, finding));
    let outcome = match summary.verdict {
        Verdict::ReadyForHumanReview | Verdict::RulesPassed | Verdict::NothingToReview => {
            Outcome::Success
        }
        Verdict::NeedsChanges => Outcome::Failure,
        Verdict::Incomplete | Verdict::Skipped => Outcome::Error,
    };
    let prefix = if advisory && outcome != Outcome::Success {
        "Advisory. "
    } else {
        ""
    };
    (
        Tally::new(outcome, &placed, unchecked),
        format!("{prefix}{}", wording::headline(summary)),
    )
}

fn holds(list: &[Finding], finding: &Finding) -> bool {
    list.iter()
        .any(|other| other.fingerprint == finding.fingerprint)
}

impl Batch<'_> {
    /// Posts `report`, and notes in it how that went. `open` is what the review was to check again.
    pub(super) async fn post(
        &self,
        forge: &dyn Forge,
        pending: Pending,
        open: Vec<Finding>,
        target: &Target,
        report: &mut Report,
    ) {
        let label = &target.identity.label;
        self.observer.notify(label, Progress::Started(Stage::Post));
        let mut post = Post {
            batch: self,
            forge,
            pending,
            target,
            summary: report.summary.clone(),
            worth: report.worth,
            origin: if report.skipped.is_some() {
                Origin::RulesAlone
            } else {
                Origin::ThisRun
            },
            open,
            adopted: Vec::new(),
            summary_url: String::new(),
            wrote: false,
        };
        let (status, error) = match post.deliver().await {
            Ok(status) => (status, String::new()),
            Err(error) => (PostStatus::Failed, self.describe(&error)),
        };
        let line = match status {
            PostStatus::Posted => self.masked(&post.summary_url),
            PostStatus::Unchanged => "nothing new to post".to_owned(),
            PostStatus::Stale => {
                "the pull request changed during the review, so nothing was posted".to_owned()
            }
            PostStatus::Failed => format!("failed: {error}"),
        };
        self.observer
            .notify(label, Progress::Finished(Stage::Post, line));
        if post.origin == Origin::EarlierRun {
            let note = "The pull request keeps the finished review that this commit already has.";
            report.summary.notes.push(note.to_owned());
        } else if !post.adopted.is_empty() {
            report.summary = post.summary;
            let note = "Another run posted a blocker during this review, and it stands.";
            report.summary.notes.push(note.to_owned());
        }
        report.posting = Some(Posting {
            status,
            url: post.summary_url,
            error,
        });
    }
}

/// Whose review is being posted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    ThisRun,
    /// This run's, in which failed CI kept the model from reading the change.
    RulesAlone,
    /// The finished one that the commit has, since this run's broke off.
    EarlierRun,
}

struct Post<'a, 'b> {
    batch: &'a Batch<'b>,
    forge: &'a dyn Forge,
    pending: Pending,
    target: &'a Target,
    summary: Summary,
    worth: Option<Worth>,
    origin: Origin,
    /// Every finding that has been seen open on the pull request.
    open: Vec<Finding>,
    /// The fingerprints of blockers that joined `summary` without this review's having checked them.
    adopted: Vec<String>,
    summary_url: String,
    wrote: bool,
}

impl Post<'_, '_> {
    async fn deliver(&mut self) -> anyhow::Result<PostStatus> {
        // Read again, since a review takes minutes and another run may have posted.
        self.read_everything().await?;
        let pull = self.pending.pull.clone();
        ensure!(
            self.pending.history.me.is_some(),
            "no token that can post is set for {}",
            pull.id.repo.site
        );
        for _ in 0..MAX_ROUNDS {
            let now = self.forge.pull(&pull.id).await?;
            if (&now.head, &now.base_branch) != (&pull.head, &pull.base_branch) {
                return Ok(if self.wrote {
                    PostStatus::Posted
                } else {
                    PostStatus::Stale
                });
            }
            if !self.is_whole() && self.yield_to_finished_review() {
                break;
            }
            self.adopt_blockers();
            self.write_everything().await?;
            if !self.wrote || self.is_settled().await? {
                break;
            }
        }
        Ok(if self.wrote {
            PostStatus::Posted
        } else {
            PostStatus::Unchanged
        })
    }

    async fn read_comments(&mut self) -> anyhow::Result<()> {
        let key = self.batch.settings.state_key.as_ref();
        let history = History::read(self.forge, &self.pending.pull, key).await?;
        if let Some(summary) = &history.summary {
            self.summary_url.clone_from(&summary.url);
        }
        self.pending.history = history.into();
        Ok(())
    }

    /// Also adds to `open` what has appeared since it was last read.
    async fn read_everything(&mut self) -> anyhow::Result<()> {
        self.read_comments().await?;
        let Pending {
            pull,
            heads,
            history,
            ..
        } = &self.pending;
        self.pending.status = HeadStatus::read(self.forge, pull, history, heads).await?;
        let own = self.pending.status.own.clone();
        let tallied = own.map(|tally| (self.target.head.id().clone(), tally));
        let mut found = self
            .batch
            .claimed(&self.pending, tallied, self.target)
            .await?;
        found.retain(|finding| !holds(&self.open, finding));
        // A concurrent run sets its status before its summary, so its blockers may only seem lost.
        if self.summary.blocking().next().is_some() {
            found.retain(|finding| !finding.is_lost_record());
        }
        self.open.extend(found);
        Ok(())
    }

    fn is_whole(&self) -> bool {
        self.summary.is_final() && self.origin != Origin::RulesAlone
    }

    /// The open findings of which the review says nothing.
    fn unchecked(&self) -> Vec<Finding> {
        let Summary {
            findings,
            fixed,
            head_id,
            ..
        } = &self.summary;
        // The review drops a lost-record placeholder once it has found a blocker at that commit.
        let is_replaced = |it: &Finding| {
            it.is_lost_record()
                && it.evidence == *head_id
                && self.summary.blocking().next().is_some()
        };
        let open = self.open.iter();
        open.filter(|it| !holds(findings, it) && !holds(fixed, it) && !is_replaced(it))
            .cloned()
            .collect()
    }

    /// A review that broke off never replaces a finished one of the same change, unless it found
    /// a new blocker. Says whether there is then nothing to post.
    fn yield_to_finished_review(&mut self) -> bool {
        let Pending {
            pull,
            history,
            status,
            dismissed,
            ..
        } = &self.pending;
        let is_finished = |state: &&State| {
            state.is_final()
                && (&state.head, &state.base_branch) == (&pull.head, &pull.base_branch)
                && state.merge_base == self.target.base.id().as_str()
                && self
                    .summary
                    .blocking()
                    .all(|it| state.holds(&it.fingerprint))
        };
        let signed = history.state.as_ref().filter(is_finished);
        if let Some(state) = signed {
            let report = state.report(
                self.target.identity.clone(),
                self.target.head.id(),
                dismissed,
            );
            (self.summary, self.origin) = (report.summary, Origin::EarlierRun);
            return false;
        }
        // The state may fail to verify only because the model key is wrong. Posting nothing is
        // safe, since it clears no finding.
        let is_blocked = claims::any_blocker(history, dismissed);
        let is_safe = |tally: &Tally| tally.outcome != Outcome::Success || !is_blocked;
        let stays = history.other_states.iter().any(|it| is_finished(&it))
            && !history.has_extras()
            && status.own.as_ref().is_some_and(is_safe);
        if stays {
            self.origin = Origin::EarlierRun;
        }
        stays
    }

    /// Adds the open blockers that a complete review does not mention. It was never told of them,
    /// so it cannot have cleared them.
    fn adopt_blockers(&mut self) {
        let mut late = self.unchecked();
        late.retain(|it| self.is_whole() && it.stands() && it.severity.blocks());
        for finding in late {
            self.adopted.push(finding.fingerprint.clone());
            self.summary.findings.push(Finding {
                grounded: true,
                ..finding
            });
            self.summary.conclude();
        }
    }

    async fn write_everything(&mut self) -> anyhow::Result<()> {
        let unchecked = if self.is_whole() {
            Vec::new()
        } else {
            self.unchecked()
        };
        let mut state = self.next_state(&unchecked);
        let is_current = self
            .pending
            .history
            .summary_if_current(&self.pending.dismissed)
            .is_some();
        if self.origin == Origin::EarlierRun && is_current && self.adopted.is_empty() {
            return self.set_status(&mut state, &unchecked).await;
        }
        // Whatever fails here, the summary can still deliver every finding.
        let threads = self.start_threads().await;
        let marks = self.mark_threads(&mut state).await;
        let status = self.set_status(&mut state, &unchecked).await;
        let others = threads.and(marks).and(status);
        state.delivered = others.is_ok();
        self.write_summary(state).await?;
        others
    }

    /// Whether what is there now, after our writes and maybe another run's, can stay.
    async fn is_settled(&mut self) -> anyhow::Result<bool> {
        self.read_everything().await?;
        let (history, unchecked) = (&self.pending.history, self.unchecked());
        let has_late_blocker = unchecked
            .iter()
            .any(|it| it.stands() && it.severity.blocks());
        let is_overwritten = (history.summary.as_ref())
            .is_some_and(|it| !wording::states(&it.body, self.summary.verdict));
        if history.has_extras() || is_overwritten || (self.is_whole() && has_late_blocker) {
            return Ok(false);
        }
        let standing = self.standing(if self.is_whole() { &[] } else { &unchecked });
        Ok(self
            .batch
            .status_due(self.forge, &self.pending, standing)
            .await?
            .is_none())
    }

    /// [`standing`], where what the summary took over from another review is unchecked too.
    fn standing(&self, unchecked: &[Finding]) -> (Tally, String) {
        let taken_over = self.summary.findings.iter().filter(|it| {
            self.adopted.contains(&it.fingerprint)
                || (self.origin == Origin::RulesAlone && it.source != Source::Rules)
        });
        standing(
            &self.summary,
            &Vec::from_iter(taken_over.chain(unchecked).cloned()),
            self.pending.manner.advisory,
        )
    }

    fn next_state(&self, unchecked: &[Finding]) -> State {
        let Pending {
            pull,
            history,
            dismissed,
            ..
        } = &self.pending;
        let (summary, earlier) = (&self.summary, history.state.clone().unwrap_or_default());
        let kept = summary
            .findings
            .iter()
            .filter(|finding| !finding.is_refuted());
        let findings: Vec<Finding> = kept.chain(unchecked).cloned().collect();
        let mut fixed = earlier.fixed;
        fixed.retain(|old| !holds(&findings, &old.finding) && !holds(&summary.fixed, &old.finding));
        fixed.extend(summary.fixed.iter().map(|finding| Fixed {
            finding: finding.clone(),
            commit: self.target.head.id().short().to_owned(),
        }));
        let same_head = earlier.head == pull.head;
        let merge_base = self.target.base.id().to_string();
        // A base that merely moved on is no reason to edit the summary.
        let base = if same_head && earlier.merge_base == merge_base {
            earlier.base
        } else {
            pull.base.clone()
        };
        let without_output = |check: &CheckResult| CheckResult {
            output: String::new(),
            ..check.clone()
        };
        // What was adopted has yet to be checked.
        let is_final = self.is_whole() && self.adopted.is_empty();
        let gaps = summary.gaps.iter().filter(|_| is_final);
        let mut state = State {
            head: pull.head.clone(),
            tree: self.pending.fetched.tree.clone(),
            trusted: match self.origin {
                Origin::EarlierRun => earlier.trusted,
                // It is compared only where there are gaps, and must not otherwise cause an edit.
                _ if summary.is_complete() => String::new(),
                _ => self.pending.fetched.trusted.clone(),
            },
            gaps: gaps.map(|gap| gap.public().to_owned()).collect(),
            sandbox: summary.sandbox_id.clone(),
            overview: summary.overview.clone(),
            manner: self.pending.manner,
            policy: self.batch.reviewer.options.policy.manner_digest(),
            terse: earlier.terse
                && summary
                    .calls
                    .iter()
                    .all(|it| Stage::of_call(it) != Some(Stage::Lenses)),
            fixed_count: self.worth.map(|worth| worth.fixed),
            base_branch: pull.base_branch.clone(),
            merge_base,
            base,
            settings: match self.origin {
                Origin::EarlierRun => earlier.settings,
                Origin::ThisRun | Origin::RulesAlone => self.batch.reviewer.settings_digest(),
            },
            complete: is_final && summary.is_complete(),
            used_model: summary.used_model,
            findings,
            retracted: summary
                .retracted
                .iter()
                .filter(|it| it.severity.blocks())
                .cloned()
                .collect(),
            allowed: summary.allowed.clone(),
            edited_lock_files: summary.checklist.edited_lock_files.clone(),
            checks: summary
                .checklist
                .results
                .iter()
                .map(without_output)
                .collect(),
            abridged: earlier.abridged && earlier.coverage == summary.coverage,
            coverage: summary.coverage.clone(),
            fixed,
            dismissed: dismissed.clone(),
            threads: earlier.threads,
            status: earlier.status.filter(|_| same_head),
            ..State::default()
        };
        state.set_spent(self.worth.and_then(|worth| worth.cost_usd));
        state
    }

    async fn set_status(&mut self, state: &mut State, unchecked: &[Finding]) -> anyhow::Result<()> {
        let (tally, headline) = self.standing(unchecked);
        let due = self
            .batch
            .status_due(self.forge, &self.pending, (tally, headline.clone()));
        if let Some(status) = due.await? {
            self.forge
                .set_status(&self.pending.pull, STATUS_NAME, &status)
                .await?;
            self.wrote = true;
        }
        state.status = Some(headline);
        Ok(())
    }

    async fn write_summary(&mut self, mut state: State) -> anyhow::Result<()> {
        let (id, history) = (&self.pending.pull.id, &self.pending.history);
        let seal = |state: &State| {
            state
                .clone()
                .seal(self.batch.settings.state_key.as_ref(), id)
        };
        let links: BTreeMap<&str, &str> = (self.summary.standing())
            .filter_map(|finding| {
                let (thread, _) = history.thread(&finding.fingerprint)?;
                Some((finding.fingerprint.as_str(), thread.comment.url.as_str()))
            })
            .collect();
        state.text = text_digest("");
        let room = MAX_COMMENT - seal(&state)?.len() - STATE_MARGIN;
        let is_rules_alone = self.origin == Origin::RulesAlone;
        let text = wording::summary(&self.summary, is_rules_alone, &state, &links, room);
        state.text = text_digest(&text);
        let body = marker::join_state(&text, &seal(&state)?);
        match &history.summary {
            Some(comment) if text_digest(&comment.body) == text_digest(&body) => {}
            Some(comment) => {
                self.forge.edit_comment(id, comment, &body).await?;
                self.wrote = true;
            }
            None => {
                self.summary_url = self.forge.comment(id, &body).await?.url;
                self.wrote = true;
            }
        }
        for extra in &history.extra_summaries {
            let body = wording::retired("The review's summary is in an earlier comment.");
            self.forge.edit_comment(id, extra, &body).await?;
            self.wrote = true;
        }
        Ok(())
    }
}
