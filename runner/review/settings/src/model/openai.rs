//! OpenAI, and any server that has its API.

use std::time::Duration;

use anyhow::bail;
use playrunner_llm::{Api, Auth, Route, Service};
use secrecy::SecretString;

use super::sources::{Sources, base_url};
use super::{Family, OwnTuning, azure, claude};
use crate::Caller;

crate::variables! {
    /// OpenAI's model, or Azure's deployment; `gpt-6.2-sol` by default.
    OPENAI_MODEL: Option<String> = "review_openai_model", env "ANSIBLE_REVIEW_OPENAI_MODEL";
    /// OpenAI's model for explore.
    EXPLORE_OPENAI_MODEL: Option<String> = "review_explore_openai_model", env "ANSIBLE_REVIEW_EXPLORE_OPENAI_MODEL";
    /// OpenAI's model for verify.
    VERIFY_OPENAI_MODEL: Option<String> = "review_verify_openai_model", env "ANSIBLE_REVIEW_VERIFY_OPENAI_MODEL";
    /// OpenAI's API key.
    OPENAI_KEY: Option<SecretString> = "openai_api_key", env "OPENAI_API_KEY", env "ANSIBLE_OPENAI_API_KEY";
    /// An OpenAI-compatible server. Ignored when the environment names one.
    OPENAI_BASE_URL: Option<String> = "openai_base_url", env "OPENAI_BASE_URL", env "ANSIBLE_OPENAI_BASE_URL";
    /// `chat` or `responses`. By default Responses at OpenAI and Azure. Any other server gets Chat Completions, unless it asks for Responses.
    OPENAI_API: Option<String> = "review_openai_api";
    /// `review_model_timeout`, for OpenAI.
    OPENAI_TIMEOUT: Option<Duration> = "openai_timeout", env "ANSIBLE_OPENAI_TIMEOUT";
    /// `review_max_output_tokens`, for OpenAI.
    OPENAI_MAX_OUTPUT: Option<usize> = "review_openai_max_completion_tokens", env "ANSIBLE_REVIEW_OPENAI_MAX_COMPLETION_TOKENS";
    /// `review_reasoning_effort`, for OpenAI.
    OPENAI_EFFORT: Option<String> = "review_openai_lens_reasoning_effort", env "ANSIBLE_REVIEW_OPENAI_LENS_REASONING_EFFORT";
}

/// What plaibook's job templates hold in Claude's variable, whichever provider they choose.
const PLAIBOOK_DEFAULT: &str = "claude-opus-4-6";

pub(super) const FAMILY: Family = Family {
    names: &["openai"],
    title: "OpenAI and Azure",
    variables: DECLARED,
    is_configured,
    route: |sources| {
        if !is_configured(sources) && (azure::FAMILY.is_configured)(sources) {
            (azure::FAMILY.route)(sources)
        } else {
            sources.openai()
        }
    },
    models: [&OPENAI_MODEL, &EXPLORE_OPENAI_MODEL, &VERIFY_OPENAI_MODEL],
    default_model: |sources, _| {
        // As in plaibook, it borrows Claude's variable when that names another model.
        let borrowed = sources
            .variables
            .get(&claude::AGENT_MODEL)?
            .filter(|it| it != PLAIBOOK_DEFAULT);
        Ok(borrowed.as_deref().unwrap_or("gpt-6.2-sol").to_owned())
    },
    tuning: OwnTuning {
        timeout: Some(&OPENAI_TIMEOUT),
        max_output: Some(&OPENAI_MAX_OUTPUT),
        effort: Some(&OPENAI_EFFORT),
        default_effort: None,
    },
    states_cost: false,
};

fn is_configured(sources: &Sources) -> bool {
    sources.variables.is_set(&OPENAI_KEY) || sources.variables.is_set(&OPENAI_BASE_URL)
}

impl Sources<'_> {
    fn openai(&mut self) -> anyhow::Result<Route> {
        let fixed = self.environment.first(OPENAI_BASE_URL.declared.environment);
        let asked = self.variables.get(&OPENAI_BASE_URL)?;
        if fixed.is_some() && asked.as_deref() != fixed {
            let notice = "`openai_base_url` is ignored, because the environment sets the endpoint.";
            self.notices.push(notice.to_owned());
        }
        let address = fixed.or(asked.as_deref());
        let base = address
            .map(|url| base_url("OPENAI_BASE_URL", url, "/chat/completions"))
            .transpose()?;
        let launcher_chose = self.caller == Caller::Job
            && fixed.is_none()
            && (base.as_ref())
                .is_some_and(|url| !url.as_str().starts_with("https://api.openai.com/"));
        let auth = match self.variables.get(&OPENAI_KEY)? {
            Some(_) if launcher_chose && self.variables.is_from(self.environment, &OPENAI_KEY) => {
                let notice = "OPENAI_API_KEY is not sent to `openai_base_url`, because a job's \
                    launcher can set that variable. To send it, put OPENAI_BASE_URL beside the key.";
                self.notices.push(notice.to_owned());
                Auth::None
            }
            Some(key) => Auth::Bearer(key),
            None if base.is_some() => Auth::None,
            None => self.without_key(
                "the provider `openai` needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a \
                 local server",
            )?,
        };
        let host = base.as_ref().and_then(|url| url.host_str());
        let is_openai = host.is_none_or(|host| {
            host == "api.openai.com"
                || host.ends_with(".api.openai.com")
                || host.ends_with(".openai.azure.com")
        });
        let api = self.openai_api(if is_openai { Api::Responses } else { Api::Chat })?;
        let service = self.service(api, base, "api.openai.com/v1", auth, "OPENAI_API_KEY")?;
        Ok(Service {
            is_openai,
            ..service
        }
        .into())
    }

    pub(super) fn openai_api(&self, default: Api) -> anyhow::Result<Api> {
        match self.choice(&OPENAI_API)?.as_deref() {
            None => Ok(default),
            Some("chat") => Ok(Api::Chat),
            Some("responses") => Ok(Api::Responses),
            Some(other) => bail!("`review_openai_api` takes chat or responses, not {other}"),
        }
    }
}
