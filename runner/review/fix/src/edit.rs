//! A model's edits, applied to a tree in git's object store. No working tree is involved.

use std::collections::BTreeMap;

use memchr::memmem;
use playrunner_git::{Mode, Tree};
use serde::{Deserialize, Serialize};

use crate::{AttemptError, git, reject};

pub const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_EDITS: usize = 100;

/// Replaces `old`, which must occur once. An empty `old` creates the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub path: String,
    #[serde(default)]
    pub old: String,
    #[serde(alias = "content")]
    pub new: String,
}

/// `tree` with the edits made. `allow` vets each path, and returns it as git spells it.
pub fn apply(
    tree: &Tree,
    edits: &[Edit],
    allow: impl Fn(&str) -> Result<&str, AttemptError>,
) -> Result<Tree, AttemptError> {
    if edits.len() > MAX_EDITS {
        return reject(format!("there are more than {MAX_EDITS} edits"));
    }
    let mut files: BTreeMap<&str, Option<Vec<u8>>> = BTreeMap::new();
    for edit in edits {
        let path = allow(&edit.path)?;
        let present = match files.remove(path) {
            Some(edited) => edited,
            None => stored(tree, path)?,
        };
        let content = match present {
            None if edit.old.is_empty() => Some(edit.new.clone().into_bytes()),
            None => return reject(format!("there is no {path}")),
            Some(content) if edit.old.is_empty() && !content.is_empty() => {
                return reject(format!("{path} exists already"));
            }
            Some(content) => match replace(&content, &edit.old, &edit.new) {
                Ok(edited) => Some(edited).filter(|it| !it.is_empty()),
                Err(why) => return reject(format!("the edit to {path} does not apply: {why}")),
            },
        };
        files.insert(path, content);
    }
    // Git would make room for a path by dropping whatever is in its way, protected or not.
    let inside = |inner: &str, outer: &str| {
        (inner.strip_prefix(outer)).is_some_and(|rest| rest.starts_with('/'))
    };
    let others = tree.entries()?.iter().map(|entry| entry.path.as_str());
    for other in others.chain(files.keys().copied()) {
        if let Some(path) = (files.keys()).find(|it| inside(it, other) || inside(other, it)) {
            return reject(format!("{path} cannot be a file, because of {other}"));
        }
    }
    Ok(git::with_files(tree, &files)?)
}

fn stored(tree: &Tree, path: &str) -> Result<Option<Vec<u8>>, AttemptError> {
    let Some(entry) = tree.entry(path)? else {
        return Ok(None);
    };
    if matches!(entry.mode, Mode::Symlink | Mode::Submodule) {
        return reject(format!("{path} is a link or a submodule"));
    }
    let blob = tree.repository().blob(&entry.id, MAX_FILE_BYTES)?;
    if !blob.is_whole() {
        return reject(format!(
            "{path} is larger than {} MiB",
            MAX_FILE_BYTES >> 20
        ));
    }
    Ok(Some(blob.bytes))
}

/// Works on bytes, so that a byte-order mark or another encoding elsewhere in the file survives.
fn replace(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    if content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff") {
        return Err("the file is in UTF-16".into());
    }
    // The model reads every line ending as `\n`.
    let first_end = memchr::memchr(b'\n', content);
    let crlf = first_end.is_some_and(|end| content[..end].ends_with(b"\r"));
    let ending = |text: &str, crlf: bool| match crlf {
        true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => text.to_owned(),
    };
    let converted = (ending(old, crlf), ending(new, crlf));
    // In a file of mixed endings, these lines may not end as the first does.
    let (old, new) = match memmem::find(content, converted.0.as_bytes()) {
        Some(_) => converted,
        None => (ending(old, !crlf), ending(new, !crlf)),
    };
    let start = memmem::find(content, old.as_bytes()).ok_or("its `old` text is not in the file")?;
    if memmem::rfind(content, old.as_bytes()) != Some(start) {
        return Err("its `old` text occurs more than once".into());
    }
    Ok([
        &content[..start],
        new.as_bytes(),
        &content[start + old.len()..],
    ]
    .concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::replace;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn an_edit_changes_its_own_lines_and_nothing_else(
            before in "([a-cé\t ]{0,4}\r?\n){0,4}",
            after in "([a-cé\t ]{0,4}\r?\n){0,4}c?",
            new in "[a-cé\n]{0,8}",
            ending in "\r?\n",
        ) {
            let file = |middle: &str| format!("{before}{}{after}", middle.replace('\n', &ending));
            let edited = replace(file("X\nY").as_bytes(), "X\nY", &new).unwrap();
            prop_assert_eq!(edited, file(&new).into_bytes());
        }
    }

    #[test]
    fn line_endings_and_other_bytes_survive() {
        let edited = replace(b"\xef\xbb\xbf# caf\xe9\r\na\r\nb\r\n", "a\nb", "a\nc\nb").unwrap();
        assert_eq!(edited, b"\xef\xbb\xbf# caf\xe9\r\na\r\nc\r\nb\r\n");
    }

    #[test]
    fn text_must_occur_exactly_once() {
        assert!(replace(b"abc", "x", "").unwrap_err().contains("not in"));
        assert!(replace(b"aaa", "aa", "").unwrap_err().contains("more than"));
        assert!(
            replace(b"\xff\xfea\0", "a", "")
                .unwrap_err()
                .contains("UTF-16")
        );
    }
}
