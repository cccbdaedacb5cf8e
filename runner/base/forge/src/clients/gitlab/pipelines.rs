//! Pipelines and statuses. A status blocks a merge only as a job of the merge request's own
//! pipeline, which for merged results or a merge train runs on a commit that GitLab has made.

use std::sync::PoisonError;

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{GitLab, request_path, root, wire};
use crate::clients::segment;
use crate::error::if_visible;
use crate::{Error, FailedCheck, Outcome, Pull, PullId, Repo, Result, Status};

/// How many of a merge request's latest pipelines are looked at.
const MAX_PIPELINES: usize = 20;

impl GitLab {
    /// The latest first.
    async fn pipelines(&self, id: &PullId) -> Result<Vec<wire::Pipeline>> {
        let path = format!("{}/pipelines?per_page={MAX_PIPELINES}", request_path(id));
        Ok(if_visible(self.api.get(&path).await)?.unwrap_or_default())
    }

    async fn tests(&self, repo: &Repo, pipeline: &wire::Pipeline, commit: &str) -> Result<bool> {
        #[derive(Default, Deserialize)]
        struct Commit {
            parent_ids: Vec<String>,
        }
        let is_merged = (["/merge", "/train"].iter()).any(|it| pipeline.reference.ends_with(it));
        if pipeline.sha == commit || !is_merged {
            return Ok(pipeline.sha == commit);
        }
        let known = || self.merged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = known().get(&pipeline.sha) {
            return Ok(source == commit);
        }
        let sha = segment(&pipeline.sha);
        let path = format!("{}/repository/commits/{sha}", root(repo));
        let mut merge: Commit = if_visible(self.api.get(&path).await)?.unwrap_or_default();
        let source = merge.parent_ids.pop().unwrap_or_default();
        known().insert(pipeline.sha.clone(), source.clone());
        Ok(source == commit)
    }

    /// The latest pipeline of the head. One of an earlier push may be listed before it.
    async fn head_pipeline(&self, pull: &Pull) -> Result<Option<wire::Pipeline>> {
        for pipeline in self.pipelines(&pull.id).await? {
            if self.tests(&pull.id.repo, &pipeline, &pull.head).await? {
                return Ok(Some(pipeline));
            }
        }
        Ok(None)
    }

    async fn jobs(&self, repo: &Repo, commit: &str, query: &str) -> Result<Vec<wire::Job>> {
        let commit = segment(commit);
        let path = format!(
            "{}/repository/commits/{commit}/statuses?{query}",
            root(repo)
        );
        Ok(if_visible(self.api.list(&path).await)?.unwrap_or_default())
    }

    pub(super) async fn failed_jobs(&self, pull: &Pull, own: &str) -> Result<Vec<FailedCheck>> {
        let latest = self.head_pipeline(pull).await?;
        let Some(pipeline) = latest.filter(|pipeline| pipeline.status == "failed") else {
            return Ok(Vec::new());
        };
        let query = format!("pipeline_id={}", pipeline.id);
        let mut jobs = self.jobs(&pull.id.repo, &pipeline.sha, &query).await?;
        jobs.retain(|job| job.status == "failed" && !job.allow_failure);
        if jobs.is_empty() {
            return Ok(vec![FailedCheck {
                name: format!("pipeline {}", pipeline.id),
                url: pipeline.web_url,
            }]);
        }
        // Our status joins the pipeline, and may be all that failed it.
        Ok(jobs
            .into_iter()
            .filter(|job| job.name != own)
            .map(|job| FailedCheck {
                name: job.name,
                url: job.target_url.unwrap_or_else(|| pipeline.web_url.clone()),
            })
            .collect())
    }

    /// One that only an earlier pipeline of the commit has is pending, with its URL intact.
    pub(super) async fn find_status(
        &self,
        id: &PullId,
        commit: &str,
        name: &str,
    ) -> Result<Option<Status>> {
        let mut latest = None;
        for pipeline in self.pipelines(id).await? {
            if !self.tests(&id.repo, &pipeline, commit).await? {
                continue;
            }
            let latest = *latest.get_or_insert(pipeline.id);
            if let Some(status) = self
                .status_of(id, &pipeline.sha, name, Some(latest))
                .await?
            {
                return Ok(Some(status));
            }
            if pipeline.sha == commit {
                return Ok(None);
            }
        }
        self.status_of(id, commit, name, None).await
    }

    async fn status_of(
        &self,
        id: &PullId,
        commit: &str,
        name: &str,
        pipeline: Option<u64>,
    ) -> Result<Option<Status>> {
        let query = format!("name={}", segment(name));
        let jobs = self.jobs(&id.repo, commit, &query).await?.into_iter();
        // There is one for each pipeline of the commit.
        let latest = jobs.filter(|job| job.name == name).max_by_key(|job| job.id);
        Ok(latest.map(|job| Status {
            outcome: match job.status.as_str() {
                _ if job.pipeline_id.is_some_and(|own| Some(own) < pipeline) => Outcome::Pending,
                "success" => Outcome::Success,
                "failed" => Outcome::Failure,
                _ => Outcome::Pending,
            },
            description: job.description.unwrap_or_default(),
            url: job.target_url.unwrap_or_default(),
        }))
    }

    pub(super) async fn post_status(&self, pull: &Pull, name: &str, status: &Status) -> Result<()> {
        let state = match status.outcome {
            Outcome::Success => "success",
            Outcome::Pending => "pending",
            Outcome::Failure | Outcome::Error => "failed",
        };
        let pipeline = self.head_pipeline(pull).await?;
        let in_pipeline = pipeline.map(|it| (it.sha, Some(("pipeline_id", json!(it.id)))));
        // A fork's pipeline is in another project, and its commit may have no branch here, and
        // then needs a ref. Naming one from the start would open a second pipeline.
        let on_head = [None, Some(("ref", json!(pull.id.head_ref())))];
        let places = (in_pipeline.into_iter()).chain(on_head.map(|it| (pull.head.clone(), it)));
        let mut set = Ok(IgnoredAny);
        for (commit, field) in places {
            let mut body = json!({"state": state, "name": name, "description": status.description, "target_url": status.url});
            if let Some((name, value)) = field {
                body[name] = value;
            }
            let path = format!("{}/statuses/{}", root(&pull.id.repo), segment(&commit));
            set = self.api.set(Method::POST, &path, &body).await;
            if !matches!(set, Err(Error::Status { status: 404, .. })) {
                break;
            }
        }
        match set {
            // GitLab refuses to make a pending status pending.
            Err(error) if error.is_rejection() && status.outcome == Outcome::Pending => Ok(()),
            other => other.map(drop),
        }
    }
}
