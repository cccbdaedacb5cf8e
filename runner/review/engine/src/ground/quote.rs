//! Finding a quote in a file, however the model spaced or decorated it.

use playrunner_text::squeezed;

/// A gap in a quote, marked by an ellipsis, may leave out this many lines.
const MAX_ELIDED_LINES: usize = 60;

/// Less of a line than this is found by chance.
const MIN_FRAGMENT_BYTES: usize = 6;

/// First and last line, counted from 1.
pub(super) type Span = (usize, usize);

/// A file with its white space removed, and where each line starts in that.
pub(super) struct Haystack {
    text: String,
    starts: Vec<usize>,
}

/// The readings of a quote, the most literal first. Each is its stretches between ellipses.
pub(super) struct Quote(Vec<Vec<String>>);

impl Quote {
    pub fn new(quote: &str) -> Self {
        let literal: Vec<&str> = quote.lines().collect();
        let unfenced: Vec<&str> = quote
            .trim()
            .lines()
            .filter(|line| !line.trim_start().starts_with("```"))
            .collect();
        let unticked: Vec<&str> = unfenced
            .iter()
            .map(|line| line.trim().trim_matches('`'))
            .collect();
        let unnumbered: Vec<&str> = unfenced.iter().map(|line| without_number(line)).collect();
        let side = |dropped: char| -> Vec<&str> {
            let kept = unnumbered
                .iter()
                .filter(|line| !line.starts_with(dropped) && !line.starts_with("@@"));
            kept.map(|line| line.strip_prefix(['+', '-', '|', '>']).unwrap_or(line))
                .collect()
        };
        let stretches = |lines: Vec<&str>| -> Vec<String> {
            let pieces = lines
                .split(|line| matches!(line.trim(), "..." | "…"))
                .map(|lines| squeezed(lines.concat().trim_end_matches('…')));
            pieces.filter(|piece| !piece.is_empty()).collect()
        };
        let (new_side, old_side) = (side('-'), side('+'));
        let mut readings: Vec<Vec<String>> =
            [literal, unfenced, unticked, unnumbered, new_side, old_side]
                .into_iter()
                .map(stretches)
                .collect();
        // Punctuation alone is found everywhere, and so proves nothing.
        readings.retain(|reading| {
            reading
                .iter()
                .any(|piece| piece.contains(char::is_alphanumeric))
        });
        readings.dedup();
        Self(readings)
    }

    /// Where its most literal matching reading is.
    pub fn find(&self, haystack: &Haystack) -> Vec<Span> {
        self.0
            .iter()
            .map(|reading| haystack.find(reading))
            .find(|spans| !spans.is_empty())
            .unwrap_or_default()
    }

    /// Whether it holds all of `code`, or a telling part of it.
    pub fn overlaps(&self, code: &str) -> bool {
        let code = squeezed(code);
        code.contains(char::is_alphanumeric)
            && self.0.iter().flatten().any(|piece| {
                piece.contains(&code)
                    || (piece.len() >= MIN_FRAGMENT_BYTES && code.contains(piece.as_str()))
            })
    }
}

fn without_number(line: &str) -> &str {
    let rest = line
        .trim_start()
        .trim_start_matches(|digit: char| digit.is_ascii_digit());
    let numbered = rest.len() < line.trim_start().len()
        && (rest.is_empty() || rest.starts_with([' ', '\t', ':', '|']));
    if numbered {
        rest.strip_prefix([' ', '\t', ':', '|']).unwrap_or(rest)
    } else {
        line
    }
}

impl Haystack {
    pub fn new(file: &str) -> Self {
        let (mut text, mut starts) = (String::with_capacity(file.len()), Vec::new());
        for line in file.lines() {
            starts.push(text.len());
            text.extend(line.split_whitespace());
        }
        Self { text, starts }
    }

    fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    fn find(&self, stretches: &[String]) -> Vec<Span> {
        let Some((first, rest)) = stretches.split_first() else {
            return Vec::new();
        };
        let extend = |end: usize, stretch: &String| {
            let horizon = self
                .starts
                .get(self.line_at(end) + MAX_ELIDED_LINES + stretch.len())
                .copied()
                .unwrap_or(self.text.len());
            Some(end + self.text[end..horizon].find(stretch.as_str())? + stretch.len())
        };
        let span = |(start, _)| {
            Some((
                self.line_at(start),
                self.line_at(rest.iter().try_fold(start + first.len(), extend)? - 1),
            ))
        };
        self.text
            .match_indices(first.as_str())
            .filter_map(span)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "def f(x):\n\n    if x:\n        return 1\n    y = x - 1\n    return 1\n";

    fn find(quote: &str) -> Vec<Span> {
        Quote::new(quote).find(&Haystack::new(FILE))
    }

    #[test]
    fn decoration_and_spacing_do_not_matter() {
        let spellings = [
            "if x:\n  return 1",
            "if x: return 1",
            "```py\nif x:\n  return 1\n```",
            "+    if x:\n+        return 1",
            "   3 +    if x:\n   3 -    if y:\n   4          return 1",
            "3: if x:\n4: return 1",
            "`if x:`\n`return 1`",
            "if x:\n...\nreturn 1",
        ];
        for quote in spellings {
            assert_eq!(find(quote), [(3, 4)], "{quote}");
        }
    }

    #[test]
    fn every_place_is_found_and_nothing_else() {
        assert_eq!(find("return 1"), [(4, 4), (6, 6)]);
        for quote in ["", "...", "):", "y = x + 1", "return 1\n...\ndef f"] {
            assert_eq!(find(quote), [], "{quote}");
        }
    }
}
