//! The inline comments: one thread for each finding that lies in the diff.

use playrunner_engine::{Finding, Topic};
use playrunner_forge::NewThread;

use super::{Post, positions, wording};
use crate::blocking;
use crate::state::State;

/// Findings beyond the worst this many go in the summary.
const MAX_THREADS: usize = 50;
const MAX_FIXED: usize = 20;

impl Post<'_, '_> {
    /// Starts a thread for each finding that has none and lies in the diff.
    pub(super) async fn start_threads(&mut self) -> anyhow::Result<()> {
        let (posted, new): (Vec<_>, Vec<_>) = self
            .summary
            .standing()
            .partition(|finding| self.pending.history.thread(&finding.fingerprint).is_some());
        let (new, base, head) = (
            new.into_iter().cloned().collect(),
            self.target.base.clone(),
            self.target.head.clone(),
        );
        let placed = blocking(move || positions::place(new, &base, &head)).await?;
        let kind = self.pending.pull.id.repo.site.kind;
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
        let together = self.forge.start_threads(&self.pending.pull, &threads).await;
        self.read_comments().await?;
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
            if outcome.is_ok() && self.pending.history.thread(fingerprint).is_none() {
                let alone = self
                    .forge
                    .start_threads(&self.pending.pull, std::slice::from_ref(thread))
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
        self.read_comments().await?;
        Ok(outcome?)
    }

    /// Marks fixed and refuted findings, reopens those that came back, retires duplicates, and
    /// records whose thread is whose.
    pub(super) async fn mark_threads(&mut self, state: &mut State) -> anyhow::Result<()> {
        let mut edits = Vec::new();
        state
            .threads
            .retain(|fingerprint, _| self.pending.history.thread(fingerprint).is_some());
        for finding in self.summary.standing() {
            let Some((thread, says_fixed)) = self.pending.history.thread(&finding.fingerprint)
            else {
                continue;
            };
            // A thread that someone else already resolved is not recorded, since its marker may
            // have named another finding then. GitHub names no one for a thread that an App
            // resolved.
            if thread
                .resolved_by
                .as_ref()
                .is_none_or(|user| user.login.is_empty() || self.pending.history.is_me(user))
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
            if let Some((thread, false)) = self.pending.history.thread(&fixed.finding.fingerprint) {
                edits.push((thread, wording::fixed_thread(fixed), true));
            }
        }
        for finding in self.summary.findings.iter().filter(|it| it.is_refuted()) {
            if let Some((thread, false)) = self.pending.history.thread(&finding.fingerprint) {
                edits.push((thread, wording::refuted_thread(finding), true));
            }
        }
        for thread in self.pending.history.extra_threads() {
            edits.push((
                thread,
                wording::retired("Another thread has this finding."),
                true,
            ));
        }
        for (thread, body, resolved) in edits {
            self.forge
                .edit_thread(&self.pending.pull.id, thread, &body, resolved)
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
        let mut earlier = self
            .pending
            .history
            .state
            .iter()
            .flat_map(|state| &state.findings);
        !comment.contains(&wording::severity(finding))
            || earlier.any(|old| {
                old.fingerprint == finding.fingerprint
                    && !Topic::of(&old.description).matches(&Topic::of(&finding.description))
            })
    }
}
