//! What a pull request's comments say: our earlier ones, dismissals, and other people's remarks.

use std::collections::{BTreeSet, HashMap};

use playrunner_forge::{Comment, Discussion, Forge, Pull, Result, Thread, User, seal};

use super::marker::{self, OfFinding};
use super::state::{State, text_digest};

pub const DISMISS_COMMAND: &str = "playrunner dismiss";
const MAX_REMARKS: usize = 100;

#[derive(Default)]
pub struct History {
    /// Who we post as, if we can.
    pub me: Option<User>,
    discussion: Discussion,
    /// The live summary, which is the oldest.
    pub summary: Option<Comment>,
    /// Those that runs at the same moment posted beside it.
    pub extra_summaries: Vec<Comment>,
    /// Only if it verifies. Nothing else here can clear a finding.
    pub state: Option<State>,
    /// The states that do not verify, or that another summary's has outranked.
    pub other_states: Vec<State>,
}

impl History {
    pub async fn read(forge: &dyn Forge, pull: &Pull, key: Option<&seal::Key>) -> Result<Self> {
        let mut history = Self {
            me: forge.identity().await?,
            discussion: forge.discussion(&pull.id).await?,
            ..Self::default()
        };
        let comments = history.discussion.comments.iter();
        let summaries: Vec<Comment> = comments
            .filter(|it| history.is_me(&it.author) && marker::is_summary(&it.body))
            .cloned()
            .collect();
        let mut verified = Vec::new();
        for sealed in summaries
            .iter()
            .filter_map(|it| marker::split_state(&it.body).1)
        {
            match key.and_then(|key| State::open(key, &pull.id, sealed)) {
                Some(state) => verified.push(state),
                None => history.other_states.extend(seal::open_unverified(sealed)),
            }
        }
        verified.sort_by_key(|state| (state.head != pull.head, !state.complete));
        let (mut verified, mut summaries) = (verified.into_iter(), summaries.into_iter());
        (history.state, history.summary) = (verified.next(), summaries.next());
        history.other_states.extend(verified);
        history.extra_summaries.extend(summaries);
        Ok(history)
    }

    pub fn is_me(&self, user: &User) -> bool {
        self.me.as_ref().is_some_and(|me| me.is(user))
    }

    /// Our inline comments, once for each finding in them.
    pub fn threads(&self) -> impl Iterator<Item = (&Thread, OfFinding<'_>)> {
        let threads = self.discussion.threads.iter();
        threads
            .filter(|thread| self.is_me(&thread.comment.author))
            .filter(|thread| marker::is_marked(&thread.comment.body))
            .flat_map(|thread| {
                let sections = marker::sections(&thread.comment.body);
                sections.filter_map(move |text| Some((thread, OfFinding::read(text)?)))
            })
    }

    /// Our inline comment for a finding, and the finding's section of it.
    pub fn thread(&self, fingerprint: &str) -> Option<(&Thread, OfFinding<'_>)> {
        let given = self
            .state
            .as_ref()
            .and_then(|state| state.threads.get(fingerprint));
        self.threads()
            .filter(|(_, marker)| marker.fingerprint == fingerprint)
            .min_by_key(|(thread, _)| (given != Some(&thread.comment.id), thread.comment.id))
    }

    /// Duplicate threads: open ones for a finding that already has another.
    pub fn extra_threads(&self) -> impl Iterator<Item = (&Thread, OfFinding<'_>)> {
        let is_extra = |(thread, marker): &(&Thread, OfFinding)| {
            let own = self.thread(marker.fingerprint);
            !marker.fixed && own.is_some_and(|(own, _)| own.comment.id != thread.comment.id)
        };
        self.threads().filter(is_extra)
    }

    pub fn has_extras(&self) -> bool {
        !self.extra_summaries.is_empty() || self.extra_threads().next().is_some()
    }

