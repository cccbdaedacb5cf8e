//! One changed file: its two texts, and its diff as the model sees it.

use std::fmt::Write;

use playrunner_git::{Blob, Change, Entry, Hunk, Line, LineKind, Mode, Repository, Result, hunks};
use playrunner_text::lossless::{self, Encoding};

use super::TrustedConfig;
use super::omission::{MAX_FILE_LINES, Omission, has_false_mark, is_binary, is_lfs_pointer};
use super::paths::changes_role;
use crate::sources::MAX_FILE_BYTES;
use crate::{Screening, Sources};
use playrunner_text::{count, one_line};

const CONTEXT_LINES: usize = 5;
/// A longer line is wrapped, so that minified code can be split like any other.
const ROW_BYTES: usize = 2000;
/// A deleted file with a longer diff is shown by its head.
const MAX_DELETED_BYTES: usize = 2000;
const DELETED_HEAD_BYTES: usize = 600;

/// What there is to read of an entry. For a submodule that is the commit it points to.
pub(crate) fn content(repository: &Repository, entry: &Entry) -> Result<Blob> {
    if entry.mode != Mode::Submodule {
        return repository.blob(&entry.id, MAX_FILE_BYTES);
    }
    let bytes = format!("Subproject commit {}\n", entry.id).into_bytes();
    Ok(Blob {
        size: bytes.len() as u64,
        bytes,
    })
}

pub(super) struct Loaded {
    pub change: Change,
    pub old: String,
    pub new: String,
    /// Of the old and the new text, where that file exists.
    encodings: [Option<Encoding>; 2],
    pub hunks: Vec<Hunk>,
    /// It is binary, huge or falsely marked, so its lines were not compared.
    pub opaque: bool,
    pub omission: Option<Omission>,
}

impl Loaded {
    pub fn read(repository: &Repository, change: Change, config: &TrustedConfig) -> Result<Self> {
        let path = change.path();
        let read = |entry: Option<&Entry>| {
            entry.map_or(Ok(Blob::default()), |entry| content(repository, entry))
        };
        let (old, new) = (read(change.before())?, read(change.after())?);
        let too_large = !new.is_whole();
        let encodings = [(change.before(), &old), (change.after(), &new)]
            .map(|(entry, blob)| entry.map(|_| Encoding::of(&blob.bytes)));
        let false_mark = has_false_mark(&new.bytes);
        // No model is shown such a file, but the rules must scan what a shell would read.
        let new = if false_mark {
            lossless::from_utf8(&new.bytes)
        } else {
            new.text()
        };
        let (mut old, new) = (old.text().into_owned(), new.into_owned());

        // A link or a script is always shown, whatever it is called.
        let may_be_data = !new.starts_with("#!")
            && [change.before(), change.after()]
                .into_iter()
                .flatten()
                .all(|entry| entry.mode.is_file());
        let by_path = |path: &str| {
            config
                .omits(path)
                .or_else(|| Omission::by_name(path).filter(|_| may_be_data))
        };
        let binary = is_binary(path, if change.after().is_some() { &new } else { &old });
        let was_unseen = |before: &Entry| {
            let unseen_before =
                by_path(&before.path).or_else(|| Omission::by_size(&before.path, old.len()));
            let unseen_now = by_path(path).or_else(|| Omission::by_size(path, old.len()));
            is_binary(&before.path, &old)
                || changes_role(&before.path, path)
                || (unseen_before.is_some() && unseen_now.is_none())
        };
        // A file moved from where it was not reviewed in its new role is treated as all new.
        if !binary && change.after().is_some() && change.before().is_some_and(was_unseen) {
            old.clear();
        }
        let too_long = [&old, &new]
            .iter()
            .any(|text| text.lines().nth(MAX_FILE_LINES).is_some());
        let opaque = binary || false_mark || too_large || too_long;
        let hunks = if opaque {
            Vec::new()
        } else {
            hunks(&old, &new, CONTEXT_LINES)
        };
        let changed = hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .filter(|line| line.kind != LineKind::Context);
        let as_data = |changed_bytes| {
            by_path(path).or_else(|| Omission::by_size(path, changed_bytes).filter(|_| may_be_data))
        };
        let only_submodule = [change.before(), change.after()]
            .into_iter()
            .flatten()
            .all(|entry| entry.mode == Mode::Submodule);
        let omission = match config.omits(path) {
            _ if only_submodule => Some(Omission::Submodule),
            Some(omission) => Some(omission),
            // A deleted binary of any type leaves nothing unreviewed, so it is not a gap.
            None if binary && change.after().is_none() => Some(Omission::BinaryAsset),
            None if binary => Some(Omission::of_binary(path)),
            None if false_mark => Some(Omission::FalseMark),
            None if too_large => Some(Omission::TooLarge),
            None if too_long => as_data(usize::MAX).or(Some(Omission::TooLong)),
            None if is_lfs_pointer(&new) => Some(Omission::of_lfs_pointer(path)),
            None => as_data(
                changed
                    .map(|line| lossless::to_bytes(&line.text).len() + 1)
                    .sum(),
            ),
        };
        Ok(Self {
            change,
            old,
            new,
            encodings,
            hunks,
            opaque,
            omission,
        })
    }

