//! GitLab's payloads.

use serde::Deserialize;

use crate::clients::{commit_id, nullable};
use crate::{Comment, Discussion, Pull, PullId, Repo, Site, Thread, User};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Account {
    id: i64,
    username: String,
}

impl From<Account> for User {
    fn from(account: Account) -> Self {
        Self {
            id: account.id,
            login: account.username,
        }
    }
}

/// The version of the diff that a position refers to. GitLab fills it in a moment after a push.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DiffRefs {
    pub base_sha: Option<String>,
    pub start_sha: Option<String>,
    pub head_sha: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct References {
    full: String,
}

/// A merge request or an issue.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Item {
    iid: u64,
    pub title: String,
    #[serde(deserialize_with = "nullable")]
    pub description: String,
    pub web_url: String,
    #[serde(deserialize_with = "nullable")]
    references: References,
    #[serde(deserialize_with = "nullable")]
    author: Account,
    #[serde(deserialize_with = "nullable")]
    sha: String,
    source_project_id: Option<u64>,
    target_project_id: Option<u64>,
    source_branch: String,
    target_branch: String,
    #[serde(deserialize_with = "nullable")]
    pub diff_refs: DiffRefs,
    state: Option<String>,
    draft: bool,
    pub confidential: bool,
    labels: Vec<String>,
    updated_at: String,
}

impl Item {
    /// The project that the item says it belongs to.
    pub fn project(&self, site: &std::sync::Arc<Site>) -> Option<Repo> {
        let referenced = self.references.full.split_once('!').map(|(path, _)| path);
        let linked = || {
            Some(
                self.web_url
                    .strip_prefix(&format!("{site}/"))?
                    .split_once("/-/")?
                    .0,
            )
        };
        Repo::new(site.clone(), referenced.or_else(linked)?)
    }

    pub fn into_pull(self, asked: &Repo) -> Pull {
        Pull {
            id: PullId {
                repo: self.project(&asked.site).unwrap_or_else(|| asked.clone()),
                number: self.iid,
            },
            title: self.title,
            description: self.description,
            author: self.author.into(),
            head: commit_id(self.sha).unwrap_or_default(),
            head_branch: (self.source_project_id == self.target_project_id)
                .then_some(self.source_branch),
            base_branch: self.target_branch,
            base: self.diff_refs.base_sha.and_then(commit_id),
            open: self.state.is_none_or(|state| state == "opened"),
            draft: self.draft,
            labels: self.labels,
            updated: self.updated_at.parse().ok(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NotePosition {
    #[serde(deserialize_with = "nullable")]
    new_path: String,
    new_line: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Note {
    id: u64,
    #[serde(deserialize_with = "nullable")]
    author: Account,
    #[serde(deserialize_with = "nullable")]
    body: String,
    created_at: String,
    updated_at: String,
    system: bool,
    /// Hidden from those who are not members.
    internal: bool,
    position: Option<NotePosition>,
    resolved: Option<bool>,
    resolved_by: Option<Account>,
}

impl Note {
    pub fn into_comment(self, pull: &PullId) -> Comment {
        Comment {
            id: self.id,
            author: self.author.into(),
            body: self.body,
            url: format!("{}#note_{}", pull.pull_url(), self.id),
            edited: self.created_at != self.updated_at,
            created: self.created_at.parse().ok(),
            node: None,
        }
    }
}

#[derive(Deserialize)]
pub struct Notes {
    pub id: Option<String>,
    pub notes: Vec<Note>,
}

pub fn discussion(pull: &PullId, all: Vec<Notes>) -> Discussion {
    let mut discussion = Discussion::default();
    for Notes { id, notes } in all {
        for mut note in notes
            .into_iter()
            .filter(|note| !note.system && !note.internal)
        {
            match note.position.take() {
                Some(position) => discussion.threads.push(Thread {
                    path: position.new_path,
                    line: position.new_line.unwrap_or(0),
                    resolved_by: (note.resolved == Some(true))
                        .then(|| note.resolved_by.take().unwrap_or_default().into()),
                    conversation: id.clone().unwrap_or_default(),
                    handle: id.clone(),
                    comment: note.into_comment(pull),
                }),
                None => discussion.comments.push(note.into_comment(pull)),
            }
        }
    }
    discussion.comments.sort_by_key(|comment| comment.id);
    discussion
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    pub id: u64,
    pub sha: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub status: String,
    pub web_url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: u64,
    pub description: Option<String>,
    pub name: String,
    pub status: String,
    pub pipeline_id: Option<u64>,
    pub allow_failure: bool,
    pub target_url: Option<String>,
}
