//! The oldest versions and the platforms that a project says it supports.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use playrunner_git::{Entry, Tree};

use crate::gather::Change;
use crate::language::family;
use crate::paths::{extension, file_name, folder};
use crate::words::{listed, words};

const MAX_FILES: usize = 40;
const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_LINES_PER_FILE: usize = 4;
const MAX_LINES: usize = 10;

/// For a language family: its manifests' names or extensions, and how their lines on versions start
/// or what they hold.
const MANIFESTS: [(&str, &str, &[&str]); 11] = [
    (
        "py",
        "pyproject.toml setup.cfg setup.py",
        &["requires-python", "python_requires", "^python ="],
    ),
    ("py", "runtime.yml", &["requires_ansible"]),
    (
        "ansible",
        "runtime.yml main.yml",
        &["requires_ansible", "min_ansible_version"],
    ),
    ("go", "go.mod", &["^go "]),
    ("rs", "Cargo.toml", &["^rust-version = ", "^edition = "]),
    (
        "js",
        "package.json tsconfig.json",
        &["\"node\":", "\"target\":", "\"browserslist\":"],
    ),
    (
        "java",
        "pom.xml build.gradle build.gradle.kts",
        &[
            "<maven.compiler.",
            "<release>",
            "<source>",
            "sourceCompatibility",
        ],
    ),
    (
        "c",
        "CMakeLists.txt meson.build configure.ac Makefile",
        &["_STANDARD ", "c_std=", "cpp_std=", "-std=", "AC_PROG_CC_C"],
    ),
    (
        "cs",
        "csproj Directory.Build.props",
        &["<TargetFramework", "<LangVersion"],
    ),
    ("rb", "gemspec", &["required_ruby_version"]),
    ("php", "composer.json", &["\"php\":"]),
];

const CI_FILES: &str = ".gitlab-ci.yml .cirrus.yml .travis.yml appveyor.yml .appveyor.yml \
    azure-pipelines.yml .zuul.yaml Jenkinsfile";
const CI_FOLDERS: &str = ".github/workflows .circleci .builds zuul.d";
/// A platform, and the words by which a CI file or a manifest names it.
const PLATFORMS: [(&str, &str); 14] = [
    ("Windows", "windows win32 mingw msvc"),
    ("macOS", "macos darwin osx"),
    ("FreeBSD", "freebsd"),
    ("OpenBSD", "openbsd"),
    ("Debian or Ubuntu", "debian ubuntu"),
    (
        "Red Hat or Fedora",
        "rhel centos fedora rockylinux almalinux",
    ),
    ("musl", "alpine musl"),
    ("Android", "android"),
    ("WebAssembly", "wasm wasm32"),
    ("64-bit Arm", "aarch64 arm64"),
    ("32-bit machines", "i386 i686 armv7 armhf m32"),
    ("big-endian machines", "s390x"),
    ("RISC-V", "riscv64"),
    ("PyPy", "pypy pypy3"),
];

#[derive(Default)]
pub struct Support {
    /// The paths and lines where manifests state a version.
    pub versions: Vec<(String, usize)>,
    pub platforms: Vec<&'static str>,
}

/// Reads the manifests above the changed files, and the CI configuration.
pub fn support(tree: &Tree, changes: &[Change]) -> Support {
    let families: BTreeSet<&str> = changes.iter().map(|change| family(&change.path)).collect();
    let markers = |path: &str| -> Vec<&str> {
        let name = file_name(path);
        let rows = MANIFESTS.iter().filter(|(family, names, _)| {
            families.contains(family) && (listed(names, name) || listed(names, extension(name)))
        });
        let markers = Vec::from_iter(rows.flat_map(|(.., markers)| markers.iter().copied()));
        // Ansible keeps its manifests in a folder of their own.
        let home = match extension(name) {
            "yml" => folder(path).strip_suffix("meta"),
            _ => path.strip_suffix(name),
        };
        let is_above = |home| changes.iter().any(|change| change.path.starts_with(home));
        match !markers.is_empty() && home.is_some_and(is_above) {
            true => markers,
            false => Vec::new(),
        }
    };
    let is_ci = |path: &str| listed(CI_FILES, path) || listed(CI_FOLDERS, folder(path));
    let entries = tree.entries().unwrap_or_default().iter();
    let mut files: Vec<&Entry> = entries
        .filter(|it| it.mode.is_file() && (is_ci(&it.path) || !markers(&it.path).is_empty()))
        .collect();
    files.sort_by_key(|entry| is_ci(&entry.path));
    files.truncate(MAX_FILES);
    if files.is_empty() {
        return Support::default();
    }

    let (mut versions, mut named) = (Vec::new(), BTreeSet::new());
    let _ = tree
        .repository()
        .each_blob(&files, MAX_FILE_BYTES, |entry, blob| {
            let (text, markers) = (blob.text(), markers(&entry.path));
            let states = |line: &str| {
                markers.iter().any(|marker| match marker.strip_prefix('^') {
                    Some(start) => line.starts_with(start),
                    None => line.contains(marker),
                })
            };
            let lines = (1..).zip(text.lines()).filter(|(_, line)| states(line));
            let lines = lines.take(MAX_LINES_PER_FILE);
            versions.extend(lines.map(|(number, _)| (entry.path.clone(), number)));
            if is_ci(&entry.path) || entry.path.ends_with("meta/main.yml") {
                named.extend(words(&text).map(|(_, word)| word.to_lowercase()));
            }
            ControlFlow::Continue(())
        });
    versions.truncate(MAX_LINES);
    let is_named = |(_, words): &&(&str, &str)| words.split(' ').any(|word| named.contains(word));
    Support {
        versions,
        platforms: PLATFORMS.iter().filter(is_named).map(|it| it.0).collect(),
    }
}
