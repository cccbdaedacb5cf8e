//! Which lines differ between two texts.

use imara_diff::{Algorithm, Diff, InternedInput};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub kind: LineKind,
    /// Its number in the old text, from 1. For an added line, that of the next old line.
    pub old: usize,
    /// Its number in the new text, from 1. For a removed line, that of the next new line.
    pub new: usize,
    /// Without its line ending.
    pub text: String,
}

/// Changed lines that lie together, with their context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub lines: Vec<Line>,
}

/// The hunks that turn `old` into `new`, with `context` unchanged lines on each side.
pub fn hunks(old: &str, new: &str, context: usize) -> Vec<Hunk> {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);

    let line = |kind, old: usize, new: usize| {
        let token = if kind == LineKind::Removed {
            input.before[old]
        } else {
            input.after[new]
        };
        let text = input.interner[token]
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned();
        Line {
            kind,
            old: old + 1,
            new: new + 1,
            text,
        }
    };
    let mut hunks = Vec::new();
    let mut lines = Vec::new();
    let mut edits = diff.hunks().peekable();
    while let Some(edit) = edits.next() {
        let (old_start, old_end) = (edit.before.start as usize, edit.before.end as usize);
        let (new_start, new_end) = (edit.after.start as usize, edit.after.end as usize);
        if lines.is_empty() {
            let before = (1..=context.min(new_start)).rev();
            lines.extend(
                before.map(|back| line(LineKind::Context, old_start - back, new_start - back)),
            );
        }
        lines.extend((old_start..old_end).map(|old| line(LineKind::Removed, old, new_start)));
        lines.extend((new_start..new_end).map(|new| line(LineKind::Added, old_end, new)));
        let unchanged = edits
            .peek()
            .map_or(input.after.len(), |next| next.after.start as usize)
            - new_end;
        let joins_next = edits.peek().is_some() && unchanged <= 2 * context;
        let after = 0..if joins_next {
            unchanged
        } else {
            unchanged.min(context)
        };
        lines.extend(after.map(|ahead| line(LineKind::Context, old_end + ahead, new_end + ahead)));
        if !joins_next {
            hunks.push(Hunk {
                lines: std::mem::take(&mut lines),
            });
        }
    }
    hunks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn distant_edits_get_their_own_hunks() {
        let old: String = (1..=20).map(|number| format!("{number}\r\n")).collect();
        let new = old.replacen("2\r\n", "two\r\n", 1).replace("19\r\n", "");
        let found = hunks(&old, &new, 1);
        let shown = |hunk: &Hunk| {
            hunk.lines
                .iter()
                .map(|line| format!("{}:{}", line.new, line.text))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            found.iter().map(shown).collect::<Vec<_>>(),
            [
                &["1:1", "2:2", "2:two", "3:3"][..],
                &["18:18", "19:19", "19:20"]
            ]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn hunks_turn_the_old_text_into_the_new(old in prop::collection::vec(0..5u8, 0..40), new in prop::collection::vec(0..5u8, 0..40), context in 0..4usize) {
            let text = |numbers: &[u8]| numbers.iter().map(|number| format!("{number}\n")).collect::<String>();
            let (old, new) = (text(&old), text(&new));
            let old_lines: Vec<&str> = old.lines().collect();
            let (mut rebuilt, mut taken) = (Vec::<String>::new(), 0);
            for line in hunks(&old, &new, context).into_iter().flat_map(|hunk| hunk.lines) {
                rebuilt.extend(old_lines[taken..line.old - 1].iter().map(|text| text.to_string()));
                taken = line.old - usize::from(line.kind == LineKind::Added);
                prop_assert_eq!(line.new, rebuilt.len() + 1);
                if line.kind != LineKind::Removed {
                    rebuilt.push(line.text);
                }
            }
            rebuilt.extend(old_lines[taken..].iter().map(|text| text.to_string()));
            prop_assert_eq!(rebuilt, new.lines().collect::<Vec<_>>());
        }
    }
}
