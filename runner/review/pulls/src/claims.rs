//! The open findings of a pull request, gathered from its comments and statuses.
//!
//! Only the signed state is trusted. Our threads, states that do not verify and the commit's status
//! can each add findings ("claims"), which the review checks again, but cannot remove any.

use std::collections::BTreeSet;

use playrunner_engine::{Finding, Severity, Source, Target};
use playrunner_git::{ObjectId, Tree};
use playrunner_rules::{Masker, secrets_in};
use playrunner_text::{clip_bytes, one_line, visible};

use super::history::History;
use super::marker::is_fingerprint;
use super::post::finding_in;
use super::tally::{Place, Tally, is_tallied};

/// Each claim may cost a conversation. Blockers beyond these are still counted by the status.
const MAX_CLAIMS: usize = 500;
const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_FILE_BYTES: usize = 32 << 20;
const UNWORDED: &str = "An earlier review found a blocking defect in these lines. Its description was lost, so any serious defect in them counts.";

/// A finding without its evidence and its verification: which it is, where, and how bad.
pub fn essentials(finding: &Finding) -> Finding {
    Finding {
        lens: finding.lens,
        severity: finding.severity,
        file: finding.file.clone(),
        start_line: finding.start_line,
        line: finding.line,
        side: finding.side,
        source: finding.source,
        rule_id: finding.rule_id.clone(),
        grounded: finding.grounded,
        dismissed: finding.dismissed,
        fingerprint: finding.fingerprint.clone(),
        ..Finding::default()
    }
}

pub fn under_dismissals(mut findings: Vec<Finding>, dismissed: &BTreeSet<String>) -> Vec<Finding> {
    for finding in &mut findings {
        if finding.dismissed != dismissed.contains(&finding.fingerprint) {
            finding.dismissed ^= true;
            finding.reason = finding
                .dismissed
                .then(|| "dismissed by a maintainer".to_owned());
        }
    }
    findings
}

/// The open findings that appear in comments but not in the signed state.
fn in_comments(history: &History) -> Vec<Finding> {
    let open = history.threads().filter(|(_, marker)| !marker.fixed);
    let of_threads =
        open.map(|(thread, marker)| (thread.comment.edited, finding_in(thread, marker)));
    let states = history.other_states.iter();
    let of_states = states.flat_map(|state| state.findings.iter().map(|it| (true, it.clone())));
    let mut claims: Vec<(bool, Finding)> = of_states.chain(of_threads).collect();
    // If a finding appears twice, prefer the blocking version, and then the unedited one.
    claims.sort_by_key(|(edited, claim)| (!claim.severity.blocks(), *edited));
    let signed = history.state.iter().flat_map(|state| &state.findings);
    let mut known: BTreeSet<String> = signed.map(|it| it.fingerprint.clone()).collect();
    let claims = claims.into_iter().map(|(_, claim)| claim);
    claims
        .filter(|claim| {
            is_fingerprint(&claim.fingerprint) && known.insert(claim.fingerprint.clone())
        })
        .take(MAX_CLAIMS)
        .collect()
}

/// Whether any comment holds a blocker that nobody has dismissed.
pub fn any_blocker(history: &History, dismissed: &BTreeSet<String>) -> bool {
    let claims = in_comments(history);
    let mut all = history
        .state
        .iter()
        .flat_map(|state| &state.findings)
        .chain(&claims);
    all.any(|it| it.severity.blocks() && !dismissed.contains(&it.fingerprint))
}

/// Whether a comment or the head's status knows of a blocker that the signed state does not.
pub fn dispute_state(history: &History, tally: Option<&Tally>) -> bool {
    let signed = history.state.iter().flat_map(|state| &state.findings);
    let unsigned = |place: &Place| {
        !history
            .state
            .as_ref()
            .is_some_and(|it| it.holds(&place.fingerprint))
    };
    in_comments(history)
        .iter()
        .any(|claim| claim.severity.blocks())
        || tally.is_some_and(|tally| {
            unaccounted(tally, signed) > 0 || tally.places.iter().any(unsigned)
        })
}

/// How many of a tally's blockers are not among `known`.
fn unaccounted<'a>(tally: &Tally, known: impl Iterator<Item = &'a Finding>) -> usize {
    match tally.blockers {
        Some(count) => count.saturating_sub(known.filter(|it| is_tallied(it)).count()),
        None => usize::from(known.filter(|it| it.severity.blocks()).count() == 0),
    }
}

