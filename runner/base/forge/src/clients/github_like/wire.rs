//! The payloads that GitHub and Gitea share. Every field may be missing or null.

use serde::Deserialize;

use crate::clients::{commit_id, nullable};
use crate::{Comment, Outcome, Pull, PullId, Repo, User};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Account {
    id: i64,
    login: String,
}

impl From<Account> for User {
    fn from(Account { id, login }: Account) -> Self {
        Self { id, login }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: String,
    pub archived: bool,
    pub private: Option<bool>,
    pub disabled: bool,
    /// Gitea's. It answers 404 for the pull requests of a mirror or an empty repository.
    pub has_pull_requests: Option<bool>,
    pub mirror: bool,
    pub empty: bool,
}

impl Repository {
    pub fn belongs_to(&self, owner: &str) -> bool {
        (self.full_name.split_once('/')).is_some_and(|(name, _)| name.eq_ignore_ascii_case(owner))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tip {
    #[serde(deserialize_with = "nullable")]
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
    #[serde(deserialize_with = "nullable")]
    repo: Repository,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
pub struct PullRequest {
    number: u64,
    #[serde(flatten)]
    text: Described,
    #[serde(default, deserialize_with = "nullable")]
    user: Account,
    #[serde(default, deserialize_with = "nullable")]
    head: Tip,
    #[serde(default, deserialize_with = "nullable")]
    base: Tip,
    /// Gitea's, whose `base.sha` follows the branch.
    merge_base: Option<String>,
    state: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    draft: bool,
    #[serde(default, deserialize_with = "nullable")]
    labels: Vec<Label>,
    updated_at: Option<String>,
}

impl PullRequest {
    pub fn into_pull(self, asked: &Repo) -> Pull {
        let repo = Repo::new(asked.site.clone(), &self.base.repo.full_name)
            .unwrap_or_else(|| asked.clone());
        Pull {
            id: PullId {
                repo,
                number: self.number,
            },
            title: self.text.title,
            description: self.text.body,
            author: self.user.into(),
            head: commit_id(self.head.sha).unwrap_or_default(),
            head_branch: (self.head.repo.full_name == self.base.repo.full_name)
                .then_some(self.head.branch),
            base_branch: self.base.branch,
            base: commit_id(self.merge_base.unwrap_or(self.base.sha)),
            open: self.state.is_none_or(|state| state == "open"),
            draft: self.draft,
            labels: self.labels.into_iter().map(|label| label.name).collect(),
            updated: self.updated_at.and_then(|text| text.parse().ok()),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Described {
    #[serde(deserialize_with = "nullable")]
    pub title: String,
    #[serde(deserialize_with = "nullable")]
    pub body: String,
    pub html_url: String,
}

/// A comment on the conversation or on a line.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Remark {
    id: u64,
    #[serde(deserialize_with = "nullable")]
    user: Account,
    #[serde(deserialize_with = "nullable")]
    body: String,
    html_url: String,
    created_at: String,
    updated_at: String,
    /// A review has this in place of the other two.
    submitted_at: Option<String>,
    node_id: Option<String>,
    /// GitHub's. It is always the thread's first comment.
    in_reply_to_id: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    path: String,
    /// GitHub's. The first is null once the line has changed.
    line: Option<usize>,
    original_line: Option<usize>,
    /// Gitea's name for the line.
    position: Option<usize>,
    /// Gitea's.
    resolver: Option<Account>,
}

impl From<Remark> for Comment {
    fn from(remark: Remark) -> Self {
        Self {
            id: remark.id,
            author: remark.user.into(),
            body: remark.body,
            url: remark.html_url,
            edited: remark.created_at != remark.updated_at,
            created: (remark.submitted_at.unwrap_or(remark.created_at).parse()).ok(),
            node: remark.node_id,
        }
    }
}

impl From<Remark> for crate::Thread {
    fn from(mut remark: Remark) -> Self {
        Self {
            path: std::mem::take(&mut remark.path),
            line: (remark.line.or(remark.original_line).or(remark.position)).unwrap_or(0),
            resolved_by: remark.resolver.take().map(Into::into),
            conversation: remark.in_reply_to_id.unwrap_or(remark.id).to_string(),
            handle: None,
            comment: remark.into(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CombinedStatus {
    #[serde(deserialize_with = "nullable")]
    pub statuses: Vec<CommitStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CommitStatus {
    pub context: String,
    /// Gitea calls it `status`.
    state: Option<String>,
    status: Option<String>,
    #[serde(deserialize_with = "nullable")]
    pub description: String,
    #[serde(deserialize_with = "nullable")]
    pub target_url: String,
}

impl CommitStatus {
    pub fn outcome(&self) -> Outcome {
        match self.state.as_deref().or(self.status.as_deref()) {
            Some("success") => Outcome::Success,
            Some("failure") => Outcome::Failure,
            Some("error") => Outcome::Error,
            _ => Outcome::Pending,
        }
    }
}
