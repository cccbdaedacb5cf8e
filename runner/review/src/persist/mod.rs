//! Where reviews are kept: `BASE/PROJECT/BRANCH/DATE-HASH/`, as plaibook keeps them.

mod markdown;
mod recording;

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use playrunner_files::{PRIVATE, PUBLIC, sha256_hex, write_atomic};
use playrunner_llm::Totals;
use serde::Deserialize;
use serde_json::json;

pub(crate) use markdown::markdown;
pub(crate) use recording::Inputs;
pub use recording::Recording;

use crate::{Finding, Identity, Kind, Report, SUMMARY_VERSION, Summary, Target, Verdict};

const SUMMARY: &str = "summary.json";
const INPUTS: &str = "inputs.json";
const RECORD: &str = "calls.jsonl";
/// Holds the locks and call records of reviews that are not finished.
const PENDING: &str = ".pending";
const MAX_NAME_BYTES: usize = 120;

#[derive(Clone)]
pub struct Store {
    pub base: PathBuf,
    /// Names this run's own copies, which a later run of the same commit does not replace.
    pub run_id: String,
}

#[derive(Clone, Debug)]
pub struct Files {
    pub directory: PathBuf,
    pub summary: PathBuf,
    pub findings: PathBuf,
    pub summary_run_scoped: PathBuf,
    pub findings_run_scoped: PathBuf,
}

impl Files {
    fn new(directory: PathBuf, run_id: &str) -> Self {
        Self {
            summary: directory.join(SUMMARY),
            findings: directory.join("findings.md"),
            summary_run_scoped: directory.join(format!("summary.{run_id}.json")),
            findings_run_scoped: directory.join(format!("findings.{run_id}.md")),
            directory,
        }
    }
}

/// One branch's reviews, seen from one review.
pub(crate) struct Shelf {
    branch: PathBuf,
    /// What follows the date in this review's directory name.
    revision: String,
    key: String,
    run_id: String,
}

impl Store {
    pub(crate) fn shelf(&self, target: &Target, key: &str) -> Shelf {
        let Identity {
            project,
            branch_key,
            ..
        } = &target.identity;
        let names = project
            .split('/')
            .chain([branch_key.as_str()])
            .map(file_name);
        let (head, base) = (target.head.id().short(), target.base.id().short());
        let revision = match target.kind {
            Kind::Range | Kind::Base => format!("{head}-{base}"),
            _ => head.to_owned(),
        };
        Shelf {
            branch: self.base.join(names.collect::<PathBuf>()),
            revision,
            key: key.to_owned(),
            run_id: self.run_id.clone(),
        }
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

/// The right to run one review. The system releases it if the process dies.
pub(crate) struct Turn {
    path: PathBuf,
    _file: File,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Shelf {
    fn pending(&self, extension: &str) -> PathBuf {
        self.branch
            .join(PENDING)
            .join(&self.key[..24])
            .with_extension(extension)
    }

    /// The call record while the review is under way. Its name has no date, so it resumes on any day.
    pub fn record(&self) -> PathBuf {
        self.pending("jsonl")
    }

    /// Waits until no identical review is running.
    pub async fn lock(&self, on_wait: impl FnOnce()) -> Result<Turn, String> {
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
                return Ok(Turn { path, _file: file });
            }
            if let Some(announce) = on_wait.take() {
                announce();
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The branch's review directories, the most recently written first.
    fn reviews(&self, wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = PathBuf> {
        let directories = self
            .branch
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|directory| wanted(directory));
        let mut dated: Vec<_> = directories
            .filter_map(|directory| {
                Some((
                    directory.join(SUMMARY).metadata().ok()?.modified().ok()?,
                    directory,
                ))
            })
            .collect();
        dated.sort();
        dated.into_iter().rev().map(|(_, directory)| directory)
    }

    /// A complete review with the same key.
    pub fn cached(&self, identity: &Identity) -> Option<Report> {
        self.reviews(|directory| directory.to_string_lossy().ends_with(&self.revision))
            .find_map(|directory| {
                let mut summary: Summary = read_json(&directory.join(SUMMARY)).ok()?;
                if summary.cache_key != self.key
                    || !summary.is_complete()
                    || summary.verdict == Verdict::Incomplete
                    || summary.schema_version > SUMMARY_VERSION
                {
                    return None;
                }
                // What that run spent is not this run's.
                (summary.calls, summary.usage) = (Vec::new(), Totals::of(&[]));
                summary.phase_durations_seconds.clear();
                Some(Report {
                    files: Some(Files::new(directory, &summary.run_id)),
                    cache_hit: true,
                    ..Report::new(identity.clone(), summary)
                })
            })
    }

    /// The standing findings of the branch's latest review, which plaibook may have written.
    pub fn prior(&self) -> Vec<Finding> {
        #[derive(Deserialize)]
        struct Prior {
            findings: Vec<Finding>,
            #[serde(default)]
            gaps: Vec<String>,
        }
        let mut readable = self
            .reviews(|_| true)
            .filter_map(|directory| read_json::<Prior>(&directory.join(SUMMARY)).ok());
        let latest = readable.find(|prior| prior.gaps.is_empty());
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
        let files = Files::new(
            self.branch
                .join(format!("{}-{}", report.summary.date, self.revision)),
            &self.run_id,
        );
        report.summary.findings_path = files.findings.display().to_string();
        report.summary.run_id.clone_from(&self.run_id);
        self.write(report, inputs, &files, unfinished)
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

        let (summary, markdown) = (
            serde_json::to_vec_pretty(&report.summary)?,
            report.markdown(),
        );
        write_atomic(&files.summary_run_scoped, &summary, PRIVATE)?;
        write_atomic(&files.findings_run_scoped, &markdown, PUBLIC)?;
        write_atomic(
            files.directory.join(INPUTS),
            serde_json::to_vec_pretty(inputs)?,
            PRIVATE,
        )?;
        let has_record = self.record().exists();
        if has_record {
            write_atomic(
                files.directory.join(RECORD),
                fs_err::read(self.record())?,
                PRIVATE,
            )?;
        }
        write_atomic(&files.findings, &markdown, PUBLIC)?;
        // Last, since it is what makes the directory count as a review.
        write_atomic(&files.summary, &summary, PRIVATE)?;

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
            "run_id": self.run_id,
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

fn unwritable(error: io::Error) -> String {
    format!(
        "the review cannot be stored: {error}. Set review_output_base to a directory that can be written"
    )
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = playrunner_files::read_text(path).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))
}
