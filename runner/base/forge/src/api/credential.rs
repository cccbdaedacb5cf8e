//! Credentials, and the token that each currently yields.

use std::ffi::OsString;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{App, Connection};
use crate::Result;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);
/// An installation's token lasts an hour. Renewing early leaves time for a long fetch.
const RENEW_AFTER: Duration = Duration::from_secs(45 * 60);

#[derive(Clone)]
pub enum Credential {
    Anonymous,
    Token(SecretString),
    /// GitLab's `CI_JOB_TOKEN`.
    JobToken(SecretString),
    App(Arc<App>),
    /// A program that prints a token, such as `gh auth token`. If it fails, no token is sent.
    Command {
        arguments: Vec<String>,
        environment: Arc<[(OsString, OsString)]>,
    },
}

impl std::fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Credential").finish_non_exhaustive()
    }
}

/// The credentials that git needs for a site.
#[derive(Clone, Debug, Default)]
pub struct GitAccess {
    /// The URL under which the headers may be sent.
    pub scope: String,
    /// Whole HTTP headers. Without any, git uses its own credentials.
    pub headers: Vec<SecretString>,
}

pub(super) struct Tokens {
    connection: Arc<Connection>,
    owner: String,
    issued: Mutex<Option<(Instant, Option<SecretString>)>>,
}

impl Tokens {
    pub fn new(connection: Arc<Connection>, owner: &str) -> Self {
        Self {
            connection,
            owner: owner.to_owned(),
            issued: Mutex::default(),
        }
    }

    pub async fn current(&self) -> Result<Option<SecretString>> {
        self.other_than(None).await
    }

    /// A token to replace one that the forge refused, if there can be another.
    pub async fn renew(&self, refused: &SecretString) -> Result<Option<SecretString>> {
        let token = self.other_than(Some(refused.expose_secret())).await?;
        Ok(token.filter(|token| token.expose_secret() != refused.expose_secret()))
    }

    /// The lock is held while asking, so that many refused requests cause one renewal.
    async fn other_than(&self, refused: Option<&str>) -> Result<Option<SecretString>> {
        let mut issued = self.issued.lock().await;
        if let Some((at, token)) = &*issued
            && at.elapsed() < RENEW_AFTER
            && token
                .as_ref()
                .is_none_or(|token| Some(token.expose_secret()) != refused)
        {
            return Ok(token.clone());
        }
        let token = match &self.connection.host.credential {
            Credential::Anonymous => None,
            Credential::Token(token) | Credential::JobToken(token) => Some(token.clone()),
            Credential::App(app) => Some(
                app.installation_token(&self.connection, &self.owner)
                    .await?,
            ),
            Credential::Command {
                arguments,
                environment,
            } => printed_token(arguments, environment).await,
        };
        *issued = Some((Instant::now(), token.clone()));
        Ok(token)
    }

    pub async fn git_access(&self) -> Result<GitAccess> {
        let host = &self.connection.host;
        let user = match host.credential {
            Credential::JobToken(_) => "gitlab-ci-token",
            _ => host.site.kind.git_user,
        };
        let basic = self.current().await?.map(|token| {
            let pair = BASE64_STANDARD.encode(format!("{user}:{}", token.expose_secret()));
            format!("Authorization: Basic {pair}")
        });
        let others = host
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {}", value.expose_secret()));
        Ok(GitAccess {
            scope: format!("{}/", host.site),
            headers: others.chain(basic).map(Into::into).collect(),
        })
    }
}

async fn printed_token(
    arguments: &[String],
    environment: &[(OsString, OsString)],
) -> Option<SecretString> {
    let (program, arguments) = arguments.split_first()?;
    let output = tokio::process::Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(environment.iter().cloned())
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(COMMAND_TIMEOUT, output)
        .await
        .ok()?
        .ok()?;
    let token = str::from_utf8(&output.stdout).ok()?.trim();
    (output.status.success() && !token.is_empty() && !token.contains(char::is_whitespace))
        .then(|| token.into())
}
