//! Untrusted input in a GitHub Actions script. `${{ … }}` is pasted in before the script is
//! parsed, so no quoting inside the script can contain it.

use std::sync::LazyLock;

use playrunner_files::yaml::{self, Node};
use regex::Regex;

use crate::MAX_HITS;
use crate::hit::{Match, Rule, Severity};
use crate::source::Source;

/// Events that a stranger can cause, and whose jobs hold the repository's secrets.
const PRIVILEGED_EVENTS: &str =
    "pull_request_target issues issue_comment discussion discussion_comment workflow_run";

/// Beyond these limits, fields after a bracket are ignored, which keeps the work linear.
const DEEPEST_GROUP: usize = 16;
const LONGEST_FIELDS: usize = 100;

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the tests use every pattern")
}

/// Fields whose text an outsider chooses, and the objects that hold them.
static UNTRUSTED: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"^github(\.head_ref|\.event(\.(",
        r"(issue|pull_request|discussion|comment|review|review_comment|answer)(\.(title|body))?",
        r"|pull_request\.head(\.(ref|label|repo\.(default_branch|description|homepage)))?",
        r"|(commits(\.\*)?|(workflow_run\.)?head_commit)(\.(message|(author|committer)(\.(name|email))?))?",
        r"|workflow_run(\.(head_branch|display_title|head_repository\.description|pull_requests\.\*\.head\.ref))?",
        r"|pages\.\*\.(page_name|title)|changes\.(title|body)\.from",
        r"))?)?$",
    ))
});
/// A string, a path through contexts, a closing bracket with the fields taken from it, or an operator.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"'(?u:[^'])*'|(?:[\w-]+|\))(?:\.[\w*-]+|\['[\w-]+'\]|\[[\d*]+\])*|[=!<>]=|&&|\|\||[!<>(,]",
    )
});

/// Whether this is the path of a workflow or of an action.
pub(crate) fn is_run_by_forge(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_workflow = [".github", ".gitea", ".forgejo"]
        .iter()
        .any(|forge| folder.strip_suffix("/workflows") == Some(forge));
    let stem = name.strip_suffix(".yml").or(name.strip_suffix(".yaml"));
    stem.is_some_and(|stem| is_workflow || stem == "action")
}

pub(crate) fn check(source: &Source) -> Vec<Match> {
    if !is_run_by_forge(source.path) || !source.text.contains("${{") {
        return Vec::new();
    }
    // A workflow that does not parse does not run.
    let Ok(root) = yaml::parse(source.text) else {
        return Vec::new();
    };
    let severity = match is_privileged(&root) {
        true => Severity::Critical,
        false => Severity::Major,
    };
    let jobs = root.get("jobs").and_then(Node::as_map).unwrap_or_default();
    let mut matches = Vec::new();
    for job in jobs.iter().map(|(_, job)| job).chain(root.get("runs")) {
        for step in job.get("steps").and_then(Node::as_list).unwrap_or_default() {
            if let Some(script) = script_of(step) {
                check_script(source, script, [step, job, &root], severity, &mut matches);
            }
        }
    }
    matches
}

fn is_privileged(root: &Node) -> bool {
    // YAML 1.1 reads the key `on` as true.
    let mut entries = root.as_map().unwrap_or_default().iter();
    let events = entries.find(|(key, _)| ["on", "true"].contains(&key.key_text().as_str()));
    events.is_some_and(|(_, events)| {
        let listed = events.as_list().unwrap_or(std::slice::from_ref(events));
        PRIVILEGED_EVENTS.split(' ').any(|event| {
            events.get(event).is_some() || listed.iter().any(|item| item.as_str() == Some(event))
        })
    })
}

fn script_of(step: &Node) -> Option<&Node> {
    match step.get("uses").and_then(Node::as_str) {
        Some(action) if action.starts_with("actions/github-script@") => {
            step.get("with")?.get("script")
        }
        _ => step.get("run"),
    }
}

