//! The rules that teams have written for people and for other tools, and the files that they import.

use std::collections::BTreeSet;

use playrunner_git::{Change, Tree};
use playrunner_text::{clip_bytes, one_line};

use super::config::{globs, read_first};
use super::{Error, Guideline};

/// In any directory, for what lies under it.
const OF_DIRECTORIES: [&str; 5] = [
    "REVIEW.md",
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    ".cursor/BUGBOT.md",
];
const COPILOT: &str = ".github/copilot-instructions.md";
const MAX_FILE_BYTES: usize = 16 << 10;
const MAX_ALL_BYTES: usize = 48 << 10;
const MAX_IMPORT_DEPTH: usize = 5;

/// Whether a file is read for its rules, even if no other imports it.
pub(super) fn is_guideline(path: &str) -> bool {
    let is_named = |name: &&str| {
        (path.strip_suffix(name)).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
    };
    path == COPILOT || is_for_paths(path) || OF_DIRECTORIES.iter().any(is_named)
}

fn is_for_paths(path: &str) -> bool {
    path.starts_with(".github/instructions/") && path.ends_with(".instructions.md")
}

/// Adds the files that apply to `changes` to `found`: the most general first.
pub(super) fn gather(
    tree: &Tree,
    changes: &[Change],
    found: &mut Vec<Guideline>,
) -> Result<(), Error> {
    let mut reader = Reader {
        tree,
        found,
        room: MAX_ALL_BYTES,
        seen: BTreeSet::new(),
    };
    let directories = changes.iter().flat_map(|change| {
        let path = change.path();
        path.match_indices('/').map(|(end, _)| &path[..=end])
    });
    for directory in directories.chain([""]).collect::<BTreeSet<_>>() {
        for name in OF_DIRECTORIES {
            reader.read(&format!("{directory}{name}"), 0)?;
        }
        if directory.is_empty() {
            reader.read(COPILOT, 0)?;
        }
    }
    for entry in tree.entries()?.iter().filter(|it| is_for_paths(&it.path)) {
        if let Some((path, text)) = read_first(tree, &[&entry.path])?
            && let Some(rules) = applying(&text, changes)
        {
            reader.take(&path, rules, 0)?;
        }
    }
    Ok(())
}

struct Reader<'a> {
    tree: &'a Tree,
    found: &'a mut Vec<Guideline>,
    room: usize,
    seen: BTreeSet<String>,
}

impl Reader<'_> {
    fn read(&mut self, path: &str, depth: usize) -> Result<(), Error> {
        if self.room > 0
            && self.seen.insert(path.to_owned())
            && let Some((_, text)) = read_first(self.tree, &[path])?
        {
            self.take(path, &text, depth)?;
        }
        Ok(())
    }

    fn take(&mut self, path: &str, text: &str, depth: usize) -> Result<(), Error> {
        let text = clip_bytes(text.trim(), MAX_FILE_BYTES.min(self.room));
        // CLAUDE.md is often a link to AGENTS.md, or a copy.
        if self.room == 0 || text.is_empty() || self.found.iter().any(|known| known.text == text) {
            return Ok(());
        }
        self.room = self.room.saturating_sub(text.len());
        let imported = Vec::from_iter(imports(&text).filter_map(|name| beside(path, name)));
        self.found.push(Guideline {
            source: one_line(path),
            text,
        });
        for path in imported.iter().filter(|_| depth < MAX_IMPORT_DEPTH) {
            self.read(path, depth + 1)?;
        }
        Ok(())
    }
}

/// What follows a path file's front matter, if that names a changed file.
fn applying<'a>(text: &'a str, changes: &[Change]) -> Option<&'a str> {
    let (header, rest) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
    // Not read as YAML, which a pattern that starts with `*` and has no quotes is not.
    let field = |name: &str| {
        let (_, after) = header.split_once(&format!("\n{name}:"))?;
        let mut lines = after.lines();
        let first = lines.next().unwrap_or_default();
        let items = lines.map_while(|line| line.trim_start().strip_prefix("- "));
        Some(Vec::from_iter(std::iter::once(first).chain(items)).join(","))
    };
    if field("excludeAgent").is_some_and(|agents| agents.contains("code-review")) {
        return None;
    }
    let (patterns, mut braces) = (field("applyTo")?, 0);
    let between_patterns = |character| {
        braces += i32::from(character == '{') - i32::from(character == '}');
        character == ',' && braces == 0
    };
    let patterns = patterns.trim();
    let listed = patterns
        .strip_prefix('[')
        .and_then(|it| it.strip_suffix(']'));
    let mut sets = (listed.unwrap_or(patterns).split(between_patterns))
        .filter_map(|pattern| globs(&[pattern.trim().trim_matches(['"', '\'']).to_owned()]).ok());
    sets.any(|set| changes.iter().any(|change| set.is_match(change.path())))
        .then_some(rest)
}

/// The names after `@`, outside code.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let outside_blocks = text.split("```").step_by(2).flat_map(str::lines);
    outside_blocks
        .flat_map(|line| line.split('`').step_by(2))
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'))
        .map(|name| name.trim_end_matches(['.', ',', ';', ':', ')']))
}

/// The path of `name`, from the file at `path`, unless it leads out of the repository.
fn beside(path: &str, name: &str) -> Option<String> {
    if name.is_empty() || name.starts_with(['/', '~']) {
        return None;
    }
    let mut parts = Vec::from_iter(path.split('/'));
    parts.pop();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
