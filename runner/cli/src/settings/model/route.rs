//! A family's endpoint and credential.
//!
//! Whoever launches a job may set variables, but not its environment. So an endpoint comes from
//! the environment first, and a region, which becomes part of a host name, is checked.

use anyhow::{Context, bail, ensure};
use playrunner_llm::{AgentKind, Api, Auth, AwsCredentials, Route, Service, VertexPlace};
use secrecy::SecretString;
use url::Url;

use super::declared::*;
use super::{Family, Sources};
use crate::settings::Var;
use crate::settings::review::Caller;

const GOOGLE_CREDENTIAL: &str =
    "GOOGLE_APPLICATION_CREDENTIALS and the account's access to Vertex AI";
const AWS_CREDENTIAL: &str = "the AWS credentials and their access to the model";

impl Sources<'_> {
    /// Whether the user has set this family up, and so means it when no provider is named.
    pub(super) fn is_configured(&self, family: Family) -> bool {
        let (variables, has) = (self.variables, |name| self.environment.get(name).is_some());
        let in_a_cloud = |variable, direct: &str| {
            self.choice(variable)
                .is_ok_and(|place| place.is_some_and(|place| place != direct))
        };
        match family {
            Family::Claude => {
                variables.is_set(&CLAUDE_KEY)
                    || has("ANTHROPIC_AUTH_TOKEN")
                    || in_a_cloud(&CLAUDE_PROVIDER, "anthropic")
            }
            Family::OpenAi => variables.is_set(&OPENAI_KEY) || variables.is_set(&OPENAI_BASE_URL),
            Family::Gemini => variables.is_set(&GEMINI_KEY) || in_a_cloud(&GEMINI_BACKEND, "api"),
            Family::Azure => has("AZURE_OPENAI_ENDPOINT"),
            Family::ClaudeCli | Family::Cursor => false,
        }
    }

    pub(super) fn route(&mut self, family: Family) -> anyhow::Result<Route> {
        match family {
            Family::Claude => match self.choice(&CLAUDE_PROVIDER)?.as_deref() {
                None | Some("anthropic") => self.anthropic(),
                Some("vertex") => self.claude_on_vertex(),
                Some("bedrock") => self.bedrock(false),
                Some("bedrock_mantle") => self.bedrock(true),
                Some(other) => bail!(
                    "`claude_provider` takes anthropic, vertex, bedrock or bedrock_mantle, not {other}"
                ),
            },
            Family::OpenAi if !self.is_configured(family) && self.is_configured(Family::Azure) => {
                self.azure()
            }
            Family::OpenAi => self.openai(),
            Family::Azure => self.azure(),
            Family::Gemini => match self.choice(&GEMINI_BACKEND)?.as_deref() {
                None | Some("api") => self.gemini(),
                Some("vertex") => self.gemini_on_vertex(),
                Some(other) => bail!("`gemini_backend` takes api or vertex, not {other}"),
            },
            Family::ClaudeCli => self.agent(AgentKind::Claude),
            Family::Cursor => self.agent(AgentKind::Cursor),
        }
    }

    fn anthropic(&self) -> anyhow::Result<Route> {
        let base = self.endpoint("ANTHROPIC_BASE_URL", "/v1/messages")?;
        let (auth, name) = match (
            self.variables.get(&CLAUDE_KEY)?,
            self.secret("ANTHROPIC_AUTH_TOKEN"),
        ) {
            (Some(key), _) => (Auth::Header("x-api-key", key), "ANTHROPIC_API_KEY"),
            (None, Some(token)) => (Auth::Bearer(token), "ANTHROPIC_AUTH_TOKEN"),
            (None, None) if base.is_some() => (Auth::None, "ANTHROPIC_API_KEY"),
            (None, None) => bail!("the provider `claude` needs a key. Set ANTHROPIC_API_KEY"),
        };
        let api = Api::Anthropic {
            version: self.anthropic_version("2023-06-01")?,
        };
        self.service(api, base, "api.anthropic.com", auth, name)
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
    }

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
            None => bail!(
                "the provider `openai` needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a \
                 local server"
            ),
        };
        let api = self.openai_api(match base.as_ref().and_then(|url| url.host_str()) {
            None | Some("api.openai.com") => Api::Responses,
            Some(_) => Api::Chat,
        })?;
        self.service(api, base, "api.openai.com/v1", auth, "OPENAI_API_KEY")
    }

    fn azure(&self) -> anyhow::Result<Route> {
        let base = self.endpoint("AZURE_OPENAI_ENDPOINT", "/openai/v1")?;
        let mut base = base.context("the provider `azure` needs AZURE_OPENAI_ENDPOINT")?;
        let key = self
            .secret("AZURE_OPENAI_API_KEY")
            .map(|key| Auth::Header("api-key", key));
        let auth = key
            .or(self.secret("AZURE_OPENAI_AD_TOKEN").map(Auth::Bearer))
            .context("the provider `azure` needs AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN")?;
        let version = self
            .environment
            .first(&["OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION"]);
        let (api, path) = match (self.openai_api(Api::Chat)?, version) {
            (Api::Chat, Some(version)) => (
                Api::AzureDeployment {
                    version: version.to_owned(),
                },
                "openai",
            ),
            (api, _) => (api, "openai/v1"),
        };
        base.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
        self.service(
            api,
            Some(base),
            "",
            auth,
            "AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN",
        )
    }

    fn gemini(&self) -> anyhow::Result<Route> {
        let key = self.variables.get(&GEMINI_KEY)?;
        let key = key.context("the provider `gemini` needs a key. Set GEMINI_API_KEY")?;
        let base = self.endpoint("GOOGLE_GEMINI_BASE_URL", "/v1beta")?;
        let auth = Auth::Header("x-goog-api-key", key);
        self.service(
            Api::Gemini,
            base,
            "generativelanguage.googleapis.com",
            auth,
            "GEMINI_API_KEY",
        )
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
    }

    fn service(
        &self,
        api: Api,
        base: Option<Url>,
        default_address: &str,
        auth: Auth,
        credential_name: &'static str,
    ) -> anyhow::Result<Route> {
        let base = base.map_or_else(|| format!("https://{default_address}").parse(), Ok)?;
        let network = self.environment.network();
        Ok(Route::Http(Box::new(Service {
            api,
            base,
            auth,
            credential_name,
            network,
        })))
    }

    fn choice(&self, variable: &Var<Option<String>>) -> anyhow::Result<Option<String>> {
        Ok(self
            .variables
            .get(variable)?
            .map(|word| word.to_lowercase().replace('-', "_")))
    }

    fn secret(&self, name: &str) -> Option<SecretString> {
        self.environment.get(name).map(SecretString::from)
    }

    fn endpoint(&self, name: &str, own_path: &str) -> anyhow::Result<Option<Url>> {
        self.environment
            .get(name)
            .map(|text| base_url(name, text, own_path))
            .transpose()
    }

    fn anthropic_version(&self, default: &str) -> anyhow::Result<String> {
        Ok(self
            .variables
            .get(&ANTHROPIC_VERSION)?
            .unwrap_or_else(|| default.to_owned()))
    }

    fn openai_api(&self, default: Api) -> anyhow::Result<Api> {
        match self.choice(&OPENAI_API)?.as_deref() {
            None => Ok(default),
            Some("chat") => Ok(Api::Chat),
            Some("responses") => Ok(Api::Responses),
            Some(other) => bail!("`review_openai_api` takes chat or responses, not {other}"),
        }
    }

    fn vertex_place(
        &self,
        project: &Var<Option<String>>,
        region: &Var<String>,
    ) -> anyhow::Result<VertexPlace> {
        let missing = || {
            format!(
                "Vertex AI needs a project. Set {}",
                project.declared.environment[0]
            )
        };
        Ok(VertexPlace {
            project: self.variables.get(project)?.with_context(missing)?,
            region: host_label(self.variables.get(region)?)?,
        })
    }

    fn google(&self) -> Auth {
        // AAP's own Google credential type sets the second name.
        let names = [
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GCE_CREDENTIALS_FILE_PATH",
        ];
        let key_file = self
            .environment
            .first(&names)
            .map(|path| self.environment.expand(path));
        self.secret("GOOGLE_OAUTH_ACCESS_TOKEN")
            .map_or(Auth::Google { key_file }, Auth::Bearer)
    }
}

