//! The gRPC connection: finding the listener that serves users, bearer tokens, retries and errors.

use std::collections::VecDeque;
use std::error::Error as _;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use playrunner_net::{backoff, describe};
use prost::Message;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Endpoint;
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;
use url::Url;

use super::credentials::{Access, Tokens};
use super::tls::{RENEW, Tls};
use super::wire::common::{HealthRequest, HealthResponse};
use crate::Error;

/// The name under which a packaged gateway's certificate knows the machine that it runs on.
pub const LOCAL_NAME: &str = "host.openshell.internal";
const LOOPBACKS: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 4;

type Transport = tonic::transport::Channel;

pub struct Channel {
    pub origin: String,
    pub version: String,
    transport: Transport,
    tokens: Tokens,
    token: Mutex<Option<SecretString>>,
}

impl Channel {
    pub async fn open(access: Access) -> Result<Self, Error> {
        let Access { url, tls, tokens } = access;
        let origin = url.origin().ascii_serialization();
        let token = tokens.fetch().await?;
        let mut addresses = resolve(&url).await?;
        let plaintext = url.scheme() == "http";
        if plaintext && token.is_some() && !addresses.iter().all(|it| it.ip().is_loopback()) {
            let cause = format!("a bearer token is not sent in the clear to {origin}");
            return Err(Error::mendable(cause, "Use the gateway's https:// address"));
        }
        let mut tried = Vec::new();
        let mut failures = Vec::new();
        while let Some(address) = addresses.pop_front() {
            if tried.contains(&address) {
                continue;
            }
            tried.push(address);
            let transport = endpoint(&url, address, &tls)?.connect_lazy();
            let health = call(&transport, "Health", HealthRequest {}, token.as_ref());
            match single::<HealthResponse>(health).await {
                Ok(HealthResponse { version }) => {
                    return Ok(Self {
                        origin,
                        version,
                        transport,
                        tokens,
                        token: Mutex::new(token),
                    });
                }
                Err(status) => {
                    // A gateway on one loopback address may keep the other for its sandboxes.
                    if is_callback_listener(&status) && address.ip().is_loopback() {
                        addresses.extend(LOOPBACKS.map(|ip| SocketAddr::new(ip, address.port())));
                    }
                    failures.push(status);
                }
            }
        }
        let telling = failures
            .into_iter()
            .min_by_key(|status| (is_unreachable(status), is_callback_listener(status)));
        let status = telling.unwrap_or_else(|| Status::unavailable("it has no address"));
        Err(greeting_failure(
            &origin,
            &status,
            (!plaintext).then_some(&tls),
        ))
    }

    /// Makes a call that is safe to repeat, and repeats it while the gateway is busy or away.
    pub async fn unary<Reply: Message + Default + 'static>(
        &self,
        method: &str,
        message: impl Message + Clone + 'static,
    ) -> Result<Reply, Status> {
        let mut failures = 0;
        loop {
            let result = single(self.stream(method, message.clone())).await;
            failures += 1;
            match result {
                Err(status) if is_transient(&status) && failures < ATTEMPTS => {
                    tokio::time::sleep(backoff(failures)).await;
                }
                result => return result,
            }
        }
    }

    /// Starts a call. It is repeated only if the token was refused, when nothing can have run.
    pub async fn stream<Reply: Message + Default + 'static>(
        &self,
        method: &str,
        message: impl Message + Clone + 'static,
    ) -> Result<Streaming<Reply>, Status> {
        let used = self.token.lock().await.clone();
        let refusal = match call(&self.transport, method, message.clone(), used.as_ref()).await {
            Err(status) if status.code() == Code::Unauthenticated => status,
            result => return result,
        };
        let Ok(Some(fresh)) = self.tokens.fetch().await else {
            return Err(refusal);
        };
        *self.token.lock().await = Some(fresh.clone());
        call(&self.transport, method, message, Some(&fresh)).await
    }

    /// The error for a call that was meant to do `what`.
    pub fn failure(&self, what: &str, status: &Status) -> Error {
        refusal(&self.origin, what, status)
    }
}

/// Starts one call, and logs it with the time until its reply began.
async fn call<Reply: Message + Default + 'static>(
    transport: &Transport,
    method: &str,
    message: impl Message + 'static,
    token: Option<&SecretString>,
) -> Result<Streaming<Reply>, Status> {
    let started = Instant::now();
    let reply = send(transport, method, message, token).await;
    let outcome = reply.as_ref().map_or_else(detail, |_| "ok".to_owned());
    tracing::debug!(target: "playrunner_sandbox", ms = started.elapsed().as_millis(), "gRPC {method}: {outcome}");
    reply
}

async fn send<Reply: Message + Default + 'static>(
    transport: &Transport,
    method: &str,
    message: impl Message + 'static,
    token: Option<&SecretString>,
) -> Result<Streaming<Reply>, Status> {
    let mut request = Request::new(message);
    let token = token.map(|token| token.expose_secret().trim());
    if let Some(token) = token {
        let header = format!("Bearer {token}").parse();
        let header = header.map_err(|_| Status::unauthenticated("the token has a line break"))?;
        request.metadata_mut().insert("authorization", header);
    }
    let path = PathAndQuery::try_from(format!("/openshell.v1.OpenShell/{method}"))
        .expect("method names are plain words");
    let mut grpc = tonic::client::Grpc::new(transport.clone());
    (grpc.ready().await).map_err(|error| Status::from_error(error.into()))?;
    let response = grpc.server_streaming(request, path, ProstCodec::default());
    response
        .await
        .map(tonic::Response::into_inner)
        .map_err(|status| {
            // An exchanged token is known only here, so only here can it be kept out of a message.
            match token.filter(|token| !token.is_empty() && status.message().contains(token)) {
                Some(token) => {
                    Status::new(status.code(), status.message().replace(token, "[token]"))
                }
                None => status,
            }
        })
}

