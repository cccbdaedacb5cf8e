//! Whether a reproduction that a model offers really shows a defect that the change brought.

use std::collections::HashSet;
use std::time::Duration;

use playrunner_git::Tree;
use playrunner_sandbox::{Command, Ending, Output};
use serde::{Deserialize, Serialize};

use crate::{Difference, Failure, Workshop, blocking, signs, word};

const MAX_FILES: usize = 4;
/// It is shown whole in a comment, and kept in that comment's state.
const MAX_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub command: String,
    #[serde(default)]
    pub files: Vec<TestFile>,
}

/// A new file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestFile {
    pub path: String,
    pub content: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// With what it printed on the head.
    Reproduced(String),
    /// With the reason, as what follows "the reproduction".
    Rejected(String),
}

/// Runs `offer` in clean copies. `file` is where the defect is said to be.
pub async fn attempt(
    workshop: &Workshop,
    difference: &Difference,
    offer: &Offer,
    file: &str,
    timeout: Duration,
) -> Result<Outcome, Failure> {
    let rejected = |why: &str| Ok(Outcome::Rejected(why.to_owned()));
    let (checked, trees) = (offer.clone(), difference.clone());
    if let Some(fault) = blocking(move || checked.fault(&trees)).await {
        return rejected(fault);
    }
    let run = async |tree: &Tree| offer.run(workshop, tree, timeout).await;
    let head = match run(&difference.head).await {
        Err(Failure::Refused(why)) => return rejected(&format!("could not be run: {why}")),
        head => head?,
    };
    if head.succeeded() {
        return rejected("passes on the changed code");
    }
    let edits_locks = !workshop.edited_lock_files(difference).is_empty();
    if signs::did_not_start(&head) || (edits_locks && signs::lacks_dependency(&head)) {
        return rejected("needs something that the sandbox lacks");
    }
    let base = run(&difference.base).await?;
    if !base.succeeded() {
        let (difference, file, head) = (difference.clone(), file.to_owned(), head.clone());
        if !blocking(move || fails_for_want_of_the_code(&head, &base, &file, &difference)).await {
            return rejected("fails on the base too");
        }
    }
    if run(&difference.head).await?.succeeded() {
        return rejected("failed once and then passed");
    }
    let ending = match head.ending {
        Ending::Exited(code) => format!("exit code {code}"),
        Ending::TimedOut => "timed out".to_owned(),
    };
    let transcript = format!("{}\n[{ending}]", head.text());
    Ok(Outcome::Reproduced(transcript.trim_start().to_owned()))
}

impl Offer {
    fn fault(&self, difference: &Difference) -> Option<&'static str> {
        let sizes = self.files.iter().map(|it| it.path.len() + it.content.len());
        let is_odd = |file: &TestFile| {
            let odd_part = |part| matches!(part, "" | "." | ".." | ".git");
            file.path().split('/').any(odd_part) || file.path.contains(char::is_control)
        };
        let exists = |file: &TestFile| !matches!(difference.head.entry(file.path()), Ok(None));
        if self.files.len() > MAX_FILES || sizes.sum::<usize>() + self.command.len() > MAX_BYTES {
            Some("is too long")
        } else if self.files.iter().any(is_odd) {
            Some("has a file outside the repository")
        } else {
            (self.files.iter().any(exists)).then_some("would replace a file of the repository")
        }
    }

    async fn run(
        &self,
        workshop: &Workshop,
        tree: &Tree,
        timeout: Duration,
    ) -> Result<Output, Failure> {
        let copy = workshop.copy(tree).await?;
        for file in &self.files {
            let path = word(&format!("./{}", file.path()));
            let write = Command::new(format!(r#"f={path}; mkdir -p "${{f%/*}}" && cat >"$f""#));
            if !copy
                .run(&write.stdin(file.content.clone()))
                .await?
                .succeeded()
            {
                return Err(Failure::Refused(
                    "one of its files cannot be written".to_owned(),
                ));
            }
        }
        copy.run(
            &Command::new(&self.command)
                .timeout(timeout)
                .output_limit(4 << 10),
        )
        .await
    }
}

impl TestFile {
    pub fn path(&self) -> &str {
        self.path.trim_start_matches("./")
    }
}

/// Whether the base fails only because it lacks the code at fault: its file, or a name that the
/// change brings to that file. The two sides must then fail differently, or `false` would do.
fn fails_for_want_of_the_code(
    head: &Output,
    base: &Output,
    file: &str,
    difference: &Difference,
) -> bool {
    let Some(change) = difference.change(file) else {
        return false;
    };
    let (said_here, said_there) = (head.text(), base.text());
    let gist = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    if head.ending == base.ending && gist(&said_here) == gist(&said_there) {
        return false;
    }
    if change.before().is_none_or(|old| old.path != file) {
        return true;
    }
    let (old, new) = (
        difference.text(change.before()),
        difference.text(change.after()),
    );
    let brought = &names(&new) - &names(&old);
    let mut only_there = signs::missing_names(&said_there).filter(|line| !said_here.contains(line));
    only_there.any(|line| !names(line).is_disjoint(&brought))
}

fn names(text: &str) -> HashSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.len() > 2).collect()
}
