//! Lets one command reach a few named hosts, from a sandbox that has no network.
//!
//! OpenShell has a proxy of its own. For the other back ends, this program is copied into the
//! sandbox, where it runs the command and carries its connections out over its own stdin and
//! stdout. The proxy at the other end decides where each may go, so nothing inside is trusted.

mod host;
mod install;
mod proxy;
pub mod relay;
mod stream;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};

use bytes::Bytes;
use playrunner_net::Network;
use tokio::io::DuplexStream;
use tokio::task::JoinSet;

pub use host::Host;

use crate::Error;
use crate::command::{Capture, Streams};
use crate::driver::Instance;
use proxy::Proxy;

const MAX_CONNECTIONS: u32 = 256;

/// Runs `argv` through the relay. Returns its exit code, and the hosts that it was refused.
/// All of its output is in `output.stderr`.
pub(crate) async fn exec(
    sandbox: &dyn Instance,
    argv: &[String],
    hosts: &[Host],
    network: &Network,
    output: &mut Capture,
) -> Result<(i32, BTreeSet<String>), Error> {
    let argv = [&install::install(sandbox, network).await?, argv].concat();
    let proxy = Arc::new(Proxy::new(hosts.to_vec(), network.clone()));
    let (inside, outside) = tokio::io::duplex(stream::BUFFER);
    let (mut stdin, mut stdout) = tokio::io::split(inside);
    let streams = Streams {
        stdout: &mut stdout,
        stderr: &mut output.stderr,
    };
    let greeted = AtomicBool::new(false);
    let serving = async {
        // If the relay breaks the protocol, its command goes on with no connections.
        let _ = serve(outside, &proxy, &greeted).await;
        std::future::pending().await
    };
    let code = tokio::select! {
        code = sandbox.exec(&argv, &mut stdin, streams) => code?,
        never = serving => never,
    };
    if !greeted.load(Ordering::Relaxed) {
        let said = std::mem::replace(output, Capture::new(0)).finish(crate::Ending::Exited(code));
        return Err(Error::mendable(
            format!(
                "the relay that limits setup to its hosts cannot run in this sandbox (exit code {code}): {}",
                said.text()
            ),
            "The sandbox must have this machine's kind of processor",
        ));
    }
    let refused = proxy.refused.lock().unwrap_or_else(PoisonError::into_inner);
    Ok((code, refused.clone()))
}

/// HTTP/2 gives each connection a stream, with flow control.
async fn serve(
    transport: DuplexStream,
    proxy: &Arc<Proxy>,
    greeted: &AtomicBool,
) -> Result<(), h2::Error> {
    let mut connection = h2::server::Builder::new()
        .max_concurrent_streams(MAX_CONNECTIONS)
        .handshake::<_, Bytes>(transport)
        .await?;
    greeted.store(true, Ordering::Relaxed);
    let mut tasks = JoinSet::new();
    while let Some(accepted) = connection.accept().await {
        let (request, mut respond) = accepted?;
        let Ok(send) = respond.send_response(http::Response::new(()), false) else {
            continue;
        };
        let (near, far) = tokio::io::duplex(stream::BUFFER);
        let proxy = Arc::clone(proxy);
        tasks.spawn(async move {
            let carried = stream::splice(near, send, request.into_body());
            let _ = tokio::join!(carried, proxy.serve(far));
        });
        while tasks.try_join_next().is_some() {}
    }
    Ok(())
}
