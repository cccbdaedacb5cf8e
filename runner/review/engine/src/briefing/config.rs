//! Trusted configuration: `.playrunner.yml`, guidelines and the checklist, read from a revision
//! that the change under review cannot alter.

use globset::{GlobBuilder, GlobSet};
use playrunner_git::{Change, Mode, Tree};
use playrunner_proof::Recipe;
use playrunner_text::lossless::has_raw_bytes;
use serde::{Deserialize, Serialize};

use super::Error;
use super::omission::Omission;
use crate::checklist::{self, Item};
use crate::policy::Values;
use crate::{Manner, Policy, Severity};

pub(super) const SETTINGS_FILES: [&str; 2] = [".playrunner.yml", ".playrunner.yaml"];
const MAX_CONFIG_BYTES: usize = 1 << 20;

/// `.playrunner.yml`. It has no field for an endpoint, a credential or a sandbox's confinement.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    advisory: Option<bool>,
    inline_from: Option<String>,
    /// It counts only in a policy, whose own repository is reviewed too.
    #[serde(rename = "locked")]
    _locked: Texts,
    ignore: Texts,
    generated: Texts,
    rules: Option<Vec<PathRule>>,
    allow: Option<Vec<Allowance>>,
    environment: Option<Recipe>,
}

/// A list, which may be left empty or written as its one item.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "expected a path pattern, or a list of them")]
enum Texts {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PathRule {
    #[serde(alias = "paths")]
    path: Texts,
    instructions: String,
}

/// Excuses the hits that match all of what it names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Allowance {
    #[serde(default, alias = "paths")]
    path: Texts,
    rule: Option<String>,
    fingerprint: Option<String>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Guideline {
    pub source: String,
    pub text: String,
}

#[derive(Default)]
pub struct TrustedConfig {
    pub checklist: Vec<Item>,
    /// The name of a checklist that is there, and holds nothing to run.
    pub(super) empty_checklist: Option<String>,
    pub environment: Recipe,
    ignore: GlobSet,
    generated: GlobSet,
    rules: Vec<(GlobSet, Guideline)>,
    allow: Vec<(GlobSet, Allowance)>,
    pub manner: Manner,
    /// The settings that shape a review.
    pub(super) shaping: Values,
    /// The repository's settings that the policy has locked.
    pub(super) overruled: Vec<String>,
}

impl TrustedConfig {
    pub fn read(tree: &Tree) -> Result<Self, Error> {
        Self::read_under(tree, &Policy::default())
    }

    pub fn read_under(tree: &Tree, policy: &Policy) -> Result<Self, Error> {
        let mut own = Values::new();
        if let Some((file, text)) = read_first(tree, &SETTINGS_FILES)? {
            own = Self::values(&text).map_err(|problem| Error::Config {
                file,
                revision: tree.id().short().to_owned(),
                problem,
            })?;
        }
        Self::refining(tree, policy, own)
    }

    /// With `own` in place of the repository's settings.
    pub(super) fn refining(tree: &Tree, policy: &Policy, own: Values) -> Result<Self, Error> {
        let mut config = Self::without_settings(tree)?;
        let (values, overruled) = policy.refined_by(own);
        config.overruled = overruled;
        config
            .take_values(values)
            .map_err(|problem| Error::Config {
                file: "the policy with .playrunner.yml".to_owned(),
                revision: tree.id().short().to_owned(),
                problem,
            })?;
        Ok(config)
    }

    /// The settings in `text`, if they are all sound.
    pub fn values(text: &str) -> Result<Values, String> {
        Self::default().apply(text)?;
        let values = serde_yaml::from_str::<Option<Values>>(text);
        Ok(values.map_err(|it| it.to_string())?.unwrap_or_default())
    }

    pub(crate) fn take_values(&mut self, values: Values) -> Result<(), String> {
        self.apply(&serde_yaml::to_string(&values).map_err(|it| it.to_string())?)?;
        self.shaping = Policy::shaping(values);
        Ok(())
    }

    pub(super) fn without_settings(tree: &Tree) -> Result<Self, Error> {
        let found = read_first(tree, &checklist::FILES)?;
        let checklist = found.as_ref().map(|(_, text)| checklist::parse(text));
        let checklist = checklist.unwrap_or_default();
        Ok(Self {
            empty_checklist: found.filter(|_| checklist.is_empty()).map(|(name, _)| name),
            checklist,
            ..Self::default()
        })
    }

    /// The name of the settings file, and then its other spelling.
    pub const FILES: [&str; 2] = SETTINGS_FILES;

    /// The settings in `text`, with no checklist.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut config = Self::default();
        config.apply(text).map(|()| config)
    }

    pub fn is_settings_file(path: &str) -> bool {
        SETTINGS_FILES.contains(&path)
    }

    /// Whether a review may read this file for its configuration.
    pub(super) fn may_read(path: &str) -> bool {
        Self::is_settings_file(path)
            || checklist::FILES.contains(&path)
            || super::guidelines::is_guideline(path)
    }

