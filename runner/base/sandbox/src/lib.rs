//! Runs untrusted commands on a tree, away from the host's network, files and credentials.
//!
//! A [`Backend`] starts one [`Sandbox`] per tree. Callers never learn which kind they have, and
//! nothing here falls back to running a command on the host.

mod backend;
pub mod bubblewrap;
mod command;
pub mod container;
mod driver;
mod egress;
mod error;
mod identity;
pub mod openshell;
mod sandbox;
mod shell;

pub use backend::{Backend, Kind, Lifecycle};
pub use command::{Command, Ending, Output};
pub use egress::{Host, relay};
pub use error::Error;
pub use sandbox::{Plan, Sandbox};
pub use shell::{TREE, UNPACKED, WORK};
