//! The controller that the gate plugin asks before each step.

mod conductor;
mod failure;
mod script;
mod server;
mod wire;

pub use conductor::{Conductor, Ending};
pub use server::{Approver, Gate, INTERLOCK, SOCKET_VARIABLE};
