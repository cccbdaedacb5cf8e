//! How much of a change each request holds.

use serde::{Deserialize, Serialize};

/// A replay must rebuild its requests byte for byte, so a recording names its layout. It is in no
/// digest: a review that was finished in one layout stands for the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    /// Deleted files in full, and a whole part for each finding. A recording that names no layout
    /// has this one.
    #[default]
    Whole,
    /// The head of a long deleted file, and of a large part only what is around the finding.
    Brief,
}
