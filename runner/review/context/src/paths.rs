//! What a path says about a file.

use playrunner_files::role::Role;
pub use playrunner_files::role::{is_document, is_test, tested_stem};

use crate::words::listed;

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// Whether the file is under a folder with one of these space-separated names.
pub fn has_folder(path: &str, names: &str) -> bool {
    folder(path).split('/').any(|part| listed(names, part))
}

/// The word that another file would import this one by.
pub fn module(path: &str) -> &str {
    if extension(path) == "go" || listed("__init__ mod lib index", stem(path)) {
        file_name(folder(path).trim_end_matches("/src"))
    } else {
        stem(path)
    }
}

pub fn is_vendored(path: &str) -> bool {
    has_folder(
        path,
        "vendor _vendor node_modules third_party site-packages",
    )
}

/// How many folders one must leave and enter to get from one file to the other.
pub fn distance(one: &str, other: &str) -> usize {
    let parts = |path| folder(path).split_terminator('/');
    let shared = parts(one).zip(parts(other)).take_while(|(a, b)| a == b);
    parts(one).count() + parts(other).count() - 2 * shared.count()
}

/// The Ansible role that a file belongs to.
pub fn role(path: &str) -> Option<&str> {
    let parts: Vec<&str> = folder(path).split('/').collect();
    let content = "tasks defaults vars handlers templates files meta";
    let start = parts.iter().position(|part| *part == "roles")?;
    let pair = parts[start + 1..]
        .windows(2)
        .find(|p| listed(content, p[1]))?;
    Some(pair[0])
}

/// Whether both files are named after a platform, and not after the same one.
pub fn is_for_another_platform(one: &str, other: &str) -> bool {
    let platform = |path: &str| {
        let mut words = path.split(|c: char| !c.is_ascii_alphanumeric());
        words.find_map(|word| match word {
            "win" | "win32" | "windows" => Some("windows"),
            "unix" | "posix" | "linux" | "darwin" | "macos" | "bsd" | "freebsd" => Some("unix"),
            _ => None,
        })
    };
    matches!((platform(one), platform(other)), (Some(one), Some(other)) if one != other)
}

pub fn is_binary(path: &str) -> bool {
    let types = "png jpg jpeg gif webp ico pdf zip gz xz jar woff woff2 ttf mp3 mp4 so a bin";
    listed(types, extension(path))
}

pub fn is_translation(path: &str) -> bool {
    Role::of(path) == Role::Translation
}
