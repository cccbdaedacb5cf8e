//! The inline comments: a thread for each finding that lies in the diff, which findings on the
//! same lines share.

use std::collections::BTreeMap;

use playrunner_engine::{Fate, Finding, Topic};
use playrunner_forge::{Kind, NewThread, Position, Thread};

use super::{Post, positions, wording};
use crate::blocking;
use crate::marker::{self, OfFinding};
use crate::state::State;

/// Findings beyond the worst this many go in the summary.
const MAX_THREADS: usize = 50;
const MAX_FIXED: usize = 20;
/// Well within what a forge takes, so that a section has room to grow.
const MAX_SHARED_BYTES: usize = 16_000;

impl Post<'_, '_> {
    /// Starts a thread for each finding that has none and lies in the diff.
    pub(super) async fn start_threads(&mut self) -> anyhow::Result<()> {
        let (posted, new): (Vec<_>, Vec<_>) = self
            .summary
            .standing()
            .filter(|finding| finding.severity >= self.pending.manner.inline_from)
            .partition(|finding| self.pending.history.thread(&finding.fingerprint).is_some());
        let (new, base, head) = (
            new.into_iter().cloned().collect(),
            self.target.base.clone(),
            self.target.head.clone(),
        );
        let placed = blocking(move || positions::place(new, &base, &head)).await?;
        let kind = self.pending.pull.id.repo.site.kind;
        let placed = placed
            .into_iter()
            .take(MAX_THREADS.saturating_sub(posted.len()));
        let (fingerprints, threads): (Vec<_>, Vec<_>) = shared(placed, kind).into_iter().unzip();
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
        let mut edits = Edits::default();
        state
            .threads
            .retain(|fingerprint, _| self.pending.history.thread(fingerprint).is_some());
        for finding in self.summary.standing() {
            let Some((thread, section)) = self.pending.history.thread(&finding.fingerprint) else {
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
            if section.fixed {
                edits.replace((thread, section), wording::reopened_thread(finding));
            } else if wording::is_dismissed(section.text) || self.is_outdated(section.text, finding)
            {
                edits.replace((thread, section), wording::open_thread(finding, None));
            }
        }
        let history = &self.pending.history;
        let open = |finding: &Finding| {
            history
                .thread(&finding.fingerprint)
                .filter(|it| !it.1.fixed)
        };
        for fixed in &state.fixed {
            state.threads.remove(&fixed.finding.fingerprint);
            if let Some(place) = open(&fixed.finding) {
                edits.replace(place, wording::fixed_thread(fixed));
            }
        }
        for finding in self.summary.findings.iter().filter(|it| it.is_refuted()) {
            if let Some(place) = open(finding) {
                edits.replace(place, wording::refuted_thread(finding));
            }
        }
        for finding in self.summary.with_fate(&[Fate::Dismissed]) {
            if let Some(place) = open(finding).filter(|it| !wording::is_dismissed(it.1.text)) {
                edits.replace(place, wording::open_thread(finding, None));
            }
        }
        for place in history.extra_threads() {
            edits.replace(place, wording::retired("Another thread has this finding."));
        }
        for (thread, sections) in edits.0.into_values() {
            let is_open = |text: &String| OfFinding::read(text).is_some_and(|it| !it.fixed);
            // To reopen a thread that a maintainer resolved would undo the dismissal.
            let is_dismissal = thread.resolved_by.is_some()
                && sections.iter().any(|text| wording::is_dismissed(text));
            let (body, resolved) = (
                marker::join_sections(&sections),
                is_dismissal || !sections.iter().any(is_open),
            );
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

/// The threads to start, each with the fingerprint of its first finding.
fn shared(
    placed: impl Iterator<Item = (Finding, Position)>,
    kind: Kind,
) -> Vec<(String, NewThread)> {
    let mut threads: Vec<(Finding, NewThread)> = Vec::new();
    for (finding, position) in placed {
        let section = |position| wording::open_thread(&finding, Some((kind, position)));
        let own = section(&position);
        let takes = |(first, thread): &&mut (Finding, NewThread)| {
            first.file == finding.file
                && first.overlaps(&finding)
                && thread.body.len() + own.len() <= MAX_SHARED_BYTES
        };
        match threads.iter_mut().find(takes) {
            Some((_, thread)) => {
                let sections = [thread.body.clone(), section(&thread.position)];
                thread.body = marker::join_sections(&sections);
            }
            None => threads.push((
                finding,
                NewThread {
                    position,
                    body: own,
                },
            )),
        }
    }
    let named = |(first, thread): (Finding, _)| (first.fingerprint, thread);
    threads.into_iter().map(named).collect()
}

/// By a comment's id, the sections that it is to have.
#[derive(Default)]
struct Edits<'a>(BTreeMap<u64, (&'a Thread, Vec<String>)>);

impl<'a> Edits<'a> {
    fn replace(&mut self, (thread, section): (&'a Thread, OfFinding), text: String) {
        let as_posted = || marker::sections(&thread.comment.body);
        let entry = self.0.entry(thread.comment.id);
        let (_, sections) =
            entry.or_insert_with(|| (thread, as_posted().map(str::to_owned).collect()));
        if let Some(index) = as_posted().position(|it| it == section.text) {
            sections[index] = text;
        }
    }
}
