//! Conversation on a pull request: commands, and replies in our threads.

mod command;
mod requests;
mod response;

use std::sync::PoisonError;

use futures::FutureExt;
use playrunner_engine::{
    EvidenceStatus, Finding, Inquiry, PostStatus, Posting, Progress, Report, Target,
};
use playrunner_forge::{Forge, Pull};
use playrunner_text::{blocks, code_block};

pub(crate) use command::Command;
pub use command::Verb;
pub use requests::Task;
pub(crate) use requests::key_of;
use requests::{Judge, Request, Want};
use response::Response;

use crate::history::History;
use crate::marker::{self, OfAnswer, Standing};
use crate::pull::Pending;
use crate::{Access, Batch, post};

/// Each is another throw of the dice for whoever wants a blocker gone.
const MAX_DISPUTES_IN_A_THREAD: usize = 2;
const WORKING: &str = "Working on it. The answer will replace this comment.";
const FAILED: &str =
    "I could not do that. Whoever runs playrunner will find the cause in the job's output.";

/// One run's dealings with the people on a pull request.
#[derive(Default)]
pub(crate) struct Talk {
    /// Those that will cost money, and that this run has not yet responded to.
    waiting: Vec<Request>,
    /// Those that this run is to serve.
    taken: Vec<(Request, Response)>,
    /// What to say once the review has been posted.
    answers: Vec<(Response, Standing, String)>,
    /// For the operator.
    failures: Vec<String>,
    has_spoken: bool,
}

impl Talk {
    fn wanted(&self) -> impl Iterator<Item = &Request> {
        self.waiting.iter().chain(self.taken.iter().map(|it| &it.0))
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_asked_by_a_writer(&self) -> bool {
        self.wanted().any(|request| request.is_writers)
    }

    pub fn wants_a_review(&self) -> bool {
        (self.wanted()).any(|it| matches!(it.want, Want::Review { .. }))
    }

    pub fn forces_a_review(&self) -> bool {
        (self.wanted()).any(|it| it.want == Want::Review { forced: true })
    }

    /// Notes in `report` how the responses went.
    pub fn account(&self, report: &mut Report) {
        if !self.has_spoken && self.failures.is_empty() {
            return;
        }
        let posting = report.posting.get_or_insert(Posting {
            status: PostStatus::Unchanged,
            url: String::new(),
            error: String::new(),
        });
        if !self.failures.is_empty() {
            let earlier = Some(posting.error.clone()).filter(|it| !it.is_empty());
            let errors = Vec::from_iter(earlier.into_iter().chain(self.failures.clone()));
            (posting.status, posting.error) = (PostStatus::Failed, errors.join("; "));
        } else if posting.status == PostStatus::Unchanged {
            posting.status = PostStatus::Posted;
        }
    }
}

/// A command that needs a branch to be pushed. It has been acknowledged, and awaits its answer.
pub struct Errand {
    pub pull: Pull,
    pub task: Task,
    /// The URL of the comment that asked for it.
    pub asked_at: String,
    response: Response,
}

impl Errand {
    /// `words` are Markdown. Without any, the person is sent to the job's output.
    pub async fn answer(&self, access: &Access<'_>, words: Option<&str>) -> anyhow::Result<()> {
        let forge = access.forges.client(&self.pull.id.repo)?;
        let words = words.unwrap_or(FAILED);
        let written = (self.response).finish(&*forge, &self.pull, Standing::Answered, words);
        Ok(written.await?)
    }
}

/// A comment of ours that later runs will not take for a person's. `words` are Markdown.
pub fn note(words: &str) -> String {
    format!("{}\n\n{words}", marker::NOTE)
}

impl Batch<'_> {
    /// Finds what people are waiting for, and at once says whatever costs nothing.
    pub(crate) async fn listen(&self, forge: &dyn Forge, pending: &Pending) -> Talk {
        let mut talk = Talk::default();
        if !self.settings.post || pending.history.me.is_none() || !pending.pull.open {
            return talk;
        }
        let judge = Judge {
            forge,
            pull: &pending.pull,
            history: &pending.history,
            dismissed: &pending.dismissed,
            settings: self.settings,
            reviewer: self.reviewer,
        };
        let requests = judge.requests().await;
        for request in self.noting(&mut talk, requests).unwrap_or_default() {
            let Want::Words(standing, words) = &request.want else {
                talk.waiting.push(request);
                continue;
            };
            if *standing == Standing::Refused {
                let (id, url) = (&pending.pull.id, &request.comment.url);
                let note = self.masked(&format!("{id}: refused {url}: {words}"));
                self.observer.notify("", Progress::Note(note));
            }
            (self.respond(forge, &pending.pull, &mut talk, &request, *standing, words)).await;
        }
        for response in Response::abandoned(&pending.history) {
            let words = "I was interrupted before I could answer. Please ask again.";
            let written = response.finish(forge, &pending.pull, Standing::Answered, words);
            self.noting(&mut talk, written.await);
        }
        let tidied = Response::retire_doubles(forge, &pending.pull, &pending.history);
        self.noting(&mut talk, tidied.await);
        talk
    }

