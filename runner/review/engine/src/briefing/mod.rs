//! The briefing: everything that can be learnt about a change without a model.

mod config;
mod domains;
mod file;
mod guidelines;
mod leads;
mod near;
mod omission;
mod parts;
mod paths;
mod rules;

use std::collections::BTreeSet;

use playrunner_git::{Change, Repository};
use playrunner_rules::Masker;

pub(crate) use config::Guideline;
pub use config::TrustedConfig;
pub(crate) use domains::{Domain, all_guidance};
pub(crate) use file::{ChangedFile, content};
pub(crate) use leads::Past;
pub(crate) use omission::is_binary;
pub(crate) use parts::Part;
pub use paths::Category;
pub(crate) use paths::is_prose;

use crate::{
    Coverage, DiffStat, Earlier, Finding, Gap, Omitted, Options, Policy, Sources, Summary, Target,
};
use playrunner_text::{clip, count, one_line};

const MAX_TODO_LINES: usize = 10;
/// A repository this young gets the guidance for new ones.
const NEW_REPOSITORY_COMMITS: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] playrunner_git::Error),
    #[error("{file} at {revision}: {problem}")]
    Config {
        file: String,
        revision: String,
        problem: String,
    },
}

impl From<Error> for Gap {
    fn from(error: Error) -> Self {
        match error {
            Error::Git(_) => error.to_string().into(),
            Error::Config { .. } => Self::of_the_change(error.to_string()),
        }
    }
}

pub(crate) struct Briefing {
    pub sources: Sources,
    /// Sorted by path.
    pub files: Vec<ChangedFile>,
    pub guidelines: Vec<Guideline>,
    pub checklist: Vec<crate::checklist::Item>,
    pub domains: Vec<&'static Domain>,
    /// What the built-in rules found.
    pub hits: Vec<Finding>,
    allowed: Vec<Finding>,
    notes: Vec<String>,
    uncommitted: Option<String>,
    todo_lines: Vec<String>,
    trailing_whitespace: usize,
}

impl Briefing {
    pub fn prepare(target: &Target, options: &Options, masker: Masker) -> Result<Self, Error> {
        let repository = target.head.repository();
        fetch_missing(target)?;
        let changes = target.head.changes_from(&target.base)?;
        let (config, warning) = configuration(target, &options.policy, &changes)?;
        let changed_since = changed_since_earlier(target)?;
        let guidelines = config.guidelines(&target.trusted, &changes)?;
        let empty = |masker| Self {
            sources: Sources {
                base: target.base.clone(),
                head: target.head.clone(),
                masker,
            },
            files: Vec::with_capacity(changes.len()),
            guidelines: Vec::new(),
            checklist: config.checklist.clone(),
            domains: Vec::new(),
            hits: Vec::new(),
            allowed: Vec::new(),
            notes: (config.overruled.iter())
                .map(|name| {
                    format!("The policy locks `{name}`, so .playrunner.yml cannot change it.")
                })
                .chain(warning.clone())
                .chain(
                    (config.empty_checklist.iter())
                        .map(|name| format!("{name} {}.", crate::checklist::HAS_NO_COMMANDS)),
                )
                .collect(),
            uncommitted: target.uncommitted.clone(),
            todo_lines: Vec::new(),
            trailing_whitespace: 0,
        };
        let add = |briefing: &mut Self, loaded: file::Loaded| {
            let sent_before = changed_since
                .as_ref()
                .is_some_and(|paths| !paths.contains(loaded.change.path()));
            briefing.add(loaded, sent_before, target, options, &config);
        };
        // A secret in one file may also stand, unrecognisably, in any other. So a change that has
        // secrets is read twice: once to learn them all, and once to mask them.
        let mut briefing = empty(masker.clone());
        let mut secrets = BTreeSet::new();
        read_each(repository, &changes, &config, |loaded| {
            secrets.extend(loaded.secrets());
            if secrets.is_empty() {
                add(&mut briefing, loaded);
            }
        })?;
        if !secrets.is_empty() {
            briefing = empty(masker.with_values(secrets));
            read_each(repository, &changes, &config, |loaded| {
                add(&mut briefing, loaded)
            })?;
        }
        briefing
            .files
            .sort_by(|one, other| one.path().cmp(other.path()));
        briefing.guidelines = guidelines;
        for Guideline { source, text } in &mut briefing.guidelines {
            *text = briefing.sources.clean_file(source, text);
        }
        for text in &mut briefing.todo_lines {
            *text = briefing.sources.clean(text);
        }
        if is_new(repository, target) {
            briefing.domains.push(&domains::NEW_REPOSITORY);
        }
        Ok(briefing)
    }

