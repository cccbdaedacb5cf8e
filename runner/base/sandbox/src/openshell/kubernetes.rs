//! Reads one Kubernetes Secret into memory. Its keys never touch the disk.

use std::collections::HashMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use playrunner_files::{decode, read_text, yaml};
use playrunner_net::{Network, describe};
use reqwest::{Certificate, Identity};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::credentials::json_reply;
use super::settings::Cluster;
use crate::Error;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Login {
    server: Url,
    authority: Option<String>,
    token: Option<String>,
    /// A certificate followed by its key.
    identity: Option<String>,
}

pub async fn secret(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
    network: &Network,
) -> Result<HashMap<String, String>, Error> {
    let read = async { fetch(login(cluster)?, namespace, name, network).await };
    read.await.map_err(|cause| {
        Error::mendable(
            format!(
                "cannot read the Secret {namespace}/{name}: {}",
                describe(&*cause)
            ),
            "Check sandbox_secret_name, sandbox_secret_namespace and sandbox_kubeconfig, and \
             that the account may get the Secret",
        )
    })
}

async fn fetch(
    login: Login,
    namespace: &str,
    name: &str,
    network: &Network,
) -> Result<HashMap<String, String>, Failure> {
    let mut builder = network.builder(&login.server)?;
    if let Some(pem) = login.authority {
        builder = builder.tls_certs_merge(Certificate::from_pem_bundle(pem.as_bytes())?);
    }
    if let Some(pem) = login.identity {
        builder = builder.identity(Identity::from_pem(pem.as_bytes())?);
    }
    let mut url = login.server;
    (url.path_segments_mut()
        .map_err(|()| "the server is no URL")?)
    .pop_if_empty()
    .extend(["api", "v1", "namespaces", namespace, "secrets", name]);
    let mut request = builder.build()?.get(url);
    if let Some(token) = login.token {
        request = request.bearer_auth(token.trim());
    }
    let reply = json_reply(request).await?;
    let entries = reply["data"].as_object().into_iter().flatten();
    entries
        .map(|(key, value)| {
            Ok((
                key.clone(),
                from_base64(value.as_str().unwrap_or_default())?,
            ))
        })
        .collect()
}

fn login(cluster: &Cluster) -> Result<Login, Failure> {
    match cluster {
        Cluster::Token {
            server,
            token,
            authority,
        } => Ok(Login {
            server: server.clone(),
            authority: authority.as_ref().map(read_text).transpose()?,
            token: Some(token.expose_secret().into()),
            identity: None,
        }),
        Cluster::Discover {
            kubeconfigs,
            in_cluster,
        } => match (kubeconfigs.iter().find(|path| path.exists()), in_cluster) {
            (Some(path), _) => {
                kubeconfig(path).map_err(|cause| format!("{}: {cause}", path.display()).into())
            }
            (None, Some(server)) => Ok(Login {
                server: server.clone(),
                authority: Some(read_text(format!("{SERVICE_ACCOUNT}/ca.crt"))?),
                token: Some(read_text(format!("{SERVICE_ACCOUNT}/token"))?),
                identity: None,
            }),
            (None, None) => {
                let paths: Vec<_> = kubeconfigs.iter().map(|it| it.to_string_lossy()).collect();
                Err(format!("there is no kubeconfig at {}", paths.join(" or ")).into())
            }
        },
    }
}

fn kubeconfig(path: &Path) -> Result<Login, Failure> {
    let config = yaml::parse(&read_text(path)?)?.to_json();
    let named = |kind: &str, name: &Value| {
        let mut entries = config[format!("{kind}s")].as_array().into_iter().flatten();
        let entry = entries.find(|entry| entry["name"] == *name);
        entry
            .map(|entry| &entry[kind])
            .ok_or_else(|| format!("it has no {kind} {name}"))
    };
    let context = named("context", &config["current-context"])?;
    let cluster = named("cluster", &context["cluster"])?;
    let user = named("user", &context["user"])?;
    // A path in a kubeconfig is relative to the file.
    let file = |name: &Value| {
        name.as_str()
            .map(|name| read_text(path.with_file_name("").join(name)))
    };
    let pem = |section: &Value, key: &str| match section[format!("{key}-data")].as_str() {
        Some(data) => from_base64(data).map(Some),
        None => Ok(file(&section[key]).transpose()?),
    };
    let token = match user["token"].as_str() {
        Some(token) => Some(token.to_owned()),
        None => file(&user["tokenFile"]).transpose()?,
    };
    let identity = (pem(user, "client-certificate")?.zip(pem(user, "client-key")?))
        .map(|(certificate, key)| format!("{certificate}\n{key}"));
    if token.is_none() && identity.is_none() {
        return Err("its user has no token or client certificate, and plugins are not run".into());
    }
    Ok(Login {
        server: Url::parse(cluster["server"].as_str().unwrap_or_default())?,
        authority: pem(cluster, "certificate-authority")?,
        token,
        identity,
    })
}

fn from_base64(text: &str) -> Result<String, Failure> {
    let joined: String = text.split_whitespace().collect();
    let bytes = (BASE64_STANDARD.decode(joined)).map_err(|_| "a value is not base64")?;
    Ok(decode(&bytes).into_owned())
}
