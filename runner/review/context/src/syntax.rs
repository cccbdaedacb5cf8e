//! New syntax errors.
//!
//! Grammars lag behind their languages, so a parser's complaint alone proves nothing. It counts
//! only together with a fault that no version of the language accepts.

use tree_sitter::{Node, Tree};

use crate::document::MAX_FILE_BYTES;
use crate::language::{Language, first_line, is_comment, last_line, text_of, walk};
use crate::words::listed;

/// Starts two-byte characters in an encoding whose bytes are all ASCII.
const ISO_2022_SHIFT: &str = "\x1b$";

/// The line of a syntax error in `new`, if `old` had none or did not exist.
pub fn new_syntax_error(path: &str, old: Option<&str>, new: &str) -> Option<usize> {
    let language = Language::of(path, new);
    // In the others brackets need not pair, or a preprocessor chooses among them. A template is not
    // yet code.
    if !language.is("Python Go Rust JavaScript TypeScript TSX Java")
        || new.contains("{%")
        || path.contains("{{")
    {
        return None;
    }
    let tree = language.parse(new)?;
    if !tree.root_node().has_error() {
        return None;
    }
    let line = certain_fault(&tree, new, language)?;
    match old {
        Some(old) => (!language.parse(old)?.root_node().has_error()).then_some(line),
        None => Some(line),
    }
}

/// Whether a file's bytes are UTF-8. If not, the parser was not given what a compiler reads: in
/// Shift-JIS or ISO-2022, part of a character can be a backslash, a quote or a bracket.
pub fn is_utf8(tree: &playrunner_git::Tree, path: &str) -> bool {
    let Ok(Some(blob)) = tree.read(path, MAX_FILE_BYTES) else {
        return false;
    };
    str::from_utf8(&blob.bytes).is_ok_and(|text| !text.contains(ISO_2022_SHIFT))
}

/// A bracket or a quote with no partner, or a Python block's header with no colon.
fn certain_fault(tree: &Tree, text: &str, language: Language) -> Option<usize> {
    let mut open: Vec<(char, usize)> = Vec::new();
    // The line of a header whose colon has not come yet.
    let mut header = None;
    let mut previous: Option<Node> = None;
    for token in tokens(tree) {
        let line = first_line(token);
        if language.is("Python") && open.is_empty() {
            let gap = |before: Node| text.get(before.start_byte()..token.start_byte());
            let starts_statement = previous.is_none_or(|before| {
                last_line(before) < line && gap(before).is_some_and(|gap| !gap.contains('\\'))
            });
            let headers = "def class if elif else for while try except finally with";
            match text_of(token, text) {
                _ if starts_statement && header.is_some() => return header,
                word if starts_statement && listed(headers, word) => header = Some(line),
                ":" => header = None,
                _ => {}
            }
        }
        previous = Some(token);
        let marks = match token.kind() {
            "string_start" => "«",
            "string_end" => "»",
            _ if token.is_named() => "",
            kind => kind,
        };
        for mark in marks.chars() {
            if let Some(closer) = closer_of(mark) {
                open.push((closer, line));
            } else if ")]}»".contains(mark) {
                match open.pop() {
                    Some((closer, _)) if closer == mark => {}
                    Some((closer, opened)) if closer != '}' => return Some(opened),
                    _ => return Some(line),
                }
            }
        }
    }
    open.last().map(|(_, line)| *line).or(header)
}

fn closer_of(opener: char) -> Option<char> {
    let pairs = [('(', ')'), ('[', ']'), ('{', '}'), ('«', '»')];
    pairs
        .iter()
        .find(|pair| pair.0 == opener)
        .map(|pair| pair.1)
}

/// The tokens that are really in the text, without comments.
fn tokens(tree: &Tree) -> Vec<Node<'_>> {
    let mut tokens = Vec::new();
    walk(tree.root_node(), |node, _| {
        if node.child_count() == 0 && !node.is_missing() && !is_comment(node) {
            tokens.push(node);
        }
        !is_comment(node)
    });
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certain_faults_are_placed() {
        let samples = [
            ("a.py", "x = 1\nif x\n    y = 2\n", 2),
            ("a.py", "x = 1\nprint(x, [1, 2)\ny = 2\n", 2),
            ("a.py", "x = 1\ny = 'abc\n", 2),
            ("a.go", "package a\nfunc f() {\n\tg(1\n}\n", 3),
            ("a.rs", "fn f() {\n    g();\n}\n}\n", 4),
            ("a.ts", "let a = 1\nfunction f() {\n  g(`${a}`)\n", 2),
            ("A.java", "class A {\n  void f() { g(1; }\n}\n", 2),
        ];
        for (path, text, line) in samples {
            assert_eq!(new_syntax_error(path, Some(""), text), Some(line), "{text}");
            assert_eq!(new_syntax_error(path, Some(text), text), None);
        }
    }

    #[test]
    fn syntax_that_a_grammar_may_not_know_yet_is_no_fault() {
        let samples = [
            ("a.py", "lazy import json\nx = a \\\n    if b else c\n"),
            (
                "a.go",
                "package a\nfunc (r R) Map[T any](f T) { _ = new(1 + 2) }\n",
            ),
            ("a.js", "function f(a: ?string): Array<{| b: 1 |}> {}\n"),
            ("a.rs", "fn f() { become g(); super let x = 1; }\n"),
            ("a.py", "{% if x %}\nf(\n{% else %}\ng(\n{% endif %}\n)\n"),
            ("a.sh", "case $1 in a) echo ;; esac\n"),
        ];
        for (path, text) in samples {
            assert_eq!(new_syntax_error(path, None, text), None, "{text}");
        }
    }
}
