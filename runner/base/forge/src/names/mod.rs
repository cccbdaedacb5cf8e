//! Pull requests, issues, branches and organisations, from the ways that people write them.

use std::fmt;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::hosts::{misnamed, parse_address};
use crate::{Hosts, Kind, Result, Site};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Repo {
    pub site: Arc<Site>,
    /// `owner/name`, with any subgroups between. Safe in a URL and as a relative file path.
    path: String,
}

impl Repo {
    pub fn new(site: Arc<Site>, path: &str) -> Option<Self> {
        let path = path.strip_suffix(".git").unwrap_or(path);
        let depth = depth(path)?;
        (depth == 2 || (depth > 2 && site.kind.has_subgroups)).then(|| Self {
            site,
            path: path.to_owned(),
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn owner(&self) -> &str {
        self.path.split('/').next().unwrap_or_default()
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.site, self.path)
    }

    pub fn ssh_url(&self) -> String {
        format!(
            "git@{}:{}.git",
            self.site.web.host_str().unwrap_or_default(),
            self.path
        )
    }
}

/// The number of segments in `path`, if each is a name that a forge allows.
fn depth(path: &str) -> Option<usize> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.+".contains(c);
    let valid = |name: &str| !matches!(name, "" | "." | ".." | "-") && name.chars().all(allowed);
    (path.len() <= 1024 && path.split('/').all(valid)).then(|| path.split('/').count())
}

/// A pull request, or an issue, which is named the same way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PullId {
    pub repo: Repo,
    pub number: u64,
}

impl PullId {
    pub fn pull_url(&self) -> String {
        let marker = self.repo.site.kind.pull_markers[0];
        format!("{}{marker}{}", self.repo.url(), self.number)
    }

    /// Where the target repository keeps the pull request's head, even one from a fork.
    pub fn head_ref(&self) -> String {
        format!("{}/{}/head", self.repo.site.kind.pull_refs, self.number)
    }
}

impl fmt::Display for PullId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}#{}", self.repo.path, self.number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    pub repo: Repo,
    pub name: String,
}

/// An organisation, a group with its subgroups, or a user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Organisation {
    pub site: Arc<Site>,
    pub(crate) path: String,
}

impl Organisation {
    pub fn url(&self) -> String {
        format!("{}/{}", self.site, self.path)
    }

    pub fn path(&self) -> &str {
        &self.path
    }
}

/// Picks a forge's markers for one kind of page.
type Markers = fn(Kind) -> &'static [&'static str];
const PULLS: Markers = |kind| kind.pull_markers;
const ISSUES: Markers = |kind| kind.issue_markers;
const BRANCHES: Markers = |kind| kind.branch_markers;

