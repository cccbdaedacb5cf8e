//! Replaces credentials in any text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::secrets::{self, Secret};
use crate::wide::Narrowed;

/// What stands in for a secret.
pub const REDACTED: &str = "[REDACTED]";
/// Local model servers take keys such as `none` or `ollama`, and masking those would garble code.
const SHORTEST_LITERAL: usize = 8;
const LONGEST_WORD: usize = 14;
/// Masking one secret can uncover the edge of its neighbour, so the text is looked at again.
const MAX_PASSES: usize = 4;

/// Masks known credentials, and every secret that the rules recognise. Cheap to clone.
#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Literals>>);

struct Literals {
    values: BTreeSet<String>,
    finder: AhoCorasick,
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Masker")
    }
}

impl Masker {
    /// A credential of several lines is masked line by line.
    pub fn new(credentials: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut values = BTreeSet::new();
        for credential in credentials {
            let lines = credential.as_ref().lines().map(str::trim);
            for line in lines.filter(|line| !line.starts_with("-----")) {
                let as_in_json = line.replace('\\', "\\\\").replace('"', "\\\"");
                values.extend([line.to_owned(), as_in_json]);
            }
        }
        Self::default().with_values(values)
    }

    /// Also masks these values wherever they turn up, such as a password that a model repeats
    /// without its variable's name, or one line out of a private key.
    ///
    /// The cost is that of all the values known, so gather them first and call this once.
    #[must_use]
    pub fn with_values(&self, mut values: BTreeSet<String>) -> Self {
        let is_known = |value: &str| self.0.iter().any(|known| known.values.contains(value));
        values.retain(|value| {
            value.len() >= SHORTEST_LITERAL && !REDACTED.contains(value) && !is_known(value)
        });
        if values.is_empty() {
            return self.clone();
        }
        values.extend(self.0.iter().flat_map(|known| known.values.iter().cloned()));
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(&values)
            .expect("secrets are far smaller than the automaton's 2 GiB");
        Self(Some(Arc::new(Literals { values, finder })))
    }

    /// The text with each secret replaced. It keeps its number of lines, and masking it again
    /// changes nothing.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_file("", text)
    }

    /// As [`Self::mask`], and also what only a path such as `.vault_pass` gives away.
    pub fn mask_file<'a>(&self, path: &str, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for _ in 0..MAX_PASSES {
            let spans = self.spans(&text, secrets::find(path, &text).iter());
            if spans.is_empty() {
                break;
            }
            text = Cow::Owned(redact(&text, 0..text.len(), &spans));
        }
        text
    }

    /// What to mask: in order, and with overlaps joined.
    pub(crate) fn spans<'a>(
        &self,
        text: &str,
        secrets: impl Iterator<Item = &'a Secret>,
    ) -> Vec<Range<usize>> {
        let mut spans: Vec<_> = secrets.flat_map(|s| s.parts.clone()).collect();
        if let Some(known) = &self.0 {
            let places = |text: &str| -> Vec<_> {
                known
                    .finder
                    .find_overlapping_iter(text)
                    .map(|m| m.range())
                    .collect()
            };
            spans.extend(places(text));
            if let Some(narrowed) = Narrowed::of(text) {
                let mut wide = places(&narrowed.text);
                narrowed.widen(wide.iter_mut());
                spans.extend(wide);
            }
        }
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        spans
    }
}

/// The secrets in a file, for [`Masker::with_values`].
pub fn secrets_in(path: &str, text: &str) -> BTreeSet<String> {
    values(text, secrets::find(path, text).iter())
}

pub(crate) fn values<'a>(
    text: &str,
    secrets: impl Iterator<Item = &'a Secret>,
) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    for secret in secrets {
        let parts = secret
            .parts
            .iter()
            .map(|part| text[part.clone()].replace('\0', ""));
        // A password such as `postgres` is masked in its place. Elsewhere it is just a word.
        let is_word =
            |part: &str| part.len() <= LONGEST_WORD && part.bytes().all(|b| b.is_ascii_lowercase());
        values.extend(parts.filter(|part| !(secret.is_from_context() && is_word(part))));
    }
    values
}

/// `text[window]`, with whatever `spans` cover of it replaced.
pub(crate) fn redact(text: &str, window: Range<usize>, spans: &[Range<usize>]) -> String {
    let first = spans.partition_point(|span| span.end <= window.start);
    let mut result = String::with_capacity(window.len());
    let mut at = window.start;
    for span in spans[first..].iter().take_while(|s| s.start < window.end) {
        result += &text[at..span.start.max(at)];
        result += REDACTED;
        at = span.end.min(window.end);
    }
    result + &text[at..window.end]
}
