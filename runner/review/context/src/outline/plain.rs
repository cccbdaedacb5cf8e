//! An outline from keywords and indentation, for text that no grammar reads.

use super::{Definition, Kind, Outline, Row, rows};
use crate::words::{DEFINERS, last_word, listed, words};

const STATEMENTS: &str = "if else elif elsif for foreach while until switch case catch return do \
    try with when unless new throw await assert match";
const VALUE_DEFINERS: &str = "const static let var val define variable";

pub fn outline(text: &str) -> Outline {
    // A brace, a closing bracket or an `end` belongs to the block above it.
    let indent_of = |width, line: &str| {
        2 * width + usize::from(line.starts_with(['{', '}', ')']) || line == "end")
    };
    // A preprocessor's conditions stand at the margin, and end no block.
    let skipped = ["//", "/*", "* ", "# ", "-- ", "#if", "#el", "#endif"];
    let (rows, prose) = rows(text, &skipped, indent_of);
    let mut definitions: Vec<Definition> = Vec::new();
    let mut function_end = 0;
    for row in &rows {
        if row.block.first > function_end
            && let Some((name, kind)) = defined(row)
        {
            if kind == Kind::Function {
                function_end = row.block.last;
            }
            definitions.push(Definition::new(name, kind, row.block));
        }
    }
    Outline {
        definitions,
        prose,
        ..Outline::default()
    }
}

fn defined<'a>(row: &Row<'a>) -> Option<(&'a str, Kind)> {
    // Go's receiver and Rust's visibility are not the parameters.
    let method = (row
        .text
        .strip_prefix("func (")
        .or(row.text.strip_prefix("pub(")))
    .and_then(|r| r.split_once(')'));
    let text = method.map_or(row.text, |(_, rest)| rest);
    // Nor is a macro that wraps the type, as in `API(int) open(path)`.
    let is_macro = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let wrapped = (text.split_once('(').filter(|(name, _)| is_macro(name)))
        .and_then(|(_, rest)| rest.split_once(") "))
        .filter(|(_, rest)| rest.contains('('));
    let text = wrapped.map_or(text, |(_, rest)| rest);
    let head = text.split(['(', '=', '{', '<']).next()?;
    let names: Vec<&str> = words(head).map(|(_, word)| word).take(8).collect();
    if listed(STATEMENTS, names.first()?) {
        return None;
    }
    let keyword = names.windows(2).rfind(|pair| listed(DEFINERS, pair[0]));
    let has_parameters = text[head.len()..].starts_with('(');
    match keyword {
        Some(pair) if listed("def fn func function fun sub", pair[0]) => {
            Some((names[names.len() - 1], Kind::Function))
        }
        Some(pair) if !listed(VALUE_DEFINERS, pair[0]) && !has_parameters => {
            Some((pair[1], Kind::Type))
        }
        _ if has_parameters && row.block.count() > 1 && !head.contains('.') => {
            let is_declared = names.len() > 1 || text.ends_with('{') || wrapped.is_some();
            let name = last_word(head.trim_end());
            (is_declared && !name.is_empty()).then_some((name, Kind::Function))
        }
        Some(pair) => Some((pair[1], Kind::Value)),
        None => None,
    }
}
