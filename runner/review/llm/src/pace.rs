//! How fast the run's calls may start, learnt from the service's rate limits.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::lock;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_GUESSED_WAIT: Duration = Duration::from_secs(20);
/// A longer wait is for a quota by the minute, which spacing the calls would not stretch. It is
/// a little over a second, so that a limit of one a second is not met by a hair.
const WIDEST_GAP: Duration = Duration::from_millis(1030);
/// After this many answers in a row, the gap between calls is halved.
const ANSWERS_TO_HASTEN: u32 = 12;

#[derive(Default)]
pub(crate) struct Pace {
    /// Calls start in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    quiet_until: Option<Instant>,
    last_start: Option<Instant>,
    gap: Duration,
    /// Answers since the last refusal or change of the gap. Absent while all is well.
    answers: Option<u32>,
    /// When the refusals began that no answer has followed, and how many waits they have caused.
    outage: Option<(Instant, u32)>,
}

impl Pace {
    /// Returns when a call may start.
    pub async fn wait(&self) {
        let _first = self.queue.lock().await;
        // A refusal may move the time while this waits.
        let next = || {
            let state = lock(&self.state);
            let spaced = state.last_start.map(|start| start + state.gap);
            spaced
                .max(state.quiet_until)
                .filter(|at| *at > Instant::now())
        };
        while let Some(at) = next() {
            sleep_until(at).await;
        }
        lock(&self.state).last_start = Some(Instant::now());
    }

    pub fn answered(&self) {
        let mut state = lock(&self.state);
        state.outage = None;
        state.answers = state.answers.map(|count| count + 1);
        if state.answers >= Some(ANSWERS_TO_HASTEN) {
            state.gap /= 2;
            state.answers = (state.gap > Duration::from_millis(20)).then_some(0);
        }
    }

    /// Makes every call wait, for as long as the service `asked` if it did. Says whether that ends
    /// within `patience` of the service's last answer to anyone.
    pub fn refused(&self, asked: Option<Duration>, patience: Duration) -> bool {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let (since, waits) = state.outage.unwrap_or((now, 0));
        let left = patience.saturating_sub(now - since);
        let guessed = (FIRST_WAIT * (1 << waits.min(8)))
            .min(LONGEST_GUESSED_WAIT)
            .min(left);
        // "Try again at once" must not become a busy loop.
        let wait = asked.map_or(guessed, |asked| asked.max(guessed / 10));
        if left.is_zero() || wait > left {
            return false;
        }
        // Calls that set out together are refused together, and that counts once.
        let is_new = state.quiet_until.is_none_or(|until| until <= now);
        if is_new {
            // One refusal may be chance. A second soon after means that calls start too fast.
            if state.answers.is_some() {
                state.gap = state.gap.max(wait.mul_f64(1.03).min(WIDEST_GAP));
            }
            state.answers = Some(0);
        }
        state.outage = Some((since, waits + u32::from(is_new)));
        if is_new || asked.is_some() {
            state.quiet_until = state.quiet_until.max(now.checked_add(wait));
        }
        true
    }
}
