//! A directory as a zip, with the modes, times and links that AWX depends on.

mod pack;
mod unpack;

pub use pack::pack;
pub use unpack::{MAX_BYTES, MAX_ENTRIES, unpack};
