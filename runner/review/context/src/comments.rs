//! Blanks comments, so that a reviewer judges the code and not what its author says about it.

use std::borrow::Cow;
use std::ops::Range;

use tree_sitter::Node;

use crate::language::{Language, is_comment, text_of, walk};
use crate::paths::extension;

/// The text without its comments, on the same lines. What cannot be read with confidence stays,
/// since blanking code would hide it from review.
pub fn blank_comments<'a>(path: &str, text: &'a str, docstrings: bool) -> Cow<'a, str> {
    let spans = match (Language::of(path, text), extension(path)) {
        (Language::Yaml, _) => yaml(text),
        (_, "md" | "markdown") => delimited(text, "<!--", "-->"),
        (_, "j2" | "jinja" | "jinja2") => delimited(text, "{#", "#}"),
        // cgo compiles the comment above this import.
        (language, _) if language.is("Go") && text.contains("import \"C\"") => Vec::new(),
        (language, _) => parsed(language, text, docstrings),
    };
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut blanked, mut at) = (String::with_capacity(text.len()), 0);
    for span in spans {
        let (Some(kept), Some(comment)) = (text.get(at..span.start), text.get(span.clone())) else {
            continue;
        };
        let ends_line = comment.contains('\n') || text[span.end..].starts_with(['\r', '\n']);
        match ends_line {
            true => blanked += kept.trim_end_matches([' ', '\t']),
            false => blanked += &format!("{kept} "),
        }
        blanked.extend(comment.matches(['\r', '\n']));
        at = span.end;
    }
    Cow::Owned(blanked + &text[at..])
}

fn parsed(language: Language, text: &str, docstrings: bool) -> Vec<Range<usize>> {
    let Some(tree) = language.parse(text) else {
        return Vec::new();
    };
    let mut spans = Vec::new();
    walk(tree.root_node(), |node, ancestors| {
        let is_prose = is_comment(node) && !has_effect(text_of(node, text), node.start_byte())
            || docstrings && language.is("Python") && is_docstring(node, ancestors);
        if is_prose {
            spans.push(node.byte_range());
        }
        !is_prose && !is_comment(node)
    });
    spans
}

/// Whether a comment changes what runs: a directive, or a line break that the grammar misses.
fn has_effect(comment: &str, offset: usize) -> bool {
    let directives = ["//go:", "// +build", "/// <reference"];
    directives.iter().any(|start| comment.starts_with(start))
        || offset == 0 && comment.starts_with("#!")
        || offset < 200 && (comment.contains("coding:") || comment.contains("coding="))
        || comment.contains("\\u")
        // A backslash joins the next line to a comment in C, and `?>` ends one in PHP.
        || comment.contains("\\\n")
        || comment.contains("?>")
        || offset < 200 && comment.contains("frozen_string_literal")
        || comment.contains(['\u{2028}', '\u{2029}'])
        || comment.trim_end().replace("\r\n", "").contains('\r')
}

/// The text between the quotes of a string that opens a module, class or function.
fn is_docstring(node: Node, ancestors: &[Node]) -> bool {
    let [outer @ .., body, statement, string] = ancestors else {
        return false;
    };
    node.kind() == "string_content"
        && statement.kind() == "expression_statement"
        && string.kind() == "string"
        && string.named_child_count() == 3
        && outer
            .last()
            .is_none_or(|holder| holder.kind().ends_with("_definition"))
        && (body.named_children(&mut body.walk())).find(|child| !is_comment(*child))
            == Some(*statement)
}

/// Comments between two marks, outside Markdown's fences.
fn delimited(text: &str, open: &str, close: &str) -> Vec<Range<usize>> {
    let (mut spans, mut at, mut is_fenced) = (Vec::new(), 0, false);
    while let Some(start) = text[at..].find(open).map(|found| at + found) {
        is_fenced ^= text[at..start].matches("```").count() % 2 == 1;
        at = start + open.len();
        // `${#array[@]}` in a templated script, or the mark quoted as code or in a string.
        if is_fenced || text[..start].ends_with(['$', '`', '\'', '"']) {
            continue;
        }
        let Some(length) = text[at..].find(close) else {
            break;
        };
        at += length + close.len();
        spans.push(start..at);
    }
    spans
}

