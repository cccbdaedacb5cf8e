//! The paths that a fix may not touch: whatever decides if it passes, or runs with credentials.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use playrunner_engine::checklist;
use playrunner_files::role::is_test;
use playrunner_git::{Mode, Tree};
pub use playrunner_proof::paths_in;

use crate::{AttemptError, reject};

const CI: &str = ".github .gitlab .gitlab-ci* *.gitlab-ci.* .gitea .forgejo .circleci .travis.yml \
    Jenkinsfile* azure-pipelines* .azure-pipelines .buildkite .tekton .drone.* .woodpecker* .ci \
    .semaphore .concourse codefresh.yml \
    bitbucket-pipelines.yml .zuul* zuul.d zuul.yaml .cirrus.* appveyor.yml .appveyor.yml \
    cloudbuild.* buildspec.* .packit.* .pre-commit-config.* .githooks .husky CODEOWNERS";
const REVIEW: &str = ".playrunner.y*ml REVIEW.md AGENTS.md CLAUDE.md BUGBOT.md";
const GIT: &str = ".git .gitattributes .gitmodules";
/// Test runners load these unasked, so one can switch off every other test.
const TEST_SETUP: &str = "conftest.py sitecustomize.py pytest.ini .pytest.ini tox.ini noxfile.py \
    jest.config.* vitest.config.* .mocharc* .rspec phpunit.xml*";
/// A file that a judging command names is a test too, if one of these is a word of its path.
const JUDGING_WORDS: &str =
    "check checks ci lint repro reproduce selfcheck selftest smoke test tests validate verify";
/// A program, and the files that say what it runs or would be run in its place.
const TASK_RUNNERS: [(&str, &str); 7] = [
    ("pytest", "pyproject.toml setup.cfg pytest.py"),
    ("unittest", "unittest.py"),
    ("make", "makefile gnumakefile"),
    ("just", "justfile"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
];

static ALWAYS: LazyLock<[(GlobSet, &str); 4]> = LazyLock::new(|| {
    [
        (names(CI), "CI configuration"),
        (
            names(&format!("{REVIEW} {}", checklist::FILES.join(" "))),
            "part of the review's configuration",
        ),
        (names(GIT), "git's own"),
        (names(TEST_SETUP), "test configuration"),
    ]
});

/// Matches a file's or directory's name, in any case: some file systems ignore it.
fn names(patterns: &str) -> GlobSet {
    let glob = |pattern| GlobBuilder::new(pattern).case_insensitive(true).build();
    let globs: Result<Vec<_>, _> = patterns.split_whitespace().map(glob).collect();
    globs
        .and_then(GlobSet::new)
        .expect("the patterns are valid")
}

fn always(path: &str) -> Option<&'static str> {
    let matches = |names: &GlobSet| path.split('/').any(|part| names.is_match(part));
    let found = ALWAYS.iter().find(|(names, _)| matches(names));
    found.map(|(_, what)| *what)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `path` as git spells it, if it is a plain path inside the repository that no rule protects.
fn ordinary(path: &str) -> Result<&str, AttemptError> {
    let path = path.trim_start_matches("./");
    let strange = |part| matches!(part, "" | "." | "..");
    if path.split('/').any(strange)
        || path.starts_with('~')
        || path.contains(|c: char| c.is_control() || c == '\\')
    {
        return reject(format!("{path} is not a path inside the repository"));
    }
    match always(path) {
        Some(what) => reject(format!("{path} is {what}, which a fix never edits")),
        None => Ok(path),
    }
}

/// Checks a file that the reproduction adds.
pub fn for_test(path: &str) -> Result<&str, AttemptError> {
    let path = ordinary(path)?;
    if !is_test(path) {
        return reject(format!(
            "{path} is not in a test directory or named as a test"
        ));
    }
    Ok(path)
}

pub fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}

/// The names, in lower case, of the files that say what these commands run.
pub fn task_files<'a>(commands: impl Iterator<Item = &'a str>) -> BTreeSet<&'static str> {
    let words: BTreeSet<_> = commands.flat_map(words_of).collect();
    let used = TASK_RUNNERS.iter().filter(|(name, _)| words.contains(name));
    used.flat_map(|(_, files)| files.split(' ')).collect()
}

