//! The ways to reach a model: where a request goes, in which format, with which credential.

use std::ffi::OsString;
use std::path::PathBuf;

use playrunner_net::Network;
use secrecy::{ExposeSecret, SecretString};
use url::{Position, Url};

use crate::plan::Plan;
use crate::wire::Format;

/// A shorter key is a placeholder for a local server, and masking it would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Debug)]
pub enum Route {
    Http(Box<Service>),
    Agent(Agent),
}

#[derive(Clone, Debug)]
pub struct Service {
    pub api: Api,
    /// An `http` or `https` URL, to which the API's own path is added.
    pub base: Url,
    pub auth: Auth,
    /// What to check when the service refuses us, such as `ANTHROPIC_API_KEY`.
    pub credential_name: &'static str,
    pub network: Network,
    /// Sent with every request, and masked like a key.
    pub headers: Vec<(String, SecretString)>,
    /// Whether Chat Completions may give way to Responses, since the user has not chosen an API.
    pub may_change_api: bool,
    /// Whether OpenAI or Azure runs it, as against a server that copies their API.
    pub is_openai: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic {
        version: String,
    },
    AnthropicVertex {
        version: String,
        place: VertexPlace,
    },
    AnthropicBedrock {
        version: String,
    },
    Chat,
    /// Chat Completions at a deployment's own path.
    AzureDeployment {
        version: String,
    },
    Responses,
    Gemini,
    GeminiVertex {
        place: VertexPlace,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VertexPlace {
    pub project: String,
    pub region: String,
}

#[derive(Clone, Debug)]
pub enum Auth {
    None,
    Bearer(SecretString),
    Header(&'static str, SecretString),
    /// A service account's or a user's key file, or else Google's application default credentials.
    Google {
        key_file: Option<PathBuf>,
    },
    Aws {
        service: &'static str,
        region: String,
        credentials: AwsCredentials,
    },
}

#[derive(Clone, Debug)]
pub enum AwsCredentials {
    Keys {
        id: String,
        secret: SecretString,
        session_token: Option<SecretString>,
    },
    /// The SDK's chain: profiles, web identity, container and instance roles.
    Chain { profile: Option<String> },
}

/// A coding agent's command line, used as a model.
#[derive(Clone)]
pub struct Agent {
    pub kind: AgentKind,
    pub program: PathBuf,
    /// The program's whole environment.
    pub environment: Vec<(OsString, OsString)>,
    pub credentials: Vec<SecretString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentKind {
    Claude,
    Cursor,
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Agent")
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

impl From<Service> for Route {
    fn from(service: Service) -> Self {
        Self::Http(Box::new(service))
    }
}

impl Route {
    /// Tells routes apart, and holds no credential.
    pub fn identity(&self) -> String {
        match self {
            Self::Http(service) => {
                let address = &service.base[Position::BeforeHost..Position::AfterPath];
                format!(
                    "{} at {}",
                    service.api.name(),
                    address.trim_end_matches('/')
                )
            }
            Self::Agent(agent) => agent.kind.name().to_owned(),
        }
    }

    pub(crate) fn destination(&self) -> String {
        match self {
            Self::Http(service) => service.destination(),
            Self::Agent(agent) => agent.kind.name().to_owned(),
        }
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        match self {
            Self::Http(service) => service.secrets(),
            Self::Agent(agent) => agent.secrets(),
        }
    }
}

impl Agent {
    pub(crate) fn secrets(&self) -> Vec<String> {
        worth_masking(self.credentials.iter().map(ExposeSecret::expose_secret))
    }
}

impl Service {
    pub(crate) fn destination(&self) -> String {
        format!(
            "{} ({})",
            &self.base[Position::BeforeHost..Position::AfterPort],
            self.api.name()
        )
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        let held = match &self.auth {
            Auth::Bearer(key) | Auth::Header(_, key) => vec![key],
            Auth::Aws {
                credentials:
                    AwsCredentials::Keys {
                        secret,
                        session_token,
                        ..
                    },
                ..
            } => session_token.iter().chain([secret]).collect(),
            _ => Vec::new(),
        };
        // Gateways take a key in the query under many names. Azure's one parameter is no secret.
        let query: Vec<_> = self.base.query_pairs().collect();
        let in_query = query.iter().filter(|(name, _)| name != "api-version");
        worth_masking(
            held.into_iter()
                .chain(self.headers.iter().map(|(_, value)| value))
                .map(ExposeSecret::expose_secret)
                .chain(self.base.password())
                .chain(in_query.map(|(_, value)| &**value)),
        )
    }

    pub(crate) fn url(&self, model: &str, plan: &Plan) -> Url {
        let mut url = self.base.clone();
        let [predict, generate, invoke] = if plan.streams {
            [
                "streamRawPredict",
                "streamGenerateContent",
                "invoke-with-response-stream",
            ]
        } else {
            ["rawPredict", "generateContent", "invoke"]
        };
        let predict = format!("{model}:{predict}");
        let generate = format!("{}:{generate}", model.trim_start_matches("models/"));
        if plan.streams && plan.format == Format::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        let by_responses = plan.format == Format::Responses;
        let path = match &self.api {
            Api::Anthropic { .. } => vec!["v1", "messages"],
            Api::AnthropicVertex { place, .. } => place.path("anthropic", &predict),
            Api::AnthropicBedrock { .. } => vec!["model", model, invoke],
            Api::Chat if by_responses => vec!["responses"],
            Api::AzureDeployment { .. } if by_responses => vec!["v1", "responses"],
            Api::Chat => vec!["chat", "completions"],
            Api::AzureDeployment { version } => {
                url.query_pairs_mut().append_pair("api-version", version);
                vec!["deployments", model, "chat", "completions"]
            }
            Api::Responses => vec!["responses"],
            Api::Gemini => vec!["v1beta", "models", &generate],
            Api::GeminiVertex { place } => place.path("google", &generate),
        };
        url.path_segments_mut()
            .expect("an http URL has a path")
            .pop_if_empty()
            .extend(path);
        url
    }
}

impl VertexPlace {
    fn path<'a>(&'a self, publisher: &'a str, method: &'a str) -> Vec<&'a str> {
        let Self { project, region } = self;
        vec![
            "v1",
            "projects",
            project,
            "locations",
            region,
            "publishers",
            publisher,
            "models",
            method,
        ]
    }
}

impl Api {
    pub(crate) fn streams_at_another_path(&self) -> bool {
        matches!(
            self,
            Self::AnthropicVertex { .. }
                | Self::AnthropicBedrock { .. }
                | Self::Gemini
                | Self::GeminiVertex { .. }
        )
    }

    pub(crate) fn format(&self) -> Format {
        match self {
            Self::Anthropic { .. }
            | Self::AnthropicVertex { .. }
            | Self::AnthropicBedrock { .. } => Format::Anthropic,
            Self::Chat | Self::AzureDeployment { .. } => Format::Chat,
            Self::Responses => Format::Responses,
            Self::Gemini | Self::GeminiVertex { .. } => Format::Gemini,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Anthropic { .. } => "Anthropic Messages",
            Self::AnthropicVertex { .. } => "Claude on Vertex AI",
            Self::AnthropicBedrock { .. } => "Claude on Amazon Bedrock",
            Self::Chat => "OpenAI Chat Completions",
            Self::AzureDeployment { .. } => "Azure OpenAI",
            Self::Responses => "OpenAI Responses",
            Self::Gemini => "Gemini",
            Self::GeminiVertex { .. } => "Gemini on Vertex AI",
        }
    }
}

fn worth_masking<'a>(secrets: impl Iterator<Item = &'a str>) -> Vec<String> {
    secrets
        .filter(|secret| secret.len() >= SHORTEST_SECRET)
        .map(str::to_owned)
        .collect()
}

/// `text` without `secrets`. Services quote a key when they refuse it.
pub(crate) fn mask(text: &[u8], secrets: &[String]) -> String {
    let text = String::from_utf8_lossy(text).into_owned();
    secrets
        .iter()
        .fold(text, |text, secret| text.replace(secret, "[redacted]"))
}
