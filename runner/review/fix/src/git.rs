//! Trees, patches and commits, made by git's plumbing. Every call blocks.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use playrunner_git::{Error, Git, Logged, Mode, ObjectId, Result, Tree};

const AUTHOR: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "playrunner"),
    ("GIT_AUTHOR_EMAIL", "playrunner@localhost"),
    ("GIT_COMMITTER_NAME", "playrunner"),
    ("GIT_COMMITTER_EMAIL", "playrunner@localhost"),
];

/// `tree` with these files written, or removed for `None`. Its repository must be an overlay.
pub fn with_files(tree: &Tree, files: &BTreeMap<&str, Option<Vec<u8>>>) -> Result<Tree> {
    let repository = tree.repository();
    let git = |arguments: &[&str], input: &[u8]| run(repository.command(), arguments, input);
    let mut index = String::new();
    for (path, content) in files {
        let store = ["hash-object", "-w", "--no-filters", "--stdin"];
        let blob = id(git(&store, content.as_deref().unwrap_or_default())?)?;
        let mode = match tree.entry(path)? {
            _ if content.is_none() => "0",
            Some(entry) if entry.mode == Mode::Executable => "100755",
            _ => "100644",
        };
        index += &format!("{mode} {blob}\t{path}\0");
    }
    git(&["read-tree", tree.id().as_str()], b"")?;
    git(&["update-index", "-z", "--index-info"], index.as_bytes())?;
    Ok(repository.tree(&id(git(&["write-tree", "--missing-ok"], b"")?)?))
}

/// A patch that `git apply` takes.
pub(crate) fn diff(old: &Tree, new: &Tree) -> Result<Vec<u8>> {
    let options = [
        "diff-tree",
        "-p",
        "--binary",
        "--no-ext-diff",
        "--no-textconv",
    ];
    let trees = [old.id().as_str(), new.id().as_str()];
    new.repository().run(&[&options[..], &trees].concat())
}

/// A commit of `tree` that no ref points to.
pub fn commit(tree: &Tree, parent: &ObjectId, message: &str) -> Result<ObjectId> {
    let mut command = tree.repository().command();
    command.envs(AUTHOR);
    let arguments = [
        "commit-tree",
        "--no-gpg-sign",
        "-p",
        parent.as_str(),
        tree.id().as_str(),
    ];
    id(run(command, &arguments, message.as_bytes())?)
}

/// Changes the files of a checkout: all of them or, if any does not apply, none.
pub fn apply(git: &Git, work_tree: &Path, patch: &Path) -> Result<()> {
    let mut command = git.command();
    command.current_dir(work_tree);
    let patch = fs_err::read(patch)?;
    run(command, &["apply", "--whitespace=nowarn"], &patch).map(drop)
}

fn run(mut command: Command, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    // A split index would put its shared part into the repository itself.
    command
        .args(["-c", "core.splitIndex=false"])
        .args(arguments);
    let output = command.stdin(stdin).logged_output().map_err(Error::NoGit)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(Error::Failed {
        command: arguments[0].to_owned(),
        message: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
    })
}

fn id(output: Vec<u8>) -> Result<ObjectId> {
    let text = String::from_utf8_lossy(&output);
    ObjectId::parse(text.trim())
        .ok_or_else(|| std::io::Error::other(format!("git gave no object id: {text}")).into())
}
