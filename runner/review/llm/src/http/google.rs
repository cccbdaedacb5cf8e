//! Access tokens for Vertex AI.

use std::path::Path;
use std::sync::Arc;

use gcp_auth::{CustomServiceAccount, Token, TokenProvider};
use playrunner_net::{Network, describe};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_ENDPOINT: &str = "https://oauth2.googleapis.com/token";

/// What `gcloud auth application-default login` writes. gcp_auth reads it only from gcloud's own
/// directory, but people mount it into a container and name it in a variable.
#[derive(Deserialize)]
struct UserCredentials {
    client_id: String,
    client_secret: String,
    refresh_token: String,
    token_uri: Option<String>,
}

#[derive(Default)]
pub(super) struct Tokens(Mutex<Option<Arc<Token>>>);

impl Tokens {
    /// A token that is still good, from `key_file` or else the application default credentials.
    pub async fn current(
        &self,
        key_file: Option<&Path>,
        network: &Network,
    ) -> Result<Arc<Token>, String> {
        let mut cached = self.0.lock().await;
        if let Some(token) = cached.as_ref().filter(|token| !token.has_expired()) {
            return Ok(Arc::clone(token));
        }
        let token = fetch(key_file, network)
            .await
            .map_err(|error| describe(&*error))?;
        Ok(Arc::clone(cached.insert(token)))
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

async fn fetch(key_file: Option<&Path>, network: &Network) -> Result<Arc<Token>, Failure> {
    let Some(path) = key_file else {
        return Ok(gcp_auth::provider().await?.token(&[SCOPE]).await?);
    };
    let key = playrunner_files::read_text(path)?;
    if let Ok(user) = serde_json::from_str::<UserCredentials>(&key) {
        return user.refresh(network).await.map(Arc::new);
    }
    let account = CustomServiceAccount::from_json(&key).map_err(|_| {
        format!(
            "{} is neither a service account's key nor gcloud's user credentials",
            path.display()
        )
    })?;
    Ok(account.token(&[SCOPE]).await?)
}

impl UserCredentials {
    async fn refresh(&self, network: &Network) -> Result<Token, Failure> {
        let endpoint = Url::parse(self.token_uri.as_deref().unwrap_or(TOKEN_ENDPOINT))?;
        let grant = json!({
            "grant_type": "refresh_token",
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "refresh_token": self.refresh_token,
        });
        let reply =
            playrunner_net::submit(network.client(&endpoint)?.post(endpoint).json(&grant)).await?;
        if !reply.status().is_success() {
            let remedy = "run `gcloud auth application-default login` again";
            return Err(format!(
                "Google refused the user credentials with {}; {remedy}",
                reply.status()
            )
            .into());
        }
        Ok(reply.json().await?)
    }
}
