//! UTF-16 and UTF-32 with no byte-order mark, which read as ASCII with NULs in between.

use std::ops::Range;

/// A text without the NULs between its characters.
pub struct Narrowed<'a> {
    wide: &'a str,
    pub text: String,
}

impl<'a> Narrowed<'a> {
    /// None if the text has no such NULs.
    pub fn of(wide: &'a str) -> Option<Self> {
        let is_spaced = |run: &[u8]| matches!(run, [0, 1..=255, 0]);
        if !wide.contains('\0') || !wide.as_bytes().windows(3).any(is_spaced) {
            return None;
        }
        let mut text = String::with_capacity(wide.len() / 2);
        pieces(wide).for_each(|piece| text.push_str(&wide[piece]));
        Some(Self { wide, text })
    }

    /// Moves spans of the narrow text, none of them empty, to their places in the wide one.
    pub fn widen<'s>(&self, spans: impl Iterator<Item = &'s mut Range<usize>>) {
        // An end is placed by the byte before it, so that it takes in no NUL after the span.
        let mut edges: Vec<(usize, usize, &mut usize)> = spans
            .flat_map(|Range { start, end }| [(*start, 0, start), (*end - 1, 1, end)])
            .collect();
        edges.sort_by_key(|(byte, ..)| *byte);
        let mut edges = edges.into_iter().peekable();
        let mut passed = 0;
        for piece in pieces(self.wide) {
            let limit = passed + piece.len();
            while let Some((byte, past, edge)) = edges.next_if(|(byte, ..)| *byte < limit) {
                *edge = piece.start + byte - passed + past;
            }
            passed = limit;
        }
    }
}

/// What is kept. A NUL between two longer runs stays, since it ends a string in a binary file.
fn pieces(wide: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(0, wide.as_bytes()).chain([wide.len()]);
    let runs = ends.map(move |end| std::mem::replace(&mut start, end + 1)..end);
    let mut runs = runs.filter(|run| !run.is_empty()).peekable();
    std::iter::from_fn(move || {
        let run = runs.next()?;
        let ends_string = run.len() > 1 && runs.peek().is_some_and(|next| next.len() > 1);
        Some(run.start..run.end + usize::from(ends_string))
    })
}
