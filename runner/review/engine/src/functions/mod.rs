//! The functions that a model may call. Each reads git objects, masks what it returns, and says
//! when that was cut.

mod history;

use std::fmt::Write;
use std::ops::ControlFlow;

use async_trait::async_trait;
use playrunner_git::Entry;
use playrunner_llm::{Function, Toolbox};
use playrunner_proof::dependencies::{self, Query};
use playrunner_sandbox::Command;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::checklist::describe_ending;
use crate::lazy_sandbox::{Failure, LazySandbox};
use crate::{Side, Sources, prompts};
use playrunner_text::{clip_bytes, one_line};

const MAX_OUTPUT_BYTES: usize = 24 << 10;
const MAX_LINE_BYTES: usize = 500;
const MAX_READ_LINES: usize = 400;
const MAX_MATCHES: usize = 80;
const MAX_SEARCHED_BYTES: usize = 2 << 20;
const UNSEARCHED_DIRECTORIES: [&str; 4] = ["node_modules", ".venv", "venv", "__pycache__"];

pub struct Functions<'a> {
    sources: Sources,
    sandbox: Option<&'a LazySandbox>,
    may_run: bool,
    withholds_messages: bool,
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
enum Request {
    ReadFile {
        path: String,
        start_line: Option<usize>,
        end_line: Option<usize>,
        revision: Option<String>,
    },
    Search {
        pattern: String,
        path: Option<String>,
        regex: Option<bool>,
    },
    FindDefinitions {
        symbol: String,
    },
    FindReferences {
        symbol: String,
    },
    TraceReachability {
        path: String,
        line: usize,
    },
    History {
        path: String,
        start_line: Option<usize>,
        end_line: Option<usize>,
        revision: Option<String>,
    },
}

impl<'a> Functions<'a> {
    /// The sandbox serves only to read dependencies, until [`Self::running`].
    pub fn new(sources: Sources, sandbox: Option<&'a LazySandbox>) -> Self {
        Self {
            sources,
            sandbox,
            may_run: false,
            withholds_messages: false,
        }
    }

    pub fn running(self) -> Self {
        Self {
            may_run: true,
            ..self
        }
    }

    pub(crate) fn withholding_messages(self, withholds_messages: bool) -> Self {
        Self {
            withholds_messages,
            ..self
        }
    }

    /// Those that only read.
    pub fn reading_specs(has_sandbox: bool) -> Vec<Function> {
        prompts::functions(has_sandbox)
            .into_iter()
            .filter(|function| !function.name.starts_with("report_") && function.name != "run")
            .collect()
    }

    async fn run(&self, arguments: &Value) -> Result<String, String> {
        let sandbox = (self.sandbox.filter(|_| self.may_run))
            .ok_or("`run` is not available in this stage")?;
        let script = arguments["command"]
            .as_str()
            .ok_or("`command` must be text")?;
        let output = sandbox
            .run(&Command::new(script).output_limit(4 << 10))
            .await;
        let output = output.map_err(not_run)?;
        Ok(format!(
            "{}\n[{}]",
            output.text().trim_end(),
            describe_ending(output.ending)
        ))
    }

    async fn read_dependency(&self, arguments: &Value) -> Result<String, String> {
        let sandbox = self.sandbox.ok_or("no dependencies are installed")?;
        let query = Query::deserialize(arguments).map_err(|error| error.to_string())?;
        (dependencies::read(sandbox.workshop().await, &query).await).map_err(not_run)
    }
}

fn not_run(failure: Failure) -> String {
    // The model could repeat the cause, with its hosts and ports, in a comment.
    let why = match &failure {
        Failure::Refused(why) => why,
        Failure::Unusable(_) => "the sandbox is not available",
    };
    format!("the command was not run, so go on by reading: {why}")
}

#[async_trait]
impl Toolbox for Functions<'_> {
    async fn call(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let result = match name {
            "run" => self.run(arguments).await,
            "read_dependency" => self.read_dependency(arguments).await,
            "history" if self.withholds_messages => {
                Err("commit messages are withheld from this review".to_owned())
            }
            "report_findings" | "report_verdict" => {
                Err(format!("`{name}` belongs to another stage"))
            }
            _ => {
                let request =
                    Request::deserialize(serde_json::json!({"name": name, "arguments": arguments}));
                let sources = self.sources.clone();
                crate::blocking(move || {
                    answer(request.map_err(|error| error.to_string())?, &sources)
                })
                .await
            }
        };
        let bounded = |text: String| match self.sources.clean(&text) {
            text if text.len() > MAX_OUTPUT_BYTES => format!(
                "{}\n[cut here: ask for less]",
                clip_bytes(&text, MAX_OUTPUT_BYTES)
            ),
            text => text,
        };
        result.map(bounded).map_err(bounded)
    }
}

fn answer(request: Request, sources: &Sources) -> Result<String, String> {
    match request {
        Request::ReadFile {
            path,
            start_line,
            end_line,
            revision,
        } => read_file(
            sources,
            side_of(revision),
            relative(&path)?,
            start_line.unwrap_or(1).max(1),
            end_line.filter(|line| *line > 0),
        ),
        Request::Search {
            pattern,
            path,
            regex,
        } => {
            let pattern = if regex == Some(true) {
                pattern
            } else {
                regex::escape(&pattern)
            };
            search(
                sources,
                &pattern,
                relative(path.as_deref().unwrap_or_default())?,
            )
        }
        Request::FindDefinitions { symbol } => {
            Ok(playrunner_context::definitions(&sources.head, &symbol).to_string())
        }
        Request::FindReferences { symbol } => {
            Ok(playrunner_context::references(&sources.head, &symbol).to_string())
        }
        Request::TraceReachability { path, line } => Ok(playrunner_context::trace_reachability(
            &sources.head,
            relative(&path)?,
            line,
        )),
        Request::History {
            path,
            start_line,
            end_line,
            revision,
        } => {
            let first = start_line.filter(|line| *line > 0);
            let lines = first.map(|first| first..=end_line.unwrap_or(first).max(first));
            history::of_file(sources, side_of(revision), relative(&path)?, lines)
        }
    }
}

