//! Which stored reviews are a repository's own. Folders are named after projects and branches,
//! so unrelated repositories can share one, and a review's place proves nothing.

use std::path::{Path, PathBuf};

use playrunner_files::sha256_hex;
use playrunner_git::{Origin, Repository};
use serde::Deserialize;

use super::{INPUTS, read_json};
use crate::{Kind, Summary, Target};

pub(super) struct Owner {
    /// A digest of where the repository is hosted, if it is.
    pub id: Option<String>,
    repository: Repository,
}

/// What a stored summary says of the code that it reviewed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Provenance {
    repository_id: Option<String>,
    head_id: String,
    /// The short hash, which is all that plaibook records.
    commit: String,
}

impl Provenance {
    pub fn of(summary: &Summary) -> Self {
        Self {
            repository_id: summary.repository_id.clone(),
            head_id: summary.head_id.clone(),
            commit: summary.commit.clone(),
        }
    }
}

impl Owner {
    pub fn of(target: &Target) -> Self {
        let repository = target.head.repository().clone();
        let origin = if target.kind.is_remote() {
            Origin::parse(&target.identity.url).map(|page| Origin {
                path: target.identity.project.clone(),
                ..page
            })
        } else {
            // If git cannot say, the commits decide, as they do where there is no remote.
            repository.origin().ok().flatten()
        };
        let digest = |Origin { host, path }| sha256_hex(format!("{host}/{path}"))[..16].to_owned();
        Self {
            id: origin.map(digest),
            repository,
        }
    }

    /// Whether the review stored at `summary` was of this repository. Without two origins to compare,
    /// it was if this repository holds the code that it read.
    pub fn owns(&self, review: &Provenance, summary: &Path) -> bool {
        if let (Some(own), Some(other)) = (&self.id, &review.repository_id) {
            return own == other;
        }
        let head = match review.head_id.as_str() {
            "" => &review.commit,
            whole => whole,
        };
        self.repository.has(head) || self.staged_here(summary)
    }

    /// What was staged may be in no commit, so it is known by its checkout and what it was staged on.
    fn staged_here(&self, summary: &Path) -> bool {
        #[derive(Deserialize)]
        struct Place {
            kind: Kind,
            repository: PathBuf,
            base: String,
        }
        read_json::<Place>(&summary.with_file_name(INPUTS)).is_ok_and(|place| {
            place.kind == Kind::Staged
                && place.repository == self.repository.path()
                && self.repository.commit(&place.base).is_ok()
        })
    }
}
