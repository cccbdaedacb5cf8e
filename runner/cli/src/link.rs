//! `playrunner link`: the other names that the binary answers to.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use playrunner_process::Environment;

const NAMES: [&str; 4] = ["ansible-runner", "ansible-playbook", "plai", "plaibook"];

#[derive(clap::Args)]
pub struct Args {
    /// Where to put the links. Put it on PATH ahead of the programs that they stand in for
    directory: PathBuf,
    /// Create only this name. May be repeated
    #[arg(long, value_name = "NAME", value_parser = NAMES)]
    only: Vec<String>,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let binary = std::env::current_exe().context("cannot find the playrunner binary")?;
    let directory = environment.expand(&args.directory);
    let links: Vec<PathBuf> = NAMES
        .iter()
        .filter(|name| args.only.is_empty() || args.only.iter().any(|only| only == *name))
        .map(|name| directory.join(name))
        .collect();
    // Checked first, so that a refusal leaves the directory as it was.
    if let Some(taken) = links.iter().find(|link| is_anothers(link, &binary)) {
        bail!(
            "{} is another program, and is left alone. Link into a directory of its own, and put that first on PATH",
            taken.display()
        );
    }
    fs_err::create_dir_all(&directory)?;
    for link in &links {
        if link.is_symlink() {
            fs_err::remove_file(link)?;
        }
        fs_err::os::unix::fs::symlink(&binary, link)?;
        crate::print(format!("{} -> {}\n", link.display(), binary.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A link to an earlier installation of ours, even one that is gone, may be replaced.
fn is_anothers(link: &Path, binary: &Path) -> bool {
    match link.read_link() {
        Ok(target) => target != binary && !target.ends_with("playrunner"),
        Err(_) => link.exists(),
    }
}
