//! GitHub, and Gitea, which copies most of its API. Where they differ, each has a module.

mod gitea;
mod github;
mod wire;

use async_trait::async_trait;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Forge, segment};
use crate::api::Api;
use crate::error::if_visible;
use crate::{
    Comment, Credential, Discussion, Draft, Error, FailedCheck, GitAccess, Issue, Kind, Listed,
    NewThread, Organisation, Outcome, Pull, PullId, Repo, Result, Status, Thread, User,
};

pub struct GitHubLike {
    api: Api,
    identity: OnceCell<Option<User>>,
}

fn root(repo: &Repo) -> String {
    format!("/repos/{}", repo.path())
}

fn pull_path(id: &PullId) -> String {
    format!("{}/pulls/{}", root(&id.repo), id.number)
}

fn issue_path(id: &PullId) -> String {
    format!("{}/issues/{}", root(&id.repo), id.number)
}

fn commit_path(repo: &Repo, commit: &str) -> String {
    format!("{}/commits/{commit}", root(repo))
}

fn writes(permission: &Value) -> bool {
    matches!(
        permission.as_str(),
        Some("owner" | "admin" | "maintain" | "write")
    )
}

impl GitHubLike {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            identity: OnceCell::new(),
        }
    }

    fn is_github(&self) -> bool {
        self.api.site().kind == Kind::GITHUB
    }

    async fn owned_repositories(&self, owner: &str) -> Result<Vec<wire::Repository>> {
        if matches!(self.api.credential(), Credential::App(_)) {
            return github::installed_repositories(&self.api, owner).await;
        }
        match self.api.list(&format!("/orgs/{owner}/repos")).await {
            Err(error @ Error::Status { status: 404, .. }) => {
                let listed = self.api.list(&format!("/users/{owner}/repos")).await;
                let mut all: Vec<_> = if_visible(listed)?.ok_or(error)?;
                if self.is_github() && self.api.has_token().await? {
                    all.extend(github::private_repositories(&self.api, owner).await?);
                }
                Ok(all)
            }
            other => other,
        }
    }

    /// The latest status of each name.
    async fn statuses(&self, repo: &Repo, commit: &str) -> Result<Vec<wire::CommitStatus>> {
        let path = format!("{}/status", commit_path(repo, commit));
        let listed = self
            .api
            .list_within(&path, |page: wire::CombinedStatus| page.statuses);
        Ok(if_visible(listed.await)?.unwrap_or_default())
    }

    async fn rewrite(&self, path: String, body: &str) -> Result<()> {
        self.api
            .set::<IgnoredAny>(Method::PATCH, &path, &json!({"body": body}))
            .await
            .map(drop)
    }
}

#[async_trait]
impl Forge for GitHubLike {
    async fn git_access(&self) -> Result<GitAccess> {
        self.api.git_access().await
    }

    async fn identity(&self) -> Result<Option<User>> {
        let ask = || async {
            if !self.api.has_token().await? {
                Ok(None)
            } else if self.is_github() {
                github::identity(&self.api).await.map(Some)
            } else {
                gitea::identity(&self.api).await.map(Some)
            }
        };
        self.identity.get_or_try_init(ask).await.cloned()
    }

    async fn can_push(&self, repo: &Repo, user: &User) -> Result<bool> {
        let path = format!(
            "{}/collaborators/{}/permission",
            root(repo),
            segment(&user.login)
        );
        let answer = if_visible(self.api.get::<Value>(&path).await)?;
        if answer.is_some_and(|it| writes(&it["permission"])) {
            return Ok(true);
        }
        // Gitea's answer leaves out a team whose rights are set unit by unit, as its web form does.
        Ok(!self.is_github()
            && if_visible(gitea::in_writing_team(&self.api, repo, user).await)? == Some(true))
    }

    async fn is_foreign(&self, repo: &Repo) -> Result<bool> {
        // An App's token is given only for an owner that has installed it.
        let Some(me) = self.identity().await?.filter(|me| !me.is_bot()) else {
            return Ok(false);
        };
        let repository: wire::Repository = self.api.get(&root(repo)).await?;
        Ok(repository.private == Some(false) && !self.can_push(repo, &me).await?)
    }

    async fn repositories(&self, organisation: &Organisation) -> Result<Vec<Listed>> {
        let may_have_pulls = |repository: &wire::Repository| {
            !(repository.archived || repository.disabled || repository.mirror || repository.empty)
                && repository.has_pull_requests != Some(false)
        };
        let repositories = self.owned_repositories(organisation.path()).await?;
        Ok(repositories
            .into_iter()
            .filter(may_have_pulls)
            .filter_map(|repository| Repo::new(organisation.site.clone(), &repository.full_name))
            .map(|repo| Listed { repo, pulls: None })
            .collect())
    }

    async fn open_pulls(&self, repo: &Repo) -> Result<Vec<Result<Pull>>> {
        let path = format!("{}/pulls?state=open", root(repo));
        let read = |entry: Value| match serde_json::from_value::<wire::PullRequest>(entry) {
            Ok(pull) => Ok(pull.into_pull(repo)),
            Err(error) => Err(Error::Answer {
                request: format!("GET {path}"),
                cause: format!("one of the pull requests: {error}"),
            }),
        };
        Ok(self.api.list(&path).await?.into_iter().map(read).collect())
    }

    async fn default_branch(&self, repo: &Repo) -> Result<String> {
        Ok(self
            .api
            .get::<wire::Repository>(&root(repo))
            .await?
            .default_branch)
    }

