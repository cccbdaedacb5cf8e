//! One attempt: plan, patch, validate, review. Any of them can reject it.

use playrunner_engine::{Identity, Kind, Stage, Target, blocking};
use playrunner_git::Tree;
use playrunner_llm::Call;
use playrunner_text::count;

use super::{Accepted, Work};
use crate::ask::{Asker, Plan};
use crate::edit::{self, Edit};
use crate::judges::{Files, Judges, put_back};
use crate::protected::{self, Guard};
use crate::trial::{self, Trials};
use crate::{Attempt, AttemptError, Problem, Run, reject};

/// A plan whose command has been seen to fail. Later attempts keep it, so none can weaken it.
pub struct Reproduction {
    plan: Plan,
    /// The code with the plan's tests, and without the patch.
    tree: Tree,
    failure: Option<Run>,
}

struct Patched {
    tree: Tree,
    /// The patched tree without the plan's tests, which could disable the existing ones.
    alone: Tree,
}

pub struct Stages<'a> {
    pub work: &'a Work<'a>,
    pub asker: &'a Asker<'a>,
    pub base: &'a Accepted,
    pub problem: &'a Problem,
    pub earlier: &'a [Attempt],
    /// Of the file that keeps this attempt's patch.
    pub name: String,
    /// Filled in as the stages go, so that a rejected attempt can be read too.
    pub attempt: &'a mut Attempt,
    pub review_calls: &'a mut Vec<Call>,
}

