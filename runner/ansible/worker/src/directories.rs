//! A job's directories: making, naming and removing them safely.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use playrunner_process::Environment;

/// The absolute path of a private data directory, which is made if need be.
pub fn private_directory(path: &Path) -> anyhow::Result<PathBuf> {
    let created = std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path);
    created.with_context(|| {
        format!(
            "cannot use {} as the private data directory",
            path.display()
        )
    })?;
    normalised(path)
}

/// An absolute path without `..` or a final `/`, so that paths can be compared.
pub fn normalised(path: &Path) -> anyhow::Result<PathBuf> {
    if path
        .components()
        .any(|part| part == std::path::Component::ParentDir)
    {
        return Ok(fs_err::canonicalize(path)?);
    }
    Ok(std::path::absolute(path)?.components().collect())
}

/// The directory of the job `ident` among `artifacts`.
pub fn directory_of(ident: &str, artifacts: &Path) -> anyhow::Result<PathBuf> {
    let plain = Path::new(ident)
        .components()
        .all(|part| matches!(part, std::path::Component::Normal(_)));
    anyhow::ensure!(
        plain,
        "the ident {ident:?} would put artifacts outside {}",
        artifacts.display()
    );
    Ok(artifacts.join(ident))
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
    // Its own worker may have removed it already.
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
