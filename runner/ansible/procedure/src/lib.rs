//! Playbook introspection, and the journal and gates that make a run safe to stop and resume.

pub mod gate;
pub mod journal;
pub mod playbook;
pub mod report;

/// Property tests that try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}
