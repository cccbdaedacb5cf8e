//! The commands in comments that push a branch. They are carried out after the reviews.

use anyhow::ensure;
use playrunner_engine::{Observer, Report};
use playrunner_fix::Outcome;
use playrunner_pulls::{Access, Errand, Task};

use crate::fix;
use crate::prepared::Prepared;
use crate::remember::{draft, remember};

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
                let fixed = Box::pin(fix::commanded(prepared, observer, id, named, number)).await;
                if let Some(report) = reports
                    .iter_mut()
                    .find(|it| it.identity.url == id.pull_url())
                {
                    report.charge(paid_calls(prepared).split_off(before));
                }
                fixed.map(|outcome| {
                    // That no patch could be proven is an answer, and no failure of the run.
                    let errors = outcome
                        .errors
                        .iter()
                        .filter(|_| outcome.proven_tree().is_some());
                    failures.extend(errors.map(|error| format!("{id}: {error}")));
                    let words = match &outcome.pull_request_url {
                        Some(url) => proposed(url),
                        None => {
                            "I have no proven fix to propose. The job's output says what was tried."
                                .to_owned()
                        }
                    };
                    outcomes.push(outcome);
                    words
                })
            }
        };
        let answered = errand.answer(&access, words.as_deref().ok()).await;
        let errors = [words.err(), answered.err()].into_iter().flatten();
        failures.extend(errors.map(|error| format!("{id}: {error:#}")));
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

pub(crate) fn proposed(url: &str) -> String {
    format!("I have proposed a tested fix in {}.", draft(url))
}

fn paid_calls(prepared: &Prepared) -> Vec<playrunner_llm::Call> {
    match &prepared.reviewer.engine {
        playrunner_engine::Engine::Model(client) => client.paid_calls(),
        _ => Vec::new(),
    }
}