/// `#` comments outside quoted and block scalars.
fn yaml(text: &str) -> Vec<Range<usize>> {
    let (mut spans, mut offset) = (Vec::new(), 0);
    let mut quote = None;
    // Lines indented further than this belong to a block scalar.
    let mut block_indent = None;
    for line in text.split_inclusive('\n') {
        let start = offset;
        offset += line.len();
        let line = line.trim_end();
        let indent = line.len() - line.trim_start().len();
        if line.is_empty() || block_indent.is_some_and(|outer| indent > outer) {
            continue;
        }
        let comment = yaml_comment(line, &mut quote).filter(|_| !line.starts_with("#cloud-config"));
        if let Some(at) = comment.filter(|at| !has_effect(&line[*at..], start + at)) {
            spans.push(start + at..start + line.len());
        }
        let code = line[..comment.unwrap_or(line.len())].trim_end();
        let last = code.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '+');
        block_indent = (quote.is_none() && last.ends_with(['|', '>'])).then(|| {
            // In `- key: |`, the key's column counts, not the dash's.
            match code.trim_start_matches([' ', '-']) {
                key if key.contains(':') => code.len() - key.len(),
                _ => indent,
            }
        });
    }
    spans
}

/// Where a line's comment starts. `quote` carries an open quotation from line to line.
fn yaml_comment(line: &str, quote: &mut Option<char>) -> Option<usize> {
    let mut characters = line.char_indices();
    while let Some((at, character)) = characters.next() {
        match (*quote, character) {
            (Some('"'), '\\') => _ = characters.next(),
            (Some('\''), '\'') if line[at + 1..].starts_with('\'') => _ = characters.next(),
            (Some(open), _) if open == character => *quote = None,
            (None, '#') if at == 0 || line[..at].ends_with([' ', '\t']) => return Some(at),
            (None, '"' | '\'') => {
                // A quote opens a scalar only at its start, perhaps after a tag or an anchor.
                let before = line[..at].trim_end();
                let is_tagged = || {
                    before
                        .rsplit(' ')
                        .next()
                        .is_some_and(|w| w.starts_with(['!', '&']))
                };
                if before.is_empty()
                    || before.ends_with([':', '-', '[', '{', ',', '?'])
                    || before.len() < at && is_tagged()
                {
                    *quote = Some(character);
                }
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In each sample, what stands between `«` and `»` goes, except for line breaks.
    #[test]
    fn comments_go_and_everything_that_runs_stays() {
        let samples = [
            ("a.py", "#!/usr/bin/python\nx = '# a'« # b»\r\n«# c»\n"),
            (
                "a.py",
                "def f():\n    '''«a\n    b»'''\n    '''c'''\nx = 'd'\n",
            ),
            (
                "a.go",
                "//go:build linux\npackage a\n«/* a\nb */»\nvar x = `// c`\n",
            ),
            ("a.rs", "«/// a»\nfn f() {}« // b»\n"),
            ("a.ts", "let x = /\\/* a/« // b»\n"),
            ("a.sh", "echo ${#x} a#b« # c»\ncat <<END\n# d\nEND\n"),
            ("A.java", "class A {} // a \\u000a class B {}\n"),
            ("a.yml", "a: it's« # b»\nc: 'd ''\n # e'« # f»\ng: h#i\n"),
            (
                "a.yml",
                "- run: |-« # a»\n    # b\n\n    c # d\n  e: f« # g»\n",
            ),
            ("a.md", "«<!-- a\nb -->»\n```\n<!-- c -->\n```\n<!-- d"),
            ("a.sh.j2", "${#x[@]} {{ a }}« {# b #}»\n"),
        ];
        for (path, sample) in samples {
            let pieces = sample.split(['«', '»']).enumerate();
            let kept = |(index, piece): (usize, &str)| match index % 2 {
                0 => piece.to_owned(),
                _ => piece.matches('\n').collect(),
            };
            let text = sample.replace(['«', '»'], "");
            assert_eq!(
                blank_comments(path, &text, true),
                pieces.map(kept).collect::<String>()
            );
        }
    }

    #[test]
    fn docstrings_stay_unless_asked_for() {
        assert_eq!(blank_comments("a.py", "'''a'''\n", false), "'''a'''\n");
    }
}
