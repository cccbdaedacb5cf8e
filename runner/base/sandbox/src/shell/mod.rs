//! The scripts that run inside every kind of sandbox. They need only a POSIX shell and basic tools.

use crate::Command;

pub const UNPACKING: &str = "unpacking the tree in the sandbox";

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

/// Prepares the working directories, and fills the tree by running `extract` in it.
pub fn unpack(extract: &str) -> Vec<String> {
    script(include_str!("unpack.sh"), &[extract])
}

/// Runs `command` under a timeout that is enforced inside the sandbox.
pub fn run(command: &Command) -> Vec<String> {
    // To `timeout`, zero means no limit.
    let seconds = format!("{:.3}", command.timeout.as_secs_f64().max(0.001));
    let input = if command.stdin.is_empty() { "" } else { "yes" };
    script(include_str!("run.sh"), &[&seconds, input, &command.script])
}