    /// Takes what is needed from one file, so that only one file's text is held at a time.
    fn add(
        &mut self,
        loaded: file::Loaded,
        sent_before: bool,
        target: &Target,
        options: &Options,
        config: &TrustedConfig,
    ) {
        if options.rules {
            for mut finding in rules::scan(&loaded, target.kind, config, &self.sources) {
                if !options.rules_block {
                    finding.severity = finding.severity.min(crate::Severity::Minor);
                }
                if finding.reason.is_some() {
                    &mut self.allowed
                } else {
                    &mut self.hits
                }
                .push(finding);
            }
        }
        let mut own_domains = Vec::new();
        if loaded.omission.is_none() {
            for domain in domains::matching(loaded.change.path(), &loaded.new) {
                own_domains.push(domain.name);
                if self.domains.iter().all(|known| known.name != domain.name) {
                    self.domains.push(domain);
                }
            }
            self.check_completeness(&loaded);
        }
        let mut file = ChangedFile::new(loaded, sent_before, options.screening, &self.sources);
        file.domains = own_domains;
        file.shorten_if_deleted();
        self.files.push(file);
    }

    fn check_completeness(&mut self, loaded: &file::Loaded) {
        for line in loaded.added_lines() {
            self.trailing_whitespace += usize::from(line.text.ends_with([' ', '\t']));
            if self.todo_lines.len() < MAX_TODO_LINES
                && ["TODO", "FIXME", "HACK", "XXX"]
                    .iter()
                    .any(|marker| line.text.contains(marker))
            {
                self.todo_lines.push(format!(
                    "{}:{}: {}",
                    one_line(loaded.change.path()),
                    line.new,
                    line.text.trim()
                ));
            }
        }
    }

    /// The domains of a part's own files, and of the repository as a whole.
    pub fn domains_of<'a>(&'a self, part: &'a Part) -> impl Iterator<Item = &'static Domain> {
        self.domains.iter().copied().filter(|domain| {
            domain.name == domains::NEW_REPOSITORY.name
                || part
                    .files(self)
                    .any(|file| file.domains.contains(&domain.name))
        })
    }

    pub fn file(&self, path: &str) -> Option<&ChangedFile> {
        let index = self
            .files
            .binary_search_by(|file| file.path().cmp(path))
            .ok()?;
        self.files.get(index)
    }

    /// Fills in the parts of the summary that the briefing decides.
    pub fn describe(&self, summary: &mut Summary) {
        summary.diff_categories = Category::ALL
            .into_iter()
            .map(|category| (category, Vec::new()))
            .collect();
        let mut coverage = Coverage::default();
        for file in &self.files {
            let path = file.path().to_owned();
            summary.diff_stats.insert(
                path.clone(),
                DiffStat {
                    additions: file.added.len(),
                    deletions: file.removed.len(),
                },
            );
            summary
                .diff_categories
                .entry(Category::of(&file.change))
                .or_default()
                .push(path.clone());
            if file.change.after().is_none() {
                summary.completeness_checks.deleted_files.push(path.clone());
            }
            summary.notes.extend(file.unread_submodule());
            match file.omission.zip(file.why_omitted()) {
                None => coverage.reviewed.push(path),
                Some((omission, reason)) => {
                    if omission.is_gap(summary.used_model) {
                        summary.add_gap(Gap::of_the_change(format!("{} was not reviewed: {reason}. If it need not be, list it under `ignore` in .playrunner.yml", one_line(&path))));
                    }
                    coverage.omitted.push(Omitted { path, reason });
                }
            }
        }
        summary.coverage = coverage;
        summary.lasting_gaps = summary.gaps.len();
        let shortened = self.files.iter().filter(|file| file.is_shortened).count();
        if shortened > 0 && summary.used_model {
            summary.notes.push(format!(
                "The lenses are shown only the start of {}.",
                count(shortened, "long deleted file")
            ));
        }
        summary.completeness_checks.todo_fixme =
            self.todo_lines.iter().map(|line| clip(line, 200)).collect();
        summary.completeness_checks.trailing_whitespace = self.trailing_whitespace;
        summary.domains = self
            .domains
            .iter()
            .map(|domain| domain.name.to_owned())
            .collect();
        summary.allowed.clone_from(&self.allowed);
        summary.uncommitted.clone_from(&self.uncommitted);
        summary
            .notes
            .extend(self.notes.iter().map(|note| self.sources.clean(note)));
    }
}

