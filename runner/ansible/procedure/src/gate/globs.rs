//! A run's gates, and whether each has a task to hold.

use globset::{GlobBuilder, GlobMatcher};

use crate::journal::Error;
use crate::playbook::Outline;

struct Glob {
    matcher: GlobMatcher,
    /// In lower case.
    text: String,
    has_a_task: bool,
}

impl Glob {
    fn matches(&self, name: &str) -> bool {
        // A task's exact name matches too: as a glob, `[prod] Deploy` would not match itself.
        self.matcher.is_match(name.trim()) || name.trim().to_lowercase() == self.text
    }

    /// Whether the glob could match a templated name, of which only the start is known.
    fn may_match(&self, start: &str) -> bool {
        let fixed = self.text.split(['*', '?', '[', '{', '\\']).next();
        let (fixed, start) = (fixed.unwrap_or_default(), start.trim().to_lowercase());
        fixed.starts_with(&start) || start.starts_with(fixed)
    }
}

pub struct Globs(Vec<Glob>);

impl Globs {
    /// Checks that the globs are well formed. They ignore case, since a gate that fails to match
    /// lets its task run.
    pub fn new(globs: &[String]) -> Result<Self, Error> {
        let compile = |text: &String| {
            let glob = GlobBuilder::new(text).case_insensitive(true).build();
            let glob = glob.map_err(|error| Error::Invalid(format!("bad gate: {error}")))?;
            Ok(Glob {
                matcher: glob.compile_matcher(),
                text: text.trim().to_lowercase(),
                has_a_task: false,
            })
        };
        globs
            .iter()
            .map(compile)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Marks the gates that match any of a task's names, and returns whether there was one.
    pub(super) fn see(&mut self, names: &[String]) -> bool {
        let mut gated = false;
        for glob in &mut self.0 {
            if names.iter().any(|name| glob.matches(name)) {
                (gated, glob.has_a_task) = (true, true);
            }
        }
        gated
    }

    /// Refuses a gate that no task of the outline can match.
    pub fn check(mut self, outline: &Outline) -> Result<(), Error> {
        self.see(&outline.names);
        let is_hopeless = |glob: &&Glob| {
            !glob.has_a_task && !outline.starts.iter().any(|start| glob.may_match(start))
        };
        match self.0.iter().find(is_hopeless) {
            Some(glob) => Err(Error::Invalid(format!(
                "no task matches the gate {:?}, so it would hold nothing. No task was run",
                glob.matcher.glob().glob()
            ))),
            None => Ok(()),
        }
    }

    /// The gates that no task has matched.
    pub(super) fn idle(&self) -> impl Iterator<Item = &str> {
        let idle = self.0.iter().filter(|glob| !glob.has_a_task);
        idle.map(|glob| glob.matcher.glob().glob())
    }
}
