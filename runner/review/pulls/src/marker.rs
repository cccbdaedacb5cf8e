//! The hidden markers that identify our comments. They count only as a comment's first or last
//! line, where no quoted code can be.

pub const SUMMARY: &str = "<!-- playrunner:summary -->";
/// On a summary or a thread that another has replaced.
pub const RETIRED: &str = "<!-- playrunner:retired -->";
const STATE: &str = "<!-- playrunner:state ";
const OPEN: &str = "<!-- playrunner:finding ";
const FIXED: &str = "<!-- playrunner:fixed ";
const END: &str = " -->";

/// What an inline comment says of itself.
#[derive(Clone, Copy)]
pub struct OfFinding<'a> {
    pub fingerprint: &'a str,
    pub fixed: bool,
}

impl<'a> OfFinding<'a> {
    pub fn read(body: &'a str) -> Option<Self> {
        let line = body.lines().next()?.strip_suffix(END)?;
        let after = |prefix, fixed| {
            line.strip_prefix(prefix)
                .map(|fingerprint| Self { fingerprint, fixed })
        };
        after(OPEN, false).or_else(|| after(FIXED, true))
    }

    pub fn line(self) -> String {
        format!(
            "{}{}{END}",
            if self.fixed { FIXED } else { OPEN },
            self.fingerprint
        )
    }
}

pub fn is_marked(body: &str) -> bool {
    is_summary(body) || body.starts_with(RETIRED) || OfFinding::read(body).is_some()
}

pub fn is_summary(body: &str) -> bool {
    body.starts_with(SUMMARY) || split_state(body).1.is_some()
}

pub fn is_fingerprint(text: &str) -> bool {
    (12..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn join_state(text: &str, sealed: &str) -> String {
    format!("{text}\n\n{STATE}{sealed}{END}")
}

/// A summary's text, and its sealed state if it has one.
pub fn split_state(body: &str) -> (&str, Option<&str>) {
    let split = body
        .trim_end()
        .rsplit_once('\n')
        .and_then(|(text, last)| Some((text, last.strip_prefix(STATE)?.strip_suffix(END)?)));
    split.map_or((body, None), |(text, sealed)| (text, Some(sealed)))
}
