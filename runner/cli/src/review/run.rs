//! One run of the review, over all its targets, and how it ended.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use playrunner_files::{PRIVATE, write_atomic};
use playrunner_llm::{Call, Totals};
use playrunner_review::text::visible;
use playrunner_review::{Engine, Observer, PostStatus, Progress, Report, Verdict};
use playrunner_rules::Masker;
use tokio_util::sync::CancellationToken;

use super::prepared::{Prepared, new_run_id};
use crate::settings::review::{Caller, Selection};
use crate::settings::{Environment, Variables, credentials};
use crate::{html, pulls};

/// After `review_timeout`, how long reviews have to store and post what they found.
const TIME_TO_CONCLUDE: Duration = Duration::from_secs(5);

pub struct Run {
    pub run_id: String,
    /// Why the run as a whole stopped. A single target's trouble is in its report.
    pub error: Option<String>,
    pub cancelled: bool,
    pub reports: Vec<Report>,
    /// Warnings from after the last report.
    pub notices: Vec<String>,
    pub agent_family: String,
    pub gate: bool,
    pub allow_incomplete: bool,
    pub is_sweep: bool,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub last_run_path: Option<PathBuf>,
    /// A sweep's HTML report.
    pub page_path: Option<PathBuf>,
}

/// Reviews what `variables` name, and writes last_run.json however that goes.
pub async fn run(
    variables: Variables,
    environment: &Environment,
    cwd: &Path,
    caller: Caller,
    observer: &dyn Observer,
    cancel: &CancellationToken,
) -> Run {
    let work = async |prepared: &Prepared, reports: &mut Vec<Report>| {
        review_all(prepared, observer, reports).await
    };
    run_with(variables, environment, cwd, caller, observer, cancel, work).await
}

/// [`run`], with `work` in place of the reviews: the same time limit, cancel and clean-up.
pub async fn run_with(
    variables: Variables,
    environment: &Environment,
    cwd: &Path,
    caller: Caller,
    observer: &dyn Observer,
    cancel: &CancellationToken,
    work: impl AsyncFnOnce(&Prepared, &mut Vec<Report>) -> anyhow::Result<()>,
) -> Run {
    let mut run = Run::begin();
    let prepared = match Prepared::new(variables, environment, cwd, caller) {
        Ok(prepared) => prepared,
        Err(error) => {
            run.fail(&error, &Masker::new(credentials(environment)));
            run.write_last_run(environment, None);
            return run;
        }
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
    for notice in &prepared.notices {
        observer.notify("", Progress::Note(notice.clone()));
    }

    let out_of_time = async {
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
    };
    let ending = tokio::select! {
        ending = work(&prepared, &mut run.reports) => ending,
        error = out_of_time => Err(error),
        () = cancel.cancelled() => Err(anyhow!("interrupted. Run it again to resume")),
    };
    // An interrupt from a terminal reaches our git processes too, which may fail first.
    run.cancelled = cancel.is_cancelled();
    if let Err(error) = ending {
        run.fail(&error, reviewer.masker());
    }
    run.notices.extend(prepared.finish().await);
    // They finish in any order. Named ones keep the user's, and the rest go by project and number.
    run.reports.sort_by_cached_key(|Report { identity, .. }| {
        let mut named = settings.forge.pulls.iter();
        let position = named.position(|pull| pull.pull_url().eq_ignore_ascii_case(&identity.url));
        (
            position.unwrap_or(usize::MAX),
            identity.project.clone(),
            identity.label.len(),
            identity.label.clone(),
        )
    });
    run.finished_at = Timestamp::now();
    if run.is_sweep {
        run.write_page(&settings.output_base);
    }
    run.write_last_run(environment, settings.ledger.as_deref());
    run
}

async fn review_all(
    prepared: &Prepared,
    observer: &dyn Observer,
    reports: &mut Vec<Report>,
) -> anyhow::Result<()> {
    let mut done = |report: Report| {
        observer.notify(&report.identity.label, Progress::Done(&report));
        reports.push(report);
    };
    if matches!(prepared.settings.selection, Selection::Remote) {
        return pulls::review_all(
            &prepared.settings.forge,
            &prepared.reviewer,
            &prepared.git,
            observer,
            &mut done,
        )
        .await;
    }
    done(
        prepared
            .reviewer
            .review(prepared.local_target()?, observer)
            .await,
    );
    Ok(())
}

impl Run {
    fn begin() -> Self {
        Self {
            run_id: new_run_id(),
            error: None,
            cancelled: false,
            reports: Vec::new(),
            notices: Vec::new(),
            agent_family: "unknown".to_owned(),
            gate: false,
            allow_incomplete: false,
            is_sweep: false,
            started_at: Timestamp::now(),
            finished_at: Timestamp::now(),
            last_run_path: None,
            page_path: None,
        }
    }

    fn fail(&mut self, error: &anyhow::Error, masker: &Masker) {
        self.error = Some(visible(&masker.mask(&format!("{error:#}"))).into_owned());
    }

    fn write_page(&mut self, base: &Path) {
        let directory = base.join("sweeps");
        let path = directory.join(format!(
            "{}-{}.html",
            self.started_at.strftime("%Y-%m-%d"),
            self.run_id
        ));
        match fs_err::create_dir_all(directory)
            .and_then(|()| write_atomic(&path, html::page(self), PRIVATE))
        {
            Ok(()) => self.page_path = Some(path),
            Err(error) => self
                .notices
                .push(format!("the sweep's page was not written: {error}")),
        }
    }

    pub fn trips_gate(&self, report: &Report) -> bool {
        self.gate && report.summary.verdict == Verdict::NeedsChanges
    }

    /// What makes a target fail the run, other than its findings.
    pub fn problems<'a>(&self, report: &'a Report) -> Vec<&'a str> {
        let unposted = report
            .posting
            .iter()
            .filter(|posting| posting.status == PostStatus::Failed)
            .map(|posting| posting.error.as_str());
        // A blocker that trips the gate says more than the gaps beside it.
        let gaps_count = report.failed || !(self.allow_incomplete || self.trips_gate(report));
        report
            .summary
            .gaps
            .iter()
            .filter(|_| gaps_count)
            .map(|gap| &**gap)
            .chain(unposted)
            .collect()
    }

    /// Each reason for which the run failed, on a line of its own.
    pub fn failures(&self) -> Vec<String> {
        let of_target = |report: &Report| {
            self.problems(report)
                .into_iter()
                .map(|problem| format!("{}: {problem}", report.identity.label))
                .collect::<Vec<_>>()
        };
        self.error
            .clone()
            .into_iter()
            .chain(self.reports.iter().flat_map(of_target))
            .map(|failure| visible(&failure).replace('\n', " "))
            .collect()
    }

    pub fn exit_code(&self) -> u8 {
        if self.cancelled {
            130
        } else if !self.failures().is_empty() {
            1
        } else if self.reports.iter().any(|report| self.trips_gate(report)) {
            2
        } else {
            0
        }
    }

    pub fn totals(&self) -> Totals {
        Totals::of(
            &self
                .reports
                .iter()
                .flat_map(|report| report.summary.calls.iter().cloned())
                .collect::<Vec<Call>>(),
        )
    }
}
