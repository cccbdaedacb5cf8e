//! One file under scan: its lines, its secrets and its allow markers.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use crate::hit::{Hit, Match, Rule};
use crate::role::Role;
use crate::secrets::{self, Secret};
use crate::{ALLOW_MARKER, mask};

/// How much of a long line is quoted on each side of a match, in bytes.
const QUOTE_MARGIN: usize = 160;
/// Other scanners' markers, which repositories already carry. They cover secrets only.
const SECRET_MARKERS: [&str; 3] = ["gitleaks:allow", "allowlist secret", "trufflehog:ignore"];

pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub role: Role,
    pub secrets: Vec<Secret>,
    insets: OnceCell<Vec<(Range<usize>, Role)>>,
    line_starts: OnceCell<Vec<usize>>,
    masked: OnceCell<Vec<Range<usize>>>,
    masked_by_format: OnceCell<Vec<Range<usize>>>,
    /// The lines that markers cover, and whether for every rule.
    allowed: OnceCell<HashMap<usize, bool>>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            role: Role::of(path),
            secrets: secrets::find(path, text),
            insets: OnceCell::new(),
            line_starts: OnceCell::new(),
            masked: OnceCell::new(),
            masked_by_format: OnceCell::new(),
            allowed: OnceCell::new(),
        }
    }

    pub fn role_at(&self, offset: usize) -> Role {
        let insets = self
            .insets
            .get_or_init(|| Role::insets(self.path, self.text));
        let holder = insets.iter().find(|(span, _)| span.contains(&offset));
        holder.map_or(self.role, |(_, role)| *role)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
            [0].into_iter().chain(breaks.map(|at| at + 1)).collect()
        })
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset)
    }

    pub fn lines_of(&self, span: &Range<usize>) -> RangeInclusive<usize> {
        self.line_at(span.start)..=self.line_at(span.end.saturating_sub(1).max(span.start))
    }

    /// A line's bytes, without its line feed.
    pub fn line_span(&self, line: usize) -> Range<usize> {
        let starts = self.line_starts();
        let line = line.clamp(1, starts.len());
        starts[line - 1]..starts.get(line).map_or(self.text.len(), |next| next - 1)
    }

    pub fn is_comment(&self, line: usize) -> bool {
        let text = self.text[self.line_span(line)].trim_start();
        ["#", "//", "/*", "* ", "--", ";", "<!--", "{#"]
            .iter()
            .any(|opener| text.starts_with(opener))
    }

    pub fn allows(&self, found: &Match) -> bool {
        let allowed = self.allowed.get_or_init(|| {
            let mut allowed = HashMap::new();
            for marker in SECRET_MARKERS.into_iter().chain([ALLOW_MARKER]) {
                for (at, _) in self.text.match_indices(marker) {
                    let line = self.line_at(at);
                    for covered in line..=line + usize::from(self.is_comment(line)) {
                        allowed.insert(covered, marker == ALLOW_MARKER);
                    }
                }
            }
            allowed
        });
        let cover = allowed.get(&self.line_at(found.span.start));
        cover.is_some_and(|&every_rule| every_rule || found.rule == Rule::Secret)
    }

    pub fn hit(&self, found: Match) -> Hit {
        let lines = self.lines_of(&found.span);
        let masked = self.masked.get_or_init(|| self.spans_of(|_| true));
        let evidence = self.quote(found.span.start, masked);
        // Users store fingerprints, so one must not change when a nearby secret becomes
        // recognisable by its context.
        let by_format = self
            .masked_by_format
            .get_or_init(|| self.spans_of(|s| !s.is_from_context()));
        let is_from_context = found.rule == Rule::Secret && !self.has_format_at(&found.span);
        let line = self.quote(
            found.span.start,
            if is_from_context { masked } else { by_format },
        );
        let identity = [found.rule.id(), self.path, &line, &found.identity].join("\0");
        Hit {
            allowed_inline: self.allows(&found),
            rule: found.rule,
            severity: found.severity,
            start_line: *lines.start(),
            line: *lines.end(),
            description: found.description,
            fix: found.fix.into(),
            evidence,
            fingerprint: playrunner_files::sha256_hex(identity)[..16].into(),
        }
    }

    fn has_format_at(&self, span: &Range<usize>) -> bool {
        let first = self
            .secrets
            .partition_point(|secret| secret.span.start < span.start);
        let mut here = self.secrets[first..]
            .iter()
            .take_while(|s| s.span.start == span.start);
        here.any(|secret| secret.span == *span && !secret.is_from_context())
    }

    /// Wherever the chosen secrets stand in the file.
    fn spans_of(&self, chosen: impl Fn(&&Secret) -> bool + Copy) -> Vec<Range<usize>> {
        let secrets = || self.secrets.iter().filter(chosen);
        let known = mask::Masker::default().with_values(mask::values(self.text, secrets()));
        known.spans(self.text, secrets())
    }

    fn quote(&self, at: usize, masked: &[Range<usize>]) -> String {
        let line = self.line_span(self.line_at(at));
        let start = line.start.max(at.saturating_sub(QUOTE_MARGIN));
        let end = line.end.min(at + QUOTE_MARGIN);
        let window = self.text.floor_char_boundary(start)..self.text.floor_char_boundary(end);
        playrunner_text::hidden::spell_out(mask::redact(self.text, window, masked).trim())
    }
}