/// Every open finding. `tallied` is the latest commit whose status speaks of this pull request.
pub fn open_findings(
    history: &History,
    tallied: Option<(ObjectId, Tally)>,
    target: &Target,
    masker: &Masker,
) -> anyhow::Result<Vec<Finding>> {
    let clean = |text: &str| clip_bytes(&visible(&masker.mask(text)), MAX_TEXT_BYTES);
    let mut claims: Vec<Finding> = (in_comments(history).iter())
        .map(|claim| Finding {
            file: one_line(&clean(&claim.file)),
            rule_id: claim.rule_id.as_deref().map(|id| one_line(&clean(id))),
            title: Finding::as_title(&clean(&claim.title)),
            description: clean(&claim.description),
            evidence: clean(&claim.evidence),
            fix: clean(&claim.fix),
            ..essentials(claim)
        })
        .collect();
    let mut open = history
        .state
        .iter()
        .flat_map(|state| state.findings.clone())
        .collect::<Vec<_>>();
    let places = tallied
        .iter()
        .flat_map(|(commit, tally)| tally.places.iter().map(move |it| (commit, it)));
    for (commit, place) in places {
        if open
            .iter()
            .all(|known| known.fingerprint != place.fingerprint)
            && let Some(placed) = at(place, &target.head.repository().tree(commit), masker)?
        {
            let told = claims
                .iter()
                .position(|it| it.fingerprint == place.fingerprint);
            open.push(match told {
                Some(index) => worded(placed, claims.remove(index), history),
                None => placed,
            });
        }
    }
    open.extend(claims);
    for finding in open.iter_mut().filter(|it| it.description.is_empty()) {
        let mut threads = history
            .threads()
            .filter(|(_, it)| it.fingerprint == finding.fingerprint && !it.fixed);
        let told = threads
            .next()
            .map(|(thread, marker)| clean(&finding_in(thread, marker).description));
        finding.description = told
            .into_iter()
            .chain([finding.title.clone()])
            .find(|it| !it.is_empty())
            .unwrap_or_else(|| UNWORDED.to_owned());
    }
    if let Some((commit, tally)) = &tallied
        && let missing @ 1.. = unaccounted(tally, open.iter())
        && let Some(change) = target.head.changes_by_path(&target.base)?.first()
    {
        let lost = Finding::lost_record(commit, missing, &one_line(change.path()));
        if open
            .iter()
            .all(|known| known.fingerprint != lost.fingerprint)
        {
            open.push(lost);
        }
    }
    Ok(open)
}

/// The blocker at `place`, quoting the lines that the tallied commit has there.
fn at(place: &Place, tree: &Tree, masker: &Masker) -> anyhow::Result<Option<Finding>> {
    let Some(entry) = tree
        .entries()?
        .iter()
        .find(|it| place.is_in(&one_line(&it.path)))
    else {
        return Ok(None);
    };
    let blob = tree.read(&entry.path, MAX_FILE_BYTES)?.unwrap_or_default();
    let text = blob.text();
    let is_placed = place.first_line > 0;
    let text = masker
        .with_values(secrets_in(&entry.path, &text))
        .mask_file(&entry.path, &text);
    let lines = text
        .lines()
        .take(if is_placed { place.line } else { 0 })
        .skip(place.first_line.saturating_sub(1));
    Ok(Some(Finding {
        severity: Severity::Major,
        file: one_line(&entry.path),
        start_line: if is_placed {
            place.first_line
        } else {
            place.line
        },
        line: place.line,
        evidence: clip_bytes(&visible(&Vec::from_iter(lines).join("\n")), MAX_TEXT_BYTES),
        grounded: is_placed,
        fingerprint: place.fingerprint.clone(),
        ..Finding::default()
    }))
}

/// Gives a blocker from the status the wording of its comment. An edited comment could be made easy
/// to refute, so then the verifier must also rule out any other defect on those lines.
fn worded(placed: Finding, told: Finding, history: &History) -> Finding {
    let is_genuine = history
        .threads()
        .any(|(thread, marker)| marker.fingerprint == placed.fingerprint && !thread.comment.edited);
    let unworded = Finding {
        description: UNWORDED.to_owned(),
        ..placed.clone()
    };
    Finding {
        lens: told.lens,
        severity: told.severity.max(placed.severity),
        source: Source::Review,
        description: told.description,
        fix: told.fix,
        merged: Vec::from_iter((!is_genuine).then_some(unworded)),
        evidence: if placed.grounded {
            placed.evidence
        } else {
            told.evidence
        },
        ..placed
    }
}
