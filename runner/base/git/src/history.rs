//! What came before a revision. A history can be any size, so every question has a deadline and
//! gets what was found by then. A shallow or partial clone gives less, and never an error.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{Read, Seek, Write};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use playrunner_text::lossless;

use crate::{Commit, ObjectId, Repository, Tree};

const MAX_OUTPUT_BYTES: u64 = 8 << 20;

/// The commits that one revision descends from, itself included. Nothing later can be reached.
pub struct History<'a> {
    repository: &'a Repository,
    tip: &'a ObjectId,
    deadline: Instant,
}

/// Lines of a file, and the commit that last wrote them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blamed {
    pub commit: ObjectId,
    pub lines: RangeInclusive<usize>,
}

impl Tree {
    /// `None` for a tree that is no commit's, such as what is staged.
    pub fn history(&self, patience: Duration) -> Option<History<'_>> {
        self.repository().commit(self.id().as_str()).ok()?;
        Some(History {
            repository: self.repository(),
            tip: self.id(),
            deadline: Instant::now() + patience,
        })
    }
}

impl History<'_> {
    pub fn commit(&self, id: &ObjectId) -> Option<Commit> {
        self.repository.commit(id.as_str()).ok()
    }

    /// Who wrote these lines, the latest commit first. Lines as old as the clone are left out,
    /// since its first commit may only be where it was cut off.
    pub fn blame(&self, path: &str, ranges: &[RangeInclusive<usize>]) -> Vec<Blamed> {
        let mut command = self.command();
        command.args(["-c", "blame.showRoot=false", "blame", "--incremental"]);
        command.args(["-w", "--no-textconv", "--no-ignore-revs-file"]);
        for range in ranges {
            command.arg(format!("-L{},{}", range.start(), range.end()));
        }
        self.limit_to(&mut command, [path]);
        let (mut blamed, mut boundaries) = (Vec::<Blamed>::new(), BTreeSet::new());
        let mut current = None;
        for line in self.output(command).lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["boundary"] => boundaries.extend(current.take().map(|it: Blamed| it.commit)),
                // It ends an entry, so one that the deadline cut short is dropped.
                ["filename", ..] => blamed.extend(current.take()),
                [id, _, first, count] if current.is_none() => current = entry(id, first, count),
                _ => {}
            }
        }
        blamed.retain(|it| !boundaries.contains(&it.commit));
        blamed
    }

    /// The latest commits that changed any of `paths`, without merges. The first commit is left out,
    /// since where a clone was cut off, it seems to have added every file.
    pub fn touching<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p str>,
        limit: usize,
    ) -> Vec<ObjectId> {
        let mut command = self.command();
        command.args(["rev-list", "--no-merges", "--min-parents=1"]);
        command.arg(format!("--max-count={limit}"));
        self.limit_to(&mut command, paths);
        let listing = self.output(command);
        listing.lines().filter_map(ObjectId::parse).collect()
    }

    /// The paths that each of `commits` changed. A first commit is left out.
    pub fn paths_of(&self, commits: &[ObjectId]) -> Vec<Vec<String>> {
        let input = || -> std::io::Result<_> {
            let mut file = tempfile::tempfile()?;
            commits.iter().try_for_each(|id| writeln!(file, "{id}"))?;
            file.rewind()?;
            Ok(file)
        };
        let Ok(input) = input() else {
            return Vec::new();
        };
        let mut command = self.command();
        command.args(["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames"]);
        command.stdin(input);
        let output = self.output(command);
        let (mut fields, mut all) = (output.split_terminator('\0'), Vec::<Vec<String>>::new());
        while let Some(field) = fields.next() {
            match all.last_mut().filter(|_| field.starts_with(':')) {
                Some(paths) => paths.extend(fields.next().map(str::to_owned)),
                None => all.push(Vec::new()),
            }
        }
        all
    }

    /// Whether the deadline has passed, so that an answer may lack older commits.
    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn command(&self) -> Command {
        let mut command = self.repository.offline_command();
        command.envs([("GIT_LITERAL_PATHSPECS", "1"), ("GIT_FLUSH", "1")]);
        command
    }

    fn limit_to<'p>(&self, command: &mut Command, paths: impl IntoIterator<Item = &'p str>) {
        command.args([self.tip.as_str(), "--"]);
        for path in paths {
            command.arg(OsStr::from_bytes(&lossless::to_bytes(path)));
        }
    }

    /// What the command printed by the deadline, however it ended.
    fn output(&self, mut command: Command) -> String {
        let started = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        tracing::debug!(target: "playrunner_git", "{}: started", crate::logged::command_line(&command));
        let Ok(mut child) = started else {
            return String::new();
        };
        let (mut bytes, stdout) = (Vec::new(), child.stdout.take());
        let (reading, ended) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _reading = reading;
                stdout.map(|stdout| stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes))
            });
            let _ = ended.recv_timeout(self.deadline.saturating_duration_since(Instant::now()));
            let _ = child.kill();
        });
        let _ = child.wait();
        lossless::from_utf8(&bytes).into_owned()
    }
}

fn entry(id: &str, first: &str, count: &str) -> Option<Blamed> {
    let (first, count): (usize, usize) = (first.parse().ok()?, count.parse().ok()?);
    Some(Blamed {
        commit: ObjectId::parse(id)?,
        lines: first..=first + count.checked_sub(1)?,
    })
}
