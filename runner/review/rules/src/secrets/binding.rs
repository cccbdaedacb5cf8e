//! Literals that are bound to a credential's name, in the syntax of any common language or format.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

use super::formats::Kind;
use super::name::{KEYWORDS, Name};
use super::{Secret, literal};

/// These limits keep the work for each name constant, however long its line is.
const LONGEST_NAME: usize = 80;
const LONGEST_LINK: usize = 160;
const LONGEST_VALUE: usize = 2048;

static NAMES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::DFA))
        .ascii_case_insensitive(true)
        .build(KEYWORDS.split(' '))
        .expect("the keywords are few")
});

/// A YAML value on the line after its name.
const NEXT_LINE: &str = r":[ \t]*\r?\n[ \t]+";

/// What may stand between a name and its value. The first that matches counts.
const LINKS: [&str; 12] = [
    // A YAML block, or a Kubernetes variable: `name: DB_PASSWORD`, then `value: …`.
    r#":[ \t]*[|>][+-]?\r?\n[ \t]+"#,
    r#"["']?,?\s+["']?[Vv]alue["']?[ \t]*[:=][ \t]*"#,
    // XML: a property list, a name and a value as siblings, and an element's own text.
    r"</(?:key|name)>\s*<(?:string|value)>\s*",
    r#"["']?(?: [\w:]+="[^"\n]*")*>\s*(?:<value>|<!\[CDATA\[)?"#,
    // A declaration with a type, as in Rust, TypeScript, Go, Visual Basic and C.
    r"(?:\??:[ \t]*(?:&'static )?[\w&\[\].?]+|[ \t]+(?:As )?[\w\[\]]*(?i:string|byte)|\[\d*\])[ \t]*=[ \t]*",
    // Terraform's variables.
    r#""[ \t]*\{\s*(?:(?:type|description|sensitive)[^\n]*\s+)*default[ \t]*=[ \t]*"#,
    // A value on the next line, where a formatter has put it.
    r"[ \t]*=[ \t]*\(?\r?\n[ \t]+",
    NEXT_LINE,
    // The assignment operators, and the shell's `${NAME:-default}`.
    r#"(?:\\?["'])?\]?[ \t]*(?:=>|<-|(?::{1,3}|\?\??|\|\||[+.])?=|:-?)[ \t]*"#,
    // A default after a look-up, as in `env.TOKEN || "…"`.
    r#"(?:["'][\])])?[ \t]*(?:\|\||\?\?|\?:|or|\|[ \t]*d(?:efault)?\()[ \t]*"#,
    // An argument: `set("password", "…")` or `setPassword("…")`.
    r#"(?:["'][ \t]*,|\()[ \t]*"#,
    // `#define`, `ENV`, `--password`, SQL and the directives of servers.
    r"[ \t]+",
];
/// What may stand before the value itself: a YAML tag or anchor, a conversion, a string's prefix.
const LEAD: &str = r#"(?:(?:!unsafe|!!str|&\w+) +)?(?:\[\]byte\()?(?:[bruL@]["'])?"#;

static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!("^(?:{}){LEAD}", LINKS.join("|"));
    let compiled = RegexBuilder::new(&pattern).unicode(false).build();
    compiled.expect("the tests use every link")
});

pub fn find(text: &str) -> Vec<Secret> {
    let bytes = text.as_bytes();
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let (mut secrets, mut read_until) = (Vec::new(), 0);
    for keyword in NAMES.find_iter(text) {
        let at = keyword.start();
        if at < read_until {
            continue;
        }
        let before = bytes[..at].iter().rev().take(LONGEST_NAME);
        let start = at - before.take_while(is_name).count();
        read_until = at + bytes[at..].iter().take_while(is_name).count();
        // The dot of PHP's `.=` is not part of the name.
        let name = text[start..read_until].trim_end_matches('.');
        if let Some(secret) = bound_to(text, start..start + name.len()) {
            read_until = secret.span.end;
            secrets.push(secret);
        }
    }
    secrets
}

