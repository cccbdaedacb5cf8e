//! What only GitHub has: Apps, check runs, and threads whose state is in GraphQL alone.

use std::cmp::Reverse;
use std::collections::HashSet;

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{pull_path, wire};
use crate::api::Api;
use crate::error::if_visible;
use crate::{
    Comment, Credential, FailedCheck, NewThread, Position, Pull, PullId, Result, Thread, User,
};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
} } } }";

/// The answer's `data`, which is null where the token may not look.
async fn graphql(api: &Api, query: &str, variables: Value) -> Result<Value> {
    let body = json!({"query": query, "variables": variables});
    let answer: Option<Value> = if_visible(api.set(Method::POST, "/graphql", &body).await)?;
    Ok(answer
        .and_then(|mut answer| answer.get_mut("data").map(Value::take))
        .unwrap_or_default())
}

fn named(login: impl Into<String>) -> User {
    User {
        id: 0,
        login: login.into(),
    }
}

pub async fn identity(api: &Api) -> Result<User> {
    if let Credential::App(app) = api.credential() {
        return api.app_login(app).await.map(named);
    }
    if let Some(account) = if_visible(api.get::<wire::Account>("/user").await)? {
        return Ok(account.into());
    }
    // An installation's token, such as a workflow's, may not read /user.
    let data = graphql(api, "query { viewer { login } }", json!({})).await?;
    let login = data["viewer"]["login"].as_str().unwrap_or("github-actions");
    Ok(named(format!("{}[bot]", login.trim_end_matches("[bot]"))))
}

/// GitHub moves `updated_at` for other things than an edit.
pub async fn was_edited(api: &Api, comment: &Comment) -> Result<bool> {
    let Some(node) = comment.node.as_ref().filter(|_| comment.edited) else {
        return Ok(comment.edited);
    };
    let query = "query($id: ID!) { node(id: $id) { ... on Comment { lastEditedAt } } }";
    let data = graphql(api, query, json!({"id": node})).await?;
    Ok(data["node"].get("lastEditedAt") != Some(&Value::Null))
}

pub async fn installed_repositories(api: &Api, owner: &str) -> Result<Vec<wire::Repository>> {
    #[derive(Deserialize)]
    struct Page {
        repositories: Vec<wire::Repository>,
    }
    let mut all = api
        .list_within("/installation/repositories", |page: Page| page.repositories)
        .await?;
    let listed = all.len();
    all.retain(|repository| repository.belongs_to(owner));
    if all.is_empty() && listed > 0 {
        return Err(crate::Error::Credential(format!(
            "the GitHub App's installation is not the one on {owner}"
        )));
    }
    Ok(all)
}

/// The owner's private repositories that the token can see. A user's listing omits them.
pub async fn private_repositories(api: &Api, owner: &str) -> Result<Vec<wire::Repository>> {
    let path = "/user/repos?visibility=private&affiliation=owner,collaborator";
    match if_visible(api.list::<wire::Repository>(path).await)? {
        Some(all) => Ok(all.into_iter().filter(|it| it.belongs_to(owner)).collect()),
        // An installation's token has no user.
        None => Ok(if_visible(installed_repositories(api, owner).await)?.unwrap_or_default()),
    }
}

pub async fn failed_runs(api: &Api, commit: &str) -> Result<Vec<FailedCheck>> {
    #[derive(Deserialize)]
    struct Page {
        check_runs: Vec<Run>,
    }
    #[derive(Deserialize)]
    struct Run {
        #[serde(default)]
        id: u64,
        #[serde(default)]
        app: Value,
        name: String,
        conclusion: Option<String>,
        html_url: Option<String>,
    }
    let mut runs = api
        .list_within(&format!("{commit}/check-runs"), |page: Page| {
            page.check_runs
        })
        .await?;
    // GitHub lists the latest run in each suite, and a check that is run again may be in another.
    runs.sort_by_key(|run| Reverse(run.id));
    let mut seen = HashSet::new();
    runs.retain(|run| seen.insert((run.app["id"].as_u64(), run.name.clone())));
    Ok(runs
        .into_iter()
        .filter(|run| {
            matches!(
                run.conclusion.as_deref(),
                Some("failure" | "timed_out" | "action_required")
            )
        })
        .map(|run| FailedCheck {
            name: run.name,
            url: run.html_url.unwrap_or_default(),
        })
        .collect())
}

pub async fn threads(api: &Api, id: &PullId) -> Result<Vec<Thread>> {
    let remarks: Vec<wire::Remark> = api.list(&format!("{}/comments", pull_path(id))).await?;
    let mut threads: Vec<Thread> = remarks.into_iter().map(Into::into).collect();
    if threads.is_empty() || !api.has_token().await? {
        return Ok(threads);
    }
    let (owner, name) = id.repo.path().split_once('/').unwrap_or_default();
    let mut after = Value::Null;
    // There cannot be more pages than this, whatever the cursor says.
    for _ in 0..threads.len() {
        let variables = json!({"owner": owner, "name": name, "number": id.number, "after": after});
        let data = graphql(api, THREADS, variables).await?;
        let page = &data["repository"]["pullRequest"]["reviewThreads"];
        for node in page["nodes"].as_array().into_iter().flatten() {
            let first = node["comments"]["nodes"][0]["fullDatabaseId"]
                .as_str()
                .and_then(|id| id.parse().ok());
            if let Some(thread) = threads
                .iter_mut()
                .find(|thread| Some(thread.comment.id) == first)
            {
                thread.handle = node["id"].as_str().map(str::to_owned);
                let resolver = node["resolvedBy"]["login"].as_str().unwrap_or_default();
                thread.resolved_by = (node["isResolved"] == true).then(|| named(resolver));
            }
        }
        if page["pageInfo"]["hasNextPage"] != true {
            break;
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
    Ok(threads)
}

pub async fn start_threads(api: &Api, pull: &Pull, threads: &[NewThread]) -> Result<()> {
    let comment = |NewThread { position, body }: &NewThread| {
        let Position {
            path,
            first_line,
            line,
            ..
        } = position;
        let mut comment = json!({"path": path, "body": body, "line": line, "side": "RIGHT"});
        if first_line < line {
            comment["start_line"] = (*first_line).into();
            comment["start_side"] = "RIGHT".into();
        }
        comment
    };
    // A review sends one notification for all its comments, but must have a body of its own.
    let (section, mut body) = match threads {
        [only] => ("comments", comment(only)),
        _ => {
            let comments: Vec<_> = threads.iter().map(comment).collect();
            (
                "reviews",
                json!({"event": "COMMENT", "body": format!("{} comments on this change.", threads.len()), "comments": comments}),
            )
        }
    };
    body["commit_id"] = pull.head.as_str().into();
    api.create::<IgnoredAny>(&format!("{}/{section}", pull_path(&pull.id)), &body)
        .await
        .map(drop)
}

/// Resolving needs write access to the code, which a reviewer's token should lack, so a
/// refusal is no error.
pub async fn resolve(api: &Api, thread: &Thread, resolved: bool) -> Result<()> {
    if let Some(handle) = thread
        .handle
        .as_ref()
        .filter(|_| thread.resolved_by.is_some() != resolved)
    {
        let verb = if resolved { "resolve" } else { "unresolve" };
        let mutation = format!(
            "mutation($id: ID!) {{ {verb}ReviewThread(input: {{threadId: $id}}) {{ thread {{ id }} }} }}"
        );
        graphql(api, &mutation, json!({"id": handle})).await?;
    }
    Ok(())
}