/// On the wire, a unary reply is a stream of one message.
async fn single<Reply>(
    call: impl Future<Output = Result<Streaming<Reply>, Status>>,
) -> Result<Reply, Status> {
    let reply = async {
        let mut stream = call.await?;
        let reply = stream.message().await?;
        stream.trailers().await?;
        reply.ok_or_else(|| Status::internal("the reply is empty"))
    };
    let late = |_| Status::deadline_exceeded(format!("no answer in {CALL_TIMEOUT:?}"));
    (tokio::time::timeout(CALL_TIMEOUT, reply).await).map_err(late)?
}

/// The host without the brackets of an IPv6 literal, as TLS and the resolver want it.
fn bare_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

async fn resolve(url: &Url) -> Result<VecDeque<SocketAddr>, Error> {
    let (host, port) = (bare_host(url), url.port_or_known_default().unwrap_or(443));
    let found = tokio::net::lookup_host((host, port)).await;
    or_local(host, port, found.map(Iterator::collect))
}

/// [`LOCAL_NAME`] resolves only inside containers. Anywhere else it means this machine.
fn or_local(
    host: &str,
    port: u16,
    found: std::io::Result<VecDeque<SocketAddr>>,
) -> Result<VecDeque<SocketAddr>, Error> {
    found.or_else(|error| match host {
        LOCAL_NAME => Ok(LOOPBACKS.map(|ip| SocketAddr::new(ip, port)).into()),
        _ => Err(Error::mendable(
            format!("cannot resolve the OpenShell gateway {host}: {error}"),
            "Check sandbox_gateway",
        )),
    })
}

/// Connects to `address`, while TLS and HTTP/2 still see the gateway's own name.
fn endpoint(url: &Url, address: SocketAddr, tls: &Tls) -> Result<Endpoint, Error> {
    let build = || -> Result<Endpoint, Box<dyn std::error::Error>> {
        let endpoint = Endpoint::from_shared(format!("{}://{address}", url.scheme()))?
            .origin(url.origin().ascii_serialization().parse()?)
            .user_agent(concat!("playrunner/", env!("CARGO_PKG_VERSION")))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(Duration::from_secs(30));
        Ok(match url.scheme() {
            "https" => endpoint.tls_config(tls.configuration(bare_host(url)))?,
            _ => endpoint,
        })
    };
    build().map_err(|error| Error::failed(format!("cannot set up TLS: {}", describe(&*error))))
}

fn is_callback_listener(status: &Status) -> bool {
    status.code() == Code::PermissionDenied && status.message().contains("callback")
}

fn is_unreachable(status: &Status) -> bool {
    detail(status).contains("tcp connect error")
}

fn is_transient(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::ResourceExhausted)
        || status.source().is_some()
}

/// The gateway's words, or the last cause of a broken connection.
fn detail(status: &Status) -> String {
    match status.source() {
        Some(source) => describe(source).replace("transport error: ", ""),
        None => format!("{} ({:?})", status.message(), status.code()),
    }
}

fn refusal(origin: &str, what: &str, status: &Status) -> Error {
    let cause = format!(
        "the OpenShell gateway at {origin} could not {what}: {}",
        detail(status)
    );
    match status.code() {
        Code::Unauthenticated => Error::mendable(
            cause,
            "Set OPENSHELL_BEARER_TOKEN or sandbox_sa_token, or log in with the OpenShell CLI",
        ),
        Code::PermissionDenied => Error::mendable(
            cause,
            "The identity needs the role openshell-user, the scopes sandbox:read, sandbox:write \
             and config:read, and membership of the workspace",
        ),
        _ => Error::failed(cause),
    }
}

/// Why the first call failed. `tls` is absent for a plaintext address.
fn greeting_failure(origin: &str, status: &Status, tls: Option<&Tls>) -> Error {
    let detail = detail(status);
    if is_unreachable(status) || status.code() == Code::DeadlineExceeded {
        return Error::mendable(
            format!("cannot reach the OpenShell gateway at {origin}: {detail}"),
            "Start it, set sandbox_gateway, or set sandbox_backend to container or bubblewrap",
        );
    }
    if status.source().is_none() && status.code() != Code::Unimplemented {
        return refusal(origin, "say its version", status);
    }
    let (fault, remedy) = match tls {
        _ if detail.contains("invalid peer certificate") => {
            ("its certificate is not trusted".into(), RENEW)
        }
        Some(tls) if !detail.contains("corrupt message") => match tls.client_fault() {
            Some(fault) => (fault, RENEW),
            None => (
                "it broke off the connection".into(),
                "Check sandbox_gateway",
            ),
        },
        _ => (
            "it does not speak this protocol".into(),
            "Check the port, and whether the address needs https:// or http://",
        ),
    };
    let cause = format!("cannot connect to the OpenShell gateway at {origin}: {fault} ({detail})");
    Error::mendable(cause, remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_packaged_name_falls_back_to_this_machine() {
        let unknown = || Err(std::io::Error::other("no such host"));
        let local = or_local(LOCAL_NAME, 9, unknown()).unwrap();
        let local: Vec<_> = local.iter().map(ToString::to_string).collect();
        assert_eq!(local, ["127.0.0.1:9", "[::1]:9"]);
        assert!(or_local("gateway.example", 9, unknown()).is_err());
    }
}
