//! Where a repository is hosted, which is what its clones have in common.

use crate::{Repository, Result};

/// A host and a path, the same whether they were given for HTTPS or for SSH.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub host: String,
    pub path: String,
}

impl Origin {
    /// `None` for a path on this machine. Credentials are left out.
    pub fn parse(url: &str) -> Option<Self> {
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url
                .split_once(':')
                .filter(|(host, _)| !host.contains('/'))?,
        };
        let host = authority.rsplit('@').next()?;
        let path = path.trim_matches('/');
        (!host.is_empty()).then(|| Self {
            host: host.to_ascii_lowercase(),
            path: path.strip_suffix(".git").unwrap_or(path).to_owned(),
        })
    }
}

impl Repository {
    /// Where its remote `origin` is, if that is on a server.
    pub fn origin(&self) -> Result<Option<Origin>> {
        let url = self.ask(&["config", "--get", "remote.origin.url"])?;
        Ok(url.as_deref().and_then(Origin::parse))
    }

    /// Where its pull requests are: at `upstream` if it is a fork, or `origin`, or its one remote.
    pub fn home(&self) -> Result<Option<Origin>> {
        let listing = self.ask(&["config", "--get-regexp", r"^remote\..*\.url$"])?;
        let remotes = Vec::from_iter(listing.iter().flat_map(|it| it.lines()));
        let named = |name: &str| {
            let key = format!("remote.{name}.url ");
            remotes.iter().find_map(|line| line.strip_prefix(&key))
        };
        let only = match remotes[..] {
            [only] => only.split_once(' ').map(|(_, url)| url),
            _ => None,
        };
        let url = named("upstream").or(named("origin")).or(only);
        Ok(url.and_then(Origin::parse))
    }
}
