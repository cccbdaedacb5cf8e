//! `transmit`: a job's keyword arguments and its directory, on stdout.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use playrunner_protocol::stream::{Writer, Zip};
use serde_json::json;

use super::arguments::JobArgs;
use playrunner_process::Environment;

pub fn main(args: &JobArgs, environment: &Environment) -> Result<ExitCode> {
    let root = super::private_directory(&args.private_data_dir)?;
    let mut keywords = args.keywords(&root, environment)?;
    // The worker has the directory at another path.
    for (name, base) in [
        ("playbook", root.join("project")),
        ("inventory", root.clone()),
    ] {
        if let Some(Ok(relative)) = keywords[name]
            .as_str()
            .map(|path| Path::new(path).strip_prefix(&base))
        {
            keywords[name] = json!(relative);
        }
    }
    let zip = Zip::of(&root).with_context(|| format!("cannot pack {}", root.display()))?;
    let send = || {
        let mut stream = Writer::new(super::worker::unbuffered(io::stdout())?);
        stream.line(&json!({"kwargs": keywords}))?;
        stream.zip(zip)?;
        stream.eof()
    };
    send().context("cannot send the job")?;
    Ok(ExitCode::SUCCESS)
}
