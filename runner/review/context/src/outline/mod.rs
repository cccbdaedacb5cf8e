//! What a file defines, and which of its text is not code.

mod ansible;
mod parsed;
mod plain;

use std::ops::Range;

pub use ansible::unquoted;

use crate::language::Language;
use crate::paths::extension;

/// Lines, counted from 1, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    pub first: usize,
    pub last: usize,
}

impl Lines {
    pub fn new(first: usize, last: usize) -> Self {
        Self { first, last }
    }

    pub fn around(line: usize, margin: usize) -> Self {
        Self::new(line.saturating_sub(margin).max(1), line + margin)
    }

    pub fn contains(self, line: usize) -> bool {
        self.first <= line && line <= self.last
    }

    pub fn count(self) -> usize {
        (self.last + 1).saturating_sub(self.first)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        self.first..=self.last
    }

    pub fn within(self, outer: Self) -> Self {
        Self::new(self.first.max(outer.first), self.last.min(outer.last))
    }

    pub fn at_most(self, count: usize) -> Self {
        Self::new(self.first, self.last.min(self.first + count - 1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Function,
    Type,
    /// A constant, a field or a variable outside any function.
    Value,
    /// An Ansible handler, or a topic that one listens to.
    Handler,
    /// Something to show whole that nothing refers to: a task, a callback, a nested function.
    Block,
}

/// Where a name can be used from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    File,
    /// The file's folder and those under it.
    Folder,
    Anywhere,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub kind: Kind,
    pub lines: Lines,
    /// From the name to the start of the body: what users depend on.
    pub signature: Lines,
    /// The type that it is a member of.
    pub owner: Option<String>,
    pub reach: Reach,
    /// It has no body: a prototype, or a method of an interface.
    pub is_declaration: bool,
}

impl Definition {
    fn new(name: &str, kind: Kind, lines: Lines) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            lines,
            signature: lines.at_most(1),
            owner: None,
            reach: Reach::Anywhere,
            is_declaration: false,
        }
    }
}

#[derive(Default)]
pub struct Outline {
    /// In order of their first lines, so each comes after those that hold it.
    pub definitions: Vec<Definition>,
    /// Comments and the content of strings, in order.
    prose: Vec<Range<usize>>,
    /// The content of strings, in order.
    pub strings: Vec<Range<usize>>,
    pub imports: Vec<Range<usize>>,
    /// Variables of functions, each with its line, in order.
    pub locals: Vec<(usize, String)>,
    /// Each type, with one that it extends or implements.
    pub bases: Vec<(String, String)>,
}

impl Outline {
    pub fn new(path: &str, text: &str, language: Language, parse: bool) -> Self {
        if matches!(language, Language::Yaml) {
            return ansible::outline(path, text);
        }
        let tree = parse.then(|| language.parse(text)).flatten();
        let Some((tree, compiled)) = tree.and_then(|tree| Some((tree, language.compiled()?)))
        else {
            return plain::outline(text);
        };
        let mut outline = parsed::outline(&tree, text, compiled);
        if tree.root_node().has_error() {
            outline.add_missed(plain::outline(text));
        }
        // What a header defines belongs to every file that includes it.
        if extension(path).starts_with('h') {
            (outline.definitions.iter_mut()).for_each(|found| found.reach = Reach::Anywhere);
        }
        outline
    }

    /// Macros can hide a function from a grammar, while its layout still shows it.
    fn add_missed(&mut self, by_layout: Self) {
        let is_missed = |found: &Definition| {
            let mut known = found
                .lines
                .at_most(2)
                .iter()
                .flat_map(|line| self.around(line));
            found.kind == Kind::Function && !known.any(|it| it.kind == Kind::Function)
        };
        let missed: Vec<_> = by_layout
            .definitions
            .into_iter()
            .filter(is_missed)
            .collect();
        self.definitions.extend(missed);
        self.definitions.sort_by_key(|found| found.lines.first);
    }

    /// Whether `owner` is known here to extend or implement `base`.
    pub fn extends(&self, owner: &str, base: &str) -> bool {
        self.bases.iter().any(|it| it.0 == owner && it.1 == base)
    }

    pub fn is_code(&self, offset: usize) -> bool {
        !covers(&self.prose, offset)
    }

    pub fn is_string(&self, offset: usize) -> bool {
        covers(&self.strings, offset)
    }

    pub fn is_import(&self, offset: usize) -> bool {
        covers(&self.imports, offset)
    }

    /// The definitions that hold a line, innermost first.
    pub fn around(&self, line: usize) -> impl Iterator<Item = &Definition> {
        let started = self.definitions.partition_point(|d| d.lines.first <= line);
        let earlier = self.definitions[..started].iter().rev();
        earlier.filter(move |found| found.lines.contains(line))
    }

    /// The innermost function, task or handler that holds a line.
    pub fn routine_at(&self, line: usize) -> Option<&Definition> {
        let mut around = self.around(line);
        around.find(|found| !matches!(found.kind, Kind::Type | Kind::Value))
    }
}

fn covers(spans: &[Range<usize>], offset: usize) -> bool {
    let next = spans.partition_point(|span| span.end <= offset);
    spans.get(next).is_some_and(|span| span.contains(&offset))
}

/// A line that is neither blank nor a comment, and the block that its indentation opens.
struct Row<'a> {
    indent: usize,
    /// Without its indentation.
    text: &'a str,
    block: Lines,
    parent: Option<usize>,
}

/// The structure that indentation gives a text, and its comment lines. `indent_of` is given a
/// line's width of indentation and the rest of it.
fn rows<'a>(
    text: &'a str,
    comment_openers: &[&str],
    indent_of: impl Fn(usize, &str) -> usize,
) -> (Vec<Row<'a>>, Vec<Range<usize>>) {
    let (mut rows, mut comments) = (Vec::<Row>::new(), Vec::new());
    let (mut open, mut offset, mut last) = (Vec::<usize>::new(), 0, 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        offset += line.len();
        let content = line.trim();
        if comment_openers.iter().any(|mark| content.starts_with(mark)) {
            comments.push(offset - line.len()..offset);
        } else if !content.is_empty() {
            let indent = indent_of(line.len() - line.trim_start().len(), content);
            while let Some(closed) = open.pop_if(|row| rows[*row].indent >= indent) {
                rows[closed].block.last = last;
            }
            rows.push(Row {
                indent,
                text: content,
                block: Lines::new(number, number),
                parent: open.last().copied(),
            });
            open.push(rows.len() - 1);
            last = number;
        }
    }
    for row in open {
        rows[row].block.last = last;
    }
    (rows, comments)
}
