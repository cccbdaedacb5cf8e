//! Our one response to a request. It is posted before any money is spent, and rewritten after.
//! So two runs that meet the same request agree on who serves it: the one that posted first.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use playrunner_forge::{Comment, Error, Forge, Pull, Result, Thread};

use super::requests::Request;
use crate::history::History;
use crate::marker::{OfAnswer, Standing};
use crate::post::retired;

/// A run that has said nothing more by then is taken to have been killed.
const PATIENCE: SignedDuration = SignedDuration::from_hours(2);

pub struct Response {
    comment: Comment,
    thread: Option<Thread>,
}

impl Response {
    /// Responds, unless another run has. Only the run that gets one back may serve the request.
    pub async fn post(
        forge: &dyn Forge,
        pull: &Pull,
        request: &Request,
        marker: OfAnswer<'_>,
        text: &str,
    ) -> Result<Option<Self>> {
        if !Self::all_to(forge, pull, request).await?.is_empty() {
            return Ok(None);
        }
        let body = marker.above(text);
        match request.thread.as_ref().filter(|thread| thread.line > 0) {
            Some(thread) => forge.reply(pull, thread, &body).await?,
            None => drop(forge.comment(&pull.id, &body).await?),
        }
        let all = Self::all_to(forge, pull, request).await?;
        let is_own = |(_, it): &(usize, Self)| {
            OfAnswer::read(&it.comment.body).is_some_and(|it| it.run_id == marker.run_id)
        };
        match all.into_iter().enumerate().find(is_own) {
            Some((0, own)) => Ok(Some(own)),
            Some((_, late)) => late.retire(forge, pull).await.map(|()| None),
            None => Ok(None),
        }
    }

    /// Leaves each request its earliest response. Gitea can show two that were posted at the same
    /// moment out of order, so that each run takes itself for the first.
    pub async fn retire_doubles(forge: &dyn Forge, pull: &Pull, history: &History) -> Result<()> {
        let mut seen = BTreeSet::new();
        let doubles = history.answers().filter(|it| !seen.insert(it.2.request));
        for late in Vec::from_iter(doubles.map(Self::new)) {
            late.retire(forge, pull).await?;
        }
        Ok(())
    }

    async fn retire(&self, forge: &dyn Forge, pull: &Pull) -> Result<()> {
        if self.thread.is_none() {
            return unless_deleted(forge.delete_comment(&pull.id, &self.comment).await);
        }
        let body = retired("The answer is in an earlier comment.");
        self.write(forge, pull, &body).await
    }

    /// The earliest first.
    async fn all_to(forge: &dyn Forge, pull: &Pull, request: &Request) -> Result<Vec<Self>> {
        let history = History::unjudged(forge, pull).await?;
        let answers = history.answers().filter(|it| it.2.request == request.key);
        Ok(answers.map(Self::new).collect())
    }

    /// Those whose runs never finished them.
    pub fn abandoned(history: &History) -> Vec<Self> {
        let is_old = |it: &Comment| {
            (it.created).is_some_and(|at| Timestamp::now().duration_since(at) > PATIENCE)
        };
        (history.answers())
            .filter(|(comment, _, it)| it.standing == Standing::Working && is_old(comment))
            .map(Self::new)
            .collect()
    }

    fn new((comment, thread, _): (&Comment, Option<&Thread>, OfAnswer)) -> Self {
        Self {
            comment: comment.clone(),
            thread: thread.cloned(),
        }
    }

    pub async fn finish(
        &self,
        forge: &dyn Forge,
        pull: &Pull,
        standing: Standing,
        text: &str,
    ) -> Result<()> {
        let marker = OfAnswer::read(&self.comment.body).expect("a response is found by its marker");
        let body = OfAnswer { standing, ..marker }.above(text);
        self.write(forge, pull, &body).await
    }

    async fn write(&self, forge: &dyn Forge, pull: &Pull, body: &str) -> Result<()> {
        match &self.thread {
            Some(thread) => {
                let as_it_is = thread.resolved_by.is_some();
                forge.edit_thread(&pull.id, thread, body, as_it_is).await
            }
            None => unless_deleted(forge.edit_comment(&pull.id, &self.comment, body).await),
        }
    }
}

/// Another run deletes a response that it finds to be a double, so one that is gone is no failure.
fn unless_deleted(result: Result<()>) -> Result<()> {
    match result {
        Err(Error::Status { status: 404, .. }) => Ok(()),
        other => other,
    }
}
