//! One target's problems, in turn. Each accepted patch is the base for the next.

mod stages;

use std::path::{Path, PathBuf};

use playrunner_engine::checklist::{CheckResult, Item};
use playrunner_engine::{
    LazySandbox, Observer, Progress, Reviewer, Severity, Sources, Stage, Target, TrustedConfig,
    blocking,
};
use playrunner_files::{PRIVATE, write_atomic};
use playrunner_git::Tree;
use playrunner_llm::{Budget, Call, Client, Session, Totals};
use playrunner_text::{count, quoted};

use crate::ask::Asker;
use crate::outcome::VERSION;
use crate::trial::Trials;
use crate::{Attempt, AttemptError, Outcome, Problem, Repair, Status, git};

#[derive(Clone, Debug)]
pub struct Options {
    /// Of the findings to fix.
    pub severities: Vec<Severity>,
    pub max_problems: usize,
    /// For each problem.
    pub max_attempts: usize,
    /// For each conversation.
    pub turns: u32,
}

pub struct Fixer<'a> {
    pub options: Options,
    pub client: &'a Client,
    /// Reviews the patches. Its sandbox and its masking are the fix's too.
    pub reviewer: &'a Reviewer,
    pub observer: &'a dyn Observer,
}

/// What stays the same from one problem to the next.
struct Work<'a> {
    fixer: &'a Fixer<'a>,
    target: &'a Target,
    directory: &'a Path,
    session: &'a Session,
    sources: &'a Sources,
    checklist: &'a [Item],
    /// Absent if the sandbox is turned off.
    trials: Option<Trials<'a>>,
}

/// The code with every patch that has been accepted so far, and what is known to hold for it.
struct Accepted {
    tree: Tree,
    checklist: Vec<CheckResult>,
    reproductions: Vec<String>,
}

impl Fixer<'_> {
    /// Fails unless a patch for `target` could be tested. It costs nothing, so it comes first.
    pub async fn require_sandbox(&self, target: &Target) -> Result<(), String> {
        let tell = |note: &str| {
            (self.observer).notify(&target.identity.label, Progress::Note(note.to_owned()))
        };
        let Some(sandboxes) = self.reviewer.sandbox.clone() else {
            tell("the sandbox is turned off, so no patch can be proven");
            return Ok(());
        };
        let sandbox = LazySandbox::new(sandboxes, target, &self.reviewer.options.policy);
        let workshop = sandbox.workshop().await;
        let started = async {
            workshop.prepare(&tell).await?;
            workshop.copy(&target.head).await.map(drop)
        };
        started.await.map_err(|cause| {
            let cause = self.reviewer.masker.mask(&cause.to_string()).into_owned();
            format!(
                "no patch could be tested, so no model was asked. With --no-sandbox you get an unproven one. The sandbox: {}",
                playrunner_text::visible(&cause)
            )
        })?;
        tell(&format!(
            "patches are tested in a sandbox ({})",
            workshop.describe()
        ));
        Ok(())
    }

    /// Fixes `problems` in the target's head. Only `directory` is written to.
    pub async fn fix(&self, target: &Target, problems: &[Problem], directory: &Path) -> Outcome {
        let mut outcome = Outcome {
            schema_version: VERSION,
            target: target.identity.label.clone(),
            head_id: target.head.id().to_string(),
            status: Status::NothingToFix,
            repairs: Vec::new(),
            no_sandbox: None,
            checklist: Vec::new(),
            errors: Vec::new(),
            patch_path: None,
            report_path: directory.join("fix.md"),
            applied: false,
            pull_request_url: None,
            usage: Totals::default(),
            tree: None,
        };
        if let Err(error) = self.work(target, problems, directory, &mut outcome).await {
            let error = self.reviewer.masker.mask(&error.to_string()).into_owned();
            outcome.errors.push(error);
            outcome.status = Status::NotFixed;
        }
        outcome
    }

    async fn work(
        &self,
        target: &Target,
        problems: &[Problem],
        directory: &Path,
        outcome: &mut Outcome,
    ) -> Result<(), Box<dyn std::error::Error>> {
        fs_err::create_dir_all(directory)?;
        if problems.is_empty() {
            return Ok(());
        }
        let session = self.client.resume(&directory.join("calls.jsonl"))?;
        let head = target.head.repository().overlay()?.tree(target.head.id());
        let checklist = TrustedConfig::read(&target.trusted)?.checklist;
        let sources = Sources {
            base: target.base.clone(),
            head: head.clone(),
            masker: self.reviewer.masker.clone(),
        };
        let work = Work {
            fixer: self,
            target,
            directory,
            session: &session,
            sources: &sources,
            checklist: &checklist,
            trials: self.reviewer.sandbox.clone().map(|sandboxes| Trials {
                sandbox: LazySandbox::new(sandboxes, target, &self.reviewer.options.policy),
                sources: &sources,
                checklist: &checklist,
                timeout: self.reviewer.options.checklist_timeout,
            }),
        };
        match work.stage(Stage::Context, work.baseline(&head)).await {
            Ok(results) => outcome.checklist = results,
            Err(cause) if work.trials.is_some() => return Err(cause.to_string().into()),
            Err(cause) => outcome.no_sandbox = Some(sources.clean(&cause.to_string())),
        }
        let mut accepted = Accepted {
            tree: head.clone(),
            checklist: outcome.checklist.clone(),
            reproductions: Vec::new(),
        };
        let mut calls = Vec::new();
        for (problem, number) in problems.iter().zip(1..) {
            let repair = work
                .repair(problem, number, &mut accepted, &mut calls)
                .await;
            outcome.status = outcome.status.max(repair.status);
            outcome.repairs.push(repair);
        }
        calls.extend(session.calls());
        outcome.usage = Totals::of(&calls);
        if accepted.tree.id() != head.id() {
            outcome.patch_path = Some(work.write_patch("fix.patch", &head, &accepted.tree).await?);
            outcome.tree = Some(accepted.tree);
        }
        Ok(())
    }
}

