//! What a pull request's comments say: our earlier ones, dismissals, and other people's remarks.

use std::collections::{BTreeSet, HashMap};

use playrunner_forge::{
    Comment, Discussion, Forge, Kind, Numbered, Pull, Result, Thread, User, seal,
};

use super::marker::{self, OfFinding};
use super::state::{State, text_digest};

pub const DISMISS_COMMAND: &str = "playrunner dismiss";
const MAX_REMARKS: usize = 100;

#[derive(Default)]
pub struct History {
    /// Who we post as, if we can.
    pub me: Option<User>,
    discussion: Discussion,
    pub summary: Option<Comment>,
    /// Only if it verifies. Everything else here serves only to avoid duplicate comments.
    pub state: Option<State>,
}

impl History {
    pub async fn read(forge: &dyn Forge, id: &Numbered, key: Option<&seal::Key>) -> Result<Self> {
        let mut history = Self {
            me: forge.identity().await?,
            discussion: forge.discussion(id).await?,
            ..Self::default()
        };
        let comments = history.discussion.comments.iter();
        let ours: Vec<_> = comments.filter(|it| history.is_me(&it.author)).collect();
        let marked = ours.iter().find(|it| it.body.starts_with(marker::SUMMARY));
        let verified = ours.iter().find_map(|&comment| {
            Some((
                comment,
                State::open(key?, id, marker::split_state(&comment.body).1?)?,
            ))
        });
        let (summary, state) = verified.unzip();
        history.summary = summary.or(marked.copied()).cloned();
        history.state = state;
        Ok(history)
    }

    pub fn is_me(&self, user: &User) -> bool {
        self.me.as_ref().is_some_and(|me| me.is(user))
    }

    /// Our inline comment for a finding, and whether it says that the finding is fixed.
    pub fn thread(&self, fingerprint: &str) -> Option<(&Thread, bool)> {
        let mut ours = self
            .discussion
            .threads
            .iter()
            .filter(|thread| self.is_me(&thread.comment.author));
        ours.find_map(|thread| {
            let marker = OfFinding::read(&thread.comment.body)?;
            (marker.fingerprint == fingerprint).then_some((thread, marker.fixed))
        })
    }

    /// The summary, if posting the same review again would change nothing.
    pub fn summary_if_current(&self, dismissed: &BTreeSet<String>) -> Option<&Comment> {
        let (summary, state) = self.summary.as_ref().zip(self.state.as_ref())?;
        let untouched = state.text == text_digest(marker::split_state(&summary.body).0);
        let none_deleted = state.threads.keys().all(|it| self.thread(it).is_some());
        (state.delivered && untouched && none_deleted && state.dismissed == *dismissed)
            .then_some(summary)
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
            // Gitea lets no one else resolve a thread, and seldom lets a bot ask who can push.
            let vouched = by_resolving && pull.id.repo.site.kind == Kind::Gitea;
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
    words.filter(|word| word.len() >= 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
