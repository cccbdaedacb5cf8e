//! The starter set of `starter.yml`, built as a git repository.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::ensure;
use playrunner_git::Git;
use serde::Deserialize;

use super::Imported;
use crate::revisions::feed;
use crate::{Case, Defect, Place};

const REPOSITORY: &str = "starter.git";

/// A small project, and two ways to make one change to it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    name: String,
    files: BTreeMap<String, String>,
    /// The change replaces these lines of this file.
    file: String,
    lines: String,
    defective: String,
    clean: String,
    defect: String,
    /// A shell script that fails only on the defective change. No reviewer sees it.
    check: String,
}

/// Makes the repository in `directory`. The cases name it by a path from there.
pub fn starter(git: &Git, directory: &Path) -> anyhow::Result<Imported> {
    let projects: Vec<Project> = serde_yaml::from_str(include_str!("starter.yml"))?;
    let path = directory.join(REPOSITORY);
    ensure!(
        !path.exists(),
        "{} exists already. Name another directory",
        path.display()
    );
    fs_err::create_dir_all(&path)?;
    feed(
        git.command()
            .current_dir(&path)
            .args(["init", "--quiet", "--bare"]),
        "",
    )?;

    let (mut stream, mut imported) = (String::new(), Imported::default());
    for project in &projects {
        let base = format!("{}/base", project.name);
        commit(&mut stream, &base, None, &project.files);
        let (before, after) = project.files[&project.file]
            .split_once(&project.lines)
            .expect("a project has the lines that it changes");
        for (kind, lines) in [("defective", &project.defective), ("clean", &project.clean)] {
            let head = format!("{}/{kind}", project.name);
            let changed =
                BTreeMap::from([(project.file.clone(), format!("{before}{lines}{after}"))]);
            commit(&mut stream, &head, Some(&base), &changed);
            let first = before.matches('\n').count() + 1;
            let place = Place::new(&project.file, first, first + lines.lines().count() - 1);
            let defect = Defect {
                place,
                also: Vec::new(),
                description: Some(project.defect.trim().to_owned()),
            };
            imported.cases.push(Case {
                name: Some(head.clone()),
                repo: REPOSITORY.to_owned(),
                base: Some(base.clone()),
                head,
                defects: (kind == "defective")
                    .then_some(defect)
                    .into_iter()
                    .collect(),
                labels: Some(
                    "playrunner's starter set, model-labelled; a check fails on each defect"
                        .to_owned(),
                ),
                other: BTreeMap::from([("check".to_owned(), project.check.clone().into())]),
                ..Case::default()
            });
        }
    }
    feed(
        git.open(&path)?.command().args(["fast-import", "--quiet"]),
        &stream,
    )?;
    Ok(imported)
}

/// Adds a commit to a stream for `git fast-import`. Its date is fixed, and so is its hash.
fn commit(
    stream: &mut String,
    branch: &str,
    parent: Option<&str>,
    files: &BTreeMap<String, String>,
) {
    let _ = writeln!(
        stream,
        "commit refs/heads/{branch}\ncommitter playrunner <starter@example.invalid> 1700000000 +0000\ndata 6\nChange"
    );
    if let Some(parent) = parent {
        let _ = writeln!(stream, "from refs/heads/{parent}");
    }
    for (path, text) in files {
        let _ = writeln!(
            stream,
            "M 100644 inline {path}\ndata {}\n{text}",
            text.len()
        );
    }
}
