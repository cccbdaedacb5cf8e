//! The files that a review job leaves besides the review's own.

use std::io;
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;
use playrunner_files::{PRIVATE, write_atomic};
use playrunner_run::report::Run;
use serde::Serialize;
use serde_json::Value;

use super::ci_result::{self, CiResult};

/// Copies the reports into the job's artifact directory, which the runner sends back.
pub fn keep(
    run: &Run,
    last_run: &Value,
    verdict: &CiResult,
    artifact_dir: Option<&Path>,
) -> io::Result<()> {
    if let Some(directory) = artifact_dir.map(|artifacts| artifacts.join("reviews")) {
        fs_err::create_dir_all(&directory)?;
        write_json(&directory.join("last_run.json"), last_run)?;
        for (index, report) in run.reports.iter().enumerate() {
            let label = report.identity.label.chars().take(100);
            let slug: String = label
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
                .collect();
            let target = directory.join(format!("{}-{slug}", index + 1));
            fs_err::create_dir_all(&target)?;
            write_atomic(
                target.join("findings.md"),
                playrunner_run::report::markdown(report),
                PRIVATE,
            )?;
            write_json(&target.join("summary.json"), &report.summary)?;
        }
    }
    ci_result::path(run).map_or(Ok(()), |path| write_json(&path, verdict))
}

pub fn open_log(artifact_dir: &Path) -> io::Result<fs_err::File> {
    let mut options = fs_err::OpenOptions::new();
    options.create(true).append(true).mode(PRIVATE);
    options.open(artifact_dir.join("playrunner.log"))
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_atomic(path, serde_json::to_vec_pretty(value)?, PRIVATE)
}
