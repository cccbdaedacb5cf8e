//! The repository's checklist: commands from a trusted file, run on the changed tree.
//! A command that the change breaks is a finding, and so is an analyser's new result.

mod findings;
mod on_host;
mod run;

use playrunner_sandbox::Ending;
use playrunner_text::{clip, one_line, quoted};
use serde::{Deserialize, Serialize};

pub use findings::REGRESSION;
pub use playrunner_proof::check::Comparison;
pub use run::{run, run_alone};

use crate::Finding;

/// The first of these that exists is the checklist.
pub const FILES: [&str; 2] = ["CHECKLIST.md", "review-checklist.md"];
/// What to say of a checklist that [`parse`] finds nothing in.
pub const HAS_NO_COMMANDS: &str =
    "has no commands. Each must be a line in a block that is fenced with three backticks";
const MAX_TOLD: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// The heading above it.
    pub check: String,
    pub command: String,
}

impl Item {
    pub(crate) fn names_sarif(&self) -> bool {
        self.command.to_lowercase().contains("sarif")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checklist {
    pub triggered: bool,
    pub sandboxed: bool,
    pub results: Vec<CheckResult>,
    /// Why some commands could not be run at all.
    pub error: Option<String>,
    /// Each analyser whose results are missing, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<String>,
    /// The first few that the change edits. The commands ran on the old dependencies all the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edited_lock_files: Vec<String>,
    /// As the commands gave them, so that a replay has them too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    pub check: String,
    pub command: String,
    pub output: String,
    pub result: CheckStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    Fail,
    Timeout,
    /// `output` says why.
    Refused,
    NotRun,
}

impl CheckStatus {
    /// Whether the command ran and did not pass.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Timeout)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Pass => "passed",
            Self::Fail => "failed",
            Self::Timeout => "timed out",
            Self::Refused => "refused",
            Self::NotRun => "not run",
        }
    }
}

/// Each line of a fenced block is a command, unless it is blank or a comment.
pub fn parse(markdown: &str) -> Vec<Item> {
    let (mut items, mut heading, mut command) = (Vec::new(), "", String::new());
    let mut fence: Option<&str> = None;
    for line in markdown.split(['\n', '\r']).map(str::trim) {
        let Some(opening) = fence else {
            let marks = ['`', '~'].map(|mark| line.len() - line.trim_start_matches(mark).len());
            let length = marks[0].max(marks[1]);
            if length >= 3 && !line[length..].contains('`') {
                fence = Some(&line[..length]);
            } else if line.starts_with('#') {
                heading = line.trim_matches('#').trim();
            }
            continue;
        };
        if line.starts_with(opening) {
            fence = None;
            command.clear();
        } else if let Some(start) = line.strip_suffix('\\').filter(|_| !line.starts_with('#')) {
            command.push_str(start);
        } else if !line.is_empty() && !line.starts_with('#') {
            command.push_str(line.strip_prefix("$ ").unwrap_or(line));
            items.push(Item {
                check: heading.to_owned(),
                command: std::mem::take(&mut command),
            });
        }
    }
    items
}

pub(crate) fn describe_ending(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exit code {code}"),
        Ending::TimedOut => "timed out".to_owned(),
    }
}

impl CheckResult {
    /// How it ended, and what the base says of that.
    pub fn describe(&self) -> String {
        match self.comparison {
            Some(comparison) => format!("{} {}", self.result.describe(), comparison.describe()),
            None => self.result.describe().to_owned(),
        }
    }
}

impl Checklist {
    /// The commands that failed or timed out.
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.results
            .iter()
            .filter(|result| result.result.is_failure())
    }

    /// A sentence for the report, if the change edits a lock file.
    pub fn old_dependencies(&self) -> Option<String> {
        let files = self.edited_lock_files.join(", ");
        (!files.is_empty() && self.error.is_none()).then(|| {
            format!("This change edits {files}, but the checklist ran on the old dependencies.")
        })
    }

    /// What has been reported already, one finding a line, for a model to leave out.
    pub(crate) fn reported(&self) -> String {
        let line = |it: &Finding| {
            let rule = it.rule_id.as_deref().unwrap_or_default();
            one_line(&format!(
                "{}: {rule}: {}",
                it.location(),
                clip(&it.description, 160)
            ))
        };
        let lines = self.findings.iter().take(MAX_TOLD).map(line);
        String::from_iter(lines.map(|line| quoted(&line) + "\n"))
            .trim_end()
            .to_owned()
    }

    /// The commands that ran, for explore and verify.
    pub(crate) fn for_prompt(&self) -> String {
        let ran = self
            .results
            .iter()
            .filter(|result| !matches!(result.result, CheckStatus::Refused | CheckStatus::NotRun));
        let entry = |result: &CheckResult| {
            let room = if result.result == CheckStatus::Pass {
                600
            } else {
                usize::MAX
            };
            format!(
                "$ {}   ({})\n{}",
                result.command,
                result.describe(),
                quoted(&clip(&result.output, room))
            )
        };
        ran.map(entry).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_come_from_fenced_blocks_under_their_headings() {
        let items = parse(
            "# One\r\nnot this\r\n```bash\r\n# nor this\r\n\r\n$ wc -l a\r\n```\r\n## Two ##\r  ~~~\r  grep x \\\r\n    b\n  ~~~\n",
        );
        let pairs: Vec<_> = items
            .iter()
            .map(|item| (item.check.as_str(), item.command.as_str()))
            .collect();
        assert_eq!(pairs, [("One", "wc -l a"), ("Two", "grep x b")]);
    }
}
