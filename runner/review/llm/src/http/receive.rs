//! Reading a reply, streamed or not, within limits of silence, time and size.

use std::time::Duration;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_types::event_stream::Message;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, stream};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::time::Instant;

use crate::wire::{Assembly, Format};

const LARGEST_BODY: usize = 16 << 20;
/// An event may spend 300 bytes on one token.
const LARGEST_STREAM: usize = 64 << 20;
/// A server that sends nothing but signs of life is given up after this many times its timeout.
const TIMEOUTS_IN_A_CALL: u32 = 6;
/// No timeout, however short, cuts a live stream before this.
const SHORTEST_CALL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("no answer within {0:?} (`review_model_timeout`)")]
    Silent(Duration),
    #[error(
        "its reply had not ended after {0:?}, which is six times `review_model_timeout` or at least a minute"
    )]
    Endless(Duration),
    #[error("its reply exceeds {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("its stream was cut before the reply ended")]
    Cut,
    #[error("its stream is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Broken(reqwest::Error),
}

pub(super) struct Incoming {
    pub response: reqwest::Response,
    silence: Duration,
    longest: Duration,
    started: Instant,
    bytes: usize,
    /// How many events have come, which is about how many tokens.
    pub events: u64,
}

impl Incoming {
    pub fn new(response: reqwest::Response, silence: Duration) -> Self {
        let longest = silence
            .saturating_mul(TIMEOUTS_IN_A_CALL)
            .max(SHORTEST_CALL);
        Self {
            response,
            silence,
            longest,
            started: Instant::now(),
            bytes: 0,
            events: 0,
        }
    }

    /// The reply as one text. That of a stream is what the API would have sent without one, or
    /// else `{"error": …}`.
    pub async fn read(&mut self, format: Format) -> Result<Vec<u8>, Fault> {
        let kind = self.response.headers().get(CONTENT_TYPE);
        let kind = kind
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
            .to_lowercase();
        let mut assembly = Assembly::new(format);
        let ending = match kind.split(';').next().map(str::trim) {
            _ if !self.response.status().is_success() => return self.whole().await,
            Some("text/event-stream") => self.server_sent(&mut assembly).await,
            Some("application/vnd.amazon.eventstream") => self.framed(&mut assembly).await,
            _ => return self.whole().await,
        };
        let body = match ending {
            Ok(Some(error)) => json!({"error": error}),
            // What is lost after the reason for stopping is at most the usage.
            _ if assembly.is_whole() => assembly.body(),
            Ok(None) => return Err(Fault::Cut),
            Err(fault) => return Err(fault),
        };
        let text = body.to_string();
        if text.len() > LARGEST_BODY {
            return Err(Fault::TooLarge(LARGEST_BODY));
        }
        Ok(text.into_bytes())
    }

    pub async fn whole(&mut self) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(LARGEST_BODY).await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn chunk(&mut self, limit: usize) -> Result<Option<Bytes>, Fault> {
        if self.started.elapsed() > self.longest {
            return Err(Fault::Endless(self.longest));
        }
        let chunk = tokio::time::timeout(self.silence, self.response.chunk()).await;
        let chunk = chunk
            .map_err(|_| Fault::Silent(self.silence))?
            .map_err(Fault::Broken)?;
        self.bytes += chunk.as_ref().map_or(0, Bytes::len);
        if self.bytes > limit {
            return Err(Fault::TooLarge(limit));
        }
        Ok(chunk)
    }

    /// Reads events until the last, or until one holds an error, which it returns.
    async fn server_sent(&mut self, assembly: &mut Assembly) -> Result<Option<Value>, Fault> {
        let (mut fault, mut count) = (None, 0);
        let chunks = stream::unfold((&mut *self, &mut fault), |(incoming, fault)| async move {
            let chunk = incoming
                .chunk(LARGEST_STREAM)
                .await
                .unwrap_or_else(|error| {
                    *fault = Some(error);
                    None
                });
            Some((chunk?, (incoming, fault)))
        });
        // Some servers leave out the blank line that ends their last event.
        let chunks = chunks.chain(stream::iter([Bytes::from_static(b"\n\n")]));
        let chunks = chunks.map(Ok::<_, Fault>).boxed();
        let ending = async {
            let mut events = SseByteStream::new(chunks);
            while !assembly.is_closed()
                && let Some(event) = events.next().await
            {
                let event = event.map_err(|error| Fault::Damaged(error.to_string()))?;
                count += 1;
                match (
                    event.event.as_deref(),
                    event.data.as_deref().map_or("", str::trim),
                ) {
                    (_, "") => {}
                    (_, "[DONE]") => assembly.close(),
                    (Some("error"), data) => {
                        let said = serde_json::from_str(data).unwrap_or_else(|_| json!(data));
                        return Ok(Some(said.get("error").cloned().unwrap_or(said)));
                    }
                    (_, data) => {
                        // Going on past half an event would give a reply with a hole in it.
                        let event = serde_json::from_str(data).map_err(|_| Fault::Cut)?;
                        if let Err(error) = assembly.add(event) {
                            return Ok(Some(error));
                        }
                    }
                }
            }
            Ok(None)
        }
        .await;
        self.events = count;
        match (ending, fault) {
            (Ok(None) | Err(_), Some(fault)) => Err(fault),
            (ending, _) => ending,
        }
    }

    /// The same for Bedrock, which wraps each of Anthropic's events in a binary frame.
    async fn framed(&mut self, assembly: &mut Assembly) -> Result<Option<Value>, Fault> {
        let (mut decoder, mut buffer) = (MessageFrameDecoder::new(), BytesMut::new());
        while !assembly.is_closed() {
            match decoder
                .decode_frame(&mut buffer)
                .map_err(|error| Fault::Damaged(error.to_string()))?
            {
                DecodedFrame::Complete(frame) => {
                    self.events += 1;
                    if let Err(error) = assembly.add(unwrapped(&frame).ok_or(Fault::Cut)?) {
                        return Ok(Some(error));
                    }
                }
                DecodedFrame::Incomplete => match self.chunk(LARGEST_STREAM).await? {
                    Some(chunk) => buffer.extend_from_slice(&chunk),
                    None => break,
                },
            }
        }
        Ok(None)
    }
}

fn unwrapped(frame: &Message) -> Option<Value> {
    let header = |name: &str| {
        let header = frame
            .headers()
            .iter()
            .find(|it| it.name().as_str() == name)?;
        Some(header.value().as_string().ok()?.as_str())
    };
    let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
    if let Some(kind) = header(":exception-type").or(header(":error-code")) {
        let message = payload["message"].as_str().or(header(":error-message"));
        return Some(json!({"error": {"type": kind, "message": message.unwrap_or(kind)}}));
    }
    serde_json::from_slice(&BASE64_STANDARD.decode(payload["bytes"].as_str()?).ok()?).ok()
}
