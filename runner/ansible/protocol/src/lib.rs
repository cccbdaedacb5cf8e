//! Job events, in-band markers, the transmit and worker stream, and artifacts.

pub mod archive;
mod artifacts;
mod event;
pub mod json;
pub mod marker;
mod numbering;
mod status;
pub mod stream;

pub use artifacts::Artifacts;
pub use event::{Data, Event, Kind, Sink, new_uuid, timestamp};
pub use numbering::{Numbered, Numbering};
pub use status::Status;

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
