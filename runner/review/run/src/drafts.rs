//! The draft pull requests that commands open, and how to know one again.

use playrunner_files::sha256_hex;
use playrunner_forge::{OWN_BRANCHES, Repo};
use playrunner_git::Tree;
use playrunner_pulls::{Access, link};

/// The start of a draft's branch. It stands for what was asked, so that asking again finds the draft.
pub(crate) struct Stem(String);

impl Stem {
    /// For a fix that no comment asked for.
    pub fn of_any_fix() -> Self {
        Self(format!("{OWN_BRANCHES}fix-"))
    }

    pub fn of_fix(head: &str, fingerprints: &[String]) -> Self {
        Self::new("fix", &format!("{head} {}", fingerprints.join(" ")))
    }

    pub fn of_rule(base: &str, rule: &str) -> Self {
        Self::new("rule", &format!("{base} {rule}"))
    }

    fn new(kind: &str, asked: &str) -> Self {
        Self(format!("{OWN_BRANCHES}{kind}-{:.8}-", sha256_hex(asked)))
    }

    /// Named after its content too, so that no draft is opened twice.
    pub fn branch(&self, tree: &Tree) -> String {
        format!("{}{}", self.0, tree.id().short())
    }

    /// The URL of the open pull request from such a branch.
    pub async fn find(&self, access: &Access<'_>, repo: &Repo) -> anyhow::Result<Option<String>> {
        let open = access.forges.client(repo)?.open_pulls(repo).await?;
        let same = (open.into_iter().flatten())
            .find(|it| (it.head_branch.as_ref()).is_some_and(|name| name.starts_with(&self.0)));
        Ok(same.map(|it| it.id.pull_url()))
    }
}

pub(crate) fn draft(url: &str) -> String {
    let words = "a draft pull request";
    link(words, url).unwrap_or_else(|| words.to_owned())
}

pub(crate) fn proposed(url: &str) -> String {
    format!("I have proposed a tested fix in {}.", draft(url))
}
