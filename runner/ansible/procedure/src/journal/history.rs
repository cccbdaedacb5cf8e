//! The state of a run, worked out from its records, and the decisions that change it.

use std::collections::HashMap;

use serde_json::json;

use super::*;

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub number: usize,
    pub request: &'a Request,
    pub outcome: Option<&'a Outcome>,
    resolved: bool,
}

pub enum State<'a> {
    Aborted,
    /// Steps that began and may or may not have taken effect.
    InDoubt(Vec<Step<'a>>),
    Held(&'a Request),
    Finished {
        exit_code: u8,
    },
    /// Decided, interrupted or refused: a resume is what comes next.
    Resumable,
}

#[derive(Default)]
pub struct History<'a> {
    pub records: &'a [Record],
    pub steps: Vec<Step<'a>>,
    pub pins: Pins,
    pub inputs: Option<&'a Inputs>,
    /// Each decision, with who made it and the request that they were shown.
    pub decisions: HashMap<&'a TaskKey, (Decision, &'a Signature, &'a Request)>,
    /// The decision on each gate so far, in order.
    pub decided: Vec<Decision>,
    /// The step that was approved last, until it begins. So long, the approval can be taken back.
    approved: Option<&'a Request>,
    start: Option<&'a Start>,
    pending: Option<&'a Request>,
    aborted: bool,
    stop: Option<&'a Stop>,
}

impl<'a> History<'a> {
    pub(crate) fn of(records: &'a [Record]) -> Self {
        let mut history = Self {
            records,
            ..Self::default()
        };
        for record in records {
            history.add(&record.entry);
        }
        history
    }

    fn add(&mut self, entry: &'a Entry) {
        match entry {
            Entry::Started(start) => self.start = Some(start),
            Entry::Resumed { .. } => self.stop = None,
            Entry::Pinned { sealed } => self.pins.extend(sealed),
            Entry::Inputs { sealed } => self.inputs = Some(sealed),
            Entry::Batch(_) | Entry::Task(_) => {}
            Entry::Intent { step, request } => {
                self.approved
                    .take_if(|it| it.call.run.task == request.call.run.task);
                self.steps.push(Step {
                    number: *step,
                    request,
                    outcome: None,
                    resolved: false,
                });
            }
            Entry::Outcome(outcome) => {
                if let Some(step) = self.steps.get_mut(outcome.step.wrapping_sub(1)) {
                    step.outcome = Some(outcome);
                }
            }
            Entry::Held(request) => {
                self.decisions.remove(&request.call.run.task);
                (self.pending, self.approved) = (Some(request), None);
            }
            Entry::Decided {
                task, decision, by, ..
            } => {
                if self.pending.is_none() {
                    self.decided.pop();
                }
                self.decided.push(*decision);
                self.aborted |= *decision == Decision::Abort;
                if let Some(request) = self.pending.take().or(self.approved) {
                    self.approved = (*decision == Decision::Approve).then_some(request);
                    self.decisions.insert(task, (*decision, by, request));
                }
            }
            Entry::Resolved {
                step, resolution, ..
            } => {
                self.aborted |= *resolution == Resolution::Abort;
                if let Some(step) = self.steps.get_mut(step.wrapping_sub(1)) {
                    step.resolved = true;
                }
            }
            Entry::Stopped(stop) => self.stop = Some(stop),
        }
    }

