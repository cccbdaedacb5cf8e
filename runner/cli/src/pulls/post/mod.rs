//! Bringing a pull request's comments and status into line with a report.
//!
//! Each step looks at what is there first, and the summary goes last with the state, so a run
//! that fails or is killed at any point is finished by the next without a duplicate.

mod positions;
mod wording;

use std::collections::BTreeMap;

use anyhow::ensure;
use playrunner_forge::{Forge, MAX_COMMENT, NewThread, Outcome, Pull, Status};
use playrunner_review::{
    Finding, PostStatus, Posting, Progress, Report, Stage, Summary, Target, Topic, Verdict,
};

use super::history::History;
use super::state::{Fixed, State, text_digest};
use super::{Batch, STATUS_NAME, blocking, marker};

/// Findings beyond the worst this many go in the summary.
const MAX_THREADS: usize = 50;
const MAX_FIXED: usize = 20;
/// Room for the state's markers, and for its compressing differently once it holds a digest.
const STATE_MARGIN: usize = 512;

impl Batch<'_> {
    pub(super) async fn post(
        &self,
        forge: &dyn Forge,
        pull: &Pull,
        target: &Target,
        report: &Report,
    ) -> Posting {
        let label = &report.identity.label;
        self.observer.notify(label, Progress::Started(Stage::Post));
        let mut post = Post {
            batch: self,
            forge,
            pull,
            target,
            summary: &report.summary,
            history: History::default(),
            wrote: false,
        };
        let (status, error) = match post.deliver().await {
            Ok(status) => (status, String::new()),
            Err(error) => (PostStatus::Failed, self.describe(&error)),
        };
        let url = post
            .history
            .summary
            .map(|comment| comment.url)
            .unwrap_or_default();
        let line = match status {
            PostStatus::Posted => self.masked(&url),
            PostStatus::Unchanged => "nothing new to post".to_owned(),
            PostStatus::Stale => {
                "the pull request changed during the review, so nothing was posted".to_owned()
            }
            PostStatus::Failed => format!("failed: {error}"),
        };
        self.observer
            .notify(label, Progress::Finished(Stage::Post, line));
        Posting { status, url, error }
    }
}

struct Post<'a, 'b> {
    batch: &'a Batch<'b>,
    forge: &'a dyn Forge,
    pull: &'a Pull,
    target: &'a Target,
    summary: &'a Summary,
    history: History,
    wrote: bool,
}

impl Post<'_, '_> {
    async fn deliver(&mut self) -> anyhow::Result<PostStatus> {
        // Read again, since a review takes minutes and another run may have posted.
        self.read_history().await?;
        ensure!(
            self.history.me.is_some(),
            "no token that can post is set for {}",
            self.pull.id.repo.site
        );
        let now = self.forge.pull(&self.pull.id).await?;
        if (&now.head, &now.base_branch) != (&self.pull.head, &self.pull.base_branch) {
            return Ok(PostStatus::Stale);
        }
        let mut state = self.next_state();
        // Whatever fails here, the summary can still deliver every finding.
        let threads = self.start_threads().await;
        let marks = self.mark_threads(&mut state).await;
        let status = self.set_status(&mut state).await;
        let others = threads.and(marks).and(status);
        state.delivered = others.is_ok();
        self.write_summary(state).await?;
        others.map(|()| {
            if self.wrote {
                PostStatus::Posted
            } else {
                PostStatus::Unchanged
            }
        })
    }

    async fn read_history(&mut self) -> anyhow::Result<()> {
        self.history = History::read(
            self.forge,
            &self.pull.id,
            self.batch.settings.state_key.as_ref(),
        )
        .await?;
        Ok(())
    }

