//! Reviewing a change for a client. The provider and all other settings are the operator's.

use anyhow::bail;
use playrunner_play::served::Policy;
use playrunner_run::Request;
use playrunner_run::engine::Progress;
use playrunner_run::report::{Detail, Format};
use playrunner_run::settings::{self, Caller, Purpose, ReviewType, Variables};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// A commit, or a range such as main..HEAD.
    commit: Option<String>,
    /// Review what this branch adds to the one named.
    base: Option<String>,
    /// Review what is staged.
    #[serde(default)]
    staged: bool,
    /// Review staged, unstaged and untracked files, against HEAD or `base`.
    #[serde(default)]
    uncommitted: bool,
}

pub(super) async fn review(
    change: Change,
    policy: &Policy,
    cancel: CancellationToken,
) -> anyhow::Result<Value> {
    let kind = match (&change.commit, &change.base, change.staged) {
        (None, _, false) if change.uncommitted => ReviewType::Uncommitted,
        _ if change.uncommitted => bail!("give uncommitted alone, or with base"),
        (_, None, false) => ReviewType::Commit,
        (None, Some(_), false) => ReviewType::Base,
        (None, None, true) => ReviewType::Staged,
        _ => bail!("give only one of commit, base and staged"),
    };
    let mut variables = Variables::default();
    variables.set(&settings::review::TYPE, Some(kind));
    variables.set(&settings::review::COMMIT, change.commit);
    variables.set(&settings::review::BASE, change.base);
    variables.set(&settings::forge::POST, false);
    let (environment, directory) = (policy.environment.clone(), policy.directory.clone());
    let work = move || {
        playrunner_process::block_on(async {
            let quiet = |_: &str, _: Progress| {};
            let request = Request {
                variables,
                purpose: Purpose::Review,
                caller: Caller::Terminal,
                environment: &environment,
                cwd: &directory,
                observer: &quiet,
                cancel: &cancel,
            };
            let run = request.run().await.run;
            let lines = Format::AGENT.render(&run, Detail::Usual);
            if run.error.is_some() {
                bail!(lines)
            } else {
                Ok(lines.into())
            }
        })
    };
    tokio::task::spawn_blocking(work).await?
}
