//! A webhook's payload, from any of the forges. Anyone may have written it, so it only names a
//! pull request. Its other claims can lessen the work that is done, and never add to it.

use serde_json::Value;

use crate::hosts::parse_address;
use crate::{Credential, Error, Hosts, PullId, Repo, Result};

const QUEUE_BRANCHES: &str = "gh-readonly-queue/";
/// What can happen to a pull request without changing its review, in the words of all three forges.
const IDLE_ACTIONS: [&str; 19] = [
    "closed",
    "close",
    "merge",
    "assigned",
    "unassigned",
    "review_requested",
    "review_request_removed",
    "milestoned",
    "demilestoned",
    "locked",
    "unlocked",
    "enqueued",
    "dequeued",
    "auto_merge_enabled",
    "auto_merge_disabled",
    "approved",
    "unapproved",
    "approval",
    "unapproval",
];
/// The members by which an event that concerns no pull request is known to be a forge's.
const OTHER_EVENTS: [&str; 5] = ["zen", "object_kind", "event_name", "sender", "repository"];

/// Why a pull request may be out of date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It was opened, pushed to or altered.
    Change,
    /// Someone wrote, edited, deleted or resolved a comment.
    Remark { sender: String, text: String },
    /// It is in a merge queue, which tests it on this branch.
    Queue { branch: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// With the reason.
    Nothing(&'static str),
    Update {
        number: u64,
        cause: Cause,
    },
    /// It is a forge's event, but of something else, such as a push to a branch.
    NoPull,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub need: Need,
    /// The address of the repository's page.
    repository: Option<String>,
}

impl Event {
    /// GitHub sends none that is larger, and nor does GitLab by default.
    pub const MAX_BYTES: u64 = 25 << 20;

    pub fn read(payload: &Value) -> Result<Self> {
        let repository = first(payload, &["/project/web_url", "/repository/html_url"]);
        Ok(Self {
            need: need(payload)?,
            repository: repository.map(str::to_owned),
        })
    }

    /// The pull request `number` of the event's repository, whose host must have been configured.
    pub fn pull(&self, hosts: &Hosts, number: u64) -> Result<PullId> {
        let address = self.repository.as_deref();
        let url = parse_address(address.ok_or_else(|| refused("names no repository"))?)?;
        // The public forges are always known, and are meant only if they were given a token.
        let is_meant = |(site, _): &(std::sync::Arc<crate::Site>, &str)| {
            hosts.configured(site).is_some_and(|host| {
                !(site.is_public() && matches!(host.credential, Credential::Command { .. }))
            })
        };
        let Some((site, path)) = hosts.known_sites(&url).into_iter().find(is_meant) else {
            return Err(refused(format!(
                "is from {}, which is not a configured forge. Set GH_HOST, GITLAB_HOST or GITEA_HOST, and its token",
                url.origin().ascii_serialization()
            )));
        };
        let repo = Repo::new(site, path.trim_matches('/'));
        Ok(PullId {
            repo: repo.ok_or_else(|| refused("has no repository at its repository's address"))?,
            number,
        })
    }
}

fn refused(why: impl Into<String>) -> Error {
    Error::Event(why.into())
}

fn first<'a>(payload: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    let mut texts = pointers.iter().filter_map(|it| payload.pointer(it));
    texts.find_map(Value::as_str)
}

fn need(payload: &Value) -> Result<Need> {
    let action = first(payload, &["/action", "/object_attributes/action"]).unwrap_or_default();
    if let Some(name) = first(payload, &["/merge_group/head_ref"]) {
        return match action {
            "checks_requested" => queued(name.trim_start_matches("refs/heads/")),
            _ => Ok(Need::Nothing("its merge group is over")),
        };
    }
    let kind = payload["object_kind"].as_str();
    let is_commented_pull = payload["issue"]["pull_request"].is_object();
    let number = match kind {
        Some("merge_request") => &payload["object_attributes"]["iid"],
        Some("note") if payload["merge_request"].is_object() => &payload["merge_request"]["iid"],
        None if payload["pull_request"].is_object() => &payload["pull_request"]["number"],
        None if is_commented_pull => &payload["issue"]["number"],
        None if payload["comment"].is_object() => {
            return Ok(Need::Nothing("its comment is not on a pull request"));
        }
        _ if OTHER_EVENTS.iter().any(|it| payload.get(it).is_some()) => return Ok(Need::NoPull),
        _ => {
            return Err(refused(
                "is not the payload of a GitHub, GitLab or Gitea webhook",
            ));
        }
    };
    let number = number.as_u64().filter(|number| *number > 0);
    let number = number.ok_or_else(|| refused("gives its pull request no number"))?;
    let parts = ["comment", "review", "thread"];
    let cause = if kind == Some("note") || parts.iter().any(|it| payload[it].is_object()) {
        let text = ["/comment/body", "/object_attributes/note"];
        let sender = ["/sender/login", "/user/username"];
        Cause::Remark {
            sender: first(payload, &sender).unwrap_or_default().to_owned(),
            text: first(payload, &text).unwrap_or_default().to_owned(),
        }
    } else if IDLE_ACTIONS.contains(&action) {
        return Ok(Need::Nothing("it does not change what is to be reviewed"));
    } else {
        Cause::Change
    };
    Ok(Need::Update { number, cause })
}

fn queued(branch: &str) -> Result<Need> {
    let (_, number) = Cause::queue_entry(branch)
        .ok_or_else(|| refused("has a merge group whose branch names no pull request"))?;
    let branch = branch.to_owned();
    Ok(Need::Update {
        number,
        cause: Cause::Queue { branch },
    })
}

impl Cause {
    /// The base branch and the pull request in `gh-readonly-queue/BASE/pr-NUMBER-COMMIT`.
    pub fn queue_entry(branch: &str) -> Option<(&str, u64)> {
        let (base, entry) = branch.strip_prefix(QUEUE_BRANCHES)?.rsplit_once("/pr-")?;
        Some((base, entry.split_once('-')?.0.parse().ok()?))
    }
}
