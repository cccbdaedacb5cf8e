//! Where the gateway and its credentials are to be found. Nothing is read until a sandbox is wanted.

use std::path::PathBuf;

use playrunner_net::Network;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::Policy;

const DEFAULT_PORT: u16 = 17670;

#[derive(Clone)]
pub struct Settings {
    /// Without one, the endpoint that the OpenShell CLI recorded, else the usual local one.
    pub gateway: Option<Url>,
    /// The OpenShell CLI's directories, the user's first.
    pub config_directories: Vec<PathBuf>,
    /// Without one, the CLI's active gateway.
    pub gateway_name: Option<String>,
    pub workspace: String,
    pub certificates: Certificates,
    pub token: Token,
    pub image: String,
    /// `USER[:GROUP]`, or empty for the image's.
    pub user: String,
    /// Supplying one also accepts network rules that the gateway imposes.
    pub policy: Option<Policy>,
    pub memory_mib: Option<u32>,
    pub network: Network,
}

#[derive(Clone)]
pub enum Certificates {
    /// `ca.crt`, `tls.crt` and `tls.key` in this directory, or in the CLI's for the gateway.
    Directory(Option<PathBuf>),
    Files {
        authority: Option<PathBuf>,
        certificate: Option<PathBuf>,
        key: Option<PathBuf>,
    },
    /// The same three names, as the keys of a Kubernetes Secret.
    Secret {
        cluster: Cluster,
        namespace: String,
        name: String,
    },
}

/// How to reach the Kubernetes API.
#[derive(Clone)]
pub enum Cluster {
    /// The variables that AAP's Kubernetes credential sets.
    Token {
        server: Url,
        token: SecretString,
        authority: Option<PathBuf>,
    },
    /// The first of `kubeconfigs` that exists, else the pod's service account at `in_cluster`.
    Discover {
        kubeconfigs: Vec<PathBuf>,
        in_cluster: Option<Url>,
    },
}

#[derive(Clone)]
pub enum Token {
    /// The one from the CLI's last login to this gateway, if there is one.
    Login,
    Bearer(SecretString),
    /// A service account's token, to be exchanged at `route` for the gateway's.
    Exchange {
        route: Url,
        account_token: SecretString,
    },
}

impl Settings {
    /// Whether the OpenShell CLI has recorded a gateway on this machine.
    pub fn is_registered(&self) -> bool {
        let has_active = |directory: &PathBuf| directory.join("active_gateway").exists();
        self.config_directories.iter().any(has_active)
            || super::credentials::registration(self).is_some()
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        let gateway = match &self.token {
            Token::Login => None,
            Token::Bearer(token) => Some(token),
            Token::Exchange { account_token, .. } => Some(account_token),
        };
        let cluster = match &self.certificates {
            Certificates::Secret {
                cluster: Cluster::Token { token, .. },
                ..
            } => Some(token),
            _ => None,
        };
        let tokens = gateway.into_iter().chain(cluster);
        tokens.map(|token| token.expose_secret().into()).collect()
    }
}

/// A gateway's address: a URL, or `HOST[:PORT]` for HTTPS. The error never repeats the text.
pub fn parse_gateway(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let has_port =
        |text: &str| (text.rsplit_once(':')).is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let url = match text {
        _ if text.contains("://") => text.to_owned(),
        _ if has_port(text.trim_end_matches('/')) => format!("https://{text}"),
        _ => format!("https://{}:{DEFAULT_PORT}", text.trim_end_matches('/')),
    };
    let url = Url::parse(&url).map_err(|error| {
        format!("{error}; write it like https://gateway.example:17670 or https://[::1]:17670")
    })?;
    if !matches!(url.scheme(), "https" | "http") {
        return Err("it must begin with https:// or http://".into());
    }
    if !url.username().is_empty() || url.password().is_some() || url.path() != "/" {
        return Err("it must have no user name, password or path".into());
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::parse_gateway;

    #[test]
    fn a_gateway_is_read_as_people_type_it() {
        for (typed, meant) in [
            (" https://Gateway.example/ ", "https://gateway.example/"),
            ("gateway.example", "https://gateway.example:17670/"),
            ("localhost:8080/", "https://localhost:8080/"),
            ("[::1]", "https://[::1]:17670/"),
            ("http://[::1]:9", "http://[::1]:9/"),
        ] {
            assert_eq!(parse_gateway(typed).unwrap().as_str(), meant);
        }
        for wrong in [
            "",
            "https://::1:17670",
            "ssh://a",
            "https://a:hunter2@b",
            "https://a/b",
        ] {
            assert!(!parse_gateway(wrong).unwrap_err().contains("hunter2"));
        }
    }
}
