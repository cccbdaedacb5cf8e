//! Isolation with bubblewrap: the system's programs read-only, and only named paths besides.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::{Layout, word, words};
use crate::Options;

const BASE: &str = "--die-with-parent --unshare-pid --dev-bind /dev dev --proc /proc --dir /tmp \
    --ro-bind /bin /bin --ro-bind /etc /etc --ro-bind /usr /usr --ro-bind-try /opt /opt \
    --symlink usr/lib /lib --symlink usr/lib64 /lib64";

/// What goes before the job's command. `cwd` moves to the project's copy, if one is asked for.
pub(super) fn wrapper(
    program: &str,
    options: &Options,
    layout: &Layout,
    cwd: &mut PathBuf,
    scratch: &mut Vec<TempDir>,
) -> Result<Vec<String>> {
    let existing = |paths: &[String]| -> BTreeSet<PathBuf> {
        paths
            .iter()
            .filter_map(|path| Path::new(path).canonicalize().ok())
            .collect()
    };
    let mut shown = existing(&options.process_isolation_show_paths);
    shown.insert(fs_err::canonicalize(&layout.root)?);
    if !layout.artifacts.starts_with(&layout.root) {
        shown.insert(layout.artifacts.clone());
    }
    if let Some(base) = &options.directory_isolation_base_path
        && *cwd == layout.project
    {
        let copy = tempfile::Builder::new()
            .prefix("runner_di_")
            .disable_cleanup(options.keeps_project_copy)
            .tempdir_in(base)?;
        copy_tree(&layout.project, copy.path())?;
        *cwd = fs_err::canonicalize(copy.path())?;
        shown.insert(cwd.clone());
        scratch.push(copy);
    }

    let base = options
        .process_isolation_path
        .as_ref()
        .map_or_else(std::env::temp_dir, PathBuf::from);
    let blanks = tempfile::Builder::new()
        .prefix("ansible_runner_pi_")
        .tempdir_in(base)?;
    let mut mounts = Vec::new();
    mounts.extend(
        existing(&options.process_isolation_ro_paths)
            .into_iter()
            .map(|path| (path.clone(), "--ro-bind", path)),
    );
    mounts.extend(shown.into_iter().map(|path| (path.clone(), "--bind", path)));
    for (index, path) in existing(&options.process_isolation_hide_paths)
        .into_iter()
        .enumerate()
    {
        let blank = blanks.path().join(index.to_string());
        if path.is_dir() {
            fs_err::create_dir(&blank)?;
        } else {
            fs_err::write(&blank, "")?;
        }
        mounts.push((path, "--bind", blank));
    }
    scratch.push(blanks);
    // Outer paths first, so that what is hidden or read-only inside a shown path stays so.
    mounts.sort_by(|left, right| left.0.cmp(&right.0));

    let mut command: Vec<String> = [program]
        .into_iter()
        .chain(BASE.split(' '))
        .map(String::from)
        .collect();
    for (target, flag, source) in mounts {
        command.extend(words([flag, &word(source), &word(target)]));
    }
    command.extend(["--chdir".into(), word(fs_err::canonicalize(&*cwd)?)]);
    Ok(command)
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs_err::create_dir(target)?;
        } else if entry.file_type().is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, target)?;
        } else if entry.file_type().is_file() {
            fs_err::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
