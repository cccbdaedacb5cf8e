//! A snapshot of environment variables. A job has its own, which is not the process's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// The value without surrounding space. An empty one counts as unset, because that is how
    /// CI systems and AAP pass a secret that is missing.
    pub fn get(&self, name: &str) -> Option<&str> {
        Some(self.raw(name)?.to_str()?.trim()).filter(|value| !value.is_empty())
    }

    /// The value of the first of `names` that is set.
    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// The value exactly as it is.
    pub fn raw(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(OsStr::new(name));
    }

    pub fn home(&self) -> PathBuf {
        self.directory("HOME")
            .or_else(std::env::home_dir)
            .unwrap_or_else(|| "/".into())
    }

    pub fn config_home(&self) -> PathBuf {
        self.directory("XDG_CONFIG_HOME")
            .unwrap_or_else(|| self.home().join(".config"))
    }

    pub fn cache_home(&self) -> PathBuf {
        self.directory("XDG_CACHE_HOME")
            .unwrap_or_else(|| self.home().join(".cache"))
    }

    /// `path` with a leading `~` expanded, as no shell did for a path in a variable.
    pub fn expand(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~")
            .map_or_else(|_| path.to_owned(), |rest| self.home().join(rest))
    }

    pub fn is_ci(&self) -> bool {
        self.get("CI")
            .is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    fn directory(&self, name: &str) -> Option<PathBuf> {
        self.raw(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}
