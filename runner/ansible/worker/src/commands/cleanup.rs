//! `worker cleanup`: removes the directories and images that earlier jobs left.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use playrunner_job::Engine;
use playrunner_play::Streams;
use playrunner_process::Environment;

use super::images::Images;
use crate::directories::{is_system_directory, remove_job_directory};

/// What to remove.
pub struct Cleanup {
    /// A glob of private data directories.
    pub file_pattern: Option<String>,
    /// A directory whose path holds one of these stays.
    pub exclude_strings: Vec<String>,
    /// A directory that changed more recently than this stays.
    pub grace_period: Duration,
    pub remove_images: Vec<String>,
    pub image_prune: bool,
    /// The program that has the images: podman or docker.
    pub engine: String,
}

pub fn main(args: &Cleanup, environment: &Environment, streams: &Streams) -> Result<ExitCode> {
    let mut changed = false;
    let mut report = |happened: bool, line: String| {
        changed |= happened;
        if happened {
            streams.print(line + "\n")
        } else {
            Ok(())
        }
    };
    if let Some(pattern) = &args.file_pattern {
        let count = remove_directories(pattern, args, environment, streams)?;
        report(
            count > 0,
            format!("Removed {count} private data dir(s) in pattern {pattern}"),
        )?;
    }
    let images = Images::of(&args.engine);
    let count = items(&args.remove_images)
        .map(|tag| images.remove(tag))
        .sum::<Result<usize>>()?;
    report(count > 0, format!("Removed {count} image(s)"))?;
    report(args.image_prune && images.prune()?, "Pruned images".into())?;
    streams.print(if changed {
        "(changed: True)\n"
    } else {
        "(changed: False)\n"
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Older controllers send a whole list as one word, sometimes with its quotes.
fn items(words: &[String]) -> impl Iterator<Item = &str> {
    words
        .iter()
        .flat_map(|word| word.split([' ', ',', '"']))
        .filter(|item| !item.is_empty())
}

fn remove_directories(
    pattern: &str,
    args: &Cleanup,
    environment: &Environment,
    streams: &Streams,
) -> Result<usize> {
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    // The stock runner treats `**` as `*`. Do the same, so as never to delete more than it would.
    let flat = pattern.chars().fold(String::new(), |mut flat, next| {
        flat.extend((next != '*' || !flat.ends_with('*')).then_some(next));
        flat
    });
    let matches = glob::glob_with(&flat, options)
        .with_context(|| format!("{pattern} is not a file pattern"))?;
    // `.*` matches these two, which a shell's user does not mean.
    let is_dots = |path: &PathBuf| {
        ["/.", "/.."]
            .iter()
            .any(|end| path.to_string_lossy().ends_with(end))
    };
    let matches: Vec<PathBuf> = matches.flatten().filter(|path| !is_dots(path)).collect();
    if let Some(path) = matches
        .iter()
        .find(|path| is_system_directory(path, environment))
    {
        bail!(
            "the pattern matches the system directory {}, so nothing was removed",
            path.display()
        );
    }

    let (mut count, mut failure) = (0, None);
    for path in matches {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        let excluded =
            items(&args.exclude_strings).any(|item| path.to_string_lossy().contains(item));
        if !metadata.is_dir()
            || excluded
            || metadata.modified()?.elapsed().unwrap_or_default() < args.grace_period
        {
            continue;
        }
        if super::daemon::running(&path).is_some() {
            streams.print(format!(
                "Excluding running project {} from cleanup\n",
                path.display()
            ))?;
            continue;
        }
        remove_credentials(&path, streams)?;
        // Go on after a failure, or one bad directory would block every later cleanup.
        match remove_job_directory(&path) {
            Ok(()) => count += 1,
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(count), |error| Err(error.into()))
}

/// Removes the registry credentials that the jobs of the directory `root` left.
fn remove_credentials(root: &Path, streams: &Streams) -> Result<()> {
    for job in std::fs::read_dir(root.join("artifacts"))
        .into_iter()
        .flatten()
        .flatten()
    {
        let prefix = format!(
            "{}{}_",
            Engine::CREDENTIALS_PREFIX,
            job.file_name().display()
        );
        let pattern =
            glob::Pattern::escape(&std::env::temp_dir().join(prefix).to_string_lossy()) + "*";
        for path in glob::glob(&pattern)?.flatten().filter(|path| path.is_dir()) {
            fs_err::remove_dir_all(&path)?;
            streams.print(format!(
                "Removed associated registry auth dir {}\n",
                path.display()
            ))?;
        }
    }
    Ok(())
}
