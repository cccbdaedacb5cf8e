//! What the action plugin `playrunner.core.review` calls. Both sides speak lines of JSON.

use std::io::{self, BufRead, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use playrunner_dialect::ARTIFACTS_VARIABLE;
use playrunner_process::Environment;
use playrunner_process::cancel_on_signal;
use playrunner_protocol::{Event, Kind, Sink, marker, new_uuid};
use playrunner_run::settings::is_ours;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::review::{ModuleResult, ReviewJob, is_result};

/// The version of this exchange. The collection and the binary may be installed apart.
const PROTOCOL: u32 = 1;

#[derive(Deserialize)]
struct Request {
    variables: Map<String, Value>,
    arguments: Map<String, Value>,
    check: bool,
}

/// The plugin names the variables that it has, and we answer with those that are ours, so that it
/// templates no others. It then sends their values, and we send `say` lines and a `result`.
pub fn module(
    protocol: u32,
    mut input: impl BufRead + Send + 'static,
    output: impl Write + Send,
    environment: &Environment,
) -> anyhow::Result<()> {
    ensure!(
        protocol == PROTOCOL,
        "the playrunner.core collection and playrunner {} do not match. Install the same version of both",
        env!("CARGO_PKG_VERSION")
    );
    let names: Vec<String> = receive(&mut input)?;
    let (ours, others): (Vec<_>, Vec<_>) = names
        .into_iter()
        .partition(|name| is_ours(name) || is_result(name));
    let mut plugin = Plugin(output);
    plugin.send(&json!({"wanted": ours}))?;
    let request: Request = receive(&mut input)?;
    // Only their names matter: one may be a misspelling of ours.
    let others = others.into_iter().map(|name| (name, true.into()));
    let job = ReviewJob::of_module(
        others.chain(request.variables).collect(),
        request.arguments.into_iter().collect(),
        request.check,
        std::env::current_dir()?,
        environment.clone(),
    );
    let artifacts = environment.get(ARTIFACTS_VARIABLE).map(Path::new);
    let ModuleResult {
        failed,
        mut result,
        artifact_data,
    } = playrunner_process::block_on(async {
        let cancel = cancel_on_signal()?;
        // Ansible kills its workers outright, which closes our input.
        let orphaned = cancel.clone();
        std::thread::spawn(move || {
            let _ = io::copy(&mut input, &mut io::sink());
            orphaned.cancel();
        });
        Ok(job.run_as_module(artifacts, &mut plugin, cancel).await?)
    })?;
    if let Some(artifacts) = artifacts.filter(|_| failed) {
        plugin.send(&json!({"say": announcement(&artifact_data, artifacts)?}))?;
    }
    result["failed"] = failed.into();
    result["ansible_stats"] = json!({"data": artifact_data, "per_host": false, "aggregate": false});
    Ok(plugin.send(&json!({"result": result}))?)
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

/// Our side of the exchange. As a sink it sends the text of results and notes, but no banners.
struct Plugin<W>(W);

impl<W: Write> Plugin<W> {
    fn send(&mut self, message: &Value) -> io::Result<()> {
        self.0.write_all(format!("{message}\n").as_bytes())?;
        self.0.flush()
    }
}

impl<W: Write + Send> Sink for Plugin<W> {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        match event.kind {
            Kind::Ok | Kind::Failed | Kind::Skipped | Kind::Verbose => {
                self.send(&json!({"say": event.stdout}))
            }
            _ => Ok(()),
        }
    }
}

fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> anyhow::Result<T> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    serde_json::from_str(&line).context("this command is for the playrunner.core.review module")
}