fn side_of(revision: Option<String>) -> Side {
    match revision.as_deref() {
        Some("base") => Side::Old,
        _ => Side::New,
    }
}

/// Paths are only looked up in a tree's listing, so this is for a helpful message, not for safety.
fn relative(path: &str) -> Result<&str, String> {
    if path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..") {
        return Err(
            "give a path from the repository's root; nothing outside it can be read".to_owned(),
        );
    }
    Ok(if path == "." {
        ""
    } else {
        path.trim_start_matches("./").trim_end_matches('/')
    })
}

fn within<'a>(entries: &'a [Entry], path: &'a str) -> impl Iterator<Item = &'a Entry> {
    entries.iter().filter(move |entry| {
        path.is_empty()
            || entry
                .path
                .strip_prefix(path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

/// Lines `first` to `last` of `text`, each after its number.
pub(crate) fn numbered(text: &str, first: usize, last: usize) -> String {
    let lines = text.lines().zip(1..=last).skip(first.saturating_sub(1));
    lines
        .map(|(line, number)| format!("{number:>4}  {}\n", clip_bytes(line, MAX_LINE_BYTES)))
        .collect()
}

fn read_file(
    sources: &Sources,
    side: Side,
    path: &str,
    first: usize,
    last: Option<usize>,
) -> Result<String, String> {
    let entries = sources
        .tree(side)
        .entries()
        .map_err(|error| error.to_string())?;
    // The model knows an odd name only as it was spelt out.
    let spelt_so = |entry: &&Entry| path.contains('<') && one_line(&entry.path) == path;
    let stored = entries
        .iter()
        .find(spelt_so)
        .map_or(path, |entry| &entry.path);
    let Some(text) = sources
        .raw(side, stored)
        .map_err(|error| error.to_string())?
    else {
        let child = |entry: &Entry| {
            Some(one_line(
                entry.path[path.len()..]
                    .trim_start_matches('/')
                    .split_inclusive('/')
                    .next()?,
            ))
        };
        let mut children: Vec<String> = within(entries, path).filter_map(child).collect();
        children.dedup();
        return if children.is_empty() {
            Err(format!("there is no {path} in this revision"))
        } else {
            Ok(children.join("\n"))
        };
    };
    let text = sources.clean_file(stored, &text);
    let total = text.lines().count();
    let last = last
        .unwrap_or(total)
        .min(total)
        .min(first.saturating_add(MAX_READ_LINES - 1));
    let mut output = numbered(&text, first, last);
    if first > 1 || last < total || total == 0 {
        let _ = write!(output, "[cut to lines {first}-{last} of {total}]");
    }
    Ok(output)
}

/// Each line on which a match starts, with its number. A match may go on over several.
fn matching_lines<'a>(regex: &Regex, text: &'a str) -> impl Iterator<Item = (&'a str, usize)> {
    let mut starts = regex.find_iter(text).map(|found| found.start()).peekable();
    let mut end = 0;
    let lines = text.split_inclusive('\n').zip(1..);
    lines.filter_map(move |(line, number)| {
        end += line.len();
        let matches = std::iter::from_fn(|| starts.next_if(|start| *start < end)).count();
        (matches > 0).then(|| (line.trim_end_matches(['\r', '\n']), number))
    })
}

fn search(sources: &Sources, pattern: &str, path: &str) -> Result<String, String> {
    let regex = RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .size_limit(1 << 20)
        .build()
        .map_err(|error| error.to_string())?;
    let entries = sources.head.entries().map_err(|error| error.to_string())?;
    let wanted = |entry: &&Entry| {
        entry.mode.is_file()
            && !entry.path[path.len()..]
                .split('/')
                .any(|part| UNSEARCHED_DIRECTORIES.contains(&part))
    };
    let files: Vec<&Entry> = within(entries, path).filter(wanted).collect();
    if files.is_empty() {
        return Err(format!("there is no {path} in this revision"));
    }
    let (mut matches, mut read_whole) = (Vec::new(), 0);
    let searched =
        sources
            .head
            .repository()
            .each_blob(&files, MAX_SEARCHED_BYTES, |entry, blob| {
                read_whole += usize::from(blob.is_whole());
                let text = blob.text();
                if regex.is_match(&text) && !crate::briefing::is_binary(&entry.path, &text) {
                    // Matched again after masking, so that a secret cannot be spelt out by guessing.
                    let text = sources.clean_file(&entry.path, &text);
                    let found = matching_lines(&regex, &text).take(MAX_MATCHES + 1);
                    matches.extend(found.map(|(line, number)| {
                        format!(
                            "{}:{number}: {}",
                            one_line(&entry.path),
                            clip_bytes(line, MAX_LINE_BYTES)
                        )
                    }));
                }
                if matches.len() > MAX_MATCHES {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
    searched.map_err(|error| error.to_string())?;
    if matches.len() > MAX_MATCHES {
        matches.truncate(MAX_MATCHES);
        matches.push(format!(
            "[cut after {MAX_MATCHES} matches: narrow the search]"
        ));
    } else if read_whole < files.len() {
        matches.push(format!(
            "[{} files were too large to search whole, or are not in this clone]",
            files.len() - read_whole
        ));
    }
    Ok(if matches.is_empty() {
        "no matches".to_owned()
    } else {
        matches.join("\n")
    })
}
