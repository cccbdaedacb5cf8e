//! Leaked credentials.

mod binding;
mod files;
mod formats;
mod literal;
mod name;
mod private_key;
mod value;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

use crate::hit::{Match, Rule, Severity};
use crate::role::Role;
use crate::source::Source;
use crate::wide::Narrowed;
pub use files::holds_passwords;
use formats::{FORMATS, Format, Kind};

const SHORTEST_CIPHERTEXT: usize = 40;

pub struct Secret {
    kind: Kind,
    name: &'static str,
    /// In a program, it would be an expression or an option's name.
    may_be_code: bool,
    pub span: Range<usize>,
    /// The confidential bytes. None holds a line break.
    pub parts: Vec<Range<usize>>,
}

impl Secret {
    fn in_context(kind: Kind, span: Range<usize>) -> Self {
        Self {
            kind,
            name: match kind {
                Kind::AnsiblePassword => "a password that Ansible uses, in plain text",
                Kind::PasswordFile => "a password to one of Ansible's password files",
                _ => "a hard-coded credential",
            },
            may_be_code: false,
            parts: vec![span.clone()],
            span,
        }
    }

    pub fn is_from_context(&self) -> bool {
        self.kind.is_from_context()
    }
}

/// Finds the formats' keywords, so that only the patterns that can match are ever compiled.
struct Prefilter {
    keywords: AhoCorasick,
    /// For each keyword, its place in `FORMATS`.
    owners: Vec<usize>,
}

static PREFILTER: LazyLock<Prefilter> = LazyLock::new(|| {
    let numbered = FORMATS.iter().enumerate();
    let (owners, keywords): (Vec<_>, Vec<_>) = numbered
        .flat_map(|(index, format)| format.keywords.split(' ').map(move |word| (index, word)))
        .unzip();
    let keywords = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::DFA))
        .ascii_case_insensitive(true)
        .build(keywords)
        .expect("the keywords are few");
    Prefilter { keywords, owners }
});

fn pattern(index: usize) -> &'static Regex {
    static COMPILED: [OnceLock<Regex>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];
    COMPILED[index].get_or_init(|| {
        let compiled = RegexBuilder::new(FORMATS[index].pattern)
            .unicode(false)
            .build();
        compiled.expect("a test compiles every pattern")
    })
}

/// Every secret in a text, in order. `path` is empty for a text that is not a file.
pub fn find(path: &str, text: &str) -> Vec<Secret> {
    let in_text = |text: &str| {
        let mut secrets = by_format(text);
        secrets.extend(binding::find(text));
        secrets.extend(files::find(path, text));
        secrets
    };
    let mut secrets = in_text(text);
    if let Some(narrowed) = Narrowed::of(text) {
        let mut wide = in_text(&narrowed.text);
        let spans = wide
            .iter_mut()
            .flat_map(|s| s.parts.iter_mut().chain([&mut s.span]));
        narrowed.widen(spans);
        secrets.extend(
            wide.into_iter()
                .filter(|s| text[s.span.clone()].contains('\0')),
        );
    }
    secrets.sort_by_key(|secret| secret.span.start);
    secrets
}

/// No pattern spans lines, so each reads only the lines that hold its keyword, and each of those
/// once.
fn by_format(text: &str) -> Vec<Secret> {
    let bytes = text.as_bytes();
    let mut read_until = [0; FORMATS.len()];
    let mut secrets = Vec::new();
    for keyword in PREFILTER.keywords.find_overlapping_iter(text) {
        let (index, at) = (PREFILTER.owners[keyword.pattern()], keyword.start());
        if at < read_until[index] {
            continue;
        }
        let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
        let end = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |rest| at + rest);
        read_until[index] = end;
        for captures in pattern(index).captures_iter(&bytes[start..end]) {
            let found = captures.get(1).unwrap_or(captures.get_match());
            let span = start + found.start()..start + found.end();
            secrets.extend(confirm(&FORMATS[index], text, span).map(|secret| (index, secret)));
        }
    }
    secrets.sort_by_key(|(index, secret)| (secret.span.start, *index));
    secrets.into_iter().map(|(_, secret)| secret).collect()
}

