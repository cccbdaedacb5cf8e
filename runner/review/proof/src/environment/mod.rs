//! A repository's environment: an image, and what its setup commands leave behind in it.

mod cache;
mod images;
mod locks;
mod recipe;
mod setup;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use playrunner_files::sha256_hex;
use playrunner_sandbox::{Backend, Host};
use serde_json::json;

pub use cache::Cache;
pub(crate) use cache::Snapshot;
pub use images::Images;
pub(crate) use locks::Inputs;
pub use recipe::{Recipe, dev_container_image};
pub(crate) use setup::EXPORTS;

use crate::{Project, blocking};
use cache::Found;

/// What the operator lets a repository ask for.
pub struct Allowance {
    /// Besides the back end's own.
    pub images: Images,
    pub hosts: Vec<Host>,
    pub setup_timeout: Duration,
    /// For what one setup writes.
    pub max_bytes: u64,
}

/// A run's back end, with the operator's limits and the cache. Clones share everything.
#[derive(Clone)]
pub struct Sandboxes {
    pub backend: Backend,
    /// Whether the back end was picked for want of a gateway, and not by name.
    pub is_fallback: bool,
    allowance: Arc<Allowance>,
    cache: Cache,
    /// By key. A setup that failed is not tried again for each target of a sweep.
    failures: Arc<Mutex<HashMap<String, String>>>,
}

/// What every sandbox of one target starts from.
pub(crate) struct Environment {
    /// In place of the back end's own.
    pub image: Option<String>,
    pub snapshot: Option<Snapshot>,
    pub notes: Vec<String>,
}

impl Sandboxes {
    pub fn new(backend: Backend, is_fallback: bool, allowance: Allowance, cache: Cache) -> Self {
        Self {
            backend,
            is_fallback,
            allowance: Arc::new(allowance),
            cache,
            failures: Arc::default(),
        }
    }

    /// Changes whenever a command could end differently.
    pub fn describe(&self) -> String {
        let Allowance { images, hosts, .. } = &*self.allowance;
        let hosts = Vec::from_iter(hosts.iter().map(Host::to_string)).join(" ");
        let parts = [self.backend.describe(None), images.to_string(), hosts];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
    }

    /// Deletes the sandboxes that are left, and returns a warning for each that would not go.
    pub async fn shutdown(&self) -> Vec<String> {
        let errors = self.backend.shutdown().await;
        errors.iter().map(ToString::to_string).collect()
    }

    pub fn allows(&self, image: &str) -> bool {
        let own = self.backend.own_image();
        own.is_some_and(|own| images::same(own, image)) || self.allowance.images.allows(image)
    }

    /// Finds the project's environment in the cache, or else makes it. `tell` hears of any wait.
    pub(crate) async fn prepare(
        &self,
        project: &Project,
        tell: &(dyn Fn(&str) + Sync),
    ) -> Result<Environment, String> {
        let mut notes = Vec::new();
        let image = self.image(project, &mut notes).await?;
        if self.is_fallback {
            notes.push(format!(
                "No OpenShell gateway is configured, so the sandbox is: {}.",
                self.backend.describe(image.as_deref())
            ));
        }
        let mut snapshot = None;
        if !project.recipe.setup.is_empty() {
            snapshot = Some((self.snapshot(project, image.as_deref(), &mut notes, tell)).await?);
        }
        Ok(Environment {
            image,
            snapshot,
            notes,
        })
    }

    async fn image(
        &self,
        project: &Project,
        notes: &mut Vec<String>,
    ) -> Result<Option<String>, String> {
        let has_images = self.backend.own_image().is_some();
        let Some(image) = &project.recipe.image else {
            let trusted = project.trusted.clone();
            let image = blocking(move || dev_container_image(&trusted)).await;
            // Only a default, so a repository whose checks run without it does not start to fail.
            return Ok(image.filter(|image| {
                let allowed = self.allows(image);
                if has_images && !allowed {
                    notes.push(format!(
                        "The dev container's image {image} was not used, since sandbox_images does not list it."
                    ));
                }
                allowed
            }));
        };
        if !self.allows(image) {
            return Err(format!(
                "the repository asks for the image {image}, which is not allowed. Add it to sandbox_images"
            ));
        }
        if !has_images {
            notes.push(format!(
                "This sandbox has no images, so commands had this machine's programs in place of those of {image}."
            ));
        }
        Ok(Some(image.clone()))
    }

    async fn snapshot(
        &self,
        project: &Project,
        image: Option<&str>,
        notes: &mut Vec<String>,
        tell: &(dyn Fn(&str) + Sync),
    ) -> Result<Snapshot, String> {
        let foundation = (self.backend.foundation(image).await).map_err(|it| it.to_string())?;
        let (inputs, trusted) = (Inputs::of(&project.recipe), project.trusted.clone());
        let files = blocking(move || inputs.in_tree(&trusted)).await;
        let files = files.map_err(|error| error.to_string())?;
        let key = json!([project.scope, foundation, project.recipe.setup, files]);
        let key = sha256_hex(key.to_string());

        let unusable = |error| format!("cannot use the cache of environments: {error}");
        let waiting = || tell("waiting for the same setup, which is under way");
        // Twice the setup's own limit, since the other run must also start and save it.
        let patience = self.allowance.setup_timeout.saturating_mul(2);
        let slot = (self.cache.claim(&key, patience, waiting).await).map_err(unusable)?;
        match slot.find().await.map_err(unusable)? {
            Found::Whole(snapshot) => return Ok(snapshot),
            Found::Torn => {
                notes.push("The cached environment was damaged, so setup ran again.".to_owned());
            }
            Found::Nothing => {}
        }
        if let Some(cause) = self.failures().get(&key) {
            return Err(cause.clone());
        }
        tell("running the repository's setup, whose result will be cached");
        let part = slot.part().map_err(unusable)?;
        let file = part.reopen().map_err(unusable)?;
        match setup::run(&self.backend, &self.allowance, project, image, file).await {
            Ok(note) => notes.extend(note),
            Err(cause) => {
                self.failures().insert(key, cause.clone());
                return Err(cause);
            }
        }
        slot.keep(part).await.map_err(unusable)
    }

    fn failures(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
