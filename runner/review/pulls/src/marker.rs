//! The hidden markers that identify our comments. They count only as the first or last line of a
//! comment, or of one finding's section in it, where no quoted code can be.

pub const SUMMARY: &str = "<!-- playrunner:summary -->";
/// On a summary or a thread that another has replaced.
pub const RETIRED: &str = "<!-- playrunner:retired -->";
const STATE: &str = "<!-- playrunner:state ";
const OPEN: &str = "<!-- playrunner:finding ";
const FIXED: &str = "<!-- playrunner:fixed ";
const ANSWER: &str = "<!-- playrunner:answer ";
/// On a comment of ours that answers nothing and holds no state.
pub const NOTE: &str = "<!-- playrunner:note -->";
const END: &str = " -->";
/// Between the sections of findings that share a thread. No section may hold it.
pub const NEXT: &str = "\n<!-- playrunner:next -->";
const RULE: &str = "---";

/// What one finding's section of an inline comment says of itself.
#[derive(Clone, Copy)]
pub struct OfFinding<'a> {
    pub fingerprint: &'a str,
    pub fixed: bool,
    /// All of the section.
    pub text: &'a str,
}

impl<'a> OfFinding<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        let line = text.lines().next()?.strip_suffix(END)?;
        let after = |prefix, fixed| {
            line.strip_prefix(prefix).map(|fingerprint| Self {
                fingerprint,
                fixed,
                text,
            })
        };
        after(OPEN, false).or_else(|| after(FIXED, true))
    }
}

/// The first line of a finding's section.
pub fn of_finding(fingerprint: &str, fixed: bool) -> String {
    format!("{}{fingerprint}{END}", if fixed { FIXED } else { OPEN })
}

/// What has become of a person's request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Acknowledged,
    Refused,
    Working,
    Answered,
    /// Answered by the verifier.
    Disputed,
}

impl Standing {
    const NAMES: [(Self, &str); 5] = [
        (Self::Acknowledged, "acknowledged"),
        (Self::Refused, "refused"),
        (Self::Working, "working"),
        (Self::Answered, "answered"),
        (Self::Disputed, "disputed"),
    ];

    pub fn is_paid(self) -> bool {
        !matches!(self, Self::Acknowledged | Self::Refused)
    }
}

/// The first line of our response to a request.
#[derive(Clone, Copy)]
pub struct OfAnswer<'a> {
    /// Names the comment that is answered.
    pub request: &'a str,
    pub standing: Standing,
    pub run_id: &'a str,
}

impl<'a> OfAnswer<'a> {
    pub fn read(body: &'a str) -> Option<Self> {
        let line = body
            .lines()
            .next()?
            .strip_prefix(ANSWER)?
            .strip_suffix(END)?;
        let [request, standing, run_id] = Vec::from_iter(line.split(' '))[..] else {
            return None;
        };
        let (standing, _) = Standing::NAMES.into_iter().find(|it| it.1 == standing)?;
        Some(Self {
            request,
            standing,
            run_id,
        })
    }

    pub fn above(self, text: &str) -> String {
        let named = Standing::NAMES.into_iter().find(|it| it.0 == self.standing);
        let (request, standing) = (self.request, named.map_or("", |it| it.1));
        format!(
            "{ANSWER}{request} {standing} {}{END}\n\n{text}",
            self.run_id
        )
    }
}

/// `text`, in which no quoted code can pass for a marker.
pub fn defused(text: &str) -> String {
    text.replace("<!-- playrunner:", "<!--\u{2060} playrunner:")
}

/// An inline comment has one for each of its findings.
pub fn sections(body: &str) -> impl Iterator<Item = &str> {
    let section = |text| str::trim_start(text).trim_start_matches(RULE).trim();
    body.split(NEXT).map(section)
}

pub fn join_sections(sections: &[String]) -> String {
    sections.join(&format!("\n{NEXT}\n\n{RULE}\n\n"))
}

pub fn is_marked(body: &str) -> bool {
    is_summary(body)
        || [RETIRED, NOTE].iter().any(|it| body.starts_with(it))
        || OfFinding::read(body).is_some()
        || OfAnswer::read(body).is_some()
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
