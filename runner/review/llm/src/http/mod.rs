//! One attempt at a request: its credentials, its reply, and what a failure means.

mod aws;
mod failure;
mod google;
mod ollama;
mod receive;

use std::sync::OnceLock;
use std::time::Duration;

use playrunner_net::describe;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::error::excerpt;
use crate::exchange::{Request, Response};
use crate::plan::Plan;
use crate::route::mask;
use crate::{Api, Auth, Error, Service, wire};

pub(crate) use failure::{Complaint, Failure, Retry};
use receive::{Fault, Incoming};

const CREDENTIAL_TIMEOUT: Duration = Duration::from_secs(90);
/// How many requests one reply may take, where a service hands it out in instalments.
const MAX_INSTALMENTS: usize = 8;

#[derive(Default)]
pub(crate) struct Connection {
    http: OnceLock<Result<reqwest::Client, String>>,
    google: google::Tokens,
    aws: aws::Signer,
}

impl Connection {
    /// `silence` is the longest wait for the next byte.
    pub async fn attempt(
        &self,
        service: &Service,
        request: &Request<'_>,
        plan: &Plan,
        silence: Duration,
    ) -> Result<Response, Failure> {
        let mut body = wire::encode(&service.api, request, plan);
        let mut reply = self.post(service, request, plan, &body, silence).await?;
        for _ in 1..MAX_INSTALMENTS {
            if !wire::ask_for_the_rest(&mut body, &reply) {
                break;
            }
            let rest = self.post(service, request, plan, &body, silence).await;
            reply = wire::continued(&reply, rest.map_err(|failure| failure.billed(0))?);
        }
        wire::decode(plan.format, request, &reply).ok_or_else(|| {
            let complaint = Complaint::of_reply(200, &Default::default(), &reply.to_string());
            complaint.failure(service, request)
        })
    }

    /// The JSON of a reply that is no error.
    async fn post(
        &self,
        service: &Service,
        request: &Request<'_>,
        plan: &Plan,
        body: &Value,
        silence: Duration,
    ) -> Result<Value, Failure> {
        let connect = || {
            service
                .network
                .client(&service.base)
                .map_err(|error| error.to_string())
        };
        let http = self.http.get_or_init(connect).as_ref();
        let http =
            http.map_err(|detail| Failure::unavailable(service, detail.clone(), Retry::Never))?;
        let conversation = request.conversation;
        let mut outgoing = http
            .post(service.url(conversation.model, plan))
            .header(CONTENT_TYPE, "application/json")
            .header("x-playrunner-stage", conversation.stage)
            .body(body.to_string());
        if let Api::Anthropic { version } = &service.api {
            outgoing = outgoing.header("anthropic-version", version);
        }
        for (name, value) in &service.headers {
            outgoing = outgoing.header(name, value.expose_secret());
        }
        let mut outgoing = outgoing.build().map_err(|error| {
            Failure::unavailable(service, describe(&error.without_url()), Retry::Never)
        })?;
        let mut secrets = service.secrets();
        let authorizing = self.authorize(service, &mut outgoing, &mut secrets);
        let authorized = tokio::time::timeout(CREDENTIAL_TIMEOUT, authorizing).await;
        if let Err(detail) =
            authorized.unwrap_or_else(|_| Err("no credential came in time".to_owned()))
        {
            return Err(Error::Credential {
                service: service.destination(),
                detail: excerpt(&mask(detail.as_bytes(), &secrets)),
                credential: service.credential_name.to_owned(),
            }
            .into());
        }

        let response =
            match tokio::time::timeout(silence, playrunner_net::send(http, outgoing)).await {
                Ok(Ok(response)) => response,
                Ok(Err(error)) => return Err(lost(service, Fault::Broken(error), 0)),
                Err(_) => return Err(lost(service, Fault::Silent(silence), 0)),
            };
        let mut incoming = Incoming::new(response, silence);
        let bytes = incoming.read(plan.format).await;
        let text = mask(
            &bytes.map_err(|fault| lost(service, fault, incoming.events))?,
            &secrets,
        );
        let status = incoming.response.status();
        match serde_json::from_str::<Value>(&text) {
            Ok(reply) if status.is_success() && reply["error"].is_null() => Ok(reply),
            _ => {
                let complaint =
                    Complaint::of_reply(status.as_u16(), incoming.response.headers(), &text);
                let failure = complaint.failure(service, request);
                Err(if incoming.events > 0 {
                    failure.billed(incoming.events)
                } else {
                    failure
                })
            }
        }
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

/// A reply that did not arrive whole, after `events` of its events did.
fn lost(service: &Service, fault: Fault, events: u64) -> Failure {
    let (detail, retry) = match fault {
        Fault::Broken(error) if error.is_connect() => {
            let detail = describe(&error.without_url());
            if detail.contains("certificate") {
                let remedy = "SSL_CERT_FILE names a private authority's certificate";
                return Failure::unavailable(service, format!("{detail} ({remedy})"), Retry::Never);
            }
            return Failure::unavailable(service, detail, Retry::Alone);
        }
        Fault::Broken(error) => (
            format!("the connection was cut: {}", describe(&error.without_url())),
            Retry::Alone,
        ),
        Fault::Silent(_) => (fault.to_string(), Retry::Once),
        Fault::Cut | Fault::Damaged(_) => (excerpt(&fault.to_string()), Retry::Alone),
        Fault::TooLarge(_) | Fault::Endless(_) => (fault.to_string(), Retry::Never),
    };
    Failure::unavailable(service, detail, retry).billed(events)
}
