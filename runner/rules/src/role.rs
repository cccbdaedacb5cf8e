//! What a file is for, by its path. The same text can be a defect in code and a sample elsewhere.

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

const TRANSLATION_TYPES: &str = "po pot xlf xliff ftl arb strings stringsdict xcstrings resx";
const TRANSLATION_FOLDERS: &str = "locale locales i18n l10n translations lang langs";
const DATA_TYPES: &str = "json yml yaml xml properties ini toml";
const FIXTURE_TYPES: &str = "snap golden patch diff rej txtar";
const FIXTURE_WORDS: &str = "testdata fixture fixtures snapshots cassettes corpus golden";
const TEST_WORDS: &str = "test tests testing spec specs e2e mock mocks molecule conftest";
const PROSE_TYPES: &str = "md mdx markdown rst adoc txt example sample dist";
const PROSE_WORDS: &str = "doc docs documentation example examples sample samples";

/// A `.txt` file that tools act on.
pub fn is_build_text(path: &str) -> bool {
    ["requirements", "constraints", "CMakeLists", "bindep"]
        .iter()
        .any(|part| path.contains(part))
}

impl Role {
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

    pub fn of(path: &str) -> Self {
        let is_test_class = ["Test.", "Tests."].iter().any(|end| path.contains(end));
        let is_build_text = path.ends_with(".txt") && is_build_text(path);
        let path = path.to_ascii_lowercase();
        let path = path.trim_end_matches(".j2").trim_end_matches(".tmpl");
        let listed = |list: &str, word: &str| list.split(' ').any(|item| item == word);
        let has_type = |list| listed(list, path.rsplit('.').next().unwrap_or_default());
        let has_word = |list| path.split(['/', '.', '_', '-']).any(|w| listed(list, w));
        if has_type(TRANSLATION_TYPES) || has_word(TRANSLATION_FOLDERS) && has_type(DATA_TYPES) {
            Self::Translation
        } else if has_type(FIXTURE_TYPES) || has_word(FIXTURE_WORDS) {
            Self::Fixture
        } else if is_test_class || has_word(TEST_WORDS) {
            Self::Test
        } else if has_type(PROSE_TYPES) && !is_build_text || has_word(PROSE_WORDS) {
            Self::Prose
        } else {
            Self::Code
        }
    }
}
