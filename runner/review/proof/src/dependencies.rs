//! The installed dependencies' source, for a model to read.

use playrunner_sandbox::Command;
use serde::Deserialize;

use crate::{Failure, Workshop, word};

#[derive(Deserialize)]
pub struct Query {
    /// The end of a path, in which `*` stands for any text.
    pub path: String,
    pub start_line: Option<u32>,
    /// Text to look for, in place of reading.
    pub pattern: Option<String>,
}

pub async fn read(workshop: &Workshop, query: &Query) -> Result<String, Failure> {
    let path = query.path.trim().trim_matches('/');
    let start = query.start_line.unwrap_or(1).max(1);
    let script = format!(
        "wanted={} start={start} pattern={}\n{}",
        word(path),
        word(query.pattern.as_deref().unwrap_or_default()),
        include_str!("dependencies.sh")
    );
    let command = Command::new(script).output_limit(32 << 10);
    Ok(workshop.consult(&command).await?.stdout)
}
