//! Where the checklist and the repository's environment join a review.

use super::Pipeline;
use crate::briefing::Briefing;
use crate::checklist::{self, Checklist};
use crate::conversations::Conversations;
use crate::{Gap, Progress, Sources};

impl Pipeline<'_> {
    pub(super) async fn checklist(&self, briefing: &Briefing) -> Checklist {
        if let Some(recorded) = &self.recorded_checklist {
            return recorded.clone();
        }
        let items = if briefing.files.is_empty() {
            &[][..]
        } else {
            &briefing.checklist
        };
        checklist::run(
            items,
            self.target,
            self.sandbox.as_ref(),
            self.options.checklist_timeout,
            &briefing.sources,
            &self.teller(),
        )
        .await
    }

    /// Models use the environment even where there is no checklist. It is made here, since a
    /// function call's time limit would cut a setup short.
    pub(super) async fn checklist_for_models(&self, briefing: &Briefing) -> Checklist {
        let mut prepared = Ok(());
        if let Some(sandbox) = &self.sandbox {
            prepared = sandbox.workshop().await.prepare(&self.teller()).await;
        }
        let mut checklist = self.checklist(briefing).await;
        if let Err(failure) = prepared {
            checklist.error = Some(briefing.sources.clean(&failure.to_string()));
        }
        checklist
    }

    fn teller(&self) -> impl Fn(&str) + Sync {
        let (observer, label) = (self.observer, &self.target.identity.label);
        move |note| observer.notify(label, Progress::Note(note.to_owned()))
    }

    /// Output holds timings and the like, so a resumed review must quote the first run's.
    pub(super) fn remember_checklist(
        &mut self,
        mut checklist: Checklist,
        conversations: &Conversations,
    ) {
        let is_whole = checklist.error.is_none() && checklist.unreadable.is_empty();
        if checklist.triggered && is_whole && self.recorded_checklist.is_none() {
            checklist = conversations.remembered("checklist", checklist);
        }
        self.take_checklist(checklist, &conversations.briefing.sources);
    }

    pub(super) fn take_checklist(&mut self, checklist: Checklist, sources: &Sources) {
        let summary = &mut self.summary;
        if let Some(cause) = &checklist.error {
            let what = match checklist.triggered {
                true => "the checklist could not be run",
                false => "the repository's environment could not be made",
            };
            summary.add_gap(Gap::caused(what, cause));
        }
        for unreadable in &checklist.unreadable {
            summary.add_gap(Gap::of_the_change(unreadable));
        }
        self.unfinished |= checklist.error.is_some() || !checklist.unreadable.is_empty();
        let notes = self.sandbox.iter().flat_map(|it| it.notes());
        summary.notes.extend(notes.map(|note| sources.clean(note)));
        summary.notes.extend(checklist.old_dependencies());
        summary.findings.extend(checklist.findings.iter().cloned());
        summary.checklist = checklist;
    }
}
