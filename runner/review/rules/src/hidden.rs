//! Characters that make code read differently to a person than to a compiler or a model.

use std::cmp::Reverse;
use std::ops::Range;

use playrunner_text::hidden::{Class, class};

use crate::hit::{Match, Rule, Severity};
use crate::role::Role;
use crate::source::Source;

/// No writing system puts this many invisible characters in a row; an encoded payload does.
const PAYLOAD_LENGTH: usize = 8;
const BLACK_FLAG: char = '\u{1F3F4}';

/// The worst run of invisible characters on each line.
pub(crate) fn check(source: &Source) -> impl Iterator<Item = Match> {
    let mut offset = 0;
    source.text.split_inclusive('\n').filter_map(move |line| {
        let start = offset;
        offset += line.len();
        if line.is_ascii() {
            return None;
        }
        let right_to_left = line.chars().any(|c| {
            matches!(c as u32, 0x0590..=0x08FF | 0xFB1D..=0xFDFF | 0xFE70..=0xFEFC)
                && class(c).is_none()
        });
        let judged = runs(line).filter_map(|run| {
            let span = start + run.start..start + run.end;
            judge(source, &span, right_to_left).map(|verdict| (verdict, span))
        });
        let ((severity, effect), span) =
            judged.min_by_key(|((severity, _), _)| Reverse(*severity))?;
        let first = source.text[span.clone()].chars().next()? as u32;
        Some(Match {
            rule: Rule::HiddenCharacter,
            severity,
            span,
            description: format!(
                "This line holds the invisible character U+{first:04X}, {effect}."
            ),
            fix: "Delete it or, if it is meant, write it as an escape sequence.",
            identity: String::new(),
        })
    })
}

fn runs(line: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + line[at..].find(|c| class(c).is_some())?;
        let length = line[start..].find(|c| class(c).is_none());
        at = length.map_or(line.len(), |length| start + length);
        Some(start..at)
    })
}

fn judge(
    source: &Source,
    span: &Range<usize>,
    right_to_left: bool,
) -> Option<(Severity, &'static str)> {
    let run = &source.text[span.clone()];
    let before = source.text[..span.start].chars().next_back();
    let neighbours = [before, source.text[span.end..].chars().next()];
    let has = |wanted| run.chars().any(|c| class(c) == Some(wanted));
    let length = run.chars().count();
    let blocking_if = |blocks| match blocks {
        true => Severity::Major,
        false => Severity::Minor,
    };
    let is_run = matches!(source.role, Role::Code | Role::Test);

    // The flags of England, Scotland and Wales are spelt with tags.
    let is_flag = before == Some(BLACK_FLAG) && length < PAYLOAD_LENGTH;
    if has(Class::Tag) && !is_flag || length >= PAYLOAD_LENGTH {
        let effect = "in a run that can carry text which a program or a model reads and a person \
                      does not see";
        return Some((blocking_if(source.role != Role::Fixture), effect));
    }
    if source.role == Role::Translation {
        return None;
    }
    if has(Class::Direction) {
        // Right-to-left text has honest uses for embeddings and isolates, but not for overrides.
        let is_honest = right_to_left && !run.contains(['\u{202D}', '\u{202E}']);
        let blocks = is_run && !is_honest || source.role == Role::Prose && run.contains('\u{202E}');
        let effect =
            "which reorders the text on screen, so that what a reader sees is not what runs";
        return (is_run || !is_honest).then_some((blocking_if(blocks), effect));
    }
    // Beside other scripts and emoji, these characters are ordinary spelling.
    let amid_ascii = neighbours.iter().flatten().all(char::is_ascii);
    let is_byte_order_mark = span.start == 0 && run == "\u{FEFF}";
    if !is_run
        || !amid_ascii
        || is_byte_order_mark
        || !(has(Class::Filler) || has(Class::ZeroWidth))
    {
        return None;
    }
    let touches_word = neighbours.iter().flatten().any(char::is_ascii_alphanumeric);
    let blocks = source.role == Role::Code
        && (touches_word || has(Class::Filler))
        && !source.is_comment(source.line_at(span.start));
    let effect = "which makes a name or a string differ from one that looks the same";
    Some((blocking_if(blocks), effect))
}
