//! The review's variables: how they are declared, layered and read.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use playrunner_files::yaml::{self, Kind, Node};
use secrecy::SecretString;
use serde_json::Value;

use super::review::WITHOUT_EFFECT;
use super::{AREAS, Environment, FromValue};

/// Declares an area's variables as typed constants, and lists them in its `DECLARED`.
///
/// ```ignore
/// variables! {
///     /// The help text, which goes into the reference.
///     MAX_TURNS: u32 = "review_max_turns", default "3", env "ANSIBLE_REVIEW_MAX_TURNS";
/// }
/// ```
macro_rules! variables {
    ($($(#[doc = $help:literal])+ $constant:ident: $kind:ty = $name:literal $(, default $default:literal)? $(, env $env:literal)*;)*) => {
        $($(#[doc = $help])+
        pub const $constant: $crate::settings::Var<$kind> = $crate::settings::Var::new($crate::settings::Declared {
            name: $name,
            default: concat!("" $(, $default)?),
            environment: &[$($env),*],
            takes: <$kind as $crate::settings::FromValue>::EXPECTED,
            help: concat!($($help),+),
        });)*
        pub const DECLARED: &[$crate::settings::Declared] = &[$($constant.declared),*];
    };
}
pub(crate) use variables;

#[derive(Clone, Copy)]
pub struct Declared {
    pub name: &'static str,
    /// As a user would type it. Empty for none.
    pub default: &'static str,
    /// Environment variables that supply it when no variable does.
    pub environment: &'static [&'static str],
    pub takes: &'static str,
    pub help: &'static str,
}

/// A variable whose value is a `T`.
pub struct Var<T> {
    pub declared: Declared,
    kind: PhantomData<fn() -> T>,
}

impl<T> Var<T> {
    pub const fn new(declared: Declared) -> Self {
        Self {
            declared,
            kind: PhantomData,
        }
    }
}

fn declared() -> impl Iterator<Item = &'static Declared> {
    AREAS.iter().flat_map(|(_, variables)| *variables)
}

pub(super) fn secret_variables() -> impl Iterator<Item = &'static Declared> {
    declared().filter(|variable| variable.takes == SecretString::EXPECTED)
}

fn is_known(name: &str) -> bool {
    declared().any(|variable| variable.name == name) || WITHOUT_EFFECT.contains(&name)
}

/// Whether a review reads a variable of this name, or would refuse it as a misspelling.
pub fn is_ours(name: &str) -> bool {
    name.to_lowercase().starts_with("review_") || is_known(name)
}

/// Values by name. A later one replaces an earlier one, and a blank one counts as not given.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Value>);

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

    /// These variables over the saved ones, over the environment's. Misspelt names are refused.
    pub fn layered(self, environment: &Environment) -> anyhow::Result<Self> {
        let mut all = Self::default();
        for variable in declared() {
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
        Ok(all)
    }

    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        let value = value.into();
        // An unanswered survey question arrives as an empty string.
        if !value.is_null() && !value.as_str().is_some_and(|text| text.trim().is_empty()) {
            self.0.insert(name.into(), value);
        }
    }

    pub fn set<T>(&mut self, variable: &Var<T>, value: impl Into<Value>) {
        self.insert(variable.declared.name, value);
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

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The values of the secret variables, whether or not this run uses them.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        secret_variables().filter_map(|variable| Some(self.0.get(variable.name)?.as_str()?.trim()))
    }

    /// Whether any layer sets the variable.
    pub fn is_set<T>(&self, variable: &Var<T>) -> bool {
        self.contains(variable.declared.name)
    }

    /// Whether the variable has the value that the environment gives it.
    pub fn is_from<T>(&self, environment: &Environment, variable: &Var<T>) -> bool {
        let given = environment.first(variable.declared.environment);
        given.is_some() && self.0.get(variable.declared.name).and_then(Value::as_str) == given
    }

    /// The variable's value, or its default.
    pub fn get<T: FromValue>(&self, variable: &Var<T>) -> anyhow::Result<T> {
        let Declared {
            name,
            default,
            takes,
            ..
        } = variable.declared;
        let default = (!default.is_empty()).then(|| Value::from(default));
        match self.0.get(name).or(default.as_ref()) {
            Some(value) if T::SECRET => {
                T::from_value(value).ok_or_else(|| anyhow!("`{name}` takes {takes}"))
            }
            Some(value) => {
                T::from_value(value).ok_or_else(|| anyhow!("`{name}` takes {takes}, not {value}"))
            }
            None => T::unset().ok_or_else(|| anyhow!("set `{name}`, which takes {takes}")),
        }
    }

    /// A misspelt name would silently keep a default. Other names belong to the job, not to us.
    fn refuse_misspellings(&self) -> anyhow::Result<()> {
        for name in self.0.keys().filter(|name| !is_known(name)) {
            let folded = name.to_lowercase().replace('-', "_");
            let distances = declared().map(|variable| {
                (
                    strsim::damerau_levenshtein(&folded, variable.name),
                    variable.name,
                )
            });
            let Some((distance, nearest)) = distances.min() else {
                continue;
            };
            if distance <= 1 || (is_ours(&folded) && distance <= name.len() / 2) {
                bail!("unknown variable `{name}`. Did you mean `{nearest}`?");
            }
            if is_ours(&folded) {
                bail!("unknown variable `{name}`. `playrunner variables` lists them all");
            }
        }
        Ok(())
    }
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

const REFERENCE_HEAD: &str = "\
# Variables

Set these with `-e NAME=VALUE`, `-e @FILE`, a job's extra variables or a review playbook's `vars`.
Those outrank `~/.config/ansible-plaibook/vars.yml`, which outranks the environment. A blank value
counts as not given. Booleans, numbers and lists may be written as text, as a survey sends them.
An unknown name that begins with `review_` is an error.

`playrunner variables` prints this page from the code.
";

/// Every variable, as the Markdown page docs/variables.md.
pub fn reference() -> String {
    let code = |text: &str| {
        if text.is_empty() {
            String::new()
        } else {
            format!("`{text}`")
        }
    };
    let mut page = String::from(REFERENCE_HEAD);
    for (area, variables) in AREAS {
        let _ = write!(
            page,
            "\n## {area}\n\n| Variable | Takes | Default | Meaning |\n|---|---|---|---|\n"
        );
        for Declared {
            name,
            default,
            environment,
            takes,
            help,
        } in variables
        {
            let also: String = environment
                .iter()
                .map(|name| format!(" Also `${name}`."))
                .collect();
            let help = help.trim().replace('|', "\\|");
            let _ = writeln!(
                page,
                "| `{name}` | {takes} | {} | {help}{also} |",
                code(default)
            );
        }
    }
    page += "\n## Accepted from plaibook, without effect\n\n";
    page + &WITHOUT_EFFECT.map(|name| format!("- `{name}`\n")).concat()
}
