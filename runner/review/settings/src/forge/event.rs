//! The event that started a run: from a file, from AWX, or from the CI job that the run is in.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use playrunner_forge::{Cause, Event, Need};
use playrunner_process::Environment;
use playrunner_pulls::{Occasion, Settings};
use serde_json::Value;

use super::{EVENT, REQUIRE_CI_PASSING, WEBHOOK_PAYLOAD, hosts};
use crate::Variables;

const NO_PULL: &str = "it is about no pull request";

/// Takes the event that was given or, if nothing else is named, the job's. Says whether the run is
/// one of its pull request's own checks.
pub(crate) fn add(
    settings: &mut Settings,
    variables: &Variables,
    environment: &Environment,
    names_nothing: bool,
    path: &dyn Fn(PathBuf) -> PathBuf,
) -> anyhow::Result<bool> {
    let event = match (variables.get(&EVENT)?, variables.get(&WEBHOOK_PAYLOAD)?) {
        (Some(_), _) if !names_nothing => bail!("give either an event or something to review"),
        _ if !names_nothing => return Ok(false),
        (Some(file), _) => read(&path(file))?,
        (None, Some(payload)) => Event::read(&payload.into()).context("`awx_webhook_payload`")?,
        (None, None) => return add_ci_job(settings, variables, environment),
    };
    settings.occasion = Some(match event.need.clone() {
        Need::Nothing(why) => Occasion::Idle(why),
        Need::NoPull => Occasion::Idle(NO_PULL),
        Need::Update { number, cause } => Occasion::Pull {
            id: event.pull(&settings.hosts, number)?,
            cause,
            is_vouched: false,
        },
    });
    Ok(false)
}

/// A job for anything but a pull request, such as a push, is left to review its checkout.
fn add_ci_job(
    settings: &mut Settings,
    variables: &Variables,
    environment: &Environment,
) -> anyhow::Result<bool> {
    let in_actions = environment.get("GITHUB_ACTIONS") == Some("true");
    let need = match environment.get("GITHUB_EVENT_PATH").filter(|_| in_actions) {
        // A workflow can be started by events, such as a schedule, that no webhook has.
        Some(file) => Event::read(&payload(Path::new(file))?)
            .ok()
            .map(|it| it.need),
        None => None,
    };
    let (number, cause) = match need {
        Some(Need::Nothing(why)) => {
            settings.occasion = Some(Occasion::Idle(why));
            return Ok(false);
        }
        Some(Need::Update { number, cause }) => (Some(number), cause),
        Some(Need::NoPull) | None => (None, Cause::Change),
    };
    let Some(url) = hosts::pull_of_ci_job(environment, number)? else {
        return Ok(false);
    };
    let id = (settings.hosts.pull(&url)).context("cannot tell this CI job's pull request")?;
    // The job is itself one of the checks, and runs beside the others.
    settings.require_ci_passing &= variables.is_set(&REQUIRE_CI_PASSING);
    let is_a_check = !matches!(cause, Cause::Remark { .. });
    match cause {
        Cause::Change => settings.pulls.push(id),
        cause => {
            settings.occasion = Some(Occasion::Pull {
                id,
                cause,
                is_vouched: true,
            });
        }
    }
    Ok(is_a_check)
}

fn read(path: &Path) -> anyhow::Result<Event> {
    Event::read(&payload(path)?).with_context(|| path.display().to_string())
}

fn payload(path: &Path) -> anyhow::Result<Value> {
    let mut bytes = Vec::new();
    let file = fs_err::File::open(path).context("cannot read the event")?;
    file.take(Event::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= Event::MAX_BYTES,
        "the event in {} is larger than {} MiB, which no forge sends",
        path.display(),
        Event::MAX_BYTES >> 20
    );
    serde_json::from_str(&playrunner_files::decode(&bytes)).with_context(|| {
        format!(
            "the event in {} is not JSON. A webhook's content type must be application/json",
            path.display()
        )
    })
}
