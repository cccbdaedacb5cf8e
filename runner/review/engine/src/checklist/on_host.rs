//! The checklist without a sandbox: a few programs that only read, with no shell, in a throwaway
//! checkout that has no links, and with no credentials in their environment.

use std::process::Stdio;
use std::time::Duration;

use playrunner_git::{ObjectId, Scratch, Tree};
use playrunner_sandbox::Ending;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::lazy_sandbox::Failure;
use crate::{Kind, Target};

const TIMEOUT: Duration = Duration::from_secs(10);
/// More than is kept, so that a secret is whole when it is masked.
const READ_BYTES: u64 = 64 << 10;
const PROGRAMS: [&str; 6] = ["grep", "test", "wc", "head", "tail", "diff"];
const GIT_COMMANDS: [&str; 8] = [
    "show",
    "diff",
    "log",
    "status",
    "grep",
    "rev-parse",
    "symbolic-ref",
    "ls-files",
];
/// These run a program, write a file, or read files that an argument does not name.
const LONG_OPTIONS: [&str; 11] = [
    "--ext-diff",
    "--textconv",
    "--output",
    "--open-files-in-pager",
    "--files0-from",
    "--exec",
    "--force",
    "--show-signature",
    "--paginate",
    "--exclude-per-directory",
    "--help",
];
const OPERATORS: [&str; 9] = ["|", "||", "&&", "&", ";", ">", ">>", "<", "2>&1"];

pub(super) struct Host {
    tree: Tree,
    head: Option<ObjectId>,
    checkout: Option<Scratch>,
}

impl Host {
    pub fn new(target: &Target) -> Self {
        let commit = if target.kind == Kind::Staged {
            &target.base
        } else {
            &target.head
        };
        Self::of(&target.head, commit)
    }

    pub fn of_base(target: &Target) -> Self {
        Self::of(&target.base, &target.base)
    }

    fn of(tree: &Tree, commit: &Tree) -> Self {
        let unborn = commit.id() == commit.repository().empty_tree().id();
        Self {
            tree: tree.clone(),
            head: (!unborn).then(|| commit.id().clone()),
            checkout: None,
        }
    }

    pub async fn run(&mut self, command: &str) -> Result<(Ending, String), Failure> {
        let words =
            allowed(command).map_err(|why| Failure::Refused(format!("{why} without a sandbox")))?;
        let checkout = match &self.checkout {
            Some(checkout) => checkout,
            None => {
                let (tree, head) = (self.tree.clone(), self.head.clone());
                let made = crate::blocking(move || tree.scratch(head.as_ref())).await;
                self.checkout.insert(made.map_err(|error| {
                    Failure::Unusable(format!("cannot check the tree out: {error}"))
                })?)
            }
        };
        let mut process = tokio::process::Command::from(checkout.command(&words[0]));
        process
            .args(&words[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = process
            .spawn()
            .map_err(|error| Failure::Refused(format!("cannot run {}: {error}", words[0])))?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let finished = tokio::time::timeout(TIMEOUT, async {
            tokio::join!(child.wait(), drain(stdout), drain(stderr))
        })
        .await;
        Ok(match finished {
            Ok((status, stdout, stderr)) => (
                Ending::Exited(status.ok().and_then(|status| status.code()).unwrap_or(1)),
                stdout + &stderr,
            ),
            Err(_) => (Ending::TimedOut, String::new()),
        })
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut kept = Vec::new();
    if let Some(mut pipe) = pipe {
        // A broken pipe only shortens the output; the exit code still tells the result.
        let _ = (&mut pipe).take(READ_BYTES).read_to_end(&mut kept).await;
        let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    }
    playrunner_text::lossless::from_file(&kept).into_owned()
}

/// The command's words, or what about it is not allowed.
fn allowed(command: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(command).ok_or("unbalanced quotes cannot be read")?;
    let borrowed: Vec<&str> = words.iter().map(String::as_str).collect();
    let arguments = match borrowed.as_slice() {
        [program, arguments @ ..] if PROGRAMS.contains(program) => arguments,
        ["git", subcommand, arguments @ ..] if GIT_COMMANDS.contains(subcommand) => arguments,
        // A later option could undo `-n`.
        ["bash", "-n", files @ ..] if files.iter().all(|file| !file.starts_with(['-', '+'])) => {
            files
        }
        ["git" | "bash", second, ..] => {
            return Err(format!("`{} {second}` is not allowed", words[0]));
        }
        _ => {
            return Err(format!(
                "`{}` is not allowed",
                borrowed.first().unwrap_or(&"")
            ));
        }
    };
    let is_git = words[0] == "git";
    for argument in arguments {
        let (option, value) = argument.split_once('=').unwrap_or((argument, ""));
        let is_short = option.starts_with('-') && !option.starts_with("--");
        // Programs accept any unambiguous start of a long option.
        let abbreviates = |long: &&str| {
            option.len() > 2
                && long.starts_with(option)
                && !matches!(option, "--text" | "--exclude")
        };
        let attached = if is_short {
            option
                .trim_start_matches(|letter: char| letter == '-' || letter.is_ascii_alphanumeric())
        } else {
            ""
        };
        let leaves =
            |path: &&str| path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..");
        if OPERATORS.contains(argument) || argument.starts_with("2>") {
            return Err(format!("`{argument}` needs a shell, which is not allowed"));
        } else if [*argument, value, attached].iter().any(leaves) {
            return Err(format!(
                "`{argument}` is outside the repository, which is not allowed"
            ));
        } else if LONG_OPTIONS.iter().any(abbreviates)
            || (is_git && is_short && option.contains('O'))
            || argument.contains("%G")
            || *argument == "-exec"
        {
            return Err(format!("`{argument}` is not allowed"));
        }
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_read_the_checkout_are_allowed() {
        for command in [
            "grep -rc 'a|b' src",
            "test -f a",
            "bash -n a.sh",
            "git log -1 --format=%s",
            "git diff HEAD~1..HEAD",
            "grep --exclude=x -r y .",
        ] {
            assert!(allowed(command).is_ok(), "{command}");
        }
        let refused = [
            "make test",
            "bash a.sh",
            "bash -n +n a.sh",
            "bash -n -c x",
            "git -c a=b log",
            "git push",
            "git grep -nOsh x",
            "git grep --open=sh x",
            "git diff --ext-diff",
            "git log --output=x",
            "head /etc/passwd",
            "head ~/x",
            "head a/../../x",
            "grep -f/etc/passwd a",
            "grep --file=../x a",
            "wc --files0-from=list",
            "grep a b | wc",
            "grep 'a",
            "",
        ];
        for command in refused {
            assert!(allowed(command).is_err(), "{command}");
        }
    }
}
