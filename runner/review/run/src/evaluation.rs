//! An evaluation: the reviews of a file of cases, and their scores.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use playrunner_eval::{CaseResult, Criteria, Evaluation, Mode, Report, Repositories, read_cases};
use playrunner_files::sha256_hex;
use playrunner_git::cache::CloneCache;
use playrunner_process::Environment;
use playrunner_settings::{Caller, Purpose, Settings, Variables};
use tokio_util::sync::CancellationToken;

use crate::prepared::Prepared;

pub struct EvaluationRequest {
    pub cases: PathBuf,
    pub variables: Variables,
    pub mode: Mode,
    /// Where the run is kept, if not in a directory named after the cases and the settings.
    pub directory: Option<PathBuf>,
    pub criteria: Criteria,
    pub judge_model: Option<String>,
    pub cases_at_once: usize,
}

/// The report, or `None` after a cancel. `tell` is given each line of progress.
pub async fn evaluate(
    request: EvaluationRequest,
    environment: &Environment,
    cwd: &Path,
    tell: &dyn Fn(&str),
    cancel: &CancellationToken,
) -> anyhow::Result<Option<Report>> {
    let cases = std::path::absolute(cwd.join(&request.cases))?;
    let entries = read_cases(&cases)?;
    let purpose = Purpose::Evaluation {
        replay: matches!(request.mode, Mode::Replay),
    };
    let settings = Settings::resolve(
        request.variables,
        purpose,
        Caller::Terminal,
        environment,
        cwd,
    )?;
    let prepared = Prepared::new(settings, environment, cwd);
    prepared
        .settings
        .notices
        .iter()
        .for_each(|notice| tell(notice));
    let directory = request
        .directory
        .unwrap_or_else(|| own_directory(&cases, &prepared));
    let forge = &prepared.settings.forge;
    let evaluation = Evaluation {
        mode: request.mode,
        directory: std::path::absolute(cwd.join(directory))?,
        reviewer: prepared.reviewer.clone(),
        repositories: Repositories {
            git: prepared.git.clone(),
            directory: cases.parent().unwrap_or(&cases).to_owned(),
            home: environment.home(),
            clones: CloneCache::new(
                prepared.git.clone(),
                forge.clone_cache.clone(),
                forge.clone_cache_bytes,
            ),
            fetch_timeout: forge.fetch_timeout,
            authorities: forge.network.one_bundle(),
        },
        criteria: request.criteria,
        judge_model: request.judge_model,
        cases_at_once: request.cases_at_once,
    };
    let finished = Cell::new(0);
    let done = |result: &CaseResult| {
        finished.set(finished.get() + 1);
        tell(&format!(
            "[{}/{}] {}",
            finished.get(),
            entries.len(),
            result.outcome()
        ));
    };
    let report = cancel
        .run_until_cancelled(evaluation.run(&entries, done))
        .await;
    prepared
        .finish()
        .await
        .iter()
        .for_each(|warning| tell(warning));
    report.transpose()
}

/// The same for the same file and settings, which is what lets a run resume unasked.
fn own_directory(cases: &Path, prepared: &Prepared) -> PathBuf {
    let digest = sha256_hex(format!(
        "{}\n{}",
        cases.display(),
        prepared.reviewer.settings_digest()
    ));
    let name = format!(
        "{}-{}",
        cases.file_stem().unwrap_or_default().display(),
        &digest[..8]
    );
    prepared.settings.output_base.join("eval").join(name)
}
