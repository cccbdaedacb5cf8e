//! `worker cleanup`: removes the directories and images that earlier jobs left.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use playrunner_job::Engine;

use super::arguments::CleanupArgs;
use super::images::Images;
use crate::print;
use playrunner_process::Environment;

pub fn main(args: &CleanupArgs, environment: &Environment) -> Result<ExitCode> {
    let mut changed = false;
    let mut report = |happened: bool, line: String| {
        changed |= happened;
        if happened { print(line + "\n") } else { Ok(()) }
    };
    if let Some(pattern) = &args.file_pattern {
        let count = remove_directories(pattern, args, environment)?;
        report(
            count > 0,
            format!("Removed {count} private data dir(s) in pattern {pattern}"),
        )?;
    }
    let images = Images::of(&args.process_isolation_executable);
    let count = items(&args.remove_images)
        .map(|tag| images.remove(tag))
        .sum::<Result<usize>>()?;
    report(count > 0, format!("Removed {count} image(s)"))?;
    report(args.image_prune && images.prune()?, "Pruned images".into())?;
    print(if changed {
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

/// A top-level directory of the system, the home directory or the temporary one.
pub fn is_system_directory(path: &Path, environment: &Environment) -> bool {
    const TOP_LEVEL: &str = "/ /bin /boot /dev /etc /home /lib /lib64 /mnt /opt /proc /root /run /sbin /srv /sys /tmp /usr /var";
    let mut protected = TOP_LEVEL
        .split(' ')
        .map(PathBuf::from)
        .chain([std::env::temp_dir(), environment.home()]);
    let Ok(path) = path.canonicalize() else {
        return false;
    };
    // An execution environment's home is the job's own directory.
    path != Path::new("/runner")
        && protected.any(|other| other.canonicalize().is_ok_and(|other| other == path))
}

/// Removes a job's directory, with whatever the job made read-only in it.
pub fn remove_job_directory(path: &Path) -> io::Result<()> {
    // It may be gone already, by its own worker's hand.
    if std::fs::remove_dir_all(path).is_ok() || !path.exists() {
        return Ok(());
    }
    let entries = walkdir::WalkDir::new(path).follow_root_links(false);
    for entry in entries.into_iter().flatten() {
        if entry.depth() > 0 && entry.file_type().is_dir() {
            // If this fails, the removal says why.
            let _ = std::fs::set_permissions(entry.path(), Permissions::from_mode(0o700));
        }
    }
    fs_err::remove_dir_all(path)
}

fn remove_directories(
    pattern: &str,
    args: &CleanupArgs,
    environment: &Environment,
) -> Result<usize> {
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    // To the stock runner `**` is `*`, and it must not reach further here.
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
    let grace = Duration::from_secs(u64::from(args.grace_period) * 60);
    let (mut count, mut failure) = (0, None);
    for path in matches {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        let excluded =
            items(&args.exclude_strings).any(|item| path.to_string_lossy().contains(item));
        if !metadata.is_dir()
            || excluded
            || metadata.modified()?.elapsed().unwrap_or_default() < grace
        {
            continue;
        }
        if super::daemon::running(&path).is_some() {
            print(format!(
                "Excluding running project {} from cleanup\n",
                path.display()
            ))?;
            continue;
        }
        remove_credentials(&path)?;
        // One that cannot be removed must not keep all the others for ever.
        match remove_job_directory(&path) {
            Ok(()) => count += 1,
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(count), |error| Err(error.into()))
}

/// Removes the registry credentials that the jobs of the directory `root` left.
fn remove_credentials(root: &Path) -> Result<()> {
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
            print(format!(
                "Removed associated registry auth dir {}\n",
                path.display()
            ))?;
        }
    }
    Ok(())
}
