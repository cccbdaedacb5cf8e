//! Restores the checks that a patch edits to their original text.
//!
//! Paths do not identify every test: the checklist may run assertions in any file, or compare with
//! any data. So checks are recognised by their text, and by whether the repair needs the edit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use playrunner_files::role::Role;
use playrunner_git::{LineKind, Result, Tree, hunks};

use crate::edit::MAX_FILE_BYTES;
use crate::git;
use crate::protected::{paths_in, task_files, words_of};

/// Words by which a script with no assertions reports failure.
const EXITS: &str = "exit systemexit abort die fail fatal fatalf";
/// Languages whose files call one another, so that a repair to one can need an edit to the next.
const SOURCE_TYPES: &str =
    "py go rs js jsx mjs cjs ts tsx java kt scala cs c h cc cpp hpp rb php swift";

/// Files by path. `None` is one that does not exist.
pub type Files = BTreeMap<String, Option<Vec<u8>>>;

#[derive(Default)]
pub struct Judges {
    /// How many files the patch edits, checks or not.
    pub edited: usize,
    /// The edited files that may be checks, as they were.
    pub whole: Files,
    /// The edited files that hold assertions, patched but with the original assertions restored.
    pub assertions: Files,
}

impl Judges {
    pub fn edited(unpatched: &Tree, patched: &Tree, commands: &[String]) -> Result<Self> {
        let scripts = scripts(unpatched, commands)?;
        let mut judges = Self::default();
        let changes = patched.changes_from(unpatched)?;
        let sides = changes.iter().flat_map(|it| [it.before(), it.after()]);
        let paths: BTreeSet<&str> = sides.flatten().map(|entry| entry.path.as_str()).collect();
        judges.edited = paths.len();
        for path in paths {
            let (old, new) = (read(unpatched, path)?, read(patched, path)?);
            if let (Some(old), Some(new)) = (&old, &new) {
                let restored = with_old_assertions(path, old, new);
                if restored != *new {
                    judges.assertions.insert(path.to_owned(), Some(restored));
                }
            }
            let text = String::from_utf8_lossy(old.as_ref().or(new.as_ref()).map_or(&[], |it| it));
            if is_run(path, commands, &scripts) || !is_plain_source(path, &text) {
                judges.whole.insert(path.to_owned(), old);
            }
        }
        Ok(judges)
    }
}

pub fn put_back(tree: &Tree, files: &Files) -> Result<Tree> {
    let files = files.iter().map(|(path, it)| (path.as_str(), it.clone()));
    git::with_files(tree, &files.collect())
}

fn read(tree: &Tree, path: &str) -> Result<Option<Vec<u8>>> {
    Ok(tree.read(path, MAX_FILE_BYTES)?.map(|blob| blob.bytes))
}

/// The texts of the files that the commands run through.
fn scripts(tree: &Tree, commands: &[String]) -> Result<Vec<String>> {
    let commands = || commands.iter().map(String::as_str);
    let task_files = task_files(commands());
    let paths = tree.entries()?.iter().map(|entry| entry.path.as_str());
    let at_root = paths.filter(|path| task_files.contains(path.to_lowercase().as_str()));
    let mut texts = Vec::new();
    for path in commands().flat_map(paths_in).chain(at_root) {
        texts.extend(read(tree, path)?.map(|it| String::from_utf8_lossy(&it).into_owned()));
    }
    Ok(texts)
}

/// Whether a command or its script names the file, or a command names it as a module.
fn is_run(path: &str, commands: &[String], scripts: &[String]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let module = path.strip_suffix(".py").map(|it| it.replace('/', "."));
    let mut arguments = commands.iter().flat_map(|command| paths_in(command));
    commands.iter().chain(scripts).any(|it| it.contains(name))
        || arguments.any(|argument| Some(argument) == module.as_deref())
}

/// Whether a file is code that gives no verdict of its own.
fn is_plain_source(path: &str, text: &str) -> bool {
    let listed = |list: &str, word: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    listed(SOURCE_TYPES, path.rsplit('.').next().unwrap_or_default())
        && !words_of(text).any(|word| listed(EXITS, word))
        && assertions(path, text).is_empty()
}