    fn next_state(&self) -> State {
        let (summary, earlier) = (self.summary, self.history.state.clone().unwrap_or_default());
        let mut findings: Vec<Finding> = summary
            .findings
            .iter()
            .filter(|finding| !finding.is_refuted())
            .cloned()
            .collect();
        let holds = |list: &[Finding], finding: &Finding| {
            list.iter()
                .any(|other| other.fingerprint == finding.fingerprint)
        };
        let mut fixed = earlier.fixed;
        fixed.retain(|old| !holds(&findings, &old.finding) && !holds(&summary.fixed, &old.finding));
        let commit = self.target.head.id().short();
        fixed.extend(summary.fixed.iter().map(|finding| Fixed {
            finding: finding.clone(),
            commit: commit.to_owned(),
        }));
        if !summary.is_complete() {
            // What a broken review never got to is still open.
            let unchecked = earlier
                .findings
                .into_iter()
                .filter(|old| !holds(&summary.findings, old) && !holds(&summary.fixed, old));
            findings.extend(unchecked);
        }
        let same_head = earlier.head == self.pull.head;
        let merge_base = self.target.base.id().to_string();
        // A base that merely moved on is no reason to edit the summary.
        let base = if same_head && earlier.merge_base == merge_base {
            earlier.base
        } else {
            self.pull.base.clone()
        };
        State {
            head: self.pull.head.clone(),
            base_branch: self.pull.base_branch.clone(),
            merge_base,
            base,
            settings: self.batch.reviewer.settings_digest(),
            complete: summary.is_complete(),
            used_model: summary.used_model,
            findings,
            abridged: earlier.abridged && earlier.coverage == summary.coverage,
            coverage: summary.coverage.clone(),
            fixed,
            dismissed: self.target.dismissed.clone(),
            threads: earlier.threads,
            status: earlier.status.filter(|_| same_head),
            ..State::default()
        }
    }

    /// Starts a thread for each finding that has none and lies in the diff.
    async fn start_threads(&mut self) -> anyhow::Result<()> {
        let (posted, new): (Vec<_>, Vec<_>) = self
            .summary
            .standing()
            .partition(|finding| self.history.thread(&finding.fingerprint).is_some());
        let (new, base, head) = (
            new.into_iter().cloned().collect(),
            self.target.base.clone(),
            self.target.head.clone(),
        );
        let placed = blocking(move || positions::place(new, &base, &head)).await?;
        let kind = self.pull.id.repo.site.kind;
        let (fingerprints, threads): (Vec<_>, Vec<_>) = placed
            .into_iter()
            .take(MAX_THREADS.saturating_sub(posted.len()))
            .map(|(finding, position)| {
                let body = wording::open_thread(&finding, Some((kind, &position)));
                (finding.fingerprint, NewThread { position, body })
            })
            .unzip();
        if threads.is_empty() {
            return Ok(());
        }
        let together = self.forge.start_threads(self.pull, &threads).await;
        self.read_history().await?;
        match together {
            Err(error) if error.is_rejection() => {}
            other => {
                self.wrote = true;
                return Ok(other?);
            }
        }
        // The forge does not say which position it refused. That finding stays in the summary.
        let mut outcome = Ok(());
        for (fingerprint, thread) in fingerprints.iter().zip(&threads) {
            if outcome.is_ok() && self.history.thread(fingerprint).is_none() {
                let alone = self
                    .forge
                    .start_threads(self.pull, std::slice::from_ref(thread))
                    .await;
                outcome = alone.or_else(|error| {
                    if error.is_rejection() {
                        Ok(())
                    } else {
                        Err(error)
                    }
                });
            }
        }
        self.read_history().await?;
        Ok(outcome?)
    }

