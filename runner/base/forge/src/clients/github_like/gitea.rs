//! Where Gitea differs from GitHub.

use futures::future::try_join_all;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{pull_path, root, wire, writes};
use crate::api::Api;
use crate::clients::segment;
use crate::error::if_visible;
use crate::{NewThread, Pull, PullId, Repo, Result, Thread, User};

pub async fn identity(api: &Api) -> Result<User> {
    api.get::<wire::Account>("/user").await.map(Into::into)
}

/// Whether `user` is in a team with write access. This is the fallback for tokens that cannot query
/// another user's permission, which only an administrator's can.
pub async fn in_writing_team(api: &Api, repo: &Repo, user: &User) -> Result<bool> {
    let teams: Vec<Value> = api.list(&format!("{}/teams", root(repo))).await?;
    for team in teams
        .iter()
        .filter(|team| writes(&team["permission"]) || writes(&team["units_map"]["repo.code"]))
    {
        let path = format!(
            "/teams/{}/members/{}",
            team["id"].as_u64().unwrap_or(0),
            segment(&user.login)
        );
        if if_visible(api.get::<IgnoredAny>(&path).await)?.is_some() {
            return Ok(true);
        }
    }
    // Only its own members may list the team of the organisation's owners.
    let path = format!(
        "/users/{}/orgs/{}/permissions",
        segment(&user.login),
        segment(repo.owner())
    );
    Ok(api.get::<Value>(&path).await?["is_owner"] == true)
}

/// The comments of the submitted reviews, or of the `pending` ones.
async fn remarks(api: &Api, id: &PullId, pending: bool) -> Result<Vec<Thread>> {
    #[derive(Deserialize)]
    struct Review {
        id: u64,
        comments_count: Option<u64>,
        state: Option<String>,
    }
    let path = format!("{}/reviews", pull_path(id));
    let reviews: Vec<Review> = api.list(&path).await?;
    let paths: Vec<String> = reviews
        .iter()
        .filter(|review| review.comments_count != Some(0))
        .filter(|review| (review.state.as_deref() == Some("PENDING")) == pending)
        .map(|review| format!("{path}/{}/comments", review.id))
        .collect();
    let remarks = try_join_all(paths.iter().map(|path| api.list::<wire::Remark>(path))).await?;
    let mut threads: Vec<Thread> = remarks.into_iter().flatten().map(Into::into).collect();
    // Gitea lists a review's files in an order that changes from one request to the next.
    threads.sort_by_key(|thread| thread.comment.id);
    // Its conversations are the comments on one line.
    for thread in &mut threads {
        thread.conversation = format!("{}:{}", thread.path, thread.line);
    }
    Ok(threads)
}

pub async fn threads(api: &Api, id: &PullId) -> Result<Vec<Thread>> {
    remarks(api, id, false).await
}

pub async fn start_threads(api: &Api, pull: &Pull, threads: &[NewThread]) -> Result<()> {
    // A request that broke off leaves its comments pending, and this one will publish them.
    let pending = remarks(api, &pull.id, true).await?;
    let comments: Vec<_> = threads
        .iter()
        .filter(|new| !pending.iter().any(|old| old.comment.body == new.body))
        .map(|NewThread { position, body }| json!({"path": position.path, "new_position": position.line, "body": body}))
        .collect();
    let mut body = json!({"event": "COMMENT", "commit_id": pull.head, "comments": comments});
    if comments.is_empty() {
        body["body"] = "Comments on this change.".into();
    }
    api.create::<IgnoredAny>(&format!("{}/reviews", pull_path(&pull.id)), &body)
        .await
        .map(drop)
}

/// Older servers cannot, and a refusal is no error.
pub async fn resolve(api: &Api, id: &PullId, thread: &Thread, resolved: bool) -> Result<()> {
    if thread.resolved_by.is_some() != resolved {
        let verb = if resolved { "resolve" } else { "unresolve" };
        let comment = thread.comment.id;
        let path = format!("{}/pulls/comments/{comment}/{verb}", root(&id.repo));
        if_visible(api.set::<IgnoredAny>(Method::POST, &path, &json!({})).await)?;
    }
    Ok(())
}

/// For a server that has no API for replies: a review with one comment on the same line.
pub async fn reply_by_review(api: &Api, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
    let comment = json!({"path": thread.path, "new_position": thread.line, "body": body});
    let review = json!({"event": "COMMENT", "commit_id": pull.head, "comments": [comment]});
    api.create::<IgnoredAny>(&format!("{}/reviews", pull_path(&pull.id)), &review)
        .await
        .map(drop)
}
