//! Reads the SARIF that a command wrote, to stdout or to a file.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use playrunner_sandbox::{Command, Output, TREE, UNPACKED};
use playrunner_text::{clip, one_line};
use regex::Regex;
use serde::Deserialize;

use crate::{CleanCopy, Failure, blocking, paths_in, pattern, word};

pub const MAX_BYTES: usize = 16 << 20;
const MAX_LOGS: usize = 16;
const MAX_RESULTS: usize = 100_000;

/// How the tools that we know of begin a log.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^\u{feff}?\{\s*(?:"\$schema"\s*:\s*"[^"]*sarif|"version"\s*:\s*"2\.1\.0"\s*,\s*"(?:runs|\$schema)"|"runs"\s*:\s*\[\s*\{\s*"(?:tool|results|invocations|artifacts|columnKind|originalUriBaseIds|automationDetails)")"#,
    )
});

/// One result of an analyser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub tool: String,
    pub rule: String,
    pub message: String,
    /// Of the level `note` or `none`.
    pub is_note: bool,
    /// In a new result, a path of the head. It is empty if the result is in no such file.
    pub path: String,
    pub first_line: usize,
    pub last_line: usize,
}

impl Remark {
    /// Such as `ruff/F401`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.tool, self.rule)
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(formatter, "{}:{}: ", self.path, self.first_line)?;
        }
        write!(
            formatter,
            "{}: {}",
            self.id(),
            clip(&one_line(&self.message), 200)
        )
    }
}

type Read = Result<Option<Vec<Remark>>, String>;

/// The results of every log, or `None` if there is none. Those in stdout are taken out of it.
pub async fn collect(
    copy: &CleanCopy<'_>,
    script: &str,
    output: &mut Output,
) -> Result<Read, Failure> {
    let is_log = |path: &&str| path.ends_with(".sarif") || path.ends_with(".sarif.json");
    let named = paths_in(script)
        .filter(is_log)
        .filter(|it| it.starts_with('/'));
    let named = Vec::from_iter(named.map(word)).join(" ");
    let find = format!(
        r"find {TREE} {named} -type f -newer {UNPACKED} -size +0 \( -name '*.sarif' -o -name '*.sarif.json' \) -print0"
    );
    let listing = copy.run(&Command::new(find)).await?.stdout;
    let paths = BTreeSet::from_iter(listing.split('\0').filter(is_log));
    if paths.len() > MAX_LOGS {
        return Ok(Err(too_many()));
    }
    let mut files = Vec::new();
    for path in paths {
        let read = Command::new(format!("head -c {} {}", MAX_BYTES + 1, word(path)));
        let read = copy.run(&read.output_limit(MAX_BYTES + 1)).await?;
        files.push(read.stdout);
    }
    let is_expected = script.to_lowercase().contains("sarif") && files.is_empty();
    let stdout = std::mem::take(&mut output.stdout);
    let read;
    (output.stdout, read) = blocking(move || read_all(&stdout, is_expected, &files)).await;
    Ok(read)
}

fn too_many() -> String {
    format!("it is in more than {MAX_LOGS} logs")
}

/// Returns the rest of `stdout` too.
fn read_all(stdout: &str, is_expected: bool, files: &[String]) -> (String, Read) {
    let (mut other, mut rest, mut logs) = (String::new(), stdout, Vec::new());
    let mut at_start = (is_expected && stdout.starts_with('{')).then_some(0);
    while let Some(start) = (OPENING.find(rest).map(|it| it.start())).or(at_start) {
        other += &rest[..start];
        match parse(&rest[start..], stdout.len()) {
            Ok((log, after)) => {
                logs.push(log);
                (rest, at_start) = (after, None);
            }
            Err(cause) => return (other, Err(cause)),
        }
        if logs.len() > MAX_LOGS {
            return (other, Err(too_many()));
        }
    }
    other += rest;
    for file in files {
        let start = OPENING.find(file).map_or(0, |it| it.start());
        match parse(&file[start..], file.len()) {
            Ok((log, _)) => logs.push(log),
            Err(cause) => return (other, Err(cause)),
        }
    }
    // A command may print the log that it also saves.
    let mut distinct: Vec<Vec<Remark>> = Vec::new();
    for log in logs {
        if !distinct.contains(&log) {
            distinct.push(log);
        }
    }
    if distinct.iter().map(Vec::len).sum::<usize>() > MAX_RESULTS {
        return (
            other,
            Err(format!("it has more than {MAX_RESULTS} results")),
        );
    }
    (other, Ok((!distinct.is_empty()).then(|| distinct.concat())))
}

