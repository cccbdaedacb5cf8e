//! What a running process has around it: its environment, streams, signals and runtime.

mod blocking;
mod environment;
mod runtime;

pub use blocking::Blocking;
pub use environment::Environment;
pub use runtime::{block_on, cancel_on_signal};
