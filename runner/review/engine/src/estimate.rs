//! What a review's first requests will cost, worked out without sending them.

use std::collections::BTreeSet;

use playrunner_llm::{Prices, Usage};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub calls: u64,
    pub input_tokens: u64,
    /// Absent when a model's price is unknown.
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    unpriced: BTreeSet<String>,
}

impl Estimate {
    pub const BYTES_PER_TOKEN: u64 = 4;
    /// What each answer is taken to need, thinking included.
    pub const OUTPUT_TOKENS: u64 = 2000;
    pub const NOTHING: Self = Self {
        calls: 0,
        input_tokens: 0,
        cost_usd: Some(0.0),
        unpriced: BTreeSet::new(),
    };

    pub(crate) fn of_call(model: &str, input_tokens: u64, prices: &Prices) -> Self {
        let usage = Usage {
            input_tokens,
            output_tokens: Self::OUTPUT_TOKENS,
            ..Usage::default()
        };
        let cost_usd = prices.of(model).map(|price| price.cost(&usage));
        Self {
            calls: 1,
            input_tokens,
            cost_usd,
            unpriced: BTreeSet::from_iter(cost_usd.is_none().then(|| model.to_owned())),
        }
    }

    /// Why there is no cost, and how to get one.
    pub fn missing_price(&self) -> Option<String> {
        let models = Vec::from_iter(self.unpriced.iter().map(String::as_str)).join(", ");
        (!models.is_empty()).then(|| {
            format!(
                "The price of {models} is unknown. Give its `input_per_million` and \
                 `output_per_million` in `agent_pricing`."
            )
        })
    }
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::NOTHING, |total, more| Self {
            calls: total.calls + more.calls,
            input_tokens: total.input_tokens + more.input_tokens,
            cost_usd: total.cost_usd.zip(more.cost_usd).map(|(a, b)| a + b),
            unpriced: &total.unpriced | &more.unpriced,
        })
    }
}

pub(crate) fn tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(Estimate::BYTES_PER_TOKEN)
}
