//! The two lenses, over every part of the diff and in every pass, concurrently.

use futures::StreamExt;
use playrunner_llm::{Budget, NoTools, Role, Stage};
use serde_json::json;

use crate::briefing::Part;
use crate::interview::{Harvest, Interview, Question};
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{Source, prompts};

/// Security's findings come before Review's, which is how merge breaks ties.
pub(crate) async fn run(interview: &Interview, parts: &[Part]) -> Harvest {
    let mut readings = Vec::new();
    for part in parts {
        for pass in 1..=interview.options.passes {
            readings.extend(
                [Source::Security, Source::Review]
                    .map(|source| read(interview, part, source, pass)),
            );
        }
    }
    let mut harvest = futures::stream::iter(readings)
        .buffered(CONVERSATIONS_AT_ONCE)
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .fold(Harvest::default(), Harvest::add);
    harvest
        .findings
        .sort_by_key(|finding| finding.source != Source::Security);
    harvest
}

async fn read(interview: &Interview, part: &Part, source: Source, pass: u32) -> Harvest {
    let (stage, template) = if source == Source::Security {
        (Stage::Security, "security")
    } else {
        (Stage::Review, "review")
    };
    let domains = interview
        .briefing
        .domains
        .iter()
        .filter(|domain| domain.security || source == Source::Review);
    let guidance: Vec<&str> = domains.map(|domain| domain.guidance.trim()).collect();
    let instruction = prompts::render(template, json!({"domains": guidance, "pass": pass}));
    let chosen = interview
        .options
        .pass_models
        .iter()
        .cycle()
        .nth(pass as usize - 1);
    let model = chosen.map_or(interview.model(Role::Lens), String::as_str);

    let question = Question {
        stage,
        model,
        instruction: &instruction,
        budget: Budget::NONE,
    };
    let mut harvest = interview.harvest(&question, part, source, &NoTools).await;
    harvest
        .findings
        .iter_mut()
        .for_each(|finding| finding.passes = vec![pass]);
    harvest
}
