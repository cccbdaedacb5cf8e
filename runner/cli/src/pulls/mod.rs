use playrunner_git::Git;
use playrunner_review::{Observer, Report, Reviewer};

use crate::settings::forge::ForgeSettings;

pub async fn review_all(
    _settings: &ForgeSettings,
    _reviewer: &Reviewer,
    _git: &Git,
    _observer: &dyn Observer,
    _done: &mut (dyn FnMut(Report) + Send),
) -> anyhow::Result<()> {
    anyhow::bail!("pull requests are not built yet")
}
