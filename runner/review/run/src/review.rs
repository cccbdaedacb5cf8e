//! A review of all the run's targets, or a fix, with its time limit, cancel and clean-up.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use playrunner_engine::{Engine, Observer, Progress, Report};
use playrunner_fix::Outcome;
use playrunner_process::Environment;
use playrunner_report::Run;
use playrunner_rules::Masker;
use playrunner_settings::{
    Caller, Purpose, Selection, Settings, Variables, credentials, host_name,
};
use playrunner_text::visible;
use tokio_util::sync::CancellationToken;

use crate::prepared::{Prepared, new_run_id};
use crate::{errands, fix, keep};

/// After `review_timeout`, how long reviews have to store and post what they found.
const TIME_TO_CONCLUDE: Duration = Duration::from_secs(5);

pub struct Request<'a> {
    pub variables: Variables,
    pub purpose: Purpose,
    pub caller: Caller,
    pub environment: &'a Environment,
    pub cwd: &'a Path,
    pub observer: &'a dyn Observer,
    pub cancel: &'a CancellationToken,
}

pub struct Finished {
    pub run: Run,
    /// One for each target, if a fix was asked for.
    pub fixes: Vec<Outcome>,
}

impl Request<'_> {
    /// Does what the variables name, and writes last_run.json however that goes, unless it is
    /// a dry run.
    pub async fn run(self) -> Finished {
        let Self {
            variables,
            purpose,
            caller,
            environment,
            cwd,
            observer,
            cancel,
        } = self;
        let (mut run, mut fixes) = (begin(), Vec::new());
        run.dry_run = Settings::asks_for_dry_run(&variables, environment);
        let mut prepared = match Settings::resolve(variables, purpose, caller, environment, cwd) {
            Ok(settings) => Prepared::new(settings, environment, cwd),
            Err(error) => {
                run.error = Some(describe(&error, &Masker::new(credentials(environment))));
                keep::last_run(&mut run, environment, None);
                return Finished { run, fixes };
            }
        };
        let policy = tokio::select! {
            read = prepared.read_policy() => read,
            () = cancel.cancelled() => Err(anyhow!("interrupted")),
        };
        let Prepared {
            settings, reviewer, ..
        } = &prepared;
        run.run_id.clone_from(&reviewer.store.run_id);
        run.agent_family = match &reviewer.engine {
            Engine::Rules | Engine::RulesWithoutChecklist => "rules".to_owned(),
            Engine::Model(client) => client.setup().family.clone(),
            Engine::Replay(_) => "replay".to_owned(),
        };
        (run.gate, run.allow_incomplete) = (settings.gate, settings.allow_incomplete);
        run.is_sweep = matches!(settings.selection, Selection::Remote) && settings.forge.is_sweep();
        run.is_event = settings.forge.occasion.is_some();
        for notice in &settings.notices {
            observer.notify("", Progress::Note(notice.clone()));
        }

        let work = async {
            policy?;
            match &settings.fix {
                Some(fix) => {
                    fix::fix_all(
                        &prepared,
                        fix,
                        caller,
                        observer,
                        &mut run.reports,
                        &mut fixes,
                    )
                    .await
                }
                None => review_all(&prepared, observer, &mut run.reports, &mut fixes).await,
            }
        };
        let ending = tokio::select! {
            ending = work => ending,
            error = out_of_time(&prepared) => Err(error),
            () = cancel.cancelled() => Err(anyhow!("interrupted. Run it again to resume")),
        };
        // An interrupt from a terminal reaches our git processes too, which may fail first.
        run.cancelled = cancel.is_cancelled();
        run.error = ending
            .err()
            .map(|error| describe(&error, reviewer.masker()));
        // A pilot excuses gaps, but its operator must still hear of a refused key or a spent budget.
        let is_excused = |it: &Report| it.advisory && !it.summary.is_complete();
        if run.error.is_none() && !run.allow_incomplete && run.reports.iter().any(is_excused) {
            run.error = (reviewer.stopped()).map(|why| describe(&anyhow!(why), reviewer.masker()));
        }
        if let Engine::Model(client) = &reviewer.engine {
            run.paid_calls = run.error.is_some().then(|| client.paid_calls());
            let estimate = run.estimate().and_then(|total| total.cost_usd);
            if let Some((_, budget)) = estimate
                .zip(client.budget_usd())
                .filter(|(cost, budget)| cost > budget)
            {
                run.notices.push(format!("the estimate is above `review_max_cost_usd`, ${budget}, so a real run would stop unfinished"));
            }
        }
        run.notices.extend(prepared.finish().await);
        // They finish in any order. Named ones keep the user's, and the rest go by project and number.
        run.reports.sort_by_cached_key(|Report { identity, .. }| {
            let mut named = settings.forge.pulls.iter();
            let position =
                named.position(|pull| pull.pull_url().eq_ignore_ascii_case(&identity.url));
            (
                position.unwrap_or(usize::MAX),
                identity.project.clone(),
                identity.label.len(),
                identity.label.clone(),
            )
        });
        run.finished_at = Timestamp::now();
        if run.is_sweep && !run.dry_run {
            keep::sweep_page(&mut run, &settings.output_base);
        }
        if let Some(retention) = settings.retention.filter(|_| !run.dry_run) {
            keep::forget_old(&mut run, &reviewer.store, retention);
        }
        keep::last_run(&mut run, environment, settings.ledger.as_deref());
        Finished { run, fixes }
    }
}

/// Ends only if the run has a time limit, and has passed it.
async fn out_of_time(
    Prepared {
        settings, reviewer, ..
    }: &Prepared,
) -> anyhow::Error {
    let Some(limit) = settings.timeout else {
        return std::future::pending().await;
    };
    tokio::time::sleep(limit).await;
    if let Engine::Model(client) = &reviewer.engine {
        client.run_out_of_time();
        tokio::time::sleep(TIME_TO_CONCLUDE).await;
    }
    anyhow!(
        "the run took longer than `review_timeout`, {} seconds. Run it again to resume",
        limit.as_secs_f64()
    )
}

async fn review_all(
    prepared: &Prepared,
    observer: &dyn Observer,
    reports: &mut Vec<Report>,
    fixes: &mut Vec<Outcome>,
) -> anyhow::Result<()> {
    let mut done = |report: Report| {
        observer.notify(&report.identity.label, Progress::Done(&report));
        reports.push(report);
    };
    if matches!(prepared.settings.selection, Selection::Remote) {
        let errands = playrunner_pulls::review_all(
            &prepared.settings.forge,
            &prepared.reviewer,
            &prepared.git,
            observer,
            &mut done,
        )
        .await;
        return errands::carry_out(prepared, errands, observer, reports, fixes).await;
    }
    done(
        prepared
            .reviewer
            .review(prepared.local_target()?, observer)
            .await,
    );
    Ok(())
}

fn begin() -> Run {
    Run {
        run_id: new_run_id(),
        host: host_name(),
        error: None,
        cancelled: false,
        reports: Vec::new(),
        paid_calls: None,
        notices: Vec::new(),
        agent_family: "unknown".to_owned(),
        gate: false,
        allow_incomplete: false,
        is_sweep: false,
        is_event: false,
        dry_run: false,
        started_at: Timestamp::now(),
        finished_at: Timestamp::now(),
        last_run_path: None,
        page_path: None,
    }
}

fn describe(error: &anyhow::Error, masker: &Masker) -> String {
    visible(&masker.mask(&format!("{error:#}"))).into_owned()
}
