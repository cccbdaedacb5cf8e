//! Runs the commands in order: each in a clean sandbox, or else only the allow-listed ones.

use std::time::Duration;

use playrunner_proof::check::{Checked, Checker, Comparison, ends, excerpt};
use playrunner_proof::{CleanCopy, Difference};
use playrunner_sandbox::{Command, Ending};
use playrunner_text::lossless::has_raw_bytes;
use playrunner_text::{count, one_line};

use super::findings::{Context, Observed};
use super::on_host::Host;
use super::{CheckResult, CheckStatus, Checklist, Item};
use crate::lazy_sandbox::{self, Failure, LazySandbox};
use crate::{Sources, Target};

const MAX_COMMANDS: usize = 30;
const MAX_OUTPUT_BYTES: usize = 4 << 10;
const MAX_NAMED_LOCK_FILES: usize = 5;

/// Runs `items` on the head, and compares what fails with the base. `tell` hears what is under way.
pub async fn run(
    items: &[Item],
    target: &Target,
    sandbox: Option<&LazySandbox>,
    timeout: Duration,
    sources: &Sources,
    tell: &(dyn Fn(&str) + Sync),
) -> Checklist {
    let mut log = Log::new(items, sandbox.is_some(), sources);
    if items.is_empty() {
        return log.checklist;
    }
    let commands = count(items.len(), "checklist command");
    let difference = match lazy_sandbox::difference(target).await {
        Ok(difference) => difference,
        Err(failure) => return log.abandon(items, failure),
    };
    let mut edited_lock_files = Vec::new();
    if let Some(sandbox) = sandbox {
        let workshop = sandbox.workshop().await;
        if let Err(failure) = workshop.prepare(tell).await {
            return log.abandon(items, failure);
        }
        tell(&format!(
            "running {commands} in a sandbox ({})",
            workshop.describe()
        ));
        if difference.has_base() {
            edited_lock_files = workshop.edited_lock_files(&difference);
        }
        let checker = Checker {
            workshop,
            difference: &difference,
            timeout,
        };
        in_sandbox(items, &checker, &mut log).await;
    } else {
        tell(&format!("running {commands} without a sandbox"));
        on_host(items, target, &difference, &mut log).await;
    }
    let shown = edited_lock_files.iter().take(MAX_NAMED_LOCK_FILES);
    log.checklist.edited_lock_files = shown.map(|it| one_line(&sources.clean(it))).collect();
    let context = Context {
        sources: sources.clone(),
        difference,
        edited_lock_files,
    };
    let observed = std::mem::take(&mut log.observed);
    log.checklist.findings = crate::blocking(move || context.findings(&observed)).await;
    log.checklist
}

/// Runs `items` on the sandbox's tree, and compares nothing.
pub async fn run_alone(
    items: &[Item],
    sandbox: &LazySandbox,
    timeout: Duration,
    sources: &Sources,
) -> Checklist {
    let mut log = Log::new(items, true, sources);
    for item in items {
        if log.admits(item) {
            let command = Command::new(&item.command).timeout(timeout);
            let output = sandbox
                .run(&command.output_limit(MAX_OUTPUT_BYTES / 2))
                .await;
            log.add(item, output.map(|it| plain(it.ending, it.text(), None)));
        }
    }
    log.checklist
}

async fn in_sandbox(items: &[Item], checker: &Checker<'_>, log: &mut Log<'_>) {
    let copy = || checker.workshop.copy(&checker.difference.head);
    let mut ready: Option<Result<CleanCopy<'_>, Failure>> = None;
    for (index, item) in items.iter().enumerate() {
        if !log.admits(item) {
            continue;
        }
        let current = match ready.take() {
            Some(ready) => ready,
            None => copy().await,
        };
        // The next command's copy is made while this one runs.
        let has_next = current.is_ok() && index + 1 < items.len().min(MAX_COMMANDS);
        let next = futures::future::OptionFuture::from(has_next.then(copy));
        let checked;
        (checked, ready) =
            futures::join!(async { checker.check(current?, &item.command).await }, next);
        log.add(item, checked);
    }
}

