//! Posting a request: credentials, retries, and back-off that the whole run shares.

mod aws;
mod failure;
mod google;
mod ollama;

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use playrunner_net::{backoff, describe};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::exchange::{Request, Response};
use crate::plan::Plan;
use crate::route::mask;
use crate::{Api, Auth, Error, Limits, Service, lock, wire};

pub(crate) use failure::{Complaint, Retry};

/// A service that asks for a longer wait is as good as down.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const CREDENTIAL_TIMEOUT: Duration = Duration::from_secs(90);
const LARGEST_REPLY: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Connection {
    http: OnceLock<Result<reqwest::Client, String>>,
    google: google::Tokens,
    aws: aws::Signer,
    /// When the service last asked to be left alone until.
    quiet_until: Mutex<Option<Instant>>,
}

impl Connection {
    pub async fn post(
        &self,
        service: &Service,
        request: &Request<'_>,
        plan: &Plan,
        limits: &Limits,
        stopped: &OnceLock<Error>,
    ) -> Result<Response, Error> {
        let mut failures = 0;
        loop {
            self.wait_for_quiet().await;
            if let Some(error) = stopped.get() {
                return Err(error.clone());
            }
            let (error, retry) = match self.attempt(service, request, plan, limits.timeout).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            failures += 1;
            if let Retry::Together(wait) = retry {
                let wait = wait.unwrap_or_else(|| backoff(failures));
                if wait > LONGEST_WAIT {
                    let detail = format!("it asks for a wait of {} s", wait.as_secs());
                    return Err(Error::Unavailable {
                        service: service.destination(),
                        detail,
                    });
                }
                let mut quiet_until = lock(&self.quiet_until);
                *quiet_until = (*quiet_until).max(Some(Instant::now() + wait));
            }
            match retry {
                _ if failures > limits.retries => return Err(error),
                Retry::Never => return Err(error),
                Retry::Once if failures > 1 => return Err(error),
                Retry::Once | Retry::Alone => tokio::time::sleep(backoff(failures)).await,
                Retry::Together(_) => {}
            }
        }
    }

    async fn wait_for_quiet(&self) {
        // Another call may extend the wait meanwhile.
        let pending = || lock(&self.quiet_until).filter(|until| *until > Instant::now());
        while let Some(until) = pending() {
            sleep_until(until).await;
        }
    }

    async fn attempt(
        &self,
        service: &Service,
        request: &Request<'_>,
        plan: &Plan,
        timeout: Duration,
    ) -> Result<Response, (Error, Retry)> {
        let unavailable = |detail| Error::Unavailable {
            service: service.destination(),
            detail,
        };
        let http = self
            .http
            .get_or_init(|| {
                service
                    .network
                    .client(&service.base)
                    .map_err(|error| error.to_string())
            })
            .as_ref()
            .map_err(|detail| (unavailable(detail.clone()), Retry::Never))?;
        let broken = |error: reqwest::Error| {
            if error.is_timeout() && !error.is_connect() {
                let detail = format!("no answer within {timeout:?} (`review_model_timeout`)");
                return (unavailable(detail), Retry::Once);
            }
            let detail = describe(&error.without_url());
            if detail.contains("certificate") {
                let remedy = "SSL_CERT_FILE names a private authority's certificate";
                return (unavailable(format!("{detail} ({remedy})")), Retry::Never);
            }
            (unavailable(detail), Retry::Alone)
        };

        let conversation = request.conversation;
        let mut outgoing = http
            .post(service.url(conversation.model))
            .timeout(timeout)
            .header(CONTENT_TYPE, "application/json")
            .header("x-playrunner-stage", conversation.stage)
            .body(wire::encode(&service.api, request, plan).to_string());
        if let Api::Anthropic { version } = &service.api {
            outgoing = outgoing.header("anthropic-version", version);
        }
        let mut outgoing = outgoing
            .build()
            .map_err(|error| (broken(error).0, Retry::Never))?;
        let credential = service.credential_name;
        let mut secrets = service.secrets();
        let authorizing = self.authorize(service, &mut outgoing, &mut secrets);
        let authorized = tokio::time::timeout(CREDENTIAL_TIMEOUT, authorizing).await;
        authorized
            .unwrap_or_else(|_| Err("no credential came in time".to_owned()))
            .map_err(|detail| {
                let detail = crate::error::excerpt(&mask(detail.as_bytes(), &secrets));
                let (service, credential) = (service.destination(), credential.to_owned());
                (
                    Error::Credential {
                        service,
                        detail,
                        credential,
                    },
                    Retry::Never,
                )
            })?;

        let mut incoming = playrunner_net::send(http, outgoing).await.map_err(broken)?;
        let bytes = body(&mut incoming).await.map_err(broken)?.ok_or_else(|| {
            let error = unavailable("its reply exceeds 16 MiB".to_owned());
            (error, Retry::Never)
        })?;
        let text = mask(&bytes, &secrets);
        if incoming.status().is_success()
            && let Ok(body) = serde_json::from_str::<Value>(&text)
            && let Some(response) = wire::decode(&service.api, request, &body)
        {
            return Ok(response);
        }
        let complaint = Complaint::of_reply(incoming.status().as_u16(), incoming.headers(), &text);
        Err(complaint.judge(service.destination(), conversation.model, credential))
    }

    /// Adds the credential to `outgoing`, and any that was fetched for it to `secrets`.
    async fn authorize(
        &self,
        service: &Service,
        outgoing: &mut reqwest::Request,
        secrets: &mut Vec<String>,
    ) -> Result<(), String> {
        let bearer = |token: &str| vec![(AUTHORIZATION, format!("Bearer {token}"))];
        let headers = match &service.auth {
            Auth::None => Vec::new(),
            Auth::Bearer(key) => bearer(key.expose_secret()),
            Auth::Header(name, key) => {
                vec![(
                    HeaderName::from_static(name),
                    key.expose_secret().to_owned(),
                )]
            }
            Auth::Google { key_file } => {
                let token = self
                    .google
                    .current(key_file.as_deref(), &service.network)
                    .await?;
                secrets.push(token.as_str().to_owned());
                bearer(token.as_str())
            }
            Auth::Aws {
                service: name,
                region,
                credentials,
            } => {
                let keys = self.aws.keys(credentials, region, &service.network).await?;
                secrets.extend(keys.session_token().map(str::to_owned));
                aws::signature(keys, name, region, outgoing)?
            }
        };
        for (name, value) in headers {
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| "the key holds a line break or a control character")?;
            value.set_sensitive(true);
            outgoing.headers_mut().insert(name, value);
        }
        Ok(())
    }
}

/// A reply's body, or nothing if it is too large.
async fn body(reply: &mut reqwest::Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LARGEST_REPLY {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}
