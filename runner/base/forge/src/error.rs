use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `request` is a method and a URL. No variant holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{text}` is not {expected}")]
    Name { text: String, expected: String },
    #[error("{0}")]
    Credential(String),
    #[error("the event {0}")]
    Event(String),
    #[error(transparent)]
    Network(#[from] playrunner_net::Error),
    #[error("{request}: {cause}")]
    Transport { request: String, cause: String },
    #[error("{request}: HTTP {status}: {message}")]
    Status {
        request: String,
        status: u16,
        message: String,
    },
    #[error("the rate limit of {host} is spent for another {} minutes", wait.as_secs().div_ceil(60))]
    RateLimited { host: String, wait: Duration },
    #[error("{request}: unexpected answer: {cause}")]
    Answer { request: String, cause: String },
}

impl Error {
    /// The thing does not exist, or these credentials may not know of it.
    pub fn is_hidden(&self) -> bool {
        matches!(
            self,
            Self::Status {
                status: 403..=405,
                ..
            }
        )
    }

    /// The forge refused what was sent, such as a comment's position, rather than who sent it.
    pub fn is_rejection(&self) -> bool {
        matches!(
            self,
            Self::Status {
                status: 400 | 422,
                ..
            }
        )
    }
}

/// `None` for something that [`Error::is_hidden`].
pub fn if_visible<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_hidden() => Ok(None),
        other => other.map(Some),
    }
}
