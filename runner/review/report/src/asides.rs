//! What is neither a standing finding nor a gap, but must not go unsaid. The formats that give
//! each a line share this list, so that none can leave one out.

use std::fmt;

use playrunner_engine::checklist::{CheckResult, CheckStatus};
use playrunner_engine::{Fate, Finding, Summary};
use playrunner_text::{clip, one_line};

const MAX_LISTED_PATHS: usize = 8;

pub struct Aside<'a> {
    pub label: &'static str,
    pub text: String,
    pub subject: Subject<'a>,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A finding that does not block, though its code is still there.
    SetAside(&'a Finding),
    FailedCheck,
    Uncommitted,
    Other,
}

impl<'a> Aside<'a> {
    fn new(label: &'static str, text: impl Into<String>, subject: Subject<'a>) -> Self {
        Self {
            label,
            text: text.into(),
            subject,
        }
    }

    fn set_aside(label: &'static str, finding: &'a Finding) -> Self {
        Self::new(label, brief(finding), Subject::SetAside(finding))
    }
}

impl fmt::Display for Aside<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.label, self.text)
    }
}

pub fn asides(summary: &Summary) -> Vec<Aside<'_>> {
    let mut asides = Vec::new();
    for (fate, finding) in summary.set_aside() {
        let was_blocker = finding.severity.blocks() || finding.was_cleared();
        asides.push(match fate {
            Fate::Fixed => Aside::new("fixed", brief(finding), Subject::Other),
            Fate::Allowed => Aside::set_aside("allowed", finding),
            _ if !was_blocker => continue,
            Fate::Lowered => Aside::set_aside("lowered", finding),
            Fate::Cleared | Fate::Refuted | Fate::Dismissed => Aside::set_aside("cleared", finding),
            Fate::Retracted => Aside::set_aside("retracted", finding),
        });
    }
    asides.extend(summary.checklist.results.iter().map(check));
    asides.extend(omitted(summary).map(|files| Aside::new("omitted", files, Subject::Other)));
    for note in &summary.notes {
        asides.push(Aside::new("note", note, Subject::Other));
    }
    if let Some(warning) = &summary.uncommitted {
        asides.push(Aside::new("warning", warning, Subject::Uncommitted));
    }
    asides
}

fn brief(finding: &Finding) -> String {
    let why = finding
        .reason
        .as_ref()
        .or(finding.verification_rationale.as_ref())
        .map(|why| format!(" ({})", clip(why, 200)));
    format!(
        "{} at {}: {}{}",
        finding.original_severity.unwrap_or(finding.severity),
        finding.location(),
        clip(&finding.description, 120),
        why.unwrap_or_default()
    )
}

fn check(check: &CheckResult) -> Aside<'_> {
    let mut text = format!("`{}` {}", check.command, check.describe());
    if check.result == CheckStatus::Refused {
        text += &format!(": {}", check.output);
    }
    let subject = if check.result.is_failure() {
        Subject::FailedCheck
    } else {
        Subject::Other
    };
    Aside::new("checklist", text, subject)
}

fn omitted(summary: &Summary) -> Option<String> {
    let omitted = &summary.coverage.omitted;
    let mut listed: Vec<String> = omitted
        .iter()
        .take(MAX_LISTED_PATHS)
        .map(|file| format!("{} ({})", one_line(&file.path), file.reason))
        .collect();
    listed.extend(
        (omitted.len() > listed.len())
            .then(|| format!("{} more", omitted.len() - MAX_LISTED_PATHS)),
    );
    (!listed.is_empty()).then(|| listed.join(", "))
}
