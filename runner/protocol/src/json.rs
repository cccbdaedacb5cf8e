//! JSON as Python writes it, which may hold `NaN`, `Infinity` and unpaired surrogates.

use serde::de::DeserializeOwned;

/// Parses `text`. What JSON has no value for becomes a string or U+FFFD.
pub fn parse<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(text)
        .or_else(|_| serde_json::from_str(&repair(&String::from_utf8_lossy(text))))
}

fn repair(mut rest: &str) -> String {
    let mut repaired = String::with_capacity(rest.len());
    let mut in_string = false;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let mut replacement = None;
        if first == '"' {
            in_string = !in_string;
        } else if in_string && first == '\\' {
            match (surrogate(rest), rest.get(6..).and_then(surrogate)) {
                (Some(..0xdc00), Some(0xdc00..)) => length = 12,
                (Some(_), _) => (length, replacement) = (6, Some("\u{fffd}")),
                (None, _) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            }
        } else if !in_string {
            for quoted in ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""] {
                if rest.starts_with(quoted.trim_matches('"')) {
                    (length, replacement) = (quoted.len() - 2, Some(quoted));
                }
            }
        }
        repaired.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    repaired
}

/// The surrogate that `text` starts with, as a `\u` escape.
fn surrogate(text: &str) -> Option<u16> {
    let unit = u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
    (0xd800..0xe000).contains(&unit).then_some(unit)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn what_only_python_reads_is_repaired() {
        let text = br#"[NaN, -Infinity, "NaN \" \\ud800", "\udc80\ud83d\ude00\ud83d"]"#;
        let expected = json!(["NaN", "-Infinity", "NaN \" \\ud800", "\u{fffd}😀\u{fffd}"]);
        assert_eq!(super::parse::<Value>(text).unwrap(), expected);
    }
}
