//! One conversation interface over model providers, with retries, cost and a call record.
//!
//! A run has one [`Client`], which holds what its targets share: the concurrency limit, back-off
//! and the cost budget. Each target has a [`Session`], which records every exchange.
//! [`Session::converse`] is the only tool loop; the adapters under `wire` only translate.

mod agent;
mod budget;
mod catalog;
mod client;
mod config;
mod conversation;
mod converse;
mod error;
mod exchange;
mod http;
mod intake;
mod json;
mod pace;
mod plan;
mod record;
mod route;
mod session;
mod usage;
mod wire;

pub use catalog::{AnswerMode, Feature, Price, Prices, Profile};
pub use client::Client;
pub use config::{Config, Limits, Models, Role, Setup, Tuning};
pub use conversation::{Answer, Budget, Conversation, Function, NoTools, ToolUse, Toolbox};
pub use error::Error;
pub use route::{Agent, AgentKind, Api, Auth, AwsCredentials, Route, Service, VertexPlace};
pub use session::Session;
pub use usage::{Call, Totals, Usage};

/// No lock here guards an invariant that a panic elsewhere could leave half kept.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
