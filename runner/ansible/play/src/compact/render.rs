//! Job events as compact lines: silent about what went well, and whole about what did not.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};

use playrunner_protocol::{Event, Kind, Sink};
use playrunner_text::grammar;
use serde_json::{Value, json};

use super::result::{self, Line, text};
use super::{Details, diff};

/// The recap's counters, with the event's name for each.
const COUNTERS: [(&str, &str); 7] = [
    ("ok", "ok"),
    ("changed", "changed"),
    ("unreachable", "dark"),
    ("failed", "failures"),
    ("skipped", "skipped"),
    ("rescued", "rescued"),
    ("ignored", "ignored"),
];

/// What is known of the task that a host is running.
#[derive(Default)]
struct Progress {
    replayed: bool,
    looped: bool,
    diff: Option<String>,
}

pub struct Renderer<W> {
    output: W,
    details: Details,
    /// The first line of each task, by its id.
    headings: HashMap<String, String>,
    /// The task whose heading was printed last.
    current: Option<String>,
    hosts: HashMap<String, Progress>,
    warned: HashSet<String>,
    replayed: usize,
}

impl<W: Write + Send> Renderer<W> {
    pub fn new(output: W, details: Details) -> Self {
        Self {
            output,
            details,
            headings: HashMap::new(),
            current: None,
            hosts: HashMap::new(),
            warned: HashSet::new(),
            replayed: 0,
        }
    }

