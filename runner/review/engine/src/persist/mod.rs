//! Where reviews are kept: `BASE/PROJECT/BRANCH/DATE-HASH/`, as plaibook keeps them.

mod owner;
mod recording;
mod retention;

use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use playrunner_files::{PRIVATE, PUBLIC, sha256_hex, write_atomic};
use playrunner_llm::Totals;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use owner::{Owner, Provenance};
pub(crate) use recording::Inputs;
pub use recording::Recording;

use crate::{Finding, Gap, Identity, Kind, Report, SUMMARY_VERSION, Summary, Target};

const SUMMARY: &str = "summary.json";
const INPUTS: &str = "inputs.json";
const RECORD: &str = "calls.jsonl";
/// Holds the locks and call records of reviews that are not finished.
const PENDING: &str = ".pending";
/// Holds the reports of replays, where neither the cache nor a later review looks.
const REPLAYS: &str = "replays";
/// A branch whose last reviews were all by the rules alone has no prior review worth showing.
const MAX_PRIOR_CANDIDATES: usize = 20;
/// Among how many of a branch's latest reviews one of the same code in another commit is sought.
const MAX_AMENDED_CANDIDATES: usize = 10;
const MAX_NAME_BYTES: usize = 120;
/// How much of a key goes into a pending file's name.
const KEY_IN_NAME: usize = 24;

#[derive(Clone)]
pub struct Store {
    pub base: PathBuf,
    /// Names this run's own copies, which a later run of the same commit does not replace.
    pub run_id: String,
    /// Writes findings.md.
    pub markdown: fn(&Report) -> String,
}

#[derive(Clone, Debug)]
pub struct Files {
    markdown: fn(&Report) -> String,
    pub directory: PathBuf,
    pub summary: PathBuf,
    pub findings: PathBuf,
    pub summary_run_scoped: PathBuf,
    pub findings_run_scoped: PathBuf,
}

impl Files {
    fn new(directory: PathBuf, store: &Store) -> Self {
        let run_id = &store.run_id;
        Self {
            markdown: store.markdown,
            summary: directory.join(SUMMARY),
            findings: directory.join("findings.md"),
            summary_run_scoped: directory.join(format!("summary.{run_id}.json")),
            findings_run_scoped: directory.join(format!("findings.{run_id}.md")),
            directory,
        }
    }

    /// Points at this run's own copies, for when summary.json and findings.md are another review's.
    fn run_scoped(self) -> Self {
        Self {
            summary: self.summary_run_scoped.clone(),
            findings: self.findings_run_scoped.clone(),
            ..self
        }
    }

    /// Where `report` will go, which its summary is told.
    fn assign(report: &mut Report, branch: &Path, revision: Option<&str>, store: &Store) -> Self {
        let summary = &mut report.summary;
        let name = format!("{}-{}", summary.date, revision.unwrap_or(&summary.commit));
        let files = Self::new(branch.join(name), store);
        summary.findings_path = files.findings.display().to_string();
        summary.run_id.clone_from(&store.run_id);
        files
    }

    fn write(&self, report: &Report, as_latest: bool) -> io::Result<()> {
        let (summary, markdown) = (
            serde_json::to_vec_pretty(&report.summary)?,
            (self.markdown)(report),
        );
        let copies = [
            (&self.findings_run_scoped, &self.summary_run_scoped),
            (&self.findings, &self.summary),
        ];
        for (findings_path, summary_path) in copies.into_iter().take(1 + usize::from(as_latest)) {
            write_atomic(findings_path, &markdown, PUBLIC)?;
            // Last, since it is what makes the rest count as a review.
            write_atomic(summary_path, &summary, PRIVATE)?;
        }
        Ok(())
    }
}

/// One branch's reviews, seen from one review.
pub(crate) struct BranchStore {
    branch: PathBuf,
    /// What follows the date in this review's directory name.
    revision: String,
    key: String,
    /// Names the lock and the call record.
    record_key: String,
    store: Store,
    owner: Owner,
    uncommitted: Option<String>,
}