impl Stages<'_> {
    pub async fn run(&mut self, kept: &mut Option<Reproduction>) -> Result<Accepted, AttemptError> {
        let work = self.work;
        let reproduction = match kept {
            Some(reproduction) => reproduction,
            None => kept.insert(work.stage(Stage::Plan, self.plan()).await?),
        };
        self.attempt.diagnosis = work.sources.clean(&reproduction.plan.diagnosis);
        self.attempt.before.clone_from(&reproduction.failure);
        let patched = work.stage(Stage::Patch, self.patch(reproduction)).await?;
        let command = &reproduction.plan.command;
        if let Some(trials) = &work.trials {
            work.stage(Stage::Validate, self.validate(trials, &patched, command))
                .await?;
        }
        let tree = patched.tree;
        self.review(&tree).await?;
        Ok(Accepted {
            tree,
            checklist: self.attempt.checklist.clone(),
            reproductions: [&self.base.reproductions[..], std::slice::from_ref(command)].concat(),
        })
    }

    async fn plan(&mut self) -> Result<(Reproduction, String), AttemptError> {
        // The review's own reproduction is held to the same rules as a new one.
        if let (Some(plan), []) = (self.problem.plan(), self.earlier) {
            match self.reproduce(plan).await {
                Ok((it, _)) => return Ok((it, "starting from the review's reproduction".into())),
                Err(AttemptError::Rejected(_)) => *self.attempt = Attempt::default(),
                Err(broken) => return Err(broken),
            }
        }
        let plan = self.asker.plan(self.earlier).await?;
        self.reproduce(plan).await
    }

    async fn reproduce(&mut self, plan: Plan) -> Result<(Reproduction, String), AttemptError> {
        self.attempt.diagnosis = self.work.sources.clean(&plan.diagnosis);
        // With no `old` text, an edit can only create a file.
        let create = |file: &Edit| Edit {
            old: String::new(),
            ..file.clone()
        };
        let (base, files): (_, Vec<_>) = (
            self.base.tree.clone(),
            plan.files.iter().map(create).collect(),
        );
        let tree = blocking(move || edit::apply(&base, &files, protected::for_test)).await?;
        let mut reproduction = Reproduction {
            plan,
            tree,
            failure: None,
        };
        let Some(trials) = &self.work.trials else {
            return Ok((
                reproduction,
                "planned, with no way to run the reproduction".into(),
            ));
        };
        let run = trials
            .run(&reproduction.tree, &reproduction.plan.command)
            .await?;
        trial::require_failure(self.attempt.before.insert(run.clone()))?;
        reproduction.failure = Some(run);
        Ok((reproduction, "the reproduction fails, as it should".into()))
    }

    async fn patch(
        &mut self,
        reproduction: &Reproduction,
    ) -> Result<(Patched, String), AttemptError> {
        let Reproduction {
            plan,
            tree: unpatched,
            failure,
        } = reproduction;
        let patch = self
            .asker
            .patch(plan, failure.as_ref(), self.earlier)
            .await?;
        let clean = |text: &str| self.work.sources.clean(text);
        let shown = |it: &Edit| Edit {
            path: clean(&it.path),
            old: clean(&it.old),
            new: clean(&it.new),
        };
        self.attempt.summary = clean(&patch.summary);
        self.attempt.edits = patch.edits.iter().map(shown).collect();

        let checklist = self.work.checklist.iter().map(|item| &item.command);
        let judges = checklist
            .chain(&self.base.reproductions)
            .chain([&plan.command]);
        let guard = Guard::new(
            unpatched,
            &judges.map(String::as_str).collect::<Vec<_>>(),
            self.problem.file.as_deref(),
        )?;
        let bases = [unpatched.clone(), self.base.tree.clone()];
        let apply = move |base| edit::apply(&base, &patch.edits, |path| guard.for_patch(path));
        let [tree, alone] = blocking(move || bases.map(apply)).await;
        let (tree, alone) = (tree?, alone?);
        if tree.id() == unpatched.id() {
            return reject("the patch changes nothing");
        }
        self.attempt.patch_path = Some(
            self.work
                .write_patch(&self.name, &self.base.tree, &tree)
                .await?,
        );
        Ok((
            Patched { tree, alone },
            count(self.attempt.edits.len(), "edit"),
        ))
    }

    async fn validate(
        &mut self,
        trials: &Trials<'_>,
        patched: &Patched,
        command: &str,
    ) -> Result<((), String), AttemptError> {
        let Patched { tree, alone } = patched;
        let run = trials.run(tree, command).await?;
        trial::require_success(self.attempt.after.insert(run), "the reproduction")?;
        for earlier in &self.base.reproductions {
            trial::require_success(
                &trials.run(tree, earlier).await?,
                "an earlier fix's reproduction",
            )?;
        }
        for tree in [alone, tree] {
            self.attempt.checklist = trials.checklist(tree).await?;
            trial::require_no_worse(&self.base.checklist, &self.attempt.checklist)?;
        }
        self.validate_with_old_checks(trials, patched, command)
            .await?;
        Ok((
            (),
            "the reproduction passes, and the checklist is no worse".into(),
        ))
    }

    /// Stops a patch from passing by editing its checks. The checklist runs again with the original
    /// assertions, and with each possible check file restored if the reproduction still passes so.
    async fn validate_with_old_checks(
        &self,
        trials: &Trials<'_>,
        Patched { tree, alone }: &Patched,
        command: &str,
    ) -> Result<(), AttemptError> {
        let commands: Vec<_> = (self.work.checklist.iter())
            .map(|item| item.command.clone())
            .collect();
        if commands.is_empty() {
            return Ok(());
        }
        let (base, patched) = (self.base.tree.clone(), alone.clone());
        let Judges {
            edited,
            whole,
            assertions,
        } = blocking(move || Judges::edited(&base, &patched, &commands)).await?;
        let with = |tree: &Tree, files: &Files| {
            let (tree, files) = (tree.clone(), files.clone());
            blocking(move || put_back(&tree, &files))
        };
        let mut restored = Files::new();
        for (path, old) in whole {
            let mut tried = restored.clone();
            tried.insert(path, old);
            // With every edit undone, the reproduction is known to fail.
            if tried.len() < edited
                && trials
                    .run(&with(tree, &tried).await?, command)
                    .await?
                    .exit_code
                    == Some(0)
            {
                restored = tried;
            }
        }
        let restored: Files = assertions.into_iter().chain(restored).collect();
        if restored.is_empty() {
            return Ok(());
        }
        let results = trials.checklist(&with(alone, &restored).await?).await?;
        trial::require_no_worse(&self.base.checklist, &results).or_else(|worse| {
            let paths = Vec::from_iter(restored.into_keys()).join(", ");
            reject(format!("with the checks in {paths} as they were, {worse}"))
        })
    }

    async fn review(&mut self, tree: &Tree) -> Result<(), AttemptError> {
        let Work {
            fixer,
            target,
            directory,
            ..
        } = self.work;
        let identity = Identity {
            label: format!("{} patch", target.identity.label),
            title: format!("Fix: {}", self.problem.title),
            ..target.identity.clone()
        };
        // As a pull request, a model's patch cannot excuse its own lines from the rules.
        let (base, trusted) = (self.base.tree.clone(), target.trusted.clone());
        let patch = Target {
            trusted_name: target.trusted_name.clone(),
            ..Target::new(identity, Kind::PullRequest, base, tree.clone(), trusted)
        };
        // Kept apart, so that it does not become part of the branch's own history of reviews.
        let mut reviewer = fixer.reviewer.clone();
        reviewer.store.base = directory.join(&self.name).with_extension("review");
        let report = reviewer.review(patch, fixer.observer).await;
        let summary = &report.summary;
        self.review_calls.extend(summary.calls.iter().cloned());
        self.attempt.review_verdict = Some(summary.verdict);
        self.attempt.review_path = report.files.map(|files| files.findings);
        let blockers: Vec<_> = summary
            .blocking()
            .map(|it| format!("{}: {}", it.location(), it.description))
            .collect();
        if !blockers.is_empty() {
            return reject(format!(
                "the review of the patch finds defects:\n{}",
                blockers.join("\n")
            ));
        }
        // An unproven patch is handed over in any case, with the verdict beside it.
        if !summary.is_complete() && self.work.trials.is_some() {
            return Err(AttemptError::Broken(format!(
                "the patch was not fully reviewed: {}",
                summary.all_gaps()
            )));
        }
        Ok(())
    }
}