/// `text` as a base URL. People often paste it with some of `own_path`, which requests add.
fn base_url(name: &str, text: &str, own_path: &str) -> anyhow::Result<Url> {
    // The value is left out of the message: a URL may hold a password.
    let url = Url::parse(text.trim_matches(['"', '\''])).ok();
    let mut url = url
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .with_context(|| format!("{name} must be a URL that starts with http:// or https://"))?;
    let path = url.path().trim_end_matches('/');
    let first_part = own_path.rsplit_once('/').map_or("", |(first, _)| first);
    let bare = [own_path, first_part]
        .iter()
        .find_map(|end| path.strip_suffix(end));
    let bare = bare.unwrap_or(path).to_owned();
    url.set_path(&bare);
    Ok(url)
}

fn host_label(region: String) -> anyhow::Result<String> {
    let is_label = region
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    ensure!(
        is_label,
        "`{region}` is not a region. One looks like us-east5 or us-east-1"
    );
    Ok(region.to_lowercase())
}

fn vertex_host(place: &VertexPlace) -> String {
    match place.region.as_str() {
        "global" => "aiplatform.googleapis.com".to_owned(),
        area @ ("us" | "eu") => format!("aiplatform.{area}.rep.googleapis.com"),
        region => format!("{region}-aiplatform.googleapis.com"),
    }
}
