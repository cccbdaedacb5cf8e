//! Removing stored reviews, which happens only where the user has set a retention.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::{SUMMARY, Store, children, modified};
use crate::Report;

/// A project in subgroups, its branch, its replays and a review.
const MAX_DEPTH: usize = 24;

impl Store {
    /// Removes the reviews that were last made or shown before `cutoff`. Those of `shown` are
    /// marked as shown now.
    pub fn forget_before(&self, cutoff: SystemTime, shown: &[Report]) -> io::Result<()> {
        for files in shown.iter().filter_map(|report| report.files.as_ref()) {
            std::fs::File::open(&files.directory)?.set_modified(SystemTime::now())?;
        }
        forget_under(&self.base, cutoff, MAX_DEPTH)
    }
}

/// The base may hold other things, so only what is named and filled as a review goes.
fn forget_under(directory: &Path, cutoff: SystemTime, depth: usize) -> io::Result<()> {
    for child in children(directory).filter(|it| depth > 0 && !it.is_symlink() && it.is_dir()) {
        let name = child.file_name().unwrap_or_default().to_string_lossy();
        let is_dated = (name.get(..10)).is_some_and(|it| it.parse::<jiff::civil::Date>().is_ok());
        if !(is_dated && child.join(SUMMARY).is_file() && child.join("findings.md").is_file()) {
            forget_under(&child, cutoff, depth - 1)?;
        } else if modified(&child).is_some_and(|at| at < cutoff) {
            fs_err::remove_dir_all(&child)?;
        }
    }
    Ok(())
}
