//! Running a playbook with the real Ansible: with a journal and gates, and with compact output.
//!
//! Nothing here knows of reviews, or of ansible-runner's commands and streams.

pub mod agent;
pub mod compact;
pub mod gated_job;
pub mod journals;
pub mod recorded;
pub mod served;
pub mod session;
mod streams;

pub use streams::{Stream, Streams};
