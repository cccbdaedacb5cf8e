//! Judges a value that may hold any character: is it a literal, and does it look like a secret?

use super::value::{has_placeholder, is_placeholder, is_random, mentions};

/// Templates, substitutions and commands. Masking one would hide code from the reviewer.
const SUBSTITUTIONS: &str = "{{ {% ${ $( #{ <% %( %{";
/// Hashes, ciphertext, paths, and references to a secret store.
const INDIRECT_STARTS: &str = "ENC[ ENC( {cipher} {SHA {SSHA {CRYPT {PBKDF {bcrypt} sha256: \
    sha512: pbkdf2 SCRAM-SHA arn: vault: env: file: $env: ./ ../ ~/ /etc/ /run/ /var/ /home/ \
    /path/ /tmp/ -- 0x";
/// Switches, and the stock values that every manual uses.
const STOCK_VALUES: &str = "true false none null omit password passwd pass secret vagrant \
    string bytes required optional undefined todo";

/// Whether it stands for itself, and not for a value that is kept elsewhere.
pub fn is_plain(value: &str) -> bool {
    let is_wrapped = |(open, close)| value.starts_with(open) && value.ends_with(close);
    let wrappers = [('<', '>'), ('{', '}'), ('%', '%'), ('@', '@'), ('_', '_')];
    value.chars().filter(|c| c.is_alphanumeric()).count() >= 4
        && !has_placeholder(value)
        && !SUBSTITUTIONS.split(' ').any(|mark| value.contains(mark))
        && !INDIRECT_STARTS.split(' ').any(|s| value.starts_with(s))
        && !STOCK_VALUES
            .split(' ')
            .any(|s| s.eq_ignore_ascii_case(value))
        && !value.contains("://")
        && !value.contains(char::is_control)
        && value.matches('`').count() < 2
        && !wrappers.into_iter().any(is_wrapped)
        && !is_variable_or_hash(value)
        && !is_between_strings(value)
}

/// In `"token=" + read() + "&"`, what seems to be in quotes is the code between two strings.
fn is_between_strings(value: &str) -> bool {
    let (joiners, code) = (['+', '.', ',', '~', '&'], value.trim());
    code.starts_with(joiners) && code.ends_with(joiners) || value.starts_with([' ', ')', ','])
}

/// `$NAME`, `$dir/file` or `$6$salt$hash`.
fn is_variable_or_hash(value: &str) -> bool {
    value.strip_prefix('$').is_some_and(|rest| {
        let after = rest.trim_start_matches(is_identifier);
        after.is_empty() || after.starts_with(['$', '/', '.', ';', '[', '-', ':'])
    })
}

fn is_identifier(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether text with no quotes is an expression, a variable, or a YAML tag or alias.
pub fn is_code(value: &str) -> bool {
    let is_name = value
        .chars()
        .all(|c| c.is_ascii_alphabetic() || "_.".contains(c));
    value.starts_with(['!', '*', '&', '=', '[', '{', '(', '|', '>', '#', '"', '\''])
        || value.ends_with([',', '(', '[', '{', ':'])
        || value.contains('(') && value.contains(')')
        || value.contains('[') && value.ends_with([']', ';'])
        || value.contains(' ') && value.contains(|c| ";|&=<>/[(".contains(c))
        || is_name && mentions(value, "pass pwd secret")
}

/// Whether text with no quotes can only be data, under a name that code uses too.
pub fn is_bare_value(value: &str) -> bool {
    let is_long_noise = |part: &str| part.len() >= 20 && is_random(part);
    let mut words = value.split(|c| !is_identifier(c));
    let is_path = value.contains(['.', '(', '[']) || value.contains("::") || value.contains("->");
    let is_camel_case = value.starts_with(|c: char| c.is_ascii_lowercase())
        && value.chars().all(is_identifier)
        && value.len() < 16;
    !is_code(value)
        && !value.starts_with(['$', '%', '@', '~'])
        && (words.any(is_long_noise)
            || !is_path && !is_camel_case && !mentions(value, "token secret key passw"))
}

/// One word, mostly of ASCII, that is not a pattern or a format string.
fn is_candidate(value: &str) -> bool {
    value.len() >= 8
        && !value.contains(char::is_whitespace)
        && value.chars().filter(|c| !c.is_ascii()).count() * 4 <= value.chars().count()
        && is_plain(value)
        && !is_placeholder(value)
        && !(value.contains('[') && mentions(value, "a-z 0-9 a-f"))
}

pub fn is_generated(value: &str) -> bool {
    is_random(value) && is_candidate(value)
}

/// Whether it mixes digits, capitals and small letters, as password policies demand.
pub fn is_chosen(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    has(u8::is_ascii_digit)
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_uppercase)
        && is_candidate(value)
}

/// The same, for text that could also be the name of a variable that holds a password.
pub fn is_chosen_word(value: &str) -> bool {
    value.chars().all(is_identifier) && is_chosen(value) && !mentions(value, "pass pwd secret")
}
