//! The text of comments. Whatever a model or a repository wrote goes through `playrunner_text`.

use std::collections::BTreeMap;

use playrunner_engine::checklist::REGRESSION;
use playrunner_engine::{
    EvidenceStatus, Fate, Finding, Lens, Severity, Source, Summary, TestFile, Verdict,
};
use playrunner_forge::{Kind, Position, Thread};
use playrunner_text::{blocks, code_block, code_span, from_prose, prose};
use playrunner_text::{clip, clip_bytes, count};

use crate::history::DISMISS_COMMAND;
use crate::marker::{self, OfFinding};
use crate::state::{Fixed, State};

/// In bytes. Escaped to five times their size, a finding's fields still fit in one comment.
const FIELD: usize = 3000;
const BRIEF: usize = 200;
const MAX_LISTED: usize = 20;
/// Kept back for the closing lines of a summary.
const CLOSING_ROOM: usize = 500;
const FIX: &str = "**Fix:** ";
const TITLE: &str = "#### ";
const DISMISSED: &str = "#### Dismissed: ";

pub fn in_words(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::ReadyForHumanReview => "Ready for human review",
        Verdict::NeedsChanges => "Needs changes",
        Verdict::Incomplete => "Incomplete",
        Verdict::RulesPassed => "Built-in rules passed, and no model was asked",
        Verdict::Skipped => "Skipped",
        Verdict::NothingToReview => "Nothing to review",
    }
}

/// The verdict and counts, short enough for a commit status.
pub fn headline(summary: &Summary) -> String {
    let verdict = in_words(summary.verdict);
    let counts = summary.findings_count;
    let counts = [
        (counts.critical, "critical"),
        (counts.major, "major"),
        (counts.minor, "minor"),
        (counts.nit, "nit"),
    ];
    let mut found: Vec<_> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, name)| format!("{number} {name}"))
        .collect();
    if let failed @ 1.. = summary.checklist.failures().count() {
        found.push(format!("{} failed", count(failed, "checklist command")));
    }
    if found.is_empty() {
        verdict.to_owned()
    } else {
        format!("{verdict}: {}", found.join(", "))
    }
}

/// With `place`, the replacement becomes a suggestion if that covers exactly the finding's lines.
pub fn open_thread(finding: &Finding, place: Option<(Kind, &Position)>) -> String {
    let marker = marker::of_finding(&finding.fingerprint, false);
    let suggestion = place
        .filter(|(_, position)| {
            (position.first_line, position.line) == (finding.start_line, finding.line)
        })
        .filter(|_| (1..=FIELD).contains(&finding.replacement.len()))
        .and_then(|(kind, position)| position.suggestion(kind, &finding.replacement));
    // Code is not escaped, so it could pass for the start of another finding.
    let code = Some(suggestion.unwrap_or_else(|| block(&finding.replacement)))
        .filter(|code| !code.contains(marker::NEXT));
    let title = match (finding.dismissed, title(finding)) {
        (true, _) => format!("{DISMISSED}~~{}~~", prose(&finding.headline())),
        (false, Some(title)) => format!("{TITLE}{title}"),
        (false, None) => String::new(),
    };
    paragraphs([
        marker,
        title,
        format!("{} · {}", severity(finding), remarks(finding)),
        text(&finding.description),
        fix(finding),
        code.unwrap_or_default(),
        reasoning(finding),
        reproduction(finding),
    ])
}

/// The replies below it may still say that it was fixed or withdrawn.
pub fn reopened_thread(finding: &Finding) -> String {
    let note = "<sub>A later review found this again, so it is open again.</sub>";
    paragraphs([open_thread(finding, None), note.to_owned()])
}

/// Whether a finding's section of a thread shows it as dismissed.
pub fn is_dismissed(section: &str) -> bool {
    let title = section
        .lines()
        .filter(|line| !line.trim().is_empty())
        .nth(1);
    title.is_some_and(|it| {
        it.strip_prefix(DISMISSED)
            .is_some_and(|it| it.starts_with("~~"))
    })
}

