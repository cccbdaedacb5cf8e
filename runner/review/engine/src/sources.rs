//! The two revisions, as a model is allowed to see them.

use playrunner_git::{Result, Tree};
use playrunner_rules::Masker;

use crate::Side;
use playrunner_text::visible;

/// The most of one file that is read.
pub(crate) const MAX_FILE_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Sources {
    pub base: Tree,
    pub head: Tree,
    pub masker: Masker,
}

impl Sources {
    pub(crate) fn tree(&self, side: Side) -> &Tree {
        match side {
            Side::New => &self.head,
            Side::Old => &self.base,
        }
    }

    /// `text` with secrets masked and hidden characters spelt out. Its lines keep their numbers.
    pub fn clean(&self, text: &str) -> String {
        visible(&self.masker.mask(text)).into_owned()
    }

    /// [`Self::clean`] for the whole text of a file, whose path may say that it holds passwords.
    pub(crate) fn clean_file(&self, path: &str, text: &str) -> String {
        visible(&self.masker.mask_file(path, text)).into_owned()
    }

    /// A file's text as it is stored. A link's text is its target.
    pub(crate) fn raw(&self, side: Side, path: &str) -> Result<Option<String>> {
        let tree = self.tree(side);
        tree.entry(path)?
            .map(|entry| {
                Ok(crate::briefing::content(tree.repository(), entry)?
                    .text()
                    .into_owned())
            })
            .transpose()
    }
}

/// Such as `3, 7-9`.
pub(crate) fn lines_of(ranges: &[std::ops::RangeInclusive<usize>]) -> String {
    let mut ranges = ranges.to_vec();
    ranges.sort_by_key(|range| *range.start());
    let written = ranges
        .iter()
        .take(12)
        .map(|range| match range.start() == range.end() {
            true => range.start().to_string(),
            false => format!("{}-{}", range.start(), range.end()),
        });
    Vec::from_iter(written).join(", ")
}