    /// Marks fixed and refuted findings, reopens those that came back, and records whose thread
    /// is whose.
    async fn mark_threads(&mut self, state: &mut State) -> anyhow::Result<()> {
        let mut edits = Vec::new();
        state
            .threads
            .retain(|fingerprint, _| self.history.thread(fingerprint).is_some());
        for finding in self.summary.standing() {
            let Some((thread, says_fixed)) = self.history.thread(&finding.fingerprint) else {
                continue;
            };
            // One that is resolved already may have been resolved as something else.
            // GitHub names no one for a thread that an App resolved.
            if thread
                .resolved_by
                .as_ref()
                .is_none_or(|user| user.login.is_empty() || self.history.is_me(user))
            {
                state
                    .threads
                    .insert(finding.fingerprint.clone(), thread.comment.id);
            }
            if says_fixed || self.is_outdated(&thread.comment.body, finding) {
                edits.push((thread, wording::open_thread(finding, None), false));
            }
        }
        for fixed in &state.fixed {
            state.threads.remove(&fixed.finding.fingerprint);
            if let Some((thread, false)) = self.history.thread(&fixed.finding.fingerprint) {
                edits.push((thread, wording::fixed_thread(fixed), true));
            }
        }
        for finding in self.summary.findings.iter().filter(|it| it.is_refuted()) {
            if let Some((thread, false)) = self.history.thread(&finding.fingerprint) {
                edits.push((thread, wording::refuted_thread(finding), true));
            }
        }
        for (thread, body, resolved) in edits {
            self.forge
                .edit_thread(&self.pull.id, thread, &body, resolved)
                .await?;
            self.wrote = true;
        }
        state
            .fixed
            .drain(..state.fixed.len().saturating_sub(MAX_FIXED));
        Ok(())
    }

    /// A finding takes over the thread of an earlier one on the same code, which may have been
    /// milder, or another defect. A mere rewording leaves the comment as it is.
    fn is_outdated(&self, comment: &str, finding: &Finding) -> bool {
        let mut earlier = self.history.state.iter().flat_map(|state| &state.findings);
        !comment.contains(&wording::severity(finding))
            || earlier.any(|old| {
                old.fingerprint == finding.fingerprint
                    && !Topic::of(&old.description).matches(&Topic::of(&finding.description))
            })
    }

    async fn set_status(&mut self, state: &mut State) -> anyhow::Result<()> {
        let description = wording::headline(self.summary);
        if state.status.as_ref() == Some(&description) {
            return Ok(());
        }
        let outcome = match self.summary.verdict {
            Verdict::ReadyForHumanReview | Verdict::RulesPassed | Verdict::NothingToReview => {
                Outcome::Success
            }
            Verdict::NeedsChanges => Outcome::Failure,
            Verdict::Incomplete | Verdict::Skipped => Outcome::Error,
        };
        let url = self.pull.id.pull_url();
        self.forge
            .set_status(
                self.pull,
                &Status {
                    name: STATUS_NAME,
                    outcome,
                    description: &description,
                    url: &url,
                },
            )
            .await?;
        state.status = Some(description);
        self.wrote = true;
        Ok(())
    }

    async fn write_summary(&mut self, mut state: State) -> anyhow::Result<()> {
        let id = &self.pull.id;
        let seal = |state: &State| {
            self.batch
                .settings
                .state_key
                .as_ref()
                .map(|key| state.clone().seal(key, id))
                .transpose()
        };
        let links: BTreeMap<&str, &str> = self
            .summary
            .standing()
            .filter_map(|finding| {
                Some((
                    finding.fingerprint.as_str(),
                    self.history
                        .thread(&finding.fingerprint)?
                        .0
                        .comment
                        .url
                        .as_str(),
                ))
            })
            .collect();
        state.text = text_digest("");
        let room = MAX_COMMENT - seal(&state)?.map_or(0, |sealed| sealed.len() + STATE_MARGIN);
        let text = wording::summary(self.summary, &state, &links, room);
        state.text = text_digest(&text);
        let body = marker::join_state(&text, seal(&state)?.as_deref());
        match &self.history.summary {
            Some(comment) if text_digest(&comment.body) == text_digest(&body) => return Ok(()),
            Some(comment) => self.forge.edit_comment(id, comment, &body).await?,
            None => self.history.summary = Some(self.forge.comment(id, &body).await?),
        }
        self.wrote = true;
        Ok(())
    }
}
