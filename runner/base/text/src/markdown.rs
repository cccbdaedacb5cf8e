//! Untrusted text as Markdown that, even on a forge, mentions no one, links to and loads
//! nothing, and runs no quick action.

use crate::hidden::disturbs_markdown;

/// Invisible, and enough to stop a forge from recognising what it interrupts.
const JOINER: char = '\u{2060}';

/// `text` on one line, with its `code spans` kept and everything else inert.
pub fn prose(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || disturbs_markdown(c))
        .filter(|word| !word.is_empty())
        .collect();
    let line = words.join(" ");
    let parts: Vec<&str> = line.split('`').collect();
    // If it is unclear which backticks pair up, all of them are escaped.
    let inner = parts.get(1..parts.len() - 1).unwrap_or_default();
    if parts.len().is_multiple_of(2) || inner.iter().any(|part| part.is_empty()) {
        return escape(&line);
    }
    let rendered = parts.iter().enumerate().map(|(index, part)| {
        if index % 2 == 1 {
            code_span(part)
        } else {
            escape(part)
        }
    });
    rendered.collect()
}

/// [`prose`], with its paragraphs, lists and fenced blocks kept. It must start a line.
pub fn blocks(text: &str) -> String {
    let (mut done, mut lines) = (Vec::<String>::new(), text.lines());
    // The paragraph or list that is being read, as each item's bullet and words.
    let mut items: Vec<(&str, String)> = Vec::new();
    let close = |items: &mut Vec<(&str, String)>, done: &mut Vec<String>| {
        let written = |(bullet, words): (&str, String)| format!("{bullet}{}", prose(&words));
        done.push(Vec::from_iter(items.drain(..).map(written)).join("\n"));
    };
    while let Some(whole) = lines.next() {
        let line = whole.trim_start();
        let (fence, label) = line.split_at(line.len() - line.trim_start_matches('`').len());
        if fence.len() >= 3 && !label.contains('`') {
            close(&mut items, &mut done);
            let indent = &whole[..whole.len() - line.len()];
            let code = lines
                .by_ref()
                .take_while(|it| !it.trim_start().starts_with(fence));
            let code = code.map(|it| it.strip_prefix(indent).unwrap_or(it));
            // Its label is dropped, since a forge acts on some, such as `suggestion`.
            done.push(code_block(&Vec::from_iter(code).join("\n")));
        } else if line.is_empty() {
            close(&mut items, &mut done);
        } else if let Some((bullet, words)) = list_item(line) {
            if items.first().is_some_and(|(bullet, _)| bullet.is_empty()) {
                close(&mut items, &mut done);
            }
            items.push((bullet, words.to_owned()));
        } else if let Some((_, words)) = items.last_mut() {
            words.extend([" ", line]);
        } else {
            items.push(("", line.to_owned()));
        }
    }
    close(&mut items, &mut done);
    done.retain(|block| !block.is_empty());
    done.join("\n\n")
}

/// The bullet or number that `line` starts with, and the rest of it.
fn list_item(line: &str) -> Option<(&str, &str)> {
    let (first, words) = line.split_once(' ')?;
    let is_number = |digits: &str| {
        (1..=3).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit())
    };
    match first {
        "-" | "*" | "+" => Some(("- ", words)),
        _ if first.strip_suffix('.').is_some_and(is_number) => Some((&line[..=first.len()], words)),
        _ => None,
    }
}

