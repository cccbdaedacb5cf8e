//! One HTTP client set-up: TLS, private authorities, proxies and retry delays.

mod retry;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use playrunner_process::Environment;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy, redirect};
use url::Url;

pub use retry::{backoff, retry_after};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Bundles of further authorities, under the names that other tools taught people to set.
const BUNDLE_VARIABLES: [&str; 4] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{variable}: {cause}")]
    Bundle {
        variable: &'static str,
        cause: String,
    },
    // The value is left out: a proxy's URL may hold a password.
    #[error("the {0}_proxy variable is not a usable proxy URL")]
    Proxy(String),
    #[error("cannot set up HTTPS: {0}")]
    Client(String),
}

/// How this machine reaches other hosts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Network {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
    bundles: BTreeMap<PathBuf, &'static str>,
}

impl std::fmt::Debug for Network {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Network").finish_non_exhaustive()
    }
}

impl Network {
    /// Reads the conventional variables and touches no file.
    pub fn of(environment: &Environment) -> Self {
        let variable = |name: &str| environment.get(name);
        let either_case = |name: &str| {
            variable(name)
                .or_else(|| variable(&name.to_uppercase()))
                .map(str::to_owned)
        };
        Self {
            http_proxy: either_case("http_proxy").or_else(|| either_case("all_proxy")),
            https_proxy: either_case("https_proxy").or_else(|| either_case("all_proxy")),
            no_proxy: either_case("no_proxy"),
            bundles: BUNDLE_VARIABLES
                .iter()
                .filter_map(|name| Some((variable(name)?.into(), *name)))
                .collect(),
        }
    }

    /// A client for the service at `base`.
    pub fn client(&self, base: &Url) -> Result<reqwest::Client, Error> {
        self.builder(base)?
            .build()
            .map_err(|error| Error::Client(describe(&error)))
    }

    /// [`Self::client`], for a caller that has more to set.
    ///
    /// It follows redirects only within one origin, so no credential header can leave it.
    pub fn builder(&self, base: &Url) -> Result<ClientBuilder, Error> {
        install_crypto();
        let same_origin = redirect::Policy::custom(|attempt| match attempt.previous() {
            chain @ [first, ..] if chain.len() <= 5 && first.origin() == attempt.url().origin() => {
                attempt.follow()
            }
            _ => attempt.stop(),
        });
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("playrunner/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(same_origin)
            .no_proxy();
        let secure = base.scheme() == "https";
        let proxy = if secure {
            &self.https_proxy
        } else {
            &self.http_proxy
        };
        if let Some(address) = proxy {
            let exceptions = self.no_proxy.as_deref().and_then(NoProxy::from_string);
            let proxy = Proxy::all(address).map_err(|_| Error::Proxy(base.scheme().to_owned()))?;
            builder = builder.proxy(proxy.no_proxy(exceptions));
        }
        if secure
            || proxy
                .as_ref()
                .is_some_and(|address| address.starts_with("https:"))
        {
            Ok(builder.tls_certs_merge(self.authorities()?))
        } else {
            // Loading the system's authorities takes longer than a whole local review.
            Ok(builder.tls_certs_only([]))
        }
    }

    /// The system's authorities and the further ones as one PEM text, if there are further ones.
    /// Git takes only one bundle. One that cannot be read is left for [`Self::client`] to report.
    pub fn one_bundle(&self) -> Option<String> {
        (!self.bundles.is_empty()).then(|| self.trusted_bundle())
    }

    /// [`Self::one_bundle`], even if it is only the system's.
    pub fn trusted_bundle(&self) -> String {
        let system = openssl_probe::probe().cert_file;
        let paths = system.iter().chain(self.bundles.keys());
        let texts = paths.filter_map(|path| playrunner_files::read_lossy(path).ok());
        Vec::from_iter(texts).join("\n")
    }

    /// The proxy through which `url` is reached, and the `Proxy-Authorization` that it wants.
    pub fn proxy_for(&self, url: &str) -> Option<(Url, Option<String>)> {
        let text = |value: &Option<String>| value.clone().unwrap_or_default();
        let matcher = hyper_util::client::proxy::matcher::Matcher::builder()
            .http(text(&self.http_proxy))
            .https(text(&self.https_proxy))
            .no(text(&self.no_proxy));
        let proxy = matcher.build().intercept(&url.parse().ok()?)?;
        let login = proxy.basic_auth().and_then(|value| value.to_str().ok());
        let address = Url::parse(&proxy.uri().to_string()).ok()?;
        Some((address, login.map(str::to_owned)))
    }

    fn authorities(&self) -> Result<Vec<Certificate>, Error> {
        let mut certificates = Vec::new();
        for (path, &variable) in &self.bundles {
            let failed = |cause: String| Error::Bundle { variable, cause };
            let pem =
                playrunner_files::read_lossy(path).map_err(|error| failed(error.to_string()))?;
            match Certificate::from_pem_bundle(pem.as_bytes()) {
                Ok(found) if !found.is_empty() => certificates.extend(found),
                _ => {
                    return Err(failed(format!(
                        "{} holds no PEM certificate",
                        path.display()
                    )));
                }
            }
        }
        Ok(certificates)
    }
}

/// Sends a request, and logs it with the time that its reply's head took.
pub async fn send(
    client: &reqwest::Client,
    request: reqwest::Request,
) -> reqwest::Result<reqwest::Response> {
    let (method, url, started) = (
        request.method().clone(),
        request.url().clone(),
        Instant::now(),
    );
    let reply = client.execute(request).await;
    // A query may hold a key, and an error quotes the whole URL.
    tracing::debug!(
        ms = started.elapsed().as_millis(),
        "{method} {}{}: {}",
        url.origin().ascii_serialization(),
        url.path(),
        match &reply {
            Ok(reply) => reply.status().to_string(),
            Err(error) => std::error::Error::source(error).map_or("failed".to_owned(), describe),
        }
    );
    reply
}

/// [`send`], for a request that is still being built.
pub async fn submit(request: reqwest::RequestBuilder) -> reqwest::Result<reqwest::Response> {
    let (client, request) = request.build_split();
    send(&client, request?).await
}

/// Makes ring the process's TLS provider. Every TLS client needs this first.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and already our one crypto library"
)]
pub fn install_crypto() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// An error with its causes, which is where HTTP and TLS libraries keep the useful part.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<String> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    parts.dedup();
    parts.join(": ")
}
