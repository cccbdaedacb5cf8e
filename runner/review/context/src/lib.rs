//! The code around a change: enclosing functions, definitions, callers and tests.
//!
//! Everything is read from git objects, with no index. Every limit on a tree counts work, so the
//! same input gives the same answer; only history has a deadline. Trouble means less context, never an error.

mod comments;
mod document;
mod excerpt;
mod gather;
mod language;
mod leads;
mod lookup;
mod outline;
mod paths;
mod reachability;
mod resolve;
mod search;
mod syntax;
mod words;

pub use comments::blank_comments;
pub use excerpt::{Excerpt, Found};
pub use gather::{Change, Context, gather};
pub use leads::{Companion, Lead, Origin, Reason, Support, companions, origins, support};
pub use lookup::{definitions, references};
pub use reachability::trace_reachability;
pub use syntax::{is_utf8, new_syntax_error};
