//! Around the pipeline: the cache before it, the record during it and the reports after it.

use std::sync::Arc;

use playrunner_files::sha256_hex;
use playrunner_llm::{Client, Session, Totals};
use playrunner_proof::Sandboxes;
use playrunner_rules::Masker;
use serde_json::json;

use crate::ceiling::Ceiling;
use crate::checklist::Checklist;
use crate::lazy_sandbox::LazySandbox;
use crate::persist::Inputs;
use crate::pipeline::Pipeline;
use crate::{
    Finding, Gap, Inquiry, Manner, Observer, Options, Progress, Recording, Reply, Report, Severity,
    Stage, Store, Summary, Target, TrustedConfig, blocking, prompts,
};

/// What performs the review.
#[derive(Clone)]
pub enum Engine {
    /// Only the built-in rules.
    Rules,
    /// Only the built-in rules, and the checklist is not run.
    RulesWithoutChecklist,
    Model(Client),
    /// An earlier run's record, with no network.
    Replay(Arc<Recording>),
}

/// Reviews any number of targets, concurrently. Cheap to clone.
#[derive(Clone)]
pub struct Reviewer {
    pub options: Arc<Options>,
    pub engine: Engine,
    pub sandbox: Option<Sandboxes>,
    /// Knows the run's credentials.
    pub masker: Masker,
    pub store: Store,
    /// Whether an identical earlier review may stand for this one.
    pub use_cache: bool,
    /// For one target. It is in no digest, so that raising it resumes a review.
    pub max_input_tokens: Option<u64>,
    /// Only estimate: ask no model, run nothing and store nothing.
    pub dry_run: bool,
}