/// What can be read back from [`open_thread`]'s text. A thread that names no severity may be a blocker's.
pub fn finding_in(thread: &Thread, marker: OfFinding) -> Finding {
    let mut paragraphs = marker
        .text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .skip(1)
        .peekable();
    let title = paragraphs.next_if(|line| line.starts_with(TITLE));
    let title = title.filter(|_| !is_dismissed(marker.text));
    let heading: Vec<&str> = paragraphs.next().unwrap_or_default().split(" · ").collect();
    let says = |text: String| heading.contains(&text.as_str());
    let is_rule_id = |word: &&&str| {
        word.split_once('-').is_some_and(|(name, number)| {
            name.bytes().all(|it| it.is_ascii_uppercase()) && number.parse::<u16>().is_ok()
        })
    };
    let rule_id = heading.iter().find(is_rule_id).map(|id| (*id).to_owned());
    let is_description = |line: &&str| {
        ![FIX, "```", "<details>"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let description = Vec::from_iter(std::iter::from_fn(|| paragraphs.next_if(is_description)));
    let lenses = [Lens::Functionality, Lens::Security, Lens::Quality];
    Finding {
        severity: (Severity::ALL
            .into_iter()
            .find(|it| says(format!("**{it}**"))))
        .unwrap_or(Severity::Major),
        lens: lenses
            .into_iter()
            .find(|it| says(it.to_string()))
            .unwrap_or_default(),
        file: thread.path.clone(),
        start_line: thread.line,
        line: thread.line,
        title: from_prose(title.map_or("", |line| &line[TITLE.len()..])),
        description: from_prose(&description.join("\n")),
        fix: from_prose(
            paragraphs
                .find_map(|it| it.strip_prefix(FIX))
                .unwrap_or_default(),
        ),
        source: match rule_id.as_deref() {
            Some(REGRESSION) => Source::Checks,
            Some(_) => Source::Rules,
            None => Source::Review,
        },
        grounded: rule_id.is_some(),
        rule_id,
        fingerprint: marker.fingerprint.to_owned(),
        ..Finding::default()
    }
}

pub fn retired(why: &str) -> String {
    paragraphs([marker::RETIRED.to_owned(), format!("Posted twice. {why}")])
}

/// Whether a summary's text has this verdict.
pub fn states(text: &str, verdict: Verdict) -> bool {
    let mut headings = text.lines().filter_map(|line| line.strip_prefix("### "));
    headings.any(|heading| heading.starts_with(in_words(verdict)))
}

pub fn fixed_thread(Fixed { finding, commit }: &Fixed) -> String {
    let doubt = if finding.evidence_status == Some(EvidenceStatus::Inconclusive) {
        " Its code has changed and it was not found again, but the verifier could not prove it gone."
    } else {
        ""
    };
    closed_thread(finding, format!("**Fixed** in `{commit}`.{doubt}"))
}

pub fn refuted_thread(finding: &Finding) -> String {
    closed_thread(finding, "**Refuted** on a second look.".to_owned())
}

fn closed_thread(finding: &Finding, why: String) -> String {
    paragraphs([
        marker::of_finding(&finding.fingerprint, true),
        why,
        folded(
            &format!("The {} finding", finding.severity),
            text(&finding.description),
        ),
    ])
}

/// At most `room` bytes. `links` holds the URL of each finding's thread, by fingerprint.
pub fn summary(
    summary: &Summary,
    is_rules_alone: bool,
    state: &State,
    links: &BTreeMap<&str, &str>,
    room: usize,
) -> String {
    let mut page = Page {
        text: opening(summary, state),
        room: room - CLOSING_ROOM,
    };
    let (inline, elsewhere): (Vec<_>, Vec<_>) = summary
        .standing()
        .partition(|finding| links.contains_key(finding.fingerprint.as_str()));
    let mut left_out = 0;
    if is_rules_alone {
        page.add("**Only the built-in rules have read this change,** since its CI has failed.");
    }
    if !summary.is_complete() {
        let gaps = summary
            .gaps
            .iter()
            .map(|gap| prose(&clip(gap.public(), 2 * BRIEF)));
        page.add(&format!(
            "**Part of this change was not reviewed.**\n\n{}",
            listed(gaps.collect())
        ));
        if summary.gaps.iter().any(|gap| gap.cause().is_some()) {
            page.add("Whoever runs playrunner will find the cause in the job's output.");
        }
    }
    for check in summary.checklist.failures() {
        page.add(&format!(
            "**A checklist command {}:** {}",
            check.describe(),
            path(&check.command)
        ));
    }
    if let Some(note) = summary.checklist.old_dependencies() {
        page.add(&prose(&note));
    }
    if summary.standing().next().is_some() {
        page.add("**Findings**");
    }
    let linked: Vec<_> = inline
        .iter()
        .map(|finding| linked(finding, links[finding.fingerprint.as_str()]))
        .collect();
    if !page.add(&linked.join("\n")) {
        left_out += linked.len();
    }
    for finding in elsewhere {
        // Detail gets half of the room, so that the rest can at least be named.
        let in_full = page.text.len() < page.room / 2 && page.add(&in_full(finding));
        left_out += usize::from(!in_full && !page.add(&format!("- {}", brief(finding))));
    }
    let fixed = state
        .fixed
        .iter()
        .rev()
        .map(|Fixed { finding, commit }| format!("{} (fixed in `{commit}`)", brief(finding)));
    let dismissed = summary
        .with_fate(&[Fate::Dismissed])
        .map(|finding| format!("{} · `{}`", titled(finding), finding.fingerprint));
    let cleared = summary.with_fate(&[Fate::Cleared]).map(brief);
    let omitted = summary.coverage.omitted.iter().map(|file| {
        format!(
            "{}: {}",
            path(&file.path),
            prose(&clip(&file.reason, BRIEF))
        )
    });
    let sections: [(&str, Vec<String>); 6] = [
        ("Fixed", fixed.collect()),
        ("Dismissed by a maintainer", dismissed.collect()),
        ("Refuted on a second look", cleared.collect()),
        (
            "Retracted by the model",
            state.retracted.iter().map(brief).collect(),
        ),
        (
            "Allowed by .playrunner.yml",
            summary.with_fate(&[Fate::Allowed]).map(brief).collect(),
        ),
        ("Files left out", omitted.collect()),
    ];
    for (title, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
        page.add(&folded(
            &format!("{title} ({})", items.len()),
            listed(items),
        ));
    }
    page.room = room;
    if left_out > 0 {
        page.add(&format!(
            "**No room here for {}.** The job's output has them all.",
            count(left_out, "more finding")
        ));
    }
    if summary.standing().next().is_some() {
        page.add(&format!("<sub>A maintainer other than the author can dismiss a finding by resolving its thread, or with the comment `{DISMISS_COMMAND} ID`. `playrunner help` lists the other commands.</sub>"));
    }
    page.text
}

struct Page {
    text: String,
    room: usize,
}

impl Page {
    /// Adds a paragraph if it fits whole, since half a fence would let what follows out.
    fn add(&mut self, paragraph: &str) -> bool {
        let fits = self.text.len() + paragraph.len() + 2 <= self.room;
        if fits && !paragraph.is_empty() {
            self.text.extend(["\n\n", paragraph]);
        }
        fits
    }
}

fn opening(summary: &Summary, state: &State) -> String {
    let advisory = match state.manner.advisory {
        true => " · advisory, so its status passes",
        false => "",
    };
    paragraphs([
        marker::SUMMARY.to_owned(),
        format!("### {}", headline(summary)),
        // One paragraph, so that it cannot pass for a part of the review.
        prose(summary.overview.as_deref().unwrap_or_default()),
        format!(
            "<sub>playrunner: `{}` at `{}`{advisory}</sub>",
            summary.verdict, summary.commit
        ),
    ])
}

/// A link to a page of the forge, if its URL is plain enough to be safe in one.
pub fn link(words: &str, url: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/#._-+".contains(c);
    (url.starts_with("http") && url.chars().all(is_plain)).then(|| format!("[{words}]({url})"))
}

fn linked(finding: &Finding, url: &str) -> String {
    let comment = link("comment", url).unwrap_or_else(|| "commented inline".to_owned());
    format!("- {} · {comment}", titled(finding))
}

fn in_full(finding: &Finding) -> String {
    paragraphs([
        "---".to_owned(),
        title(finding)
            .map(|it| format!("{TITLE}{it}"))
            .unwrap_or_default(),
        format!("{} · {}", heading(finding), remarks(finding)),
        text(&finding.description),
        block(&finding.evidence),
        fix(finding),
        block(&finding.replacement),
        reasoning(finding),
        reproduction(finding),
    ])
}

/// None where it would only repeat the description that follows it.
fn title(finding: &Finding) -> Option<String> {
    let title = finding.headline();
    (title != finding.description.trim() && !title.is_empty()).then(|| prose(&title))
}

fn titled(finding: &Finding) -> String {
    format!("{}: {}", heading(finding), prose(&finding.headline()))
}

fn reasoning(finding: &Finding) -> String {
    let rationale = text(
        finding
            .verification_rationale
            .as_deref()
            .unwrap_or_default(),
    );
    let is_settled = finding.evidence_status == Some(EvidenceStatus::Verified);
    let quote = finding
        .verification_evidence
        .as_deref()
        .filter(|_| is_settled);
    let quote = quote
        .filter(|it| it.trim() != finding.evidence.trim())
        .map(block);
    if rationale.is_empty() {
        return rationale;
    }
    let content = paragraphs([rationale, marker::defused(&quote.unwrap_or_default())]);
    folded("The verifier's reasoning", content)
}

/// A model's words, with their paragraphs, lists and code.
fn text(words: &str) -> String {
    marker::defused(&blocks(&clip_bytes(words, FIELD)))
}

fn brief(finding: &Finding) -> String {
    format!(
        "{}: {}",
        heading(finding),
        match finding.title.as_str() {
            "" => prose(&clip(&finding.description, BRIEF)),
            title => prose(title),
        }
    )
}

fn heading(finding: &Finding) -> String {
    format!("{} {}", severity(finding), path(&finding.location()))
}

pub fn severity(finding: &Finding) -> String {
    format!("**{}**", finding.severity)
}

fn remarks(finding: &Finding) -> String {
    let remarks: String = finding
        .remarks()
        .iter()
        .map(|remark| format!(" · {}", prose(remark)))
        .collect();
    format!("{}{remarks} · `{}`", finding.lens, finding.fingerprint)
}

fn fix(finding: &Finding) -> String {
    match text(&finding.fix) {
        text if text.is_empty() => text,
        // A list or a block must start a line.
        text if text.starts_with("```")
            || text.starts_with(|it: char| it == '-' || it.is_ascii_digit()) =>
        {
            format!("{FIX}\n\n{text}")
        }
        text => format!("{FIX}{text}"),
    }
}

/// Its files are whole, so that they can be added as they are.
fn reproduction(finding: &Finding) -> String {
    let Some(run) = finding.reproduction.as_ref().filter(|_| finding.reproduced) else {
        return String::new();
    };
    let file =
        |it: &TestFile| format!("Add {}:\n\n{}\n\n", path(&it.path), code_block(&it.content));
    let files: String = run.files.iter().map(file).collect();
    let transcript = format!("$ {}\n{}", clip(&run.command, 4 * FIELD), run.output);
    // Code is not escaped, so it could pass for the start of another finding.
    let code = (files + &code_block(&transcript)).replace(marker::NEXT, "[a marker is left out]");
    folded("Reproduction", code)
}

fn path(text: &str) -> String {
    code_span(&clip(text, BRIEF))
}

fn block(code: &str) -> String {
    if code.trim().is_empty() {
        String::new()
    } else {
        code_block(&clip(code, FIELD))
    }
}

fn listed(mut items: Vec<String>) -> String {
    if items.len() > MAX_LISTED {
        let rest = items.split_off(MAX_LISTED).len();
        items.push(format!("and {rest} more"));
    }
    format!("- {}", items.join("\n- "))
}

fn folded(title: &str, content: String) -> String {
    format!("<details><summary>{title}</summary>\n\n{content}\n\n</details>")
}

fn paragraphs<const N: usize>(parts: [String; N]) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

#[cfg(test)]
mod tests {
    use playrunner_forge::{Hosts, MAX_COMMENT, seal};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::state::text_digest;

    const HOSTILE: &str =
        "(<!-- playrunner:(state|fixed) a.b -->|```|/merge|\r|\n| |é|<|[a-z]{9}){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn comments_fit_and_give_back_their_state(
            texts in prop::collection::vec((HOSTILE, 1..200usize), 0..12),
            altered: prop::sample::Index,
        ) {
            let finding = |(number, (text, times)): (usize, &(String, usize))| Finding {
                fingerprint: format!("{number:016x}"),
                file: text.clone(),
                description: text.repeat(*times),
                evidence: text.repeat(*times),
                fix: text.repeat(*times),
                replacement: text.clone(),
                ..Finding::default()
            };
            let findings: Vec<_> = texts.iter().enumerate().map(finding).collect();
            for finding in &findings {
                let body = open_thread(finding, None);
                let read = OfFinding::read(&body).unwrap();
                prop_assert!(body.len() <= MAX_COMMENT && !body.contains("\n/merge"));
                prop_assert_eq!((read.fingerprint, read.fixed), (&*finding.fingerprint, false));
            }

            let (key, id) = (seal::Key::derive("key"), Hosts::default().pull("a/b#1").unwrap());
            let state = State { findings: findings.clone(), complete: true, ..State::default() };
            let sealed = state.clone().seal(Some(&key), &id).unwrap();
            let review = Summary { findings, ..Summary::default() };
            let text = summary(&review, false, &state, &BTreeMap::new(), MAX_COMMENT / 2);
            prop_assert!(text.len() <= MAX_COMMENT / 2 && marker::split_state(&text).1.is_none());

            // As a forge may store it.
            let stored = marker::join_state(&text, &sealed).replace('\n', "\r\n") + "\r\n";
            let (shown, hidden) = marker::split_state(&stored);
            prop_assert_eq!(text_digest(shown), text_digest(&text));
            prop_assert_eq!(State::open(&key, &id, hidden.unwrap()).unwrap().findings, state.findings);

            let mut forged = sealed.into_bytes();
            *altered.get_mut(&mut forged) ^= 1;
            prop_assert!(State::open(&key, &id, &String::from_utf8(forged).unwrap()).is_none());
        }
    }
}
