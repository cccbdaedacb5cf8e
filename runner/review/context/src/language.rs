//! Languages, and bounded parsing.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::paths::{extension, file_name, has_folder};
use crate::words::listed;

const MAX_PARSED_BYTES: usize = 512 << 10;
/// A longer average line is minified or data.
const MAX_AVERAGE_LINE: usize = 400;
/// The parser reports progress every hundred steps, and ordinary code takes about a step a byte.
const BYTES_PER_REPORT: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    Go,
    Rust,
    JavaScript,
    TypeScript,
    Tsx,
    Java,
    Shell,
    Yaml,
    Text,
}

impl Language {
    pub fn of(path: &str, text: &str) -> Self {
        match extension(path) {
            "py" | "pyi" => Self::Python,
            "go" => Self::Go,
            "rs" => Self::Rust,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "java" => Self::Java,
            "sh" | "bash" => Self::Shell,
            "yml" | "yaml" => Self::Yaml,
            _ if has_folder(path, "group_vars host_vars") => Self::Yaml,
            "" => Self::of_script(text),
            _ => Self::Text,
        }
    }

    fn of_script(text: &str) -> Self {
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let program = |word: &str| match word {
            "sh" | "bash" | "dash" => Some(Self::Shell),
            _ => word.starts_with("python").then_some(Self::Python),
        };
        let mut words = shebang.unwrap_or_default().split([' ', '/']);
        words.find_map(program).unwrap_or(Self::Text)
    }

    /// `None` where there is no grammar, or the text is too large, minified or too costly.
    pub fn parse(self, text: &str) -> Option<Tree> {
        let grammar = match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Shell => tree_sitter_bash::LANGUAGE,
            Self::Yaml | Self::Text => return None,
        };
        if text.len() > MAX_PARSED_BYTES || is_minified(text) {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let mut reports = 0..100 + text.len() / BYTES_PER_REPORT;
        let mut progress = |_: &ParseState| match reports.next() {
            Some(_) => ControlFlow::Continue(()),
            None => ControlFlow::Break(()),
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    }
}

pub fn is_minified(text: &str) -> bool {
    text.len() / (1 + memchr::memchr_iter(b'\n', text.as_bytes()).count()) > MAX_AVERAGE_LINE
}

pub const ANSIBLE: &str = "ansible";

/// The file's language family. Files in one family can refer to each other's names.
pub fn family(path: &str) -> &str {
    let in_ansible_folder = || has_folder(path, "group_vars host_vars inventory inventories");
    let in_role_templates = || has_folder(path, "roles") && has_folder(path, "templates");
    match extension(path) {
        "yml" | "yaml" | "j2" | "jinja2" => ANSIBLE,
        _ if in_role_templates() => ANSIBLE,
        "" | "ini" if in_ansible_folder() || listed("hosts inventory", file_name(path)) => ANSIBLE,
        "pyi" => "py",
        "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => "js",
        "kt" | "groovy" | "scala" => "java",
        "" | "bash" | "bats" | "zsh" => "sh",
        "h" | "cc" | "cpp" | "cxx" | "hpp" => "c",
        other => other,
    }
}

/// Visits `root` and the nodes under it in order, without recursion. `visit` is given a node and
/// its ancestors from `root` down, and says whether to enter it.
pub fn walk<'tree>(root: Node<'tree>, mut visit: impl FnMut(Node<'tree>, &[Node<'tree>]) -> bool) {
    let mut cursor = root.walk();
    let mut ancestors = Vec::new();
    loop {
        let node = cursor.node();
        if visit(node, &ancestors) && cursor.goto_first_child() {
            ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            ancestors.pop();
        }
    }
}

pub fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

pub fn first_line(node: Node) -> usize {
    node.start_position().row + 1
}

pub fn last_line(node: Node) -> usize {
    let end = node.end_position();
    (end.row + usize::from(end.column > 0)).max(first_line(node))
}

pub fn is_comment(node: Node) -> bool {
    matches!(node.kind(), "comment" | "line_comment" | "block_comment")
}
