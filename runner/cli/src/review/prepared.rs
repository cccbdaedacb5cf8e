//! From variables to a reviewer, with its model, sandbox and store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};
use playrunner_git::{Git, Repository};
use playrunner_llm::Client;
use playrunner_review::{Engine, Reviewer, Store, Target};
use playrunner_rules::Masker;

use super::local;
use crate::settings::model::Provider;
use crate::settings::review::{Caller, ReviewSettings, Selection};
use crate::settings::{self, Environment, Variables};

pub struct Prepared {
    pub settings: ReviewSettings,
    /// With every layer applied.
    pub variables: Variables,
    pub reviewer: Reviewer,
    pub git: Git,
    /// What the user should be told before any code is sent.
    pub notices: Vec<String>,
    cwd: PathBuf,
}

impl Prepared {
    pub fn new(
        variables: Variables,
        environment: &Environment,
        cwd: &Path,
        caller: Caller,
    ) -> anyhow::Result<Self> {
        let variables = variables.layered(environment)?;
        let settings = ReviewSettings::resolve(&variables, environment, cwd, caller)?;
        let mut secrets = settings.forge.secrets();
        let mut notices = Vec::new();
        let mut sandbox = None;
        let engine = if let Selection::Replay { recording, .. } = &settings.selection {
            Engine::Replay(Arc::clone(recording))
        } else {
            if settings.use_sandbox {
                if caller == Caller::Job {
                    settings::sandbox::refuse_redirected_tokens(&variables, environment)?;
                }
                secrets.extend(
                    sandbox
                        .insert(settings::sandbox::backend(&variables, environment)?)
                        .secrets(),
                );
            }
            let selection = settings::model::resolve(
                &variables,
                environment,
                caller,
                caller == Caller::Job || environment.is_ci(),
            )?;
            notices = selection.notices;
            match selection.provider {
                Provider::Rules => {
                    ensure!(
                        settings.options.rules,
                        "with no model and `review_guardian_scan_enabled` off, nothing would be reviewed"
                    );
                    Engine::Rules
                }
                Provider::Model(config) => {
                    let client = Client::new(*config);
                    secrets.extend(client.secrets());
                    notices.push(format!("code is sent to {}", client.destination()));
                    Engine::Model(client)
                }
            }
        };
        if settings.forge.post && !matches!(settings.selection, Selection::Remote) {
            notices.push("nothing is posted, since this is not a pull request".to_owned());
        }
        let unused = variables
            .secrets()
            .chain(settings::credentials(environment));
        let masker = Masker::new(secrets.iter().map(String::as_str).chain(unused));
        let mut options = settings.options.clone();
        options.notes = masker.mask(&options.notes).into_owned();
        let reviewer = Reviewer {
            options: Arc::new(options),
            engine,
            sandbox,
            masker,
            store: Store {
                base: settings.output_base.clone(),
                run_id: new_run_id(),
            },
            use_cache: settings.use_cache,
        };
        Ok(Self {
            settings,
            variables,
            reviewer,
            git: Git::new(environment.iter()),
            notices,
            cwd: cwd.to_owned(),
        })
    }

    /// The target of a run that names a local repository or a recording.
    pub fn local_target(&self) -> anyhow::Result<Target> {
        match &self.settings.selection {
            Selection::Local { repository, what } => local::target(&self.open(repository)?, what),
            Selection::Replay {
                recording,
                repository,
            } => {
                let recorded = Some(recording.repository()).filter(|path| path.is_dir());
                let repository =
                    self.open(repository.as_deref().or(recorded).unwrap_or(&self.cwd))?;
                recording
                    .target(&repository)
                    .map_err(|error| anyhow!(error))
            }
            Selection::Remote => bail!("this needs a local repository, not a pull request"),
        }
    }

    fn open(&self, path: &Path) -> playrunner_git::Result<Repository> {
        self.git.open_from(&self.cwd, path)
    }

    /// Deletes the sandboxes that are left, and returns a warning for each that would not go.
    pub async fn finish(&self) -> Vec<String> {
        let Some(backend) = &self.reviewer.sandbox else {
            return Vec::new();
        };
        backend
            .shutdown()
            .await
            .iter()
            .map(|error| self.reviewer.masker.mask(&error.to_string()).into_owned())
            .collect()
    }
}

pub fn new_run_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(16)
        .collect()
}
