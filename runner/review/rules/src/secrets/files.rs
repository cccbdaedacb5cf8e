//! Files whose name or kind says what their values are.

use std::ops::Range;

use super::formats::Kind;
use super::{Secret, binding, literal};

const PASSWORD_FILES: &str = "vaultpass vaultpassword vaultpasswd vaultpassfile vaultpasswordfile \
    vaultpw vaultkey becomepass becomepassword";
/// A file of these types fetches, sets or describes a password, and is not one.
const OTHER_TYPES: &str = "py sh bash rb pl ps1 go rs js ts yml yaml json j2 md rst adoc html \
    gpg asc age enc example sample dist template";
/// In these languages, a word with no quotes is never a literal.
const PROGRAM_TYPES: &str = "py go rs js mjs cjs jsx ts tsx vue java kt scala cs c h cc cpp hpp \
    rb php swift dart lua ex exs";

fn has_type(path: &str, types: &str) -> bool {
    let extension = path.rsplit_once('.').unwrap_or_default().1;
    types.split(' ').any(|known| known == extension)
}

pub fn is_program(path: &str) -> bool {
    has_type(path, PROGRAM_TYPES)
}

/// Whether the file holds nothing but a password, as `.vault_pass.txt` does.
fn is_password_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let words: Vec<_> = name.split(['.', '_', '-']).take(8).collect();
    let is_known = |run: &[&str]| {
        let joined = run.concat();
        (PASSWORD_FILES.split(' ')).any(|known| known.eq_ignore_ascii_case(&joined))
    };
    (1..=2).any(|length| words.windows(length).any(is_known)) && !has_type(path, OTHER_TYPES)
}

/// Whether it is ansible-runner's map from prompts to their answers.
fn is_answers_file(path: &str) -> bool {
    path == "env/passwords" || path.ends_with("/env/passwords")
}

pub fn holds_passwords(path: &str) -> bool {
    is_password_file(path) || is_answers_file(path)
}

/// Each line with the offset at which it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some((start, line.trim_end()))
    })
}

/// The passwords that only the file's path gives away.
pub fn find(path: &str, text: &str) -> Vec<Secret> {
    // Ansible runs a password file that is a script, and decrypts one that is in a vault.
    if !holds_passwords(path) || text.starts_with("#!") || text.starts_with("$ANSIBLE_VAULT") {
        return Vec::new();
    }
    let filled = || lines(text).filter(|(_, line)| !line.is_empty());
    let spans: Vec<Range<usize>> = if is_answers_file(path) {
        filled().flat_map(|(at, line)| answers(at, line)).collect()
    } else {
        // A script needs no `#!`, so a file of several lines is left for the reviewer to read.
        let mut uncommented = filled().filter(|(_, line)| !line.starts_with("# "));
        let only = uncommented.next().filter(|_| uncommented.next().is_none());
        Vec::from_iter(only.map(|(at, line)| at..at + line.len()))
    };
    let plain = spans.into_iter();
    let plain = plain.filter(|span| literal::is_plain(&text[span.clone()]));
    (plain.map(|span| Secret::in_context(Kind::PasswordFile, span))).collect()
}

/// The values on one line of a YAML or JSON map, which starts at `offset`.
fn answers(offset: usize, line: &str) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    let mut rest = line;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '{', ',']);
        let key_end = binding::quoted(rest).map(|key| key.end + 1);
        let after_key = key_end.or_else(|| rest.find(": ")).map(|end| &rest[end..]);
        let value = after_key.and_then(|after| after.trim_start().strip_prefix(':'));
        let Some(value) = value
            .filter(|_| !rest.starts_with('#'))
            .map(str::trim_start)
        else {
            return values;
        };
        let start = offset + line.len() - value.len();
        let Some(inside) = binding::quoted(value) else {
            let bare = value.split(" #").next().unwrap_or_default().trim_end();
            values.push(start..start + bare.len());
            return values;
        };
        values.push(start + inside.start..start + inside.end);
        rest = &value[inside.end + 1..];
    }
}

/// The lines under a SealedSecret's `encryptedData`, in order. Only the cluster can read them.
pub fn sealed_lines(text: &str) -> Vec<Range<usize>> {
    if !text.contains("encryptedData") {
        return Vec::new();
    }
    let (mut sealed, mut block_indent) = (Vec::new(), None);
    for (start, line) in lines(text).filter(|(_, line)| !line.is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if block_indent.is_some_and(|outer| indent > outer) {
            sealed.push(start..start + line.len());
        } else {
            let key = line.trim_start().trim_start_matches('"');
            block_indent = key.starts_with("encryptedData").then_some(indent);
        }
    }
    sealed
}
