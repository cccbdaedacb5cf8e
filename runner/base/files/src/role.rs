//! What a file is for. The same text can be a defect in code and a sample elsewhere.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Test,
    /// Input or expected output of tests, and stored patches.
    Fixture,
    /// Documentation and examples.
    Prose,
    Translation,
}

const TEST_WORDS: &str = "test tests testing unittest unittests e2e mock mocks molecule conftest";
const TEST_FOLDERS: &str = "spec specs cypress testsuite";
const TEST_SCRIPTS: &str = "check.sh check.py runtests.sh runtests.py";
const TEST_TYPES: &str = "bats feature snap golden";
const TEST_DATA_WORDS: &str = "testdata fixture fixtures cassettes";
const FIXTURE_FOLDERS: &str = "snapshots corpus golden";
const FIXTURE_TYPES: &str = "snap golden patch diff rej txtar";
const DOCUMENT_TYPES: &str = "md mdx markdown rst adoc";
const DOCUMENT_FOLDERS: &str = "doc docs documentation";
const SAMPLE_WORDS: &str = "example examples sample samples";
const SAMPLE_TYPES: &str = "example sample dist";
const TRANSLATION_TYPES: &str = "po pot xlf xliff ftl arb strings stringsdict xcstrings resx";
const TRANSLATION_WORDS: &str = "locale locales i18n l10n translations lang langs";
const DATA_TYPES: &str = "json yml yaml xml properties ini toml";
/// Everything under these is named after a host or a group.
const HOST_FOLDERS: &str = "host_vars group_vars";
/// Settings under these are named after an environment.
const ENVIRONMENT_FOLDERS: &str = "inventory inventories environments envs env overlays vars";
const SETTINGS_TYPES: &str = "yml yaml json ini toml cfg conf env hcl tf tfvars properties";

impl Role {
    pub fn of(path: &str) -> Self {
        let clues = Clues::of(path);
        if clues.has_type(TRANSLATION_TYPES)
            || clues.has_word(TRANSLATION_WORDS) && clues.has_type(DATA_TYPES)
        {
            Self::Translation
        } else if clues.has_type(FIXTURE_TYPES)
            || clues.has_word(TEST_DATA_WORDS)
            || clues.has_folder_word(FIXTURE_FOLDERS)
        {
            Self::Fixture
        } else if clues.is_test() {
            Self::Test
        } else if is_document(path)
            || clues.has_type(SAMPLE_TYPES)
            || clues.has_word(SAMPLE_WORDS)
            || clues.has_folder_word(DOCUMENT_FOLDERS)
        {
            Self::Prose
        } else {
            Self::Code
        }
    }