/// The words that [`prose`] was given.
pub fn from_prose(escaped: &str) -> String {
    let (mut text, mut in_code) = (String::new(), false);
    let mut characters = escaped.chars().filter(|character| *character != JOINER);
    while let Some(character) = characters.next() {
        in_code ^= character == '`';
        match character {
            '\\' if !in_code => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text.replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = text.split_at(at + character.len_utf8());
        let follows = |word: &str| {
            let tail = before.as_bytes().last_chunk::<3>();
            tail.is_some_and(|tail| tail.eq_ignore_ascii_case(word.as_bytes()))
        };
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '{' => {
                escaped.extend(['\\', character])
            }
            '#' | '-' | '+' | '/' | '=' if at == 0 => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
        // Forges find mentions, references and URLs after Markdown, so escaping cannot stop them.
        let next = after.chars().next().unwrap_or(' ');
        let starts_link = match character {
            '@' => next != ' ',
            '#' | '!' | '%' | '&' | '$' => next.is_ascii_digit(),
            ':' => next == '/',
            '-' => next.is_ascii_digit() && follows("gh-"),
            'w' | 'W' => next == '.' && follows("www"),
            _ => false,
        };
        if starts_link {
            escaped.push(JOINER);
        }
    }
    escaped
}

fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// `text` as a code span. Not for a table, where `|` would end it.
pub fn code_span(text: &str) -> String {
    let text = text.replace(disturbs_markdown, " ");
    let fence = backticks(&text, 1);
    let padding = if text.is_empty() || text.contains('`') {
        " "
    } else {
        ""
    };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// `text` as a fenced block, which must start a line.
pub fn code_block(text: &str) -> String {
    fenced("", &without_commands(&visible(text)))
}

fn visible(text: &str) -> String {
    text.replace(|c| disturbs_markdown(c) && c != '\n' && c != '\t', "")
}

fn fenced(label: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!(
        "{fence}{label}\n{}\n{fence}",
        text.strip_suffix('\n').unwrap_or(text)
    )
}

/// A fenced block under `label`, unless `text` would have to be changed to be safe in one.
pub fn exact_block(label: &str, text: &str) -> Option<String> {
    (without_commands(&visible(text)) == text).then(|| fenced(label, text))
}

/// `text` with no line that GitLab, or a bot such as Prow, would run as a command. Fences are
/// not relied on, since each of them reads those differently.
pub fn without_commands(text: &str) -> String {
    let text = text.replace('\r', "");
    let lines = text
        .split_inclusive('\n')
        .map(|line| match line.trim_start().strip_prefix('/') {
            Some(rest) if rest.starts_with(char::is_alphabetic) => format!("{JOINER}{line}"),
            _ => line.to_owned(),
        });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(text: &str) -> String {
        text.replace(JOINER, "·")
    }

    #[test]
    fn prose_is_inert_and_keeps_its_code() {
        for (text, expected) in [
            (
                "Ask @org/team about #12, !3 and GH-4",
                "Ask @·org/team about #·12, !·3 and GH-·4",
            ),
            (
                "![x](https://a.test/i.png) www.a.test",
                "!\\[x\\](https:·//a.test/i.png) www·.a.test",
            ),
            ("<img src=x> &#64;me", "&lt;img src=x&gt; &amp;#·64;me"),
            ("See src/merge.rs\r\n/merge\n", "See src/merge.rs /merge"),
            ("/merge", "\\/merge"),
            ("Use `@cache` on `a<b`", "Use `@cache` on `a<b`"),
            ("\\`@me`", "\\\\`@me`"),
            ("`` `@me", "\\`\\` \\`@·me"),
            ("`a``@me`", "\\`a\\`\\`@·me\\`"),
        ] {
            assert_eq!(shown(&prose(text)), expected);
        }
    }

    #[test]
    fn blocks_keep_their_shape_and_stay_inert() {
        let text = "It fails\nfor @me:\n* one <b>\n  more\n2. /merge\n  ```suggestion\n  a\n\n  /close\n  ```\n# End\n```\nopen";
        let expected = "It fails for @·me:\n\n- one &lt;b&gt; more\n2. \\/merge\n\n```\na\n\n·/close\n```\n\n\\# End\n\n```\nopen\n```";
        assert_eq!(shown(&blocks(text)), expected);
    }

    #[test]
    fn code_cannot_leave_its_fence() {
        assert_eq!(code_span("a`b\n"), "`` a`b  ``");
        assert_eq!(
            shown(&code_block("```\n\r/Merge\n// fine\n")),
            "````\n```\n·/Merge\n// fine\n````"
        );
    }

    #[test]
    fn an_exact_block_is_exact_or_absent() {
        assert_eq!(
            exact_block("suggestion", "x\n").unwrap(),
            "```suggestion\nx\n```"
        );
        assert_eq!(exact_block("suggestion", "x\n/close"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn nothing_outside_a_code_span_is_active(text in "([@#!<\\[`\\\\/\r\n a1]|://){0,24}") {
            let rendered = prose(&text).replace("\\\\", "_").replace("\\`", "_").replace("\\[", "_");
            prop_assert!(!rendered.contains(['\n', '\r']) && !prose(&text).starts_with('/'));
            if !text.contains('\\') {
                for outside in rendered.split('`').step_by(2) {
                    for active in ["@a", "#1", "!1", "<", "[", "://"] {
                        prop_assert!(!outside.contains(active), "{rendered}");
                    }
                }
            }
        }
    }
}
