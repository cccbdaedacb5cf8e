//! From a request to a reply that was paid for: the budget, the pace, retries, and leaving out
//! whatever the server turns out to refuse.

use std::sync::Mutex;
use std::time::Instant;

use playrunner_net::backoff;

use super::Client;
use crate::budget::Spent;
use crate::exchange::{Reply, Request, Response, Stop};
use crate::http::{Failure, Retry};
use crate::plan::Plan;
use crate::wire::Format;
use crate::{AnswerMode, Call, Error, Feature, Route, Service, Usage, lock};

/// Held back from the budget for each call in flight, beside its input.
const EXPECTED_OUTPUT_TOKENS: u64 = 4096;
/// After this many unreadable samples, the conversation asks in another way.
const MAX_RESAMPLES: u32 = 2;

pub(crate) struct Sent {
    pub reply: Reply,
    pub call: Call,
    /// The way of asking spoilt the reply, and the next request will ask differently.
    pub ask_again: bool,
}

/// What an attempt may cost. It is booked when dropped, so an interrupt cannot lose it.
struct Bill<'a> {
    call: Option<Call>,
    run: &'a Mutex<Vec<Call>>,
    /// The session books a call that was answered itself.
    session: &'a Mutex<Vec<Call>>,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        lock(self.session).extend(self.call.clone().filter(|call| call.lost));
        lock(self.run).extend(self.call.take());
    }
}

impl Client {
    /// Each attempt that was lost, but may be billed, is added to `calls`.
    pub(crate) async fn send(
        &self,
        request: &Request<'_>,
        calls: &Mutex<Vec<Call>>,
    ) -> Result<Sent, Error> {
        // The slot is held until a stop is noted, so that no waiting call slips past it.
        let _slot = self
            .0
            .slots
            .acquire()
            .await
            .expect("the semaphore is never closed");
        let sending = self.send_until_answered(request, calls);
        let sent = self.0.out_of_time.run_until_cancelled(sending).await;
        sent.unwrap_or(Err(Error::OutOfTime)).inspect_err(|error| {
            if error.stops_run() {
                self.0.stopped.get_or_init(|| error.clone());
            }
        })
    }

    async fn send_until_answered(
        &self,
        request: &Request<'_>,
        calls: &Mutex<Vec<Call>>,
    ) -> Result<Sent, Error> {
        let (limits, model) = (&self.0.config.limits, request.conversation.model);
        let mut failures = 0;
        loop {
            let tried = self.plan(request);
            let failure = match self.attempt(request, tried.as_ref(), calls).await {
                Ok(sent) => return Ok(self.learn_from(request, tried, sent)),
                Err(failure) => failure,
            };
            if let Some((service, plan)) = &tried
                && let Some(feature) = plan.blamed(service, &failure)
            {
                self.with_profile(model, |profile| {
                    profile.refuses.get_or_insert_default().insert(feature)
                });
                // A wrong model or key looks like a refusal to stream, until a plain request works.
                if feature != Feature::Streaming {
                    self.notice(feature.notice(model));
                }
                if self.plan(request).is_some_and(|(_, next)| next != *plan) {
                    continue;
                }
            }
            let Failure {
                error,
                retry,
                written,
                ..
            } = failure;
            // Waiting for a turn costs nothing, so it spends no retry.
            failures += u32::from(written.is_some() || !matches!(retry, Retry::Together(_)));
            tracing::debug!(target: "playrunner_llm", "{}, attempt failed: {error}", request.conversation.stage);
            // The other calls wait too, whether or not this one tries again.
            let may_wait = matches!(retry, Retry::Together(asked) if self.0.pace.refused(asked, limits.patience));
            match retry {
                Retry::Resample if failures > limits.retries.min(MAX_RESAMPLES) => {
                    // An empty reply, whose cost is in `calls` already.
                    let call = self.call(request, Usage::default(), Some(0.0), Instant::now());
                    return Ok(Sent {
                        reply: Reply::default(),
                        call,
                        ask_again: false,
                    });
                }
                Retry::Resample => {}
                Retry::Never => return Err(error),
                _ if limits.retries == 0 || failures > limits.retries => return Err(error),
                Retry::Once if failures > 1 => return Err(error),
                Retry::Once | Retry::Alone => tokio::time::sleep(backoff(failures)).await,
                Retry::Together(_) if may_wait => {}
                Retry::Together(asked) => {
                    let Error::Unavailable { service, detail } = error else {
                        return Err(error);
                    };
                    let asked = asked
                        .map(|wait| format!("it asks for a wait of {} s, and ", wait.as_secs()));
                    let detail = format!(
                        "{detail} ({}`review_model_patience` is {} s)",
                        asked.unwrap_or_default(),
                        limits.patience.as_secs()
                    );
                    return Err(Error::Busy { service, detail });
                }
            }
        }
    }

    /// Absent for an agent, which makes its own requests.
    fn plan(&self, request: &Request) -> Option<(&Service, Plan)> {
        let Route::Http(service) = &self.0.config.route else {
            return None;
        };
        let plan = self.with_profile(request.conversation.model, |profile| {
            Plan::new(service, profile, &self.setup().tuning, request)
        });
        Some((service, plan))
    }