    /// The parts of a source file that have another role: Rust's inline tests, and the manual
    /// inside an Ansible module.
    pub fn insets(path: &str, text: &str) -> Vec<(Range<usize>, Self)> {
        let inset = |opener: &str, closers: &[&str], role| {
            let start = text.rfind(opener)?;
            let rest = &text[start..];
            let is_block = role == Self::Prose || rest.lines().nth(2)?.trim_end().ends_with('{');
            let length = closers.iter().filter_map(|end| rest.find(end)).min()?;
            is_block.then_some((start..start + length, role))
        };
        match path.rsplit('.').next() {
            Some("rs") => Vec::from_iter(inset("\n#[cfg(test)]", &["\n}"], Self::Test)),
            Some("py") => ["\nDOCUMENTATION = ", "\nEXAMPLES = ", "\nRETURN = "]
                .iter()
                .filter_map(|opener| inset(opener, &["\n'''", "\n\"\"\""], Self::Prose))
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// Whether a file is part of the tests: their code, their helpers or their data.
pub fn is_test(path: &str) -> bool {
    Clues::of(path).is_test()
}

/// Whether a file is written in sentences, for people to read.
pub fn is_document(path: &str) -> bool {
    let clues = Clues::of(path);
    clues.has_type(DOCUMENT_TYPES)
        || clues.has_type("txt") && !is_build_text(path)
        || matches!(clues.name, "LICENSE" | "NOTICE" | "README" | "CHANGELOG")
}

/// A `.txt` file that tools act on.
pub fn is_build_text(path: &str) -> bool {
    ["requirements", "constraints", "CMakeLists", "bindep"]
        .iter()
        .any(|part| path.contains(part))
}

/// The stem of the file that a test file is named after.
pub fn tested_stem(path: &str) -> Option<&str> {
    let name = Clues::of(path).name;
    let stem = name.split('.').next().unwrap_or_default();
    let is_marked = [".test.", ".spec."].iter().any(|mark| name.contains(mark));
    let mut suffixes = ["_test", "_tests", "_spec", "Test", "Tests"].into_iter();
    (stem.strip_prefix("test_"))
        .or_else(|| suffixes.find_map(|suffix| stem.strip_suffix(suffix)))
        .or(is_marked.then_some(stem))
}

/// The parts of a path that say what its file is for. The name of a host, an environment or an
/// Ansible role is not among them: a server called `docs-01` has real passwords.
struct Clues<'a> {
    folders: Vec<&'a str>,
    name: &'a str,
    extension: &'a str,
}

impl<'a> Clues<'a> {
    fn of(path: &'a str) -> Self {
        let path = path.trim_end_matches(".j2").trim_end_matches(".tmpl");
        let mut folders: Vec<&str> = path.split('/').collect();
        let mut name = folders.pop().unwrap_or_default();
        let (stem, mut extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_settings = extension.is_empty() || listed(SETTINGS_TYPES, extension);
        let is_inventory = (is_settings || listed("test testing", extension))
            && has_word(name, "hosts inventory")
            && !name.starts_with("test_");
        let place = |list| folders.iter().position(|folder| listed(list, folder));
        let hosts = place(HOST_FOLDERS);
        let environments = place(ENVIRONMENT_FOLDERS).filter(|_| is_settings || hosts.is_some());
        // A host's name may end in anything, such as `.example` or `.md`.
        if hosts.is_some() && !has_word(stem, "readme yml yaml json") {
            extension = "";
        }
        if hosts.or(environments).is_some() || is_inventory || extension == "tfvars" {
            name = "";
        }
        // In `test/hosts`, `test` names an environment, but `tests/hosts` is test data.
        let inventory = hosts.or(is_inventory.then_some(folders.len()));
        let is_given_name = |at: usize| {
            let is_suite = listed("tests molecule fixtures testdata", folders[at]);
            hosts.is_some_and(|start| at > start)
                || environments.is_some_and(|start| at > start && (hosts.is_some() || !is_suite))
                || inventory == Some(at + 1) && !is_suite && !listed(SAMPLE_WORDS, folders[at])
                || at > 0 && folders[at - 1] == "roles" && !is_suite
        };
        let telling = (0..folders.len()).filter(|at| !is_given_name(*at));
        Self {
            folders: telling.map(|at| folders[at]).collect(),
            name,
            extension,
        }
    }

    fn is_test(&self) -> bool {
        let is_test_folder = |folder: &&str| {
            listed(TEST_FOLDERS, folder) || *folder == "__snapshots__" || is_test_class(folder)
        };
        self.has_folder_word(TEST_WORDS)
            || self.has_folder_word(TEST_DATA_WORDS)
            || self.folders.iter().any(is_test_folder)
            || self.has_type(TEST_TYPES)
            || !self.has_type(DOCUMENT_TYPES) && self.is_named_as_test()
    }

    fn is_named_as_test(&self) -> bool {
        let (stem, _) = self.name.rsplit_once('.').unwrap_or((self.name, ""));
        let ends = ["_spec", ".spec", "-spec", "_specs", ".cy"];
        has_word(self.name, TEST_WORDS)
            || has_word(self.name, TEST_DATA_WORDS)
            || listed(TEST_SCRIPTS, self.name)
            || stem.split('.').any(is_test_class)
            || ends.iter().any(|end| stem.ends_with(end)) && !self.has_type(DATA_TYPES)
            || stem.ends_with("Spec") && self.has_type("scala groovy kt")
    }

    fn has_type(&self, list: &str) -> bool {
        listed(list, self.extension)
    }

    fn has_folder_word(&self, list: &str) -> bool {
        self.folders.iter().any(|folder| has_word(folder, list))
    }

    fn has_word(&self, list: &str) -> bool {
        self.has_folder_word(list) || has_word(self.name, list)
    }
}

/// `CartTest`, `ShopUITests` or `TestCart`.
fn is_test_class(name: &str) -> bool {
    let rest = name.strip_prefix("Test").unwrap_or_default();
    name.ends_with("Test") || name.ends_with("Tests") || rest.starts_with(char::is_uppercase)
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item.eq_ignore_ascii_case(word))
}

fn has_word(name: &str, list: &str) -> bool {
    name.split(['.', '_', '-']).any(|word| listed(list, word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_one_role() {
        let tests = "e2e/offsets.py specs/a.py Tests/A.swift a_tests.py a_test.go a.spec.ts \
            Shop.Tests/A.cs ShopTests/A.swift src/CartTest.java a/__tests__/b.js check.bats \
            integration-tests/a.py roles/web/tests/inventory molecule/a/group_vars/all.yml \
            tests/host_vars/a.yml inventory/tests/a.json inventory/stock_test.go .env.test";
        let code = "host_vars/docs-01.yml host_vars/test/vault.yml host_vars/web.example \
            inventories/test/group_vars/all.yml inventories/test/hosts inventory/test.ini \
            test/group_vars/all.yml test/hosts hosts.test group_vars/i18n.yml vars/test.yml \
            roles/docs/defaults/main.yml roles/test_db/tasks/main.yml envs/e2e/main.tf test.tfvars \
            latest.py contest/spec.py deploy-docs.yml ec2_snapshots.py requirements.txt";
        let prose = "README docs/a.py how-to-test.md group_vars/README.md notes.txt \
            group_vars/all.yml.example examples/hosts config.sample.yml";
        for (paths, role) in [
            (tests, Role::Test),
            (code, Role::Code),
            (prose, Role::Prose),
        ] {
            for path in paths.split(' ') {
                assert_eq!(Role::of(path), role, "{path}");
                assert_eq!(is_test(path), role == Role::Test, "{path}");
            }
        }
    }

    #[test]
    fn the_data_of_tests_is_part_of_them() {
        for path in ["testdata/a.go", "a/__snapshots__/b.js", "tests/de.po"] {
            assert!(is_test(path), "{path}");
        }
        assert!(!is_test("app/snapshots/views.py") && !is_test("patches/a.patch"));
    }
}
