//! The controller that the gate plugin asks before each step.

mod conductor;
mod failure;
mod globs;
mod script;
mod server;
mod wire;

pub use conductor::{Conductor, Ending};
pub use globs::Globs;
pub use server::{Approver, Gate, INTERLOCK, SOCKET_VARIABLE};