async fn on_host(items: &[Item], target: &Target, difference: &Difference, log: &mut Log<'_>) {
    let (mut head, mut base) = (Host::new(target), Host::of_base(target));
    for item in items {
        if !log.admits(item) {
            continue;
        }
        let passes = |(ending, _)| ending == Ending::Exited(0);
        let checked = async {
            let (ending, output) = head.run(&item.command).await?;
            let comparison = if ending == Ending::Exited(0) || !difference.has_base() {
                None
            } else if !passes(base.run(&item.command).await?) {
                Some(Comparison::OldFailure)
            } else if passes(head.run(&item.command).await?) {
                Some(Comparison::Flaky)
            } else {
                Some(Comparison::Regression)
            };
            Ok(plain(ending, output, comparison))
        };
        log.add(item, checked.await);
    }
}

fn plain(ending: Ending, output: String, comparison: Option<Comparison>) -> Checked {
    Checked {
        ending,
        output: vec![output],
        comparison,
        place: None,
        remarks: None,
        unreadable: None,
    }
}

/// The results so far, masked.
struct Log<'a> {
    checklist: Checklist,
    observed: Vec<Observed>,
    sources: &'a Sources,
}

impl<'a> Log<'a> {
    fn new(items: &[Item], sandboxed: bool, sources: &'a Sources) -> Self {
        Self {
            checklist: Checklist {
                triggered: !items.is_empty(),
                sandboxed,
                ..Checklist::default()
            },
            observed: Vec::new(),
            sources,
        }
    }

    /// Whether `item` is to be run. If not, its result says why.
    fn admits(&mut self, item: &Item) -> bool {
        let failure = if self.checklist.results.len() >= MAX_COMMANDS {
            Failure::Refused(format!("only the first {MAX_COMMANDS} commands are run"))
        } else if has_raw_bytes(&item.command) {
            Failure::Refused("it is not valid UTF-8. Save the checklist as UTF-8".to_owned())
        } else if let Some(cause) = &self.checklist.error {
            Failure::Unusable(cause.clone())
        } else {
            return true;
        };
        self.add(item, Err(failure));
        false
    }

    fn abandon(mut self, items: &[Item], failure: Failure) -> Checklist {
        self.checklist.error = Some(self.sources.clean(&failure.to_string()));
        items.iter().for_each(|item| _ = self.admits(item));
        self.checklist
    }

    fn add(&mut self, item: &Item, outcome: Result<Checked, Failure>) {
        let clean = |text: &str| self.sources.clean(text);
        let mut result = CheckResult {
            check: clean(&item.check),
            command: clean(&item.command),
            output: String::new(),
            result: CheckStatus::NotRun,
            comparison: None,
        };
        match outcome {
            Err(Failure::Unusable(cause)) => self.checklist.error = Some(clean(&cause)),
            Err(Failure::Refused(why)) => {
                (result.result, result.output) = (CheckStatus::Refused, clean(&why));
            }
            Ok(checked) => {
                result.result = match checked.ending {
                    Ending::Exited(0) => CheckStatus::Pass,
                    Ending::Exited(_) => CheckStatus::Fail,
                    Ending::TimedOut => CheckStatus::Timeout,
                };
                // Masked before the last cut, which could otherwise leave half of a secret.
                let masked = |it: &String| clean(&ends(it, 16 * MAX_OUTPUT_BYTES));
                let streams = Vec::from_iter(checked.output.iter().map(masked));
                result.output = excerpt(&streams, MAX_OUTPUT_BYTES + 200);
                result.comparison = checked.comparison;
                self.checklist
                    .unreadable
                    .extend(checked.unreadable.map(|cause| {
                        clean(&format!(
                            "the SARIF of `{}` was not read: {cause}",
                            item.command
                        ))
                    }));
                self.observed.push(Observed {
                    result: result.clone(),
                    place: checked.place,
                    remarks: checked.remarks.unwrap_or_default(),
                });
            }
        }
        self.checklist.results.push(result);
    }
}
