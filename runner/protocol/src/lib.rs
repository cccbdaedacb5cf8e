//! Job events, in-band markers, the transmit and worker stream, and artifacts.

mod event;
pub mod json;
pub mod marker;

pub use event::{Data, Event, Kind, Sink, new_uuid, timestamp};
