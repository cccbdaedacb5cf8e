//! The OpenSSF CVE Benchmark: each patch, reversed, brings a known vulnerability back.

use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::Imported;
use crate::evaluation::read_json;
use crate::{Case, Defect, Place};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cve {
    #[serde(rename = "CVE")]
    id: String,
    repository: String,
    pre_patch: Revision,
    post_patch: Revision,
}

#[derive(Deserialize)]
struct Revision {
    commit: String,
    #[serde(default)]
    weaknesses: Vec<Weakness>,
}

#[derive(Deserialize)]
struct Weakness {
    location: Place,
    explanation: String,
}

/// `path` is a copy of the benchmark, its `CVEs` directory, or one file from it.
pub fn ossf(path: &Path) -> anyhow::Result<Imported> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let inner = path.join("CVEs");
        let entries = fs_err::read_dir(if inner.is_dir() { &inner } else { path })?;
        let is_record = |name: &str| name.starts_with("CVE-") && name.ends_with(".json");
        files = entries
            .flatten()
            .filter(|entry| is_record(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .collect();
        ensure!(
            !files.is_empty(),
            "{} holds no CVE-*.json. Name a copy of the OpenSSF CVE Benchmark",
            path.display()
        );
        files.sort();
    }
    let mut imported = Imported::default();
    for file in files {
        imported.add(
            file.file_name().unwrap_or_default().display(),
            read_json(&file).and_then(case),
        );
    }
    Ok(imported)
}

fn case(cve: Cve) -> anyhow::Result<Case> {
    let mut only: Vec<_> = cve
        .pre_patch
        .weaknesses
        .iter()
        .map(|weakness| weakness.location.file.clone())
        .collect();
    only.sort();
    only.dedup();
    // The benchmark counts a CVE as found at any of its weaknesses.
    let mut weaknesses = cve.pre_patch.weaknesses.into_iter();
    let first = weaknesses.next().context("it locates no weakness")?;
    let also = weaknesses.map(|weakness| weakness.location).collect();
    Ok(Case {
        name: Some(cve.id),
        repo: cve.repository,
        base: Some(cve.post_patch.commit),
        head: cve.pre_patch.commit,
        only,
        defects: vec![Defect {
            place: first.location,
            also,
            description: Some(first.explanation),
        }],
        labels: Some("the OpenSSF CVE Benchmark, by its contributors".to_owned()),
        ..Case::default()
    })
}
