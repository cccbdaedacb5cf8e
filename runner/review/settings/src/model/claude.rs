//! Claude: at Anthropic, on Vertex AI or on Bedrock.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use playrunner_llm::{Api, Auth, AwsCredentials, Route, Service};
use secrecy::SecretString;

use super::Family;
use super::sources::{GOOGLE_CREDENTIAL, Sources, host_label, vertex_host};

crate::variables! {
    /// Claude's model for the lenses; `claude-opus-5-5` by default.
    AGENT_MODEL: Option<String> = "review_agent_model";
    /// Claude's model for explore; the lenses' by default.
    EXPLORE_MODEL: Option<String> = "review_explore_model";
    /// Claude's model for verify; the lenses' by default.
    VERIFY_MODEL: Option<String> = "review_verify_model";
    /// Where Claude runs: `anthropic` (the default), `vertex`, `bedrock` or `bedrock_mantle`.
    CLAUDE_PROVIDER: Option<String> = "claude_provider", env "ANSIBLE_CLAUDE_PROVIDER";
    /// Anthropic's API key.
    CLAUDE_KEY: Option<SecretString> = "claude_api_key", env "ANTHROPIC_API_KEY";
    /// The Google Cloud project for Claude on Vertex AI.
    CLAUDE_PROJECT: Option<String> = "claude_vertex_project", env "ANTHROPIC_VERTEX_PROJECT_ID", env "GOOGLE_CLOUD_PROJECT";
    /// The region for Claude on Vertex AI.
    CLAUDE_REGION: String = "claude_vertex_region", default "global", env "ANTHROPIC_VERTEX_REGION", env "CLOUD_ML_REGION";
    /// The region for Claude on Bedrock.
    BEDROCK_REGION: Option<String> = "claude_bedrock_region", env "AWS_REGION", env "AWS_DEFAULT_REGION";
    /// The version of Anthropic's API; the route's 2023 version by default.
    ANTHROPIC_VERSION: Option<String> = "review_anthropic_version";
}

const DEFAULT_MODEL: &str = "claude-opus-5-5";
const AWS_CREDENTIAL: &str = "the AWS credentials and their access to the model";

pub(super) const FAMILY: Family = Family {
    names: &["claude", "anthropic"],
    title: "Claude",
    variables: DECLARED,
    is_configured: |sources| {
        sources.variables.is_set(&CLAUDE_KEY)
            || sources.environment.get("ANTHROPIC_AUTH_TOKEN").is_some()
            || sources.chooses_other_than(&CLAUDE_PROVIDER, "anthropic")
    },
    route: |sources| match sources.choice(&CLAUDE_PROVIDER)?.as_deref() {
        None | Some("anthropic") => sources.anthropic(),
        Some("vertex") => sources.claude_on_vertex(),
        Some("bedrock") => sources.bedrock(false),
        Some("bedrock_mantle") => sources.bedrock(true),
        Some(other) => bail!(
            "`claude_provider` takes anthropic, vertex, bedrock or bedrock_mantle, not {other}"
        ),
    },
    models: [&AGENT_MODEL, &EXPLORE_MODEL, &VERIFY_MODEL],
    default_model: |sources, route| {
        let prefix = match route {
            Route::Http(service) if matches!(service.api, Api::AnthropicBedrock { .. }) => {
                "global.anthropic."
            }
            _ if sources.choice(&CLAUDE_PROVIDER)?.as_deref() == Some("bedrock_mantle") => {
                "anthropic."
            }
            _ => "",
        };
        Ok(format!("{prefix}{DEFAULT_MODEL}"))
    },
    tuning: super::OwnTuning::NONE,
    states_cost: false,
};

