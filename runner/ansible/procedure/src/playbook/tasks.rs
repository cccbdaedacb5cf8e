//! Tasks, blocks and includes.

use std::path::Path;

use playrunner_files::yaml::{Kind, MAX_DEPTH, Node};

use super::loader::{Loader, pairs, read};
use super::scope::{PlayState, Scope};
use super::variables::{Flow, Source};
use super::{Item, Place, jinja};

const KEYWORDS: &str = "always any_errors_fatal args async become become_exe become_flags \
    become_method become_user block changed_when check_mode collections connection debugger delay \
    delegate_facts delegate_to diff environment failed_when ignore_errors ignore_unreachable listen \
    loop loop_control module_defaults name no_log notify poll port register remote_user rescue \
    retries run_once tags throttle timeout until vars when";
/// Keywords that Ansible has removed. Without this list they would be taken for modules.
const REMOVED: [&str; 6] = [
    "always_run",
    "first_available_file",
    "static",
    "su",
    "sudo",
    "sudo_user",
];

pub(super) fn is_keyword(name: &str) -> bool {
    name.starts_with("with_") || KEYWORDS.split(' ').any(|keyword| keyword == name)
}

pub(super) fn short_name(action: &str) -> &str {
    let prefixes = ["ansible.builtin.", "ansible.legacy."];
    prefixes
        .into_iter()
        .find_map(|prefix| action.strip_prefix(prefix))
        .unwrap_or(action)
}

pub(super) fn one_or_many(node: &Node) -> &[Node] {
    match &node.kind {
        Kind::List(items) => items,
        Kind::Null => &[],
        _ => std::slice::from_ref(node),
    }
}

/// A boolean keyword's value, unless a template decides it.
pub(super) fn flag(node: &Node) -> Option<bool> {
    match node.key_text().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// A task's module and its arguments, in either spelling.
struct Action<'a> {
    module: &'a str,
    value: &'a Node,
    /// The one-line form.
    line: &'a str,
    args: Option<&'a Node>,
    place: Place,
}

impl Action<'_> {
    fn node(&self, name: &str) -> Option<&Node> {
        self.value.get(name).or_else(|| self.args?.get(name))
    }

    fn text(&self, name: &str) -> Option<String> {
        let inline = || {
            pairs(self.line)
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_owned())
        };
        self.node(name).map(Node::key_text).or_else(inline)
    }

    /// The argument `name`, or else the line up to its first `key=value`.
    fn subject(&self, name: &str) -> Option<String> {
        let before_pairs = match pairs(self.line).next() {
            Some((key, _)) => self.line.split(&format!("{key}=")).next()?,
            None => self.line,
        };
        self.text(name)
            .or_else(|| Some(before_pairs.trim().to_owned()).filter(|text| !text.is_empty()))
    }
}

