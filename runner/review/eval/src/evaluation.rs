//! Reviews the cases, or replays their reviews, and scores them.
//!
//! A run's directory is an ordinary store of reviews, so the review's own cache and call record
//! make it resumable. Each setting and case has its own folder, so none sees another's findings.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow, bail, ensure};
use futures::StreamExt;
use futures::future::try_join_all;
use playrunner_engine::{Engine, Identity, Kind, Progress, Recording, Reviewer, Summary, Target};
use playrunner_files::{PRIVATE, read_text, sha256_hex, write_atomic};
use playrunner_llm::{Role, Session};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::judge::Judge;
use crate::observation::{Observation, observations};
use crate::report::{REPORT_FILE, VERSION};
use crate::revisions::Revisions;
use crate::{Case, CaseResult, Criteria, Entry, Report, Repositories, matching};

const MANIFEST: &str = "run.json";
const JUDGEMENTS: &str = "judge.jsonl";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Review,
    /// Run the stages again on the recorded calls, with no network.
    Replay,
}

/// What a replay needs to find the last run's records.
#[derive(Serialize, Deserialize)]
struct Manifest {
    schema_version: u32,
    settings: String,
    judge_model: Option<String>,
}

pub struct Evaluation {
    pub mode: Mode,
    pub directory: PathBuf,
    pub reviewer: Reviewer,
    pub repositories: Repositories,
    pub criteria: Criteria,
    /// The lenses' model by default.
    pub judge_model: Option<String>,
    pub cases_at_once: usize,
}

impl Evaluation {
    /// Tells `done` of each case as it ends. A review's report is also stored in the directory.
    pub async fn run(
        mut self,
        entries: &[Entry],
        done: impl Fn(&CaseResult),
    ) -> anyhow::Result<Report> {
        let started = Instant::now();
        self.reviewer.store.base = self.directory.join("reviews");
        self.reviewer.use_cache = true;
        let manifest = self.manifest()?;
        let judge = self
            .criteria
            .judged
            .then(|| self.judge(&manifest))
            .transpose()?;

        let (this, folder, judge_ref, done) =
            (&self, manifest.settings.as_str(), judge.as_ref(), &done);
        let results =
            futures::stream::iter(entries.iter().enumerate()).map(|(index, entry)| async move {
                let mut result = CaseResult::begin(entry);
                if let Err(error) = this.evaluate(entry, folder, judge_ref, &mut result).await {
                    result.error = Some(
                        this.reviewer
                            .masker
                            .mask(&format!("{error:#}"))
                            .into_owned(),
                    );
                }
                done(&result);
                (index, result)
            });
        let mut results: Vec<_> = results
            .buffer_unordered(self.cases_at_once.max(1))
            .collect()
            .await;
        results.sort_by_key(|(index, _)| *index);

        let results = results.into_iter().map(|(_, result)| result).collect();
        let judgements = judge.map(|judge| judge.session.calls());
        let report = Report::new(
            results,
            self.criteria,
            judgements,
            &self.directory,
            started.elapsed(),
        );
        if self.mode == Mode::Review {
            write_atomic(
                self.directory.join(REPORT_FILE),
                serde_json::to_vec_pretty(&report)?,
                PRIVATE,
            )?;
        }
        Ok(report)
    }

    fn manifest(&self) -> anyhow::Result<Manifest> {
        let path = self.directory.join(MANIFEST);
        if self.mode == Mode::Replay {
            let manifest: Manifest =
                read_json(&path).context("--replay takes the directory of an earlier `eval`")?;
            ensure!(
                manifest.schema_version <= VERSION,
                "a newer playrunner wrote {}. Upgrade to replay it",
                path.display()
            );
            return Ok(manifest);
        }
        let lens_model = match &self.reviewer.engine {
            Engine::Model(client) => Some(client.setup().model(Role::Lens).to_owned()),
            _ => None,
        };
        let manifest = Manifest {
            schema_version: VERSION,
            settings: self.reviewer.settings_digest()[..12].to_owned(),
            judge_model: self.judge_model.clone().or(lens_model),
        };
        fs_err::create_dir_all(&self.directory)?;
        write_atomic(&path, serde_json::to_vec_pretty(&manifest)?, PRIVATE)?;
        Ok(manifest)
    }

    fn judge(&self, manifest: &Manifest) -> anyhow::Result<Judge> {
        let record = self.directory.join(JUDGEMENTS);
        let session = match (&self.reviewer.engine, self.mode) {
            (_, Mode::Replay) => Session::replay(&record)
                .context("the run was not judged. Run it once with --judge and without --replay")?,
            (Engine::Model(client), Mode::Review) => client.resume(&record)?,
            _ => bail!("--judge needs a model, and the provider is `rules`"),
        };
        let masker = self.reviewer.masker.clone();
        Ok(Judge {
            session: session.masking(move |text| masker.mask(text).into_owned()),
            model: manifest.judge_model.clone().unwrap_or_default(),
        })
    }

