//! Playbook introspection, and the journal and gates that make a run safe to stop and resume.

pub mod config;
pub mod gate;
pub mod journal;
pub mod playbook;
pub mod report;
mod secrets;
