//! The scripts that run inside every kind of sandbox. They need only a POSIX shell and basic tools.

use crate::Command;

/// Holds the tree and the home directory. It is what a snapshot keeps.
pub const WORK: &str = "/tmp/work";
/// Where commands run.
pub const TREE: &str = "/tmp/work/tree";
/// A file that is older than everything that commands write.
pub const UNPACKED: &str = "/tmp/work/unpacked";

/// What an archive holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Tree,
    Snapshot,
}

impl Content {
    pub fn unpacking(self) -> &'static str {
        match self {
            Self::Tree => "unpacking the tree in the sandbox",
            Self::Snapshot => "unpacking the environment in the sandbox",
        }
    }

    /// Prepares the working directories, and runs `extract` where this belongs.
    pub fn unpack(self, extract: &str) -> Vec<String> {
        let restore = r#"mkdir -p /tmp/work/tree && cd /tmp/work && eval "$1""#;
        match self {
            Self::Tree => script(include_str!("unpack.sh"), &[extract]),
            Self::Snapshot => script(restore, &[extract]),
        }
    }
}

/// `sh -c SCRIPT`, with `arguments` as `$1` and on. They are never parsed as shell.
pub fn script(text: &str, arguments: &[&str]) -> Vec<String> {
    let code: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let words = ["sh", "-c", &code.join("\n"), "sh"];
    words.iter().chain(arguments).map(|&w| w.into()).collect()
}

/// Runs `command` under a timeout that is enforced inside the sandbox.
pub fn run(command: &Command, variables: &[String]) -> Vec<String> {
    // To `timeout`, zero means no limit.
    let seconds = format!("{:.3}", command.timeout.as_secs_f64().max(0.001));
    let input = if command.stdin.is_empty() { "" } else { "yes" };
    let mut argv = script(include_str!("run.sh"), &[&seconds, input, &command.script]);
    argv.extend_from_slice(variables);
    argv
}
