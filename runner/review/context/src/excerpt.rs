//! The excerpts of code that this crate returns.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    pub why: String,
    pub text: String,
}

/// Excerpts, best first. Its `Display` is written for a model to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    pub excerpts: Vec<Excerpt>,
    /// Whether a limit left something out, so that absence proves nothing.
    pub cut: bool,
}

impl fmt::Display for Found {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for excerpt in &self.excerpts {
            writeln!(out, "{} ({})", excerpt.path, excerpt.why)?;
            for (number, line) in (excerpt.start_line..).zip(excerpt.text.lines()) {
                writeln!(out, "{number}: {line}")?;
            }
        }
        match (self.cut, self.excerpts.is_empty()) {
            (true, _) => writeln!(out, "[cut: there may be more; search a narrower path]"),
            (false, true) => writeln!(out, "Nothing found."),
            (false, false) => Ok(()),
        }
    }
}
