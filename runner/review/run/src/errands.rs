//! The commands in comments that push a branch. They are carried out after the reviews.

use anyhow::ensure;
use playrunner_engine::{Observer, Report};
use playrunner_fix::Outcome;
use playrunner_pulls::{Access, Errand, Task};

use crate::drafts::{Stem, draft, proposed};
use crate::fix;
use crate::prepared::Prepared;
use crate::remember::remember;

/// Each gets its answer, however it goes. The error lists those that failed.
pub(crate) async fn carry_out(
    prepared: &Prepared,
    errands: Vec<Errand>,
    observer: &dyn Observer,
    reports: &mut [Report],
    outcomes: &mut Vec<Outcome>,
) -> anyhow::Result<()> {
    let access = Access::new(&prepared.settings.forge, &prepared.git);
    let mut failures = Vec::new();
    for (errand, number) in errands.iter().zip(1..) {
        let id = &errand.pull.id;
        let words = match &errand.task {
            Task::Remember(rule) => remember(prepared, &access, errand, rule).await,
            Task::Fix(named) => {
                let before = paid_calls(prepared).len();
                let fixed = fix(prepared, &access, observer, errand, named, number, outcomes);
                let words = Box::pin(fixed).await;
                if let Some(report) = reports
                    .iter_mut()
                    .find(|it| it.identity.url == id.pull_url())
                {
                    report.charge(paid_calls(prepared).split_off(before));
                }
                words
            }
        };
        let answered = errand.answer(&access, words.as_deref().ok()).await;
        let errors = [words.err(), answered.err()].into_iter().flatten();
        failures.extend(errors.map(|error| format!("{id}: {error:#}")));
    }
    // The person has their draft, but the operator must hear of a report that was not stored.
    for outcome in outcomes.iter().filter(|it| it.pull_request_url.is_some()) {
        let errors = outcome.errors.iter();
        failures.extend(errors.map(|error| format!("{}: {error}", outcome.target)));
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

/// Returns what to tell the person who asked.
async fn fix(
    prepared: &Prepared,
    access: &Access<'_>,
    observer: &dyn Observer,
    Errand { pull, .. }: &Errand,
    named: &[String],
    number: usize,
    outcomes: &mut Vec<Outcome>,
) -> anyhow::Result<String> {
    let stem = Stem::of_fix(&pull.head, named);
    if let Some(url) = stem.find(access, &pull.id.repo).await? {
        return Ok(format!("That fix is proposed already, in {}.", draft(&url)));
    }
    let outcome = fix::commanded(prepared, observer, &pull.id, named, stem, number).await?;
    let breakdowns = outcome.repairs.iter().flat_map(|it| &it.breakdown);
    let errors = Vec::from_iter(outcome.errors.iter().chain(breakdowns).cloned());
    let url = outcome.pull_request_url.clone();
    outcomes.push(outcome);
    if let Some(url) = url {
        return Ok(proposed(&url));
    }
    ensure!(errors.is_empty(), "{}", errors.join("; "));
    Ok("I have no proven fix to propose. The job's output says what was tried.".to_owned())
}

fn paid_calls(prepared: &Prepared) -> Vec<playrunner_llm::Call> {
    match &prepared.reviewer.engine {
        playrunner_engine::Engine::Model(client) => client.paid_calls(),
        _ => Vec::new(),
    }
}
