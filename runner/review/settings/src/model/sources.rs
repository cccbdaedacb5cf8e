//! What every provider's route is read from.
//!
//! Whoever launches a job may set variables, but not its environment. So an endpoint comes from
//! the environment first, and a region, which becomes part of a host name, is checked.

use anyhow::{Context, ensure};
use playrunner_llm::{Api, Auth, Service, VertexPlace};
use playrunner_process::Environment;
use secrecy::SecretString;
use url::Url;

use crate::{Caller, Var, Variables};

pub(super) const GOOGLE_CREDENTIAL: &str =
    "GOOGLE_APPLICATION_CREDENTIALS and the account's access to Vertex AI";

pub(super) struct Sources<'a> {
    pub variables: &'a Variables,
    pub environment: &'a Environment,
    pub caller: Caller,
    /// What the user should be told about the choice.
    pub notices: &'a mut Vec<String>,
}

impl Sources<'_> {
    pub(super) fn service(
        &self,
        api: Api,
        base: Option<Url>,
        default_address: &str,
        auth: Auth,
        credential_name: &'static str,
    ) -> anyhow::Result<Service> {
        let base = base.map_or_else(|| format!("https://{default_address}").parse(), Ok)?;
        let network = playrunner_net::Network::of(self.environment);
        Ok(Service {
            api,
            base,
            auth,
            credential_name,
            network,
            headers: Vec::new(),
            is_openai: false,
            may_change_api: !self.variables.is_set(&super::openai::OPENAI_API),
        })
    }

    /// What stands for a key that is not set: nothing in a dry run, which sends no request, and
    /// otherwise the error `complaint`.
    pub(super) fn without_key(&self, complaint: &'static str) -> anyhow::Result<Auth> {
        ensure!(self.variables.get(&crate::review::DRY_RUN)?, complaint);
        Ok(Auth::None)
    }

    pub(super) fn choice(&self, variable: &Var<Option<String>>) -> anyhow::Result<Option<String>> {
        Ok(self
            .variables
            .get(variable)?
            .map(|word| word.to_lowercase().replace('-', "_")))
    }

    pub(super) fn chooses_other_than(&self, variable: &Var<Option<String>>, usual: &str) -> bool {
        self.choice(variable)
            .is_ok_and(|choice| choice.is_some_and(|choice| choice != usual))
    }

    pub(super) fn secret(&self, name: &str) -> Option<SecretString> {
        self.environment.get(name).map(SecretString::from)
    }

    pub(super) fn endpoint(&self, name: &str, own_path: &str) -> anyhow::Result<Option<Url>> {
        self.environment
            .get(name)
            .map(|text| base_url(name, text, own_path))
            .transpose()
    }

    pub(super) fn vertex_place(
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

    pub(super) fn google(&self) -> Auth {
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
pub(super) fn base_url(name: &str, text: &str, own_path: &str) -> anyhow::Result<Url> {
    // The value is left out of the message: a URL may hold a password.
    let advice = || format!("{name} must be a URL that starts with http:// or https://");
    let mut url = Url::parse(text.trim_matches(['"', '\''])).with_context(advice)?;
    ensure!(matches!(url.scheme(), "http" | "https"), advice());
    let path = url.path().trim_end_matches('/');
    let first_part = own_path.rsplit_once('/').map_or("", |(first, _)| first);
    let bare = [own_path, first_part]
        .iter()
        .find_map(|end| path.strip_suffix(end));
    let bare = bare.unwrap_or(path).to_owned();
    url.set_path(&bare);
    Ok(url)
}

pub(super) fn host_label(region: String) -> anyhow::Result<String> {
    let is_label = region
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    ensure!(
        is_label,
        "`{region}` is not a region. One looks like us-east5 or us-east-1"
    );
    Ok(region.to_lowercase())
}

pub(super) fn vertex_host(place: &VertexPlace) -> String {
    match place.region.as_str() {
        "global" => "aiplatform.googleapis.com".to_owned(),
        area @ ("us" | "eu") => format!("aiplatform.{area}.rep.googleapis.com"),
        region => format!("{region}-aiplatform.googleapis.com"),
    }
}
