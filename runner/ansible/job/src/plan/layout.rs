//! Where a job's files are, on the host.

use std::io::Write;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result};
use tempfile::TempPath;

use crate::Options;

pub struct Layout {
    /// The private data directory.
    pub root: PathBuf,
    pub project: PathBuf,
    pub artifacts: PathBuf,
    pub fact_cache: Option<PathBuf>,
}

impl Layout {
    pub fn new(options: &Options, root: &Path, artifacts: &Path) -> Result<Self> {
        let project = options.project_dir.as_ref().map(absolute).transpose()?;
        let fact_cache = options.fact_cache.as_deref().unwrap_or("fact_cache");
        Ok(Self {
            root: root.to_owned(),
            project: project.unwrap_or_else(|| root.join("project")),
            artifacts: artifacts.to_owned(),
            fact_cache: (!options.has_other_fact_cache).then(|| artifacts.join(fact_cache)),
        })
    }
}

/// Playbooks and inventories that were given as values. Their files go when this is dropped, and
/// so do the directories made for them.
#[derive(Default)]
pub struct Generated {
    files: Vec<TempPath>,
    directories: Vec<PathBuf>,
}

impl Generated {
    pub fn write(&mut self, directory: &Path, suffix: &str, content: &str) -> Result<PathBuf> {
        if !directory.exists() {
            fs_err::create_dir_all(directory)?;
            self.directories.push(directory.to_owned());
        }
        let mut file = tempfile::Builder::new()
            .prefix("generated_")
            .suffix(suffix)
            .tempfile_in(directory)?;
        file.write_all(content.as_bytes())
            .context("cannot write a generated file")?;
        let path = file.path().to_owned();
        self.files.push(file.into_temp_path());
        Ok(path)
    }
}

impl Drop for Generated {
    fn drop(&mut self) {
        self.files.clear();
        for directory in &self.directories {
            // This fails, as it should, if the job left files there.
            let _ = std::fs::remove_dir(directory);
        }
    }
}
