//! Verifying: a conversation for each finding, whose verdict counts only with a real quote.

use std::sync::Arc;

use futures::StreamExt;
use playrunner_llm::{Answer, Role};
use playrunner_proof::reproduction::Offer;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::answer::field;
use crate::briefing::Part;
use crate::ceiling::Unanswered;
use crate::conversations::{Conversations, Question};
use crate::ground::{self, Support};
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{
    EvidenceStatus, Finding, Impact, Lens, Options, Severity, SeverityStatus, listing, prompts,
    reproduce,
};
use playrunner_text::{quoted, squeezed};

/// A larger part costs more to send again in each turn, even from a provider's cache, than it helps.
const MAX_RESENT_PART_BYTES: usize = 48 << 10;
/// The nearest other findings, which one may repeat or follow from.
const MAX_OTHERS: usize = 8;

/// A Minor finding that speaks of these may be a worse one, misjudged.
const SECURITY_WORDS: [&str; 12] = [
    "auth",
    "token",
    "inject",
    "secret",
    "password",
    "credential",
    "privilege",
    "permission",
    "traversal",
    "xss",
    "csrf",
    "ssrf",
];

#[derive(Deserialize)]
struct Verdict {
    evidence_status: EvidenceStatus,
    evidence: String,
    evidence_file: Option<String>,
    rationale: Option<String>,
    requires_execution: Option<bool>,
    same_as: Option<String>,
    follows_from: Option<String>,
    reproduction: Option<Offer>,
    /// Without all of its answers, the severity stays as it was.
    #[serde(flatten)]
    impact: Option<Impact>,
}

pub(crate) struct Verifier<'a> {
    pub conversations: &'a Conversations,
    pub parts: &'a [Part],
    pub checks: &'a str,
    pub can_run: bool,
}

pub(crate) fn is_eligible(finding: &Finding, options: &Options) -> bool {
    let sounds_like_security = || {
        let text = format!(
            "{} {} {}",
            finding.file, finding.description, finding.evidence
        )
        .to_lowercase();
        finding.lens == Lens::Security || SECURITY_WORDS.iter().any(|word| text.contains(word))
    };
    let by_severity = options.verify_severities.contains(&finding.severity)
        || (finding.severity == Severity::Minor
            && !options.verify_severities.is_empty()
            && sounds_like_security());
    finding.source.is_model() && finding.stands() && by_severity
}

#[derive(Default)]
pub(crate) struct Verified {
    pub failures: Vec<Unanswered>,
    /// The places of two findings that report one defect.
    pub duplicates: Vec<(usize, usize)>,
}

