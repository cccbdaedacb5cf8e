//! Requests to a forge: credentials, retries, shared back-off and paging.

mod app;
mod credential;
mod limits;
mod paging;

use std::sync::Arc;
use std::time::Duration;

use playrunner_net::{Network, backoff, describe};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::broadcast;
use url::Url;

pub use app::App;
use credential::Tokens;
pub use credential::{Credential, GitAccess};
use limits::Limits;
pub use limits::Pause;

use crate::{Error, Host, Result, Site};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_FAILURES: u32 = 3;
const MAX_RATE_LIMITS: u32 = 10;

/// What every request to one site shares.
pub(crate) struct Connection {
    host: Host,
    http: reqwest::Client,
    limits: Limits,
}

struct Request<'a> {
    method: Method,
    url: Url,
    body: Option<&'a Value>,
    /// False if sending it twice would create something twice.
    repeatable: bool,
}

impl Request<'_> {
    fn name(&self) -> String {
        format!("{} {}", self.method, &self.url[..url::Position::AfterPath])
    }

    fn is_write(&self) -> bool {
        let query = self.body.and_then(|body| body["query"].as_str());
        self.method != Method::GET && !query.is_some_and(|it| it.starts_with("query"))
    }
}

struct Answer {
    request: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Answer {
    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let body: &[u8] = if self.body.is_empty() {
            b"null"
        } else {
            &self.body
        };
        serde_json::from_slice(body).map_err(|error| Error::Answer {
            request: self.request.clone(),
            cause: if body.trim_ascii_start().starts_with(b"<") {
                "a web page. Is this the forge's address, and is a sign-in page in the way?".into()
            } else {
                error.to_string()
            },
        })
    }
}

impl Connection {
    pub fn new(
        host: Host,
        network: &Network,
        concurrency: usize,
        pauses: broadcast::Sender<Pause>,
    ) -> Result<Self> {
        let http = network.client(&host.site.api)?;
        let limits = Limits::new(host.site.authority(), concurrency, pauses);
        // GitHub's own servers always limit. A company's does once it has been seen to.
        if (host.site.kind.has_api_host)(host.site.authority()) {
            limits.pace_writes();
        }
        Ok(Self { host, http, limits })
    }

    fn url(&self, path: &str) -> Result<Url> {
        let base = self.host.site.api.as_str().trim_end_matches('/');
        // Enterprise Server keeps GraphQL beside the versioned API, not under it.
        let base = match path {
            "/graphql" => base.strip_suffix("/v3").unwrap_or(base),
            _ => base,
        };
        Url::parse(&format!("{base}{path}")).map_err(|error| Error::Transport {
            request: path.to_owned(),
            cause: error.to_string(),
        })
    }

    /// Sends until there is an answer worth reporting: waits out rate limits and brief failures.
    async fn send(&self, request: &Request<'_>, token: Option<&SecretString>) -> Result<Answer> {
        let (mut failures, mut rate_limits) = (0, 0);
        loop {
            if request.is_write()
                && let wait = self.limits.wait_to_write()
                && !wait.is_zero()
            {
                tokio::time::sleep(wait).await;
            }
            let alone = !request.repeatable && self.host.site.kind.creates_one_at_a_time;
            let turn = self.limits.turn(alone).await?;
            let (error, may_repeat) = match self.send_once(request, token).await {
                Ok((status, answer)) if status.is_success() => return Ok(answer),
                Ok((status, answer)) => {
                    let message = message(status, &answer.body, token);
                    let wait =
                        limits::requested_wait(status, &answer.headers, &message, rate_limits);
                    if let Some(wait) = wait {
                        // A rate-limit error, since callers would take the HTTP status for a
                        // refusal.
                        if rate_limits == MAX_RATE_LIMITS {
                            return Err(self.limits.spent(wait));
                        }
                        rate_limits += 1;
                        if request.is_write() && self.host.site.kind.creates_one_at_a_time {
                            self.limits.pace_writes();
                        }
                        self.limits.pause(wait.max(backoff(rate_limits)));
                        continue;
                    }
                    let error = Error::Status {
                        request: answer.request,
                        status: status.as_u16(),
                        message,
                    };
                    // GitLab answers 409 while another status of the same commit is being set.
                    let brief = status.is_server_error() || status == StatusCode::CONFLICT;
                    (error, brief && request.repeatable)
                }
                Err(failure) => failure,
            };
            drop(turn);
            failures += 1;
            if !may_repeat || failures == MAX_FAILURES {
                return Err(error);
            }
            tokio::time::sleep(backoff(failures)).await;
        }
    }