/// `scopes` hold the `env` maps, innermost first.
fn check_script(
    source: &Source,
    script: &Node,
    scopes: [&Node; 3],
    severity: Severity,
    matches: &mut Vec<Match>,
) {
    let is_untrusted = |path: &str| match path.strip_prefix("env.") {
        Some(name) => variable(scopes, name).is_some_and(|value| {
            let mut paths = expressions(value).flat_map(printed_paths);
            paths.any(|path| UNTRUSTED.is_match(&normalise(&path.whole)))
        }),
        None => UNTRUSTED.is_match(path),
    };
    let mut cursor = source.line_span(script.line).start;
    for expression in expressions(script.as_str().unwrap_or_default()) {
        let mut paths = printed_paths(expression).into_iter();
        let Some(Printed { written: path, .. }) =
            paths.find(|path| is_untrusted(&normalise(&path.whole)))
        else {
            continue;
        };
        // Each search below may read the rest of the file.
        if matches.len() >= 10 * MAX_HITS {
            return;
        }
        let rest = &source.text[cursor..];
        let whole = rest.find(&format!("${{{{{expression}")).unwrap_or(0);
        let span = match rest[whole..].find(path) {
            Some(at) => cursor + whole + at..cursor + whole + at + path.len(),
            None => source.line_span(script.line),
        };
        cursor = span.end;
        matches.push(Match {
            rule: Rule::ActionsInjection,
            severity,
            span,
            description: format!(
                "`{path}` holds text that an outsider chooses, and is pasted into this script \
                 before it runs, so that text can run commands with the job's token and secrets."
            ),
            fix: "Put the value in the step's `env:`, and read it as \"$NAME\" in a shell or \
                  `process.env.NAME` in github-script.",
            identity: path.into(),
        });
    }
}

fn variable<'a>(scopes: [&'a Node; 3], name: &str) -> Option<&'a str> {
    let maps = scopes.into_iter().filter_map(|s| s.get("env")?.as_map());
    let mut entries = maps.flatten();
    let (_, value) = entries.find(|(key, _)| key.key_text().eq_ignore_ascii_case(name))?;
    value.as_str()
}

fn expressions(text: &str) -> impl Iterator<Item = &str> {
    let opened = text.split("${{").skip(1);
    opened.filter_map(|rest| Some(rest.split_once("}}")?.0))
}

struct Printed<'a> {
    written: &'a str,
    /// With the fields that follow its brackets: `a.number` for the `a` of `(a || b).number`.
    whole: String,
    /// A field of a function's result is not a field of its argument.
    is_argument: bool,
}

/// The paths whose text can reach an expression's result: not those that are only tested.
fn printed_paths(expression: &str) -> Vec<Printed<'_>> {
    let tokens: Vec<&str> = TOKEN.find_iter(expression).map(|m| m.as_str()).collect();
    let is_comparison = |token| matches!(token, "==" | "!=" | "<" | ">" | "<=" | ">=");
    let (mut test_depth, mut is_too_deep) = (None, false);
    // For each open bracket, the number of paths before it, and whether it is a function's.
    let mut brackets: Vec<(usize, bool)> = Vec::new();
    let mut paths: Vec<Printed> = Vec::new();
    for (index, &token) in tokens.iter().enumerate() {
        let previous = index.checked_sub(1).map_or("", |before| tokens[before]);
        let next = tokens.get(index + 1).copied().unwrap_or_default();
        match token {
            "(" => {
                let tests = ["contains", "startsWith", "endsWith", "hashFiles", "!"];
                if tests.iter().any(|name| name.eq_ignore_ascii_case(previous)) {
                    test_depth.get_or_insert(brackets.len());
                }
                brackets.push((paths.len(), previous.starts_with(char::is_alphabetic)));
            }
            _ if token.starts_with(')') => {
                is_too_deep |= brackets.len() > DEEPEST_GROUP;
                let (first, is_call) = brackets.pop().unwrap_or((paths.len(), false));
                test_depth.take_if(|opened| *opened == brackets.len());
                if !is_too_deep {
                    for path in paths[first..].iter_mut().filter(|path| !path.is_argument) {
                        path.is_argument = is_call;
                        if !is_call && token.len() <= LONGEST_FIELDS {
                            path.whole += &token[1..];
                        }
                    }
                }
            }
            _ if token.starts_with('\'') || test_depth.is_some() => {}
            _ if previous == "!" || next == "&&" => {}
            _ if is_comparison(previous) || is_comparison(next) => {}
            _ => paths.push(Printed {
                written: token,
                whole: token.into(),
                is_argument: false,
            }),
        }
    }
    paths
}

/// `GitHub['event'].commits[0]` as `github.event.commits.*`.
fn normalise(path: &str) -> String {
    let parts = path.split(['.', '[', ']', '\'']).filter(|p| !p.is_empty());
    let parts = parts.map(|part| part.parse::<u32>().map_or(part, |_| "*"));
    parts.collect::<Vec<_>>().join(".").to_ascii_lowercase()
}
