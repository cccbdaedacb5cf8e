//! An argument of `-e`, read as `ansible-playbook` reads it.

use std::path::PathBuf;

use playrunner_files::yaml::{self, Node};
use serde_json::{Map, Value};

use crate::{Launch, has_jinja, read_yaml};

/// The forms that the argument takes, which Ansible tells apart by its first character.
#[derive(Clone, Copy)]
pub enum ExtraVars<'a> {
    /// `@FILE`
    File(&'a str),
    /// YAML or JSON.
    Document(&'a str),
    /// `a=1 b="two words"`
    Pairs(&'a str),
    /// A path without its `@`, which Ansible refuses.
    BarePath,
}

impl<'a> ExtraVars<'a> {
    pub fn of(argument: &'a str) -> Self {
        match argument.strip_prefix('@') {
            Some(file) => Self::File(file),
            None if argument.starts_with(['{', '[']) => Self::Document(argument),
            None if argument.starts_with(['/', '.']) => Self::BarePath,
            None => Self::Pairs(argument),
        }
    }

    /// The variables, exactly as Ansible would have them. `None` where Ansible would refuse the
    /// argument, or where it has escapes or templates, whose rules only Ansible knows.
    pub fn read(self, launch: &Launch) -> Option<Node> {
        match self {
            Self::File(file) => read_yaml(&launch.path(file)),
            Self::Document(text) => yaml::parse(text).ok(),
            Self::Pairs(text) => {
                exact_pairs(text).map(|pairs| Node::from_json(Value::Object(pairs)))
            }
            Self::BarePath => None,
        }
    }

    /// The file that the argument names, if it names one.
    pub fn file(self, launch: &Launch) -> Option<PathBuf> {
        match self {
            Self::File(file) => Some(launch.path(file)),
            _ => None,
        }
    }

    /// The names and values of [`Self::Pairs`], with escapes and templates left as written.
    pub fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
        let pairs = split(text)
            .0
            .into_iter()
            .filter_map(|word| word.split_once('='));
        pairs.map(|(name, value)| (name.trim(), unquote(value.trim())))
    }
}

fn exact_pairs(text: &str) -> Option<Map<String, Value>> {
    let (_, is_closed) = split(text);
    let pairs = ExtraVars::pairs(text).map(|(name, value)| (name.to_owned(), value.into()));
    (is_closed && !text.contains('\\') && !has_jinja(text)).then(|| pairs.collect())
}

/// Splits at spaces outside quotes and `{{ }}`, and says whether the last quote was closed.
fn split(text: &str) -> (Vec<&str>, bool) {
    let (mut open_quote, mut in_template, mut previous) = (None, false, ' ');
    let words = text.split(|character| {
        match (open_quote, previous, character) {
            (None, _, '"' | '\'') => open_quote = Some(character),
            (Some(quote), ..) if quote == character => open_quote = None,
            (None, '{', '{') => in_template = true,
            (None, '}', '}') => in_template = false,
            _ => {}
        }
        previous = character;
        open_quote.is_none() && !in_template && matches!(character, ' ' | '\n')
    });
    let words = words.collect();
    (words, open_quote.is_none())
}

fn unquote(value: &str) -> &str {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pairs_split_at_spaces_outside_quotes() {
        let read = exact_pairs("a=1  b=\"it's two\" c='x=y'\nd= stray").map(Value::Object);
        let expected = json!({"a": "1", "b": "it's two", "c": "x=y", "d": ""});
        assert_eq!(read, Some(expected));
        for for_ansible in ["a=it's", r"a=one\ntwo", "a={{ b }}"] {
            assert_eq!(exact_pairs(for_ansible), None);
        }
        let as_written: Vec<_> = ExtraVars::pairs("a={{ b | c(d=1) }} e=2").collect();
        assert_eq!(as_written, [("a", "{{ b | c(d=1) }}"), ("e", "2")]);
    }
}
