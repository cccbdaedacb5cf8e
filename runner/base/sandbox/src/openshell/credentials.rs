//! Reads the gateway's address, certificates and bearer token from where the settings point.

use std::path::{Path, PathBuf};
use std::time::Duration;

use playrunner_files::read_text;
use playrunner_net::{Network, describe};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::settings::{Certificates, Settings, Token, parse_gateway};
use super::tls::{Pem, Tls};
use super::{channel, kubernetes};
use crate::Error;

const FILES: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
const HTTP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Access {
    pub url: Url,
    pub tls: Tls,
    pub tokens: Tokens,
}

impl Access {
    pub async fn load(settings: &Settings) -> Result<Self, Error> {
        let registration = registration(settings);
        let recorded = || {
            let path = registration.as_ref()?.join("metadata.json");
            path.exists().then(|| recorded_endpoint(&path))
        };
        let url = match &settings.gateway {
            Some(url) => url.clone(),
            None => recorded()
                .unwrap_or_else(|| parse_gateway(channel::LOCAL_NAME).map_err(Error::failed))?,
        };
        // The CLI's login is for the gateway that it recorded, and goes to no other.
        let login = (registration.as_ref())
            .filter(|_| recorded().is_some_and(|it| it.is_ok_and(|recorded| recorded == url)))
            .map(|directory| directory.join("oidc_token.json"))
            .filter(|path| path.exists());
        let tls = match url.scheme() {
            "https" => certificates(settings, registration.as_deref()).await?,
            _ => Tls::default(),
        };
        let tokens = Tokens {
            source: settings.token.clone(),
            login,
            network: settings.network.clone(),
        };
        Ok(Self { url, tls, tokens })
    }
}

/// The OpenShell CLI's directory for the gateway.
pub fn registration(settings: &Settings) -> Option<PathBuf> {
    let directories = || settings.config_directories.iter();
    let active = || directories().find_map(|path| read_text(path.join("active_gateway")).ok());
    let name = settings.gateway_name.clone().or_else(active);
    let name = name.as_deref().map(str::trim).filter(|it| !it.is_empty());
    directories()
        .map(|path| path.join("gateways").join(name.unwrap_or("openshell")))
        .find(|path| path.is_dir())
}

fn recorded_endpoint(path: &Path) -> Result<Url, Error> {
    parse_gateway(&json_field(path, "gateway_endpoint")?)
        .map_err(|cause| Error::failed(format!("gateway_endpoint in {}: {cause}", path.display())))
}

fn json_field(path: &Path, field: &str) -> Result<String, Error> {
    let json: Value = serde_json::from_str(&read_text(path)?)
        .map_err(|error| Error::failed(format!("{} is not JSON: {error}", path.display())))?;
    let missing = || Error::failed(format!("{} has no {field}", path.display()));
    json[field].as_str().map(str::to_owned).ok_or_else(missing)
}

async fn certificates(settings: &Settings, registration: Option<&Path>) -> Result<Tls, Error> {
    let read = |path: Option<PathBuf>| {
        let pem = |path: PathBuf| Ok(Pem::new(path.display().to_string(), &read_text(&path)?));
        path.map(pem).transpose() as Result<_, Error>
    };
    let [authority, certificate, key] = match &settings.certificates {
        Certificates::Files {
            authority,
            certificate,
            key,
        } => [authority, certificate, key].map(|path| read(path.clone())),
        Certificates::Directory(named) => {
            let directory = named.clone().or_else(|| Some(registration?.join("mtls")));
            let paths =
                FILES.map(|file| Some(directory.as_ref()?.join(file)).filter(|it| it.exists()));
            if let (Some(directory), [None, None, None]) = (named, &paths) {
                let cause = format!("{} has no {}", directory.display(), FILES.join(", "));
                return Err(Error::mendable(cause, "Check sandbox_mtls_dir"));
            }
            paths.map(read)
        }
        Certificates::Secret {
            cluster,
            namespace,
            name,
        } => {
            let secret = kubernetes::secret(cluster, namespace, name, &settings.network).await?;
            FILES.map(|key| {
                let source = format!("{key} of the Secret {namespace}/{name}");
                match secret.get(key) {
                    Some(text) => Ok(Some(Pem::new(source, text))),
                    None => Err(Error::failed(format!("there is no {source}"))),
                }
            })
        }
    };
    Tls::new(authority?, certificate?, key?)
}

/// Where bearer tokens come from. It is asked again when the gateway stops accepting one.
pub struct Tokens {
    source: Token,
    login: Option<PathBuf>,
    network: Network,
}

impl Tokens {
    pub async fn fetch(&self) -> Result<Option<SecretString>, Error> {
        match &self.source {
            Token::Bearer(token) => Ok(Some(token.clone())),
            Token::Login => (self.login.as_deref())
                .map(|path| json_field(path, "access_token").map(Into::into))
                .transpose(),
            Token::Exchange {
                route,
                account_token,
            } => {
                let exchange = async {
                    let client = self.network.client(route).map_err(|e| e.to_string())?;
                    let request = client.post(route.clone()).header("content-length", "0");
                    let reply =
                        json_reply(request.bearer_auth(account_token.expose_secret())).await?;
                    let token = reply["access_token"].as_str().filter(|it| !it.is_empty());
                    Ok(Some(token.ok_or("its reply has no access_token")?.into()))
                };
                exchange.await.map_err(|cause: String| {
                    let origin = route.origin().ascii_serialization();
                    Error::mendable(
                        format!("the token exchange at {origin} failed: {cause}"),
                        "Check sandbox_sa_token and sandbox_auth_bridge_route",
                    )
                })
            }
        }
    }
}

/// The JSON that a request returns. A failure never quotes the body, which may hold a credential.
pub async fn json_reply(request: reqwest::RequestBuilder) -> Result<Value, String> {
    let failed = |error: reqwest::Error| describe(&error.without_url());
    let response = playrunner_net::submit(request.timeout(HTTP_TIMEOUT))
        .await
        .map_err(failed)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let body = response.bytes().await.map_err(failed)?;
    serde_json::from_slice(&body).map_err(|_| "its reply is not JSON".into())
}
