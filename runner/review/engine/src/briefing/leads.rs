//! The leads as a model is shown them: screened, masked, and short.

use std::time::Duration;

use playrunner_context::{self as context, Lead, Reason};
use playrunner_text::{clip, one_line, quoted};
use serde::{Deserialize, Serialize};

use super::{Briefing, ChangedFile};
use crate::sources::lines_of;
use crate::{Options, Screening, Side};

/// For all that one review asks of the history before its first call.
const HISTORY_PATIENCE: Duration = Duration::from_secs(5);
const MAX_LINE: usize = 160;
/// Of a fix's message. Of any other commit, only the subject is shown.
const MAX_FIX_MESSAGE: usize = 600;

#[derive(Clone, Serialize)]
pub(crate) struct ShownLead {
    reason: &'static str,
    word: String,
    lines: String,
    has_more: bool,
}

/// What is known of the change as a whole. It depends on how much history a clone has, and on a
/// deadline, so a review records it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Past {
    origins: Vec<Origin>,
    companions: Vec<Companion>,
    versions: String,
    platforms: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Origin {
    path: String,
    lines: String,
    commit: String,
    is_fix: bool,
    message: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Companion {
    path: String,
    changed: String,
    times: usize,
    out_of: usize,
}

impl Past {
    /// Without what is about other files than these.
    pub(super) fn about<'a>(&self, files: impl Iterator<Item = &'a ChangedFile>) -> Self {
        let paths = Vec::from_iter(files.map(|file| one_line(file.path())));
        let mut past = self.clone();
        past.origins.retain(|it| paths.contains(&it.path));
        past.companions.retain(|it| paths.contains(&it.changed));
        past
    }
}

impl Briefing {
    pub fn past(&self, options: &Options) -> Past {
        let sources = &self.sources;
        // A file that was reviewed before, or is not reviewed at all, has changed all the same.
        let describe = |file: &ChangedFile| {
            let mut change = file.for_context();
            let is_due = file.omission.is_none() && !file.sent_before;
            change.old_path = change.old_path.filter(|_| is_due);
            change
        };
        let changes = Vec::from_iter(self.files.iter().map(describe));
        let history = sources.base.history(HISTORY_PATIENCE);
        let (origins, companions, support) = std::thread::scope(|scope| {
            let (history, changes) = (history.as_ref(), &changes);
            let origins = scope.spawn(move || {
                let history = history.filter(|_| !options.withhold_description)?;
                Some(context::origins(history, changes))
            });
            let support = context::support(&sources.head, changes);
            let companions = history.map(|it| context::companions(it, &sources.head, changes));
            (origins.join().ok().flatten(), companions, support)
        });
        let name = |path: &str| one_line(&sources.clean(path));
        let origins = origins.into_iter().flatten().map(|origin| {
            let message = match origin.is_fix {
                true => clip(
                    &sources.clean(&origin.commit.explanation()),
                    MAX_FIX_MESSAGE,
                ),
                false => clip(&sources.clean(origin.commit.subject()), MAX_LINE),
            };
            Origin {
                path: name(&origin.path),
                lines: lines_of(&origin.lines),
                commit: origin.commit.id.short().to_owned(),
                is_fix: origin.is_fix,
                message: quoted(&message),
            }
        });
        let companions = companions.into_iter().flatten().map(|it| Companion {
            path: name(&it.path),
            changed: name(&it.changed),
            times: it.times_together,
            out_of: it.out_of,
        });
        Past {
            origins: origins.collect(),
            companions: companions.collect(),
            versions: self.listing(&support.versions, "", options.screening),
            platforms: support.platforms.join(", "),
        }
    }

    pub(super) fn shown(&self, lead: &Lead, screening: Screening) -> Option<ShownLead> {
        let lines = self.listing(&lead.places, &lead.word, screening);
        // So a word that is a secret, or only in comments that are screened, is never named.
        (!lines.is_empty()).then(|| ShownLead {
            reason: match lead.reason {
                Reason::Leftover => "leftover",
                Reason::Twin => "twin",
                Reason::Dropped => "dropped",
                Reason::Shared => "shared",
            },
            word: lead.word.clone(),
            lines,
            has_more: lead.has_more,
        })
    }

    /// Those of the lines that still hold `word` once they are screened and masked.
    fn listing(&self, places: &[(String, usize)], word: &str, screening: Screening) -> String {
        let mut rows = Vec::new();
        for places in places.chunk_by(|one, other| one.0 == other.0) {
            let path = &places[0].0;
            let Ok(Some(text)) = self.sources.raw(Side::New, path) else {
                continue;
            };
            let text = self.sources.clean_file(path, &screening.apply(path, &text));
            let name = one_line(&self.sources.clean(path));
            rows.extend(places.iter().filter_map(|(_, number)| {
                let line = text
                    .lines()
                    .nth(number - 1)
                    .filter(|it| it.contains(word))?;
                Some(format!(
                    "- {name}:{number}: {}",
                    clip(line.trim(), MAX_LINE)
                ))
            }));
        }
        rows.join("\n")
    }
}