    /// Says that the waiting requests are being served, and keeps those that no other run has.
    pub(crate) async fn take_requests(&self, forge: &dyn Forge, pull: &Pull, talk: &mut Talk) {
        for request in std::mem::take(&mut talk.waiting) {
            // One that cannot be paid for now is left for the next run.
            if let Err(error) = self.check_not_stopped() {
                return talk.failures.push(self.describe(&error));
            }
            let response = self.respond(forge, pull, talk, &request, Standing::Working, WORKING);
            if let Some(response) = response.await {
                talk.taken.push((request, response));
            }
        }
    }

    async fn respond(
        &self,
        forge: &dyn Forge,
        pull: &Pull,
        talk: &mut Talk,
        request: &Request,
        standing: Standing,
        words: &str,
    ) -> Option<Response> {
        let marker = OfAnswer {
            request: &request.key,
            standing,
            run_id: &self.reviewer.store.run_id,
        };
        let words = addressed(request, words);
        let posted = Response::post(forge, pull, request, marker, &words).await;
        let response = self.noting(talk, posted).flatten();
        talk.has_spoken |= response.is_some();
        response
    }

    fn noting<T>(&self, talk: &mut Talk, result: playrunner_forge::Result<T>) -> Option<T> {
        let note = |error| {
            let cause = self.masked(&format!("a comment was not answered: {error}"));
            talk.failures.push(cause);
        };
        result.map_err(note).ok()
    }

    /// Serves the requests that were taken. A finding that is refuted is changed in `report`.
    pub(crate) async fn serve(
        &self,
        pending: &Pending,
        talk: &mut Talk,
        target: &Target,
        report: &mut Report,
    ) {
        let mut disputed = Vec::new();
        for (request, response) in std::mem::take(&mut talk.taken) {
            let (standing, words) = match &request.want {
                Want::Words(standing, words) => (*standing, words.clone()),
                Want::Review { .. } => (Standing::Answered, reviewed(report)),
                Want::Task(task) => {
                    let errand = Errand {
                        pull: pending.pull.clone(),
                        task: task.clone(),
                        asked_at: request.comment.url.clone(),
                        response,
                    };
                    (self.errands.lock().unwrap_or_else(PoisonError::into_inner)).push(errand);
                    continue;
                }
                Want::Answer(message) => {
                    let inquiry = inquiry(pending, &request, message, report, &disputed);
                    let _turn = self.reviews.acquire().await;
                    let reply = self.reviewer.reply(target, &inquiry).boxed().await;
                    report.charge(reply.calls);
                    let failure = reply
                        .failure
                        .map(|it| format!("a question was not answered: {it}"));
                    talk.failures.extend(failure.map(|it| self.masked(&it)));
                    match (reply.disputed, reply.answer) {
                        (Some(checked), _) => {
                            disputed
                                .extend(request.thread.iter().map(|it| it.conversation.clone()));
                            (Standing::Disputed, settle(checked, report))
                        }
                        (None, Some(answer)) => {
                            (Standing::Answered, marker::defused(&blocks(&answer)))
                        }
                        (None, None) => (Standing::Answered, FAILED.to_owned()),
                    }
                }
            };
            talk.answers
                .push((response, standing, addressed(&request, &words)));
        }
    }

