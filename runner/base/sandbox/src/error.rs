use std::time::Duration;

/// Why a sandbox could not do what was asked. Messages name the cause and hold no credential.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// This one command cannot be run. The sandbox still works.
    #[error("the command was refused: {0}")]
    Refused(String),
    /// The back end or the sandbox failed.
    #[error("{cause}{}", remedy.as_ref().map(|text| format!(". {text}")).unwrap_or_default())]
    Failed {
        cause: String,
        /// What the operator can do about it, as a sentence.
        remedy: Option<String>,
    },
}

impl Error {
    pub(crate) fn failed(cause: impl Into<String>) -> Self {
        Self::Failed {
            cause: cause.into(),
            remedy: None,
        }
    }

    pub fn mendable(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Failed {
            cause: cause.into(),
            remedy: Some(remedy.into()),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error.to_string())
    }
}

/// Gives `work`, described by `what`, a time limit.
pub(crate) async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| Error::failed(format!("{what} took more than {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}
