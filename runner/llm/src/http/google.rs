//! Access tokens for Vertex AI.

use std::path::Path;
use std::sync::Arc;

use gcp_auth::{CustomServiceAccount, Token, TokenProvider};
use playrunner_net::describe;
use tokio::sync::OnceCell;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

/// A current token. The provider, made on first use, renews it as it expires.
pub(super) async fn token(
    provider: &OnceCell<Arc<dyn TokenProvider>>,
    key_file: Option<&Path>,
) -> Result<Arc<Token>, String> {
    let make = async || match key_file {
        Some(path) => {
            let key = playrunner_files::read_text(path).map_err(|error| error.to_string())?;
            let account = CustomServiceAccount::from_json(&key).map_err(|error| {
                format!("{} is not a service account's key: {error}", path.display())
            })?;
            Ok(Arc::new(account) as Arc<dyn TokenProvider>)
        }
        None => gcp_auth::provider().await.map_err(|error| describe(&error)),
    };
    let provider = provider.get_or_try_init(make).await?;
    provider
        .token(&[SCOPE])
        .await
        .map_err(|error| describe(&error))
}