impl Store {
    fn branch(&self, identity: &Identity) -> PathBuf {
        let names = identity
            .project
            .split('/')
            .chain([identity.branch_key.as_str()]);
        self.base.join(names.map(file_name).collect::<PathBuf>())
    }

    pub(crate) fn for_target(&self, target: &Target, key: &str, record_key: &str) -> BranchStore {
        let (head, base) = (target.head.id().short(), target.base.id().short());
        let revision = match target.kind {
            Kind::Range | Kind::Base => format!("{head}-{base}"),
            _ => head.to_owned(),
        };
        let branch = self.branch(&target.identity);
        BranchStore {
            record_key: record_key.to_owned(),
            branch,
            revision,
            key: key.to_owned(),
            store: self.clone(),
            owner: Owner::of(target),
            uncommitted: target.uncommitted.clone(),
        }
    }

    /// The files of the stored review `summary`, which was read from `path`.
    fn files_of(&self, path: &Path, summary: &Summary) -> Option<Files> {
        let store = Self {
            run_id: summary.run_id.clone(),
            ..self.clone()
        };
        let files = Files::new(path.parent()?.to_owned(), &store);
        // A review with other settings may since have overwritten summary.json.
        let is_latest = fs_err::read(&files.summary).ok() == fs_err::read(path).ok();
        Some(if is_latest { files } else { files.run_scoped() })
    }

    /// Gives a restored report files: those that already say the same, or else new ones, which
    /// replace no summary.json or findings.md.
    pub fn keep(&self, report: &mut Report) -> Result<(), String> {
        let outcome = |summary: &Summary| {
            let each = (summary.findings.iter().filter(|it| !it.is_refuted()))
                .map(|it| (it.fingerprint.clone(), it.severity, it.dismissed));
            (
                summary.head_id.clone(),
                summary.verdict,
                Vec::from_iter(each),
            )
        };
        let of_commit = children(&self.branch(&report.identity)).filter(|directory| {
            directory
                .to_string_lossy()
                .ends_with(&report.summary.commit)
        });
        let wanted = outcome(&report.summary);
        let stored = run_summaries(of_commit).find(|(_, summary)| outcome(summary) == wanted);
        if let Some((path, summary)) = stored {
            report.files = self.files_of(&path, &summary);
            (report.summary.findings_path, report.summary.run_id) =
                (summary.findings_path, summary.run_id);
            return Ok(());
        }
        let files = Files::assign(report, &self.branch(&report.identity), None, self);
        let write = || {
            fs_err::create_dir_all(&files.directory)?;
            files.write(report, !files.summary.exists())
        };
        write().map_err(unwritable)?;
        report.files = Some(files);
        Ok(())
    }
}

/// A project's or branch's name as one directory, whatever it holds.
fn file_name(name: &str) -> String {
    let plain = name.replace(
        |character: char| character.is_control() || matches!(character, '/' | '\\'),
        "-",
    );
    match plain.as_str() {
        "" | "." | ".." | PENDING => format!("_{plain}"),
        _ if plain.len() > MAX_NAME_BYTES => format!(
            "{}-{}",
            &plain[..plain.floor_char_boundary(MAX_NAME_BYTES)],
            &sha256_hex(name)[..8]
        ),
        _ => plain,
    }
}

/// A file lock that keeps identical reviews from running at once. It ends if the process dies.
pub(crate) struct ReviewLock {
    path: PathBuf,
    _file: File,
}

impl Drop for ReviewLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl BranchStore {
    fn pending(&self, extension: &str) -> PathBuf {
        self.branch
            .join(PENDING)
            .join(&self.record_key[..KEY_IN_NAME])
            .with_extension(extension)
    }

    /// The call record while the review is under way. Its name has no date, so it resumes on any day.
    pub fn record(&self) -> PathBuf {
        let unhosted = self.pending("jsonl");
        // The record quotes the previous review, so a fork at the same commit must not share it.
        match &self.owner.id {
            Some(id) if !unhosted.exists() => self.pending(&format!("{id}.jsonl")),
            _ => unhosted,
        }
    }

