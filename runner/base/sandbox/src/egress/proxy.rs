//! An HTTP proxy that connects only to the hosts on its list.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use playrunner_net::Network;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;
use url::{Position, Url};

use super::Host;

const MAX_HEAD_BYTES: u64 = 32 << 10;
const MAX_NAMED_HOSTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Proxy {
    allowed: Vec<Host>,
    network: Network,
    pub refused: Mutex<BTreeSet<String>>,
}

impl Proxy {
    pub fn new(allowed: Vec<Host>, network: Network) -> Self {
        Self {
            allowed,
            network,
            refused: Mutex::default(),
        }
    }

    /// Serves one connection, all of which goes to the host that its first request names.
    pub async fn serve(&self, client: DuplexStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let head = read_head(&mut client).await?;
        let Some(request) = Request::parse(&head) else {
            return answer(client, "400 Bad Request", "this is a proxy").await;
        };
        let host = &request.host;
        if !self.allowed.contains(host) {
            tracing::debug!(target: "playrunner_sandbox", "setup was refused {host}");
            {
                let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
                if refused.len() < MAX_NAMED_HOSTS {
                    refused.insert(playrunner_text::clip(&host.to_string(), 100));
                }
            }
            return answer(client, "403 Forbidden", "setup may not reach this host").await;
        }
        tracing::debug!(target: "playrunner_sandbox", "setup connects to {host}");
        let mut server = match tokio::time::timeout(CONNECT_TIMEOUT, self.open(&request)).await {
            Ok(Ok(server)) => server,
            Ok(Err(error)) => return answer(client, "502 Bad Gateway", &error.to_string()).await,
            Err(_) => return answer(client, "504 Gateway Timeout", "no answer").await,
        };
        if request.plain.is_none() {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        (tokio::io::copy_bidirectional(&mut client, &mut server).await).map(drop)
    }

    /// Connects, through this machine's own proxy if it has one for the host. That is always a
    /// tunnel, or later requests on the connection could ask that proxy for any host.
    async fn open(&self, request: &Request) -> io::Result<BufReader<TcpStream>> {
        let (host, authority) = (&request.host, request.host.authority());
        let scheme = request.plain.as_ref().map_or("https", |_| "http");
        let mut server = match self.network.proxy_for(&format!("{scheme}://{authority}/")) {
            None => BufReader::new(TcpStream::connect((&*host.name, host.port)).await?),
            Some((proxy, authorization)) => {
                let proxy = (Host::of(&proxy).filter(|_| proxy.scheme() == "http"))
                    .ok_or_else(|| io::Error::other("only an http:// proxy can be used"))?;
                let mut server =
                    BufReader::new(TcpStream::connect((proxy.name, proxy.port)).await?);
                let login = authorization.map(|it| format!("Proxy-Authorization: {it}\r\n"));
                let login = login.unwrap_or_default();
                let ask =
                    format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n");
                server.write_all(ask.as_bytes()).await?;
                if read_head(&mut server).await?.split(' ').nth(1) != Some("200") {
                    return Err(io::Error::other("the machine's own proxy refused it"));
                }
                server
            }
        };
        if let Some(head) = &request.plain {
            server.write_all(head.as_bytes()).await?;
        }
        Ok(server)
    }
}

struct Request {
    host: Host,
    /// The head to send on, unless a tunnel is wanted.
    plain: Option<String>,
}

impl Request {
    fn parse(head: &str) -> Option<Self> {
        let mut lines = head.lines().take_while(|line| !line.is_empty());
        let [method, target, version] = Vec::from_iter(lines.next()?.split(' '))[..] else {
            return None;
        };
        if method == "CONNECT" {
            let host = target.parse().ok()?;
            return Some(Self { host, plain: None });
        }
        let url = Url::parse(target).ok().filter(|it| it.scheme() == "http")?;
        let passed_on = |line: &&str| {
            let line = line.to_ascii_lowercase();
            !["host:", "connection:", "proxy-"]
                .iter()
                .any(|name| line.starts_with(name))
        };
        let headers: String = lines
            .filter(passed_on)
            .flat_map(|it| [it, "\r\n"])
            .collect();
        let name = &url[Position::BeforeHost..Position::AfterPort];
        let path = &url[Position::BeforePath..Position::AfterQuery];
        Some(Self {
            host: name_of(&url)?,
            plain: Some(format!(
                "{method} {path} {version}\r\nHost: {name}\r\nConnection: close\r\n{headers}\r\n"
            )),
        })
    }
}

/// As strict about the name's characters as the list is, since a refused one is reported.
fn name_of(url: &Url) -> Option<Host> {
    url.origin().ascii_serialization().parse().ok()
}

async fn read_head(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<String> {
    let (mut head, mut stream) = (String::new(), stream.take(MAX_HEAD_BYTES));
    while !(head.ends_with("\n\r\n") || head.ends_with("\n\n")) {
        if stream.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

async fn answer(mut client: BufReader<DuplexStream>, status: &str, why: &str) -> io::Result<()> {
    let length = why.len();
    let reply =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{why}");
    client.write_all(reply.as_bytes()).await?;
    client.shutdown().await
}
