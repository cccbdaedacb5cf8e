//! How a job ended.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// The program ended by itself, with this code.
    Exited(i32),
    Timeout,
    Canceled,
    /// The runner could not carry on, for this reason.
    Error(String),
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Exited(0) => "successful",
            Self::Exited(_) => "failed",
            Self::Timeout => "timeout",
            Self::Canceled => "canceled",
            Self::Error(_) => "error",
        }
    }

    pub fn rc(&self) -> i32 {
        match self {
            Self::Exited(code) => *code,
            Self::Timeout | Self::Canceled => 254,
            Self::Error(_) => 1,
        }
    }
}
