//! The files that decide what a setup installs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use playrunner_git::{Change, LineKind, Result, Tree, hunks};
use regex::Regex;

use super::Recipe;
use crate::{Difference, paths_in, pattern};

/// Lock files, and the manifests that stand in for them. Each matches at any depth.
const LOCK_FILES: &str = "*.lock *.lockb *.lockfile *-lock.json *-lock.yaml *-lock.yml *.lock.json \
    *requirements*.txt *requirements*.in *requirements*.yml *requirements*.yaml requirements/*.txt \
    *constraints*.txt pyproject.toml pylock*.toml setup.py setup.cfg Pipfile environment.yml \
    .python-version galaxy.yml Cargo.toml rust-toolchain rust-toolchain.toml go.mod go.sum go.work \
    package.json npm-shrinkwrap.json Gemfile *.gemspec composer.json pom.xml build.gradle \
    build.gradle.kts libs.versions.toml conanfile.* vcpkg.json subprojects/*.wrap";

static LOCKS: LazyLock<GlobSet> = LazyLock::new(|| {
    let glob = |name| (GlobBuilder::new(&format!("**/{name}")).literal_separator(true)).build();
    let globs: std::result::Result<Vec<_>, _> = LOCK_FILES.split_whitespace().map(glob).collect();
    globs
        .and_then(GlobSet::new)
        .expect("the patterns are valid")
});

static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*"?version"?\s*[=:]"#));

/// The lock files, and any file that the setup commands name.
pub struct Inputs {
    named: BTreeSet<String>,
}

impl Inputs {
    pub fn of(recipe: &Recipe) -> Self {
        let words = recipe.setup.iter().flat_map(|command| paths_in(command));
        let files = words.map(|word| if word == "make" { "Makefile" } else { word });
        Self {
            named: files.map(str::to_owned).collect(),
        }
    }

    pub fn include(&self, path: &str) -> bool {
        self.named.contains(path) || LOCKS.is_match(path)
    }

    /// Whether a setup might install something more after this change. A comment, the project's own
    /// version, or a new file that nothing refers to, cannot bring that about.
    pub fn may_grow_by(&self, difference: &Difference, change: &Change) -> bool {
        let path = change.path();
        if !self.include(path) || (change.before().is_none() && !self.named.contains(path)) {
            return false;
        }
        let [old, new] = [change.before(), change.after()].map(|it| difference.text(it));
        // In a lock file, a dependency's new version comes with a new checksum.
        let is_lock = path.contains(".lock") || path.contains("-lock.");
        let own_version = new.lines().position(|line| VERSION.is_match(line));
        let edits = hunks(&old, &new, 0);
        let mut added = (edits.iter().flat_map(|it| &it.lines))
            .filter(|line| line.kind == LineKind::Added && Some(line.new - 1) != own_version);
        added.any(|line| {
            let text = line.text.trim();
            let is_remark = text.is_empty() || text.starts_with('#') || text.starts_with("//");
            !(is_remark || (is_lock && VERSION.is_match(text)))
        })
    }

    /// The path and the object id of each.
    pub fn in_tree(&self, tree: &Tree) -> Result<Vec<(String, String)>> {
        let inputs = tree.entries()?.iter().filter(|it| self.include(&it.path));
        Ok(Vec::from_iter(
            inputs.map(|it| (it.path.clone(), it.id.to_string())),
        ))
    }
}
