//! Exploring: a conversation for each part, which may read the whole tree and add findings.

use futures::StreamExt;
use playrunner_llm::{Role, Stage};
use serde_json::json;

use crate::briefing::Part;
use crate::functions::Functions;
use crate::interview::{Harvest, Interview, Question, listed};
use crate::pipeline::CONVERSATIONS_AT_ONCE;
use crate::{Finding, Source, prompts};

pub(crate) async fn run(
    interview: &Interview,
    parts: &[Part],
    known: &[Finding],
    checks: &str,
) -> Harvest {
    let explorations: Vec<_> = parts
        .iter()
        .map(|part| explore(interview, part, known, checks))
        .collect();
    let harvests: Vec<Harvest> = futures::stream::iter(explorations)
        .buffered(CONVERSATIONS_AT_ONCE)
        .collect()
        .await;
    harvests.into_iter().fold(Harvest::default(), Harvest::add)
}

async fn explore(interview: &Interview, part: &Part, known: &[Finding], checks: &str) -> Harvest {
    let budget = interview.budget(interview.options.explore_turns);
    let in_part = |finding: &&Finding| {
        finding.stands()
            && part
                .files(&interview.briefing)
                .any(|file| file.path() == finding.file)
    };
    let values = json!({"turns": budget.turns, "calls": budget.tool_calls, "findings": listed(known.iter().filter(in_part)), "checks": checks});
    let instruction = prompts::render("explore", values);
    let question = Question {
        stage: Stage::Explore,
        model: interview.model(Role::Explore),
        instruction: &instruction,
        budget,
    };
    interview
        .harvest(
            &question,
            part,
            Source::Explore,
            &Functions::reading(interview.briefing.sources.clone()),
        )
        .await
}