    async fn evaluate(
        &self,
        entry: &Entry,
        folder: &str,
        judge: Option<&Judge>,
        result: &mut CaseResult,
    ) -> anyhow::Result<()> {
        let case = entry.case.as_ref().map_err(|error| anyhow!("{error}"))?;
        if let Some(reason) = self.reviewer.stopped() {
            bail!("not started: {reason}");
        }
        let revisions = self
            .repositories
            .open(case, self.mode == Mode::Review)
            .await?;
        let summary = self.review(&entry.name, folder, &revisions).await?;
        result.charge(&summary);
        // A blocker with no real quote does not fail the case: dropping such cases would flatter
        // the worst models.
        ensure!(
            summary.is_finished(),
            "its review is incomplete: {}",
            summary.all_gaps()
        );
        let coverage = &summary.coverage;
        ensure!(
            !coverage.reviewed.is_empty() || !coverage.omitted.is_empty(),
            "its two revisions do not differ"
        );

        let mut observations = observations(&summary, self.criteria.min_severity);
        for observation in &mut observations {
            observation.place_in_head(&revisions.base, &revisions.head)?;
        }
        let mut candidates =
            matching::candidates(&observations, &case.defects, self.criteria.tolerance);
        if let Some(judge) = judge {
            let judged = observations
                .iter()
                .zip(candidates)
                .map(|(observation, near)| self.judged(judge, case, observation, near));
            candidates = try_join_all(judged)
                .await
                .context("it could not be judged")?;
        }
        result.score(&observations, &candidates);
        Ok(())
    }

    /// Those of the `near` defects that the judge takes `observation` to be about.
    async fn judged(
        &self,
        judge: &Judge,
        case: &Case,
        observation: &Observation,
        near: Vec<usize>,
    ) -> anyhow::Result<Vec<usize>> {
        let mut same = Vec::new();
        for index in near {
            let known = case.defects[index]
                .description
                .as_ref()
                .map(|text| self.reviewer.masker.mask(text));
            if match known {
                Some(known) => judge.is_same(&known, &observation.description).await?,
                None => true,
            } {
                same.push(index);
            }
        }
        Ok(same)
    }

    async fn review(
        &self,
        name: &str,
        folder: &str,
        revisions: &Revisions<'_>,
    ) -> anyhow::Result<Summary> {
        let Revisions {
            base,
            head,
            description,
            clone,
        } = revisions;
        let key = sha256_hex(format!("{name}\n{}\n{}", base.id(), head.id()))[..16].to_owned();
        let mut reviewer = self.reviewer.clone();
        let days = fs_err::read_dir(reviewer.store.base.join(folder).join(&key));
        let latest = (days.into_iter().flatten().flatten())
            .map(|day| day.path())
            .filter(|day| day.join("summary.json").exists())
            .max()
            .context("this run holds no review of it")
            .and_then(|day| Recording::open(&day).map_err(|error| anyhow!(error)));
        let recording = match self.mode {
            Mode::Replay => Some(latest?),
            // The cache skips reviews with gaps, so one that has no calls left to make is replayed.
            Mode::Review => {
                (latest.ok()).filter(|it| it.summary().is_finished() && !it.summary().is_complete())
            }
        };
        if let Some(recording) = recording {
            reviewer.options = Arc::new(recording.options().clone());
            reviewer.engine = Engine::Replay(Arc::new(recording));
        }
        // A case's name may tell what its defect is, so the model is shown none of it.
        let label = format!("change#{}", head.id().short());
        let identity = Identity {
            label,
            project: folder.to_owned(),
            branch_key: key,
            ..Identity::default()
        };
        let kind = if clone.is_some() {
            Kind::PullRequest
        } else {
            Kind::Range
        };
        let target = Target {
            description: description.clone(),
            ..Target::new(identity, kind, base.clone(), head.clone(), base.clone())
        };
        let report = reviewer.review(target, &|_: &str, _: Progress| {}).await;
        match report.files.filter(|_| report.cache_hit) {
            // The stored summary still has the calls that an earlier run paid for.
            Some(files) => {
                let mut summary: Summary = read_json(&files.summary)?;
                summary.calls.iter_mut().for_each(|call| call.reused = true);
                Ok(summary)
            }
            None => Ok(report.summary),
        }
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    serde_json::from_str(&read_text(path)?).with_context(|| path.display().to_string())
}
