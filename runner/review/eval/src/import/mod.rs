//! Cases that take no labelling work.

mod aacr;
mod history;
mod ossf;
mod starter;

pub use aacr::aacr;
pub use history::history;
pub use ossf::ossf;
pub use starter::starter;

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