impl Sources<'_> {
    fn anthropic(&self) -> anyhow::Result<Route> {
        let base = self.endpoint("ANTHROPIC_BASE_URL", "/v1/messages")?;
        let (auth, name) = match (
            self.variables.get(&CLAUDE_KEY)?,
            self.secret("ANTHROPIC_AUTH_TOKEN"),
        ) {
            (Some(key), _) => (Auth::Header("x-api-key", key), "ANTHROPIC_API_KEY"),
            (None, Some(token)) => (Auth::Bearer(token), "ANTHROPIC_AUTH_TOKEN"),
            (None, None) if base.is_some() => (Auth::None, "ANTHROPIC_API_KEY"),
            (None, None) => (
                self.without_key("the provider `claude` needs a key. Set ANTHROPIC_API_KEY")?,
                "ANTHROPIC_API_KEY",
            ),
        };
        let api = Api::Anthropic {
            version: self.anthropic_version("2023-06-01")?,
        };
        let service = self.service(api, base, "api.anthropic.com", auth, name)?;
        let headers = self.anthropic_headers()?;
        Ok(Service { headers, ..service }.into())
    }

    /// ANTHROPIC_CUSTOM_HEADERS has one `Name: value` on each line.
    fn anthropic_headers(&self) -> anyhow::Result<Vec<(String, SecretString)>> {
        let lines = self
            .environment
            .get("ANTHROPIC_CUSTOM_HEADERS")
            .unwrap_or_default()
            .lines();
        let mut headers = BTreeMap::new();
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
            let is_name = |name: &str| {
                !name.is_empty()
                    && name
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            };
            // The line is left out of the message: it may hold a key.
            let (name, value) = line
                .split_once(':')
                .filter(|(name, _)| is_name(name.trim()))
                .with_context(|| {
                    format!("line {number} of ANTHROPIC_CUSTOM_HEADERS must read `Name: value`")
                })?;
            headers.insert(name.trim().to_lowercase(), value.trim().into());
        }
        headers.extend(
            self.secret("ANTHROPIC_WORKSPACE_ID")
                .map(|id| ("anthropic-workspace-id".to_owned(), id)),
        );
        Ok(headers.into_iter().collect())
    }

    fn claude_on_vertex(&self) -> anyhow::Result<Route> {
        let place = self.vertex_place(&CLAUDE_PROJECT, &CLAUDE_REGION)?;
        let (host, version) = (
            vertex_host(&place),
            self.anthropic_version("vertex-2023-10-16")?,
        );
        let base = self.endpoint("ANTHROPIC_VERTEX_BASE_URL", "/v1")?;
        let api = Api::AnthropicVertex { version, place };
        self.service(api, base, &host, self.google(), GOOGLE_CREDENTIAL)
            .map(Route::from)
    }

    fn bedrock(&self, mantle: bool) -> anyhow::Result<Route> {
        let region = self.variables.get(&BEDROCK_REGION)?;
        let region = host_label(region.context("Bedrock needs a region. Set AWS_REGION")?)?;
        let (api, base, host, service) = if mantle {
            let api = Api::Anthropic {
                version: self.anthropic_version("2023-06-01")?,
            };
            let base = self.endpoint("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "/v1/messages")?;
            (
                api,
                base,
                format!("bedrock-mantle.{region}.api.aws/anthropic"),
                "bedrock-mantle",
            )
        } else {
            let version = self.anthropic_version("bedrock-2023-05-31")?;
            let base = self.endpoint("ANTHROPIC_BEDROCK_BASE_URL", "")?;
            let base = base.or(self.endpoint("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "")?);
            let host = format!("bedrock-runtime.{region}.amazonaws.com");
            (Api::AnthropicBedrock { version }, base, host, "bedrock")
        };
        let text = |name| self.environment.get(name).map(str::to_owned);
        let credentials = match text("AWS_ACCESS_KEY_ID").zip(self.secret("AWS_SECRET_ACCESS_KEY"))
        {
            Some((id, secret)) => {
                // AAP's own AWS credential type sets the older name.
                let token = self
                    .environment
                    .first(&["AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"]);
                AwsCredentials::Keys {
                    id,
                    secret,
                    session_token: token.map(SecretString::from),
                }
            }
            None => AwsCredentials::Chain {
                profile: text("AWS_PROFILE"),
            },
        };
        let signed = Auth::Aws {
            service,
            region,
            credentials,
        };
        let auth = self
            .secret("AWS_BEARER_TOKEN_BEDROCK")
            .map_or(signed, Auth::Bearer);
        self.service(api, base, &host, auth, AWS_CREDENTIAL)
            .map(Route::from)
    }

    fn anthropic_version(&self, default: &str) -> anyhow::Result<String> {
        Ok(self
            .variables
            .get(&ANTHROPIC_VERSION)?
            .unwrap_or_else(|| default.to_owned()))
    }
}
