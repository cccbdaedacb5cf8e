//! Whether the server read the whole prompt.
//!
//! Some servers, Ollama above all, drop the input that does not fit and answer anyway. Only their
//! count of input tokens shows it. A count that looks wrong is put to a test: the same request is
//! sent again, made longer. A server that reads everything then counts more.

use std::collections::{BTreeSet, HashMap};

use tokio::sync::{Mutex, watch};

use crate::exchange::{Demand, Reply, Request};
use crate::record::Key;
use crate::{Call, Client, Error, Session};

/// Code and prose take 3 to 4.5 bytes for each token.
const SUSPECT_BYTES_PER_TOKEN: f64 = 5.0;
/// No prompt of ours is denser than this, so a higher count cannot be of a part of it.
const FEWEST_BYTES_PER_TOKEN: f64 = 2.0;
/// A smaller count is no context size, but a server's placeholder.
const SMALLEST_WINDOW: u64 = 1024;
/// Prompts whose lengths differ by this many bytes should not have the same count.
const TELLING_DIFFERENCE: u64 = 100;
/// A prompt that is longer by this many bytes has at least an eighth as many more tokens.
const TELLING_GROWTH: u64 = 1000;
/// How many numbers make the test's request longer. Each is at least one token.
const PADDING: u64 = 64;
const TEST_NOTE: &str = "This request only measures the size of the input, and your answer is \
                         thrown away. Give the shortest answer that you can.";

/// A prompt's length, by our measure and by the server's.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    bytes: u64,
    tokens: u64,
    /// Another demand may send other functions, so its count cannot be compared.
    demand: Demand,
}

impl Size {
    fn bytes_per_token(self) -> f64 {
        self.bytes as f64 / self.tokens as f64
    }

    fn is_comparable(self, other: Self) -> bool {
        self.demand == other.demand && self.bytes.abs_diff(other.bytes) >= TELLING_DIFFERENCE
    }

    /// Whether the count fails to follow the length, beside a prompt that starts the same way.
    fn lags_behind(self, other: Self) -> bool {
        let growth = self.bytes.saturating_sub(other.bytes);
        let stalled = growth >= TELLING_GROWTH && self.tokens < other.tokens + growth / 8;
        self.is_comparable(other) && (self.tokens == other.tokens || stalled)
    }

    /// Ollama cuts a prompt to its window or, since 0.33, to about half of it.
    fn is_at_a_cut_of(self, window: u64) -> bool {
        self.tokens + 16 >= window || self.tokens.abs_diff(window / 2) <= 16
    }
}

/// What a run has learnt of each model's server.
#[derive(Default)]
pub(crate) struct Servers(Mutex<HashMap<String, Server>>);

#[derive(Default)]
struct Server {
    was_asked_for_window: bool,
    window: Option<u64>,
    /// The counts that it gave for prompts that it cut.
    cuts: BTreeSet<u64>,
    /// The most bytes for each token in a prompt that was tested and found whole.
    sparsest_whole: f64,
}

impl Server {
    fn suspects(&self, size: Size, others: &[Size]) -> bool {
        let ratio = size.bytes_per_token();
        let too_few = ratio > SUSPECT_BYTES_PER_TOKEN.max(self.sparsest_whole * 1.1);
        let could_be_a_part = size.tokens >= SMALLEST_WINDOW && ratio > FEWEST_BYTES_PER_TOKEN;
        let lags = others.iter().any(|other| size.lags_behind(*other));
        self.window.is_some_and(|it| size.is_at_a_cut_of(it))
            || (could_be_a_part && (too_few || lags || size.tokens.is_power_of_two()))
    }
}

/// The first requests of a target's conversations, grouped by model and briefing.
#[derive(Default)]
pub(crate) struct Openings(watch::Sender<HashMap<Key, Group>>);

#[derive(Default)]
struct Group {
    unanswered: usize,
    answered: Vec<Size>,
}

/// Counts as unanswered in its group until it is dropped.
struct Opening<'a> {
    openings: &'a Openings,
    group: Key,
}

impl<'a> Opening<'a> {
    fn begin(openings: &'a Openings, request: &Request) -> Self {
        let conversation = request.conversation;
        let group = Key::of(conversation.prefix).then(&conversation.model);
        let opening = Self { openings, group };
        opening.change(|group| group.unanswered += 1);
        opening
    }

