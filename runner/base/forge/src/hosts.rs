//! Where the forges are, and which credential belongs to each.

use std::fmt;
use std::sync::Arc;

use secrecy::SecretString;
use url::Url;

use crate::{Credential, Error, Kind, Result};

/// One installation of a forge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub kind: Kind,
    pub(crate) web: Url,
    pub(crate) api: Url,
}

impl Site {
    /// The site at `address`: a host name or a URL, with a path if it lives under one.
    pub fn new(kind: Kind, address: &str) -> Result<Self> {
        let mut web = parse_address(address)?;
        let suffix = kind.api_path;
        // People paste the API's address where the site's belongs.
        let path = web.path().trim_end_matches('/');
        let path = path.strip_suffix(suffix).unwrap_or(path).to_owned();
        web.set_path(&path);
        let host = web.host_str().unwrap_or_default();
        let host = host.strip_prefix("api.").unwrap_or(host).to_owned();
        let api = if (kind.has_api_host)(&host) {
            web = parse_address(&host)?;
            parse_address(&format!("api.{host}"))?
        } else {
            parse_address(&format!("{}{suffix}", web.as_str().trim_end_matches('/')))?
        };
        Ok(Self { kind, web, api })
    }

    pub fn with_api(self, address: &str) -> Result<Self> {
        let api = parse_address(address)?;
        Ok(Self { api, ..self })
    }

    /// The host, with its port if that is not the usual one.
    pub fn authority(&self) -> &str {
        authority(&self.web)
    }

    pub fn is_public(&self) -> bool {
        Some(self.authority()) == self.kind.public_host
    }

    /// The rest of `url`'s path, if it lies on this site. The scheme is the site's to decide.
    fn contains<'a>(&self, url: &'a Url) -> Option<&'a str> {
        let rest = url
            .path()
            .strip_prefix(self.web.path().trim_end_matches('/'))?;
        let host = authority(url);
        let same = host == self.authority()
            || (self.is_public() && host.strip_prefix("www.") == Some(self.authority()));
        (same && (rest.is_empty() || rest.starts_with('/'))).then_some(rest)
    }
}

/// The address of the site's pages, without a closing slash.
impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.web.as_str().trim_end_matches('/'))
    }
}

fn authority(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

/// A URL, or a host name that stands for one with HTTPS. A user name and password are dropped.
pub(crate) fn parse_address(address: &str) -> Result<Url> {
    let scheme = if address.contains("://") {
        ""
    } else {
        "https://"
    };
    let mut url = Url::parse(&format!("{scheme}{address}"))
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| misnamed(address, "a host name or an HTTP URL"))?;
    // These fail only for a URL without a host, and HTTP URLs have one.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

pub(crate) fn misnamed(text: &str, expected: impl Into<String>) -> Error {
    let text = match text.split_once("://").zip(text.rsplit_once('@')) {
        Some(((scheme, _), (_, rest))) => format!("{scheme}://***@{rest}"),
        None => text.to_owned(),
    };
    Error::Name {
        text: text.escape_debug().take(200).collect(),
        expected: expected.into(),
    }
}

/// A site that the operator configured, and so the only kind that receives a credential.
#[derive(Clone, Debug)]
pub struct Host {
    pub site: Arc<Site>,
    pub credential: Credential,
    /// For an access proxy in front of the site.
    pub headers: Vec<(&'static str, SecretString)>,
}

/// The configured hosts. The first of each kind is where short names of that kind belong.
#[derive(Clone, Debug, Default)]
pub struct Hosts(pub Vec<Host>);

impl Hosts {
    pub(crate) fn configured(&self, site: &Site) -> Option<&Host> {
        self.0.iter().find(|host| *host.site == *site)
    }

    pub(crate) fn default_site(&self, kind: Kind) -> Option<Arc<Site>> {
        let configured = self.0.iter().find(|host| host.site.kind == kind);
        configured
            .map(|host| host.site.clone())
            .or_else(|| public(kind))
    }

    /// The configured and public sites that `url` lies on, each with the rest of the path.
    /// The one with the longest prefix comes first.
    pub(crate) fn known_sites<'a>(&self, url: &'a Url) -> Vec<(Arc<Site>, &'a str)> {
        let configured = self.0.iter().map(|host| host.site.clone());
        let mut sites: Vec<_> = configured
            .chain(Kind::ALL.into_iter().filter_map(public))
            .filter_map(|site| site.contains(url).map(|rest| (site, rest)))
            .collect();
        sites.sort_by_key(|(_, rest)| rest.len());
        sites
    }
}

fn public(kind: Kind) -> Option<Arc<Site>> {
    Site::new(kind, kind.public_host?).ok().map(Arc::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_follows_from_the_address() {
        for (kind, address, api) in [
            (Kind::GITHUB, "github.com", "https://api.github.com/"),
            (Kind::GITHUB, "api.github.com", "https://api.github.com/"),
            (Kind::GITHUB, "acme.ghe.com", "https://api.acme.ghe.com/"),
            (Kind::GITHUB, "git.test/", "https://git.test/api/v3"),
            (
                Kind::GITLAB,
                "http://git.test:81/lab/",
                "http://git.test:81/lab/api/v4",
            ),
            (
                Kind::GITLAB,
                "https://git.test/api/v4",
                "https://git.test/api/v4",
            ),
            (
                Kind::GITEA,
                "https://me:pw@Git.test",
                "https://git.test/api/v1",
            ),
        ] {
            assert_eq!(Site::new(kind, address).unwrap().api.as_str(), api);
        }
    }

    #[test]
    fn a_bad_address_is_named_without_its_password() {
        let error = Site::new(Kind::GITEA, "ftp://me:hunter2@git.test").unwrap_err();
        assert_eq!(
            error.to_string(),
            "`ftp://***@git.test` is not a host name or an HTTP URL"
        );
    }
}