    /// The summary, if posting the same review again would change no comment.
    pub fn summary_if_current(&self, dismissed: &BTreeSet<String>) -> Option<&Comment> {
        let (summary, state) = self.summary.as_ref().zip(self.state.as_ref())?;
        let untouched = state.text == text_digest(marker::split_state(&summary.body).0);
        let mut standing = state.findings.iter().filter(|finding| finding.stands());
        let none_closed =
            standing.all(|it| self.thread(&it.fingerprint).is_none_or(|(_, it)| !it.fixed));
        let none_deleted = state.threads.keys().all(|it| self.thread(it).is_some());
        let as_posted = untouched && none_closed && none_deleted && !self.has_extras();
        (state.delivered && as_posted && state.dismissed == *dismissed).then_some(summary)
    }

    /// The latest of what people have said and not resolved, for the model to read.
    pub fn remarks(&self) -> Vec<String> {
        let general = self
            .discussion
            .comments
            .iter()
            .map(|comment| (comment, String::new()));
        let open = self
            .discussion
            .threads
            .iter()
            .filter(|thread| thread.resolved_by.is_none());
        let mut all: Vec<_> = general
            .chain(open.map(|thread| (&thread.comment, format!(" on {}", thread.path))))
            .filter(|(comment, _)| !marker::is_marked(&comment.body))
            .map(|(comment, place)| format!("{}{place}: {}", comment.author.login, comment.body))
            .collect();
        all.split_off(all.len().saturating_sub(MAX_REMARKS))
    }

    /// The fingerprints that someone with write access has dismissed. The author cannot, and nor
    /// can the bot, whose account the author may be able to use.
    pub async fn dismissed(&self, forge: &dyn Forge, pull: &Pull) -> Result<BTreeSet<String>> {
        let mut dismissed = BTreeSet::new();
        let mut writers = HashMap::new();
        let resolved = self
            .resolutions()
            .into_iter()
            .map(|(user, fingerprint)| (user, fingerprint, true));
        let commanded = self
            .commands()
            .into_iter()
            .map(|(user, fingerprint)| (user, fingerprint, false));
        for (user, fingerprint, by_resolving) in resolved.chain(commanded).collect::<Vec<_>>() {
            if user.login.is_empty() || user.is(&pull.author) || self.is_me(user) {
                continue;
            }
            // Gitea seldom lets a bot query push access, but checks it itself when a thread is
            // resolved.
            let vouched = by_resolving && pull.id.repo.site.kind.only_writers_resolve;
            if !vouched && !writers.contains_key(user) {
                writers.insert(user, forge.can_push(&pull.id.repo, user).await?);
            }
            if vouched || writers[user] {
                dismissed.insert(fingerprint.to_owned());
            }
        }
        Ok(dismissed)
    }

    fn resolutions(&self) -> Vec<(&User, &str)> {
        let given = self.state.iter().flat_map(|state| &state.threads);
        given
            .filter_map(|(fingerprint, &id)| {
                let thread = self
                    .discussion
                    .threads
                    .iter()
                    .find(|thread| thread.comment.id == id)?;
                Some((thread.resolved_by.as_ref()?, fingerprint.as_str()))
            })
            .collect()
    }

    fn commands(&self) -> Vec<(&User, &str)> {
        let replies = self.discussion.threads.iter().map(|thread| &thread.comment);
        let genuine = self
            .discussion
            .comments
            .iter()
            .chain(replies)
            .filter(|comment| !comment.edited);
        genuine
            .flat_map(|comment| {
                dismissals_in(&comment.body).map(|fingerprint| (&comment.author, fingerprint))
            })
            .collect()
    }
}

/// The ids after the command on a comment's first line. Further down, it may be a quotation.
fn dismissals_in(body: &str) -> impl Iterator<Item = &str> {
    let line = body
        .trim_start()
        .lines()
        .next()
        .unwrap_or_default()
        .trim_start_matches(['/', '@', '`']);
    let command = line
        .split_at_checked(DISMISS_COMMAND.len())
        .filter(|(command, _)| command.eq_ignore_ascii_case(DISMISS_COMMAND));
    let words = command
        .into_iter()
        .flat_map(|(_, rest)| rest.split(|c: char| !c.is_ascii_alphanumeric()));
    words.filter(|word| marker::is_fingerprint(word))
}
