use std::fmt;
use std::str::FromStr;

use url::Url;

const HTTPS_PORT: u16 = 443;

/// One port of one host, by its exact name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// In lower case. An IPv6 address has no brackets.
    pub name: String,
    pub port: u16,
}

impl Host {
    pub(crate) fn of(url: &Url) -> Option<Self> {
        Some(Self {
            name: url.host_str()?.trim_matches(['[', ']']).to_owned(),
            port: url.port_or_known_default()?,
        })
    }

    /// `NAME:PORT`.
    pub(crate) fn authority(&self) -> String {
        match self.name.contains(':') {
            true => format!("[{}]:{}", self.name, self.port),
            false => format!("{}:{}", self.name, self.port),
        }
    }
}

/// `NAME`, which means port 443, `NAME:PORT`, or a URL. The error never repeats the text.
impl FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write each like packages.example or packages.example:8443";
        let text = text.trim();
        let url = match text.contains("://") {
            true => Url::parse(text),
            false => Url::parse(&format!("https://{text}")),
        };
        let url = url.map_err(|_| FORM)?;
        if text.contains('*') {
            return Err("a wildcard is not allowed. Name each host");
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("setup gets no credentials, so a host has no user name or password");
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
        let host = Self::of(&url).filter(|host| host.name.chars().all(plain));
        host.ok_or(FORM)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            HTTPS_PORT if !self.name.contains(':') => formatter.write_str(&self.name),
            _ => formatter.write_str(&self.authority()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Host;

    #[test]
    fn a_host_is_read_as_people_type_it() {
        for (typed, meant) in [
            (" Packages.Example ", "packages.example"),
            ("packages.example:443", "packages.example"),
            ("https://packages.example/simple/", "packages.example"),
            ("http://packages.example", "packages.example:80"),
            ("[::1]:8080", "[::1]:8080"),
        ] {
            assert_eq!(typed.parse::<Host>().unwrap().to_string(), meant);
        }
        for wrong in ["", "*", "*.example", "a:hunter2@b", "a b", "a;b", "a:port"] {
            assert!(wrong.parse::<Host>().is_err(), "{wrong}");
        }
    }
}
