//! What to review.

use std::collections::BTreeSet;

use playrunner_git::Tree;
use serde::{Deserialize, Serialize};

use crate::Finding;

/// A target's names. They are known even when its code cannot be fetched.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    /// `PROJECT#` and a number, branch or short hash.
    pub label: String,
    pub project: String,
    /// Reviews under one key are each other's history.
    pub branch_key: String,
    pub branch: String,
    pub title: String,
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Commit,
    Range,
    /// What is staged or on disk, and in no commit.
    Staged,
    /// What a local branch adds to another.
    Base,
    /// A whole local tree.
    Branch,
    RemoteBranch,
    PullRequest,
}

impl Kind {
    /// Only authors checking their own work may excuse a line from the rules by a comment on it.
    pub(crate) fn allows_inline_markers(self) -> bool {
        matches!(self, Self::Commit | Self::Staged)
    }

    pub(crate) fn is_audit(self) -> bool {
        matches!(self, Self::Branch | Self::RemoteBranch)
    }

    pub(crate) fn is_remote(self) -> bool {
        matches!(self, Self::RemoteBranch | Self::PullRequest)
    }
}

#[derive(Clone)]
pub struct Target {
    pub identity: Identity,
    pub kind: Kind,
    pub base: Tree,
    pub head: Tree,
    /// Where guidelines, the checklist and `.playrunner.yml` are read from.
    pub trusted: Tree,
    /// Says whose word `trusted` is: a pull request's target branch, or an audit's own commit.
    /// It is empty for a local change.
    pub trusted_name: String,
    pub description: String,
    pub comments: Vec<String>,
    pub earlier: Option<Earlier>,
    /// Fingerprints of findings that are not to be raised again.
    pub dismissed: BTreeSet<String>,
    /// Says what the checkout holds beyond `head`. It shapes no answer, so it is in no cache key.
    pub uncommitted: Option<String>,
}

/// An earlier review of the same pull request, to carry on from.
#[derive(Clone)]
pub struct Earlier {
    /// What it reviewed, if it was complete. Files that are the same since are not sent again.
    pub head: Option<Tree>,
    /// The paths that it left out, which may be due now.
    pub omitted: Vec<String>,
    /// Its findings, which come back as standing or as fixed.
    pub open: Vec<Finding>,
}

impl Target {
    pub fn new(identity: Identity, kind: Kind, base: Tree, head: Tree, trusted: Tree) -> Self {
        Self {
            trusted_name: match kind.is_audit() {
                true => format!("commit {}", trusted.id()),
                false => String::new(),
            },
            identity,
            kind,
            base,
            head,
            trusted,
            description: String::new(),
            comments: Vec::new(),
            earlier: None,
            dismissed: BTreeSet::new(),
            uncommitted: None,
        }
    }

    pub(crate) fn open_findings(&self) -> &[Finding] {
        self.earlier.as_ref().map_or(&[], |earlier| &earlier.open)
    }
}