/// The secret in a match, unless it is a placeholder or a piece of something longer.
fn confirm(format: &'static Format, text: &str, span: Range<usize>) -> Option<Secret> {
    let secret = |span, parts| Secret {
        kind: format.kind,
        name: format.name,
        may_be_code: false,
        span,
        parts,
    };
    if format.kind == Kind::PrivateKey {
        let parts = private_key::body(text, span.end);
        return Some(secret(span.start..parts.last()?.end, parts));
    }
    let (before, found, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let is_secret = match format.kind {
        Kind::AnsiblePassword => literal::is_plain(found),
        _ if value::is_placeholder(found) => false,
        Kind::Argument => literal::is_generated(found) || literal::is_chosen(found),
        Kind::Assigned => value::is_assigned_secret(before, found, after),
        Kind::UrlPassword => value::is_url_password(found, after),
        Kind::Header => value::is_random(found),
        Kind::WebToken => stands_alone(before, after) && !value::is_public_web_token(found),
        // A signed URL names its key, and does not give it away.
        _ => stands_alone(before, after) && !value::is_in_signed_url(before),
    };
    is_secret.then(|| secret(span.clone(), vec![span]))
}

fn stands_alone(before: &str, after: &str) -> bool {
    let starts = match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    };
    starts && !after.starts_with(|next: char| next.is_ascii_alphanumeric())
}

pub(crate) fn check(source: &Source) -> impl Iterator<Item = Match> {
    let sealed = match source.secrets.is_empty() {
        true => Vec::new(),
        false => files::sealed_lines(source.text),
    };
    // `token = "ghp_…"` matches both by format and by context. The match by format is reported.
    let (by_context, by_format): (Vec<_>, Vec<_>) = source
        .secrets
        .iter()
        .partition(|secret| secret.is_from_context());
    let mut reported = BTreeMap::new();
    by_format.into_iter().chain(by_context).filter_map(move |secret| {
        let nearest = reported.range(..secret.span.end).next_back();
        if nearest.is_some_and(|(_, end)| *end > secret.span.start) || is_sealed(secret, &sealed) {
            return None;
        }
        let severity = severity(source, secret)?;
        reported.insert(secret.span.start, secret.span.end);
        let content: String = secret.parts.iter().map(|p| &source.text[p.clone()]).collect();
        let mut identity = playrunner_files::sha256_hex(&content);
        if secret.is_from_context()
            || matches!(secret.kind, Kind::Assigned | Kind::UrlPassword | Kind::Header)
        {
            // A whole hash would let anyone with the report test guesses of a password.
            identity.truncate(4);
        }
        Some(Match {
            rule: Rule::Secret,
            severity,
            span: secret.span.clone(),
            description: format!(
                "This change adds {}. Anyone who can read the repository or its history can use it.",
                secret.name
            ),
            fix: "Revoke it, take it out of the commit, and read its replacement from the \
                  environment or a secret store.",
            identity,
        })
    })
}

/// A provider's token or a short value under `encryptedData` was never sealed.
fn is_sealed(secret: &Secret, sealed: &[Range<usize>]) -> bool {
    let line = sealed.get(sealed.partition_point(|line| line.end <= secret.span.start));
    matches!(
        secret.kind,
        Kind::Assigned | Kind::Bound | Kind::AnsiblePassword
    ) && secret.span.len() >= SHORTEST_CIPHERTEXT
        && line.is_some_and(|line| line.contains(&secret.span.start))
}

fn severity(source: &Source, secret: &Secret) -> Option<Severity> {
    let role = source.role_at(secret.span.start);
    let in_code = role == Role::Code;
    let found = &source.text[secret.span.clone()].replace('\0', "");
    match secret.kind {
        _ if secret.may_be_code && files::is_program(source.path) => None,
        Kind::AnsiblePassword => in_code.then_some(Severity::Major),
        // `vault_pass.txt` is no document.
        Kind::PasswordFile => (Role::of(source.path.trim_end_matches(".txt")) == Role::Code)
            .then_some(Severity::Major),
        Kind::Token | Kind::GoogleKey if !in_code && value::is_made_up(found) => None,
        Kind::GoogleKey if is_firebase_client(source, secret) => Some(Severity::Minor),
        Kind::Token | Kind::GoogleKey => Some(Severity::Critical),
        Kind::TestToken => in_code.then_some(Severity::Minor),
        Kind::PrivateKey if matches!(role, Role::Test | Role::Fixture) => Some(Severity::Minor),
        Kind::PrivateKey => Some(Severity::Critical),
        Kind::Assigned
        | Kind::UrlPassword
        | Kind::Header
        | Kind::WebToken
        | Kind::Bound
        | Kind::Argument => (in_code && !value::is_made_up(found)).then_some(Severity::Major),
    }
}

/// Firebase's client configuration holds a key that is meant to be published.
fn is_firebase_client(source: &Source, secret: &Secret) -> bool {
    let files = ["google-services.json", "GoogleService-Info.plist"];
    let end = source.text.floor_char_boundary(secret.span.end + 300);
    let nearby = &source.text[secret.span.end..end];
    files.iter().any(|name| source.path.ends_with(name))
        || nearby.contains("authDomain")
        || nearby.contains("messagingSenderId")
}

#[cfg(test)]
mod context_tests;
#[cfg(test)]
mod tests;
