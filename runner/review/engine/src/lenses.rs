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
    let readings = Reading::all(conversations);
    let mut pending = Vec::new();
    for part in parts {
        pending.extend(readings.iter().map(|it| it.read(conversations, part)));
    }
    let mut output = futures::stream::iter(pending)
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

/// The model and the input tokens of each request that [`run`] starts with.
pub(crate) fn sizes<'a>(conversations: &'a Conversations, parts: &[Part]) -> Vec<(&'a str, u64)> {
    let readings = Reading::all(conversations);
    let mut sizes = Vec::new();
    for part in parts {
        let prefix = conversations.prefix(part);
        let size = |it: &Reading<'a>| (it.model, conversations.size(&it.instruction, &prefix));
        sizes.extend(readings.iter().map(size));
    }
    sizes
}

/// One lens in one pass.
struct Reading<'a> {
    source: Source,
    pass: u32,
    stage: &'static str,
    model: &'a str,
    instruction: String,
}

impl<'a> Reading<'a> {
    fn all(conversations: &'a Conversations) -> Vec<Self> {
        let both =
            |pass| [Source::Security, Source::Review].map(|it| Self::new(conversations, it, pass));
        (1..=conversations.options.passes).flat_map(both).collect()
    }

    fn new(conversations: &'a Conversations, source: Source, pass: u32) -> Self {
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
        let chosen = conversations
            .options
            .pass_models
            .iter()
            .cycle()
            .nth(pass as usize - 1);
        Self {
            source,
            pass,
            stage,
            model: chosen.map_or(conversations.model(Role::Lens), String::as_str),
            instruction: prompts::render(stage, json!({"domains": guidance, "pass": pass})),
        }
    }

    async fn read(&self, conversations: &Conversations, part: &Part) -> StageOutput {
        let question = Question {
            stage: self.stage,
            model: self.model,
            instruction: &self.instruction,
            budget: Budget::NONE,
        };
        let mut output = conversations
            .output(&question, part, self.source, &NoTools)
            .await;
        output
            .findings
            .iter_mut()
            .for_each(|finding| finding.passes = vec![self.pass]);
        output
    }
}
