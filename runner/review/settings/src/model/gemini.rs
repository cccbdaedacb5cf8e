//! Gemini: through its own API, or on Vertex AI.

use std::time::Duration;

use anyhow::bail;
use playrunner_llm::{Api, Auth, Route};
use secrecy::SecretString;

use super::sources::{GOOGLE_CREDENTIAL, Sources, vertex_host};
use super::{Family, OwnTuning};

crate::variables! {
    /// Gemini's model; `gemini-4-hydrogen` by default.
    GEMINI_MODEL: Option<String> = "review_gemini_model", env "ANSIBLE_REVIEW_GEMINI_MODEL";
    /// Gemini's model for explore.
    EXPLORE_GEMINI_MODEL: Option<String> = "review_explore_gemini_model", env "ANSIBLE_REVIEW_EXPLORE_GEMINI_MODEL";
    /// Gemini's model for verify; the lenses' by default.
    VERIFY_GEMINI_MODEL: Option<String> = "review_verify_gemini_model", env "ANSIBLE_REVIEW_VERIFY_GEMINI_MODEL";
    /// Where Gemini runs: `api` (the default) or `vertex`.
    GEMINI_BACKEND: Option<String> = "gemini_backend", env "ANSIBLE_GEMINI_BACKEND";
    /// Gemini's API key.
    GEMINI_KEY: Option<SecretString> = "gemini_api_key", env "GEMINI_API_KEY", env "GOOGLE_API_KEY";
    /// The Google Cloud project for Gemini on Vertex AI.
    GEMINI_PROJECT: Option<String> = "gemini_vertex_project", env "GOOGLE_CLOUD_PROJECT";
    /// The location for Gemini on Vertex AI.
    GEMINI_LOCATION: String = "gemini_vertex_location", default "global", env "GOOGLE_CLOUD_LOCATION";
    /// `review_model_timeout`, for Gemini.
    GEMINI_TIMEOUT: Option<Duration> = "review_gemini_timeout", env "ANSIBLE_REVIEW_GEMINI_TIMEOUT";
    /// `review_max_output_tokens`, for Gemini.
    GEMINI_MAX_OUTPUT: Option<usize> = "review_gemini_max_output_tokens", env "ANSIBLE_REVIEW_GEMINI_MAX_OUTPUT_TOKENS";
    /// `review_reasoning_effort`, for Gemini; `high` by default.
    GEMINI_THINKING: Option<String> = "review_gemini_thinking_level", env "ANSIBLE_REVIEW_GEMINI_THINKING_LEVEL";
}

pub(super) const FAMILY: Family = Family {
    names: &["gemini", "google"],
    title: "Gemini",
    variables: DECLARED,
    is_configured: |sources| {
        sources.variables.is_set(&GEMINI_KEY) || sources.chooses_other_than(&GEMINI_BACKEND, "api")
    },
    route: |sources| match sources.choice(&GEMINI_BACKEND)?.as_deref() {
        None | Some("api") => sources.gemini(),
        Some("vertex") => sources.gemini_on_vertex(),
        Some(other) => bail!("`gemini_backend` takes api or vertex, not {other}"),
    },
    models: [&GEMINI_MODEL, &EXPLORE_GEMINI_MODEL, &VERIFY_GEMINI_MODEL],
    default_model: |_, _| Ok("gemini-4-hydrogen".to_owned()),
    tuning: OwnTuning {
        timeout: Some(&GEMINI_TIMEOUT),
        max_output: Some(&GEMINI_MAX_OUTPUT),
        effort: Some(&GEMINI_THINKING),
        default_effort: Some("high"),
    },
    states_cost: false,
};

impl Sources<'_> {
    fn gemini(&self) -> anyhow::Result<Route> {
        let auth = match self.variables.get(&GEMINI_KEY)? {
            Some(key) => Auth::Header("x-goog-api-key", key),
            None => self.without_key("the provider `gemini` needs a key. Set GEMINI_API_KEY")?,
        };
        let base = self.endpoint("GOOGLE_GEMINI_BASE_URL", "/v1beta")?;
        self.service(
            Api::Gemini,
            base,
            "generativelanguage.googleapis.com",
            auth,
            "GEMINI_API_KEY",
        )
        .map(Route::from)
    }

    fn gemini_on_vertex(&self) -> anyhow::Result<Route> {
        let place = self.vertex_place(&GEMINI_PROJECT, &GEMINI_LOCATION)?;
        let (host, base) = (
            vertex_host(&place),
            self.endpoint("GOOGLE_VERTEX_BASE_URL", "/v1")?,
        );
        self.service(
            Api::GeminiVertex { place },
            base,
            &host,
            self.google(),
            GOOGLE_CREDENTIAL,
        )
        .map(Route::from)
    }
}
