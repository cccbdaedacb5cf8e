//! GitLab.

mod pipelines;
mod wire;

use std::collections::BTreeMap;
use std::sync::Mutex;

use async_trait::async_trait;
use playrunner_net::backoff;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Forge, segment};
use crate::api::Api;
use crate::error::if_visible;
use crate::{
    Comment, Credential, Discussion, Draft, Error, FailedCheck, GitAccess, Issue, Listed,
    NewThread, Organisation, Pull, PullId, Repo, Result, Status, Thread, User,
};
use playrunner_text::without_commands;

const DEVELOPER: u64 = 30;
const DIFF_REFS_ATTEMPTS: u32 = 5;
const OPEN: &str = "merge_requests?state=opened&scope=all";

pub struct GitLab {
    api: Api,
    identity: OnceCell<Option<User>>,
    /// By a merged-results commit, the head that was merged into it.
    merged: Mutex<BTreeMap<String, String>>,
}

fn root(repo: &Repo) -> String {
    format!("/projects/{}", segment(repo.path()))
}

fn request_path(id: &PullId) -> String {
    format!("{}/merge_requests/{}", root(&id.repo), id.number)
}

/// Every note is built here, so that none can run a quick action.
fn note(body: &str) -> Value {
    json!({"body": without_commands(body)})
}

impl GitLab {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            identity: OnceCell::new(),
            merged: Mutex::default(),
        }
    }

    fn has_job_token(&self) -> bool {
        matches!(self.api.credential(), Credential::JobToken(_))
    }

    async fn diff_refs(&self, pull: &Pull) -> Result<wire::DiffRefs> {
        let path = request_path(&pull.id);
        for attempt in 1..=DIFF_REFS_ATTEMPTS {
            let refs = self.api.get::<wire::Item>(&path).await?.diff_refs;
            if refs.head_sha.as_ref() == Some(&pull.head) {
                return Ok(refs);
            }
            tokio::time::sleep(backoff(attempt)).await;
        }
        Err(Error::Answer {
            request: format!("GET {path}"),
            cause: format!("no diff for commit {}", pull.head),
        })
    }

    async fn put(&self, path: String, body: Value) -> Result<()> {
        self.api
            .set::<IgnoredAny>(Method::PUT, &path, &body)
            .await
            .map(drop)
    }
}

#[async_trait]
impl Forge for GitLab {
    async fn git_access(&self) -> Result<GitAccess> {
        self.api.git_access().await
    }

    async fn identity(&self) -> Result<Option<User>> {
        let ask = || async {
            if self.has_job_token() || !self.api.has_token().await? {
                return Ok(None);
            }
            self.api
                .get::<wire::Account>("/user")
                .await
                .map(|account| Some(account.into()))
        };
        self.identity.get_or_try_init(ask).await.cloned()
    }

    async fn can_push(&self, repo: &Repo, user: &User) -> Result<bool> {
        let member: Option<Value> = if_visible(
            self.api
                .get(&format!("{}/members/all/{}", root(repo), user.id))
                .await,
        )?;
        Ok(member.and_then(|member| member["access_level"].as_u64()) >= Some(DEVELOPER))
    }

    async fn is_foreign(&self, repo: &Repo) -> Result<bool> {
        let Some(me) = self.identity().await? else {
            return Ok(false);
        };
        let project: Value = self.api.get(&root(repo)).await?;
        let is_open = matches!(project["visibility"].as_str(), Some("public" | "internal"));
        Ok(is_open && !self.can_push(repo, &me).await?)
    }

    async fn repositories(&self, organisation: &Organisation) -> Result<Vec<Listed>> {
        let path = format!("/groups/{}/{OPEN}", segment(organisation.path()));
        let mut projects = BTreeMap::new();
        for item in self.api.list::<wire::Item>(&path).await? {
            let repo = item
                .project(&organisation.site)
                .ok_or_else(|| Error::Answer {
                    request: format!("GET {path}"),
                    cause: "a merge request that names no project".into(),
                })?;
            let pull = item.into_pull(&repo);
            let listed = projects
                .entry(repo.path().to_owned())
                .or_insert(Listed { repo, pulls: None });
            listed.pulls.get_or_insert_default().push(pull);
        }
        Ok(projects.into_values().collect())
    }

    async fn open_pulls(&self, repo: &Repo) -> Result<Vec<Result<Pull>>> {
        let items: Vec<wire::Item> = self.api.list(&format!("{}/{OPEN}", root(repo))).await?;
        Ok(items
            .into_iter()
            .map(|item| Ok(item.into_pull(repo)))
            .collect())
    }

