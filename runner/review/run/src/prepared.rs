//! From settings to a reviewer, with its model, sandbox and store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{anyhow, bail};
use playrunner_engine::{Engine, Reviewer, Store, Target};
use playrunner_git::{Git, Repository};
use playrunner_llm::Client;
use playrunner_process::Environment;
use playrunner_rules::Masker;
use playrunner_settings::model::Provider;
use playrunner_settings::{Selection, Settings};

use crate::local;

pub(crate) struct Prepared {
    pub settings: Settings,
    pub reviewer: Reviewer,
    pub git: Git,
    cwd: PathBuf,
}

impl Prepared {
    pub fn new(mut settings: Settings, environment: &Environment, cwd: &Path) -> Self {
        let engine = match (&settings.selection, &settings.provider) {
            (Selection::Replay { recording, .. }, _) => Engine::Replay(Arc::clone(recording)),
            (_, Provider::Rules) => Engine::Rules,
            (_, Provider::Model(config)) => {
                let client = Client::new((**config).clone());
                settings.secrets.extend(client.secrets());
                let verb = if settings.dry_run { "would be" } else { "is" };
                settings
                    .notices
                    .push(format!("code {verb} sent to {}", client.destination()));
                Engine::Model(client)
            }
        };
        if settings.forge.post && !matches!(settings.selection, Selection::Remote) {
            settings
                .notices
                .push("nothing is posted, since this is not a pull request".to_owned());
        }
        let masker = Masker::new(&settings.secrets);
        crate::log::mask_with(&masker);
        let mut options = settings.options.clone();
        options.notes = masker.mask(&options.notes).into_owned();
        let reviewer = Reviewer {
            options: Arc::new(options),
            engine,
            sandbox: settings.sandbox.clone(),
            masker,
            store: Store {
                base: settings.output_base.clone(),
                run_id: new_run_id(),
                markdown: playrunner_report::markdown,
            },
            use_cache: settings.use_cache,
            max_input_tokens: settings.max_input_tokens,
            dry_run: settings.dry_run,
        };
        Self {
            settings,
            reviewer,
            git: Git::new(environment.iter()),
            cwd: cwd.to_owned(),
        }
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
        let Some(sandboxes) = &self.reviewer.sandbox else {
            return Vec::new();
        };
        (sandboxes.shutdown().await.iter())
            .map(|warning| self.reviewer.masker.mask(warning).into_owned())
            .collect()
    }
}

pub fn new_run_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric)
        .take(16)
        .collect()
}
