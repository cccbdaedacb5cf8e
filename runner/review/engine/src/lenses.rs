//! The two lenses, over every part of the diff and in every pass, concurrently.

use futures::StreamExt;
use playrunner_llm::Role;
use serde_json::json;

use crate::briefing::Part;
use crate::conversations::{Conversations, Question, StageOutput};
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{Source, prompts};

/// Security's findings come before Review's, which is how merge breaks ties. No lens takes more
/// than `most_turns` to look things up.
pub(crate) async fn run(
    conversations: &Conversations,
    parts: &[Part],
    most_turns: u32,
) -> StageOutput {
    let readings = Reading::all(conversations, parts, most_turns);
    let pending = Vec::from_iter(readings.iter().map(|it| it.read(conversations)));
    let mut output = futures::stream::iter(pending)
        .buffered(CONVERSATIONS_AT_ONCE)
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .fold(StageOutput::default(), StageOutput::add);
    let is_security = |it: &crate::Finding| it.source == Source::Security;
    output
        .answers
        .sort_by_key(|answer| !answer.iter().any(is_security));
    output
}

/// The model and the input tokens of each request that [`run`] starts with.
pub(crate) fn sizes<'a>(conversations: &'a Conversations, parts: &[Part]) -> Vec<(&'a str, u64)> {
    let size = |it: Reading<'a>| {
        let prefix = conversations.prefix(&it.part);
        (it.model, conversations.size(&it.instruction, &prefix))
    };
    let readings = Reading::all(conversations, parts, u32::MAX);
    readings.into_iter().map(size).collect()
}

/// One lens on one part, in one pass.
struct Reading<'a> {
    source: Source,
    pass: u32,
    stage: &'static str,
    model: &'a str,
    part: Part,
    turns: u32,
    instruction: String,
}

impl<'a> Reading<'a> {
    fn all(conversations: &'a Conversations, parts: &[Part], most_turns: u32) -> Vec<Self> {
        let mut readings = Vec::new();
        for part in parts {
            // Documents run nothing, so one lens is enough for them.
            let is_prose = part.is_prose(&conversations.briefing);
            let sources = &[Source::Security, Source::Review][usize::from(is_prose)..];
            for pass in 1..=conversations.options.passes {
                let reading = |it: &Source| Self::new(conversations, part, *it, pass, most_turns);
                readings.extend(sources.iter().map(reading));
            }
        }
        readings
    }

    fn new(
        conversations: &'a Conversations,
        part: &Part,
        source: Source,
        pass: u32,
        most_turns: u32,
    ) -> Self {
        let Conversations {
            briefing, options, ..
        } = conversations;
        // Most changes give an attacker nothing, so that lens fetches code only when it needs it.
        let (stage, part) = match source {
            Source::Security => ("security", part.bare()),
            _ => ("review", part.clone()),
        };
        let turns = options.lens_turns(&part, source).min(most_turns);
        let domains = briefing.domains_of(&part);
        let domains = domains.filter(|domain| domain.security || source == Source::Review);
        let guidance: Vec<&str> = domains.map(|domain| domain.guidance.trim()).collect();
        let alone = part.is_prose(briefing);
        let values = json!({"domains": guidance, "pass": pass, "turns": turns, "alone": alone, "reported": conversations.reported});
        let chosen = options.pass_models.iter().cycle().nth(pass as usize - 1);
        Self {
            source,
            pass,
            stage,
            model: chosen.map_or(conversations.model(Role::Lens), String::as_str),
            instruction: prompts::render(stage, values),
            part,
            turns,
        }
    }

    async fn read(&self, conversations: &Conversations) -> StageOutput {
        let question = Question {
            stage: self.stage,
            model: self.model,
            instruction: &self.instruction,
            budget: conversations.options.budget(self.turns, &self.part),
        };
        let mut output = conversations
            .output(&question, &self.part, self.source)
            .await;
        for finding in output.answers.iter_mut().flatten() {
            finding.passes = vec![self.pass];
        }
        // A lens is shown no list, so it has nothing to revise.
        output.revisions.clear();
        output
    }
}
