//! Talking to a remote repository, with a credential that is in no argument, URL or file.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::repository::checked;
use crate::{Error, ObjectId, Repository, Result};

pub struct Remote {
    pub url: String,
    /// Whole HTTP headers, such as `Authorization: …`. Without any, git's own credentials apply.
    pub headers: Vec<String>,
    /// The headers are sent only to URLs under this one.
    pub scope: String,
    /// Certificate authorities as PEM text, in place of those that git would use.
    pub authorities: Option<String>,
    pub timeout: Duration,
}

impl Remote {
    /// Creates `branch` at `commit`. If the branch exists, this fails and leaves it as it is.
    pub async fn push_new_branch(
        &self,
        repository: &Repository,
        commit: &ObjectId,
        branch: &str,
    ) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        check_ref(&name)?;
        let mut command = repository.command();
        // An empty lease is git's way to demand that the ref is absent.
        let only_if_absent = format!("--force-with-lease={name}:");
        command.args([
            "push",
            "--quiet",
            "--no-follow-tags",
            "--recurse-submodules=no",
            &only_if_absent,
        ]);
        match self
            .transfer("push", command, [format!("{commit}:{name}")])
            .await
        {
            Err(Error::Failed { command, message }) if message.contains("(stale info)") => {
                Err(Error::Failed {
                    command,
                    message: format!("the branch {branch} exists already"),
                })
            }
            other => other,
        }
    }

    pub(super) async fn transfer(
        &self,
        name: &str,
        mut command: Command,
        refspecs: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        command.arg("--").arg(&self.url).args(refspecs);
        let bundle = self
            .authorities
            .as_deref()
            .map(temporary_file)
            .transpose()?;
        self.configure(&mut command, bundle.as_ref().and_then(|path| path.to_str()));
        match tokio::time::timeout(self.timeout, finish(name, command)).await {
            Ok(result) => result.map(drop),
            Err(_) => Err(Error::Failed {
                command: name.to_owned(),
                message: format!(
                    "it took longer than the limit of {} s",
                    self.timeout.as_secs()
                ),
            }),
        }
    }

    /// Adds settings through the environment, after any that are already there.
    fn configure(&self, command: &mut Command, bundle: Option<&str>) {
        let Self { scope, headers, .. } = self;
        // The helper that does the transfer outlives a killed git until its connection ends.
        let mut settings = vec![
            ("http.lowSpeedLimit".to_owned(), "1"),
            ("http.lowSpeedTime".to_owned(), "120"),
        ];
        settings.extend(bundle.map(|path| (format!("http.{scope}.sslCAInfo"), path)));
        if !headers.is_empty() {
            // After a redirect, git would send the headers to the new host.
            settings.push((format!("http.{scope}.followRedirects"), "false"));
            let replacing = std::iter::once("").chain(headers.iter().map(String::as_str));
            settings.extend(replacing.map(|header| (format!("http.{scope}.extraHeader"), header)));
        }
        let inherited: usize = command
            .get_envs()
            .find(|(name, _)| *name == "GIT_CONFIG_COUNT")
            .and_then(|(_, count)| count?.to_str()?.parse::<u16>().ok())
            .map_or(0, usize::from);
        command.env("GIT_CONFIG_COUNT", (inherited + settings.len()).to_string());
        for (index, (key, value)) in (inherited..).zip(settings) {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
    }
}

fn temporary_file(text: &str) -> Result<tempfile::TempPath> {
    let path = tempfile::NamedTempFile::new()?.into_temp_path();
    fs_err::write(&path, text)?;
    Ok(path)
}

/// Refuses what would change the meaning of a refspec. Git checks the rest.
pub(super) fn check_ref(name: &str) -> Result<()> {
    if name.contains(|c: char| c.is_control() || " :*".contains(c)) {
        return Err(Error::UnknownRevision(name.escape_debug().to_string()));
    }
    Ok(())
}

/// The command's output. Dropping the future kills it.
pub(super) async fn finish(name: &str, command: Command) -> Result<String> {
    let (mut command, started) = (tokio::process::Command::from(command), Instant::now());
    let output = command.kill_on_drop(true).output().await;
    crate::logged::log(command.as_std(), started, &output);
    let output = output.map_err(Error::NoGit)?;
    Ok(String::from_utf8_lossy(&checked(name, output)?).into_owned())
}
