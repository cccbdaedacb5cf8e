//! AACR-Bench: pull requests with review comments that its annotators confirmed.

use std::path::Path;

use anyhow::{Context, ensure};
use playrunner_engine::Side;
use serde::Deserialize;
use serde_json::Value;

use super::Imported;
use crate::evaluation::read_json;
use crate::{Case, Defect, Place};

#[derive(Deserialize)]
struct PullRequest {
    source_commit: String,
    target_commit: String,
    #[serde(rename = "githubPrUrl")]
    url: String,
    comments: Vec<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    path: String,
    from_line: usize,
    to_line: usize,
    note: String,
    #[serde(default)]
    side: String,
    #[serde(default)]
    category: String,
}

/// `path` is a copy of the benchmark, or its `positive_samples.json`. With `categories`, only
/// comments whose category holds one of those words are defects.
pub fn aacr(path: &Path, categories: &[String]) -> anyhow::Result<Imported> {
    let inside =
        ["dataset/positive_samples.json", "positive_samples.json"].map(|name| path.join(name));
    let file = inside
        .iter()
        .find(|file| file.exists())
        .map_or(path, |file| file);
    let is_negative = file
        .file_name()
        .is_some_and(|name| name.to_string_lossy().contains("negative"));
    ensure!(
        !is_negative,
        "{} holds the comments that were judged wrong. Import positive_samples.json",
        file.display()
    );
    let records: Vec<Value> =
        read_json(file).context("expected a copy of AACR-Bench, or its positive_samples.json")?;
    let mut imported = Imported::default();
    for (number, record) in (1..).zip(records) {
        imported.add(format!("record {number}"), case(record, categories));
    }
    Ok(imported)
}

fn case(record: Value, categories: &[String]) -> anyhow::Result<Case> {
    let pull: PullRequest = serde_json::from_value(record)?;
    let (repo, number) = pull
        .url
        .split_once("/pull/")
        .context("`githubPrUrl` is not a pull request's")?;
    let is_wanted = |comment: &Comment| {
        let category = comment.category.to_lowercase();
        categories.is_empty()
            || categories
                .iter()
                .any(|word| category.contains(&word.to_lowercase()))
    };
    let defects = pull.comments.into_iter().filter(is_wanted).map(|comment| {
        let side = if comment.side == "left" {
            Side::Old
        } else {
            Side::New
        };
        let place = Place {
            side,
            ..Place::new(&comment.path, comment.from_line, comment.to_line)
        };
        Defect {
            place,
            also: Vec::new(),
            description: Some(comment.note.trim().to_owned()),
        }
    });
    let defects: Vec<_> = defects.collect();
    // That nobody commented does not make a change clean.
    ensure!(
        !defects.is_empty(),
        "no comment is in the chosen categories"
    );
    Ok(Case {
        name: Some(format!(
            "{}#{number}",
            repo.splitn(4, '/').last().unwrap_or(repo)
        )),
        repo: repo.to_owned(),
        base: Some(pull.source_commit),
        head: pull.target_commit,
        defects,
        labels: Some("AACR-Bench, by its annotators".to_owned()),
        ..Case::default()
    })
}
