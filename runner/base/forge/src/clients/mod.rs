//! One interface to the three forges, and the clients of a run.

mod github_like;
mod gitlab;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use playrunner_net::Network;
use tokio::sync::broadcast;

use crate::api::{Api, Connection, Pause};
use crate::{
    Comment, Credential, Discussion, Draft, FailedCheck, GitAccess, Host, Hosts, Issue, Listed,
    NewThread, Organisation, Pull, PullId, Repo, Result, Site, Status, Thread, User,
};

pub(crate) use {github_like::GitHubLike, gitlab::GitLab};

/// Bodies are sent as given: build them with [`playrunner_text`].
#[async_trait]
pub trait Forge: Send + Sync {
    async fn git_access(&self) -> Result<GitAccess>;
    /// Who our comments are from, or `None` with credentials that cannot comment.
    async fn identity(&self) -> Result<Option<User>>;
    async fn can_push(&self, repo: &Repo, user: &User) -> Result<bool>;
    /// Whether these credentials can read the repository only because everyone can.
    async fn is_foreign(&self, repo: &Repo) -> Result<bool>;

    /// The repositories that are not archived. Those without open pull requests may be left out.
    async fn repositories(&self, organisation: &Organisation) -> Result<Vec<Listed>>;
    /// A pull request that cannot be parsed is an inner error, and does not fail the list.
    async fn open_pulls(&self, repo: &Repo) -> Result<Vec<Result<Pull>>>;
    async fn default_branch(&self, repo: &Repo) -> Result<String>;
    async fn issue(&self, id: &PullId) -> Result<Issue>;
    async fn pull(&self, id: &PullId) -> Result<Pull>;
    /// The checks of the head that have failed, other than the status called `own`.
    async fn failed_checks(&self, pull: &Pull, own: &str) -> Result<Vec<FailedCheck>>;
    /// The latest status called `name`, if the commit has one that these credentials may read.
    async fn status(&self, id: &PullId, commit: &str, name: &str) -> Result<Option<Status>>;
    async fn discussion(&self, id: &PullId) -> Result<Discussion>;
    /// What people wrote when they submitted a review, where that is not among the comments.
    async fn reviews(&self, _id: &PullId) -> Result<Vec<Comment>> {
        Ok(Vec::new())
    }
    /// [`Comment::edited`] errs towards yes. This asks the forge, where it can say.
    async fn was_edited(&self, comment: &Comment) -> Result<bool> {
        Ok(comment.edited)
    }

    async fn comment(&self, id: &PullId, body: &str) -> Result<Comment>;
    async fn edit_comment(&self, id: &PullId, comment: &Comment, body: &str) -> Result<()>;
    async fn delete_comment(&self, id: &PullId, comment: &Comment) -> Result<()>;
    /// After an error, any number of the threads may exist: read the discussion to know.
    async fn start_threads(&self, pull: &Pull, threads: &[NewThread]) -> Result<()>;
    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()>;
    /// Rewrites the comment, and resolves or reopens its thread where the forge allows.
    async fn edit_thread(
        &self,
        id: &PullId,
        thread: &Thread,
        body: &str,
        resolved: bool,
    ) -> Result<()>;
    async fn set_status(&self, pull: &Pull, name: &str, status: &Status) -> Result<()>;
    /// Returns the new pull request's URL.
    async fn open_draft(&self, repo: &Repo, draft: &Draft<'_>) -> Result<String>;
}

/// A site's connection, and its clients by the owner that they act for.
type Clients = (Arc<Connection>, HashMap<String, Arc<dyn Forge>>);

/// Makes clients on first use. Those of one site share its concurrency limit and its back-off.
pub struct Forges {
    hosts: Hosts,
    network: Network,
    concurrency: usize,
    pauses: broadcast::Sender<Pause>,
    sites: Mutex<HashMap<Arc<Site>, Clients>>,
}

impl Forges {
    pub fn new(hosts: Hosts, network: Network, concurrency: usize) -> Self {
        Self {
            hosts,
            network,
            concurrency,
            pauses: broadcast::Sender::new(16),
            sites: Mutex::default(),
        }
    }

    /// Tells of each rate limit as it begins, since the wait can be long.
    pub fn pauses(&self) -> broadcast::Receiver<Pause> {
        self.pauses.subscribe()
    }

    pub fn client(&self, repo: &Repo) -> Result<Arc<dyn Forge>> {
        self.client_for(&repo.site, repo.owner())
    }

    pub fn organisation_client(&self, organisation: &Organisation) -> Result<Arc<dyn Forge>> {
        self.client_for(&organisation.site, organisation.path())
    }

    fn client_for(&self, site: &Arc<Site>, owner: &str) -> Result<Arc<dyn Forge>> {
        let host = self
            .hosts
            .configured(site)
            .cloned()
            .unwrap_or_else(|| Host {
                site: site.clone(),
                credential: Credential::Anonymous,
                headers: Vec::new(),
            });
        // Only an App has a token for each owner.
        let owner = match host.credential {
            Credential::App(_) => owner.to_lowercase(),
            _ => String::new(),
        };
        let mut sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        let (connection, clients) = match sites.entry(site.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let connection =
                    Connection::new(host, &self.network, self.concurrency, self.pauses.clone())?;
                entry.insert((Arc::new(connection), HashMap::new()))
            }
        };
        let client = clients
            .entry(owner)
            .or_insert_with_key(|owner| (site.kind.client)(Api::new(connection.clone(), owner)));
        Ok(client.clone())
    }
}

/// A commit id from a forge, checked because it reaches git's command line and further URLs.
fn commit_id(text: String) -> Option<String> {
    (matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(text)
}

/// Reads `null` as the type's default: forges write it for empty text and lists, and deleted users.
fn nullable<'de, D: serde::Deserializer<'de>, T: Default + serde::Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(<Option<T> as serde::Deserialize>::deserialize(deserializer)?.unwrap_or_default())
}

/// `text` as one segment of a URL's path.
fn segment(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}
