//! Names in text, with no grammar.

use std::ops::Range;

/// Words that introduce a definition in one language or another.
pub const DEFINERS: &str = "def class fn func function fun sub struct enum trait type interface \
    record module object union const static let var val define macro_rules variable";
/// How far a line is read around a name.
const REACH: usize = 200;

pub fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

pub fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Each word, with its offset.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text.split(|c| !is_word_char(c)).filter(|w| !w.is_empty());
    pieces.map(move |word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

/// Whether a name is unlikely to be shared by chance: it has several words, or a long one.
pub fn is_distinctive(name: &str) -> bool {
    let mut pairs = name.trim_matches('_').as_bytes().windows(2);
    name.len() >= 12
        || pairs.any(|p| p[1] == b'_' || p[0].is_ascii_lowercase() && p[1].is_ascii_uppercase())
}

/// One appearance of a name, as the text on each side of it on its line.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub before: &'a str,
    pub after: &'a str,
}

impl<'a> Mention<'a> {
    /// `None` if it is part of a longer word.
    pub fn at(text: &'a str, span: Range<usize>) -> Option<Self> {
        let (before, after) = (text.get(..span.start)?, text.get(span.end..)?);
        if before.ends_with(is_word_char) || after.starts_with(is_word_char) {
            return None;
        }
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
        let after = &after[..after.floor_char_boundary(REACH)];
        Some(Self {
            before: before.rsplit_once('\n').map_or(before, |(_, line)| line),
            after: after.split_once('\n').map_or(after, |(line, _)| line),
        })
    }

    pub fn is_call(self) -> bool {
        ["(", "::<", "!(", "?.("]
            .iter()
            .any(|s| self.after.starts_with(s))
            || self.before.ends_with(['<', '@'])
    }

    /// `a` in `a.name`, `a->name` or `a::name`. It is empty where an expression stands there.
    pub fn qualifier(self) -> Option<&'a str> {
        let marks = ["?.", "&.", ".", "::", "?->", "->"];
        let owner = marks
            .iter()
            .find_map(|mark| self.before.strip_suffix(mark))?;
        (!owner.ends_with('.')).then(|| last_word(owner))
    }

    /// A cheap guess, which errs towards yes.
    pub fn may_define(self) -> bool {
        let (before, after) = (self.before.trim(), self.after.trim_start());
        let previous = last_word(before.trim_end_matches(['!', '*', '"', ' ']));
        let is_typed = (!previous.is_empty() || before.ends_with(['>', ']']))
            && !listed(
                "return new await if in not and or else raise throw",
                previous,
            );
        listed(DEFINERS, previous)
            || before.starts_with("func (") && before.ends_with(')')
            || before.is_empty() && after.starts_with(['=', ':'])
            || before.is_empty() && after.starts_with(['(', '<']) && after.trim_end().ends_with('{')
            || (before.ends_with("exports.") || before.ends_with("prototype."))
                && after.starts_with('=')
            // C puts the type on the line above, or in a macro.
            || (self.before.is_empty() || self.before.ends_with(") ")) && after.starts_with('(')
            || before.ends_with("::") && !self.before.starts_with([' ', '\t'])
            || before.ends_with("def self.")
            || is_typed && after.starts_with(['(', '=', ';', '{'])
            || ["name:", "register:", "listen:"]
                .iter()
                .any(|key| before.contains(key))
    }
}

pub fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_word_char).len()..]
}