impl Reviewer {
    /// Why no further target should be started: a spent budget or quota, a refused key, or a
    /// model that does not exist.
    pub fn stopped(&self) -> Option<String> {
        match &self.engine {
            Engine::Model(client) => client.stopped().map(|error| error.to_string()),
            _ => None,
        }
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Changes whenever the same code could get another answer. Which sandbox it is matters only
    /// to a review that used it: see [`Self::has_sandbox_of`].
    pub fn settings_digest(&self) -> String {
        let model = match &self.engine {
            Engine::Model(client) => client.setup().identity(),
            Engine::RulesWithoutChecklist => "no checklist".to_owned(),
            Engine::Rules | Engine::Replay(_) => String::new(),
        };
        let sandbox = self.sandbox.is_some().then_some(true);
        sha256_hex(
            json!([
                env!("CARGO_PKG_VERSION"),
                *self.options,
                model,
                sandbox,
                prompts::digest()
            ])
            .to_string(),
        )
    }

    fn sandbox_digest(&self) -> Option<String> {
        let described = self.sandbox.as_ref().map(|it| it.describe());
        described.map(|it| sha256_hex(json!(it).to_string())[..16].to_owned())
    }

    /// Whether a review with this [`Summary::sandbox_id`] would go the same way here.
    pub fn has_sandbox_of(&self, sandbox_id: &Option<String>) -> bool {
        sandbox_id.is_none() || *sandbox_id == self.sandbox_digest()
    }

    /// A digest of the settings, guidelines and checklist that `target` would be reviewed under.
    pub async fn trusted_digest(&self, target: &Target) -> String {
        let (target, options) = (target.clone(), Arc::clone(&self.options));
        blocking(move || crate::briefing::trusted_digest(&target, &options.policy)).await
    }

    /// How `target`'s review is to be posted. A broken `.playrunner.yml` leaves it to the policy.
    pub async fn manner(&self, target: &Target) -> Manner {
        let (tree, options) = (target.trusted.clone(), Arc::clone(&self.options));
        blocking(move || {
            let read =
                |tree: &playrunner_git::Tree| TrustedConfig::read_under(tree, &options.policy);
            let config = read(&tree).or_else(|_| read(&tree.repository().empty_tree()));
            config.map(|it| it.manner).unwrap_or_default()
        })
        .await
    }

    /// Answers a person on `target`'s pull request. Nothing is stored.
    pub async fn reply(&self, target: &Target, inquiry: &Inquiry) -> Reply {
        let failed = |cause: String| Reply {
            failure: Some(self.masker.mask(&cause).into_owned()),
            ..Reply::default()
        };
        let session = match &self.engine {
            Engine::Model(client) => match client.allow_untrusted() {
                Ok(()) => client.unrecorded(),
                Err(error) => return failed(error.to_string()),
            },
            _ => return failed("there is no model to answer".to_owned()),
        };
        let options = Options {
            verify_severities: Severity::ALL.into(),
            ..Options::clone(&self.options)
        };
        let quiet = |_: &str, _: Progress| {};
        let mut pipeline = self.pipeline(target, &options, &quiet);
        let reply = pipeline.reply(self.masker.clone(), session.clone(), inquiry);
        let reply = reply.await.unwrap_or_else(|gap| failed(gap.to_string()));
        Reply {
            calls: session.calls(),
            ..reply
        }
    }

    fn pipeline<'a>(
        &self,
        target: &'a Target,
        options: &'a Options,
        observer: &'a dyn Observer,
    ) -> Pipeline<'a> {
        Pipeline {
            target,
            options,
            observer,
            sandbox: self
                .sandbox
                .clone()
                .map(|sandboxes| LazySandbox::new(sandboxes, target, &options.policy)),
            can_run: self.sandbox.is_some(),
            ceiling: Arc::new(Ceiling::new(self.max_input_tokens)),
            prior: Vec::new(),
            recorded_checklist: None,
            summary: Summary::begin(&target.identity),
            unfinished: false,
        }
    }

    pub async fn review(&self, target: Target, observer: &dyn Observer) -> Report {
        let identity = target.identity.clone();
        let mut report = self
            .try_review(target, observer)
            .await
            .unwrap_or_else(|gap| {
                Report::failed(
                    identity,
                    gap.cleaned(|text| self.masker.mask(text).into_owned()),
                )
            });
        report.identity.title =
            playrunner_text::one_line(&self.masker.mask(&report.identity.title));
        report
    }

    async fn try_review(&self, mut target: Target, observer: &dyn Observer) -> Result<Report, Gap> {
        for text in [&mut target.identity.title, &mut target.description]
            .into_iter()
            .chain(&mut target.comments)
        {
            *text = self.masker.mask(text).into_owned();
        }
        let (can_run, ceiling) = match &self.engine {
            Engine::Replay(recording) => (
                recording.inputs.can_run,
                Ceiling::replaying(&recording.summary),
            ),
            _ => (self.sandbox.is_some(), Ceiling::new(self.max_input_tokens)),
        };
        let inputs = Inputs::of(&target, &self.options, can_run);
        let trusted = match target.kind {
            crate::Kind::PullRequest | crate::Kind::Base => self.trusted_digest(&target).await,
            _ => target.trusted.id().to_string(),
        };
        let head = target.head.clone();
        let tree = blocking(move || head.repository().tree_id(head.id())).await;
        let tree = tree.map_err(|error| error.to_string())?;
        let (for_cache, for_record) = inputs.for_keys(&tree, &trusted);
        let key = sha256_hex(json!([self.settings_digest(), for_cache]).to_string());
        let record_key = json!([self.settings_digest(), self.sandbox_digest(), for_record]);
        let record_key = sha256_hex(record_key.to_string());
        let branch_store = self.store.for_target(&target, &key, &record_key);
        let label = &target.identity.label;

        // Whoever waits here then finds the other run's answer in the cache, and pays nothing.
        let waiting = || {
            let note = "waiting for an identical review that is under way";
            observer.notify(label, Progress::Note(note.to_owned()))
        };
        let _lock = if self.dry_run {
            None
        } else {
            Some(branch_store.lock(waiting).await?)
        };
        let replaying = matches!(self.engine, Engine::Replay(_));
        if let Some(report) = (self.use_cache && !replaying)
            .then(|| branch_store.cached(&target))
            .flatten()
            .filter(|report| self.has_sandbox_of(&report.summary.sandbox_id))
        {
            if self.dry_run {
                return Ok(report.reused_for_nothing());
            }
            observer.notify(
                label,
                Progress::Note("unchanged since its last review, which is shown again".to_owned()),
            );
            return Ok(report);
        }

        let open = |client: &Client| {
            if self.dry_run {
                Ok(client.unrecorded())
            } else {
                client.resume(&branch_store.record())
            }
        };
        let session = match &self.engine {
            Engine::Model(client) if target.kind.is_remote() => client
                .allow_untrusted()
                .and_then(|()| open(client))
                .map(Some),
            Engine::Model(client) => open(client).map(Some),
            Engine::Replay(recording) if recording.summary.used_model => {
                Session::replay(&recording.record()).map(Some)
            }
            Engine::Replay(_) | Engine::Rules | Engine::RulesWithoutChecklist => Ok(None),
        };
        let session = session.map_err(|error| error.to_string())?;
        if let Engine::Replay(recording) = &self.engine
            && recording.is_outdated()
        {
            let mut report = Report::new(target.identity.clone(), as_stored(recording));
            branch_store.store_replay(&mut report)?;
            return Ok(report);
        }
        let prior = if target.earlier.is_some() {
            target.open_findings().to_vec()
        } else {
            branch_store.prior()
        };
        let mut pipeline = Pipeline {
            can_run,
            ceiling: Arc::new(ceiling),
            prior: match &session {
                Some(session) => remembered(session, &prior)?,
                None => prior,
            },
            recorded_checklist: match &self.engine {
                Engine::Replay(recording) => Some(recording.summary.checklist.clone()),
                Engine::RulesWithoutChecklist => Some(Checklist::default()),
                _ => None,
            },
            summary: Summary {
                commit: target.head.id().short().to_owned(),
                base_id: target.base.id().to_string(),
                head_id: target.head.id().to_string(),
                used_model: session.is_some(),
                passes: self.options.passes,
                cache_key: key,
                ..Summary::begin(&target.identity)
            },
            ..self.pipeline(&target, &self.options, observer)
        };
        if self.dry_run {
            return self.estimate(pipeline, session).await;
        }
        pipeline.run(self.masker.clone(), session).await?;
        // The sandbox is deleted while the reports are written.
        pipeline.sandbox = None;
        if let Engine::Model(client) = &self.engine {
            pipeline.summary.notes.extend(client.notices());
        }
        let ran_or_would = |it: &Finding| it.reproduction.is_some() || it.requires_execution;
        if pipeline.summary.checklist.triggered
            || pipeline.summary.findings.iter().any(ran_or_would)
        {
            pipeline.summary.sandbox_id = self.sandbox_digest();
        }
        pipeline.summary.conclude();

        let stage = pipeline.start(Stage::Persist);
        let mut report = Report::new(
            target.identity.clone(),
            std::mem::take(&mut pipeline.summary),
        );
        let stored = if replaying {
            branch_store.store_replay(&mut report)
        } else {
            branch_store.store(&mut report, &inputs, pipeline.unfinished)
        };
        let outcome = match stored {
            Ok(directory) => directory.display().to_string(),
            Err(error) => {
                report.summary.add_gap(error.into());
                report.summary.conclude();
                report.failed = true;
                "failed".to_owned()
            }
        };
        pipeline.finish(stage, outcome);
        report
            .summary
            .phase_durations_seconds
            .append(&mut pipeline.summary.phase_durations_seconds);
        Ok(report)
    }

    async fn estimate(
        &self,
        mut pipeline: Pipeline<'_>,
        session: Option<Session>,
    ) -> Result<Report, Gap> {
        let model = match &self.engine {
            Engine::Model(client) => session.map(|session| (session, client.prices())),
            _ => None,
        };
        let (estimate, gaps) = pipeline.estimate(self.masker.clone(), model).await?;
        let identity = pipeline.target.identity.clone();
        let mut report = Report::estimated(identity, pipeline.summary.commit, estimate);
        let foreseen = gaps
            .iter()
            .map(|gap| format!("It would be incomplete: {gap}"));
        report.summary.notes.extend(foreseen);
        Ok(report)
    }
}

/// What stands in for the replay of a review that was made with other prompts.
fn as_stored(recording: &Recording) -> Summary {
    let mut summary = recording.summary.clone();
    summary.calls.iter_mut().for_each(|call| call.reused = true);
    summary.usage = Totals::of(&summary.calls);
    summary.notes.push(
        "This review was recorded with other prompts, so it is shown as it was stored, and no \
         stage was run again."
            .to_owned(),
    );
    summary
}

/// The prior review as it was when this one began, so that a resumed or replayed review asks
/// the same questions.
fn remembered(session: &Session, prior: &[Finding]) -> Result<Vec<Finding>, String> {
    let recorded = session
        .remember("prior", json!(prior).to_string())
        .map_err(|error| error.to_string())?;
    serde_json::from_str(&recorded)
        .map_err(|error| format!("the call record's prior review cannot be read: {error}"))
}
