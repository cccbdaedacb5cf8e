//! What is surely code, in any language. Screening keeps a comment when in doubt, since blanking
//! code would hide it. Here doubt goes the other way, since a comment must never pass for proof.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Screening;

/// A mark inside a word, such as that of a URL or a glob, opens no comment. A block that is never
/// closed runs to the end, which also keeps the search linear.
const COMMENT: &str = r"(?mx)
      (?:^|[\ \t;,(){}]) (?s:
          /\*         .*? (?:\*/|\z)
        | <!--        .*? (?:-->|\z)
        | \{\#[\ \n-] .*? (?:\#\}|\z)
        | <\#         .*? (?:\#>|\z)
        | --\[\[      .*? (?:\]\]|\z)
      )
    | ^=begin (?s:.*?) (?:^=end|\z)
    | (?:^|[\ \t;,){}]) (?: \# | // | --[\ \t] ) .*
    | ^[\ \t]* (?: -- | ; | %[\ %] | \*[\ ] | \{\# | (?i-u:rem)[\ ] ) .*";

/// `text` without whatever may be a comment. Its lines keep their numbers.
pub(super) fn only_code(path: &str, text: &str) -> String {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(COMMENT).expect("the built-in pattern is valid"));
    let screened = Screening::CommentsAndDocstrings.apply(path, text);
    let line_breaks = |comment: &Captures| comment[0].matches('\n').collect::<String>();
    PATTERN.replace_all(&screened, line_breaks).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_in_languages_that_are_not_parsed() {
        for (path, text) in [
            ("a.c", "f(x); // safe\n/*\n  safe\n*/\nkept();\n"),
            ("a.rb", "f(x) # safe\n=begin\nsafe\n=end\nkept\n"),
            ("a.sql", "f(x) -- safe\n--safe\n\n\nkept\n"),
            ("a.html", "<p>\n  <!--\n safe\n-->\nkept\n"),
            (
                "a.py",
                "f(x)  # coding: safe\ng('a/*')\n\n\nh('http://kept', '*/')\n",
            ),
        ] {
            let code = only_code(path, text);
            assert!(!code.contains("safe"), "{code}");
            assert!(
                code.lines().nth(4).is_some_and(|it| it.contains("kept")),
                "{code}"
            );
        }
    }
}
