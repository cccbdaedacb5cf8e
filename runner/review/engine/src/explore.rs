//! Exploring: a conversation for each part, which may read the whole tree and add findings.

use futures::StreamExt;
use playrunner_llm::Role;
use serde_json::json;

use crate::briefing::Part;
use crate::conversations::{Conversations, Question, StageOutput, listed};
use crate::functions::Functions;
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{Finding, Source, prompts};

pub(crate) async fn run(
    conversations: &Conversations,
    parts: &[Part],
    known: &[Finding],
    checks: &str,
) -> StageOutput {
    let explorations: Vec<_> = parts
        .iter()
        .map(|part| explore(conversations, part, known, checks))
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
) -> StageOutput {
    let budget = conversations.budget(conversations.options.explore_turns);
    let in_part = |finding: &&Finding| {
        finding.stands()
            && part
                .files(&conversations.briefing)
                .any(|file| file.path() == finding.file)
    };
    let values = json!({"turns": budget.turns, "calls": budget.tool_calls, "findings": listed(known.iter().filter(in_part)), "checks": checks});
    let instruction = prompts::render("explore", values);
    let question = Question {
        stage: "explore",
        model: conversations.model(Role::Explore),
        instruction: &instruction,
        budget,
    };
    conversations
        .output(
            &question,
            part,
            Source::Explore,
            &Functions::reading(conversations.briefing.sources.clone()),
        )
        .await
}
