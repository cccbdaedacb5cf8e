//! Posts a job's statuses and events as ansible-runner's HTTP plugin does. ansible-operator
//! learns of a job in no other way.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use playrunner_job::{Options, python_text};
use playrunner_net::{Network, describe};
use playrunner_process::Environment;
use playrunner_protocol::{Artifacts, Numbered, Status};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url, redirect};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::record::Destination;

const ANSWER_TIME: Duration = Duration::from_secs(60);
/// A job that was told to stop does not wait long for a receiver that hangs.
const ANSWER_TIME_WHEN_STOPPING: Duration = Duration::from_secs(2);
const URL_VARIABLE: &str = "RUNNER_HTTP_URL";
const PATH_VARIABLE: &str = "RUNNER_HTTP_PATH";
/// The variables that turn on other plugins of ansible-runner.
const OTHER_PLUGINS: [&str; 2] = ["RUNNER_BEATS_HOST", "RUNNER_NATS_SUBJECT_ID"];

pub struct Receiver {
    client: reqwest::Client,
    url: Url,
    /// For messages. A URL's user and query may be secret.
    name: String,
    stopping: CancellationToken,
    has_failed: AtomicBool,
    /// Of its own, because a review reports its events from inside another.
    runtime: Runtime,
}

impl Receiver {
    /// The receiver that the job or the runner's environment names, if either does.
    pub fn of(
        options: &Options,
        environment: &Environment,
        stopping: CancellationToken,
    ) -> Result<Option<Self>> {
        if let Some(name) = OTHER_PLUGINS
            .iter()
            .find(|it| environment.get(it).is_some())
        {
            bail!("{name} is for a plugin of ansible-runner that playrunner does not have");
        }
        let address = environment.get(URL_VARIABLE);
        let Some(address) = address.or(options.runner_http_url.as_deref()) else {
            return Ok(None);
        };
        let (builder, url, name) = if address.contains("://") {
            let url = Url::parse(address).ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.context("runner_http_url is neither an HTTP URL nor a socket's path")?;
            let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
            (Network::of(environment).builder(&url)?, url, name)
        } else {
            let path = environment.get(PATH_VARIABLE);
            let path = path.or(options.runner_http_path.as_deref()).unwrap_or("/");
            let url = Url::parse(&format!(
                "http://localhost/{}",
                path.trim_start_matches('/')
            ))?;
            let builder = Network::default().builder(&url)?.unix_socket(address);
            (builder, url, address.to_owned())
        };
        let client = builder
            .default_headers(headers(options)?)
            // A redirect would turn the post into a GET.
            .redirect(redirect::Policy::none())
            // The receiver might close an idle connection just as an event is sent on it.
            .pool_max_idle_per_host(0)
            .timeout(ANSWER_TIME)
            .build()?;
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        Ok(Some(Self {
            client,
            url,
            name,
            stopping,
            has_failed: AtomicBool::new(false),
            runtime: runtime.worker_threads(1).enable_all().build()?,
        }))
    }

    /// Some receivers take only events, and refuse a status as malformed.
    pub fn status(&self, message: &impl Serialize) -> io::Result<()> {
        let malformed = [StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY];
        self.post(message, &malformed)
    }

    pub fn event(&self, event: &impl Serialize) -> io::Result<()> {
        self.post(event, &[])
    }

    /// Posts the last status, unless the receiver is what ended the job.
    pub fn finish(&self, status: &Status, ident: &str) -> io::Result<()> {
        if self.has_failed.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.status(&json!({"status": status.name(), "runner_ident": ident}))
    }

    fn post(&self, body: &impl Serialize, harmless: &[StatusCode]) -> io::Result<()> {
        let request = self.client.post(self.url.clone());
        let request = request.body(serde_json::to_vec(body)?);
        let (stopping, (sender, answers)) = (self.stopping.clone(), mpsc::channel());
        self.runtime.spawn(async move {
            let impatience = async {
                stopping.cancelled().await;
                tokio::time::sleep(ANSWER_TIME_WHEN_STOPPING).await;
            };
            tokio::select! {
                answer = request.send() => drop(sender.send(answer.map(|it| it.status()))),
                () = impatience => {}
            }
        });
        let cause = match answers.recv() {
            Ok(Ok(code)) if code.is_success() || harmless.contains(&code) => return Ok(()),
            Ok(Ok(code)) => format!("it answered {code}"),
            Ok(Err(error)) => describe(&error.without_url()),
            Err(_) => "it did not answer".to_owned(),
        };
        self.has_failed.store(true, Ordering::Relaxed);
        Err(io::Error::other(format!(
            "cannot post to the event receiver {}: {cause}",
            self.name
        )))
    }
}

fn headers(options: &Options) -> Result<HeaderMap> {
    let json = HeaderValue::from_static("application/json");
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, json)]);
    for (name, value) in &options.runner_http_headers {
        let unusable = || format!("runner_http_headers has {name:?}, which HTTP cannot carry");
        if !value.is_null() {
            let value = HeaderValue::from_str(&python_text(value)).with_context(unusable)?;
            headers.insert(HeaderName::try_from(name).with_context(unusable)?, value);
        }
    }
    Ok(headers)
}

/// A destination, and then the receiver if there is one.
pub struct AlsoPosting<'a> {
    pub destination: &'a mut dyn Destination,
    pub receiver: Option<&'a Receiver>,
}

impl Destination for AlsoPosting<'_> {
    fn status(&mut self, message: &Value) -> io::Result<()> {
        self.destination.status(message)?;
        self.receiver.map_or(Ok(()), |it| it.status(message))
    }

    fn event(&mut self, event: &Numbered, artifacts: &Artifacts) -> io::Result<()> {
        self.destination.event(event, artifacts)?;
        self.receiver.map_or(Ok(()), |it| it.event(event))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.destination.flush()
    }
}