    /// Waits until no identical review is running.
    pub async fn lock(&self, on_wait: impl FnOnce()) -> Result<ReviewLock, String> {
        let path = self.pending("lock");
        let attempt = || -> io::Result<Option<File>> {
            fs_err::create_dir_all(self.branch.join(PENDING))?;
            let file = fs_err::File::create(&path)?.into_parts().0;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => Ok(None),
                // Where a network file system has no locks, the worst is to pay twice.
                Err(TryLockError::Error(_)) => Ok(Some(file)),
                // The last holder removes the file, and a lock on a removed file excludes nobody.
                Ok(()) => Ok((path.metadata().ok().map(|named| named.ino())
                    == Some(file.metadata()?.ino()))
                .then_some(file)),
            }
        };
        let mut on_wait = Some(on_wait);
        loop {
            if let Some(file) = attempt().map_err(unwritable)? {
                return Ok(ReviewLock { path, _file: file });
            }
            if let Some(announce) = on_wait.take() {
                announce();
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The latest review with the same key, if another run could add nothing to it.
    pub fn cached(&self, target: &Target) -> Option<Report> {
        let identity = &target.identity;
        let mut directories = Vec::from_iter(children(&self.branch));
        directories.sort_by_cached_key(|it| std::cmp::Reverse(modified(it)));
        let candidates = directories.into_iter().enumerate().filter(|(age, it)| {
            *age < MAX_AMENDED_CANDIDATES || it.to_string_lossy().ends_with(&self.revision)
        });
        let (path, mut summary) =
            run_summaries(candidates.map(|it| it.1)).find(|(path, summary)| {
                // A forced review that broke off, and found no blocker, takes nothing from a whole one.
                (summary.is_finished() || summary.blocking().next().is_some())
                    && summary.cache_key == self.key
                    && self.owner.owns(&Provenance::of(summary), path)
            })?;
        if !summary.is_final() || summary.schema_version > SUMMARY_VERSION {
            return None;
        }
        let files = self.store.files_of(&path, &summary)?;
        let head = target.head.id();
        (summary.commit, summary.head_id) = (head.short().to_owned(), head.to_string());
        summary.target.clone_from(&identity.label);
        summary.gaps = Vec::from_iter(summary.gaps.into_iter().map(Gap::of_the_change));
        // What that run spent is not this run's.
        (summary.calls, summary.usage) = (Vec::new(), Totals::of(&[]));
        summary.phase_durations_seconds.clear();
        summary.uncommitted.clone_from(&self.uncommitted);
        Some(Report {
            files: Some(files),
            cache_hit: true,
            ..Report::new(identity.clone(), summary)
        })
    }

    /// The standing findings of this repository's latest whole review of the branch, which
    /// plaibook may have written.
    pub fn prior(&self) -> Vec<Finding> {
        #[derive(Deserialize)]
        struct Prior {
            findings: Vec<Finding>,
            #[serde(default)]
            gaps: Vec<String>,
            used_model: Option<bool>,
            #[serde(flatten)]
            provenance: Provenance,
        }
        let summaries = children(&self.branch).map(|directory| directory.join(SUMMARY));
        let is_whole = |prior: &Prior| prior.gaps.is_empty() && prior.used_model != Some(false);
        // Checking ownership can start git, so it is done only for reviews that could be chosen.
        let latest = newest_first::<Prior>(summaries)
            .filter(|(path, prior)| !is_whole(prior) || self.owner.owns(&prior.provenance, path))
            .map(|(_, prior)| prior)
            .take(MAX_PRIOR_CANDIDATES)
            .find(is_whole);
        latest
            .into_iter()
            .flat_map(|prior| prior.findings)
            .filter(Finding::stands)
            .collect()
    }

    /// Writes the report's files, and says where. An `unfinished` review's record stays pending.
    pub fn store(
        &self,
        report: &mut Report,
        inputs: &Inputs,
        unfinished: bool,
    ) -> Result<PathBuf, String> {
        report.summary.repository_id.clone_from(&self.owner.id);
        let mut files = Files::assign(report, &self.branch, Some(&self.revision), &self.store);
        // A hook's check by the rules must not replace a review that was paid for.
        if !report.summary.used_model && files.directory.join(RECORD).exists() {
            files = files.run_scoped();
            files.write(report, false).map_err(unwritable)?;
        } else {
            self.write(report, inputs, &files, unfinished)
                .map_err(unwritable)?;
        }
        Ok(report.files.insert(files).directory.clone())
    }

    /// Gives a replay's report files of its own. The recording is evidence, and stays as it is.
    pub fn store_replay(&self, report: &mut Report) -> Result<PathBuf, String> {
        let place = self.branch.join(REPLAYS);
        let files = Files::assign(report, &place, Some(&self.revision), &self.store);
        fs_err::create_dir_all(&files.directory)
            .and_then(|()| files.write(report, true))
            .map_err(unwritable)?;
        Ok(report.files.insert(files).directory.clone())
    }

    fn write(
        &self,
        report: &Report,
        inputs: &Inputs,
        files: &Files,
        unfinished: bool,
    ) -> io::Result<()> {
        fs_err::create_dir_all(&files.directory)?;
        // Reviews of one commit with other settings share the directory, and must not interleave.
        let mut history = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(files.directory.join("runs.jsonl"))?;
        let _ = history.file().lock();

        write_atomic(
            files.directory.join(INPUTS),
            serde_json::to_vec_pretty(inputs)?,
            PRIVATE,
        )?;
        let has_record = self.record().exists();
        if has_record {
            keep_other_record(&files.directory, &report.summary.cache_key)?;
            write_atomic(
                files.directory.join(RECORD),
                fs_err::read(self.record())?,
                PRIVATE,
            )?;
        }
        files.write(report, true)?;

        let Summary {
            verdict,
            score_overall,
            commit,
            findings_count,
            usage,
            ..
        } = &report.summary;
        let entry = json!({
            "schema_version": SUMMARY_VERSION,
            "run_id": self.store.run_id,
            "finished_at": jiff::Timestamp::now().to_string(),
            "commit": commit,
            "verdict": verdict,
            "score": score_overall,
            "findings_count": findings_count,
            "cost_usd": usage.cost_usd,
        });
        history.write_all(format!("{entry}\n").as_bytes())?;
        if has_record && !unfinished {
            fs_err::remove_file(self.record())?;
        }
        Ok(())
    }
}

fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn modified(path: &Path) -> Option<std::time::SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// The summaries that runs have left in these reviews' directories.
fn run_summaries(
    directories: impl Iterator<Item = PathBuf>,
) -> impl Iterator<Item = (PathBuf, Summary)> {
    let is_run_scoped = |path: &PathBuf| {
        path.file_name()
            .and_then(OsStr::to_str)
            .is_some_and(|name| name.starts_with("summary.") && name != SUMMARY)
    };
    newest_first(
        directories
            .flat_map(|it| children(&it))
            .filter(is_run_scoped),
    )
}

/// The files that can be read, each only when it is asked for.
fn newest_first<T: DeserializeOwned>(
    paths: impl Iterator<Item = PathBuf>,
) -> impl Iterator<Item = (PathBuf, T)> {
    let mut dated: Vec<_> = paths
        .filter_map(|path| Some((modified(&path)?, path)))
        .collect();
    dated.sort();
    dated
        .into_iter()
        .rev()
        .filter_map(|(_, path)| read_json(&path).ok().map(|content| (path, content)))
}

/// A review with other settings stays in the cache, so its record stays too, under its run's id.
fn keep_other_record(directory: &Path, cache_key: &str) -> io::Result<()> {
    let record = directory.join(RECORD);
    match newest_first::<Summary>([directory.join(SUMMARY)].into_iter()).next() {
        Some((_, other)) if other.cache_key != cache_key && record.exists() => {
            let run_id = other.run_id.replace('/', "");
            fs_err::rename(&record, record.with_extension(format!("{run_id}.jsonl")))
        }
        _ => Ok(()),
    }
}

fn unwritable(error: io::Error) -> String {
    format!(
        "the review cannot be stored: {error}. Set review_output_base to a directory that can be written"
    )
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = playrunner_files::read_stored(path).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))
}
