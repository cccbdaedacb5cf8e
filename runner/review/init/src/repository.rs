//! What a repository's files say.

use playrunner_files::yaml;
use playrunner_git::{Entry, Result, Tree};
use serde_json::Value;

const MAX_FILE_BYTES: usize = 1 << 20;
const WORKFLOW_DIRECTORIES: [&str; 3] = [
    ".github/workflows/",
    ".gitea/workflows/",
    ".forgejo/workflows/",
];
const CI_FILES: [&str; 3] = [".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml"];
/// They only choose the environment, which ours already is.
const LAUNCHERS: [&str; 3] = ["uv run ", "poetry run ", "pipenv run "];

pub struct Repository<'a> {
    tree: &'a Tree,
    entries: &'a [Entry],
    /// Every line that its CI runs.
    ci: Vec<String>,
}

impl<'a> Repository<'a> {
    pub fn read(tree: &'a Tree) -> Result<Self> {
        let mut repository = Self {
            tree,
            entries: tree.entries()?,
            ci: Vec::new(),
        };
        let is_ci = |path: &&str| {
            CI_FILES.contains(path) || WORKFLOW_DIRECTORIES.iter().any(|it| path.starts_with(it))
        };
        for path in repository.paths().filter(is_ci) {
            gather(&repository.yaml(path), false, &mut repository.ci);
        }
        Ok(repository)
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.entries.iter().map(|entry| entry.path.as_str())
    }

    pub fn has(&self, path: &str) -> bool {
        matches!(self.tree.entry(path), Ok(Some(_)))
    }

    /// Empty if the file is missing.
    pub fn text(&self, path: &str) -> String {
        let blob = self.tree.read(path, MAX_FILE_BYTES).ok().flatten();
        let text = blob.map(|blob| playrunner_files::decode(&blob.bytes).into_owned());
        text.unwrap_or_default()
    }

    /// Null if the file is missing or malformed. JSON is read too.
    pub fn yaml(&self, path: &str) -> Value {
        yaml::parse(&self.text(path)).map_or(Value::Null, |node| node.to_json())
    }

    pub fn ci_mentions(&self, word: &str) -> bool {
        self.ci.iter().any(|line| line.contains(word))
    }

    /// The shortest line of its CI that begins with one of `programs`, and needs nothing of the CI's.
    pub fn ci_command(&self, programs: &[&str]) -> Option<String> {
        let runs = |line: &&String| {
            let mut rests = programs.iter().filter_map(|it| line.strip_prefix(it));
            rests.any(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_./=,:+".contains(c);
        let lines = self.ci.iter().filter(runs);
        let lines = lines.filter(|line| line.chars().all(is_plain) && !line.contains("--no-run"));
        lines.min_by_key(|line| line.len()).cloned()
    }
}

fn gather(value: &Value, is_script: bool, lines: &mut Vec<String>) {
    match value {
        Value::String(script) if is_script => {
            for line in script.replace("\\\n", " ").lines() {
                let line = Vec::from_iter(line.split_whitespace()).join(" ");
                let launched = LAUNCHERS.iter().find_map(|it| line.strip_prefix(it));
                lines.push(launched.unwrap_or(&line).to_owned());
            }
        }
        Value::Array(items) => items.iter().for_each(|it| gather(it, is_script, lines)),
        Value::Object(fields) => {
            for (key, value) in fields {
                gather(
                    value,
                    ["run", "script", "command", "uses"].contains(&&**key),
                    lines,
                );
            }
        }
        _ => {}
    }
}

/// Whether a name from a manifest can go into a command as it is.
pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