    async fn default_branch(&self, repo: &Repo) -> Result<String> {
        let project: Value = self.api.get(&root(repo)).await?;
        Ok(project["default_branch"]
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }

    async fn issue(&self, id: &PullId) -> Result<Issue> {
        let issue: wire::Item = self
            .api
            .get(&format!("{}/issues/{}", root(&id.repo), id.number))
            .await?;
        Ok(Issue {
            title: issue.title,
            description: issue.description,
            confidential: issue.confidential,
        })
    }

    async fn pull(&self, id: &PullId) -> Result<Pull> {
        Ok(self
            .api
            .get::<wire::Item>(&request_path(id))
            .await?
            .into_pull(&id.repo))
    }

    async fn failed_checks(&self, pull: &Pull, own: &str) -> Result<Vec<FailedCheck>> {
        if self.has_job_token() {
            return Ok(Vec::new());
        }
        Ok(if_visible(self.failed_jobs(pull, own).await)?.unwrap_or_default())
    }

    async fn status(&self, id: &PullId, commit: &str, name: &str) -> Result<Option<Status>> {
        if self.has_job_token() {
            return Ok(None);
        }
        self.find_status(id, commit, name).await
    }

    async fn discussion(&self, id: &PullId) -> Result<Discussion> {
        // Even a public project's discussions need a user's token.
        if self.identity().await?.is_none() {
            return Ok(Discussion::default());
        }
        Ok(wire::discussion(
            id,
            self.api
                .list(&format!("{}/discussions", request_path(id)))
                .await?,
        ))
    }

    async fn comment(&self, id: &PullId, body: &str) -> Result<Comment> {
        let created: wire::Note = self
            .api
            .create(&format!("{}/notes", request_path(id)), &note(body))
            .await?;
        Ok(created.into_comment(id))
    }

    async fn edit_comment(&self, id: &PullId, comment: &Comment, body: &str) -> Result<()> {
        self.put(
            format!("{}/notes/{}", request_path(id), comment.id),
            note(body),
        )
        .await
    }

    async fn delete_comment(&self, id: &PullId, comment: &Comment) -> Result<()> {
        let path = format!("{}/notes/{}", request_path(id), comment.id);
        self.api.delete(&path).await
    }

    async fn start_threads(&self, pull: &Pull, threads: &[NewThread]) -> Result<()> {
        let refs = self.diff_refs(pull).await?;
        for NewThread { position, body } in threads {
            let mut body = note(body);
            body["position"] = json!({
                "position_type": "text",
                "base_sha": refs.base_sha,
                "start_sha": refs.start_sha,
                "head_sha": refs.head_sha,
                "old_path": position.old_path,
                "new_path": position.path,
                "new_line": position.line,
            });
            if let Some(old_line) = position.old_line {
                body["position"]["old_line"] = old_line.into();
            }
            self.api
                .create::<IgnoredAny>(&format!("{}/discussions", request_path(&pull.id)), &body)
                .await?;
        }
        Ok(())
    }

    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        let discussion = segment(&thread.conversation);
        let path = format!("{}/discussions/{discussion}/notes", request_path(&pull.id));
        let created = self.api.create::<IgnoredAny>(&path, &note(body)).await;
        created.map(drop)
    }

    async fn edit_thread(
        &self,
        id: &PullId,
        thread: &Thread,
        body: &str,
        resolved: bool,
    ) -> Result<()> {
        let path = format!(
            "{}/discussions/{}",
            request_path(id),
            segment(thread.handle.as_deref().unwrap_or_default())
        );
        if thread.resolved_by.is_some() != resolved {
            // A Reporter may comment but not resolve.
            if_visible(self.put(path.clone(), json!({"resolved": resolved})).await)?;
        }
        self.put(format!("{path}/notes/{}", thread.comment.id), note(body))
            .await
    }

    async fn set_status(&self, pull: &Pull, name: &str, status: &Status) -> Result<()> {
        self.post_status(pull, name, status).await
    }

    async fn open_draft(&self, repo: &Repo, draft: &Draft<'_>) -> Result<String> {
        let body = json!({
            "source_branch": draft.head,
            "target_branch": draft.base,
            "title": format!("Draft: {}", draft.title),
            "description": without_commands(draft.body),
        });
        let opened: wire::Item = self
            .api
            .create(&format!("{}/merge_requests", root(repo)), &body)
            .await?;
        Ok(opened.web_url)
    }
}
