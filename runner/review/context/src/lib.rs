//! The code around a change: enclosing functions, definitions, callers and tests.
//!
//! Everything is read from git objects, with no index. Every limit counts work and none counts
//! time, so the same input gives the same answer. Trouble means less context, never an error.

mod comments;
mod document;
mod excerpt;
mod gather;
mod language;
mod lookup;
mod outline;
mod paths;
mod reachability;
mod search;
mod syntax;
mod words;

pub use comments::blank_comments;
pub use excerpt::{Excerpt, Found};
pub use gather::{Change, gather};
pub use lookup::{definitions, references};
pub use reachability::trace_reachability;
pub use syntax::{is_utf8, new_syntax_error};
