//! What the action plugin `playrunner.core.review` calls. Both sides speak lines of JSON.

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use playrunner_protocol::{Event, Kind, Sink, marker, new_uuid};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::ARTIFACTS;
use crate::launch::{CI_RESULT, ReviewJob};
use playrunner_process::Environment;
use playrunner_process::cancel_on_signal;
use playrunner_run::settings::is_ours;

/// The version of this exchange. The collection and the binary may be installed apart.
const PROTOCOL: u32 = 1;

#[derive(clap::Args)]
pub struct ModuleArgs {
    #[arg(long)]
    protocol: u32,
}

#[derive(Deserialize)]
struct Request {
    variables: Map<String, Value>,
    arguments: Map<String, Value>,
    check: bool,
}

/// The plugin names the variables that it has, and we answer with those that are ours, so that it
/// templates no others. It then sends their values, and we send `say` lines and a `result`.
pub fn module(args: ModuleArgs, environment: &Environment) -> anyhow::Result<ExitCode> {
    ensure!(
        args.protocol == PROTOCOL,
        "the playrunner.core collection and playrunner {} do not match. Install the same version of both",
        env!("CARGO_PKG_VERSION")
    );
    let names: Vec<String> = receive()?;
    let (ours, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| is_ours(name));
    send(&json!({"wanted": ours}))?;
    let request: Request = receive()?;
    // Only their names matter: one may be a misspelling of ours.
    let others = others.into_iter().map(|name| (name, true.into()));
    // The relay reads each event's data, whatever the runner keeps of Ansible's.
    let mut for_review = environment.clone();
    for_review.remove("RUNNER_OMIT_EVENTS");
    for_review.remove("RUNNER_ONLY_FAILED_EVENTS");
    let job = ReviewJob::of_module(
        others.chain(request.variables).collect(),
        request.arguments.into_iter().collect(),
        request.check,
        std::env::current_dir()?,
        for_review,
    );
    let artifacts = environment.get(ARTIFACTS).map(Path::new);
    let mut relay = Relay::default();
    let code = playrunner_process::block_on(async {
        let cancel = cancel_on_signal()?;
        // Ansible kills its workers outright, which closes our input.
        let orphaned = cancel.clone();
        std::thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            orphaned.cancel();
        });
        Ok(job.run(artifacts, &mut relay, cancel).await?)
    })?;
    let mut result = relay.result;
    let data = relay.artifact_data;
    if let Some(artifacts) = artifacts.filter(|_| code != 0) {
        send(&json!({"say": announcement(&data, artifacts)?}))?;
    }
    result["failed"] = (code != 0).into();
    result["ansible_stats"] = json!({"data": data, "per_host": false, "aggregate": false});
    send(&json!({"result": result}))?;
    Ok(ExitCode::SUCCESS)
}

/// Ansible drops the stats of a task that failed, but AWX takes artifacts from any event.
fn announcement(artifact_data: &Value, artifacts: &Path) -> io::Result<String> {
    let data = json!({"artifact_data": artifact_data});
    let mut encoded = Vec::new();
    marker::Encoder::new(&mut encoded, artifacts)?.emit(Event::new(
        Kind::Verbose,
        new_uuid(),
        None,
        data,
    ))?;
    Ok(String::from_utf8_lossy(&encoded).into_owned())
}

/// Passes on what a review shows, but keeps its closing result, which Ansible shows as the task's.
#[derive(Default)]
struct Relay {
    result: Value,
    artifact_data: Value,
}

impl Sink for Relay {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        match (event.data().remove("res"), &event.kind) {
            (Some(result), _) if result.get(CI_RESULT).is_some() => self.result = result,
            (Some(_), _) | (_, Kind::Verbose) => send(&json!({"say": event.stdout}))?,
            (_, Kind::Stats) => self.artifact_data = event.data()["artifact_data"].take(),
            _ => {}
        }
        Ok(())
    }
}

fn receive<T: DeserializeOwned>() -> anyhow::Result<T> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    serde_json::from_str(&line).context("this command is for the playrunner.core.review module")
}

fn send(message: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{message}")
}
