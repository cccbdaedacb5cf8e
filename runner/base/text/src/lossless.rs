//! Bytes as text, with nothing lost: different bytes always give different text.
//!
//! A byte that is not part of a character becomes a stand-in, one of Unicode's last 256
//! private-use characters. An escape such as `\xFC` would not do, since a file can hold those four
//! characters too, and since they would join the word that follows and hide a token from the rules.

use std::borrow::Cow;

const FIRST_STAND_IN: u32 = 0x10_FF00;

/// The byte that `character` stands in for, if it is a stand-in.
pub fn raw_byte(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(FIRST_STAND_IN)?;
    u8::try_from(offset).ok()
}

/// Whether `text` came from bytes that are not all text.
pub fn has_raw_bytes(text: &str) -> bool {
    // Every stand-in starts with this byte, which is far quicker to look for.
    text.as_bytes().contains(&0xf4) && text.contains(|character| raw_byte(character).is_some())
}

fn push_raw(text: &mut String, bytes: impl IntoIterator<Item = u8>) {
    let stand_in = |byte| char::from_u32(FIRST_STAND_IN + u32::from(byte));
    text.extend(bytes.into_iter().filter_map(stand_in));
}

pub fn from_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !has_raw_bytes(text)
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match raw_byte(character) {
                // A stand-in that is really in the file must not pass for a byte.
                Some(_) => push_raw(&mut text, character.encode_utf8(&mut [0; 4]).bytes()),
                None => text.push(character),
            }
        }
        push_raw(&mut text, chunk.invalid().iter().copied());
    }
    text.into()
}

/// The bytes that [`from_utf8`] was given.
pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !has_raw_bytes(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

/// `unit` gives the byte order.
fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match decoded {
            Ok(character) if raw_byte(character).is_none() => text.push(character),
            Ok(stand_in) => {
                for half in stand_in.encode_utf16(&mut [0; 2]) {
                    push_raw(&mut text, half.to_be_bytes());
                }
            }
            Err(error) => push_raw(&mut text, error.unpaired_surrogate().to_be_bytes()),
        }
    }
    push_raw(&mut text, odd.iter().copied());
    text
}

/// What a file's byte-order mark declares. Its content is never used to guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8Marked,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(file: &[u8]) -> Self {
        match file {
            [0xef, 0xbb, 0xbf, ..] => Self::Utf8Marked,
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    pub fn is_utf16(self) -> bool {
        matches!(self, Self::Utf16Le | Self::Utf16Be)
    }
}

/// A file's text, without its mark. Files with the same text and [`Encoding`] are the same bytes.
pub fn from_file(file: &[u8]) -> Cow<'_, str> {
    match Encoding::of(file) {
        Encoding::Utf8 => from_utf8(file),
        Encoding::Utf8Marked => from_utf8(&file[3..]),
        Encoding::Utf16Le => from_utf16(&file[2..], u16::from_le_bytes).into(),
        Encoding::Utf16Be => from_utf16(&file[2..], u16::from_be_bytes).into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Pieces that make characters, broken characters and stand-ins, in UTF-8 and in UTF-16.
    fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
        let pieces: Vec<&[u8]> = vec![
            b"a",
            b"\0",
            b"\xfc",
            b"\xc3",
            b"\xbc",
            b"\xdb\xff",
            b"\xdf\xfc",
            "\u{10fffc}".as_bytes(),
        ];
        prop::collection::vec(prop::sample::select(pieces), 0..8).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn utf8_loses_nothing(bytes in awkward_bytes()) {
            prop_assert_eq!(to_bytes(&from_utf8(&bytes)).into_owned(), bytes);
        }

        #[test]
        fn utf16_loses_nothing(bytes in awkward_bytes()) {
            let mut rebuilt = Vec::new();
            for character in from_utf16(&bytes, u16::from_be_bytes).chars() {
                match raw_byte(character) {
                    Some(byte) => rebuilt.push(byte),
                    None => rebuilt.extend(character.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_be_bytes())),
                }
            }
            prop_assert_eq!(rebuilt, bytes);
        }
    }
}