fn read_each(
    repository: &Repository,
    changes: &[Change],
    config: &TrustedConfig,
    mut take: impl FnMut(file::Loaded),
) -> Result<(), Error> {
    for change in changes {
        let loaded = file::Loaded::read(repository, change.clone(), config)?;
        let left_behind = loaded.hidden_removal(repository, config)?;
        std::iter::once(loaded)
            .chain(left_behind)
            .for_each(&mut take);
    }
    Ok(())
}

/// A digest of all that the trusted revision adds to a review, which most commits to it leave
/// as it is. Where that cannot be read, the review will say why.
pub(crate) fn trusted_digest(target: &Target, policy: &Policy) -> String {
    let content = || -> Result<_, Error> {
        fetch_missing(target)?;
        let changes = target.head.changes_by_path(&target.base)?;
        let config = TrustedConfig::read_under(&target.trusted, policy)?;
        let guidelines = config.guidelines(&target.trusted, &changes)?;
        let checklist = config::read_first(&target.trusted, &crate::checklist::FILES)?;
        Ok(serde_json::json!([config.shaping, guidelines, checklist]).to_string())
    };
    content().map_or_else(
        |_| target.trusted.id().to_string(),
        playrunner_files::sha256_hex,
    )
}

/// Gets what a partial clone lacks of the changed files and the configuration, all at once.
fn fetch_missing(target: &Target) -> Result<(), Error> {
    let Target {
        base,
        head,
        trusted,
        ..
    } = target;
    if !head.repository().is_partial() {
        return Ok(());
    }
    let changes = head.changes_by_path(base)?;
    let changed = changes
        .iter()
        .flat_map(|change| [change.before(), change.after()]);
    let configuration = trusted
        .entries()?
        .iter()
        .filter(|entry| TrustedConfig::may_read(&entry.path));
    let wanted = changed.flatten().chain(configuration);
    Ok(head
        .repository()
        .fetch_missing(&[base, head, trusted], wanted)?)
}

/// The trusted configuration, and a warning if the change is about a file that cannot be read.
fn configuration(
    target: &Target,
    policy: &Policy,
    changes: &[Change],
) -> Result<(TrustedConfig, Option<String>), Error> {
    let edited = !target.kind.is_audit()
        && changes
            .iter()
            .any(|change| TrustedConfig::is_settings_file(change.path()));
    let still_broken = edited
        .then(|| TrustedConfig::read(&target.head).err())
        .flatten();
    let warning =
        still_broken.map(|error| format!("{error}. Later reviews will fail until it is mended"));
    match TrustedConfig::read_under(&target.trusted, policy) {
        // Otherwise the change that mends a broken file could never pass.
        Err(error @ Error::Config { .. }) if edited => {
            let ignored = format!("{error}. It was ignored, since this change edits it");
            Ok((
                TrustedConfig::refining(&target.trusted, policy, Default::default())?,
                warning.or(Some(ignored)),
            ))
        }
        config => Ok((config?, warning)),
    }
}

/// The paths that the earlier review, where there is one, did not read as they are now.
fn changed_since_earlier(target: &Target) -> Result<Option<BTreeSet<String>>, Error> {
    let Some(Earlier {
        head: Some(earlier),
        omitted,
        ..
    }) = &target.earlier
    else {
        return Ok(None);
    };
    let mut changes = target.head.changes_from(earlier)?;
    // The instructions for a file may have changed, though the file has not.
    for file in config::SETTINGS_FILES {
        if earlier.entry(file)? != target.trusted.entry(file)? {
            changes = target.head.changes_from(&target.base)?;
        }
    }
    let sides = changes
        .iter()
        .flat_map(|change| [change.before(), change.after()]);
    let changed = sides.flatten().map(|entry| &entry.path);
    Ok(Some(changed.chain(omitted).cloned().collect()))
}

fn is_new(repository: &Repository, target: &Target) -> bool {
    // What is staged has no history of its own.
    let tip = if target.kind == crate::Kind::Staged {
        &target.base
    } else {
        &target.head
    };
    repository
        .history_is_within(tip.id(), NEW_REPOSITORY_COMMITS)
        .unwrap_or(false)
}