/// The paths in `command` that are named as checks. Any other may be the program under test.
fn scripts_in(command: &str) -> impl Iterator<Item = &str> {
    let is_judging = |word: &str| {
        JUDGING_WORDS
            .split(' ')
            .any(|it| it.eq_ignore_ascii_case(word))
    };
    paths_in(command).filter(move |path| words_of(path).any(is_judging))
}

/// What a patch may edit, given the commands that will judge it.
pub struct Guard {
    task_files: BTreeSet<&'static str>,
    /// Paths of the scripts that do the judging.
    scripts: BTreeSet<String>,
    /// What protected links at the root lead to, such as a checklist that is kept under docs/.
    linked: BTreeSet<String>,
}

impl Guard {
    /// `faulty` is the file that the defect was found in, which is not taken for a script.
    pub fn new(tree: &Tree, commands: &[&str], faulty: Option<&str>) -> Result<Self, AttemptError> {
        let scripts = commands.iter().copied().flat_map(scripts_in);
        let scripts = scripts.filter(|path| Some(*path) != faulty);
        let mut linked = BTreeSet::new();
        for entry in tree.entries()? {
            if entry.mode == Mode::Symlink && always(&entry.path).is_some() {
                let target = tree.repository().blob(&entry.id, 4096)?;
                linked.insert(target.text().trim_start_matches("./").to_owned());
            }
        }
        Ok(Self {
            task_files: task_files(commands.iter().copied()),
            scripts: scripts.map(str::to_owned).collect(),
            linked,
        })
    }

    pub fn for_patch<'a>(&self, path: &'a str) -> Result<&'a str, AttemptError> {
        let path = ordinary(path)?;
        let name = file_name(path).to_lowercase();
        // Python imports a package `name/` in place of `name.py`, so that is protected too.
        let package = path.split_once('/').map(|(top, _)| format!("{top}.py"));
        let mut names = [name].into_iter().chain(package);
        if is_test(path)
            || names.any(|name| self.task_files.contains(name.as_str()))
            || self.scripts.contains(path)
        {
            return reject(format!(
                "{path} is part of the tests, and a patch must pass them as they are"
            ));
        }
        if self.linked.contains(path) {
            return reject(format!("{path} is linked to by protected configuration"));
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn an_allowed_path_stays_inside_and_out_of_git(path in r"(\.|\.\.|/|\\|~|\n|a|\.[gG]it(hub)?){0,7}") {
            if let Ok(allowed) = ordinary(&path) {
                for part in allowed.to_lowercase().split(['/', '\\']) {
                    prop_assert!(!matches!(part, "" | "." | ".." | ".git" | ".github"));
                }
            }
        }
    }

    #[test]
    fn a_patch_may_edit_only_ordinary_source() {
        let guard = Guard {
            task_files: ["makefile"].into(),
            scripts: scripts_in("sh ./bin/verify.sh&&python3 latest.py")
                .map(Into::into)
                .collect(),
            linked: ["docs/checks.md".into()].into(),
        };
        for path in ["src/app.py", "./latest.py", "github/api.go", "package.json"] {
            assert!(guard.for_patch(path).is_ok(), "{path}");
        }
        for path in [
            "",
            "/etc/hosts",
            "~/.profile",
            "../sibling",
            "src/../../x",
            "src//x",
            "a\\b",
            "a\nb",
            ".git/config",
            "vendor/.GIT/hooks/x",
            ".github/workflows/ci.yml",
            ".GitLab-CI.yml",
            "ci/Jenkinsfile.release",
            "checklist.md",
            "review-checklist.md",
            ".playrunner.yaml",
            "src/AGENTS.md",
            "conftest.py",
            "tests/data.json",
            "src/app_test.go",
            "check.sh",
            "bin/verify.sh",
            "Makefile",
            "docs/checks.md",
        ] {
            assert!(guard.for_patch(path).is_err(), "{path}");
        }
    }

    #[test]
    fn a_reproduction_may_add_only_tests() {
        assert_eq!(for_test("./tests/test_a.py").unwrap(), "tests/test_a.py");
        for path in ["app.py", "tests/conftest.py", ".github/tests/a.yml"] {
            assert!(for_test(path).is_err(), "{path}");
        }
    }
}
