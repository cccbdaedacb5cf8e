//! `review_max_input_tokens`: a request is sent only if the target's total stays within it.
//!
//! Answers from the record count too, so that running again with the same limit spends no more.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use playrunner_llm::{self as llm, Session, Toolbox};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::estimate::tokens;
use crate::rationing::MAX_RESULT_BYTES;
use crate::{Gap, Summary};

const STOPPED: &str = "the review is too large";

/// Why a conversation gave no answer.
pub(crate) enum Unanswered {
    Model(llm::Error),
    Ceiling(Gap),
}

impl Unanswered {
    pub fn is_too_long(&self) -> bool {
        matches!(self, Self::Model(llm::Error::InputTooLong { .. }))
    }
}

#[derive(Default)]
pub(crate) struct Ceiling {
    limit: Option<u64>,
    tally: watch::Sender<Tally>,
    /// Once one request is refused, so are all later ones.
    reached: OnceLock<Gap>,
    /// In a replay, what the recorded run said of the requests that it did not send.
    recorded: Option<Gap>,
}

#[derive(Default)]
struct Tally {
    /// Our estimate of the requests that await an answer.
    under_way: u64,
    /// Our estimate of each conversation's longest request, for a server that counts nothing.
    least: u64,
}

impl Ceiling {
    pub fn new(limit: Option<u64>) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    /// A replay costs nothing, so it stops only where the recorded run did.
    pub fn replaying(recorded: &Summary) -> Self {
        let gap = recorded.gaps.iter().find(|gap| gap.starts_with(STOPPED));
        Self {
            recorded: gap.map(|gap| Gap::of_the_change(gap.to_string())),
            ..Self::default()
        }
    }

    /// Refuses every request if the lenses alone need too much, and then says so.
    pub fn foresee(&self, lens_tokens: u64) -> Option<&Gap> {
        self.refuse_over(lens_tokens, "its lenses alone need")
    }

    /// How many turns of look-ups each of some `conversations` can have, whose first requests need
    /// `tokens` together. Each turn sends it all again, and later stages need their share.
    pub fn affordable_turns(&self, tokens: u64, conversations: usize) -> u32 {
        let results = self::tokens(conversations * MAX_RESULT_BYTES / 2);
        let turns = |limit: u64| (limit / 2).saturating_sub(tokens) / (tokens + results).max(1);
        let turns = self.limit.map(turns).and_then(|it| it.try_into().ok());
        turns.unwrap_or(u32::MAX)
    }

    fn refuse_over(&self, total: u64, needs: &str) -> Option<&Gap> {
        if let Some(limit) = self.limit.filter(|limit| total > *limit) {
            self.reached.get_or_init(|| {
                Gap::of_the_change(format!(
                    "{STOPPED}: {needs} about {total} input tokens, and `review_max_input_tokens` \
                     is {limit}. Raise it, or set it to 0 for no limit, then run again to resume"
                ))
            });
        }
        self.reached.get()
    }

    /// Runs a conversation whose first request has `opening` tokens, until a request does not fit.
    /// It must have `meter` as its toolbox.
    pub async fn bound<T>(
        &self,
        meter: &Meter<'_>,
        opening: u64,
        conversation: impl Future<Output = Result<T, llm::Error>>,
    ) -> Result<T, Unanswered> {
        // Estimates give way to the server's counts as answers come, so a request that does not
        // fit yet may fit then.
        let mut changes = self.tally.subscribe();
        while self.reached.get().is_none() {
            let alone = changes.borrow_and_update().under_way == 0;
            match meter.grow(opening) {
                Ok(()) => break,
                Err(total) if alone => self.stop_at(total),
                Err(_) => drop(changes.changed().await),
            }
        }
        let refused = async {
            if self.reached.get().is_none() {
                meter.refused.notified().await;
            }
            self.reached.get().cloned()
        };
        tokio::select! {
            biased;
            Some(gap) = refused => Err(Unanswered::Ceiling(gap)),
            result = conversation => result.map_err(|error| match (error, &self.recorded) {
                (llm::Error::NotRecorded { .. }, Some(gap)) => Unanswered::Ceiling(gap.clone()),
                (error, _) => Unanswered::Model(error),
            }),
        }
    }

    fn stop_at(&self, total: u64) {
        self.refuse_over(total, "its next request would bring it to");
    }
}

/// One conversation's share of the ceiling. It stands in for the toolbox, since a function's result
/// is what leads to a further request.
pub(crate) struct Meter<'a> {
    ceiling: &'a Ceiling,
    session: &'a Session,
    tools: &'a dyn Toolbox,
    /// The tokens of its latest request.
    size: AtomicU64,
    refused: Notify,
}

impl<'a> Meter<'a> {
    pub fn new(ceiling: &'a Ceiling, session: &'a Session, tools: &'a dyn Toolbox) -> Self {
        Self {
            ceiling,
            session,
            tools,
            size: AtomicU64::new(0),
            refused: Notify::new(),
        }
    }

    /// Books a request that is `more` tokens longer than the last, or gives the total that is too high.
    fn grow(&self, more: u64) -> Result<(), u64> {
        let Some(limit) = self.ceiling.limit else {
            return Ok(());
        };
        let calls = self.session.calls().into_iter();
        let counted = calls.fold(0, |sum, call| call.usage.input_tokens.saturating_add(sum));
        let mut total = 0;
        let fits = self.ceiling.tally.send_if_modified(|tally| {
            let so_far = counted.saturating_add(tally.under_way).max(tally.least);
            total = so_far.saturating_add(more);
            if total <= limit {
                self.size.fetch_add(more, Relaxed);
                tally.under_way += more;
                tally.least += more;
            }
            total <= limit
        });
        if fits { Ok(()) } else { Err(total) }
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        let size = *self.size.get_mut();
        (self.ceiling.tally).send_modify(|tally| tally.under_way -= size);
    }
}

#[async_trait]
impl Toolbox for Meter<'_> {
    async fn call(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let result = self.tools.call(name, arguments).await;
        let (Ok(text) | Err(text)) = &result;
        if let Err(total) = self.grow(tokens(arguments.to_string().len() + text.len())) {
            self.ceiling.stop_at(total);
            // The conversation is dropped here, with every answer so far in the record.
            self.refused.notify_one();
            return std::future::pending().await;
        }
        result
    }

    fn has_effects(&self) -> bool {
        self.tools.has_effects()
    }
}
