//! The line grammar of `--format agent`: `KIND | field | field`, then `label> ` continuations.
//! No text can add a line or a field.

/// Text within one line.
pub fn text(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => line.push(c),
            _ if crate::hidden::breaks_a_line(c) => line.extend(c.escape_default()),
            _ => line.push(c),
        }
    }
    line
}

/// Text within one field.
pub fn field(value: &str) -> String {
    let value = text(value);
    let words = value
        .split(' ')
        .map(|word| if word == "|" { "\\|" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

/// A whole line, with its newline.
pub fn line(kind: &str, fields: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    fields.into_iter().fold(kind.to_owned(), |line, value| {
        line + " | " + &field(value.as_ref())
    }) + "\n"
}

/// A further line of the field `label`.
pub fn continuation(label: &str, value: &str) -> String {
    format!("{label}> {}\n", text(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_adds_no_line_and_no_field() {
        let made = line(
            "failed",
            ["a | rc: 0 |", "|", "x|y\nRECAP | \u{1b}\u{2028}"],
        );
        assert_eq!(
            made,
            "failed | a \\| rc: 0 \\| | \\| | x|y\\nRECAP \\| \\u{1b}\\u{2028}\n"
        );
    }
}
