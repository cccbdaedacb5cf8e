//! What the three forges have in common. Their own payloads stay inside the clients.

use jiff::Timestamp;

use crate::{Kind, PullId, Repo};

/// The most characters that a comment may have. GitHub's limit is the lowest of the three.
pub const MAX_COMMENT: usize = 65_536;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct User {
    pub(crate) id: i64,
    pub login: String,
}

impl User {
    /// Whether both are the same account. A deleted user has no login, and matches nobody.
    pub fn is(&self, other: &Self) -> bool {
        !self.login.is_empty() && self.login.eq_ignore_ascii_case(&other.login)
    }

    /// Whether the forge made the account for a program: an App, a workflow or an access token.
    pub fn is_bot(&self) -> bool {
        let of_token = matches!(
            Vec::from_iter(self.login.split('_'))[..],
            ["project" | "group", _, name, ..] if name.starts_with("bot")
        );
        self.login.ends_with("[bot]") || self.id < 0 || of_token
    }
}

#[derive(Clone, Debug)]
pub struct Pull {
    /// Under the repository's present name, which may not be the one asked for.
    pub id: PullId,
    pub title: String,
    pub description: String,
    pub author: User,
    /// A commit id, or empty if the forge has lost the head.
    pub head: String,
    /// `None` if it is in a fork.
    pub head_branch: Option<String>,
    pub base_branch: String,
    /// A commit of the base branch from before any merge of this pull request.
    pub base: Option<String>,
    pub open: bool,
    pub draft: bool,
    pub labels: Vec<String>,
    pub updated: Option<Timestamp>,
}

/// A repository of an organisation, with its open pull requests if the listing held them.
#[derive(Clone, Debug)]
pub struct Listed {
    pub repo: Repo,
    pub pulls: Option<Vec<Pull>>,
}

#[derive(Clone, Debug)]
pub struct Issue {
    pub title: String,
    pub description: String,
    /// Hidden from some who can read the repository.
    pub confidential: bool,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: User,
    pub body: String,
    pub url: String,
    /// People with write access can edit anyone's comment, so an edited one may not be its author's.
    pub edited: bool,
    pub created: Option<Timestamp>,
    /// GitHub's name for it in GraphQL.
    pub(crate) node: Option<String>,
}

/// A comment on a line. Each reply is listed as a thread of its own.
#[derive(Clone, Debug)]
pub struct Thread {
    pub comment: Comment,
    pub path: String,
    /// The last line, or 0 if the forge no longer says.
    pub line: usize,
    pub resolved_by: Option<User>,
    /// The same for a comment and the replies to it.
    pub conversation: String,
    /// What the forge calls the thread when resolving it.
    pub(crate) handle: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Discussion {
    /// Oldest first.
    pub comments: Vec<Comment>,
    pub threads: Vec<Thread>,
}

/// Lines of the new side of a diff, all within one hunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub path: String,
    /// Differs from `path` for a renamed file.
    pub old_path: String,
    pub first_line: usize,
    pub line: usize,
    /// The number that `line` has on the old side, unless it was added.
    pub old_line: Option<usize>,
}

impl Position {
    /// A block that replaces these lines with one click, if the forge has such a thing and
    /// `replacement` can be posted exactly as it is.
    pub fn suggestion(&self, kind: Kind, replacement: &str) -> Option<String> {
        let label = (kind.suggestion_label)(self)?;
        playrunner_text::exact_block(&label, replacement)
    }
}

#[derive(Clone, Debug)]
pub struct NewThread {
    pub position: Position,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    pub name: String,
    pub url: String,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Success,
    Pending,
    /// The check could not finish. GitLab stores this as a failure.
    Error,
    Failure,
}

/// The most bytes that a status's URL may have. GitLab's limit is the lowest of the three.
pub const MAX_STATUS_URL: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub outcome: Outcome,
    /// At most 140 characters.
    pub description: String,
    pub url: String,
}

/// The start of the name of every branch that we push.
pub const OWN_BRANCHES: &str = "playrunner/";

/// A pull request to open as a draft, from a branch of the same repository.
#[derive(Clone, Debug)]
pub struct Draft<'a> {
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}