/// The results of the log that `text` begins with, and what follows it.
fn parse(text: &str, stream_bytes: usize) -> Result<(Vec<Remark>, &str), String> {
    if stream_bytes > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    let text = text.trim_start_matches('\u{feff}');
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Log>();
    let log = values.next().ok_or("it is blank")?;
    let log = log.map_err(|error| format!("it is malformed: {}", clip(&error.to_string(), 200)))?;
    let remarks = log.runs.into_iter().flat_map(|run| {
        let tool = clip(&one_line(&run.tool.driver.name), 40);
        let results = run.results.unwrap_or_default().into_iter();
        (results.filter(Reported::is_fault)).map(move |result| result.into_remark(&tool))
    });
    Ok((remarks.collect(), &text[values.byte_offset()..]))
}

#[derive(Deserialize)]
struct Log {
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    tool: Tool,
    results: Option<Vec<Reported>>,
}

#[derive(Deserialize)]
struct Tool {
    driver: Driver,
}

#[derive(Deserialize)]
struct Driver {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reported {
    rule_id: Option<String>,
    kind: Option<String>,
    level: Option<String>,
    message: Message,
    locations: Option<Vec<Location>>,
    suppressions: Option<Vec<Suppression>>,
}

#[derive(Deserialize)]
struct Message {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Suppression {
    status: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: Option<Physical>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Physical {
    artifact_location: Option<Artifact>,
    region: Option<Region>,
}

#[derive(Deserialize)]
struct Artifact {
    uri: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<usize>,
    end_line: Option<usize>,
}

impl Reported {
    fn is_fault(&self) -> bool {
        let holds = |it: &Suppression| it.status.as_deref().is_none_or(|it| it == "accepted");
        !matches!(
            self.kind.as_deref(),
            Some("pass" | "notApplicable" | "informational")
        ) && !self.suppressions.iter().flatten().any(holds)
    }

    fn into_remark(self, tool: &str) -> Remark {
        let mut locations = self.locations.into_iter().flatten();
        let place = locations
            .find_map(|it| it.physical_location)
            .unwrap_or_default();
        let uri = place
            .artifact_location
            .and_then(|it| it.uri)
            .unwrap_or_default();
        let region = place.region.unwrap_or_default();
        let first_line = region.start_line.unwrap_or(1).max(1);
        Remark {
            tool: tool.to_owned(),
            rule: clip(&one_line(self.rule_id.as_deref().unwrap_or("result")), 120),
            message: clip(self.message.text.unwrap_or_default().trim(), 1000),
            is_note: matches!(self.level.as_deref(), Some("note" | "none")),
            path: (percent_encoding::percent_decode_str(&uri).decode_utf8_lossy()).into_owned(),
            first_line,
            last_line: region.end_line.unwrap_or_default().max(first_line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = r#"{"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [
        {"ruleId": "A", "message": {"text": "bad"}, "locations": [{"physicalLocation":
            {"artifactLocation": {"uri": "a%20b.py"}, "region": {"startLine": 3}}}]},
        {"ruleId": "B", "message": {"text": "excused"}, "suppressions": [{"kind": "inSource"}]},
        {"ruleId": "C", "kind": "pass", "message": {"text": "fine"}}]}]}"#;

    #[test]
    fn a_log_is_found_among_other_output_and_counted_once() {
        let (other, read) = read_all(&format!("{{}}\nlint .\n{LOG}\ndone"), false, &[LOG.into()]);
        let shown = Vec::from_iter(read.unwrap().unwrap().iter().map(Remark::to_string));
        assert_eq!(shown, ["a b.py:3: lint/A: bad"]);
        assert_eq!(other, "{}\nlint .\n\ndone");
    }

    #[test]
    fn other_json_is_no_log_and_any_cut_log_is_an_error() {
        assert_eq!(
            read_all(r#"{"version": "2.1.0", "name": "a"}"#, false, &[]).1,
            Ok(None)
        );
        for end in 1..LOG.len() {
            assert!(read_all(&LOG[..end], true, &[]).1.is_err(), "{end}");
        }
    }
}
