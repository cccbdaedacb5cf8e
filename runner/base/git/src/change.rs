//! Which files differ between two trees.

use playrunner_text::lossless;

use crate::{Entry, Error, Mode, ObjectId, Result, Tree};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Added(Entry),
    Deleted(Entry),
    /// In content, mode or path.
    Modified {
        old: Entry,
        new: Entry,
    },
}

impl Change {
    pub fn before(&self) -> Option<&Entry> {
        match self {
            Self::Added(_) => None,
            Self::Deleted(old) | Self::Modified { old, .. } => Some(old),
        }
    }

    pub fn after(&self) -> Option<&Entry> {
        match self {
            Self::Deleted(_) => None,
            Self::Added(new) | Self::Modified { new, .. } => Some(new),
        }
    }

    /// The new path, or the old one of a deleted file.
    pub fn path(&self) -> &str {
        let (Self::Added(entry) | Self::Deleted(entry) | Self::Modified { new: entry, .. }) = self;
        &entry.path
    }
}

impl Tree {
    /// What this tree changes from `base`, sorted by path, with renames found.
    pub fn changes_from(&self, base: &Self) -> Result<Vec<Change>> {
        self.compare(base, "-M")
    }

    /// [`Self::changes_from`] without looking for renames, so that no file's content is read.
    pub fn changes_by_path(&self, base: &Self) -> Result<Vec<Change>> {
        self.compare(base, "--no-renames")
    }

    fn compare(&self, base: &Self, renames: &str) -> Result<Vec<Change>> {
        let options = [
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            renames,
            "-l1000",
            "--ignore-submodules=none",
        ];
        let raw = self.repository().run(
            &[
                &options[..],
                &[base.id().as_str(), self.id().as_str(), "--"],
            ]
            .concat(),
        )?;
        let mut changes =
            parse(&lossless::from_utf8(&raw)).ok_or_else(|| Error::unreadable("diff-tree"))?;
        changes.sort_by(|one, other| one.path().cmp(other.path()));
        Ok(changes)
    }
}

/// Each record is `:MODE MODE ID ID STATUS`, then a path, or two for a rename.
fn parse(raw: &str) -> Option<Vec<Change>> {
    let mut fields = raw.split_terminator('\0');
    let mut changes = Vec::new();
    while let Some(record) = fields.next() {
        let [old_mode, new_mode, old_id, new_id, status] =
            record.strip_prefix(':')?.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let old_path = fields.next()?;
        let new_path = if status.starts_with('R') {
            fields.next()?
        } else {
            old_path
        };
        let side = |mode, id, path: &str| {
            Some(Entry {
                mode: Mode::parse(mode)?,
                id: ObjectId::parse(id)?,
                path: path.to_owned(),
            })
        };
        changes.push(
            match (
                side(old_mode, old_id, old_path),
                side(new_mode, new_id, new_path),
            ) {
                (Some(old), Some(new)) => Change::Modified { old, new },
                (Some(old), None) => Change::Deleted(old),
                (None, new) => Change::Added(new?),
            },
        );
    }
    Some(changes)
}