impl Work<'_> {
    /// Announces a stage, and how it ended. `work` returns a value and one line about it.
    async fn stage<T>(
        &self,
        stage: Stage,
        work: impl Future<Output = Result<(T, String), AttemptError>>,
    ) -> Result<T, AttemptError> {
        let notify = |progress| (self.fixer.observer).notify(&self.target.identity.label, progress);
        notify(Progress::Started(stage));
        let result = work.await;
        let said = match &result {
            Ok((_, said)) => self.sources.clean(said),
            Err(error) => self.sources.clean(&error.to_string()),
        };
        let line = said
            .lines()
            .next()
            .unwrap_or_default()
            .trim_end_matches(':');
        notify(Progress::Finished(stage, line.to_owned()));
        result.map(|(value, _)| value)
    }

    /// The checklist on the unpatched code.
    async fn baseline(&self, head: &Tree) -> Result<(Vec<CheckResult>, String), AttemptError> {
        let trials = self.trials.as_ref();
        let trials =
            trials.ok_or_else(|| AttemptError::Broken("the sandbox is turned off".into()))?;
        let results = trials.checklist(head).await?;
        let said = format!("ran {}", count(results.len(), "checklist command"));
        Ok((results, said))
    }

    async fn repair(
        &self,
        problem: &Problem,
        number: usize,
        accepted: &mut Accepted,
        review_calls: &mut Vec<Call>,
    ) -> Repair {
        let Options {
            max_problems,
            max_attempts,
            ..
        } = self.fixer.options;
        let mut repair = Repair {
            title: self.sources.clean(&problem.title),
            fingerprint: problem.fingerprint.clone(),
            status: Status::NotFixed,
            reason: match self.fixer.reviewer.stopped() {
                _ if problem.is_secret => {
                    Some("A leaked secret must be revoked, which no patch can do".into())
                }
                _ if number > max_problems => {
                    Some(format!("Not tried: fix_max_findings is {max_problems}"))
                }
                stopped => stopped.map(|cause| format!("Not tried: {cause}")),
            },
            attempts: Vec::new(),
            breakdown: self.fixer.reviewer.stopped(),
        };
        let asker = self.asker(problem, accepted);
        let mut reproduction = None;
        while repair.reason.is_none() {
            let mut attempt = Attempt::default();
            let mut stages = stages::Stages {
                work: self,
                asker: &asker,
                base: accepted,
                problem,
                earlier: &repair.attempts,
                name: format!("attempt-{number}-{}.patch", repair.attempts.len() + 1),
                attempt: &mut attempt,
                review_calls,
            };
            let result = stages.run(&mut reproduction).await;
            attempt.rejection = result
                .as_ref()
                .err()
                .map(|it| self.sources.clean(&it.to_string()));
            repair.attempts.push(attempt);
            repair.reason = match result {
                Ok(next) => {
                    *accepted = next;
                    repair.status = if self.trials.is_some() {
                        Status::Fixed
                    } else {
                        Status::Unproven
                    };
                    break;
                }
                Err(AttemptError::Broken(cause)) => {
                    repair.breakdown = Some(self.sources.clean(&cause));
                    Some("Stopped: another attempt would fail in the same way".into())
                }
                Err(AttemptError::Rejected(_)) => (repair.attempts.len() >= max_attempts)
                    .then(|| format!("Gave up after {}", count(max_attempts, "attempt"))),
            };
        }
        repair
    }

    fn asker(&self, problem: &Problem, accepted: &Accepted) -> Asker<'_> {
        let review = &self.fixer.reviewer.options;
        let mut briefing = format!(
            "# The defect\n{}\n|\n{}\n",
            quoted(&problem.title),
            quoted(&problem.details)
        );
        for check in &accepted.checklist {
            let result = check.result.describe();
            let transcript = quoted(&format!("$ {}\n{}", check.command, check.output));
            briefing += &format!("\n# A checklist command that {result}\n{transcript}\n");
        }
        if !review.notes.is_empty() {
            briefing += &format!("\n# From the operator\n{}\n", review.notes);
        }
        let turns = self.fixer.options.turns;
        Asker {
            session: self.session,
            budget: Budget {
                turns,
                tool_calls: turns.saturating_mul(4),
                tool_timeout: review.tool_timeout,
            },
            briefing,
            sources: Sources {
                head: accepted.tree.clone(),
                ..self.sources.clone()
            },
            scratch: self.trials.as_ref().map(|it| it.sandbox(&accepted.tree)),
        }
    }

    async fn write_patch(
        &self,
        name: &str,
        old: &Tree,
        new: &Tree,
    ) -> Result<PathBuf, AttemptError> {
        let (path, old, new) = (self.directory.join(name), old.clone(), new.clone());
        let write = move || -> playrunner_git::Result<PathBuf> {
            write_atomic(&path, git::diff(&old, &new)?, PRIVATE)?;
            Ok(path)
        };
        Ok(blocking(write).await?)
    }
}
