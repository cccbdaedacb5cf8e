//! Something that a review left undone.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Displayed and stored as its full text. The cause can name the operator's hosts, paths and
/// settings, so only [`Self::public`] is posted to a pull request.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Gap {
    text: String,
    public: String,
    cause: Option<String>,
}

impl Gap {
    /// One that is about the change or its repository, and so can be told to its author.
    pub fn of_the_change(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            public: text.clone(),
            text,
            cause: None,
        }
    }

    pub fn caused(what: &str, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self {
            text: format!("{what}: {cause}"),
            public: what.to_owned(),
            cause: Some(cause),
        }
    }

    pub fn public(&self) -> &str {
        &self.public
    }

    /// What only the operator is told.
    pub fn cause(&self) -> Option<&str> {
        self.cause.as_deref()
    }

    /// With `clean` applied to all of its text.
    pub(crate) fn cleaned(self, clean: impl Fn(&str) -> String) -> Self {
        Self {
            text: clean(&self.text),
            public: clean(&self.public),
            cause: self.cause.as_deref().map(&clean),
        }
    }
}

/// A plain error is shown only to the operator. The public text is generic.
impl From<String> for Gap {
    fn from(text: String) -> Self {
        Self {
            public: "the review could not be finished".to_owned(),
            cause: Some(text.clone()),
            text,
        }
    }
}

impl From<Gap> for String {
    fn from(gap: Gap) -> Self {
        gap.text
    }
}

/// Only the text is stored, and a gap must equal itself when it is read back.
impl PartialEq for Gap {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Deref for Gap {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
