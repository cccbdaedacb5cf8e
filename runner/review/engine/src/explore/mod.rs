//! Exploring: a second look at each part, which adds findings and revises those of the lenses.

mod revise;

use futures::StreamExt;
use playrunner_llm::Role;
use serde_json::json;

pub(crate) use revise::revise;

use crate::briefing::Part;
use crate::conversations::{Conversations, Question, StageOutput};
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{Finding, Source, listing, prompts};

pub(crate) async fn run(
    conversations: &Conversations,
    parts: &[Part],
    known: &[Finding],
    checks: &str,
    turns: u32,
) -> StageOutput {
    let explorations: Vec<_> = parts
        .iter()
        .map(|part| explore(conversations, part, known, checks, turns))
        .collect();
    let outputs: Vec<StageOutput> = futures::stream::iter(explorations)
        .buffered(CONVERSATIONS_AT_ONCE)
        .collect()
        .await;
    outputs
        .into_iter()
        .fold(StageOutput::default(), StageOutput::add)
}

async fn explore(
    conversations: &Conversations,
    part: &Part,
    known: &[Finding],
    checks: &str,
    turns: u32,
) -> StageOutput {
    let briefing = &conversations.briefing;
    let is_in_part = |finding: &Finding| part.files(briefing).any(|it| it.path() == finding.file);
    let mut standing = Vec::from_iter(known.iter().enumerate().filter(|(_, it)| it.stands()));
    standing.sort_by_cached_key(|(_, finding)| !is_in_part(finding));
    if part.is_prose(briefing) && !standing.first().is_some_and(|(_, it)| is_in_part(it)) {
        return StageOutput::default();
    }
    let values = json!({"findings": listing::labelled(standing), "checks": checks});
    let question = Question {
        stage: "explore",
        model: conversations.model(Role::Explore),
        instruction: &prompts::render("explore", values),
        budget: conversations.options.budget(turns, part),
    };
    conversations.output(&question, part, Source::Explore).await
}
