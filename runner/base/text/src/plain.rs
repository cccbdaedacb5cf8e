//! Hostile text, made safe to show to a model or a terminal.

use std::borrow::Cow;
use std::fmt::Write;

use crate::hidden::needs_spelling;
use crate::lossless::raw_byte;

/// `text` with each control or invisible character spelt out, as `<U+001B>`, and each byte that
/// is not text, as `<0xFC>`. A run of one such character is spelt once, so that padding takes no
/// room. Line endings become `\n`.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_spelling) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if !needs_spelling(character) {
            shown.push(character);
        } else if character != '\r' || characters.peek() != Some(&'\n') {
            let run = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
            let times = if run > 1 {
                format!(" x{run}")
            } else {
                String::new()
            };
            let _ = match raw_byte(character) {
                Some(byte) => write!(shown, "<0x{byte:02X}{times}>"),
                None => write!(shown, "<U+{:04X}{times}>", u32::from(character)),
            };
        }
    }
    shown.into()
}

/// [`visible`], for a name or other text that must stay on one line.
pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "<U+000A>")
}

/// `text` with a bar before each line, so that none can pass for a heading of the prompt.
pub fn quoted(text: &str) -> String {
    text.trim()
        .lines()
        .map(|line| format!("| {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// `text` with no white space at all, for comparing code however it was wrapped.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// At most `limit` characters of `text`, with an ellipsis if it was longer. Clip before escaping.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// [`clip`], to at most `limit` bytes of `text`.
pub fn clip_bytes(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelt_out_once() {
        let shown = visible("a\x1b[2J\r\nb\rc\0\0\0\u{202e}é");
        assert_eq!(shown, "a<U+001B>[2J\nb<U+000D>c<U+0000 x3><U+202E>é");
        assert_eq!(visible(&shown), shown);
    }
}
