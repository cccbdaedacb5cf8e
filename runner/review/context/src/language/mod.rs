//! Languages, and bounded parsing.

mod nodes;
mod table;

use std::ops::ControlFlow;
use std::sync::OnceLock;

use regex::Regex;
use tree_sitter::{ParseOptions, ParseState, Parser, Query, Tree};

pub use nodes::{first_line, is_comment, last_line, text_of, walk};
use table::GRAMMARS;

use crate::outline::Reach;
use crate::paths::{extension, file_name, has_folder};
use crate::words::listed;

const MAX_PARSED_BYTES: usize = 512 << 10;
/// A longer average line is minified or data.
const MAX_AVERAGE_LINE: usize = 400;
/// The parser reports progress every hundred steps, and ordinary code takes about a step a byte.
const BYTES_PER_REPORT: usize = 20;

pub struct Grammar {
    name: &'static str,
    extensions: &'static str,
    /// The programs that a script's first line may name.
    interpreters: &'static str,
    /// Files of one family can refer to each other's names.
    family: &'static str,
    parser: fn() -> tree_sitter::Language,
    /// With the captures that `queries/README.md` lists.
    query: &'static str,
    naming: Naming,
    /// Whether a method can name another with no `self` before it.
    has_implicit_receiver: bool,
    /// How far a definition reaches if its text, as far as its name, matches this.
    private: Option<(Reach, &'static str)>,
    /// Standard names. The grammar knows the keywords.
    builtins: &'static str,
    compiled: OnceLock<Compiled>,
}

pub struct Compiled {
    pub query: Query,
    pub private: Option<(Reach, Regex)>,
}

/// Where a bare name that its own file does not define can come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// Only from an import.
    Imported,
    /// From the file's folder, or an import.
    ByFolder,
    Global,
}

#[derive(Clone, Copy)]
pub enum Language {
    Parsed(&'static Grammar),
    Yaml,
    Text,
}

impl Language {
    pub fn of(path: &str, text: &str) -> Self {
        let looks_like_cpp = || {
            let openers = ["\nclass ", "\nnamespace ", "\ntemplate", "std::"];
            openers.iter().any(|opener| text.contains(opener))
        };
        let grammar = match extension(path) {
            "yml" | "yaml" => return Self::Yaml,
            "h" if looks_like_cpp() => by_extension("hpp"),
            end => by_extension(end),
        };
        match grammar {
            Some(grammar) => Self::Parsed(grammar),
            None if has_folder(path, "group_vars host_vars") => Self::Yaml,
            None if extension(path).is_empty() => Self::of_script(text),
            None => Self::Text,
        }
    }

    fn of_script(text: &str) -> Self {
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let runs = |word: &str| {
            let program = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            let mut grammars = GRAMMARS.iter().filter(|_| !program.is_empty());
            grammars.find(|grammar| listed(grammar.interpreters, program))
        };
        let mut words = shebang.unwrap_or_default().split([' ', '/']);
        words.find_map(runs).map_or(Self::Text, Self::Parsed)
    }

    fn grammar(self) -> Option<&'static Grammar> {
        match self {
            Self::Parsed(grammar) => Some(grammar),
            Self::Yaml | Self::Text => None,
        }
    }

    /// Whether it has one of these space-separated names.
    pub fn is(self, names: &str) -> bool {
        self.grammar().is_some_and(|it| listed(names, it.name))
    }

    pub fn naming(self) -> Naming {
        self.grammar().map_or(Naming::Global, |it| it.naming)
    }

    pub fn has_implicit_receiver(self) -> bool {
        self.grammar().is_none_or(|it| it.has_implicit_receiver)
    }

    /// Whether a word is a keyword or a standard name, which no file of the project defines.
    pub fn reserves(self, word: &str) -> bool {
        const ANYWHERE: &str = "for while switch catch return self this new true false not and \
            item default defined";
        self.grammar().map_or(listed(ANYWHERE, word), |grammar| {
            let parser = (grammar.parser)();
            listed(grammar.builtins, word)
                || parser.id_for_node_kind(word, false) != 0
                || listed("self this super true false null nil None True False", word)
        })
    }

    /// Its query, compiled when it is first needed.
    pub fn compiled(self) -> Option<&'static Compiled> {
        let grammar = self.grammar()?;
        Some(grammar.compiled.get_or_init(|| {
            Compiled {
                query: Query::new(&(grammar.parser)(), grammar.query).expect("the query is valid"),
                private: (grammar.private)
                    .map(|(reach, text)| (reach, Regex::new(text).expect("the pattern is valid"))),
            }
        }))
    }

    /// `None` where there is no grammar, or the text is too large, minified or too costly.
    pub fn parse(self, text: &str) -> Option<Tree> {
        let grammar = (self.grammar()?.parser)();
        if text.len() > MAX_PARSED_BYTES || is_minified(text) {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&grammar).ok()?;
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

fn by_extension(end: &str) -> Option<&'static Grammar> {
    GRAMMARS.iter().find(|it| listed(it.extensions, end))
}

pub fn is_minified(text: &str) -> bool {
    text.len() / (1 + memchr::memchr_iter(b'\n', text.as_bytes()).count()) > MAX_AVERAGE_LINE
}

pub const ANSIBLE: &str = "ansible";

/// The file's language family. Files in one family can refer to each other's names.
pub fn family(path: &str) -> &str {
    static FAMILIES: OnceLock<Vec<(&str, &str)>> = OnceLock::new();
    let families = FAMILIES.get_or_init(|| {
        let rows = |it: &'static Grammar| it.extensions.split(' ').map(|end| (end, it.family));
        GRAMMARS.iter().flat_map(rows).collect()
    });
    let in_ansible_folder = || has_folder(path, "group_vars host_vars inventory inventories");
    let in_role_templates = || path.contains("templates/") && has_folder(path, "roles");
    match extension(path) {
        "yml" | "yaml" | "j2" | "jinja2" => ANSIBLE,
        _ if in_role_templates() => ANSIBLE,
        "" | "ini" if in_ansible_folder() || listed("hosts inventory", file_name(path)) => ANSIBLE,
        "vue" | "svelte" => "js",
        "kt" | "groovy" | "scala" => "java",
        "" | "bats" | "zsh" => "sh",
        "m" | "mm" => "c",
        "erb" => "rb",
        end => (families.iter().find(|row| row.0 == end)).map_or(end, |row| row.1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_fits_its_grammar() {
        for grammar in &GRAMMARS {
            let query = Query::new(&(grammar.parser)(), grammar.query);
            assert_eq!(
                query.err().map(|it| it.to_string()),
                None,
                "{}",
                grammar.name
            );
        }
    }
}
