//! The body of a PEM key, however it is wrapped: in a diff, in numbered lines, in one JSON string
//! or in concatenated literals. Only Base64 counts, so a header cannot hide the code after it.

use std::ops::Range;

/// A run this long is key material. Keys are wrapped at 64 columns or more.
const SHORTEST_LINE: usize = 40;
/// Room for `Proc-Type`, `DEK-Info` or `Version` headers, and for indentation and quoting.
const FIRST_GAP: usize = 240;
const LATER_GAP: usize = 120;

/// The runs of key material that follow a header which ends at `from`.
pub fn body(text: &str, from: usize) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut parts: Vec<Range<usize>> = Vec::new();
    // The last line may be short, which only the footer after it can tell.
    let mut short_runs: Vec<Range<usize>> = Vec::new();
    let (mut at, mut limit) = (from, from + FIRST_GAP);
    while at < bytes.len().min(limit) {
        let rest = &bytes[at..];
        if rest.starts_with(b"-----BEGIN") {
            break;
        }
        if rest.starts_with(b"-----END") {
            if !parts.is_empty() {
                parts.extend(short_runs.into_iter().filter(|run| fills_line(text, run)));
            }
            break;
        }
        // A leading `+` may be a diff's, and stays.
        if rest[0] == b'+' || !is_base64(&&rest[0]) {
            at += if rest[0] == b'\\' { 2 } else { 1 };
            continue;
        }
        let run = at..at + rest.iter().take_while(is_base64).count();
        let content = &text[run.clone()];
        at = run.end;
        if run.len() >= SHORTEST_LINE && !super::value::is_filler(content) {
            short_runs.clear();
            parts.push(run);
            limit = at + LATER_GAP;
        } else if run.len() >= 3 && !content.bytes().all(|byte| byte.is_ascii_digit()) {
            short_runs.push(run);
        }
    }
    parts
}

/// Whether a run has only a margin, quotes or escapes around it, unlike a word in code.
fn fills_line(text: &str, run: &Range<usize>) -> bool {
    let (before, after) = (text[..run.start].trim_end_matches('+'), &text[run.end..]);
    (before.ends_with(['\n', '\t', ' ', '-', '"', '\'']) || before.ends_with("\\n"))
        && after.starts_with(['\r', '\n', ' ', '-', '"', '\'', '\\'])
}
