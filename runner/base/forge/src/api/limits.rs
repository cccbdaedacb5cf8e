//! How many requests may run at once, and the pause that all of them share after a rate limit.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::{self, Semaphore, SemaphorePermit, broadcast};
use tokio::time::Instant;

use crate::{Error, Result};

/// GitHub's limits reset hourly. A forge that asks for more is reported, not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(65 * 60);
const UNSTATED_WAIT: Duration = Duration::from_secs(60);
/// GitHub asks for this between writes, of a client that makes many.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
/// How many writes may go at once before that: all that one review needs.
const FREE_WRITES: u32 = 4;
/// Caps the wait that a forge asks for, so that adding it to the time cannot overflow.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// A forge has asked that all requests wait.
#[derive(Clone, Debug)]
pub struct Pause {
    pub host: String,
    pub wait: Duration,
}

pub(super) struct Limits {
    pauses: broadcast::Sender<Pause>,
    host: String,
    slots: Semaphore,
    alone: sync::Mutex<()>,
    resume_at: Mutex<Instant>,
    /// When the writes so far will have been paced out. `None` where they are not paced.
    writes_until: Mutex<Option<Instant>>,
}

/// A permit to send one request. Dropping it frees the slot.
pub(super) struct Turn<'a> {
    _alone: Option<sync::MutexGuard<'a, ()>>,
    _slot: SemaphorePermit<'a>,
}

impl Limits {
    pub fn new(host: &str, concurrency: usize, pauses: broadcast::Sender<Pause>) -> Self {
        Self {
            pauses,
            host: host.to_owned(),
            slots: Semaphore::new(concurrency.max(1)),
            alone: sync::Mutex::new(()),
            resume_at: Mutex::new(Instant::now()),
            writes_until: Mutex::default(),
        }
    }

    /// Spaces out writes from now on.
    pub fn pace_writes(&self) {
        let mut until = (self.writes_until.lock()).unwrap_or_else(PoisonError::into_inner);
        until.get_or_insert_with(Instant::now);
    }

    /// Counts one write, and says how long it must wait.
    pub fn wait_to_write(&self) -> Duration {
        let mut until = (self.writes_until.lock()).unwrap_or_else(PoisonError::into_inner);
        until.as_mut().map_or(Duration::ZERO, |until| {
            let now = Instant::now();
            *until = now.max(*until) + BETWEEN_WRITES;
            (*until - now).saturating_sub(BETWEEN_WRITES * FREE_WRITES)
        })
    }

    /// Waits for a slot and for any pause to end. No two turns taken `alone` overlap.
    pub async fn turn(&self, alone: bool) -> Result<Turn<'_>> {
        let turn = Turn {
            _alone: if alone {
                Some(self.alone.lock().await)
            } else {
                None
            },
            _slot: self
                .slots
                .acquire()
                .await
                .expect("the semaphore is never closed"),
        };
        loop {
            let resume_at = *self
                .resume_at
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            match resume_at.saturating_duration_since(Instant::now()) {
                Duration::ZERO => return Ok(turn),
                wait if wait > LONGEST_WAIT => return Err(self.spent(wait)),
                wait => tokio::time::sleep(wait).await,
            }
        }
    }

    pub fn spent(&self, wait: Duration) -> Error {
        Error::RateLimited {
            host: self.host.clone(),
            wait,
        }
    }

    pub fn pause(&self, wait: Duration) {
        let mut resume_at = self
            .resume_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // Requests that were already under way report the same limit.
        if *resume_at <= Instant::now() && wait <= LONGEST_WAIT {
            // It fails only when nobody is listening.
            let _ = self.pauses.send(Pause {
                host: self.host.clone(),
                wait,
            });
        }
        *resume_at = (*resume_at).max(Instant::now() + wait.min(YEAR));
    }
}

/// Whether a GraphQL answer reports a rate limit, which GitHub does with status 200.
pub(super) fn in_graphql(body: &[u8]) -> bool {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut errors = answer["errors"].as_array().into_iter().flatten();
    errors.any(|error| matches!(error["type"].as_str(), Some("RATE_LIMITED" | "RATE_LIMIT")))
}

