//! Cases that take no labelling work.

mod aacr;
mod history;
mod ossf;
mod regressions;
mod starter;

pub use aacr::aacr;
pub use history::history;
pub use ossf::ossf;
pub use regressions::regressions;
pub use starter::starter;

use std::sync::LazyLock;

use playrunner_engine::Category;
use playrunner_git::{Change, ObjectId, Repository};
use regex::Regex;

use crate::Case;

#[derive(Default)]
pub struct Imported {
    pub cases: Vec<Case>,
    /// Each record that gave no case, and why.
    pub skipped: Vec<String>,
}

impl Imported {
    fn add(&mut self, record: impl std::fmt::Display, case: anyhow::Result<Case>) {
        match case {
            Ok(case) => self.cases.push(case),
            Err(error) => self.skipped.push(format!("{record}: {error:#}")),
        }
    }

    pub fn json_lines(&self) -> String {
        self.cases
            .iter()
            .map(|case| format!("{}\n", serde_json::json!(case)))
            .collect()
    }
}

/// An empty case of a local repository, named after `commit`.
fn local_case(repository: &Repository, commit: &ObjectId) -> Case {
    Case {
        name: Some(format!("{}#{}", repository.name(), commit.short())),
        repo: repository.path().display().to_string(),
        ..Case::default()
    }
}

fn is_code(change: &Change) -> bool {
    // A dot file at the top configures some tool.
    !matches!(Category::of(change), Category::Tests | Category::Docs)
        && !change.path().starts_with('.')
}

/// Whether a commit's subject says that it changes no behaviour.
fn is_cosmetic(subject: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        words(
            "typos?|spelling|grammar|wording|docs?|docstrings?|documentation|readme|changelog|comments?|lint(er|ing|s)?|\
             clippy|flake8|mypy|typing|hints?|annotations?|codespell|warnings?|formatting|style|whitespace|indentation|ci|\
             fix(e[sd])? (the |a )?(\\w+ )?tests?",
        )
    });
    WORDS.is_match(subject)
}

fn words(alternatives: &str) -> Regex {
    Regex::new(&format!(r"(?i)\b({alternatives})\b")).expect("the pattern is valid")
}
