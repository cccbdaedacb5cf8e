//! Running things for proof. Each command has a new sandbox, which no earlier command has touched.

use std::time::Duration;

use playrunner_engine::checklist::{self, CheckResult, CheckStatus, Item};
use playrunner_engine::{Failure, LazySandbox, Sources};
use playrunner_git::Tree;
use playrunner_sandbox::{Command, Ending};

use crate::{AttemptError, Run, reject};

/// A shell's codes for a program that is missing or cannot be run.
const NOT_RUNNABLE: [i32; 2] = [126, 127];

pub struct Trials<'a> {
    pub sandbox: LazySandbox,
    pub sources: &'a Sources,
    pub checklist: &'a [Item],
    pub timeout: Duration,
}

impl Trials<'_> {
    pub fn sandbox(&self, tree: &Tree) -> LazySandbox {
        self.sandbox.on(tree)
    }

    pub async fn run(&self, tree: &Tree, script: &str) -> Result<Run, AttemptError> {
        let command = Command::new(script).timeout(self.timeout);
        let output = self.sandbox(tree).run(&command.output_limit(4 << 10)).await;
        let output = output.map_err(|failure| match failure {
            Failure::Refused(why) => AttemptError::Rejected(why),
            Failure::Unusable(cause) => AttemptError::Broken(cause),
        })?;
        Ok(Run {
            command: self.sources.clean(script),
            exit_code: match output.ending {
                Ending::Exited(code) => Some(code),
                Ending::TimedOut => None,
            },
            output: self.sources.clean(&output.text()),
        })
    }

    pub async fn checklist(&self, tree: &Tree) -> Result<Vec<CheckResult>, AttemptError> {
        let sandbox = self.sandbox(tree);
        let ran = checklist::run_alone(self.checklist, &sandbox, self.timeout, self.sources).await;
        ran.error
            .map_or(Ok(ran.results), |cause| Err(AttemptError::Broken(cause)))
    }
}

/// A reproduction must fail on the unpatched code. A hang is a failure too.
pub fn require_failure(run: &Run) -> Result<(), AttemptError> {
    let fault = match run.exit_code {
        Some(0) => "passes on the unpatched code",
        Some(code) if NOT_RUNNABLE.contains(&code) => "cannot be run",
        _ => return Ok(()),
    };
    reject(format!("the reproduction {fault}:\n{}", run.transcript()))
}

pub fn require_success(run: &Run, what: &str) -> Result<(), AttemptError> {
    match run.exit_code {
        Some(0) => Ok(()),
        _ => reject(format!(
            "{what} fails with the patch:\n{}",
            run.transcript()
        )),
    }
}

pub fn require_no_worse(before: &[CheckResult], after: &[CheckResult]) -> Result<(), AttemptError> {
    let passed = |check: &CheckResult| check.result == CheckStatus::Pass;
    let mut pairs = before.iter().zip(after);
    match pairs.find(|(before, after)| passed(before) && !passed(after)) {
        Some((_, check)) => reject(format!(
            "the checklist gets worse with the patch:\n$ {}\n{}\n[{}]",
            check.command,
            check.output,
            check.result.describe()
        )),
        None => Ok(()),
    }
}
