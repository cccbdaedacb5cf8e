//! A case: a change, and the defects that it is known to have.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};
use playrunner_engine::Side;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Case {
    #[serde(alias = "id", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A path, from the directory of the cases' file, or a URL.
    pub repo: String,
    /// The head's first parent by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    pub head: String,
    /// Review only these files' difference, so that a removed test cannot give the defect away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// Show the head's commit message as what the change's author says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub show_message: bool,
    #[serde(default)]
    pub defects: Vec<Defect>,
    /// Who or what says that these are the defects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// Whatever else the case's author keeps with it.
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Defect {
    #[serde(flatten)]
    pub place: Place,
    /// Other places where a finding counts as this same defect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Defect {
    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        std::iter::once(&self.place).chain(&self.also)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "WrittenPlace")]
pub struct Place {
    pub file: String,
    pub start_line: usize,
    pub line: usize,
    #[serde(skip_serializing_if = "is_new")]
    pub side: Side,
}

fn is_new(side: &Side) -> bool {
    *side == Side::New
}

#[derive(Deserialize)]
struct WrittenPlace {
    file: String,
    start_line: Option<usize>,
    line: Option<usize>,
    #[serde(default)]
    side: Side,
}

impl TryFrom<WrittenPlace> for Place {
    type Error = &'static str;

    fn try_from(written: WrittenPlace) -> Result<Self, Self::Error> {
        let line = written
            .line
            .or(written.start_line)
            .ok_or("a defect needs a `line`")?;
        let file = written.file.trim().replace('\\', "/");
        let place = Self::new(
            file.trim_start_matches("./"),
            written.start_line.unwrap_or(line),
            line,
        );
        Ok(Self {
            side: written.side,
            ..place
        })
    }
}

impl Place {
    /// Lines of the head, between two ends given in either order.
    pub(crate) fn new(file: &str, one: usize, other: usize) -> Self {
        Self {
            file: file.to_owned(),
            start_line: one.min(other),
            line: one.max(other),
            side: Side::New,
        }
    }

    /// How many lines lie from one to the other: 0 if they overlap, nothing if they are in
    /// different files.
    pub(crate) fn distance(&self, other: &Self) -> Option<usize> {
        let gap = self
            .start_line
            .max(other.start_line)
            .saturating_sub(self.line.min(other.line));
        (self.file == other.file && self.side == other.side).then_some(gap)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.start_line)?;
        if self.line > self.start_line {
            write!(formatter, "-{}", self.line)?;
        }
        Ok(())
    }
}

/// A line of the cases' file. One that is broken fails alone.
pub struct Entry {
    /// Unique in its file, and the same when the file is reordered.
    pub name: String,
    pub case: Result<Case, String>,
}

pub fn read_cases(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let entries = parse(&playrunner_files::read_text(path)?);
    ensure!(
        !entries.is_empty(),
        "{} holds no case. Write one JSON object a line",
        path.display()
    );
    Ok(entries)
}

fn parse(text: &str) -> Vec<Entry> {
    // An editor's formatter spreads a case over lines, or makes a list of them.
    let values: Vec<(String, serde_json::Result<Value>)> = match serde_json::from_str(text) {
        Ok(Value::Array(list)) => (1..)
            .zip(list)
            .map(|(number, value)| (format!("item {number}"), Ok(value)))
            .collect(),
        Ok(value) => vec![("line 1".to_owned(), Ok(value))],
        Err(_) => {
            let lines = (1..).zip(
                text.lines()
                    .map(|line| line.trim_start_matches('\u{feff}').trim()),
            );
            let written = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
            written
                .map(|(number, line)| (format!("line {number}"), serde_json::from_str(line)))
                .collect()
        }
    };
    let mut seen = HashMap::<String, usize>::new();
    let entries = values.into_iter().map(|(position, value)| {
        let case = value
            .context("it is not JSON")
            .and_then(Case::from_value)
            .map_err(|error| format!("{error:#}"));
        let name = case.as_ref().map_or(position, Case::title);
        let count = seen
            .entry(name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        Entry {
            name: if *count > 1 {
                format!("{name} ({count})")
            } else {
                name
            },
            case,
        }
    });
    entries.collect()
}

impl Case {
    fn from_value(mut value: Value) -> anyhow::Result<Self> {
        let fields = value.as_object_mut().context("a case is a JSON object")?;
        fields.retain(|_, field| !field.is_null());
        if let Some(id) = fields.get_mut("id").filter(|id| id.is_number()) {
            *id = id.to_string().into();
        }
        let lists_defects = fields.contains_key("defects");
        let case: Self = serde_json::from_value(value)?;
        if let Some(unknown) = case.other.keys().next() {
            // A misspelt `defects` would pass a defective change off as a clean one.
            ensure!(
                lists_defects,
                "it has `{unknown}` but no `defects`. Write `\"defects\": []` for a clean change"
            );
        }
        Ok(case)
    }

    fn title(&self) -> String {
        let project = self
            .repo
            .trim_end_matches('/')
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default();
        let head = playrunner_git::ObjectId::parse(&self.head);
        let head = head.as_ref().map_or(self.head.as_str(), |id| id.short());
        self.name
            .clone()
            .unwrap_or_else(|| format!("{}#{head}", project.trim_end_matches(".git")))
    }
}
