//! `playrunner review`.

mod args;
mod live;

use std::io::Write;
use std::process::ExitCode;

use playrunner_process::{Environment, block_on, cancel_on_signal};
use playrunner_run::report::text;
use playrunner_run::settings::{Caller, Purpose, Variables, model};
use playrunner_run::{Finished, Request};

pub use args::{Args, Shaping};
use live::Live;

pub fn main(args: Args, as_plaibook: bool, environment: &Environment) -> anyhow::Result<ExitCode> {
    let Finished { run, .. } = follow(
        args.variables()?,
        Purpose::Review,
        args.verbose(),
        environment,
    )?;

    // Only settings that worked are kept.
    if run.error.is_none() && (args.save || as_plaibook) {
        let model = args.shaping.model.as_ref().filter(|_| args.save);
        let choices = [
            (
                model::AGENT_FAMILY.declared.name,
                args.shaping.provider.as_ref(),
            ),
            (model::MODEL.declared.name, model),
        ];
        choices.into_iter().try_for_each(|(name, value)| {
            value.map_or(Ok(()), |value| Variables::save(environment, name, value))
        })?;
    }
    let format = args.format();
    let rendered = format.render(&run, args.detail());
    let no_colour =
        anstream::AutoStream::choice(&std::io::stdout()) == anstream::ColorChoice::Never;
    crate::print(if format.is_styled && no_colour {
        text::plain(&rendered)
    } else {
        rendered
    })?;
    let seen_already = format.is_styled && outputs_are_one();
    let _ = anstream::stderr().write_all(text::complaints(&run, seen_already).as_bytes());
    Ok(run.exit_code().into())
}

/// Runs a review or a fix to its end, with its progress on stderr.
pub fn follow(
    variables: Variables,
    purpose: Purpose,
    verbose: bool,
    environment: &Environment,
) -> anyhow::Result<Finished> {
    playrunner_run::log::start(environment, verbose, || Ok(std::io::stderr()))?;
    let (cwd, live) = (std::env::current_dir()?, Live::new(verbose, environment));
    block_on(async {
        let request = Request {
            variables,
            purpose,
            caller: Caller::Terminal,
            environment,
            cwd: &cwd,
            observer: &live,
            cancel: &cancel_on_signal()?,
        };
        Ok(live.during(request.run()).await)
    })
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
