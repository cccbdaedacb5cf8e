//! JSON as Python writes it, which may hold `NaN`, `Infinity` and unpaired surrogates.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::ser::Formatter;

/// Writes `value` in ASCII, which survives a container log that splits lines anywhere.
pub fn write(output: impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(output, Python);
    Ok(value.serialize(&mut serializer)?)
}

struct Python;

impl Formatter for Python {
    /// Receivers have been known to look for `{"eof": true}` with its space.
    fn begin_object_value<W: Write + ?Sized>(&mut self, output: &mut W) -> io::Result<()> {
        output.write_all(b": ")
    }

    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        output: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.is_ascii() {
            return output.write_all(text.as_bytes());
        }
        text.encode_utf16()
            .try_for_each(|unit| match u8::try_from(unit) {
                Ok(byte @ ..0x80) => output.write_all(&[byte]),
                _ => write!(output, "\\u{unit:04x}"),
            })
    }

    fn write_raw_fragment<W: Write + ?Sized>(
        &mut self,
        output: &mut W,
        text: &str,
    ) -> io::Result<()> {
        // Valid JSON has line endings only between values, and other text only inside strings.
        if memchr::memchr(b'\n', text.as_bytes()).is_some() {
            return self.write_string_fragment(output, &text.replace('\n', " "));
        }
        self.write_string_fragment(output, text)
    }
}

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
