//! What every target of a run shares: the route, its limits, and what has been learnt of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::budget::Ledger;
use crate::exchange::{Demand, Reply, Request, Response, Stop};
use crate::http::Connection;
use crate::intake::Servers;
use crate::plan::Plan;
use crate::wire::Format;
use crate::{
    AnswerMode, Budget, Call, Config, Conversation, Error, Feature, Function, Profile, Route,
    Service, Setup, Usage, lock,
};

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    config: Config,
    slots: Semaphore,
    ledger: Ledger,
    connection: Connection,
    stopped: OnceLock<Error>,
    out_of_time: CancellationToken,
    /// Each model's profile, amended by what its server has refused.
    profiles: Mutex<HashMap<String, Profile>>,
    servers: Servers,
    notices: Mutex<BTreeSet<String>>,
}

/// A reply that was paid for.
pub(crate) struct Sent {
    pub reply: Reply,
    pub call: Call,
    /// The way of asking spoilt the reply, and the next request will ask differently.
    pub ask_again: bool,
}

impl Client {
    /// Does no I/O: connections and cloud credentials wait for the first request.
    pub fn new(config: Config) -> Self {
        Self(Arc::new(Shared {
            slots: Semaphore::new(config.limits.concurrency.max(1)),
            ledger: Ledger::new(config.limits.max_cost_usd),
            connection: Connection::default(),
            stopped: OnceLock::new(),
            out_of_time: CancellationToken::new(),
            profiles: Mutex::default(),
            servers: Servers::default(),
            notices: Mutex::default(),
            config,
        }))
    }

    pub fn setup(&self) -> &Setup {
        &self.0.config.setup
    }

    /// Where code is sent, for people to read.
    pub fn destination(&self) -> String {
        self.0.config.route.destination()
    }

    /// The configured credentials, for the caller to mask.
    pub fn secrets(&self) -> Vec<String> {
        self.0.config.route.secrets()
    }

    /// Why no further call will be made: a spent quota or budget, a refused credential, or a
    /// model that does not exist.
    pub fn stopped(&self) -> Option<Error> {
        self.0.stopped.get().cloned()
    }

    /// Fails every call, those under way too, so that reviews end with what they have.
    pub fn run_out_of_time(&self) {
        self.0.stopped.get_or_init(|| Error::OutOfTime);
        self.0.out_of_time.cancel();
    }

    /// Fails if text from a stranger could steer this route into acting on the host.
    pub fn allow_untrusted(&self) -> Result<(), Error> {
        match &self.0.config.route {
            Route::Agent(agent) if !agent.kind.is_confined() => Err(Error::Untrusted {
                agent: self.destination(),
            }),
            _ => Ok(()),
        }
    }

    /// Makes one small request, to show that the route and its credential work. Gives the name of
    /// the model that answered.
    pub async fn probe(&self) -> Result<String, Error> {
        let parameters = serde_json::json!({"type": "object", "properties": {}});
        let description = "Confirms that the request arrived.".to_owned();
        let conversation = Conversation {
            stage: "review",
            model: &self.setup().models.lens,
            system: "This is a connection test.",
            prefix: "Nothing is to be reviewed.",
            instruction: "Call `confirm`.",
            functions: &[Function {
                name: "confirm".to_owned(),
                description,
                parameters,
            }],
            answer: "confirm",
            budget: Budget::NONE,
        };
        let request = Request {
            conversation: &conversation,
            opening: conversation.instruction,
            history: &[],
            demand: Demand::Answer,
        };
        Ok(self.send(&request).await?.call.model)
    }

    /// How requests were adapted to what servers refused.
    pub fn notices(&self) -> Vec<String> {
        lock(&self.0.notices).iter().cloned().collect()
    }

    pub(crate) fn servers(&self) -> &Servers {
        &self.0.servers
    }

    /// The context size that the server says it gives `model`, if it can say.
    pub(crate) async fn stated_window(&self, model: &str) -> Option<u64> {
        match &self.0.config.route {
            Route::Http(service) => self.0.connection.ollama_window(service, model).await,
            Route::Agent(_) => None,
        }
    }

