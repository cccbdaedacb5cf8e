//! The half that runs inside the sandbox.

use std::ffi::OsString;
use std::io;
use std::net::Ipv4Addr;
use std::process::Stdio;

use bytes::Bytes;
use h2::client::SendRequest;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use super::stream::splice;

/// The hidden subcommand that calls [`run`].
pub const SUBCOMMAND: &str = "sandbox-relay";
const STREAM_WINDOW: u32 = 1 << 20;
/// Many times a stream's, so that a few stalled downloads cannot hold up the others.
const CONNECTION_WINDOW: u32 = 256 << 20;

/// Runs `argv` with its proxy variables set, and carries its connections over `transport`.
/// Its stdout goes to `output`. Returns its exit code.
pub async fn run(
    argv: &[OsString],
    transport: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    output: Stdio,
) -> io::Result<i32> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let (requests, mut connection) = h2::client::Builder::new()
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(64 << 10)
        .handshake::<_, Bytes>(transport)
        .await
        .map_err(io::Error::other)?;
    let mut pings = connection.ping_pong().ok_or(io::ErrorKind::Other)?;
    tokio::spawn(connection);
    // However soon the command ends, the other half then knows that the relay had started.
    (pings.ping(h2::Ping::opaque()).await).map_err(io::Error::other)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = format!("http://{}", listener.local_addr()?);
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(output);
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        command.env(name, &address);
    }
    let mut child = command
        .env_remove("no_proxy")
        .env_remove("NO_PROXY")
        .spawn()?;
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status?.code().unwrap_or(crate::backend::KILLED)),
            accepted = listener.accept() => {
                tokio::spawn(carry(accepted?.0, requests.clone()));
            }
        }
    }
}

async fn carry(connection: TcpStream, requests: SendRequest<Bytes>) -> Option<()> {
    connection.set_nodelay(true).ok()?;
    let request = http::Request::post("http://relay/").body(()).ok()?;
    let mut requests = requests.ready().await.ok()?;
    let (response, send) = requests.send_request(request, false).ok()?;
    let receive = response.await.ok()?.into_body();
    splice(connection, send, receive).await.ok()
}