    /// On failure, the flag says whether the request is safe to retry.
    async fn send_once(
        &self,
        request: &Request<'_>,
        token: Option<&SecretString>,
    ) -> Result<(StatusCode, Answer), (Error, bool)> {
        let mut builder = self
            .http
            .request(request.method.clone(), request.url.clone())
            .timeout(REQUEST_TIMEOUT)
            .headers(self.headers(token).map_err(|error| (error, false))?);
        if let Some(body) = request.body {
            builder = builder.json(body);
        }
        let broken = |error: reqwest::Error| {
            let may_repeat = request.repeatable || error.is_connect();
            let cause = describe(&error.without_url());
            (
                Error::Transport {
                    request: request.name(),
                    cause,
                },
                may_repeat,
            )
        };
        let mut response = playrunner_net::submit(builder).await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                let cause = format!("more than {} MiB", MAX_ANSWER_BYTES >> 20);
                return Err((
                    Error::Answer {
                        request: request.name(),
                        cause,
                    },
                    false,
                ));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        let limited = request.url.path().ends_with("/graphql") && limits::in_graphql(&body);
        Ok((
            if limited {
                StatusCode::TOO_MANY_REQUESTS
            } else {
                response.status()
            },
            Answer {
                request: request.name(),
                headers,
                body,
            },
        ))
    }

    fn headers(&self, token: Option<&SecretString>) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let kind = self.host.site.kind;
        for &(name, value) in kind.api_headers {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let authorization = token.map(|token| match self.host.credential {
            Credential::JobToken(_) => ("job-token", token.clone()),
            _ => (
                "authorization",
                format!("{} {}", kind.token_scheme, token.expose_secret()).into(),
            ),
        });
        for (name, secret) in self.host.headers.iter().chain(&authorization) {
            let mut value = HeaderValue::from_str(secret.expose_secret()).map_err(|_| {
                Error::Credential(format!(
                    "the credential for {} holds a line break or another control character",
                    self.host.site
                ))
            })?;
            value.set_sensitive(true);
            headers.insert(*name, value);
        }
        Ok(headers)
    }
}

/// The forge's own explanation of a failure, on one short line.
fn message(status: StatusCode, body: &[u8], token: Option<&SecretString>) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let parts: Vec<String> = ["message", "error", "error_description", "errors"]
        .iter()
        .filter_map(|key| body.get(key).filter(|part| !part.is_null()))
        .map(|part| {
            part.as_str()
                .map_or_else(|| part.to_string(), str::to_owned)
        })
        .collect();
    let mut text = parts.join(": ");
    if let Some(token) = token {
        text = text.replace(token.expose_secret(), "***");
    }
    if text.is_empty() {
        text = status
            .canonical_reason()
            .unwrap_or("no reason given")
            .to_owned();
    }
    text.chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .take(400)
        .collect()
}

/// A connection, used with one identity.
pub(crate) struct Api {
    connection: Arc<Connection>,
    tokens: Tokens,
}

impl Api {
    /// `owner` picks a GitHub App's installation.
    pub fn new(connection: Arc<Connection>, owner: &str) -> Self {
        Self {
            tokens: Tokens::new(connection.clone(), owner),
            connection,
        }
    }

    pub fn site(&self) -> &Arc<Site> {
        &self.connection.host.site
    }

    pub fn credential(&self) -> &Credential {
        &self.connection.host.credential
    }

    pub async fn has_token(&self) -> Result<bool> {
        Ok(self.tokens.current().await?.is_some())
    }

    pub async fn git_access(&self) -> Result<GitAccess> {
        self.tokens.git_access().await
    }

    /// The name under which a GitHub App writes.
    pub async fn app_login(&self, app: &App) -> Result<String> {
        app.login(&self.connection).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.fetch(self.connection.url(path)?).await?.parse()
    }

    /// A POST that must not happen twice, and so is not repeated after an unclear failure.
    pub async fn create<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        let url = self.connection.url(path)?;
        self.send(Request {
            method: Method::POST,
            url,
            body: Some(body),
            repeatable: false,
        })
        .await?
        .parse()
    }

    /// A request with a body that does no harm when repeated.
    pub async fn set<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        let url = self.connection.url(path)?;
        self.send(Request {
            method,
            url,
            body: Some(body),
            repeatable: true,
        })
        .await?
        .parse()
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        let request = Request {
            method: Method::DELETE,
            url: self.connection.url(path)?,
            body: None,
            repeatable: true,
        };
        self.send(request).await.map(drop)
    }

    async fn fetch(&self, url: Url) -> Result<Answer> {
        self.send(Request {
            method: Method::GET,
            url,
            body: None,
            repeatable: true,
        })
        .await
    }

    async fn send(&self, request: Request<'_>) -> Result<Answer> {
        let token = self.tokens.current().await?;
        let mut result = self.connection.send(&request, token.as_ref()).await;
        if let (Err(Error::Status { status: 401, .. }), Some(refused)) = (&result, &token)
            && let Some(renewed) = self.tokens.renew(refused).await?
        {
            result = self.connection.send(&request, Some(&renewed)).await;
        }
        if let Err(Error::Status {
            status: status @ (401 | 403 | 404),
            message,
            ..
        }) = &mut result
        {
            let variables = self.site().kind.variables;
            match (&token, self.credential()) {
                (None, _) => message.push_str(&format!(
                    " (no token was sent: set {variables} for this host)"
                )),
                (_, Credential::JobToken(_)) => message
                    .push_str(" (a job token can only read its own project: set GITLAB_TOKEN)"),
                _ if *status == 401 => message.push_str(&format!(
                    " (the token is wrong or has expired: check {variables})"
                )),
                _ => {}
            }
        }
        result
    }
}
