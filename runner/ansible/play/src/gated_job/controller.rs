//! What AWX has recorded of a job's workflow. A launcher can set variables, but not these.

use std::time::Duration;

use anyhow::{Context, bail};
use playrunner_net::{Network, backoff, describe};
use playrunner_process::Environment;
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const URL_VARIABLE: &str = "PLAYRUNNER_CONTROLLER_URL";
pub const TOKEN_VARIABLE: &str = "PLAYRUNNER_CONTROLLER_TOKEN";
const ANSWER_TIME: Duration = Duration::from_secs(30);
/// Enough to outlast a restart of the controller's web service.
const TRIES: u32 = 8;

/// A job, a workflow's run or an approval. The API describes them alike.
#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub status: String,
    /// From 1, or 0 for a job that is no slice.
    #[serde(default)]
    pub job_slice_number: u64,
    /// Whether it is the workflow that AWX makes to hold a job's slices.
    #[serde(default)]
    is_sliced_job: bool,
    pub workflow_job_template: Option<u64>,
    #[serde(default)]
    pub artifacts: Map<String, Value>,
    #[serde(default)]
    pub scm_revision: String,
    #[serde(default)]
    pub timed_out: bool,
    pub summary_fields: Related,
}

#[derive(Deserialize)]
pub struct Related {
    source_workflow_job: Option<Reference>,
    job: Option<Reference>,
    pub approved_or_denied_by: Option<User>,
}

#[derive(Deserialize)]
struct Reference {
    id: u64,
    #[serde(default, rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
pub struct User {
    pub username: String,
}

/// One node of a workflow's run.
#[derive(Deserialize)]
pub struct Node {
    id: u64,
    pub success_nodes: Vec<u64>,
    failure_nodes: Vec<u64>,
    always_nodes: Vec<u64>,
    summary_fields: Related,
}

impl Node {
    fn job(&self) -> Option<&Reference> {
        self.summary_fields.job.as_ref()
    }

    fn is_approval(&self) -> bool {
        self.job().is_some_and(|it| it.kind == "workflow_approval")
    }

    fn leads_to(&self, other: &Self) -> bool {
        [&self.success_nodes, &self.failure_nodes, &self.always_nodes]
            .iter()
            .any(|links| links.contains(&other.id))
    }
}

#[derive(Deserialize)]
struct Page {
    next: Option<String>,
    results: Vec<Node>,
}

/// Where a job stands in the workflow that started it.
pub struct Place {
    pub job: Job,
    pub workflow: Job,
    pub node: Node,
    others: Vec<Node>,
}

impl Place {
    /// The nodes that ran and lead to `node`.
    pub fn before<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let others = self.others.iter();
        others.filter(|other| other.job().is_some() && other.leads_to(node))
    }

    /// The node that began this run of the playbook. Each later one follows a check and an approval.
    pub fn first_run(&self) -> &Node {
        let runs = std::iter::successors(Some(&self.node), |run| {
            let approval = self.before(run).find(|it| it.is_approval())?;
            self.before(self.before(approval).next()?).next()
        });
        runs.take(self.others.len()).last().unwrap_or(&self.node)
    }
}

pub struct Controller {
    client: reqwest::Client,
    root: Url,
    token: String,
    job: u64,
}

impl Controller {
    pub fn of(environment: &Environment) -> anyhow::Result<Self> {
        let given = |name| {
            environment.get(name).with_context(|| {
                format!("{name} is not set. Attach a `playrunner controller` credential")
            })
        };
        let root = Url::parse(&format!("{}/", given(URL_VARIABLE)?.trim_end_matches('/')))
            .with_context(|| format!("{URL_VARIABLE} is not a URL"))?;
        let builder = Network::of(environment).builder(&root)?;
        Ok(Self {
            client: builder.timeout(ANSWER_TIME).build()?,
            root,
            token: given(TOKEN_VARIABLE)?.to_owned(),
            job: (environment.get("JOB_ID").and_then(|id| id.parse().ok()))
                .context("this is not a controller's job: JOB_ID is not set")?,
        })
    }