    /// If a reviewable file is renamed into an omitted one, returns the deletion of its old path,
    /// so that the removal is still reviewed.
    pub fn hidden_removal(
        &self,
        repository: &Repository,
        config: &TrustedConfig,
    ) -> Result<Option<Self>> {
        match &self.change {
            Change::Modified { old, new } if old.path != new.path && self.omission.is_some() => {
                let removal = Self::read(repository, Change::Deleted(old.clone()), config)?;
                Ok(removal.omission.is_none().then_some(removal))
            }
            _ => Ok(None),
        }
    }

    fn old_path(&self) -> &str {
        self.change
            .before()
            .map_or(self.change.path(), |old| &old.path)
    }

    /// The secrets in both texts, unless no line of them is shown.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let sides = [
            (self.old_path(), &self.old),
            (self.change.path(), &self.new),
        ];
        let shown = sides.into_iter().filter(|_| !self.opaque);
        shown.flat_map(|(path, text)| playrunner_rules::secrets_in(path, text))
    }

    fn lines(&self, kind: LineKind) -> impl Iterator<Item = &Line> {
        self.hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .filter(move |line| line.kind == kind)
    }

    pub fn added_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines(LineKind::Added)
    }
}

pub(crate) struct ChangedFile {
    pub change: Change,
    pub omission: Option<Omission>,
    /// An earlier review saw it as it is.
    pub sent_before: bool,
    /// New line numbers, ascending.
    pub added: Vec<usize>,
    /// Old line numbers, ascending.
    pub removed: Vec<usize>,
    /// Numbered rows, masked. Empty for an omitted file.
    pub diff: String,
    /// It is deleted, and `diff` holds only its head.
    pub is_shortened: bool,
    /// The names of the domains whose guidance fits it.
    pub domains: Vec<&'static str>,
    rows: Vec<Row>,
}

/// Where a line of the new file starts in a diff.
struct Row {
    offset: usize,
    line: usize,
}

impl ChangedFile {
    pub(super) fn new(
        loaded: Loaded,
        sent_before: bool,
        screening: Screening,
        sources: &Sources,
    ) -> Self {
        let (diff, rows) = match loaded.omission {
            None => render(&loaded, screening, sources),
            Some(_) => Default::default(),
        };
        Self {
            added: loaded.lines(LineKind::Added).map(|line| line.new).collect(),
            removed: loaded
                .lines(LineKind::Removed)
                .map(|line| line.old)
                .collect(),
            diff,
            rows,
            is_shortened: false,
            domains: Vec::new(),
            omission: loaded.omission,
            sent_before,
            change: loaded.change,
        }
    }

    /// Keeps only the head of a long deleted file. What matters of a deletion is who still needs
    /// the file, and the context shows that.
    pub(super) fn shorten_if_deleted(&mut self) {
        if self.change.after().is_some() || self.diff.len() <= MAX_DELETED_BYTES {
            return;
        }
        let head = &self.diff[..self.diff.floor_char_boundary(DELETED_HEAD_BYTES)];
        self.diff = format!(
            "all {} removed; only the start is shown, and `read_file` has the rest at revision `base`\n{}",
            count(self.removed.len(), "line"),
            &head[..head.rfind('\n').map_or(0, |end| end + 1)]
        );
        self.is_shortened = true;
    }

    pub fn path(&self) -> &str {
        self.change.path()
    }

    pub(super) fn for_context(&self) -> playrunner_context::Change {
        playrunner_context::Change {
            path: self.path().to_owned(),
            old_path: self.change.before().map(|old| old.path.clone()),
            deleted: self.change.after().is_none(),
            added: self.added.clone(),
            removed: self.removed.clone(),
        }
    }

    /// Why the model is not shown it, if it is not.
    pub fn why_omitted(&self) -> Option<String> {
        let omission = self.omission?;
        Some(match &self.change {
            _ if omission != Omission::Submodule => omission.to_string(),
            Change::Added(new) => format!("{omission} added at {}", new.id),
            Change::Deleted(old) => format!("{omission} removed at {}", old.id),
            Change::Modified { old, new } => {
                format!("{omission} moved from {} to {}", old.id, new.id)
            }
        })
    }

    /// The warning for a file that became a submodule: only its removed lines are reviewed.
    pub fn unread_submodule(&self) -> Option<String> {
        let new = self.change.after()?;
        (new.mode == Mode::Submodule && self.omission.is_none()).then(|| {
            format!(
                "{} is now a submodule at {}, whose files were not reviewed.",
                one_line(&new.path),
                new.id
            )
        })
    }

