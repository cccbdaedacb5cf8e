//! For each subject: review it, fix it, and deliver a proven patch where that was asked for.

mod subject;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use playrunner_engine::checklist::{CheckResult, Comparison};
use playrunner_engine::{Engine, Observer, Progress, Report, Severity, Stage};
use playrunner_fix::{Fixer, Outcome, Problem, Status, git};
use playrunner_forge::{Draft, PullId};
use playrunner_git::Tree;
use playrunner_text::visible;

use playrunner_pulls::{self as pulls, Access};
use playrunner_settings::Caller;
use playrunner_settings::fix::Fix;

use crate::drafts::{Stem, proposed};
use crate::prepared::Prepared;
use subject::{Destination, Source, Subject};

/// Forges refuse a description of more than 65,536 characters.
const MAX_DESCRIPTION: usize = 60_000;

/// Subjects fail independently. The error lists every one that did.
pub(crate) async fn fix_all(
    prepared: &Prepared,
    fix: &Fix,
    caller: Caller,
    observer: &dyn Observer,
    reports: &mut Vec<Report>,
    outcomes: &mut Vec<Outcome>,
) -> anyhow::Result<()> {
    let Engine::Model(client) = &prepared.reviewer.engine else {
        bail!("`fix` needs a model. `playrunner doctor model` says how to add one");
    };
    let subjects = Subject::all(prepared, fix)?;
    ensure!(
        subjects.len() == 1 || fix.apply_to.is_none(),
        "--apply takes one target"
    );
    let work = Work {
        caller,
        prepared,
        access: Access::new(&prepared.settings.forge, &prepared.git),
        checkout: fix
            .apply_to
            .as_ref()
            .map(|path| checkout(prepared, path))
            .transpose()?,
        post: fix.post,
        named: None,
        stem: Stem::of_any_fix(),
        fixer: Fixer {
            options: fix.options.clone(),
            client,
            reviewer: &prepared.reviewer,
            observer,
        },
    };
    let mut failures = Vec::new();
    for (subject, number) in subjects.iter().zip(1..) {
        match work.fix(subject, number, reports).await {
            Ok(outcome) => {
                if !outcome.succeeded() {
                    let errors = outcome.errors.iter().map(|error| format!(", and {error}"));
                    let errors: String = errors.collect();
                    failures.push(format!("{} is {}{errors}", outcome.target, outcome.status));
                }
                outcomes.push(outcome);
            }
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

/// Fixes the findings that a comment has `named`, whatever their severity, in a draft.
pub(crate) async fn commanded(
    prepared: &Prepared,
    observer: &dyn Observer,
    id: &PullId,
    named: &[String],
    stem: Stem,
    number: usize,
) -> anyhow::Result<Outcome> {
    let Engine::Model(client) = &prepared.reviewer.engine else {
        bail!("`fix` needs a model");
    };
    let mut options = prepared.settings.commanded_fix.clone();
    options.severities = Severity::ALL.into();
    let work = Work {
        // Nothing else shows what was tried.
        caller: Caller::Job,
        prepared,
        access: Access::new(&prepared.settings.forge, &prepared.git),
        checkout: None,
        post: true,
        named: Some(named),
        stem,
        fixer: Fixer {
            options,
            client,
            reviewer: &prepared.reviewer,
            observer,
        },
    };
    work.fix(&Subject::Pull(id), number, &mut Vec::new()).await
}

fn checkout(prepared: &Prepared, path: &Path) -> anyhow::Result<PathBuf> {
    let repository = prepared.git.open(path)?;
    let work_tree = repository.work_tree().map(Path::to_owned);
    work_tree.context("--apply needs a checkout, and this repository is bare")
}

struct Work<'a> {
    caller: Caller,
    prepared: &'a Prepared,
    access: Access<'a>,
    fixer: Fixer<'a>,
    /// Where to apply the patch.
    checkout: Option<PathBuf>,
    post: bool,
    /// The only findings to fix, if a comment asked. That comment's answer links to the draft.
    named: Option<&'a [String]>,
    stem: Stem,
}

impl Work<'_> {
    async fn fix(
        &self,
        subject: &Subject<'_>,
        number: usize,
        reports: &mut Vec<Report>,
    ) -> anyhow::Result<Outcome> {
        let (reviewer, observer) = (&self.prepared.reviewer, self.fixer.observer);
        if !matches!(subject, Subject::Local) {
            self.fixer.client.allow_untrusted()?;
        }
        let fetched = subject.fetch(self.prepared, &self.access).await?;
        let (target, label) = (&fetched.target, &fetched.target.identity.label);
        // Checked first, so that a fix that cannot be posted fails before any model call.
        let destination = self
            .post
            .then_some(fetched.destination.as_ref())
            .transpose();
        let destination = destination.map_err(|why| anyhow!("{label}: {why}"))?;
        (self.fixer.require_sandbox(target).await).map_err(|why| anyhow!("{label}: {why}"))?;

        let problems = match fetched.source {
            Source::Report(problem) => vec![problem],
            Source::Review => {
                self.problems(reviewer.review(target.clone(), observer).await, reports)?
            }
            Source::Pull(pull) => {
                let report = pulls::review_one(&self.access, reviewer, observer, *pull, target);
                self.problems(report.await.context(label.clone())?, reports)?
            }
        };
        let store = &reviewer.store;
        let directory = store
            .base
            .join("fixes")
            .join(format!("{}-{number}", store.run_id));
        let mut outcome = self.fixer.fix(target, &problems, &directory).await;
        if let Err(error) = self.deliver(&mut outcome, &target.head, destination).await {
            let error = format!("{error:#}");
            outcome
                .errors
                .push(visible(&reviewer.masker.mask(&error)).into_owned());
        }
        if let (Subject::Pull(id), Some(url), None) =
            (subject, &outcome.pull_request_url, self.named)
        {
            let (forge, note) = (
                self.access.forges.client(&id.repo)?,
                pulls::note(&proposed(url)),
            );
            let unsaid = forge.comment(id, &note).await.err();
            outcome
                .errors
                .extend(unsaid.map(|error| format!("the draft was not linked to: {error}")));
        }
        if let Err(error) = outcome.store() {
            outcome.errors.push(error.to_string());
        }
        if self.caller == Caller::Job {
            let shown_under = if self.named.is_some() { "" } else { label };
            observer.notify(shown_under, Progress::Note(outcome.text()));
        }
        Ok(outcome)
    }

    /// What `report` leaves to fix. The report joins `reports`.
    fn problems(&self, report: Report, reports: &mut Vec<Report>) -> anyhow::Result<Vec<Problem>> {
        let (label, summary) = (report.identity.label.clone(), &report.summary);
        let mut findings = summary.findings.clone();
        match self.named {
            Some(named) => findings.retain(|it| named.contains(&it.fingerprint)),
            None => self.fixer.observer.notify(&label, Progress::Done(&report)),
        }
        let problems = Problem::of_findings(&findings, &self.fixer.options.severities);
        let unknown = problems.is_empty() && !summary.is_complete();
        let lacks_tool = |it: &&CheckResult| it.comparison == Some(Comparison::MissingTool);
        let unrun = summary.checklist.results.iter().find(lacks_tool);
        let unrun = unrun.filter(|_| problems.is_empty()).cloned();
        reports.push(report);
        if let Some(check) = unrun {
            bail!(
                "{label} may need a fix: `{}` {}",
                visible(&check.command),
                check.describe()
            );
        }
        ensure!(
            !unknown,
            "{label} was not fully reviewed, so it may need a fix"
        );
        Ok(problems)
    }

    async fn deliver(
        &self,
        outcome: &mut Outcome,
        head: &Tree,
        destination: Option<&Destination>,
    ) -> anyhow::Result<()> {
        let (Some(tree), Some(patch)) = (outcome.proven_tree().cloned(), &outcome.patch_path)
        else {
            // To a comment, that no patch could be proven is an answer, and no failure.
            let wanted = (self.checkout.is_some() || self.post) && self.named.is_none();
            ensure!(
                !wanted || outcome.status == Status::NothingToFix,
                "only a proven patch is applied or posted"
            );
            return Ok(());
        };
        if let Some(checkout) = &self.checkout {
            git::apply(&self.prepared.git, checkout, patch)
                .context("the checkout is unchanged, as the patch does not fit it")?;
            outcome.applied = true;
        }
        if let Some(destination) = destination {
            let notify = |progress| self.fixer.observer.notify(&outcome.target, progress);
            notify(Progress::Started(Stage::Post));
            let opened = self.open_draft(outcome, head, &tree, destination).await;
            notify(Progress::Finished(
                Stage::Post,
                opened.as_deref().unwrap_or("failed").to_owned(),
            ));
            outcome.pull_request_url = Some(opened?);
        }
        Ok(())
    }

    async fn open_draft(
        &self,
        outcome: &Outcome,
        head: &Tree,
        tree: &Tree,
        destination: &Destination,
    ) -> anyhow::Result<String> {
        let Destination {
            repo,
            branch: base,
            about,
        } = destination;
        let title = format!("Repair {about}");
        let commit = git::commit(
            tree,
            head.id(),
            &format!("{title}\n\nWritten by a model, and tested in a sandbox.\n"),
        )?;
        let branch = self.stem.branch(tree);
        let remote = self.access.remote(repo).await?;
        let pushed = remote
            .push_new_branch(tree.repository(), &commit, &branch)
            .await;
        pushed.with_context(|| format!("cannot push the new branch {branch}"))?;
        let body = playrunner_text::clip(&outcome.markdown(), MAX_DESCRIPTION);
        let draft = Draft {
            head: &branch,
            base,
            title: &title,
            body: &body,
        };
        let opened = self
            .access
            .forges
            .client(repo)?
            .open_draft(repo, &draft)
            .await;
        opened.with_context(|| format!("{branch} was pushed, but its pull request was not opened"))
    }
}
