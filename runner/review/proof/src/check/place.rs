//! The place that a failure's output names.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::difference::resolve;
use crate::{Difference, pattern};

/// Each may cost a pass over the tree's listing.
const MAX_MENTIONS: usize = 300;

/// `path:12` for most tools, `"path", line 12` for Python and `path(12,3)` for TypeScript.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"File "([^"]+)", line (\d+)|([^\s"'`():=,<>\[\]]+)(?::|\(|: line )(\d+)"#)
});
static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*[mK]"));

/// The best of the head's files that `failed` mentions: not in a warning, and then in the change.
/// What the passing base printed too is no sign of the failure.
pub fn named(failed: &str, passed: &str, difference: &Difference) -> Option<(String, usize)> {
    let (failed, passed) = (
        COLOUR.replace_all(failed, ""),
        COLOUR.replace_all(passed, ""),
    );
    let known = HashSet::<&str>::from_iter(passed.lines());
    let mut previous = "";
    let mentions = failed.lines().flat_map(|line| {
        // rustc gives the place on the line after the message.
        let message = if line.contains("--> ") {
            previous
        } else {
            line
        };
        let is_warning = message.to_lowercase().contains("warning");
        previous = line;
        let line = if known.contains(line) { "" } else { line };
        MENTION
            .captures_iter(line)
            .map(move |it| (is_warning, it.extract::<2>().1))
    });
    let places = mentions
        .take(MAX_MENTIONS)
        .filter_map(|(is_warning, [path, line])| {
            let entry = resolve(&difference.head, path)?;
            let line = line.parse().ok().filter(|line| *line > 0)?;
            let is_elsewhere = difference.change(&entry.path).is_none();
            let rank = (
                is_warning,
                !difference.adds(&entry.path, line),
                is_elsewhere,
            );
            Some((rank, entry, line))
        });
    let (_, entry, line) = places.min_by_key(|(rank, ..)| *rank)?;
    let exists = line <= difference.text(Some(entry)).lines().count();
    exists.then(|| (entry.path.clone(), line))
}
