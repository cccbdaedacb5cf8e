//! What a caller asks of a model, and what it gets back.

use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Function {
    pub name: String,
    pub description: String,
    /// A JSON schema of type `object`.
    pub parameters: Value,
}

/// A request holds `functions`, `system` and `prefix` first. Keep them the same across stages, and
/// providers bill them as cached.
#[derive(Clone, Copy, Debug)]
pub struct Conversation<'a> {
    /// The caller's name for what this is part of. It is in each call's record, and is sent as
    /// `X-Playrunner-Stage`, so that a gateway can attribute cost.
    pub stage: &'static str,
    pub model: &'a str,
    pub system: &'a str,
    pub prefix: &'a str,
    pub instruction: &'a str,
    pub functions: &'a [Function],
    /// The one of `functions` whose call ends the conversation.
    pub answer: &'a str,
    pub budget: Budget,
}

impl Conversation<'_> {
    pub(crate) fn answer_schema(&self) -> &Value {
        let function = self
            .functions
            .iter()
            .find(|function| function.name == self.answer);
        &function
            .expect("a conversation's answer is one of its functions")
            .parameters
    }
}

/// How much a model may look up before it must answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Turns in which it may call other functions.
    pub turns: u32,
    pub tool_calls: u32,
    pub tool_timeout: Duration,
}

impl Budget {
    /// Answer at once.
    pub const NONE: Self = Self {
        turns: 0,
        tool_calls: 0,
        tool_timeout: Duration::ZERO,
    };
}

/// Runs every function but the answer.
#[async_trait]
pub trait Toolbox: Sync {
    /// The model reads either text.
    async fn call(&self, name: &str, arguments: &Value) -> Result<String, String>;

    /// Whether calls change something. If so they run in order, and never come from the record.
    fn has_effects(&self) -> bool {
        false
    }
}

/// The toolbox for [`Budget::NONE`].
pub struct NoTools;

#[async_trait]
impl Toolbox for NoTools {
    async fn call(&self, name: &str, _: &Value) -> Result<String, String> {
        Err(format!("`{name}` is not available here"))
    }
}

#[derive(Clone, Debug)]
pub struct Answer<T> {
    pub value: T,
    /// The model that really answered.
    pub model: String,
    /// The model used up its turns or calls, and was then told to answer.
    pub budget_spent: bool,
    pub tool_uses: Vec<ToolUse>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolUse {
    pub name: String,
    pub arguments: Value,
    pub output: String,
    pub failed: bool,
}
