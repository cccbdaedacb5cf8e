//! The values that variables were given, and how their sources are layered.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use playrunner_files::yaml::{self, Kind, Node};
use playrunner_process::Environment;
use serde_json::Value;

use crate::declared::{self, is_known};
use crate::{Declared, FromValue, Var, is_ours};

/// Values by name. A later one replaces an earlier one, and a blank one counts as not given.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Entry>);

#[derive(Clone)]
enum Entry {
    /// From a file, a survey, `-e` or the environment.
    Written(Value),
    /// From a flag or from code, and of its variable's own type.
    Typed(Arc<dyn Any + Send + Sync>),
}

impl Variables {
    /// Where `--save` keeps variables between runs.
    fn saved_path(environment: &Environment) -> PathBuf {
        environment.config_home().join("ansible-plaibook/vars.yml")
    }

    /// Sets one saved variable, and leaves the file's other lines and comments as they are.
    pub fn save(environment: &Environment, name: &str, value: &str) -> anyhow::Result<()> {
        let path = Self::saved_path(environment);
        // A dotfile manager's link stays a link.
        let path = path.canonicalize().unwrap_or(path);
        let old = if path.exists() {
            playrunner_files::read_text(&path)?
        } else {
            String::new()
        };
        let others = old.lines().filter(|line| {
            !line.starts_with(&format!("{name}:")) && !matches!(line.trim_end(), "{}" | "...")
        });
        let new = others
            .chain([&*format!("{name}: {}", Value::from(value))])
            .map(|line| format!("{line}\n"))
            .collect::<String>();
        Self::default().insert_document(&new).with_context(|| {
            format!(
                "cannot add `{name}` to {}; set it there yourself",
                path.display()
            )
        })?;
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        Ok(playrunner_files::write_atomic(
            path,
            new,
            playrunner_files::PRIVATE,
        )?)
    }

