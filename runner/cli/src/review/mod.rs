//! `playrunner review`, and the same review for a job or another command.

mod args;
mod last_run;
mod live;
mod local;
mod output;
mod prepared;
mod run;

use std::io::Write;
use std::process::ExitCode;

use anyhow::ensure;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use args::{Args, Request};
pub use live::Live;
pub use output::{Format, text};
pub use prepared::Prepared;
pub use run::{Run, run, run_with};

pub use crate::settings::review::Caller;
use crate::settings::{Environment, Variables, model};

pub fn main(args: Args, as_plaibook: bool, environment: &Environment) -> anyhow::Result<ExitCode> {
    ensure!(
        args.root.is_none(),
        "--root is not needed: the review is built in. To steer it, use REVIEW.md, .playrunner.yml or --notes"
    );
    let variables = args.request.variables()?;
    let cwd = std::env::current_dir()?;
    let live = Live::new(args.verbose(), environment);
    let run = crate::block_on(async {
        let cancel = cancel_on_signal()?;
        Ok(live
            .during(run(
                variables,
                environment,
                &cwd,
                Caller::Terminal,
                &live,
                &cancel,
            ))
            .await)
    })?;

    // Only settings that worked are kept.
    if run.error.is_none() && (args.save || as_plaibook) {
        let model = args.request.model.as_ref().filter(|_| args.save);
        let choices = [
            (
                model::AGENT_FAMILY.declared.name,
                args.request.provider.as_ref(),
            ),
            (model::MODEL.declared.name, model),
        ];
        choices.into_iter().try_for_each(|(name, value)| {
            value.map_or(Ok(()), |value| Variables::save(environment, name, value))
        })?;
    }
    let format = args.format();
    let rendered = format.render(&run, args.full());
    let colour = format == Format::Text
        && anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
    crate::print(if colour || format != Format::Text {
        rendered
    } else {
        text::plain(&rendered)
    })?;
    let seen_already = format == Format::Text && outputs_are_one();
    let _ = anstream::stderr().write_all(text::complaints(&run, seen_already).as_bytes());
    Ok(run.exit_code().into())
}

/// Whether stdout and stderr are the same terminal, pipe or file.
fn outputs_are_one() -> bool {
    let place = |stream| {
        rustix::fs::fstat(stream)
            .ok()
            .map(|file| (file.st_dev, file.st_ino))
    };
    place(rustix::stdio::stdout()) == place(rustix::stdio::stderr())
}

/// A token that an interrupt or a termination request cancels.
pub fn cancel_on_signal() -> std::io::Result<CancellationToken> {
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
        });
    }
    Ok(cancel)
}
