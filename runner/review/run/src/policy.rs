//! Reading the organisation's policy. One that cannot be read stops the run.

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use playrunner_engine::Policy;
use playrunner_git::Tree;
use playrunner_pulls::{Access, Occasion};
use playrunner_settings::Selection;
use playrunner_settings::forge::PolicySource;

use crate::prepared::Prepared;

const FILES: [&str; 2] = [".playrunner.yml", ".playrunner.yaml"];
const MAX_BYTES: usize = 1 << 20;

impl Prepared {
    pub async fn read_policy(&mut self) -> anyhow::Result<()> {
        // A replay has the policy that it was recorded with.
        let is_needless = matches!(self.settings.selection, Selection::Replay { .. })
            || matches!(self.settings.forge.occasion, Some(Occasion::Idle(_)));
        let Some(source) = self.settings.policy.as_ref().filter(|_| !is_needless) else {
            return Ok(());
        };
        let name = match source {
            PolicySource::Path(path) => path.display().to_string(),
            PolicySource::Repository(repo, _) => repo.url(),
        };
        let policy =
            async { Policy::parse(&self.text_of(source).await?).map_err(|it| anyhow!(it)) };
        let policy = policy.await.with_context(|| {
            format!("nothing was reviewed, because the policy {name} cannot be used")
        })?;
        Arc::make_mut(&mut self.reviewer.options).policy = policy;
        Ok(())
    }

    async fn text_of(&self, source: &PolicySource) -> anyhow::Result<String> {
        match source {
            PolicySource::Path(path) => {
                let inside = FILES
                    .iter()
                    .map(|name| path.join(name))
                    .find(|it| it.exists());
                let path = inside.as_ref().unwrap_or(path);
                let size = fs_err::metadata(path)?.len();
                ensure!(size <= MAX_BYTES as u64, "it is larger than 1 MiB");
                Ok(playrunner_files::read_text(path)?)
            }
            PolicySource::Repository(repo, branch) => {
                let access = Access::new(&self.settings.forge, &self.git).without_override();
                let branch = match branch {
                    Some(branch) => branch.clone(),
                    None => access.forges.client(repo)?.default_branch(repo).await?,
                };
                let (clone, tip) = access.branch(repo, &branch).await?;
                let found = settings_file(&clone.repository().tree(&tip))?;
                let (_, text) = found.with_context(|| format!("{branch} has no {}", FILES[0]))?;
                Ok(text)
            }
        }
    }
}

/// The name and text of a tree's settings, or else `None`.
pub(crate) fn settings_file(tree: &Tree) -> anyhow::Result<Option<(&'static str, String)>> {
    for name in FILES {
        let Some(entry) = tree.entry(name)? else {
            continue;
        };
        ensure!(entry.mode.is_file(), "{name} is not a plain file");
        let blob = tree.repository().blob(&entry.id, MAX_BYTES)?;
        ensure!(blob.is_whole(), "{name} is larger than 1 MiB");
        let text = playrunner_files::decode_strictly(&blob.bytes);
        return Ok(Some((name, text.map_err(|it| anyhow!("{name}: {it}"))?)));
    }
    Ok(None)
}

pub(crate) const USUAL_FILE: &str = FILES[0];