    /// The last line of the new file that these bytes of the diff show.
    pub fn last_line_in(&self, bytes: &std::ops::Range<usize>) -> Option<usize> {
        let row = self.rows.iter().rfind(|row| bytes.contains(&row.offset));
        row.map(|row| row.line)
    }

    pub fn header(&self) -> String {
        let path = one_line(self.path());
        let old_path = self
            .change
            .before()
            .map_or(path.clone(), |old| one_line(&old.path));
        let mut header = format!("diff --git a/{old_path} b/{path}\n");
        let _ = match &self.change {
            Change::Added(new) => writeln!(header, "new {}", describe(new.mode)),
            Change::Deleted(old) => writeln!(header, "deleted {}", describe(old.mode)),
            Change::Modified { old, new } if old.mode != new.mode => writeln!(
                header,
                "mode changed from {} to {}",
                describe(old.mode),
                describe(new.mode)
            ),
            Change::Modified { new, .. } if !new.mode.is_file() => {
                writeln!(header, "changed {}", describe(new.mode))
            }
            Change::Modified { .. } => Ok(()),
        };
        if old_path != path {
            let _ = writeln!(header, "renamed from {old_path}");
        }
        header
    }
}

fn describe_encoding(encoding: Encoding) -> &'static str {
    match encoding {
        Encoding::Utf8 => "text with no byte-order mark",
        Encoding::Utf8Marked => "UTF-8 with a byte-order mark",
        Encoding::Utf16Le => "UTF-16",
        Encoding::Utf16Be => "big-endian UTF-16",
    }
}

/// How each line ends, which its row does not show. A last line with no ending is left out.
fn endings(text: &str) -> Vec<&'static str> {
    text.match_indices('\n')
        .map(|(end, _)| {
            if text[..end].ends_with('\r') {
                "CRLF"
            } else {
                "LF"
            }
        })
        .collect()
}

fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::File => "file (100644)",
        Mode::Executable => "executable file (100755)",
        Mode::Symlink => "symlink (120000)",
        Mode::Submodule => "submodule (160000)",
    }
}

fn render(loaded: &Loaded, screening: Screening, sources: &Sources) -> (String, Vec<Row>) {
    // Whole files are masked, since a hunk may hold only the middle of a private key.
    let path = loaded.change.path();
    let shown = |stored_at, text| sources.clean_file(stored_at, &screening.apply(path, text));
    let (old, new) = (
        shown(loaded.old_path(), &loaded.old),
        shown(path, &loaded.new),
    );
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let (mut diff, mut rows) = (String::new(), Vec::new());
    if let [Some(before), Some(after)] = loaded.encodings
        && before != after
    {
        let [before, after] = [before, after].map(describe_encoding);
        let _ = writeln!(diff, "encoding changed from {before} to {after}");
    }
    let (old_endings, new_endings) = (endings(&loaded.old), endings(&loaded.new));
    if let (Some(before), Some(after)) = (old_endings.first(), new_endings.first())
        && before != after
    {
        let _ = writeln!(diff, "line endings changed to {after}");
    }
    let only_adds_ending = |short: &str, long: &str| {
        !short.is_empty()
            && !short.ends_with('\n')
            && matches!(long.strip_prefix(short), Some("\n" | "\r\n"))
    };
    if only_adds_ending(&loaded.old, &loaded.new) {
        diff.push_str("a line ending was added at the end of the file\n");
    } else if only_adds_ending(&loaded.new, &loaded.old) {
        diff.push_str("the line ending at the end of the file was removed\n");
    }
    for hunk in &loaded.hunks {
        diff.push_str("@@\n");
        for line in &hunk.lines {
            let (marker, number, lines, endings) = match line.kind {
                LineKind::Context => (' ', line.new, &new, &new_endings),
                LineKind::Added => ('+', line.new, &new, &new_endings),
                LineKind::Removed => ('-', line.old, &old, &old_endings),
            };
            let mut rest = lines.get(number - 1).copied().unwrap_or_default();
            if line.kind != LineKind::Removed {
                rows.push(Row {
                    offset: diff.len(),
                    line: number,
                });
            }
            let _ = write!(diff, "{number:>4} {marker}");
            while rest.len() > ROW_BYTES {
                let (row, later) = rest.split_at(rest.floor_char_boundary(ROW_BYTES));
                let _ = write!(diff, "{row}\n     >");
                rest = later;
            }
            let _ = writeln!(diff, "{rest}");
            if let Some(ending) = endings.get(number - 1)
                && line.kind != LineKind::Context
                && *ending != endings[0]
            {
                let _ = writeln!(
                    diff,
                    "the line above ends in {ending}, unlike the file's first"
                );
            }
        }
    }
    (diff, rows)
}
