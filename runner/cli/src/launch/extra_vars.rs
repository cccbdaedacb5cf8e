//! An argument of `-e`, read as `ansible-playbook` reads it.

use playrunner_files::yaml::{self, Node};
use serde_json::{Map, Value};

use super::Launch;
use super::scope::has_jinja;

/// `None` where Ansible would refuse the argument, or must read it itself.
pub fn read(argument: &str, launch: &Launch) -> Option<Node> {
    match argument.strip_prefix('@') {
        Some(file) => super::read_yaml(&launch.path(file)),
        None if argument.starts_with(['{', '[']) => yaml::parse(argument).ok(),
        None if argument.starts_with(['/', '.']) => None,
        None => pairs(argument).map(|pairs| Node::from_json(Value::Object(pairs))),
    }
}

/// The text of the file, if the argument names one, to look for a name in.
pub fn file_text(argument: &str, launch: &Launch) -> Option<String> {
    super::skim(&launch.path(argument.strip_prefix('@')?))
}

/// `a=1 b="two words"`. Escapes and templates bring rules of their own, which stay Ansible's.
fn pairs(text: &str) -> Option<Map<String, Value>> {
    if text.contains('\\') || has_jinja(text) {
        return None;
    }
    let mut open_quote = None;
    let words = text.split(|character| {
        match (open_quote, character) {
            (None, '"' | '\'') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {}
        }
        open_quote.is_none() && matches!(character, ' ' | '\n')
    });
    let pairs = words
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name.trim().to_owned(), unquote(value.trim()).into()))
        .collect();
    open_quote.is_none().then_some(pairs)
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
        let read = pairs("a=1  b=\"it's two\" c='x=y'\nd= stray").map(Value::Object);
        let expected = json!({"a": "1", "b": "it's two", "c": "x=y", "d": ""});
        assert_eq!(read, Some(expected));
        for for_ansible in ["a=it's", r"a=one\ntwo", "a={{ b }}"] {
            assert_eq!(pairs(for_ansible), None);
        }
    }
}
