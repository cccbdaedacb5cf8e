//! What a run was told about models.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Prices, Profile, Route};

/// Assumed for a model that no profile describes. A server with less says so, and is sent less.
const DEFAULT_CONTEXT_WINDOW: usize = 128_000;
/// Room left for the answer when nothing caps it.
const DEFAULT_OUTPUT_TOKENS: usize = 8192;
/// A higher cap is there for a rare long thought, and need not shrink every prompt.
const MOST_ROOM_FOR_OUTPUT: usize = 32_768;

#[derive(Clone, Debug)]
pub struct Config {
    pub route: Route,
    pub setup: Setup,
    pub prices: Prices,
    pub limits: Limits,
}

/// How hard to press a service. None of this shapes an answer.
#[derive(Clone, Debug)]
pub struct Limits {
    pub concurrency: usize,
    pub retries: u32,
    /// The longest silence of a call.
    pub timeout: Duration,
    /// How long a busy service may answer nobody before its calls fail.
    pub patience: Duration,
    pub max_cost_usd: Option<f64>,
}

/// Everything that shapes answers. It holds no secret, and a record keeps a copy for replay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The `agent_family`.
    pub family: String,
    /// [`Route::identity`].
    pub route: String,
    pub models: Models,
    /// How many times a model may try to give a usable answer.
    pub attempts: u32,
    pub tuning: Tuning,
    /// The user's additions to the built-in profiles, by the start of a model's name.
    pub profiles: BTreeMap<String, Profile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Lens,
    Explore,
    Verify,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Models {
    pub lens: String,
    pub explore: String,
    pub verify: String,
}

/// Settings for every model. One that is absent is left to the profile, or to the service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub context_window: Option<usize>,
    pub max_output_tokens: Option<usize>,
    pub effort: Option<String>,
    pub temperature: Option<f64>,
}

impl Setup {
    pub fn model(&self, role: Role) -> &str {
        match role {
            Role::Lens => &self.models.lens,
            Role::Explore => &self.models.explore,
            Role::Verify => &self.models.verify,
        }
    }

    /// How many tokens of input `model` takes, with room left for its answer.
    pub fn window(&self, model: &str) -> usize {
        let profile = self.profile(model);
        let context = profile.context_window.unwrap_or(DEFAULT_CONTEXT_WINDOW);
        let output = profile.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS);
        context - output.min(MOST_ROOM_FOR_OUTPUT).min(context / 4)
    }

    /// Equal for two runs exactly when their models were set up alike.
    pub fn identity(&self) -> String {
        playrunner_files::sha256_hex(serde_json::json!(self).to_string())
    }

    pub(crate) fn profile(&self, model: &str) -> Profile {
        let mut profile = Profile::of(model, &self.profiles);
        profile.context_window = self.tuning.context_window.or(profile.context_window);
        profile.max_output_tokens = self.tuning.max_output_tokens.or(profile.max_output_tokens);
        profile
    }
}