/// The lines, from 0, of each assertion, doctest and inline test module.
fn assertions(path: &str, text: &str) -> Vec<Range<usize>> {
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let line_of = |offset: usize| text[..offset].matches('\n').count();
    let insets = Role::insets(path, text).into_iter();
    let mut spans: Vec<_> = insets
        .filter(|(_, role)| *role == Role::Test)
        .map(|(bytes, _)| line_of(bytes.start)..line_of(bytes.end) + 2)
        .collect();
    let mut start = 0;
    while let Some(line) = lines.get(start) {
        let rest = lines[start..].iter();
        let length = if line.starts_with(">>>") {
            let ends = |line: &str| line.is_empty() || line == "\"\"\"" || line == "'''";
            rest.take_while(|line| !ends(line)).count()
        } else if asserts(line) {
            let mut depth = 0;
            let is_open = |line: &&&str| {
                depth += line.matches(['(', '[', '{']).count() as isize;
                depth -= line.matches([')', ']', '}']).count() as isize;
                depth > 0 || line.ends_with('\\')
            };
            1 + rest.take_while(is_open).count()
        } else {
            start += 1;
            continue;
        };
        spans.push(start..start + length);
        start += length;
    }
    spans
}

/// Whether an assertion starts on this line. Only at the start of one is `expect` a check.
fn asserts(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let is_comment = line.starts_with('#') || line.starts_with("// ");
    !is_comment && words_of(&line).any(|word| word.starts_with("assert"))
        || line.trim_start_matches("await ").starts_with("expect(")
}

/// `new`, less the hunks that touch an assertion of `old`. Lines are copied as bytes.
fn with_old_assertions(path: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    let [old_text, new_text] = [old, new].map(String::from_utf8_lossy);
    let [old, new] = [old, new].map(|it| Vec::from_iter(it.split_inclusive(|byte| *byte == b'\n')));
    let spans = assertions(path, &old_text);
    let (mut lines, mut copied) = (Vec::new(), 0);
    for hunk in hunks(&old_text, &new_text, 0) {
        let count = |kind| hunk.lines.iter().filter(|line| line.kind == kind).count();
        let Some(first) = hunk.lines.first() else {
            continue;
        };
        let removed = first.old - 1..first.old - 1 + count(LineKind::Removed);
        if (spans.iter()).any(|span| span.start < removed.end && removed.start < span.end) {
            lines.extend_from_slice(&new[copied..first.new - 1]);
            lines.extend_from_slice(&old[removed]);
            copied = first.new - 1 + count(LineKind::Added);
        }
    }
    lines.extend_from_slice(&new[copied..]);
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::with_old_assertions;

    #[test]
    fn only_the_assertions_go_back() {
        for (path, check, weakened) in [
            ("a.py", "assert f() == 2\n", "pass\n"),
            ("a.py", "assert f() == 2", ""),
            (
                "a.py",
                "t.assertEqual(\nf(),\n2,\n)\n",
                "t.assertEqual(\nf(),\n3,\n)\n",
            ),
            ("a.py", "'''\n>>> f()\n2\n'''\n", "'''\n>>> f()\n3\n'''\n"),
            ("a.js", "expect(f()).toBe(2)\r\n", "f()\r\n"),
            (
                "a.rs",
                "#[cfg(test)]\nmod t {\nfn a() {}\n}\n",
                "#[cfg(test)]\nmod t {\n#[ignore]\nfn a() {}\n}\n",
            ),
        ] {
            let file = |body: &[u8], check: &str| [body, b"\n\n", check.as_bytes()].concat();
            let (old, new) = (
                file(b"caf\xe9\nx.expect(1)", check),
                file(b"caf\xe9\ny", weakened),
            );
            assert_eq!(
                with_old_assertions(path, &old, &new),
                file(b"caf\xe9\ny", check),
                "{check}"
            );
        }
    }
}
