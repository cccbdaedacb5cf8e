//! Tells a credential from a placeholder, a name or a published sample.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// Long enough never to turn up in a random token.
const PLACEHOLDER_WORDS: &str = "example placeholder redacted changeme change_me change-me \
    replace xxxxxx your_ your- _here -here notreal dummy_ dummy-";
/// The keys of Azure's storage and Cosmos DB emulators, which Microsoft publishes.
const PUBLISHED: [&str; 2] = ["Eby8vdM02xNOcqFlqUwJ", "C2y6yDjf5/R+ob0N8A7C"];
const MADE_UP_WORDS: &str = "dummy sample fake test mock invalid foobar deadbeef insecure";
/// Tokens that grant nothing.
pub const HARMLESS_NAMES: &str = "public publishable page next continuation sync csrf xsrf hash";

pub fn mentions(text: &str, words: &str) -> bool {
    let text = text.to_ascii_lowercase();
    words.split(' ').any(|word| text.contains(word))
}

/// Whether it could not be a credential wherever it stood.
pub fn is_placeholder(value: &str) -> bool {
    has_placeholder(value)
        || is_phrase(value)
        || PUBLISHED.iter().any(|start| value.starts_with(start))
}

/// Whether it asks to be filled in.
pub fn has_placeholder(value: &str) -> bool {
    let tail = &value[value.floor_char_boundary(value.len().saturating_sub(16))..];
    mentions(value, PLACEHOLDER_WORDS) || is_filler(tail)
}

/// Whether it is words joined into a name, which happens to start as a token does.
fn is_phrase(value: &str) -> bool {
    value.matches(['_', '-', '.']).count() >= 3
        && !value.contains(|c: char| c.is_ascii_digit())
        && !is_random(value)
}

/// Whether it is a few characters, repeated.
pub fn is_filler(value: &str) -> bool {
    let seen = value.bytes().fold(0u128, |set, b| set | 1 << (b & 127));
    seen.count_ones() <= 3
}

/// Whether a person seems to have typed it as a sample: `fake…`, `123456…`, `aaaaaa…`.
pub fn is_made_up(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let steps_by = |step: u8| {
        let mut stretches = lower.as_bytes().windows(6);
        stretches.any(|six| six.windows(2).all(|two| two[1] == two[0] + step))
    };
    mentions(value, MADE_UP_WORDS) || steps_by(0) || steps_by(1)
}

/// Whether it reads as generated. Names are made of words; random text keeps switching between
/// digits, capitals and small letters.
pub fn is_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let characters = bytes.iter().filter(|b| b.is_ascii_alphanumeric()).count();
    let switches = bytes.windows(2).filter(|pair| {
        let (a, b) = (pair[0], pair[1]);
        a.is_ascii_alphanumeric()
            && b.is_ascii_alphanumeric()
            && (a.is_ascii_digit() != b.is_ascii_digit()
                || a.is_ascii_lowercase() && b.is_ascii_uppercase())
    });
    let spacing = if value.contains(|c: char| c.is_ascii_digit()) {
        5
    } else {
        4
    };
    characters >= 12 && switches.count() * spacing >= characters
}

/// Whether it is what a password policy makes people choose.
fn is_password(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.bytes().any(|byte| class(&byte));
    has(u8::is_ascii_digit)
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_uppercase)
        && has(|byte| b"!@#^*$".contains(byte))
}

/// A variable, a path, an option, a YAML anchor or tag, a hash, or a contract's address.
fn is_reference(value: &str) -> bool {
    value.starts_with(['$', '%', '@', '*', '&', '!', '=', '~'])
        || ["./", "../", "--", "0x"]
            .iter()
            .any(|s| value.starts_with(s))
}

/// Whether `value` is a literal secret, given the assignment `before` it and the text `after`.
pub fn is_assigned_secret(before: &str, value: &str, after: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let recent = &before[before.ceil_char_boundary(before.len().saturating_sub(80))..];
    let name = recent.trim_end_matches(|c| !is_name(c));
    let name = name.rsplit(|c| !is_name(c)).next().unwrap_or_default();
    let quote = before.chars().next_back().filter(|c| "\"'`".contains(*c));
    let is_whole = match quote {
        Some(quote) => after.strip_prefix('\\').unwrap_or(after).starts_with(quote),
        // Without quotes, `a.b` is an expression.
        None => {
            !value.contains('.')
                && after
                    .chars()
                    .next()
                    .is_none_or(|c| " \t\r\n\"'\\;".contains(c))
        }
    };
    let is_chosen_password = mentions(name, "pass pwd") && is_password(value);
    is_whole
        && !is_reference(value)
        && !mentions(name, HARMLESS_NAMES)
        && (is_random(value) || is_chosen_password)
}

/// `after` starts at the `@` before the host.
pub fn is_url_password(value: &str, after: &str) -> bool {
    let is_host = |c: char| c.is_ascii_alphanumeric() || "@.-".contains(c);
    let host = after.split(|c| !is_host(c)).next().unwrap_or_default();
    let is_mixed = value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_uppercase())
        && value.contains(|c: char| c.is_ascii_lowercase());
    !is_reference(value)
        && !mentions(host, "localhost 127.0.0.1")
        && (is_random(value) || is_mixed && !mentions(host, "example"))
}

pub fn is_in_signed_url(before: &str) -> bool {
    before.ends_with("Credential=") || before.ends_with("AWSAccessKeyId=")
}

/// The sample that introduces the format everywhere, or a key for anonymous clients.
pub fn is_public_web_token(token: &str) -> bool {
    let claims = token.split('.').nth(1).unwrap_or_default();
    let claims = URL_SAFE_NO_PAD.decode(claims).unwrap_or_default();
    mentions(
        &String::from_utf8_lossy(&claims),
        r#""1234567890" "role":"anon""#,
    )
}
