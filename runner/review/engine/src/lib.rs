//! The review pipeline. [`Reviewer::review`] takes a [`Target`] through the stages and returns a
//! [`Report`]. Whatever goes wrong on the way is a gap in that report, never a clean result.

// What a review is given, and what it gives back.
mod estimate;
mod fate;
mod finding;
mod gap;
mod options;
mod policy;
mod progress;
mod reply;
mod report;
mod summary;
mod target;

// The stages, in order.
mod briefing;

pub mod checklist;

mod lenses;

mod ground;

mod merge;

mod explore;

mod verify;

mod reproduce;

mod continuity;

mod score;

mod persist;

// What the stages share.
mod answer;
mod ceiling;
mod conversations;
pub mod functions;
mod lazy_sandbox;
mod listing;
mod pipeline;
mod prompts;
mod rationing;
mod reviewer;
mod sources;

pub use briefing::{Category, TrustedConfig};
pub use estimate::Estimate;
pub use fate::Fate;
pub use finding::*;
pub use gap::Gap;
pub use lazy_sandbox::{Failure, LazySandbox, project};
pub use merge::Topic;
pub use options::{Options, Screening};
pub use persist::{Files, Recording, Store};
pub use policy::{Manner, Policy};
pub use progress::{Observer, Progress, Stage};
pub use reply::{Inquiry, Reply};
pub use report::{Check, PostStatus, Posting, Report, Skipped, Worth};
pub use reviewer::{Engine, Reviewer};
pub use score::Scores;
pub use sources::Sources;
pub use summary::*;
pub use target::{Earlier, Identity, Kind, Target};

/// Runs git reads and other blocking work off the threads that drive conversations.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}

/// The same cases on every run, so that a failure can be repeated.
#[cfg(test)]
fn seeded() -> proptest::prelude::ProptestConfig {
    use proptest::prelude::*;
    ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    }
}
