//! What every target of a run shares: the route, its limits, and what has been learnt of it.

mod probe;
mod send;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::budget::Ledger;
use crate::http::Connection;
use crate::intake::Servers;
use crate::pace::Pace;
use crate::{AnswerMode, Call, Config, Error, Prices, Profile, Route, Setup, lock};

#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    config: Config,
    slots: Semaphore,
    ledger: Ledger,
    pace: Pace,
    connection: Connection,
    stopped: OnceLock<Error>,
    out_of_time: CancellationToken,
    /// Each model's profile, amended by what its server has refused.
    profiles: Mutex<HashMap<String, Profile>>,
    servers: Servers,
    notices: Mutex<BTreeSet<String>>,
    /// Every attempt of the run that may be billed.
    paid: Mutex<Vec<Call>>,
    /// Why the latest lost reply was lost.
    last_loss: Mutex<Option<String>>,
}

impl Client {
    /// Does no I/O: connections and cloud credentials wait for the first request.
    pub fn new(config: Config) -> Self {
        Self(Arc::new(Shared {
            slots: Semaphore::new(config.limits.concurrency.max(1)),
            ledger: Ledger::new(config.limits.max_cost_usd),
            pace: Pace::default(),
            connection: Connection::default(),
            stopped: OnceLock::new(),
            out_of_time: CancellationToken::new(),
            profiles: Mutex::default(),
            servers: Servers::default(),
            notices: Mutex::default(),
            paid: Mutex::default(),
            last_loss: Mutex::default(),
            config,
        }))
    }

    pub fn setup(&self) -> &Setup {
        &self.0.config.setup
    }

    pub fn prices(&self) -> &Prices {
        &self.0.config.prices
    }

    /// Every attempt of the run that may be billed, those of reviews that were abandoned too.
    pub fn paid_calls(&self) -> Vec<Call> {
        lock(&self.0.paid).clone()
    }

    pub fn budget_usd(&self) -> Option<f64> {
        self.0.config.limits.max_cost_usd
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

    /// Asks in this way from now on, since it gave an answer where the usual way did not.
    pub(crate) fn keep_asking_by(&self, model: &str, mode: AnswerMode) {
        let was_schema =
            self.with_profile(model, |profile| profile.answer) == Some(AnswerMode::Schema);
        let way = match mode {
            AnswerMode::Schema if !was_schema => "by JSON schema",
            AnswerMode::Forced | AnswerMode::Auto if was_schema => "by a function call",
            // A call that had to be forced once says nothing of the server.
            _ => return,
        };
        self.with_profile(model, |profile| profile.answer = Some(mode));
        self.notice(format!(
            "{model} gave no usable answer when asked in the usual way, so it answers {way}"
        ));
    }

    fn notice(&self, notice: String) {
        lock(&self.0.notices).insert(notice);
    }

    fn with_profile<T>(&self, model: &str, act: impl FnOnce(&mut Profile) -> T) -> T {
        let mut profiles = lock(&self.0.profiles);
        act(profiles
            .entry(model.to_owned())
            .or_insert_with(|| self.setup().profile(model)))
    }
}
