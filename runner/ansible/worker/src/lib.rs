//! ansible-runner's commands, and a review run as an Ansible job.
//!
//! This is the only crate of the Ansible half that knows of reviews, and it reaches them through
//! `playrunner-run` alone.

// A review's future is nested more deeply than the default allows.
#![recursion_limit = "256"]

mod ansible_playbook;
pub mod commands;
mod directories;
mod job;
mod module;
mod review;

pub use ansible_playbook::ansible_playbook;
pub use job::{Log, Request};
pub use module::module;
