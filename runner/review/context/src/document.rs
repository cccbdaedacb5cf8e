//! Files that have been read and outlined.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use playrunner_git::Tree;

use crate::excerpt::Excerpt;
use crate::language::{Language, is_minified};
use crate::outline::{Definition, Kind, Lines, Outline};
use crate::words::Mention;

pub const MAX_FILE_BYTES: usize = 1 << 20;
/// A longer line is data. It is left out whole, since half a secret could not be masked.
pub const MAX_LINE_BYTES: usize = 500;
/// For one part of a diff.
const PART_ALLOWANCE: Spent = Spent {
    parsed: 1 << 20,
    read: 12 << 20,
};
/// For all the parts together.
const WHOLE_ALLOWANCE: Spent = Spent {
    parsed: 4 << 20,
    read: 96 << 20,
};

/// Bytes of work. Past an allowance, further files are outlined as plain text, or not read.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    parsed: usize,
    read: usize,
}

pub struct Document {
    pub path: String,
    pub text: String,
    pub language: Language,
    pub outline: Outline,
    line_starts: Vec<usize>,
}

/// A mention, placed in its file.
pub struct Site<'a> {
    pub line: usize,
    pub mention: Mention<'a>,
    pub offset: usize,
}

impl Document {
    pub fn new(path: &str, text: String, parse: bool) -> Self {
        let language = Language::of(path, &text);
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let starts = [0].into_iter().chain(breaks);
        Self {
            path: path.to_owned(),
            outline: Outline::new(path, &text, language, parse),
            line_starts: starts.filter(|start| *start < text.len()).collect(),
            language,
            text,
        }
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len()
    }

    /// A line's bytes with its ending, or nothing if there is no such line.
    pub fn span(&self, line: usize) -> Range<usize> {
        let start = |index: usize| self.line_starts.get(index).copied();
        let end = self.text.len();
        start(line.wrapping_sub(1)).unwrap_or(end)..start(line).filter(|_| line > 0).unwrap_or(end)
    }

    pub fn line(&self, line: usize) -> &str {
        self.text[self.span(line)].trim_end_matches(['\r', '\n'])
    }

    pub fn shown_line(&self, line: usize) -> &str {
        match self.line(line) {
            text if text.len() > MAX_LINE_BYTES => "[a very long line, not shown]",
            text => text,
        }
    }

    pub fn excerpt(&self, lines: Lines, why: String) -> Excerpt {
        let shown: Vec<&str> = lines.iter().map(|line| self.shown_line(line)).collect();
        Excerpt {
            path: self.path.clone(),
            start_line: lines.first,
            end_line: lines.last,
            why,
            text: shown.join("\n"),
        }
    }

    /// The first appearance of `name` on each line.
    pub fn sites<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Site<'a>> {
        let mut previous_line = 0;
        self.text
            .match_indices(name)
            .filter_map(move |(offset, _)| {
                let mention = Mention::at(&self.text, offset..offset + name.len())?;
                let line = self.line_starts.partition_point(|start| *start <= offset);
                (std::mem::replace(&mut previous_line, line) != line).then_some(Site {
                    line,
                    mention,
                    offset,
                })
            })
    }

    pub fn has_word(&self, word: &str) -> bool {
        !word.is_empty() && self.sites(word).next().is_some()
    }

    pub fn definitions_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        let definitions = self.outline.definitions.iter();
        definitions.filter(move |found| found.name == name && found.kind != Kind::Block)
    }
}

/// Reads each file of a tree once, within allowances.
pub struct Library<'a> {
    tree: &'a Tree,
    documents: HashMap<String, Option<Rc<Document>>>,
    /// Spent on the current part of the diff.
    pub part: Spent,
    pub whole: Spent,
    /// Whether a file went unread, for a limit or an error.
    pub cut: bool,
}

impl<'a> Library<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            documents: HashMap::new(),
            part: Spent::default(),
            whole: Spent::default(),
            cut: false,
        }
    }

    pub fn open(&mut self, path: &str) -> Option<Rc<Document>> {
        if !self.documents.contains_key(path) {
            let document = self.load(path, true).map(Rc::new);
            self.documents.insert(path.to_owned(), document);
        }
        self.documents[path].clone()
    }

    /// A file that is wanted only for its lines, so that it is not worth parsing.
    pub fn skim(&mut self, path: &str) -> Option<Rc<Document>> {
        match self.documents.get(path) {
            Some(document) => document.clone(),
            None => self.load(path, false).map(Rc::new),
        }
    }

    fn load(&mut self, path: &str, parse: bool) -> Option<Document> {
        let may_read =
            self.part.read < PART_ALLOWANCE.read && self.whole.read < WHOLE_ALLOWANCE.read;
        let read = may_read.then(|| self.tree.read(path, MAX_FILE_BYTES));
        let Some(Ok(blob)) = read else {
            self.cut = true;
            return None;
        };
        let blob = blob?;
        self.part.read += blob.bytes.len();
        self.whole.read += blob.bytes.len();
        let text = blob.text();
        if !blob.is_whole() || text.contains('\0') || is_minified(&text) {
            return None;
        }
        let parse = parse
            && self.part.parsed < PART_ALLOWANCE.parsed
            && self.whole.parsed < WHOLE_ALLOWANCE.parsed;
        if parse {
            self.part.parsed += text.len();
            self.whole.parsed += text.len();
        }
        Some(Document::new(path, text.into_owned(), parse))
    }
}