    fn change(&self, change: impl FnOnce(&mut Group)) {
        let groups = &self.openings.0;
        groups.send_modify(|groups| change(groups.entry(self.group.clone()).or_default()));
    }

    /// The sizes to compare `size` with. The first lens to answer waits here for the second,
    /// since equal counts show that both prompts were cut.
    async fn answered(self, size: Size) -> Vec<Size> {
        self.change(|group| group.answered.push(size));
        let (mut groups, key) = (self.openings.0.subscribe(), self.group.clone());
        drop(self);
        // A reply from the record comes before the next conversation has begun.
        tokio::task::yield_now().await;
        let ready = groups.wait_for(|groups| {
            let group = &groups[&key];
            group.unanswered == 0 || group.answered.iter().any(|it| size.is_comparable(*it))
        });
        (ready.await).map_or_else(|_| Vec::new(), |groups| groups[&key].answered.clone())
    }
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        self.change(|group| group.unanswered -= 1);
    }
}

impl Session {
    /// As [`Session::exchange`], but a reply to a part of the prompt is [`Error::InputTooLong`].
    /// `previous` carries the size of the conversation's last request to its next.
    pub(crate) async fn exchange_whole(
        &self,
        key: &Key,
        request: &Request<'_>,
        previous: &mut Option<Size>,
    ) -> Result<(Reply, Call), Error> {
        // In a replay, a cut is already in the record as a failure.
        let Some(client) = self.client() else {
            return self.exchange(key, request).await;
        };
        let opening =
            (request.history.is_empty()).then(|| Opening::begin(self.openings(), request));
        let (reply, call) = self.exchange(key, request).await?;
        let size = Size {
            bytes: request.text_length() as u64,
            tokens: call.usage.input_tokens,
            demand: request.demand,
        };
        if size.tokens == 0 {
            return Ok((reply, call));
        }
        let mut others = Vec::from_iter(previous.replace(size));
        if let Some(opening) = opening {
            others = opening.answered(size).await;
        }
        if self
            .was_cut(client, key, request, &call, size, &others)
            .await?
        {
            let error = Error::InputTooLong {
                model: call.model,
                detail: format!(
                    "its server read only {} tokens and dropped the rest (for Ollama, see \
                     OLLAMA_CONTEXT_LENGTH)",
                    size.tokens
                ),
            };
            return Err(self.record_failure(key, error));
        }
        Ok((reply, call))
    }

    async fn was_cut(
        &self,
        client: &Client,
        key: &Key,
        request: &Request<'_>,
        call: &Call,
        size: Size,
        others: &[Size],
    ) -> Result<bool, Error> {
        let model = request.conversation.model;
        // Held throughout, so that one test serves every conversation with the same doubt.
        let mut servers = client.servers().0.lock().await;
        let server = servers.entry(model.to_owned()).or_default();
        if !call.reused && !std::mem::replace(&mut server.was_asked_for_window, true) {
            server.window = client.stated_window(model).await;
        }
        if server.cuts.contains(&size.tokens) {
            return Ok(true);
        }
        if !server.suspects(size, others) {
            return Ok(false);
        }
        let whole = match self.count_when_longer(key, request).await {
            Ok(count) => count >= size.tokens + PADDING / 2,
            // A server that refuses a long prompt does not cut one.
            Err(Error::InputTooLong { .. }) => true,
            Err(error) => return Err(self.record_failure(key, error)),
        };
        if whole {
            server.sparsest_whole = server.sparsest_whole.max(size.bytes_per_token());
        } else {
            server.cuts.insert(size.tokens);
        }
        Ok(!whole)
    }

    /// The server's count for `request` with padding at its very end, where it leaves the cached
    /// prefix and signed thinking as they are.
    async fn count_when_longer(&self, key: &Key, request: &Request<'_>) -> Result<u64, Error> {
        let (mut opening, mut history) = (request.opening.to_owned(), request.history.to_vec());
        let last_said = history.last_mut().and_then(|turn| {
            let last_result = turn.results.last_mut().map(|result| &mut result.text);
            turn.note.as_mut().or(last_result)
        });
        let numbers: String = (1..=PADDING).map(|number| format!(" {number}")).collect();
        *last_said.unwrap_or(&mut opening) += &format!("\n\n{TEST_NOTE}{numbers}");
        let longer = Request {
            opening: &opening,
            history: &history,
            ..*request
        };
        let (_, call) = self.exchange(&key.then(&TEST_NOTE), &longer).await?;
        Ok(call.usage.input_tokens)
    }
}