    /// One request, which counts against the budget if the model may have read it.
    async fn attempt(
        &self,
        request: &Request<'_>,
        plan: Option<&(&Service, Plan)>,
        calls: &Mutex<Vec<Call>>,
    ) -> Result<Sent, Failure> {
        let (config, asked) = (&self.0.config, request.conversation.model);
        let price = |usage: &Usage| config.prices.of(asked).map(|price| price.cost(usage));
        let guess = |output_tokens| Usage {
            input_tokens: request.text_length() as u64 / 4,
            output_tokens,
            ..Usage::default()
        };
        let expected = price(&guess(EXPECTED_OUTPUT_TOKENS)).unwrap_or(0.0);
        let reserved = self.0.ledger.reserve(expected).await;
        let mut reservation = reserved.map_err(|spent| self.budget_spent(spent))?;
        self.0.pace.wait().await;
        if let Some(error) = self.stopped() {
            return Err(error.into());
        }
        let (started, timeout) = (Instant::now(), config.limits.timeout);
        let lost = |usage| Call {
            lost: true,
            ..self.call(request, usage, price(&usage), started)
        };
        let mut bill = Bill {
            call: Some(lost(guess(0))),
            run: &self.0.paid,
            session: calls,
        };
        let response = match (plan, &config.route) {
            (Some((service, plan)), _) => {
                self.0
                    .connection
                    .attempt(service, request, plan, timeout)
                    .await
            }
            (None, Route::Agent(agent)) => agent
                .ask(request, &config.setup.tuning, timeout)
                .await
                .map_err(Failure::from),
            (None, Route::Http(_)) => unreachable!("an HTTP route always has a plan"),
        };
        let Response {
            reply,
            model,
            usage,
            billed_usd,
        } = response.inspect_err(|failure| {
            bill.call = failure.written.map(guess).map(lost);
            if let Some(call) = &bill.call {
                reservation.cost = call.cost_usd.unwrap_or(0.0);
                *lock(&self.0.last_loss) = Some(failure.error.to_string());
            }
        })?;
        self.0.pace.answered();
        let model = model
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| asked.to_owned());
        // Some servers send the fields without counting, and no request is empty.
        let usage = usage.filter(|usage| usage.input_tokens > 0);
        let priced = config.prices.of_call(asked, &model).zip(usage);
        let cost_usd = billed_usd.or(priced.map(|(price, usage)| price.cost(&usage)));
        // A cost that cannot be reported must still count against the budget.
        let guessed =
            || price(&usage.unwrap_or_else(|| guess(reply.raw.to_string().len() as u64 / 4)));
        reservation.cost = cost_usd.or_else(guessed).unwrap_or(0.0);
        let call = Call {
            model,
            ..self.call(request, usage.unwrap_or_default(), cost_usd, started)
        };
        bill.call = Some(call.clone());
        Ok(Sent {
            reply,
            call,
            ask_again: false,
        })
    }

    fn budget_spent(
        &self,
        Spent {
            limit_usd,
            spent_usd,
        }: Spent,
    ) -> Error {
        let lost = lock(&self.0.paid).iter().filter(|call| call.lost).count();
        let mut account =
            format!("By our count, which may hold estimates, the run has used ${spent_usd:.4}. ");
        if let Some(cause) = &*lock(&self.0.last_loss) {
            account += &format!(
                "That includes {lost} lost call(s), and the last was lost because {cause}. Mend that first. "
            );
        }
        Error::BudgetSpent { limit_usd, account }
    }

    fn call(
        &self,
        request: &Request,
        usage: Usage,
        cost_usd: Option<f64>,
        started: Instant,
    ) -> Call {
        Call {
            stage: request.conversation.stage.to_owned(),
            model: request.conversation.model.to_owned(),
            usage,
            cost_usd,
            reused: false,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            lost: false,
        }
    }

    fn learn_from(
        &self,
        request: &Request,
        tried: Option<(&Service, Plan)>,
        mut sent: Sent,
    ) -> Sent {
        let (Some((_, tried)), model) = (tried, request.conversation.model) else {
            return sent;
        };
        sent.reply.asked_by = tried.answer;
        if !tried.streams && self.setup().profile(model).accepts(Feature::Streaming) {
            self.notice(Feature::Streaming.notice(model));
        }
        if tried.goes_without_reasoning() {
            self.notice(format!(
                "{model} worked without reasoning, and so may have missed more"
            ));
        }
        if tried.format == Format::Chat && tried.was_ignored(&sent.reply) {
            self.with_profile(model, |profile| profile.answer = Some(AnswerMode::Schema));
            if self.plan(request).is_some_and(|(_, next)| next != tried) {
                self.notice(format!(
                    "{model} ignored a forced call, so it answers by JSON schema"
                ));
                sent.ask_again = sent.reply.stop == Stop::Truncated;
            }
        }
        sent
    }
}