    pub(crate) async fn send(&self, request: &Request<'_>) -> Result<Sent, Error> {
        // The slot is held until a stop is noted, so that no waiting call slips past it.
        let _slot = self
            .0
            .slots
            .acquire()
            .await
            .expect("the semaphore is never closed");
        let sending = self.send_within_budget(request);
        let sent = self.0.out_of_time.run_until_cancelled(sending).await;
        sent.unwrap_or(Err(Error::OutOfTime)).inspect_err(|error| {
            if error.stops_run() {
                self.0.stopped.get_or_init(|| error.clone());
            }
        })
    }

    async fn send_within_budget(&self, request: &Request<'_>) -> Result<Sent, Error> {
        let Config {
            route,
            prices,
            limits,
            setup,
        } = &self.0.config;
        let asked = request.conversation.model;
        let asked_price = |usage: &Usage| prices.of(asked).map_or(0.0, |price| price.cost(usage));
        let input = Usage {
            input_tokens: request.text_length() as u64 / 4,
            ..Usage::default()
        };
        let mut reservation = self.0.ledger.reserve(asked_price(&input)).await?;
        if let Some(error) = self.stopped() {
            return Err(error);
        }
        let started = Instant::now();
        let (response, ask_again) = match route {
            Route::Http(service) => self.post(service, request).await?,
            Route::Agent(agent) => (
                agent.ask(request, &setup.tuning, limits.timeout).await?,
                false,
            ),
        };
        let Response {
            reply,
            model,
            usage,
            billed_usd,
        } = response;
        let model = model
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| asked.to_owned());
        // Some servers send the fields without counting, and no request is empty.
        let usage = usage.filter(|usage| usage.input_tokens > 0);
        let priced = prices.of_call(asked, &model).zip(usage);
        let cost_usd = billed_usd.or(priced.map(|(price, usage)| price.cost(&usage)));
        // A cost that cannot be reported must still count against the budget.
        reservation.cost = cost_usd.unwrap_or_else(|| asked_price(&usage.unwrap_or(input)));
        let call = Call {
            stage: request.conversation.stage.to_owned(),
            model,
            usage: usage.unwrap_or_default(),
            cost_usd,
            reused: false,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
        };
        Ok(Sent {
            reply,
            call,
            ask_again,
        })
    }

    /// Posts `request`, leaving out whatever the server turns out to refuse.
    async fn post(
        &self,
        service: &Service,
        request: &Request<'_>,
    ) -> Result<(Response, bool), Error> {
        let Shared {
            config,
            connection,
            stopped,
            ..
        } = &*self.0;
        let (model, format) = (request.conversation.model, service.api.format());
        let plan = || {
            self.with_profile(model, |profile| {
                Plan::new(format, profile, &config.setup.tuning, request.demand)
            })
        };
        loop {
            let tried = plan();
            match connection
                .post(service, request, &tried, &config.limits, stopped)
                .await
            {
                Ok(response) => {
                    if format != Format::Chat || !tried.was_ignored(&response) {
                        return Ok((response, false));
                    }
                    self.with_profile(model, |profile| profile.answer = Some(AnswerMode::Schema));
                    let changed = plan() != tried;
                    if changed {
                        let notice = "ignored a forced call, so it answers by JSON schema";
                        lock(&self.0.notices).insert(format!("{model} {notice}"));
                    }
                    let ask_again = changed && response.reply.stop == Stop::Truncated;
                    return Ok((response, ask_again));
                }
                Err(error) => {
                    if let Error::Rejected { detail, .. } = &error
                        && let Some(feature) = tried.blamed(detail)
                    {
                        self.note_refusal(model, feature);
                        if plan() != tried {
                            continue;
                        }
                    }
                    return Err(error);
                }
            }
        }
    }

    fn note_refusal(&self, model: &str, feature: Feature) {
        self.with_profile(model, |profile| {
            profile.refuses.get_or_insert_default().insert(feature)
        });
        lock(&self.0.notices).insert(feature.notice(model));
    }

    fn with_profile<T>(&self, model: &str, act: impl FnOnce(&mut Profile) -> T) -> T {
        let mut profiles = lock(&self.0.profiles);
        act(profiles
            .entry(model.to_owned())
            .or_insert_with(|| self.setup().profile(model)))
    }
}
