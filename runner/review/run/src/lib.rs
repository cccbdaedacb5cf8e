//! One run, from settings to report: a review, a fix, an evaluation or a check-up.
//!
//! This is the only entry point to the review crates. Those that callers need are re-exported here.

pub mod doctor;
mod drafts;
mod errands;
mod evaluation;
mod fix;
pub mod init;
mod keep;
mod local;
pub mod log;
mod policy;
mod prepared;
mod remember;
mod review;

pub use evaluation::{EvaluationRequest, evaluate};
pub use review::{Finished, Request};
pub use {
    playrunner_engine as engine, playrunner_eval as eval, playrunner_fix::Outcome as FixOutcome,
    playrunner_report as report, playrunner_settings as settings,
};
