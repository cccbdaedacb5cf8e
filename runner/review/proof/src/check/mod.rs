//! One checklist command: run on the head and, if that leaves a question, on the base.

mod analysis;
mod place;
mod sarif;

use std::time::{Duration, Instant};

use playrunner_sandbox::{Command, Ending, Output};
use playrunner_text::count;
use serde::{Deserialize, Serialize};

pub use sarif::Remark;

use crate::{CleanCopy, Difference, Failure, Workshop, blocking, signs};

/// Of each end of a command's output, as much as is read for signs and places.
const READ_BYTES: usize = 64 << 10;

/// What a failure on the head turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// It passes on the base, and failed twice on the head. Only this blocks.
    Regression,
    OldFailure,
    Flaky,
    MissingTool,
    /// It lacks a dependency, which the change may have added.
    NeedsDependencies,
    /// It timed out, and takes over half of the limit on the base.
    Slow,
}

impl Comparison {
    /// What follows "failed" or "timed out".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Regression => "twice, and passes on the base",
            Self::OldFailure => "here and on the base",
            Self::Flaky => "once and then passed, so it is flaky",
            Self::MissingTool => "because a tool is missing from the sandbox",
            Self::NeedsDependencies => "for want of this change's new dependencies",
            Self::Slow => "here, and nearly does on the base",
        }
    }
}

pub struct Checked {
    pub ending: Ending,
    /// Stdout, stderr, and an account of any SARIF.
    pub output: Vec<String>,
    pub comparison: Option<Comparison>,
    /// The file and line that a regression's output names.
    pub place: Option<(String, usize)>,
    /// The analyser's results that the base does not have. `None` if it wrote no SARIF.
    pub remarks: Option<Vec<Remark>>,
    /// Why its SARIF could not be read.
    pub unreadable: Option<String>,
}

pub struct Checker<'a> {
    pub workshop: &'a Workshop,
    pub difference: &'a Difference,
    pub timeout: Duration,
}

struct Run {
    /// Without any SARIF, and with only the ends of a long stream.
    output: Output,
    sarif: Result<Option<Vec<Remark>>, String>,
    took: Duration,
}

impl Checker<'_> {
    /// `copy` is of the head.
    pub async fn check(&self, copy: CleanCopy<'_>, script: &str) -> Result<Checked, Failure> {
        let Self {
            workshop,
            difference,
            ..
        } = *self;
        let head = self.run(copy, script).await?;
        let has_results = matches!(&head.sarif, Ok(Some(results)) if !results.is_empty());
        let mut base = None;
        if difference.has_base() && (has_results || !head.output.succeeded()) {
            base = Some((self.run(workshop.copy(&difference.base).await?, script)).await?);
        }
        let comparison = match &base {
            _ if head.output.succeeded() => None,
            Some(base) => Some(self.compare(&head, base, script).await?),
            None => signs::lacks_tool(&head.output).then_some(Comparison::MissingTool),
        };
        let difference = difference.clone();
        Ok(blocking(move || conclude(head, base, comparison, &difference)).await)
    }

    async fn compare(&self, head: &Run, base: &Run, script: &str) -> Result<Comparison, Failure> {
        if !base.output.succeeded() {
            return Ok(match signs::lacks_tool(&head.output) {
                true => Comparison::MissingTool,
                false => Comparison::OldFailure,
            });
        }
        if head.output.ending == Ending::TimedOut && base.took > self.timeout / 2 {
            return Ok(Comparison::Slow);
        }
        if signs::lacks_dependency(&head.output)
            && !signs::lacks_own_code(&head.output, self.difference)
            && self.workshop.may_lack_dependencies(self.difference)
        {
            return Ok(Comparison::NeedsDependencies);
        }
        let command = Command::new(script).timeout(self.timeout).output_limit(0);
        let again = self.workshop.run(&self.difference.head, &command).await?;
        Ok(match again.succeeded() {
            true => Comparison::Flaky,
            false => Comparison::Regression,
        })
    }

    async fn run(&self, copy: CleanCopy<'_>, script: &str) -> Result<Run, Failure> {
        let command = Command::new(script).timeout(self.timeout);
        let started = Instant::now();
        let mut output = copy.run(&command.output_limit(sarif::MAX_BYTES)).await?;
        let took = started.elapsed();
        let sarif = match output.ending {
            Ending::TimedOut => Ok(None),
            Ending::Exited(_) => sarif::collect(&copy, script, &mut output).await?,
        };
        for stream in [&mut output.stdout, &mut output.stderr] {
            *stream = ends(stream, 2 * READ_BYTES);
        }
        Ok(Run {
            output,
            sarif,
            took,
        })
    }
}

fn conclude(
    head: Run,
    base: Option<Run>,
    comparison: Option<Comparison>,
    difference: &Difference,
) -> Checked {
    let mut output = vec![head.output.stdout.clone(), head.output.stderr.clone()];
    let place = (base.as_ref())
        .filter(|_| comparison == Some(Comparison::Regression))
        .and_then(|base| place::named(&head.output.text(), &base.output.text(), difference));
    let earlier = match base {
        Some(base) if matches!(head.sarif, Ok(Some(_))) => match base.sarif {
            Ok(None) if base.output.succeeded() => Ok(Some(Vec::new())),
            sarif => sarif.map_err(|cause| format!("on the base, {cause}")),
        },
        _ => Ok(Some(Vec::new())),
    };
    let (mut remarks, mut unreadable) = (None, None);
    match head.sarif.and_then(|found| Ok((found, earlier?))) {
        Ok((Some(found), earlier)) => {
            let total = count(found.len(), "result");
            let new = remarks.insert(analysis::new_results(found, earlier, difference));
            let listed: String = new.iter().take(20).map(|it| format!("\n{it}")).collect();
            output.push(format!("[SARIF: {total}, {} new]{listed}", new.len()));
        }
        Ok((None, _)) => {}
        Err(cause) => unreadable = Some(cause),
    }
    Checked {
        ending: head.output.ending,
        output,
        comparison,
        place,
        remarks,
        unreadable,
    }
}

/// About `limit` bytes of `streams`. Each keeps its own ends, or a build's warnings on one would
/// push out the failed test at the end of the other.
pub fn excerpt(streams: &[String], limit: usize) -> String {
    let streams = streams.iter().map(|stream| stream.trim_end());
    let streams = Vec::from_iter(streams.filter(|stream| !stream.is_empty()));
    let fits = streams.iter().map(|it| it.len()).sum::<usize>() <= limit;
    let share = if fits { limit } else { limit / streams.len() };
    Vec::from_iter(streams.iter().map(|stream| ends(stream, share))).join("\n")
}

/// About `limit` bytes from the two ends of `text`. Compilers put the cause first, and test runners
/// put it last.
pub fn ends(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    let left_out = tail - head;
    format!(
        "{}\n[{left_out} bytes left out]\n{}",
        &text[..head],
        &text[tail..]
    )
}