    /// These variables over the saved ones, over the environment's. Misspelt names and values
    /// of the wrong kind are refused, whether or not this run would read them.
    pub(crate) fn layered(self, environment: &Environment) -> anyhow::Result<Self> {
        let mut all = Self::default();
        for variable in declared::all() {
            if let Some(value) = environment.first(variable.environment) {
                all.insert(variable.name, value);
            }
        }
        let saved = Self::saved_path(environment);
        if saved.exists() {
            all.insert_file(&saved)?;
        }
        all.0.extend(self.0);
        all.refuse_misspellings()?;
        for variable in declared::all() {
            if let Some(value) = all.written(variable).filter(|it| !(variable.accepts)(it)) {
                return Err(wrong_kind(variable, value));
            }
        }
        Ok(all)
    }

    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        let value = value.into();
        // An unanswered survey question arrives as an empty string.
        if !value.is_null() && !value.as_str().is_some_and(|text| text.trim().is_empty()) {
            self.0.insert(name.into(), Entry::Written(value));
        }
    }

    pub fn set<T: FromValue>(&mut self, variable: &Var<T>, value: T) {
        if let Some(value) = value.given() {
            self.0.insert(
                variable.declared.name.to_owned(),
                Entry::Typed(Arc::new(value)),
            );
        }
    }

    /// Adds a YAML value. A number keeps its spelling, since the commit `0123456` is no octal.
    pub fn insert_node(&mut self, name: impl Into<String>, node: &Node) {
        match &node.kind {
            Kind::Number { source, .. } if source.starts_with('0') => {
                self.insert(name, source.as_str())
            }
            _ => self.insert(name, node.to_json()),
        }
    }

    /// Adds a `-e` argument: `KEY=VALUE`, a JSON or YAML mapping, or `@FILE`.
    pub fn insert_argument(&mut self, argument: &str) -> anyhow::Result<()> {
        if let Some(path) = argument.strip_prefix('@') {
            return self.insert_file(Path::new(path));
        }
        if argument.trim_start().starts_with('{') {
            return self
                .insert_document(argument)
                .context("in the argument of -e");
        }
        let (name, value) = argument
            .split_once('=')
            .context("-e takes KEY=VALUE, a JSON mapping or @FILE")?;
        self.insert(name.trim(), value);
        Ok(())
    }

    fn insert_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let text = playrunner_files::read_text(path)?;
        self.insert_document(&text)
            .with_context(|| path.display().to_string())
    }

    fn insert_document(&mut self, text: &str) -> anyhow::Result<()> {
        let root = yaml::parse(text)?;
        if root.is_null() {
            return Ok(());
        }
        for (key, value) in root
            .as_map()
            .context("expected a mapping, with lines such as `name: value`")?
        {
            let name = key.key_text();
            if value.tag == Some(yaml::Tag::Vault) && is_ours(&name) {
                bail!(
                    "`{name}` is encrypted with Ansible Vault; run the review as a playbook to use it"
                );
            }
            self.insert_node(name, value);
        }
        Ok(())
    }

    /// The variables whose names begin so, as they were written.
    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().filter_map(move |(name, entry)| match entry {
            Entry::Written(value) if name.starts_with(prefix) => Some((name.as_str(), value)),
            _ => None,
        })
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn written(&self, variable: &Declared) -> Option<&Value> {
        match self.0.get(variable.name)? {
            Entry::Written(value) => Some(value),
            Entry::Typed(_) => None,
        }
    }

    /// The values of the secret variables, whether or not this run uses them.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let secret = declared::all().filter(|variable| variable.is_secret);
        secret.filter_map(|variable| Some(self.written(variable)?.as_str()?.trim()))
    }

    /// Whether any layer sets the variable.
    pub(crate) fn is_set<T>(&self, variable: &Var<T>) -> bool {
        self.contains(variable.declared.name)
    }

    /// Whether the variable has the value that the environment gives it.
    pub(crate) fn is_from<T>(&self, environment: &Environment, variable: &Var<T>) -> bool {
        let given = environment.first(variable.declared.environment);
        given.is_some() && self.written(&variable.declared).and_then(Value::as_str) == given
    }

    /// The variable's value, or its default.
    pub(crate) fn get<T: FromValue>(&self, variable: &Var<T>) -> anyhow::Result<T> {
        let Declared {
            name,
            default,
            takes,
            ..
        } = variable.declared;
        let read =
            |value| T::from_value(value).ok_or_else(|| wrong_kind(&variable.declared, value));
        match self.0.get(name) {
            Some(Entry::Typed(value)) => Ok(value
                .downcast_ref()
                .cloned()
                .expect("`set` takes only the variable's type")),
            Some(Entry::Written(value)) => read(value),
            None if default.is_empty() => {
                T::unset().with_context(|| format!("set `{name}`, which takes {takes}"))
            }
            None => read(&default.into()),
        }
    }

    /// A misspelt name would silently keep a default. Other names belong to the job, not to us.
    fn refuse_misspellings(&self) -> anyhow::Result<()> {
        for name in self.0.keys().filter(|name| !is_known(name)) {
            let folded = name.to_lowercase().replace('-', "_");
            // Other names without the prefix may be another task's, but this slip lifts the budget.
            let budget = crate::model::MAX_COST.declared.name;
            if budget.strip_prefix("review_") == Some(&folded) {
                bail!("unknown variable `{name}`. Did you mean `{budget}`?");
            }
            let is_ours_by_name = is_ours(&folded);
            // A controller's job has dozens of other names, and a distance is slow to work out.
            let could_be_meant =
                |it: &&Declared| is_ours_by_name || may_be_one_slip(&folded, it.name);
            let distances = declared::all().filter(could_be_meant).map(|variable| {
                (
                    strsim::damerau_levenshtein(&folded, variable.name),
                    variable.name,
                )
            });
            let Some((distance, nearest)) = distances.min() else {
                continue;
            };
            if distance <= 1 || (is_ours_by_name && distance <= name.len() / 2) {
                bail!("unknown variable `{name}`. Did you mean `{nearest}`?");
            }
            if is_ours_by_name {
                bail!("unknown variable `{name}`. `playrunner variables` lists them all");
            }
        }
        Ok(())
    }
}

/// One slip changes a name's length by one at most, and leaves one of its halves whole.
fn may_be_one_slip(written: &str, name: &str) -> bool {
    // The letter in the middle is in neither half, since it may be swapped with either neighbour.
    let middle = name.len() / 2;
    written.chars().count().abs_diff(name.len()) <= 1
        && (written.starts_with(&name[..middle]) || written.ends_with(&name[middle + 1..]))
}

impl<K: Into<String>> FromIterator<(K, Value)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        let mut variables = Self::default();
        pairs
            .into_iter()
            .for_each(|(name, value)| variables.insert(name, value));
        variables
    }
}

fn wrong_kind(
    Declared {
        name,
        takes,
        is_secret,
        ..
    }: &Declared,
    value: &Value,
) -> anyhow::Error {
    if *is_secret {
        anyhow!("`{name}` takes {takes}")
    } else {
        anyhow!("`{name}` takes {takes}, not {value}")
    }
}