/// A name, split into where it lives and the rest.
enum Written<'a> {
    Url(Url),
    /// After `gitlab:` or `gitlab:HOST:`, and likewise for the others.
    Prefixed(Arc<Site>, &'a str),
    Short(&'a str),
}

impl Hosts {
    pub fn pull(&self, text: &str) -> Result<PullId> {
        self.numbered(text, PULLS)?.ok_or_else(|| {
            misnamed(
                text,
                "a pull request: give its URL, `org/repo#N`, `group/repo!N` or `gitea:org/repo/N`",
            )
        })
    }

    pub fn issue(&self, text: &str) -> Result<PullId> {
        self.numbered(text, ISSUES)?
            .ok_or_else(|| misnamed(text, "an issue: give its URL or `org/repo#N`"))
    }

    pub fn branch(&self, text: &str) -> Result<Branch> {
        let at = |site: Arc<Site>, rest: &str| {
            let (path, name) = rest.split_once('@')?;
            Some((Repo::new(site, path)?, name.to_owned()))
        };
        let found = match self.written(text)? {
            Written::Url(url) => self.locate(&url, BRANCHES, |rest| {
                let name = percent_decode_str(rest.trim_end_matches('/')).decode_utf8();
                name.ok().map(String::from)
            }),
            Written::Prefixed(site, rest) => at(site, rest),
            Written::Short(rest) => at(self.home(Kind::GITHUB, text)?, rest),
        };
        found
            .filter(|(_, name)| !name.is_empty())
            .map(|(repo, name)| Branch { repo, name })
            .ok_or_else(|| misnamed(text, "a remote branch: give its URL or `org/repo@branch`"))
    }

    pub fn repository(&self, text: &str) -> Result<Repo> {
        let found = match self.written(text)? {
            Written::Url(url) => (self.known_sites(&url).into_iter().next())
                .and_then(|(site, rest)| Repo::new(site, rest.trim_matches('/'))),
            Written::Prefixed(site, rest) => Repo::new(site, rest),
            Written::Short(rest) => Repo::new(self.home(Kind::GITHUB, text)?, rest),
        };
        found.ok_or_else(|| {
            misnamed(
                text,
                "a repository on a known forge: give its URL or `org/repo`, and set GH_HOST, GITLAB_HOST or GITEA_HOST to its host",
            )
        })
    }

    /// The repository of a git remote. Over SSH, its port and the site's prefix are not the web's.
    pub fn of_remote(&self, authority: &str, path: &str) -> Result<Repo> {
        let name = authority.split(':').next().unwrap_or_default();
        let mut sites = self.0.iter().map(|host| &host.site);
        self.repository(&format!("https://{authority}/{path}"))
            .or_else(|error| {
                let site = sites.find(|site| site.web.host_str() == Some(name));
                site.and_then(|site| Repo::new(site.clone(), path))
                    .ok_or(error)
            })
    }

    pub fn organisation(&self, text: &str) -> Result<Organisation> {
        let (site, path) = match self.written(text)? {
            Written::Url(url) => {
                let (site, rest) = self.known_sites(&url).into_iter().next().ok_or_else(|| {
                    misnamed(
                        text,
                        "on a known forge: set GH_HOST, GITLAB_HOST or GITEA_HOST to its host",
                    )
                })?;
                let (before, after) = site.kind.organisation_page;
                let page = rest
                    .strip_prefix(before)
                    .and_then(|rest| rest.split(after).next());
                (site, page.unwrap_or(rest).to_owned())
            }
            Written::Prefixed(site, rest) => (site, rest.to_owned()),
            Written::Short(rest) => (self.home(Kind::GITHUB, text)?, rest.to_owned()),
        };
        let path = path.trim_matches('/').to_owned();
        match depth(&path) {
            Some(depth) if depth == 1 || site.kind.has_subgroups => Ok(Organisation { site, path }),
            _ => Err(misnamed(
                text,
                "an organisation or a group: give its URL, such as https://github.com/NAME",
            )),
        }
    }

    fn numbered(&self, text: &str, markers: Markers) -> Result<Option<PullId>> {
        let (site, rest) = match self.written(text)? {
            Written::Url(url) => {
                // A URL may go on, as in `/pull/7/files` or `/pull/7.diff`, or end a sentence.
                let found = self.locate(&url, markers, |rest| {
                    number(rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?)
                });
                return Ok(found.map(|(repo, number)| PullId { repo, number }));
            }
            Written::Prefixed(site, rest) => (site, rest),
            Written::Short(rest) if rest.contains('!') => (self.home(Kind::GITLAB, text)?, rest),
            Written::Short(rest) => (self.home(Kind::GITHUB, text)?, rest),
        };
        let rest = rest.trim_end_matches('/');
        let mut splits = markers(site.kind)
            .iter()
            .map(|marker| rest.rsplit_once(marker))
            .chain([rest.rsplit_once(['#', '!', '/'])]);
        Ok(splits.find_map(|split| {
            let (path, digits) = split?;
            Some(PullId {
                repo: Repo::new(site.clone(), path)?,
                number: number(digits)?,
            })
        }))
    }

    fn written<'a>(&self, text: &'a str) -> Result<Written<'a>> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || "<>\"'`\u{feff}".contains(c));
        for kind in Kind::ALL {
            let Some(rest) = text
                .strip_prefix(kind.name)
                .and_then(|rest| rest.strip_prefix(':'))
            else {
                continue;
            };
            let Some((address, rest)) = rest.rsplit_once(':') else {
                return Ok(Written::Prefixed(self.home(kind, text)?, rest));
            };
            let url = parse_address(address)?;
            let site = match self
                .known_sites(&url)
                .into_iter()
                .find(|(site, _)| site.kind == kind)
            {
                Some((site, _)) => site,
                None => Arc::new(Site::new(kind, address)?),
            };
            return Ok(Written::Prefixed(site, rest));
        }
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let is_known = |url: &Url| !self.known_sites(url).is_empty();
        if first_word.contains("://") {
            parse_address(first_word).map(Written::Url)
        } else if let Some(url) = parse_address(first_word).ok().filter(is_known) {
            Ok(Written::Url(url))
        } else {
            Ok(Written::Short(text))
        }
    }

    fn home(&self, kind: Kind, text: &str) -> Result<Arc<Site>> {
        self.default_site(kind).ok_or_else(|| {
            misnamed(
                text,
                "complete without a host: set GITEA_HOST, or give the URL",
            )
        })
    }

    /// The repository in `url`, and what `parse` makes of the path after its marker.
    fn locate<T>(
        &self,
        url: &Url,
        markers: Markers,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<(Repo, T)> {
        let known = self.known_sites(url);
        let split = |site: &Arc<Site>, path: &str, marker: &str| {
            path.match_indices('/').find_map(|(at, _)| {
                let rest = path[at..].strip_prefix(marker)?;
                let repo = Repo::new(site.clone(), path[..at].trim_start_matches('/'))?;
                Some((repo, parse(rest)?))
            })
        };
        if known.is_empty() {
            // Only the shape of the path tells what an unknown host runs.
            return Kind::ALL.into_iter().find_map(|kind| {
                let site = Arc::new(Site::new(kind, &url[..url::Position::BeforePath]).ok()?);
                markers(kind)
                    .iter()
                    .find_map(|marker| split(&site, url.path(), marker))
            });
        }
        known.iter().find_map(|(site, path)| {
            markers(site.kind)
                .iter()
                .find_map(|marker| split(site, path, marker))
        })
    }
}

fn number(digits: &str) -> Option<u64> {
    digits
        .parse()
        .ok()
        .filter(|&number| number > 0 && !digits.starts_with('+'))
}

#[cfg(test)]
mod tests;
