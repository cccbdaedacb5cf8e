//! The variables that a template reads.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The template engine recurses along a chain of operators or of `elif`, with no limit of its own.
const MAX_EXPRESSION: usize = 4096;
const MAX_BRANCHES: usize = 1000;
const STRING: &str = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#;
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{#.*?#\}|\{\{.*?\}\}|\{%.*?%\}"));
static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(STRING));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z_][A-Za-z0-9_]*"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\."));
static GUARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^([A-Za-z0-9_.]|\[[^\]]*\])*[ \t\n]*(\|[ \t\n]*(default|d)[ (|}]|is +(not +)?(un)?defined)",
    )
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Certainty {
    Needed,
    /// Behind `default` or `is defined`.
    Optional,
    /// A word that may name a variable, as in `hostvars[host].word`.
    Possible,
}

pub struct Mention<'a> {
    pub name: &'a str,
    pub expression: &'a str,
    /// How many lines into the text.
    pub line: usize,
    pub certainty: Certainty,
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    NAME.find_iter(text).map(|word| word.as_str())
}

pub fn without_literals(expression: &str) -> String {
    LITERAL
        .replace_all(
            expression,
            format!("'{}'", playrunner_dialect::secrets::HIDDEN),
        )
        .into_owned()
}

/// Every mention of a variable, and whether the template could be parsed. If it could not, each
/// mention is marked `Possible`.
pub fn mentions(template: &str) -> (Vec<Mention<'_>>, bool) {
    let free = free_names(template);
    let mut mentions = Vec::new();
    let (mut line, mut counted) = (0, 0);
    for tag in TAG
        .find_iter(template)
        .filter(|tag| !tag.as_str().starts_with("{#"))
    {
        line += template[counted..tag.start()].matches('\n').count();
        counted = tag.start();
        let expression = tag.as_str();
        let indirect = free.is_none() || expression.contains("vars");
        let mut seen = HashSet::new();
        let mut literals = LITERAL.find_iter(expression).peekable();
        for word in NAME.find_iter(expression) {
            let name = word.as_str();
            while literals
                .next_if(|text| text.end() <= word.start())
                .is_some()
            {}
            let is_quoted = literals
                .peek()
                .is_some_and(|text| text.start() < word.start());
            let is_free = free.as_ref().is_some_and(|free| free.contains(name));
            let certainty =
                match is_free && !is_quoted && !expression[..word.start()].ends_with('.') {
                    true if GUARD.is_match(&expression[word.end()..]) => Certainty::Optional,
                    true => Certainty::Needed,
                    false if indirect => Certainty::Possible,
                    false => continue,
                };
            if seen.insert((name, certainty == Certainty::Possible)) {
                mentions.push(Mention {
                    name,
                    expression,
                    line,
                    certainty,
                });
            }
        }
    }
    (mentions, free.is_some())
}

fn free_names(template: &str) -> Option<HashSet<String>> {
    let is_long = |tag: regex::Match| {
        tag.len() > MAX_EXPRESSION && LITERAL.replace_all(tag.as_str(), "").len() > MAX_EXPRESSION
    };
    if TAG.find_iter(template).any(is_long) || template.matches("elif").count() > MAX_BRANCHES {
        return None;
    }
    // Ansible lets a string hold any backslash, as regular expressions need; the parser does not.
    let plain = TAG.replace_all(template, |tag: &Captures| {
        ESCAPE.replace_all(&tag[0], "_").into_owned()
    });
    let environment = minijinja::Environment::empty();
    Some(
        environment
            .template_from_str(&plain)
            .ok()?
            .undeclared_variables(false),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_free_names_are_needed() {
        let template = r"{% for x in xs %}{{ x.port | ansible.builtin.regex_replace('\.(a)', '\1') }}{% endfor %}
{{ a['k'].n | default(b) }} {# {{ c }} #} {{ hostvars[h].d }}";
        let (mentions, parsed) = mentions(template);
        let named = |certainty| {
            let matching = mentions
                .iter()
                .filter(|mention| mention.certainty == certainty);
            matching
                .map(|mention| (mention.name, mention.line))
                .collect::<Vec<_>>()
        };
        assert!(parsed);
        assert_eq!(
            named(Certainty::Needed),
            [("xs", 0), ("b", 1), ("hostvars", 1), ("h", 1)]
        );
        assert_eq!(named(Certainty::Optional), [("a", 1)]);
        assert_eq!(named(Certainty::Possible), [("d", 1)]);
    }
}
