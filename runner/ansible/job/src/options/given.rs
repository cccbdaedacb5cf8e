//! One keyword argument or setting, converted as loosely as Python would.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::Mapping;
use crate::python;

/// A null value counts as absent, and one of the wrong type is an error that names it.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    pub name: &'a str,
    pub value: &'a Value,
}

impl Given<'_> {
    pub fn present(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    /// Text or a number. Empty text is absent.
    pub fn text(self) -> Result<Option<String>> {
        match self.value {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
            Value::Number(number) => Ok(Some(number.to_string())),
            _ => bail!("{} must be text", self.name),
        }
    }

    /// By Python's rule, under which anything is true but zero and what is empty.
    pub fn flag(self) -> bool {
        match self.value {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::String(text) => !text.is_empty(),
        }
    }

    /// For a setting of our own, where the text `false` must not count as true.
    pub fn switch(self) -> Result<Option<bool>> {
        match python::text(self.value).to_lowercase().as_str() {
            "none" | "" => Ok(None),
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" => Ok(Some(false)),
            _ => bail!("{} must be true or false, not {}", self.name, self.value),
        }
    }

    /// A negative number counts as zero.
    pub fn count(self) -> Result<usize> {
        let number = self.text()?.map_or(Ok(0), |text| text.parse::<i64>());
        let number = number.map_err(|_| anyhow!("{} must be a whole number", self.name))?;
        Ok(number.try_into().unwrap_or(0))
    }

    /// Zero is no limit.
    pub fn seconds(self) -> Result<Option<Duration>> {
        let Some(text) = self.flag().then(|| self.text()).transpose()?.flatten() else {
            return Ok(None);
        };
        let seconds = text
            .parse()
            .ok()
            .and_then(|number| Duration::try_from_secs_f64(number).ok());
        let seconds = seconds
            .with_context(|| format!("{} must be a number of seconds, not {text:?}", self.name))?;
        Ok(Some(seconds).filter(|seconds| !seconds.is_zero()))
    }

    /// A list, or one value.
    pub fn list(self) -> Result<Vec<String>> {
        match self.value {
            Value::Array(items) => Ok(items.iter().map(python::text).collect()),
            _ => Ok(self.text()?.into_iter().collect()),
        }
    }

    /// The value for one of Ansible's options. A list is joined with commas, and zero is absent.
    pub fn argument(self) -> Result<Option<String>> {
        let joined = self.list()?.join(",");
        Ok(self.flag().then_some(joined))
    }

    pub fn mapping(self) -> Result<Mapping> {
        match self.value {
            Value::Null => Ok(Mapping::new()),
            Value::Object(fields) => Ok(fields.clone()),
            _ => bail!("{} must be a mapping", self.name),
        }
    }
}