fn bound_to(text: &str, name: Range<usize>) -> Option<Secret> {
    let meaning = Name::of(&text[name.clone()])?;
    let ahead = &text.as_bytes()[name.end..text.len().min(name.end + LONGEST_LINK)];
    let link = text.get(name.end..name.end + LINK.find(ahead)?.end())?;
    // The quote after a string's prefix belongs to the value.
    let link = link.trim_end_matches(['"', '\'']);
    let start = name.end + link.len();
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_VALUE)];
    let rest = rest.lines().next()?;
    let is_next_line = link.trim_end() == ":" && link.contains('\n');
    if is_next_line && (!starts_line(&text[..name.start]) || starts_collection(rest)) {
        return None;
    }
    let assigns = link.contains([':', '=', '>']);
    // Without an operator, the words after a name may be a sentence.
    let meaning = match meaning {
        Name::Ansible if !assigns && !link.contains("default(") => Name::Password,
        _ => meaning,
    };
    let (value, is_bare) = match quoted(rest) {
        Some(value) => (value, false),
        None if link.contains(['(', ',']) && !assigns => return None,
        None => (
            0..bare(&text[..name.start], link, rest, meaning).len(),
            true,
        ),
    };
    let found = &rest[value.clone()];
    let is_secret = match meaning {
        // Ansible expands neither an unsafe text's templates nor a shell's variables.
        Name::Ansible if link.contains("!unsafe") => {
            literal::is_plain(&found.replace(['{', '$'], ""))
        }
        Name::Ansible if found.strip_prefix('$').is_some_and(literal::is_chosen_word) => true,
        Name::Ansible => literal::is_plain(found) && !(is_bare && literal::is_code(found)),
        _ if is_bare && !literal::is_bare_value(found) => false,
        _ if is_bare && !assigns && !is_setting(text, &name, &rest[value.end..]) => false,
        Name::Password => literal::is_generated(found) || literal::is_chosen(found),
        Name::Token => literal::is_generated(found),
    };
    let kind = match meaning {
        Name::Ansible => Kind::AnsiblePassword,
        _ => Kind::Bound,
    };
    let span = start + value.start..start + value.end;
    is_secret.then(|| Secret {
        may_be_code: is_bare || meaning == Name::Ansible && literal::is_code(found),
        ..Secret::in_context(kind, span)
    })
}

/// Whether a line of YAML starts a list or a mapping, or is a comment.
fn starts_collection(line: &str) -> bool {
    let after_quotes = quoted(line)
        .map_or(line, |inside| &line[inside.end..])
        .trim_end();
    line.starts_with(['-', '#']) || after_quotes.contains(": ") || after_quotes.ends_with(':')
}

/// What is between the quotes that `text` starts with.
pub fn quoted(text: &str) -> Option<Range<usize>> {
    let mut quotes = ["\"\"\"", "'''", "\\\"", "\"", "'", "`"].into_iter();
    let quote = quotes.find(|quote| text.starts_with(quote))?.as_bytes();
    let mut at = quote.len();
    loop {
        let rest = text.as_bytes().get(at..).filter(|rest| !rest.is_empty())?;
        // YAML and SQL double a quote to escape it.
        if quote == b"'" && rest.starts_with(b"''") {
            at += 2;
        } else if rest.starts_with(quote) {
            return Some(quote.len()..at);
        } else {
            at += if rest[0] == b'\\' { 2 } else { 1 };
        }
    }
}

/// The value with no quotes that `rest` starts with. `before` ends at its name.
fn bare<'a>(before: &str, link: &str, rest: &'a str, meaning: Name) -> &'a str {
    let until = |ends: &str| rest.split(|c| ends.contains(c)).next().unwrap_or_default();
    if link.contains('>') && !link.contains([':', '=']) || link.contains("\">") {
        return until("<]").trim_end();
    }
    let owns_line = starts_line(before);
    match meaning {
        Name::Ansible if owns_line && link.starts_with(':') => {
            rest.split(" #").next().unwrap_or_default().trim_end()
        }
        Name::Ansible if link.starts_with('=') => until(" \t\"'`"),
        Name::Password if owns_line => until(" \t").trim_end_matches(';'),
        _ => until(" \t\"'`\\<,;&}"),
    }
}

/// Whether only indentation, a list's dash or a diff's margin comes before this on its line.
fn starts_line(before: &str) -> bool {
    let mut margin = before.bytes().rev().take(LONGEST_NAME);
    let other = margin.find(|byte| !byte.is_ascii_digit() && !b" \t+-".contains(byte));
    other.is_none_or(|byte| byte == b'\n')
}

/// Whether a name, a space and a word are an option or a directive, and not part of a sentence.
fn is_setting(text: &str, name: &Range<usize>, after: &str) -> bool {
    text[name.clone()].starts_with('-') || matches!(after.trim(), "" | ";" | "\\")
}