    async fn issue(&self, id: &PullId) -> Result<Issue> {
        let issue: wire::Described = self.api.get(&issue_path(id)).await?;
        Ok(Issue {
            title: issue.title,
            description: issue.body,
            confidential: false,
        })
    }

    async fn pull(&self, id: &PullId) -> Result<Pull> {
        Ok(self
            .api
            .get::<wire::PullRequest>(&pull_path(id))
            .await?
            .into_pull(&id.repo))
    }

    async fn failed_checks(&self, pull: &Pull, own: &str) -> Result<Vec<FailedCheck>> {
        let statuses = self.statuses(&pull.id.repo, &pull.head).await?;
        let mut failed: Vec<_> = statuses
            .into_iter()
            .filter(|status| status.outcome() >= Outcome::Error)
            .map(|status| FailedCheck {
                name: status.context,
                url: status.target_url,
            })
            .collect();
        let commit = commit_path(&pull.id.repo, &pull.head);
        if self.is_github() {
            failed.extend(
                if_visible(github::failed_runs(&self.api, &commit).await)?
                    .into_iter()
                    .flatten(),
            );
        }
        failed.retain(|check| check.name != own);
        Ok(failed)
    }

    async fn status(&self, id: &PullId, commit: &str, name: &str) -> Result<Option<Status>> {
        let mut statuses = self.statuses(&id.repo, commit).await?.into_iter();
        Ok(statuses
            .find(|status| status.context == name)
            .map(|status| Status {
                outcome: status.outcome(),
                description: status.description,
                url: status.target_url,
            }))
    }

    async fn discussion(&self, id: &PullId) -> Result<Discussion> {
        let comments: Vec<wire::Remark> = self
            .api
            .list(&format!("{}/comments", issue_path(id)))
            .await?;
        let threads = if self.is_github() {
            github::threads(&self.api, id).await?
        } else {
            gitea::threads(&self.api, id).await?
        };
        Ok(Discussion {
            comments: comments.into_iter().map(Into::into).collect(),
            threads,
        })
    }

    async fn reviews(&self, id: &PullId) -> Result<Vec<Comment>> {
        let path = format!("{}/reviews", pull_path(id));
        let reviews: Vec<wire::Remark> = self.api.list(&path).await?;
        let reviews = reviews.into_iter().map(Comment::from);
        Ok(reviews.filter(|it| !it.body.trim().is_empty()).collect())
    }

    async fn was_edited(&self, comment: &Comment) -> Result<bool> {
        github::was_edited(&self.api, comment).await
    }

    async fn comment(&self, id: &PullId, body: &str) -> Result<Comment> {
        let path = format!("{}/comments", issue_path(id));
        Ok(self
            .api
            .create::<wire::Remark>(&path, &json!({"body": body}))
            .await?
            .into())
    }

    async fn edit_comment(&self, id: &PullId, comment: &Comment, body: &str) -> Result<()> {
        self.rewrite(
            format!("{}/issues/comments/{}", root(&id.repo), comment.id),
            body,
        )
        .await
    }

    async fn delete_comment(&self, id: &PullId, comment: &Comment) -> Result<()> {
        let path = format!("{}/issues/comments/{}", root(&id.repo), comment.id);
        self.api.delete(&path).await
    }

    async fn start_threads(&self, pull: &Pull, threads: &[NewThread]) -> Result<()> {
        if self.is_github() {
            github::start_threads(&self.api, pull, threads).await
        } else {
            gitea::start_threads(&self.api, pull, threads).await
        }
    }

    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        let first = match self.is_github() {
            true => thread.conversation.clone(),
            false => thread.comment.id.to_string(),
        };
        let path = format!("{}/comments/{first}/replies", pull_path(&pull.id));
        match (self.api.create::<IgnoredAny>(&path, &json!({"body": body}))).await {
            Err(error) if error.is_hidden() && !self.is_github() => {
                gitea::reply_by_review(&self.api, pull, thread, body).await
            }
            other => other.map(drop),
        }
    }

    async fn edit_thread(
        &self,
        id: &PullId,
        thread: &Thread,
        body: &str,
        resolved: bool,
    ) -> Result<()> {
        if !self.is_github() {
            gitea::resolve(&self.api, id, thread, resolved).await?;
            return self.edit_comment(id, &thread.comment, body).await;
        }
        github::resolve(&self.api, thread, resolved).await?;
        self.rewrite(
            format!("{}/pulls/comments/{}", root(&id.repo), thread.comment.id),
            body,
        )
        .await
    }

    async fn set_status(&self, pull: &Pull, name: &str, status: &Status) -> Result<()> {
        let state = match status.outcome {
            Outcome::Success => "success",
            Outcome::Pending => "pending",
            Outcome::Failure => "failure",
            Outcome::Error => "error",
        };
        let body = json!({"state": state, "context": name, "description": status.description, "target_url": status.url});
        let path = format!("{}/statuses/{}", root(&pull.id.repo), pull.head);
        self.api
            .set::<IgnoredAny>(Method::POST, &path, &body)
            .await
            .map(drop)
    }

    async fn open_draft(&self, repo: &Repo, draft: &Draft<'_>) -> Result<String> {
        let mut body = json!({"head": draft.head, "base": draft.base, "title": draft.title, "body": draft.body});
        if self.is_github() {
            body["draft"] = true.into();
        } else {
            body["title"] = format!("WIP: {}", draft.title).into();
        }
        let opened: wire::Described = self
            .api
            .create(&format!("{}/pulls", root(repo)), &body)
            .await?;
        Ok(opened.html_url)
    }
}
