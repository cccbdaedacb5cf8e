//! What a pull request's comments say: our earlier ones, dismissals, and other people's remarks.

use std::collections::{BTreeSet, HashMap};

use playrunner_forge::{Comment, Discussion, Forge, Pull, Result, Thread, User, seal};

use super::marker::{self, OfAnswer, OfFinding, Standing};
use super::state::{State, text_digest};
use super::talk::{Command, Verb, key_of};

pub const DISMISS_COMMAND: &str = "playrunner dismiss";
const MAX_REMARKS: usize = 100;
/// How many comments that look edited are asked about.
const MAX_DOUBTED: usize = 20;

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
    /// Only the comments, with no summary picked out.
    pub async fn unjudged(forge: &dyn Forge, pull: &Pull) -> Result<Self> {
        Ok(Self {
            me: forge.identity().await?,
            discussion: forge.discussion(&pull.id).await?,
            ..Self::default()
        })
    }

    pub async fn read(forge: &dyn Forge, pull: &Pull, key: Option<&seal::Key>) -> Result<Self> {
        let mut history = Self::unjudged(forge, pull).await?;
        history.confirm_edits(forge).await?;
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

    /// Asks about the commands and replies that look edited, since that would void them.
    async fn confirm_edits(&mut self, forge: &dyn Forge) -> Result<()> {
        let Discussion { comments, threads } = &mut self.discussion;
        let commands = comments
            .iter_mut()
            .filter(|it| Command::read(&it.body).is_some());
        let is_reply = |it: &&mut Thread| it.conversation != it.comment.id.to_string();
        let replies = (threads.iter_mut())
            .filter(|it| is_reply(it) || Command::read(&it.comment.body).is_some())
            .map(|it| &mut it.comment);
        let mut doubted = Vec::from_iter(commands.chain(replies));
        doubted.retain(|it| it.edited && !marker::is_marked(&it.body));
        for comment in doubted.into_iter().take(MAX_DOUBTED) {
            comment.edited = forge.was_edited(comment).await?;
        }
        Ok(())
    }

    /// Every comment, the oldest first, each with its place if it is on a line.
    pub fn in_order(&self) -> Vec<(&Comment, Option<&Thread>)> {
        let general = self.discussion.comments.iter().map(|it| (it, None));
        let on_lines = self.discussion.threads.iter();
        let mut all = Vec::from_iter(general.chain(on_lines.map(|it| (&it.comment, Some(it)))));
        all.sort_by_key(|(comment, _)| (comment.created, comment.id));
        all
    }

    /// Our responses to people's requests, the oldest first.
    pub fn answers(&self) -> impl Iterator<Item = (&Comment, Option<&Thread>, OfAnswer<'_>)> {
        (self.in_order().into_iter())
            .filter(|(comment, _)| self.is_me(&comment.author))
            .filter_map(|(comment, thread)| Some((comment, thread, OfAnswer::read(&comment.body)?)))
    }

    /// The findings of ours that `reply` follows in its thread.
    pub fn findings_before(
        &self,
        reply: &Thread,
    ) -> impl Iterator<Item = (&Thread, OfFinding<'_>)> {
        self.threads().filter(|(first, _)| {
            first.conversation == reply.conversation && first.comment.id < reply.comment.id
        })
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

    /// The latest of what people have said and not resolved, for the model to read. `reviews` are
    /// what they wrote on submitting one.
    pub fn remarks(&self, reviews: &[Comment]) -> Vec<String> {
        let resolved = self
            .discussion
            .threads
            .iter()
            .filter(|it| it.resolved_by.is_some());
        let resolved = BTreeSet::from_iter(resolved.map(|it| &it.conversation));
        let mut all = self.in_order();
        all.extend((reviews.iter().filter(|it| !self.is_me(&it.author))).map(|it| (it, None)));
        all.retain(|(comment, thread)| {
            !marker::is_marked(&comment.body)
                && Command::read(&comment.body).is_none()
                && thread.is_none_or(|it| !resolved.contains(&it.conversation))
        });
        all.sort_by_key(|(comment, _)| (comment.created, comment.id));
        let said = |(comment, thread): &(&Comment, Option<&Thread>)| {
            let place = thread
                .map(|it| format!(" on {}", it.path))
                .unwrap_or_default();
            format!("{}{place}: {}", comment.author.login, comment.body)
        };
        all[all.len().saturating_sub(MAX_REMARKS)..]
            .iter()
            .map(said)
            .collect()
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

    /// One that was refused stays so, since its refusal is on the page.
    fn commands(&self) -> Vec<(&User, &str)> {
        let refusals = self.answers().map(|(_, _, it)| it);
        let refusals = refusals.filter(|it| it.standing == Standing::Refused);
        let refused = BTreeSet::from_iter(refusals.map(|it| it.request));
        (self.in_order().into_iter())
            .filter(|(it, thread)| !it.edited && !refused.contains(&*key_of(it, *thread)))
            .map(|(comment, _)| comment)
            .flat_map(|comment| {
                dismissals_in(&comment.body).map(|fingerprint| (&comment.author, fingerprint))
            })
            .collect()
    }
}

fn dismissals_in(body: &str) -> impl Iterator<Item = &str> {
    let command = Command::read(body).filter(|it| it.verb == Verb::Dismiss);
    command.into_iter().flat_map(Command::fingerprints)
}
