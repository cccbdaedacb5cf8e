//! A target's sandboxes, started only when there is something to run in one.

use std::sync::Arc;

use playrunner_git::{Origin, Tree};
use playrunner_proof::{Difference, Project, Sandboxes, Workshop};
use playrunner_sandbox::{Command, Output};
use serde_json::json;
use tokio::sync::OnceCell;

pub use playrunner_proof::Failure;

use crate::{Policy, Target, TrustedConfig};

/// Runs commands on one tree, in the target's environment. Each has a clean copy of its own.
#[derive(Clone)]
pub struct LazySandbox {
    shared: Arc<Shared>,
    tree: Tree,
}

struct Shared {
    sandboxes: Sandboxes,
    target: Target,
    policy: Policy,
    workshop: OnceCell<Workshop>,
    difference: OnceCell<Difference>,
}

impl LazySandbox {
    /// On the target's head.
    pub fn new(sandboxes: Sandboxes, target: &Target, policy: &Policy) -> Self {
        Self {
            tree: target.head.clone(),
            shared: Arc::new(Shared {
                sandboxes,
                target: target.clone(),
                policy: policy.clone(),
                workshop: OnceCell::new(),
                difference: OnceCell::new(),
            }),
        }
    }

    /// The same environment, on another tree.
    pub fn on(&self, tree: &Tree) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            tree: tree.clone(),
        }
    }

    pub async fn run(&self, command: &Command) -> Result<Output, Failure> {
        self.workshop().await.run(&self.tree, command).await
    }

    /// Why it could not be started or stopped working, if it was needed.
    pub fn failure(&self) -> Option<&str> {
        self.shared.workshop.get()?.failure()
    }

    /// What a reader should know about the environment, if it was needed.
    pub fn notes(&self) -> &[String] {
        self.shared.workshop.get().map_or(&[], Workshop::notes)
    }

    pub async fn workshop(&self) -> &Workshop {
        let open = || async {
            let shared = Arc::clone(&self.shared);
            let project = crate::blocking(move || project(&shared.target, &shared.policy)).await;
            Workshop::new(self.shared.sandboxes.clone(), project)
        };
        self.shared.workshop.get_or_init(open).await
    }

    pub(crate) async fn difference(&self) -> Result<&Difference, Failure> {
        let compare = || difference(&self.shared.target);
        self.shared.difference.get_or_try_init(compare).await
    }
}

pub(crate) async fn difference(target: &Target) -> Result<Difference, Failure> {
    let (base, head) = (target.base.clone(), target.head.clone());
    let compared = crate::blocking(move || Difference::new(base, head)).await;
    compared.map_err(|error| Failure::Unusable(error.to_string()))
}

/// What the target's setup depends on. It reads git objects.
pub fn project(target: &Target, policy: &Policy) -> Project {
    // The briefing reports a file that cannot be read.
    let config = TrustedConfig::read_under(&target.trusted, policy).unwrap_or_default();
    Project {
        label: target.identity.label.clone(),
        scope: scope(target),
        trusted: target.trusted.clone(),
        recipe: config.environment,
    }
}

/// A setup runs its tree's code, so its result is shared only by targets that trust the same
/// branch of the same repository. A checkout's origin proves nothing, so it is known by its path.
fn scope(target: &Target) -> String {
    let repository = target.trusted.repository();
    let place = match Origin::parse(&target.identity.url) {
        Some(page) => json!([page.host, target.identity.project]),
        None => json!({
            "path": repository.path().to_string_lossy(),
            "origin": repository.origin().ok().flatten().map(|it| [it.host, it.path]),
        }),
    };
    json!([place, target.trusted_name]).to_string()
}
