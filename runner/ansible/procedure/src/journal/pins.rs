//! Digests of the files that a run depends on. An edit can shift a task's line or change what an
//! approved template holds, so a resume needs them all as they were.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::Error;
use crate::playbook::Playbook;

/// Folders beside a playbook whose existing files are pinned. New files are allowed, since a run
/// may write there.
const FOLDERS: [&str; 8] = [
    "files",
    "handlers",
    "library",
    "module_utils",
    "roles",
    "tasks",
    "templates",
    "vars",
];
/// Folders that Ansible reads whole, so that a new file is a change too.
const WHOLE_FOLDERS: [&str; 2] = ["group_vars", "host_vars"];

/// By path, relative to the playbook's directory, since each job has its project in a new place.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pins(BTreeMap<PathBuf, String>);

impl Pins {
    /// Pins the files that the playbooks refer to, those in Ansible's usual folders, and `others`.
    pub fn of_project(
        root: &Path,
        playbooks: &[Playbook],
        others: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let mut paths: Vec<PathBuf> = others.into_iter().collect();
        let sources = playbooks.iter().flat_map(|playbook| &playbook.sources);
        paths.extend(sources.flat_map(|source| files(source)));
        let imported = playbooks.iter().flat_map(|playbook| &playbook.directories);
        let folders: BTreeSet<&Path> = imported.map(PathBuf::as_path).chain([root]).collect();
        for folder in folders {
            paths.extend(WHOLE_FOLDERS.map(|name| folder.join(name)));
            for entry in fs_err::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                if FOLDERS.contains(&&*name) || name.ends_with("_plugins") || name.ends_with(".j2")
                {
                    paths.extend(files(&entry.path()));
                }
            }
        }
        let mut pins = Self::default();
        for path in paths {
            pins.add(root, &relative(&path, root));
        }
        pins
    }

    /// Pins a file or a whole folder, unless it is pinned, and returns that one pin.
    pub(crate) fn add(&mut self, root: &Path, path: &Path) -> Option<Self> {
        if self.0.contains_key(path) || path.to_str().is_none() {
            return None;
        }
        let new = Self([(path.to_owned(), digest(&root.join(path)))].into());
        self.extend(&new);
        Some(new)
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    pub fn check(&self, root: &Path) -> Result<(), Error> {
        let changed = self
            .0
            .iter()
            .filter(|(path, pinned)| digest(&root.join(path)) != **pinned);
        let names: Vec<String> = changed
            .take(10)
            .map(|(path, _)| path.display().to_string())
            .collect();
        if names.is_empty() {
            Ok(())
        } else {
            Err(Error::Edited(names))
        }
    }
}

fn relative(path: &Path, root: &Path) -> PathBuf {
    let from = |(up, base): (usize, &Path)| {
        let way: PathBuf = std::iter::repeat_n("..", up).collect();
        Some(way.join(path.strip_prefix(base).ok()?))
    };
    let found = root.ancestors().enumerate().find_map(from);
    found.unwrap_or_else(|| path.to_owned())
}

/// A file itself, or those below a folder, without what editors, git and Python leave there.
fn files(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let litter = |name: &str| name.starts_with('.') || name.ends_with('~') || name == "__pycache__";
    walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| {
            entry.depth() == 0 || !litter(&entry.file_name().to_string_lossy())
        })
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

/// A path that is absent or unreadable has a digest too: Ansible cannot use it either.
fn digest(path: &Path) -> String {
    let mut all = Context::new(&SHA256);
    for file in files(path) {
        let name = file.strip_prefix(path).unwrap_or(&file);
        all.update(name.as_os_str().as_encoded_bytes());
        all.update(
            content_digest(&file)
                .as_ref()
                .map_or(&[], |digest| digest.as_ref()),
        );
    }
    hex::encode(all.finish())
}

fn content_digest(path: &Path) -> io::Result<ring::digest::Digest> {
    let (mut file, mut content, mut buffer) = (
        fs_err::File::open(path)?,
        Context::new(&SHA256),
        vec![0; 1 << 16],
    );
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(content.finish()),
            length => content.update(&buffer[..length]),
        }
    }
}
