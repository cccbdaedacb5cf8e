//! Tokens and money, by call and in total.

use serde::{Deserialize, Serialize};

/// Tokens, counted the same way for every provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// All output, thinking included.
    pub output_tokens: u64,
    pub thinking_tokens: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
        self.thinking_tokens += other.thinking_tokens;
    }
}

/// One reply of a model, usable or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub stage: String,
    /// The model that really answered.
    pub model: String,
    pub usage: Usage,
    /// Absent when the price or the usage is unknown.
    pub cost_usd: Option<f64>,
    /// It came from the record, so an earlier run paid this cost and took this time.
    pub reused: bool,
    pub seconds: f64,
    /// The reply was lost on its way. It may still be billed, so its usage and cost are estimated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Paid and reused.
    pub calls: usize,
    pub reused_calls: usize,
    /// Of the calls that this run paid for.
    pub usage: Usage,
    /// Absent when any paid call's cost is unknown.
    pub cost_usd: Option<f64>,
    pub reused_usage: Usage,
    pub reused_cost_usd: Option<f64>,
    /// The models that really answered, sorted.
    pub models: Vec<String>,
}

impl Default for Totals {
    fn default() -> Self {
        Self::of(&[])
    }
}

impl Totals {
    pub fn of(calls: &[Call]) -> Self {
        let sum = |reused| {
            let (mut usage, mut cost) = (Usage::default(), Some(0.0));
            for call in calls.iter().filter(|call| call.reused == reused) {
                usage += call.usage;
                cost = cost.zip(call.cost_usd).map(|(total, more)| total + more);
            }
            (usage, cost)
        };
        let ((usage, cost_usd), (reused_usage, reused_cost_usd)) = (sum(false), sum(true));
        let mut models: Vec<_> = calls.iter().map(|call| call.model.clone()).collect();
        models.sort();
        models.dedup();
        Self {
            calls: calls.len(),
            reused_calls: calls.iter().filter(|call| call.reused).count(),
            usage,
            cost_usd,
            reused_usage,
            reused_cost_usd,
            models,
        }
    }
}