    pub fn start(&self) -> Result<&'a Start, Error> {
        self.start
            .ok_or_else(|| Error::Tampered("it has no first record".into()))
    }

    /// The pending gate's number. A client sends it back, so that a repeated decision cannot answer
    /// the next gate by accident.
    pub fn gate_number(&self) -> usize {
        self.decided.len() + 1
    }

    /// The hosts of the latest batch, all of which a decision covers.
    pub fn batch_hosts(&self) -> &'a [String] {
        let mut entries = self.records.iter().rev();
        let hosts = entries.find_map(|record| match &record.entry {
            Entry::Batch(batch) => Some(&batch.hosts[..]),
            _ => None,
        });
        hosts.unwrap_or_default()
    }

    /// Whether the last decision is an approval that no step has used.
    pub fn has_unused_approval(&self) -> bool {
        self.approved.is_some() && !matches!(self.stop, Some(Stop::Finished { .. }))
    }

    /// Whether the last attempt to go on was stopped as unsafe.
    pub fn was_refused(&self) -> bool {
        matches!(self.stop, Some(Stop::Refused { .. }))
    }

    pub fn step(&self, number: usize) -> Result<Step<'a>, Error> {
        self.steps
            .get(number.wrapping_sub(1))
            .copied()
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "there is no step {number}: the run has {} so far",
                    self.steps.len()
                ))
            })
    }

    pub fn state(&self) -> State<'a> {
        let in_doubt = |step: &&Step| {
            let matters = matches!(step.request.call.nature, Nature::Effect | Nature::Lookup);
            matters && step.outcome.is_none() && !step.resolved
        };
        let doubts: Vec<Step> = self.steps.iter().filter(in_doubt).copied().collect();
        match (self.pending, self.stop) {
            _ if self.aborted => State::Aborted,
            _ if !doubts.is_empty() => State::InDoubt(doubts),
            (Some(request), _) => State::Held(request),
            (_, Some(&Stop::Finished { exit_code })) => State::Finished { exit_code },
            _ => State::Resumable,
        }
    }
}

impl std::fmt::Display for State<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Aborted => write!(out, "the run was aborted"),
            Self::InDoubt(steps) => {
                write!(
                    out,
                    "the run was cut off while a step was running, which may or may not have taken effect"
                )?;
                steps.iter().try_for_each(|step| {
                    write!(
                        out,
                        "; step {} is in doubt: {}",
                        step.number, step.request.call
                    )
                })
            }
            Self::Held(request) => write!(out, "the run is held at {}", request.call),
            Self::Finished { exit_code } => {
                write!(out, "the run finished with exit code {exit_code}")
            }
            Self::Resumable => write!(out, "the run can be resumed"),
        }
    }
}

impl Journal {
    /// Answers the gate that the run is held at, or replaces an approval that no step has used.
    /// Returns the request that was waiting.
    pub fn decide(&mut self, decision: Decision, by: Signature) -> Result<Request, Error> {
        let history = self.history();
        let withdraws = decision != Decision::Approve && history.has_unused_approval();
        let open = history.pending.or(history.approved.filter(|_| withdraws));
        let Some(request) = open.filter(|_| !history.aborted) else {
            return Err(Error::Invalid(format!(
                "no step is waiting for a decision: {}",
                history.state()
            )));
        };
        let request = request.clone();
        let (task, name) = (request.call.run.task.clone(), request.call.name.clone());
        self.commit([Entry::Decided {
            task,
            name,
            decision,
            by,
        }])?;
        Ok(request)
    }

    /// Settles the steps in doubt: all of them, or the one given.
    pub fn resolve(
        &mut self,
        only: Option<usize>,
        resolution: Resolution,
        by: &Signature,
    ) -> Result<(), Error> {
        let state = self.history().state();
        let State::InDoubt(mut steps) = state else {
            // A loop that retries a run cannot know whether the last attempt cut a step off.
            return match (only, resolution) {
                (None, Resolution::Rerun | Resolution::Done) => Ok(()),
                _ => Err(Error::Invalid(format!("no step is in doubt: {state}"))),
            };
        };
        steps.retain(|step| only.is_none_or(|number| number == step.number));
        if let (Some(number), []) = (only, &steps[..]) {
            return Err(Error::Invalid(format!("step {number} is not in doubt")));
        }
        let mut entries = Vec::new();
        for Step {
            number: step,
            request,
            ..
        } in steps
        {
            entries.push(Entry::Resolved {
                step,
                resolution,
                by: by.clone(),
            });
            if resolution != Resolution::Done {
                continue;
            }
            if request.call.nature == Nature::Lookup {
                let cause = format!(
                    "step {step} is a lookup, whose value cannot be assumed: rerun or abort"
                );
                return Err(Error::Invalid(cause));
            }
            let result = json!({"changed": true, "msg": format!("assumed done by {}", by.actor)});
            entries.push(Entry::Outcome(Outcome {
                step,
                status: Status::Changed,
                failure_kind: None,
                source: Source::Assumed,
                sealed: json!({"result": result}).to_string(),
            }));
        }
        Ok(self.commit(entries)?)
    }
}
