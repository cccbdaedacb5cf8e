//! Azure OpenAI, which takes OpenAI's variables and an endpoint from the environment.

use anyhow::Context;
use playrunner_llm::{Api, Auth, Route, Service};

use super::sources::Sources;
use super::{Family, openai};

pub(super) const FAMILY: Family = Family {
    names: &["azure", "azure_openai"],
    variables: &[],
    is_configured: |sources| sources.environment.get("AZURE_OPENAI_ENDPOINT").is_some(),
    route: |sources| sources.azure(),
    ..openai::FAMILY
};

impl Sources<'_> {
    fn azure(&self) -> anyhow::Result<Route> {
        let base = self.endpoint("AZURE_OPENAI_ENDPOINT", "/openai/v1")?;
        let mut base = base.context("the provider `azure` needs AZURE_OPENAI_ENDPOINT")?;
        let key = self
            .secret("AZURE_OPENAI_API_KEY")
            .map(|key| Auth::Header("api-key", key));
        let auth = match key.or(self.secret("AZURE_OPENAI_AD_TOKEN").map(Auth::Bearer)) {
            Some(auth) => auth,
            None => self.without_key(
                "the provider `azure` needs AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN",
            )?,
        };
        let version = self
            .environment
            .first(&["OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION"]);
        let (api, path) = match (self.openai_api(Api::Responses)?, version) {
            (Api::Chat, Some(version)) => (
                Api::AzureDeployment {
                    version: version.to_owned(),
                },
                "openai",
            ),
            (api, _) => (api, "openai/v1"),
        };
        base.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
        let credential = "AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN";
        let service = self.service(api, Some(base), "", auth, credential)?;
        Ok(Service {
            is_openai: true,
            ..service
        }
        .into())
    }
}
