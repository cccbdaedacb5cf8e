//! A variable's value as a type. Surveys, `-e` and the environment deliver everything as text.

use std::path::PathBuf;
use std::time::Duration;

use playrunner_engine::Severity;
use playrunner_files::yaml;
use secrecy::SecretString;
use serde_json::{Map, Value};

pub trait FromValue: Clone + Send + Sync + 'static {
    /// What the variable takes, for messages and the reference.
    const EXPECTED: &'static str;
    /// Whether a value may be shown in a message.
    const SECRET: bool = false;

    fn from_value(value: &Value) -> Option<Self>;

    /// The value of a variable that is not set and has no default.
    fn unset() -> Option<Self> {
        None
    }

    /// A flag's value without surrounding space, or `None` if that leaves nothing.
    fn given(self) -> Option<Self> {
        Some(self)
    }
}

pub(crate) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

impl FromValue for String {
    const EXPECTED: &'static str = "text";

    fn from_value(value: &Value) -> Option<Self> {
        scalar_text(value)
    }

    fn given(self) -> Option<Self> {
        Some(self.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}

impl FromValue for SecretString {
    const EXPECTED: &'static str = "secret text";
    const SECRET: bool = true;

    fn from_value(value: &Value) -> Option<Self> {
        scalar_text(value).map(Self::from)
    }
}

impl FromValue for PathBuf {
    const EXPECTED: &'static str = "a path";

    fn from_value(value: &Value) -> Option<Self> {
        scalar_text(value).map(Self::from)
    }
}

impl FromValue for bool {
    const EXPECTED: &'static str = "true or false";

    fn from_value(value: &Value) -> Option<Self> {
        match scalar_text(value)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "y" | "t" | "1" => Some(true),
            "false" | "no" | "off" | "n" | "f" | "0" => Some(false),
            _ => None,
        }
    }
}

impl FromValue for f64 {
    const EXPECTED: &'static str = "a number, 0 or more";

    fn from_value(value: &Value) -> Option<Self> {
        scalar_text(value)?
            .parse()
            .ok()
            .filter(|number: &Self| number.is_finite() && *number >= 0.0)
    }
}

macro_rules! whole_numbers {
    ($($integer:ty),*) => {$(
        impl FromValue for $integer {
            const EXPECTED: &'static str = "a whole number";

            fn from_value(value: &Value) -> Option<Self> {
                // A survey's float field sends 3.0 for 3.
                let text = scalar_text(value)?;
                text.strip_suffix(".0").unwrap_or(&text).parse::<u32>().ok().map(|number| number as Self)
            }
        }
    )*};
}
whole_numbers!(u32, u64, usize);

impl FromValue for Duration {
    const EXPECTED: &'static str = "seconds";

    fn from_value(value: &Value) -> Option<Self> {
        // Capped, so that adding it to a clock cannot overflow.
        f64::from_value(value).map(|seconds| Self::from_secs_f64(seconds.min(f64::from(u32::MAX))))
    }
}

/// A list, or text holding one: in brackets, or with items on lines or between commas.
impl FromValue for Vec<String> {
    const EXPECTED: &'static str = "a list";

    fn from_value(value: &Value) -> Option<Self> {
        let items: Vec<String> = match value {
            Value::Array(items) => items
                .iter()
                .filter(|item| !item.is_null())
                .map(scalar_text)
                .collect::<Option<_>>()?,
            _ => {
                let text = scalar_text(value)?.replace('\u{feff}', "");
                match yaml::parse(&text) {
                    Ok(list) if list.as_list().is_some() => {
                        return Self::from_value(&list.to_json());
                    }
                    _ => {
                        let lines = text
                            .split(['\n', '\r'])
                            .filter(|line| !line.trim_start().starts_with('#'));
                        lines
                            .flat_map(|line| line.split(','))
                            .map(|item| item.trim().to_owned())
                            .collect()
                    }
                }
            }
        };
        Some(items.into_iter().filter(|item| !item.is_empty()).collect())
    }

    fn given(self) -> Option<Self> {
        Some(Self::from_iter(self.into_iter().filter_map(String::given)))
            .filter(|it| !it.is_empty())
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}

impl FromValue for Vec<Severity> {
    const EXPECTED: &'static str = "a list of Critical, Major, Minor and Nit";

    fn from_value(value: &Value) -> Option<Self> {
        Vec::<String>::from_value(value)?
            .iter()
            .map(|name| name.parse().ok())
            .collect()
    }
}

/// A mapping, or text holding one in YAML or JSON.
impl FromValue for Map<String, Value> {
    const EXPECTED: &'static str = "a mapping";

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => yaml::parse(text).ok()?.to_json().as_object().cloned(),
            _ => value.as_object().cloned(),
        }
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;
    const SECRET: bool = T::SECRET;

    fn from_value(value: &Value) -> Option<Self> {
        T::from_value(value).map(Some)
    }

    fn given(self) -> Option<Self> {
        self?.given().map(Some)
    }

    fn unset() -> Option<Self> {
        Some(None)
    }
}
