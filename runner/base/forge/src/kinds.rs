//! How the forges differ outside their clients. A forge is one row here, and one client.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::api::Api;
use crate::clients::{GitHubLike, GitLab};
use crate::{Forge, Position};

/// Which forge a site runs. It dereferences to that forge's [`Habits`].
#[derive(Clone, Copy)]
pub struct Kind(&'static Habits);

pub struct Habits {
    /// As in `gitlab:group/repo/7`, and in stored names.
    pub name: &'static str,
    /// The host of the forge's own service, where a name without a host belongs by default.
    pub public_host: Option<&'static str>,
    /// Whether it lets only people with write access, or the author, resolve a thread.
    pub only_writers_resolve: bool,
    /// Whether a status can say "error". If not, that is stored as a failure.
    pub has_error_status: bool,
    pub(crate) variables: &'static str,
    pub(crate) client: fn(Api) -> Arc<dyn Forge>,

    pub(crate) api_path: &'static str,
    /// Whether this host's API is at `api.HOST`, and not under `api_path`.
    pub(crate) has_api_host: fn(&str) -> bool,
    pub(crate) api_headers: &'static [(&'static str, &'static str)],
    pub(crate) token_scheme: &'static str,
    pub(crate) git_user: &'static str,
    pub(crate) page_size: &'static str,
    /// Whether it asks that content be created one request at a time.
    pub(crate) creates_one_at_a_time: bool,

    pub(crate) has_subgroups: bool,
    /// The path segments after the repository in a pull request's URL. The first is canonical.
    pub(crate) pull_markers: &'static [&'static str],
    pub(crate) issue_markers: &'static [&'static str],
    pub(crate) branch_markers: &'static [&'static str],
    /// What stands before and after the name in the URL of an organisation's page.
    pub(crate) organisation_page: (&'static str, &'static str),
    pub(crate) pull_refs: &'static str,
    /// The label of a fenced block that replaces these lines with one click.
    pub(crate) suggestion_label: fn(&Position) -> Option<String>,
}

impl Kind {
    /// The order in which an unknown host's URL is matched. Gitea also accepts GitHub's URLs.
    pub(crate) const ALL: [Self; 3] = [Self::GITLAB, Self::GITEA, Self::GITHUB];

    pub const GITHUB: Self = Self(&Habits {
        name: "github",
        public_host: Some("github.com"),
        only_writers_resolve: false,
        has_error_status: true,
        variables: "GH_HOST and GITHUB_TOKEN",
        client: |api| Arc::new(GitHubLike::new(api)),
        api_path: "/api/v3",
        has_api_host: |host| host == "github.com" || host.ends_with(".ghe.com"),
        api_headers: &[
            ("accept", "application/vnd.github+json"),
            ("x-github-api-version", "2022-11-28"),
        ],
        token_scheme: "Bearer",
        git_user: "x-access-token",
        page_size: "per_page",
        creates_one_at_a_time: true,
        has_subgroups: false,
        pull_markers: &["/pull/"],
        issue_markers: &["/issues/"],
        branch_markers: &["/tree/"],
        organisation_page: ("/orgs/", "/"),
        pull_refs: "refs/pull",
        suggestion_label: |_| Some("suggestion".to_owned()),
    });

    pub const GITLAB: Self = Self(&Habits {
        name: "gitlab",
        public_host: Some("gitlab.com"),
        only_writers_resolve: false,
        has_error_status: false,
        variables: "GITLAB_HOST and GITLAB_TOKEN",
        client: |api| Arc::new(GitLab::new(api)),
        api_path: "/api/v4",
        has_api_host: |_| false,
        api_headers: &[],
        token_scheme: "Bearer",
        git_user: "oauth2",
        page_size: "per_page",
        creates_one_at_a_time: false,
        has_subgroups: true,
        pull_markers: &["/-/merge_requests/", "/merge_requests/"],
        issue_markers: &["/-/issues/", "/-/work_items/"],
        branch_markers: &["/-/tree/"],
        organisation_page: ("/groups/", "/-/"),
        pull_refs: "refs/merge-requests",
        suggestion_label: |at| Some(format!("suggestion:-{}+0", at.line - at.first_line)),
    });

    pub const GITEA: Self = Self(&Habits {
        name: "gitea",
        public_host: None,
        only_writers_resolve: true,
        has_error_status: true,
        variables: "GITEA_HOST and GITEA_TOKEN",
        client: |api| Arc::new(GitHubLike::new(api)),
        api_path: "/api/v1",
        has_api_host: |_| false,
        api_headers: &[],
        token_scheme: "token",
        git_user: "oauth2",
        page_size: "limit",
        creates_one_at_a_time: false,
        has_subgroups: false,
        pull_markers: &["/pulls/", "/pull/"],
        issue_markers: &["/issues/"],
        branch_markers: &["/src/branch/"],
        organisation_page: ("/org/", "/"),
        pull_refs: "refs/pull",
        suggestion_label: |_| None,
    });
}

impl Deref for Kind {
    type Target = Habits;

    fn deref(&self) -> &Habits {
        self.0
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
