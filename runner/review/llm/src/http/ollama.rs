//! Asking Ollama for a model's context size, which it tells only through its own API.

use std::time::Duration;

use serde::Deserialize;

use super::{Connection, Incoming};
use crate::{Api, Auth, Service};

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Running {
    models: Vec<Loaded>,
}

#[derive(Deserialize)]
struct Loaded {
    name: String,
    context_length: u64,
}

impl Connection {
    /// The window with which `model` is loaded. Nothing, from any server but Ollama.
    pub async fn ollama_window(&self, service: &Service, model: &str) -> Option<u64> {
        let host = service.base.host_str()?;
        let speaks_it = matches!(
            service.api,
            Api::Chat | Api::Responses | Api::Anthropic { .. }
        );
        let hosted = [".openai.com", ".anthropic.com", ".azure.com", ".api.aws"];
        if !speaks_it || hosted.iter().any(|domain| host.ends_with(domain)) {
            return None;
        }
        let mut url = service.base.clone();
        let root = service.base.path().trim_end_matches('/');
        url.set_path(&format!("{}/api/ps", root.trim_end_matches("/v1")));
        let http = self.http.get()?.as_ref().ok()?;
        let mut request = http.get(url).timeout(TIMEOUT).build().ok()?;
        // A proxy in front of Ollama wants the key here too.
        if matches!(service.auth, Auth::Bearer(_) | Auth::Header(..)) {
            (self.authorize(service, &mut request, &mut Vec::new()).await).ok()?;
        }
        let reply = playrunner_net::send(http, request).await.ok()?;
        let running: Running =
            serde_json::from_slice(&Incoming::new(reply, TIMEOUT).whole().await.ok()?).ok()?;
        let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let mut loaded = running.models.into_iter();
        let found = loaded.find(|it| untagged(&it.name) == untagged(model))?;
        Some(found.context_length).filter(|window| *window > 0)
    }
}