impl Loader<'_> {
    pub fn task_file(
        &mut self,
        file: &Path,
        from: &Place,
        scope: &Scope,
        play: &mut PlayState,
    ) -> Vec<Item> {
        let scope = Scope {
            folder: file.parent().unwrap_or(file).to_owned(),
            ..scope.clone()
        };
        self.within(file, from, |loader, list, place| {
            loader.tasks(list, place, &scope, play)
        })
    }

    pub fn tasks(
        &mut self,
        list: &Node,
        place: &Place,
        scope: &Scope,
        play: &mut PlayState,
    ) -> Vec<Item> {
        if list.as_list().is_none() && !list.is_null() {
            self.error(&place.at(list), "expected a list of tasks".into());
        }
        if self.depth == MAX_DEPTH {
            let message = format!("blocks and includes over {MAX_DEPTH} deep are not expanded");
            self.unknown(place, message);
            self.outline.add_unknown();
            return Vec::new();
        }
        self.depth += 1;
        let mut items = Vec::new();
        for (index, node) in list.as_list().unwrap_or_default().iter().enumerate() {
            if !self.has_room() {
                break;
            }
            items.extend(self.item(node, &place.index(index, node), scope, play));
        }
        self.depth -= 1;
        items
    }

    fn item(
        &mut self,
        node: &Node,
        place: &Place,
        outer: &Scope,
        play: &mut PlayState,
    ) -> Vec<Item> {
        let scope = outer.inherit(self, node, place);
        self.keywords(node, place, scope.no_log);
        let name = node.get("name").filter(|name| !name.is_null());
        let name = name.map(Node::key_text);
        if node.get("block").is_some() {
            if let Some(name) = &name {
                self.outline.add(name, &scope);
            }
            let [body, rescue, always] = ["block", "rescue", "always"].map(|part| {
                place
                    .field(node, part)
                    .map_or_else(Vec::new, |(list, place)| {
                        self.tasks(list, &place, &scope, play)
                    })
            });
            return vec![Item::Block {
                body,
                rescue,
                always,
            }];
        }
        let Some(action) = self.action(node, place) else {
            return Vec::new();
        };
        let module = short_name(action.module);
        // A `meta` task is not a step, so no gate can hold it.
        if module != "meta" {
            self.outline
                .add(name.as_deref().unwrap_or(action.module), &scope);
        }
        // A dynamic include passes on its condition, but not how failures are treated.
        let included = || match module.starts_with("include_") {
            true => Scope {
                conditions: scope.conditions.clone(),
                ..outer.clone()
            },
            false => scope.clone(),
        };
        self.arguments(module, &action, &scope);
        let mut items = match module {
            "include" | "include_tasks" | "import_tasks" => {
                let name = action.subject("file").unwrap_or_default();
                let folders = [vec![scope.folder.clone()], scope.search_path("tasks")].concat();
                match self.find(&name, &folders, "task file", &action.place) {
                    Some(file) => self.task_file(&file, &action.place, &included(), play),
                    None => {
                        self.outline.add_unknown();
                        vec![scope.stand_in(&name, module, place)]
                    }
                }
            }
            "include_role" | "import_role" => {
                let name = action
                    .text("name")
                    .or_else(|| action.text("role"))
                    .unwrap_or_default();
                self.role(
                    &name,
                    &|key| action.text(key),
                    false,
                    &action.place,
                    &included(),
                    play,
                )
            }
            _ => {
                let name = name.unwrap_or_else(|| module.to_owned());
                let mut task = scope.task(name, module, place);
                task.ignores_errors |= node.get("failed_when").and_then(flag) == Some(false);
                vec![Item::Task(Box::new(task))]
            }
        };
        if let Some(Item::Task(first)) = items.first_mut() {
            let topics = ["name", "listen"]
                .into_iter()
                .filter_map(|key| node.get(key))
                .flat_map(one_or_many);
            first.topics.extend(topics.map(Node::key_text));
        }
        items
    }

    fn keywords(&mut self, node: &Node, place: &Place, secret: bool) {
        for (key, value) in node.as_map().unwrap_or_default() {
            let place = place.key(key);
            match key.key_text().as_str() {
                "when" | "block" | "rescue" | "always" => {}
                "changed_when" | "failed_when" | "until" => {
                    drop(self.table.scan_conditions(value, &place, secret))
                }
                "vars" => self
                    .table
                    .define_all(value, Source::TaskVars, &place, secret),
                "register" if value.as_map().is_some() => {
                    self.table
                        .define_all(value, Source::Register, &place, secret)
                }
                "register" => {
                    self.table
                        .define(&value.key_text(), Source::Register, &place, None, secret)
                }
                "loop_control" => {
                    for name in ["loop_var", "index_var"]
                        .into_iter()
                        .filter_map(|key| value.get(key))
                    {
                        self.table.define(
                            &name.key_text(),
                            Source::LoopControl,
                            &place.at(name),
                            None,
                            secret,
                        );
                    }
                    self.table.scan(value, &place, &Flow::default());
                }
                "name" => self.table.scan(value, &place, &Flow::default()),
                name if is_keyword(name) => {
                    self.table.scan(value, &place, &Flow { secret, into: None })
                }
                _ => {}
            }
        }
    }

    fn action<'a>(&mut self, node: &'a Node, place: &Place) -> Option<Action<'a>> {
        let mut found = Vec::new();
        for (key, value) in node.as_map().unwrap_or_default() {
            match key.as_str() {
                Some(name) if is_keyword(name) => {}
                Some(name) if !REMOVED.contains(&name) => found.push((name, value, place.key(key))),
                _ => self.error(
                    &place.key(key),
                    format!("`{}` is not a keyword of a task", key.key_text()),
                ),
            }
        }
        if found.len() != 1 {
            let names: Vec<&str> = found.iter().map(|(name, ..)| *name).collect();
            let has = if names.is_empty() {
                "none".into()
            } else {
                names.join(", ")
            };
            self.error(
                place,
                format!("a task needs exactly one module, and this has {has}"),
            );
        }
        let (mut module, value, place) = found.into_iter().next()?;
        let mut line = value.as_str().unwrap_or_default();
        if matches!(module, "action" | "local_action") {
            let words = value
                .get("module")
                .unwrap_or(value)
                .as_str()
                .unwrap_or_default()
                .trim();
            (module, line) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        }
        if short_name(module) == "include" {
            self.error(
                &place,
                "`include` was removed from Ansible; use `include_tasks` or `import_tasks`".into(),
            );
        }
        Some(Action {
            module,
            value,
            line,
            args: node.get("args"),
            place,
        })
    }

    fn arguments(&mut self, module: &str, action: &Action, scope: &Scope) {
        let (place, secret) = (&action.place, scope.no_log);
        let flow = Flow { secret, into: None };
        if module == "set_fact" {
            for (key, value) in action.value.as_map().unwrap_or_default() {
                self.table.scan(key, place, &flow);
                if key
                    .as_str()
                    .is_some_and(|name| name != "cacheable" && !jinja::is_template(name))
                {
                    self.table.define(
                        &key.key_text(),
                        Source::SetFact,
                        &place.key(key),
                        Some(value),
                        secret,
                    );
                } else {
                    self.table.scan(value, &place.key(key), &flow);
                }
            }
            return self.assignments(pairs(action.line), Source::SetFact, place, secret);
        }
        self.table.scan(action.value, place, &flow);
        if secret && !jinja::is_template(&action.value.key_text()) {
            self.table.secret_places.push(place.clone());
        }
        match module {
            "assert" => drop(
                action
                    .node("that")
                    .map(|that| self.table.scan_conditions(that, place, secret)),
            ),
            "debug" => {
                let variable = action.text("var").map(|name| Node {
                    line: place.line,
                    ..Node::from_json(name.into())
                });
                drop(variable.map(|variable| self.table.scan_conditions(&variable, place, secret)));
            }
            "include_vars" => self.include_vars(action, scope),
            "template" => {
                let source = action.text("src");
                let file = source.and_then(|name| {
                    self.find(&name, &scope.search_path("templates"), "template", place)
                });
                if let Some((file, Ok(text))) = file.map(|file| (file.clone(), read(&file))) {
                    self.table
                        .scan_text(&text, &self.place(&file, &place.trail), &flow, true);
                    self.sources.insert(file);
                }
            }
            "copy" | "script" | "unarchive" if action.text("remote_src").is_none() => {
                let command = action
                    .subject("cmd")
                    .and_then(|line| Some(line.split_whitespace().next()?.to_owned()));
                // An absolute path is seldom the project's own, and often one that the run makes.
                if let Some(name) = action
                    .text("src")
                    .or(command)
                    .filter(|name| Path::new(name).is_relative())
                {
                    let mut paths = scope
                        .search_path("files")
                        .into_iter()
                        .map(|folder| folder.join(&name));
                    self.sources.extend(paths.find(|path| path.is_file()));
                }
            }
            _ => {}
        }
    }

    fn include_vars(&mut self, action: &Action, scope: &Scope) {
        let folders = scope.search_path("vars");
        let folder = action.text("dir").and_then(|name| {
            folders
                .iter()
                .map(|base| base.join(&name))
                .find(|path| path.is_dir())
        });
        let name = action
            .subject("file")
            .or_else(|| action.text("dir"))
            .unwrap_or_default();
        let path = folder.or_else(|| self.find(&name, &folders, "variables file", &action.place));
        match (action.text("name"), path) {
            (Some(name), path) => {
                self.table.define(
                    &name,
                    Source::IncludeVars,
                    &action.place,
                    None,
                    scope.no_log,
                );
                self.sources.extend(path);
            }
            (None, Some(path)) => self.define_from(&path, Source::IncludeVars, scope.no_log),
            (None, None) => {}
        }
    }
}
