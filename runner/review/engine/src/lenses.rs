//! The two lenses, over every part of the diff and in every pass, concurrently.

use futures::StreamExt;
use playrunner_llm::{Budget, NoTools, Role};
use serde_json::json;

use crate::briefing::Part;
use crate::conversations::{Conversations, Question, StageOutput};
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{Source, prompts};

/// Security's findings come before Review's, which is how merge breaks ties.
pub(crate) async fn run(conversations: &Conversations, parts: &[Part]) -> StageOutput {
    let mut readings = Vec::new();
    for part in parts {
        for pass in 1..=conversations.options.passes {
            readings.extend(
                [Source::Security, Source::Review]
                    .map(|source| read(conversations, part, source, pass)),
            );
        }
    }
    let mut output = futures::stream::iter(readings)
        .buffered(CONVERSATIONS_AT_ONCE)
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .fold(StageOutput::default(), StageOutput::add);
    output
        .findings
        .sort_by_key(|finding| finding.source != Source::Security);
    output
}

async fn read(
    conversations: &Conversations,
    part: &Part,
    source: Source,
    pass: u32,
) -> StageOutput {
    let stage = if source == Source::Security {
        "security"
    } else {
        "review"
    };
    let domains = conversations
        .briefing
        .domains
        .iter()
        .filter(|domain| domain.security || source == Source::Review);
    let guidance: Vec<&str> = domains.map(|domain| domain.guidance.trim()).collect();
    let instruction = prompts::render(stage, json!({"domains": guidance, "pass": pass}));
    let chosen = conversations
        .options
        .pass_models
        .iter()
        .cycle()
        .nth(pass as usize - 1);
    let model = chosen.map_or(conversations.model(Role::Lens), String::as_str);

    let question = Question {
        stage,
        model,
        instruction: &instruction,
        budget: Budget::NONE,
    };
    let mut output = conversations
        .output(&question, part, source, &NoTools)
        .await;
    output
        .findings
        .iter_mut()
        .for_each(|finding| finding.passes = vec![pass]);
    output
}
