//! Characters that a reader does not see, and which of them each kind of output must deal with.

use crate::lossless::raw_byte;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Reorders the text after it.
    Direction,
    /// Mirrors ASCII invisibly.
    Tag,
    /// A blank that counts as a letter, so that it can be a name.
    Filler,
    ZeroWidth,
    Variation,
}

pub fn class(character: char) -> Option<Class> {
    Some(match character as u32 {
        0x202A..=0x202E | 0x2066..=0x2069 => Class::Direction,
        0xE0000..=0xE007F => Class::Tag,
        0x115F | 0x1160 | 0x3164 | 0xFFA0 => Class::Filler,
        0x061C | 0x180E | 0x200B..=0x200F | 0x2060..=0x2064 | 0xFEFF => Class::ZeroWidth,
        0xFE00..=0xFE0F | 0xE0100..=0xE01EF => Class::Variation,
        _ => return None,
    })
}

/// The text with each invisible character written as its code point.
pub fn spell_out(text: &str) -> String {
    let spell = |c: char| match class(c) {
        Some(_) => format!("<U+{:04X}>", c as u32),
        None => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// Whether it is spelt out for a terminal or a model. Joiners, fillers and variation selectors are
/// not, since many scripts and emoji need them. Quotes, and so stored fingerprints, depend on this.
pub(crate) fn needs_spelling(character: char) -> bool {
    matches!(class(character), Some(Class::Direction | Class::Tag))
        || matches!(character, '\u{200b}' | '\u{2060}'..='\u{2065}' | '\u{feff}')
        || raw_byte(character).is_some()
        || (breaks_a_line(character) && !matches!(character, '\t' | '\n'))
}

/// Whether it could end a line, or move a terminal's cursor.
pub(crate) fn breaks_a_line(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Whether it is left out of Markdown: a control character, or one that reorders what follows.
pub(crate) fn disturbs_markdown(character: char) -> bool {
    character.is_control() || class(character) == Some(Class::Direction)
}
