//! `playrunner eval import`.

use std::path::PathBuf;

use anyhow::ensure;
use playrunner_files::{PUBLIC, write_atomic};
use playrunner_git::Git;
use playrunner_run::eval::import;
use playrunner_text::{count, one_line};

use super::tell;
use playrunner_process::Environment;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Write the starter set into DIR: a repository, and cases.jsonl
    Starter {
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Print a case for each small bug fix of a repository, reversed
    History {
        #[arg(default_value = ".")]
        repo: PathBuf,
        /// The branch or commit whose history is mined
        #[arg(long, value_name = "REF", default_value = "HEAD")]
        sha: String,
        /// The most cases, from the latest fix back
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
    },
    /// Print a case for each commit that a later fix names as its cause, and some clean ones
    Regressions {
        #[arg(default_value = ".")]
        repo: PathBuf,
        /// The branch or commit whose history is mined
        #[arg(long, value_name = "REF", default_value = "HEAD")]
        sha: String,
        /// The most regressions, from the latest fix back
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
        /// The most presumed-clean commits
        #[arg(long, value_name = "N", default_value = "15")]
        clean: usize,
    },
    /// Print the cases of your copy of AACR-Bench
    #[command(alias = "aacr-bench")]
    Aacr {
        /// The copy, or its positive_samples.json
        path: PathBuf,
        /// Keep only comments whose category holds one of these words, such as defect,security
        #[arg(long, value_name = "WORDS", value_delimiter = ',')]
        category: Vec<String>,
    },
    /// Print the cases of your copy of the OpenSSF CVE Benchmark
    #[command(aliases = ["openssf", "cve"])]
    Ossf {
        /// The copy, its CVEs directory, or one file from it
        path: PathBuf,
    },
}

pub fn main(source: &Source, environment: &Environment) -> anyhow::Result<()> {
    let git = Git::new(environment.iter());
    let imported = match source {
        Source::Starter { directory } => {
            let file = directory.join("cases.jsonl");
            ensure!(
                !file.exists(),
                "{} exists already. Name another directory",
                file.display()
            );
            let imported = import::starter(&git, directory)?;
            write_atomic(&file, imported.json_lines(), PUBLIC)?;
            tell(&format!(
                "wrote {} to {}",
                count(imported.cases.len(), "case"),
                file.display()
            ));
            return Ok(());
        }
        Source::History { repo, sha, limit } => import::history(&git.open(repo)?, sha, *limit)?,
        Source::Regressions {
            repo,
            sha,
            limit,
            clean,
        } => import::regressions(&git.open(repo)?, sha, *limit, *clean)?,
        Source::Aacr { path, category } => import::aacr(path, category)?,
        Source::Ossf { path } => import::ossf(path)?,
    };
    for reason in &imported.skipped {
        tell(&format!("skipped {}", one_line(reason)));
    }
    let cause = match source {
        Source::History { .. } => {
            "no commit is a small change to code whose subject says that it fixes a bug"
        }
        Source::Regressions { .. } => {
            "no fix names its cause by a hash, as in `Fixes: 1a2b3c4`, and no commit can be presumed clean: 200 commits old, with 15 lines of code that nothing has altered since. A shallow clone has too little history"
        }
        _ => "none of its records could be used",
    };
    ensure!(!imported.cases.is_empty(), "no case was found: {cause}");
    crate::print(imported.json_lines())?;
    tell(&format!("imported {}", count(imported.cases.len(), "case")));
    Ok(())
}