    /// Writes whole lines. A reader that has left must not stop a playbook halfway.
    pub fn write(&mut self, lines: &str) -> io::Result<()> {
        match self
            .output
            .write_all(lines.as_bytes())
            .and_then(|()| self.output.flush())
        {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }

    /// Ends the output with the line that names the details file, if anything failed.
    pub fn finish(&mut self) -> io::Result<()> {
        let line = self
            .details
            .location()
            .map(|location| grammar::line("LOG", [location]));
        self.write(&line.unwrap_or_default())
    }

    fn render(&mut self, event: &Event) -> String {
        let data = Value::Object(event.data());
        let host = text(&data["host"]);
        match event.kind {
            Kind::PlayStart => {
                self.current = None;
                self.headings.clear();
                let name = Some(text(&data["name"])).filter(|name| !name.is_empty());
                heading("PLAY", &name.unwrap_or_else(|| text(&data["pattern"])))
            }
            Kind::TaskStart => {
                let is_handler = data["is_conditional"] == true;
                let line = heading(
                    if is_handler { "HANDLER" } else { "TASK" },
                    &task_name(&data),
                );
                self.headings.insert(text(&data["task_uuid"]), line);
                if is_handler {
                    self.heading_of(&data)
                } else {
                    String::new()
                }
            }
            Kind::FileDiff => {
                self.hosts.entry(host).or_default().diff = diff::summary(&data["diff"]);
                String::new()
            }
            Kind::Ok | Kind::Failed | Kind::Skipped | Kind::Unreachable => {
                let mut progress = self.hosts.remove(&host).unwrap_or_default();
                self.replayed += usize::from(progress.replayed);
                self.result(&event.kind, &data, &mut progress)
            }
            Kind::ItemOk | Kind::ItemFailed | Kind::ItemSkipped => {
                let mut progress = self.hosts.remove(&host).unwrap_or_default();
                let lines = self.result(&event.kind, &data, &mut progress);
                self.hosts.insert(
                    host,
                    Progress {
                        looped: true,
                        ..progress
                    },
                );
                lines
            }
            Kind::VarsPrompt => heading("PROMPT", &text(&data["prompt"])),
            Kind::NoHostsMatched => grammar::line("WARNING", ["no hosts matched"]),
            Kind::Stats => {
                let replayed = (self.replayed > 0)
                    .then(|| grammar::line("REPLAYED", [format!("{} results", self.replayed)]));
                replayed.unwrap_or_default() + &routes(&data) + &recap(&data)
            }
            Kind::Error => message("ERROR", &event.stdout),
            Kind::Warning | Kind::SystemWarning | Kind::Deprecated => {
                message("WARNING", &event.stdout)
            }
            Kind::Verbose | Kind::Debug => match data["playrunner"]["replayed"].as_str() {
                // The gate plugin says that this host's next result comes from the journal.
                Some(host) => {
                    self.hosts.entry(host.to_owned()).or_default().replayed = true;
                    String::new()
                }
                None => plain(&event.stdout),
            },
            _ => String::new(),
        }
    }

    /// Results come in any order under `strategy: free`, so each one checks whose heading is above it.
    fn heading_of(&mut self, data: &Value) -> String {
        let id = text(&data["task_uuid"]);
        if self.current.replace(id.clone()).as_ref() == Some(&id) {
            return String::new();
        }
        self.headings
            .get(&id)
            .cloned()
            .unwrap_or_else(|| heading("TASK", &task_name(data)))
    }

    fn result(&mut self, kind: &Kind, data: &Value, progress: &mut Progress) -> String {
        let (host, result) = (text(&data["host"]), &data["res"]);
        // What only our callback adds, since Ansible's own events cannot tell it.
        let is = |flag: &str| data["playrunner"][flag] == true;
        let changed = is("changed") || result["changed"] == true;
        let is_item = matches!(kind, Kind::ItemOk | Kind::ItemFailed | Kind::ItemSkipped);
        let sums_up_items = progress.looped && !is_item;
        let unreachable = *kind == Kind::Unreachable || result["unreachable"] == true;
        let failed = matches!(kind, Kind::Failed | Kind::ItemFailed | Kind::Unreachable);
        let absorbed = match data {
            _ if !failed => None,
            _ if unreachable => is("ignore_unreachable").then_some(("ignored", "...ignoring\n")),
            _ if is("ignore_errors") || data["ignore_errors"] == true => {
                Some(("ignored", "...ignoring\n"))
            }
            _ => is("rescued").then_some(("rescued", "...rescued\n")),
        };
        // A replayed result was shown in the first run. Show it again only if it stops the host.
        if progress.replayed && (!failed || absorbed.is_some()) {
            return String::new();
        }
        let is_debug = text(&data["task_action"]).rsplit('.').next() == Some("debug")
            && result.get("censored").is_none();
        let mut line = if failed {
            let word = if unreachable { "unreachable" } else { "failed" };
            let brief = self.keep(absorbed.map_or(word, |(status, _)| status), data, is_item);
            let mut line = Line::new(word, &host, result);
            if unreachable {
                line.unreachable(result, brief)
            } else {
                line.failure(result, brief)
            }
            Some(line)
        } else if sums_up_items || matches!(kind, Kind::Skipped | Kind::ItemSkipped) {
            None
        } else if changed || is_debug {
            let mut line = Line::new(if changed { "changed" } else { "ok" }, &host, result);
            if is_debug {
                line.debug(result);
            }
            if let Some(diff) = progress.diff.take() {
                line.push(format!("diff: {diff}"));
            }
            Some(line)
        } else {
            None
        };
        if let Some(line) = &mut line {
            let attempts = result["attempts"]
                .as_u64()
                .filter(|attempts| *attempts > 1 || failed);
            let place = data["task_path"].as_str().filter(|path| {
                failed && !is_item && absorbed.is_none() && !unreachable && !path.is_empty()
            });
            let notes = [
                attempts.map(|attempts| format!("attempts: {attempts}")),
                (is("check_mode") && !is_debug).then(|| "check mode".into()),
                progress.replayed.then(|| "replayed".into()),
                place.map(|path| format!("at: {}", relative(path))),
            ];
            notes.into_iter().flatten().for_each(|note| line.push(note));
        }
        let mut lines = line.map(Line::finish).unwrap_or_default();
        lines += absorbed.filter(|_| !is_item).map_or("", |(_, mark)| mark);
        lines += &self.warnings(&host, result);
        if lines.is_empty() {
            lines
        } else {
            self.heading_of(data) + &lines
        }
    }

    /// Adds the failure to the details file, and returns whether that worked.
    fn keep(&mut self, status: &str, data: &Value, is_item: bool) -> bool {
        let mut entry = json!({"status": status, "host": data["host"], "task": task_name(data), "path": data["task_path"]});
        if is_item {
            entry["item"] = result::item(&data["res"]).into();
        }
        entry["result"] = result::cleaned(&data["res"]);
        self.details.add(&entry)
    }

    /// Each is shown once in a run, as Ansible does.
    fn warnings(&mut self, host: &str, result: &Value) -> String {
        let mut lines = String::new();
        for (kind, field) in [("warning", "warnings"), ("deprecated", "deprecations")] {
            for warning in result[field].as_array().into_iter().flatten() {
                let message = text(
                    warning
                        .get("msg")
                        .or(warning.pointer("/event/msg"))
                        .unwrap_or(warning),
                );
                if self.warned.insert(message.clone()) {
                    lines += &grammar::line(kind, [host, &message]);
                }
            }
        }
        lines
    }
}

impl<W: Write + Send> Sink for Renderer<W> {
    fn emit(&mut self, event: Event) -> io::Result<()> {
        let lines = self.render(&event);
        self.write(&lines)
    }
}

/// The name is the line's only field, so a vertical bar in it needs no escape.
fn heading(kind: &str, name: &str) -> String {
    format!("{kind} | {}\n", grammar::text(name.trim()))
}

fn task_name(data: &Value) -> String {
    let name = text(&data["task"]);
    match data["role"].as_str() {
        Some(role) if !role.is_empty() && !name.starts_with(&format!("{role} : ")) => {
            format!("{role} : {name}")
        }
        _ => name,
    }
}

/// A task's `file:line`, from the current directory if it lies below it.
fn relative(path: &str) -> &str {
    let below = std::env::current_dir()
        .ok()
        .and_then(|here| std::path::Path::new(path).strip_prefix(here).ok()?.to_str());
    below.unwrap_or(path)
}

/// Output that belongs to no task, such as a listing.
fn plain(output: &str) -> String {
    let output = anstream::adapter::strip_str(output).to_string();
    let lines = output.lines().filter(|line| !line.trim().is_empty());
    lines
        .map(|line| grammar::continuation("out", line))
        .collect()
}

fn message(kind: &str, output: &str) -> String {
    let output = anstream::adapter::strip_str(output).to_string();
    let mut lines = output.lines().filter(|line| !line.trim().is_empty());
    let Some(first) = lines.next().map(str::trim) else {
        return String::new();
    };
    let first = ["[WARNING]: ", "[ERROR]: ", "ERROR! "]
        .iter()
        .find_map(|lead| first.strip_prefix(lead))
        .unwrap_or(first);
    heading(kind, first)
        + &lines
            .map(|line| grammar::continuation("msg", line))
            .collect::<String>()
}

/// How many tasks of an accelerated run were warm, and why the others were not.
fn routes(stats: &Value) -> String {
    let routes = &stats["playrunner"]["accelerate"];
    let Some(ordinary) = routes["ordinary"].as_object() else {
        return String::new();
    };
    let reasons = ordinary
        .iter()
        .map(|(why, count)| format!("{why}: {count}"));
    let warm = format!("warm: {}", routes["warm"]);
    grammar::line("ROUTES", std::iter::once(warm).chain(reasons))
}

fn recap(stats: &Value) -> String {
    let maps = COUNTERS
        .iter()
        .map(|(_, name)| name)
        .chain(&["processed"])
        .filter_map(|name| stats[name].as_object());
    let hosts: BTreeSet<&String> = maps.flat_map(|counts| counts.keys()).collect();
    let fields = hosts.iter().map(|host| {
        let counts = COUNTERS.iter().filter_map(|(label, name)| {
            stats[name][host]
                .as_u64()
                .filter(|count| *count > 0)
                .map(|count| format!(" {label}={count}"))
        });
        let counts: String = counts.collect();
        format!(
            "{host}:{}",
            if counts.is_empty() { " ok=0" } else { &counts }
        )
    });
    if hosts.is_empty() {
        "RECAP | \n".into()
    } else {
        grammar::line("RECAP", fields)
    }
}
