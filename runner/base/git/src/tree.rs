//! The files of one revision.

use std::sync::{Arc, OnceLock};

use playrunner_text::lossless;

use crate::{Blob, Error, ObjectId, Repository, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    /// Its content is the link's target.
    Symlink,
    /// It has no content; its id is a commit of another repository.
    Submodule,
}

impl Mode {
    /// `None` is git's mode for "no file on this side".
    pub(crate) fn parse(octal: &str) -> Option<Self> {
        match octal {
            "000000" => None,
            "100755" => Some(Self::Executable),
            "120000" => Some(Self::Symlink),
            "160000" => Some(Self::Submodule),
            _ => Some(Self::File),
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A byte that is not UTF-8 has a [`lossless`] stand-in, so no two files share a path.
    pub path: String,
    pub mode: Mode,
    pub id: ObjectId,
}

/// Cheap to clone. A path is only ever looked up in the listing, so none can lead outside it.
#[derive(Clone)]
pub struct Tree {
    repository: Repository,
    id: ObjectId,
    listing: Arc<OnceLock<Vec<Entry>>>,
}

impl Tree {
    pub(crate) fn new(repository: Repository, id: ObjectId) -> Self {
        Self {
            repository,
            id,
            listing: Arc::default(),
        }
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The id that it was opened by: a commit's, or a tree's.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Every file, link and submodule, sorted by path.
    pub fn entries(&self) -> Result<&[Entry]> {
        if let Some(entries) = self.listing.get() {
            return Ok(entries);
        }
        let listing =
            self.repository
                .run(&["ls-tree", "-r", "-z", "--full-tree", self.id.as_str()])?;
        let parse = |record: &str| {
            let (details, path) = record.split_once('\t')?;
            let mut details = details.split(' ');
            Some(Entry {
                mode: Mode::parse(details.next()?)?,
                id: ObjectId::parse(details.nth(1)?)?,
                path: path.to_owned(),
            })
        };
        let entries: Option<Vec<Entry>> = lossless::from_utf8(&listing)
            .split_terminator('\0')
            .map(parse)
            .collect();
        let mut entries = entries.ok_or_else(|| Error::unreadable("ls-tree"))?;
        entries.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(self.listing.get_or_init(|| entries))
    }

    pub fn entry(&self, path: &str) -> Result<Option<&Entry>> {
        let entries = self.entries()?;
        Ok(entries
            .binary_search_by(|entry| entry.path.as_str().cmp(path))
            .ok()
            .map(|index| &entries[index]))
    }

    /// The first `limit` bytes of a regular file. Links are not followed.
    pub fn read(&self, path: &str, limit: usize) -> Result<Option<Blob>> {
        let file = self.entry(path)?.filter(|entry| entry.mode.is_file());
        file.map(|entry| self.repository.blob(&entry.id, limit))
            .transpose()
    }
}
