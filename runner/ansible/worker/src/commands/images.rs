//! Removing images, through the program that runs the jobs, so that it is the same engine.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use playrunner_job::Engine;

pub struct Images<'a> {
    program: &'a str,
}

impl<'a> Images<'a> {
    pub fn of(program: &'a str) -> Self {
        Self { program }
    }

    /// Removes the tags that `reference` matches, and says how many there were.
    pub fn remove(&self, reference: &str) -> Result<usize> {
        let listed = self.ask(&[
            "images",
            "--format={{.Repository}}:{{.Tag}}",
            "--",
            reference,
        ])?;
        let tags: Vec<&str> = listed
            .lines()
            .filter(|tag| !tag.contains("<none>"))
            .collect();
        if Engine::of(self.program) == Some(Engine::Podman) {
            // Podman lists every name of the image, and its `rmi --force` would end running jobs.
            if !tags.is_empty() {
                self.ask(&["untag", reference])?;
            }
        } else {
            for tag in &tags {
                self.ask(&["rmi", "--force", tag])?;
            }
        }
        Ok(tags.len())
    }

    /// Removes the images that have no tag, and says whether there were any.
    pub fn prune(&self) -> Result<bool> {
        let output = self.ask(&["image", "prune", "--force"])?;
        Ok(!matches!(output.trim(), "" | "Total reclaimed space: 0B"))
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let output = Command::new(self.program)
            .args(arguments)
            .stdin(Stdio::null())
            .output();
        let output = output.with_context(|| format!("cannot run {}", self.program))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`{} {}` failed: {}",
            self.program,
            arguments.join(" "),
            complaint.trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