    fn apply(&mut self, text: &str) -> Result<(), String> {
        if let Some(index) = text.lines().position(has_raw_bytes) {
            return Err(format!(
                "line {} is not valid UTF-8. Save the file as UTF-8",
                index + 1
            ));
        }
        let settings = serde_yaml::from_str::<Option<Settings>>(text)
            .map_err(|error| error.to_string())?
            .unwrap_or_default();
        self.environment = settings.environment.unwrap_or_default();
        self.ignore = globs(settings.ignore.items())?;
        self.generated = globs(settings.generated.items())?;
        self.manner.advisory = settings.advisory.unwrap_or_default();
        if let Some(name) = settings.inline_from {
            self.manner.inline_from = name.parse::<Severity>().map_err(|_| {
                format!("`inline_from` takes Critical, Major, Minor or Nit, not {name:?}")
            })?;
        }
        for PathRule { path, instructions } in settings.rules.into_iter().flatten() {
            let source = format!("For {}", path.items().join(", "));
            self.rules.push((
                globs(path.items())?,
                Guideline {
                    source,
                    text: instructions,
                },
            ));
        }
        for allowance in settings.allow.into_iter().flatten() {
            if allowance.path.items().is_empty() && allowance.fingerprint.is_none() {
                return Err("each entry of `allow` needs a `path` or a `fingerprint`".to_owned());
            }
            self.allow.push((globs(allowance.path.items())?, allowance));
        }
        Ok(())
    }

    pub(super) fn omits(&self, path: &str) -> Option<Omission> {
        [
            (&self.ignore, Omission::Ignored),
            (&self.generated, Omission::Generated),
        ]
        .into_iter()
        .find_map(|(paths, omission)| paths.is_match(path).then_some(omission))
    }

    pub(super) fn allows(&self, path: &str, rule: &str, fingerprint: &str) -> bool {
        let agrees = |wanted: &Option<String>, actual: &str| {
            wanted
                .as_ref()
                .is_none_or(|wanted| wanted.eq_ignore_ascii_case(actual))
        };
        self.allow.iter().any(|(paths, allowance)| {
            (paths.is_empty() || paths.is_match(path))
                && agrees(&allowance.rule, rule)
                && agrees(&allowance.fingerprint, fingerprint)
        })
    }

    /// The path rules that the change touches, then the guideline files of its directories.
    pub(super) fn guidelines(
        &self,
        tree: &Tree,
        changes: &[Change],
    ) -> Result<Vec<Guideline>, Error> {
        let touched = self
            .rules
            .iter()
            .filter(|(paths, _)| changes.iter().any(|change| paths.is_match(change.path())));
        let mut guidelines: Vec<Guideline> =
            touched.map(|(_, guideline)| guideline.clone()).collect();
        super::guidelines::gather(tree, changes, &mut guidelines)?;
        Ok(guidelines)
    }
}

impl Texts {
    fn items(&self) -> &[String] {
        match self {
            Self::None => &[],
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

/// The name and text of the first of `paths` that exists. A link within the tree is followed once.
pub(super) fn read_first(tree: &Tree, paths: &[&str]) -> Result<Option<(String, String)>, Error> {
    for path in paths {
        let Some(entry) = tree.entry(path)? else {
            continue;
        };
        let mut stored = (*path).to_owned();
        if entry.mode == Mode::Symlink {
            let directory = path.rfind('/').map_or("", |end| &path[..=end]);
            stored = format!(
                "{directory}{}",
                tree.repository()
                    .blob(&entry.id, 4096)?
                    .text()
                    .trim_start_matches("./")
            );
        }
        match tree.read(&stored, MAX_CONFIG_BYTES)? {
            Some(blob) if blob.is_whole() && TrustedConfig::is_settings_file(path) => {
                let text = playrunner_files::decode_strictly(&blob.bytes);
                let text = text.map_err(|place| Error::Config {
                    file: stored,
                    revision: tree.id().short().to_owned(),
                    problem: place.to_string(),
                })?;
                return Ok(Some(((*path).to_owned(), text)));
            }
            Some(blob) if !TrustedConfig::is_settings_file(path) => {
                return Ok(Some(((*path).to_owned(), blob.text().into_owned())));
            }
            Some(_) => {
                return Err(Error::Config {
                    file: stored,
                    revision: tree.id().short().to_owned(),
                    problem: "it is larger than 1 MiB".to_owned(),
                });
            }
            None => {}
        }
    }
    Ok(None)
}

/// Patterns as in `.gitignore`: one with no inner slash matches at any depth, and a directory
/// matches all that it holds.
pub(super) fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        if pattern.starts_with('!') {
            return Err(format!("`{pattern}`: patterns cannot be negated"));
        }
        let only_directories = pattern.trim().ends_with('/');
        let pattern = pattern.trim().trim_end_matches('/');
        if matches!(pattern, "" | ".") {
            return Err("a pattern is empty. To match every file, write `**`".to_owned());
        }
        let anchored = if pattern.contains('/') {
            pattern
                .trim_start_matches("./")
                .trim_start_matches('/')
                .to_owned()
        } else {
            format!("**/{pattern}")
        };
        let inside = format!("{anchored}/**");
        for glob in std::iter::once(inside).chain((!only_directories).then_some(anchored)) {
            set.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .build()
                    .map_err(|error| format!("`{pattern}`: {}", error.kind()))?,
            );
        }
    }
    set.build().map_err(|error| error.to_string())
}