impl Verifier<'_> {
    /// Verifies each finding that is due. `recheck` says that they were reported of an earlier
    /// revision.
    pub async fn run(&self, findings: &mut [Finding], recheck: bool) -> Verified {
        let all = if recheck {
            Vec::new()
        } else {
            findings.to_vec()
        };
        let due = (findings.iter_mut().enumerate())
            .filter(|(_, finding)| is_eligible(finding, &self.conversations.options));
        let verify = |(index, finding)| {
            let others = neighbours(&all, index);
            async move { (index, self.verify(finding, &others, recheck).await) }
        };
        let results: Vec<_> = futures::stream::iter(Vec::from_iter(due.map(verify)))
            .buffered(CONVERSATIONS_AT_ONCE)
            .collect()
            .await;
        let mut verified = Verified::default();
        for (index, result) in results {
            match result {
                Ok(same) => verified.duplicates.extend(same.map(|it| (index, it))),
                Err(why) => verified.failures.push(why),
            }
        }
        verified
    }

    /// Returns the place of the one among `others` that reports the same defect, if any.
    async fn verify(
        &self,
        finding: &mut Finding,
        others: &[(usize, &Finding)],
        recheck: bool,
    ) -> Result<Option<usize>, Unanswered> {
        let Answer {
            value: verdict,
            tool_uses,
            ..
        } = self.ask(finding, others, recheck).await?;
        let sources = &self.conversations.briefing.sources;
        let evidence = field(sources, &verdict.evidence);
        let support = {
            let (briefing, quote) = (Arc::clone(&self.conversations.briefing), evidence.clone());
            let (subject, cited) = (
                finding.file.clone(),
                verdict.evidence_file.unwrap_or_default(),
            );
            crate::blocking(move || ground::support(&briefing, &quote, &subject, &cited)).await
        };
        let rationale = field(sources, &verdict.rationale.unwrap_or_default());
        let (status, mut reason) = match (verdict.evidence_status, support) {
            (EvidenceStatus::Inconclusive, _) => (EvidenceStatus::Inconclusive, None),
            (_, Support::None) => (
                EvidenceStatus::Inconclusive,
                Some("the verifier's quote is not in the repository".to_owned()),
            ),
            (EvidenceStatus::Refuted, Support::Comment) => (
                EvidenceStatus::Inconclusive,
                Some(
                    "the verifier's refutation quotes only a comment or a scrap of code".to_owned(),
                ),
            ),
            (EvidenceStatus::Refuted, Support::Removed) => (
                EvidenceStatus::Inconclusive,
                Some("the verifier's refutation quotes code that this change removes".to_owned()),
            ),
            (EvidenceStatus::Refuted, Support::Code) => {
                (EvidenceStatus::Refuted, Some(rationale.clone()))
            }
            (EvidenceStatus::Verified, _) => (EvidenceStatus::Verified, None),
        };

        let original = *finding.original_severity.get_or_insert(finding.severity);
        if let (EvidenceStatus::Verified, Some(impact)) = (status, verdict.impact) {
            let judged = impact.severity(lens_to_judge_by(finding));
            // Lowering clears a blocker as surely as refuting does, so it too must rest on code,
            // unless the comment is the very thing at fault.
            if judged < finding.severity
                && support == Support::Comment
                && squeezed(&evidence) != squeezed(&finding.evidence)
            {
                reason = Some(
                    "the verifier would lower it, but quotes only a comment or a scrap of code"
                        .to_owned(),
                );
            } else {
                finding.severity = judged;
            }
        }
        finding.severity_status = Some(if finding.severity == original {
            SeverityStatus::Confirmed
        } else {
            SeverityStatus::Disputed
        });
        finding.evidence_status = Some(status);
        finding.reason = reason;
        finding.impact = verdict.impact;
        finding.verification_evidence = Some(evidence);
        finding.verification_rationale = Some(rationale);
        finding.requires_execution = verdict.requires_execution.unwrap_or_default();

        finding.used_static_reachability_trace = tool_uses
            .iter()
            .any(|used| used.name == "trace_reachability" && !used.failed);
        (finding.reproduction, finding.reproduced) = (None, false);
        let offer = verdict
            .reproduction
            .filter(|it| !it.command.trim().is_empty());
        if let Some(offer) = offer.filter(|_| self.can_run && status == EvidenceStatus::Verified) {
            reproduce::run(self.conversations, finding, &offer).await;
        }
        let named = |label: Option<String>| {
            let index = listing::index_of(&label?)?;
            others.iter().find(|(at, _)| *at == index)
        };
        // A consequence is often a defect of its own, so it stays in view.
        finding.follows_from = named(verdict.follows_from).map(|(_, cause)| cause.location());
        Ok(named(verdict.same_as).map(|(index, _)| *index))
    }

    async fn ask(
        &self,
        finding: &Finding,
        others: &[(usize, &Finding)],
        recheck: bool,
    ) -> Result<Answer<Verdict>, Unanswered> {
        let Self {
            conversations,
            checks,
            can_run,
            ..
        } = *self;
        let briefing = &conversations.briefing;
        let options = &conversations.options;
        let budget = options.budget(options.verify_turns, &Part::default());
        let others = listing::labelled(others.iter().copied());
        let values = json!({"others": others, "can_run": can_run, "recheck": recheck, "grounded": finding.grounded, "checks": checks, "finding": claim(finding)});
        let instruction = prompts::render("verify", values);
        let question = Question {
            stage: "verify",
            model: conversations.model(Role::Verify),
            instruction: &instruction,
            budget,
        };
        let tools = conversations.tools().running();
        let validate = |answer: Value| {
            Verdict::deserialize(answer)
                .map_err(|error| field(&briefing.sources, &error.to_string()))
        };

        // Prefer the part that the lenses were shown, since the provider may have it cached.
        let only = match self.parts {
            [only] if briefing.file(&finding.file).is_none() => Some(only),
            _ => None,
        };
        if let Some(part) = self
            .parts
            .iter()
            .find(|part| part.reaches(briefing, &finding.file, finding.line))
            .or(only)
            .filter(|part| part.bytes(briefing) <= MAX_RESENT_PART_BYTES)
        {
            match conversations
                .ask(&question, part, "report_verdict", &tools, validate)
                .await
            {
                Err(why) if why.is_too_long() => {}
                result => return result,
            }
        }
        let near = {
            let (briefing, finding, screening) =
                (Arc::clone(briefing), finding.clone(), options.screening);
            crate::blocking(move || briefing.part_near(&finding, screening)).await
        };
        match conversations
            .ask(&question, &near, "report_verdict", &tools, validate)
            .await
        {
            Err(why) if why.is_too_long() => {}
            result => return result,
        }
        conversations
            .ask(
                &question,
                &briefing.part_around(&finding.file, finding.line),
                "report_verdict",
                &tools,
                validate,
            )
            .await
    }
}

/// The standing findings nearest to the one at `index`, each with its place.
fn neighbours(all: &[Finding], index: usize) -> Vec<(usize, &Finding)> {
    let Some(own) = all.get(index) else {
        return Vec::new();
    };
    let mut others = Vec::from_iter(all.iter().enumerate());
    others.retain(|(at, other)| *at != index && other.is_scored());
    others.sort_by_key(|(_, other)| (other.file != own.file, other.line.abs_diff(own.line)));
    others.truncate(MAX_OTHERS);
    others
}

/// Security findings are rated lower for trusted input. So if a blocker of another lens was merged
/// in, that lens is used, and the discount cannot clear it.
fn lens_to_judge_by(finding: &Finding) -> Lens {
    let blockers = finding.merged.iter().filter(|other| other.blocks());
    let mut lenses = blockers.map(|other| other.lens).chain([finding.lens]);
    lenses
        .find(|lens| *lens != Lens::Security)
        .unwrap_or(Lens::Security)
}

/// The finding, with every wording that was merged into it.
fn claim(finding: &Finding) -> String {
    let mut claim = format!(
        "{}, {}, at {}\n{}\n",
        finding.lens,
        finding.severity,
        finding.location(),
        quoted(&finding.description)
    );
    for other in finding
        .merged
        .iter()
        .filter(|other| other.description != finding.description)
    {
        claim += &format!(
            "Another version of the claim:\n{}\n",
            quoted(&other.description)
        );
    }
    if let Some(objection) = &finding.objection {
        claim += &format!("A second reviewer objects:\n{}\n", quoted(objection));
    }
    claim + &format!("It quotes:\n{}", quoted(&finding.evidence))
}