    /// `None` for a job that was launched or relaunched by itself.
    pub async fn place(&self) -> anyhow::Result<Option<Place>> {
        let job: Job = self.get(&format!("jobs/{}/", self.job)).await?;
        let mut launched = job.id;
        let mut workflow = self.workflow_of(&job).await?;
        if let Some(slices) = workflow.take_if(|it| it.is_sliced_job) {
            launched = slices.id;
            workflow = self.workflow_of(&slices).await?;
        }
        let Some(workflow) = workflow else {
            return Ok(None);
        };
        let mut others = self.nodes(workflow.id).await?;
        let own = (others.iter())
            .position(|node| node.job().is_some_and(|job| job.id == launched))
            .context("the controller lists no node for this job in its workflow")?;
        Ok(Some(Place {
            job,
            workflow,
            node: others.remove(own),
            others,
        }))
    }

    /// The approval that leads straight to `node`, if one does.
    pub async fn approval_before(&self, place: &Place, node: &Node) -> anyhow::Result<Option<Job>> {
        let approvals = place.before(node).filter(|it| it.is_approval());
        let approvals: Vec<_> = approvals.filter_map(Node::job).collect();
        match approvals[..] {
            [] => Ok(None),
            [approval] => self
                .get(&format!("workflow_approvals/{}/", approval.id))
                .await
                .map(Some),
            _ => bail!("several approvals lead to one node of the workflow, and only one may"),
        }
    }

    /// The job that a node ran, or each of its slices. `None` is a slice that never started.
    pub async fn jobs_of(&self, node: &Node) -> anyhow::Result<Vec<Option<Job>>> {
        let ids = match node.job() {
            Some(slices) if slices.kind == "workflow_job" => (self.nodes(slices.id).await?.iter())
                .map(|slice| slice.job().map(|job| job.id))
                .collect(),
            job => vec![job.map(|job| job.id)],
        };
        let mut jobs = Vec::new();
        for id in ids {
            jobs.push(match id {
                Some(id) => Some(self.get(&format!("jobs/{id}/")).await?),
                None => None,
            });
        }
        Ok(jobs)
    }

    async fn workflow_of(&self, job: &Job) -> anyhow::Result<Option<Job>> {
        match &job.summary_fields.source_workflow_job {
            Some(source) => self
                .get(&format!("workflow_jobs/{}/", source.id))
                .await
                .map(Some),
            None => Ok(None),
        }
    }

    async fn nodes(&self, workflow: u64) -> anyhow::Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for number in 1.. {
            let path = format!("workflow_jobs/{workflow}/workflow_nodes/");
            let page: Page = self
                .get(&format!("{path}?order_by=id&page_size=200&page={number}"))
                .await?;
            nodes.extend(page.results);
            if page.next.is_none() {
                break;
            }
        }
        Ok(nodes)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let url = self.root.join(path)?;
        let mut failures = 0;
        loop {
            let request = self.client.get(url.clone()).bearer_auth(&self.token);
            let cause = match request.send().await {
                Ok(answer) if answer.status().is_success() => {
                    let cause = || {
                        format!(
                            "{} is not AWX's API. Correct the URL of the `playrunner controller` credential",
                            self.root
                        )
                    };
                    return answer.json().await.with_context(cause);
                }
                Ok(answer)
                    if answer.status().is_server_error()
                        || answer.status() == StatusCode::TOO_MANY_REQUESTS =>
                {
                    answer.status().to_string()
                }
                Ok(answer) => bail!(
                    "the controller answered {} for {}. The `playrunner controller` credential needs a token that can read the workflow and its templates",
                    answer.status(),
                    url.path()
                ),
                Err(error) => describe(&error),
            };
            failures += 1;
            if failures == TRIES {
                bail!("cannot ask the controller at {}: {cause}", self.root);
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }
}
