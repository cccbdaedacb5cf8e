//! The answer for one step: from the journal, from a decision, or to run it.

use serde_json::json;

use super::{Conductor, Ending, Mode, RunningStep, diverged};
use crate::gate::wire::Reply;
use crate::journal::*;

pub(super) struct Verdict {
    pub decision: Decision,
    pub by: Signature,
    pub shown: Request,
}

impl Conductor {
    pub(super) fn step(
        &mut self,
        request: Request,
        names: &[String],
        running: &mut RunningStep,
    ) -> Result<Option<Reply>, Ending> {
        let gated = self.gates.see(names);
        let run = request.call.run.clone();
        if let Some(outcome) = self.script.step(&request).map_err(diverged)? {
            let more = self.script.holds_a_step(&run);
            self.failures
                .extend(outcome.failure_kind.map(|kind| (run, kind)));
            return Ok(Some(Reply::Supply {
                outcome: outcome.sealed,
                more,
            }));
        }
        if let Mode::Simulation { later, viewer } = &self.mode {
            return match later.get(&(run, request.call.number)) {
                _ if matches!(request.call.nature, Nature::Local | Nature::Rebuilt) => {
                    Ok(Some(Reply::Run))
                }
                Some((then, outcome))
                    if then.call.is(&request.call)
                        && then.sealed.digest == request.sealed.digest =>
                {
                    Ok(Some(Reply::Supply {
                        outcome: outcome.clone(),
                        more: true,
                    }))
                }
                _ => Err(Ending::WouldRun(Box::new(viewer.pending(&request)))),
            };
        }
        // An approval holds only if the arguments are still those that the approver saw.
        let stands = |verdict: &&Verdict| {
            let shown = &verdict.shown;
            verdict.decision != Decision::Approve
                || !shown.call.is(&request.call)
                || shown.sealed.digest == request.sealed.digest
        };
        let step = self.steps + 1;
        let refusal = match self.verdicts.get(&run.task).filter(stands) {
            None if gated => return self.hold(request).map(|()| None),
            None => None,
            Some(verdict) => refusal(verdict, &request.call, step),
        };
        self.steps = step;
        let intent = Entry::Intent { step, request };
        if let Some(outcome) = refusal {
            let supply = Reply::Supply {
                outcome: outcome.sealed.clone(),
                more: true,
            };
            self.commit([intent, Entry::Outcome(outcome)])?;
            return Ok(Some(supply));
        }
        self.commit([intent])?;
        self.in_flight += 1;
        running.0 = Some((step, run));
        Ok(Some(Reply::Run))
    }

    fn hold(&mut self, request: Request) -> Result<(), Ending> {
        if let (None, Mode::Live(journal)) = (&self.waiting, &mut self.mode) {
            self.verdicts.remove(&request.call.run.task);
            self.waiting = Some(Viewer::new(&journal.history()).pending(&request));
            journal.commit([Entry::Held(request)])?;
        }
        Ok(())
    }

    /// The step that needs a decision, while the run is still going.
    pub(crate) fn waiting(&self) -> Option<&Pending> {
        self.waiting.as_ref().filter(|_| self.ending.is_none())
    }

    /// Takes the answer for the waiting step. Without one, the run stops there.
    pub(crate) fn decide(&mut self, answer: Option<(Decision, Signature)>) {
        let (Some(pending), Mode::Live(journal)) = (self.waiting.take(), &mut self.mode) else {
            return;
        };
        let Some((decision, by)) = answer else {
            return self.stop(Ending::Held(Box::new(pending)));
        };
        match journal.decide(decision, by.clone()) {
            Err(error) => self.stop(Ending::Refused(error.to_string())),
            Ok(_) if decision == Decision::Abort => self.stop(Ending::Aborted),
            Ok(shown) => {
                self.verdicts.insert(
                    shown.call.run.task.clone(),
                    Verdict {
                        decision,
                        by,
                        shown,
                    },
                );
            }
        }
    }
}

/// The outcome that stands in for a step that was denied or skipped.
fn refusal(Verdict { decision, by, .. }: &Verdict, call: &Call, step: usize) -> Option<Outcome> {
    let reason = by
        .reason
        .as_ref()
        .map_or_else(String::new, |reason| format!(": {reason}"));
    let (status, result) = match decision {
        Decision::Approve => return None,
        Decision::Skip => {
            let why = format!("skipped at the gate by {}{reason}", by.actor);
            (
                Status::Skipped,
                json!({"changed": false, "skipped": true, "skip_reason": why}),
            )
        }
        Decision::Deny | Decision::Abort => {
            let why = format!("denied at the gate by {}{reason}", by.actor);
            (
                Status::Failed,
                json!({"changed": false, "failed": true, "msg": why}),
            )
        }
    };
    let sealed = match (call.nature, status) {
        // A lookup cannot skip its task. The action that follows it does.
        (Nature::Lookup, Status::Skipped) => json!({"result": [""]}),
        (_, Status::Skipped) => json!({"result": result}),
        // Raised, so that `failed_when` cannot turn a denial into a success.
        _ => json!({"raised": "failure", "result": result}),
    };
    let failure_kind = FailureKind::of(status, "");
    Some(Outcome {
        step,
        status,
        failure_kind,
        source: Source::Decision,
        sealed: sealed.to_string(),
    })
}