/// How long to wait, if this answer is a rate limit rather than a refusal. A wait that is not
/// stated doubles with each `earlier` limit that the request has met.
pub(super) fn requested_wait(
    status: StatusCode,
    headers: &HeaderMap,
    message: &str,
    earlier: u32,
) -> Option<Duration> {
    // GitHub's words for too much new content, which it may give as a validation error.
    let too_quick = message.contains("was submitted too quickly");
    if !matches!((status.as_u16(), too_quick), (403 | 429, _) | (422, true)) {
        return None;
    }
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<i64>().ok();
    let until_reset = |prefix: &str| {
        number(&format!("{prefix}remaining")).filter(|&left| left == 0)?;
        let seconds =
            number(&format!("{prefix}reset"))?.saturating_sub(Timestamp::now().as_second());
        Some(Duration::from_secs(seconds.max(0).unsigned_abs()))
    };
    let is_limit = too_quick
        || status == StatusCode::TOO_MANY_REQUESTS
        || message.to_lowercase().contains("rate limit");
    playrunner_net::retry_after(headers)
        .or_else(|| until_reset("x-ratelimit-"))
        .or_else(|| until_reset("ratelimit-"))
        .or(is_limit.then(|| UNSTATED_WAIT * 2u32.saturating_pow(earlier)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], message: &str) -> Option<u64> {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        requested_wait(
            StatusCode::from_u16(status).unwrap(),
            &headers.collect(),
            message,
            0,
        )
        .map(|wait| wait.as_secs())
    }

    #[test]
    fn a_rate_limit_is_told_from_a_refusal() {
        let reset = (Timestamp::now().as_second() + 1000).to_string();
        assert_eq!(wait(403, &[("retry-after", "7")], ""), Some(7));
        assert!(
            wait(
                403,
                &[
                    ("x-ratelimit-remaining", "0"),
                    ("x-ratelimit-reset", &reset)
                ],
                ""
            )
            .unwrap()
                > 900
        );
        assert!(
            wait(
                429,
                &[("ratelimit-remaining", "0"), ("ratelimit-reset", &reset)],
                ""
            )
            .unwrap()
                > 900
        );
        assert_eq!(
            wait(403, &[], "You have exceeded a secondary rate limit"),
            Some(60)
        );
        assert_eq!(
            wait(
                403,
                &[
                    ("x-ratelimit-remaining", "9"),
                    ("x-ratelimit-reset", &reset)
                ],
                "Forbidden"
            ),
            None
        );
        assert_eq!(wait(422, &[], "was submitted too quickly"), Some(60));
        assert_eq!(wait(422, &[], "Line could not be resolved"), None);
        assert_eq!(wait(404, &[("retry-after", "7")], ""), None);
    }

    #[test]
    fn an_unstated_wait_grows() {
        let after = |earlier| {
            requested_wait(
                StatusCode::TOO_MANY_REQUESTS,
                &HeaderMap::new(),
                "",
                earlier,
            )
        };
        assert_eq!(
            [0, 1, 2].map(|it| after(it).unwrap().as_secs()),
            [60, 120, 240]
        );
    }

    #[test]
    fn many_writes_go_a_second_apart() {
        let limits = Limits::new("git.test", 1, broadcast::Sender::new(1));
        let waits = || [(); 7].map(|()| limits.wait_to_write().as_secs_f64().round() as u64);
        assert_eq!(waits(), [0; 7]);
        limits.pace_writes();
        assert_eq!(waits(), [0, 0, 0, 0, 1, 2, 3]);
    }

    #[tokio::test]
    async fn a_wait_of_days_is_an_error() {
        let limits = Limits::new("git.test", 1, broadcast::Sender::new(1));
        limits.pause(Duration::MAX);
        assert!(matches!(
            limits.turn(false).await,
            Err(Error::RateLimited { .. })
        ));
    }
}