    /// Gives every request that was taken its answer, or says that there will be none.
    pub(crate) async fn deliver_answers(&self, forge: &dyn Forge, pull: &Pull, talk: &mut Talk) {
        let unserved = std::mem::take(&mut talk.taken).into_iter();
        let unserved =
            unserved.map(|(request, it)| (it, Standing::Answered, addressed(&request, FAILED)));
        talk.answers.extend(unserved);
        for (response, standing, words) in std::mem::take(&mut talk.answers) {
            let written = response.finish(forge, pull, standing, &words).await;
            self.noting(talk, written);
        }
        if talk.has_spoken {
            let tidied = async {
                let history = History::unjudged(forge, pull).await?;
                Response::retire_doubles(forge, pull, &history).await
            };
            self.noting(talk, tidied.await);
        }
    }
}

/// Outside a thread, a response links to what it answers.
fn addressed(request: &Request, words: &str) -> String {
    match post::link("a comment", &request.comment.url).filter(|_| request.thread.is_none()) {
        Some(link) => format!("{words}\n\n<sub>In answer to {link}.</sub>"),
        None => words.to_owned(),
    }
}

fn reviewed(report: &Report) -> String {
    let (commit, headline) = (&report.summary.commit, post::headline(&report.summary));
    if report.cache_hit {
        format!(
            "`{commit}` has been reviewed already. {headline}. To have it read afresh, write `playrunner review again`."
        )
    } else if report.summary.gaps.iter().any(|gap| gap.cause().is_some()) {
        FAILED.to_owned()
    } else {
        format!("Reviewed `{commit}`. {headline}.")
    }
}

/// `disputed` has the thread of each dispute that this run has heard.
fn inquiry(
    pending: &Pending,
    request: &Request,
    message: &str,
    report: &Report,
    disputed: &[String],
) -> Inquiry {
    let history = &pending.history;
    let own = request
        .thread
        .iter()
        .flat_map(|it| history.findings_before(it));
    let own = Vec::from_iter(own.map(|(_, marker)| marker.fingerprint));
    let is_meant =
        |it: &&Finding| own.contains(&&*it.fingerprint) || message.contains(&it.fingerprint);
    // Outside a thread they are all counted together.
    let conversation = request.thread.as_ref().map(|it| &it.conversation);
    let together = history.in_order().into_iter();
    let together = together.filter(|(_, it)| it.map(|it| &it.conversation) == conversation);
    let together = Vec::from_iter(together.map(|(comment, _)| comment));
    let disputes = (together.iter().filter_map(|it| OfAnswer::read(&it.body)))
        .filter(|it| it.standing == Standing::Disputed)
        .count()
        + disputed
            .iter()
            .filter(|it| Some(*it) == conversation)
            .count();
    let before = together.iter().take_while(|it| it.id != request.comment.id);
    Inquiry {
        message: message.to_owned(),
        before: (before.filter(|it| !marker::is_summary(&it.body)))
            .map(|it| format!("{}: {}", it.author.login, it.body))
            .collect(),
        findings: report
            .summary
            .standing()
            .filter(is_meant)
            .cloned()
            .collect(),
        // With its last blocker gone, a change that no model has read would seem to have passed.
        may_dispute: report.skipped.is_none()
            && conversation.is_some()
            && disputes < MAX_DISPUTES_IN_A_THREAD,
    }
}

/// Only a refutation changes the review, so that nobody can talk a blocker down to a lesser thing.
fn settle(checked: Finding, report: &mut Report) -> String {
    let id = &checked.fingerprint;
    let outcome = match checked.evidence_status {
        Some(EvidenceStatus::Refuted) => format!("**Withdrawn.** The verifier has refuted `{id}`."),
        Some(EvidenceStatus::Verified) => {
            format!("**It stands.** The verifier has confirmed `{id}` again.")
        }
        _ => format!(
            "**It stands.** The verifier found no code that disproves `{id}`. A maintainer can dismiss it."
        ),
    };
    let rationale = checked.verification_rationale.as_deref().map(blocks);
    let is_settled = checked.evidence_status != Some(EvidenceStatus::Inconclusive);
    let quote = checked.verification_evidence.as_deref().map(code_block);
    let grounds = rationale.into_iter().chain(quote).filter(|_| is_settled);
    let words = Vec::from_iter(std::iter::once(outcome).chain(grounds)).join("\n\n");
    let findings = &mut report.summary.findings;
    if checked.is_refuted()
        && let Some(finding) = findings.iter_mut().find(|it| it.fingerprint == *id)
    {
        *finding = checked;
        report.summary.conclude();
    }
    marker::defused(&words)
}
