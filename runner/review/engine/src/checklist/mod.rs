//! The repository's checklist: commands from a trusted file, run on the changed tree.
//! Their results inform the reader and the model, and never a score.

mod on_host;

use std::time::Duration;

use playrunner_sandbox::{Command, Ending};
use playrunner_text::lossless::has_raw_bytes;
use serde::{Deserialize, Serialize};

use crate::lazy_sandbox::{Failure, LazySandbox};
use crate::{Sources, Target};
use playrunner_text::{clip, clip_bytes, quoted};

/// The first of these that exists is the checklist.
pub const FILES: [&str; 2] = ["CHECKLIST.md", "review-checklist.md"];
const MAX_COMMANDS: usize = 30;
const MAX_OUTPUT_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// The heading above it.
    pub check: String,
    pub command: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checklist {
    pub triggered: bool,
    pub sandboxed: bool,
    pub results: Vec<CheckResult>,
    /// Why some commands could not be run at all.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    pub check: String,
    pub command: String,
    pub output: String,
    pub result: CheckStatus,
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

/// Runs the commands in order: through a shell in the sandbox, or else only the allow-listed ones.
pub async fn run(
    items: &[Item],
    target: &Target,
    sandbox: Option<&LazySandbox>,
    timeout: Duration,
    sources: &Sources,
) -> Checklist {
    let mut checklist = Checklist {
        triggered: !items.is_empty(),
        sandboxed: sandbox.is_some(),
        ..Checklist::default()
    };
    let mut host = on_host::Host::new(target);
    for (index, Item { check, command }) in items.iter().enumerate() {
        let attempt = match sandbox {
            _ if index >= MAX_COMMANDS => Err(Failure::Refused(format!(
                "only the first {MAX_COMMANDS} commands are run"
            ))),
            _ if has_raw_bytes(command) => Err(Failure::Refused(
                "it is not valid UTF-8. Save the checklist as UTF-8".to_owned(),
            )),
            _ if checklist.error.is_some() => Ok((CheckStatus::NotRun, String::new())),
            Some(sandbox) => {
                let output = sandbox
                    .run(
                        &Command::new(command)
                            .timeout(timeout)
                            .output_limit(MAX_OUTPUT_BYTES / 2),
                    )
                    .await;
                output.map(|output| (status(output.ending), output.text()))
            }
            None => host
                .run(command)
                .await
                .map(|(ending, output)| (status(ending), output)),
        };
        let (result, output) = attempt.unwrap_or_else(|failure| match failure {
            Failure::Refused(why) => (CheckStatus::Refused, why),
            Failure::Unusable(cause) => {
                checklist.error = Some(sources.clean(&cause));
                (CheckStatus::NotRun, String::new())
            }
        });
        let output = clip_bytes(sources.clean(&output).trim_end(), MAX_OUTPUT_BYTES + 200);
        checklist.results.push(CheckResult {
            check: sources.clean(check),
            command: sources.clean(command),
            output,
            result,
        });
    }
    checklist
}

fn status(ending: Ending) -> CheckStatus {
    match ending {
        Ending::Exited(0) => CheckStatus::Pass,
        Ending::Exited(_) => CheckStatus::Fail,
        Ending::TimedOut => CheckStatus::Timeout,
    }
}

impl Checklist {
    /// The commands that failed or timed out.
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.results
            .iter()
            .filter(|result| result.result.is_failure())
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
                result.result.describe(),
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
