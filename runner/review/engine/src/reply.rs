//! A person's question about a review, and what comes of it.

use playrunner_llm::Call;

use crate::Finding;

pub struct Inquiry {
    /// Hostile text, as is what was said before it.
    pub message: String,
    /// The thread so far, the oldest first.
    pub before: Vec<String>,
    /// The findings that the message is a reply to.
    pub findings: Vec<Finding>,
    /// Whether one of them may go back to the verifier.
    pub may_dispute: bool,
}

#[derive(Default)]
pub struct Reply {
    /// Masked. If there is none, the cause is for the operator alone.
    pub answer: Option<String>,
    /// The finding that the message disputed, as the verifier left it.
    pub disputed: Option<Finding>,
    pub failure: Option<String>,
    pub calls: Vec<Call>,
}
