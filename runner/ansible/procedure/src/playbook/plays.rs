//! Plays, and the playbooks that they import.

use std::path::Path;

use playrunner_files::yaml::Node;

use super::loader::Loader;
use super::scope::{PlayState, Scope};
use super::tasks::{flag, one_or_many, short_name};
use super::variables::{Flow, Source};
use super::{Item, Place, Play};

const TASK_LISTS: [&str; 5] = ["pre_tasks", "roles", "tasks", "post_tasks", "handlers"];
const KEYWORDS: &str = "any_errors_fatal become become_exe become_flags become_method become_user \
    check_mode collections connection debugger diff environment fact_path force_handlers \
    gather_facts gather_subset gather_timeout hosts ignore_errors ignore_unreachable \
    max_fail_percentage module_defaults name no_log order port remote_user run_once serial \
    strategy tags throttle timeout user validate_argspec";

impl Loader<'_> {
    pub fn plays(&mut self, document: &Node, file: &Path, place: &Place) -> Vec<Play> {
        let folder = file.parent().unwrap_or(file);
        if self.directories.insert(folder.to_owned()) {
            self.inventory_variables(folder);
        }
        let mut plays = Vec::new();
        for (index, node) in document.as_list().unwrap_or_default().iter().enumerate() {
            let place = place.index(index, node);
            let entries = node.as_map().unwrap_or_default();
            let import = entries.iter().find(|(key, _)| {
                matches!(short_name(&key.key_text()), "import_playbook" | "include")
            });
            if let Some((variables, place)) = place.field(node, "vars") {
                self.table
                    .define_all(variables, Source::PlaybookVars, &place, false);
            }
            if !self.has_room() {
                break;
            } else if let Some((key, name)) = import {
                let place = place.key(key);
                self.table.scan(name, &place, &Flow::default());
                if let Some(file) =
                    self.find(&name.key_text(), &[folder.to_owned()], "playbook", &place)
                {
                    plays.extend(self.within(&file, &place, |loader, document, place| {
                        loader.plays(document, &file, place)
                    }));
                } else {
                    self.outline.add_unknown();
                }
            } else if let Some(hosts) = node.get("hosts") {
                let hosts: Vec<String> = one_or_many(hosts).iter().map(Node::key_text).collect();
                plays.push(self.play(node, hosts.join(","), folder, place));
            } else {
                self.error(&place, "a play needs `hosts` or `import_playbook`".into());
            }
        }
        plays
    }

    fn play(&mut self, node: &Node, hosts: String, folder: &Path, place: Place) -> Play {
        let scope = Scope::of_play(folder).inherit(self, node, &place);
        for (key, value) in node.as_map().unwrap_or_default() {
            let (name, place) = (key.key_text(), place.key(key));
            match name.as_str() {
                "vars_files" => self.vars_files(value, folder, &place),
                "vars_prompt" => {
                    for name in one_or_many(value)
                        .iter()
                        .filter_map(|prompt| prompt.get("name"))
                    {
                        self.table.define(
                            &name.key_text(),
                            Source::VarsPrompt,
                            &place.at(name),
                            None,
                            false,
                        );
                    }
                }
                name if name == "vars" || TASK_LISTS.contains(&name) => {}
                name if KEYWORDS.split(' ').any(|keyword| keyword == name) => {
                    self.table.scan(value, &place, &Flow::default())
                }
                name => self.error(&place, format!("`{name}` is not a keyword of a play")),
            }
        }
        let mut state = PlayState::default();
        let [mut before, mut main, tasks, after, handlers] =
            TASK_LISTS.map(|list| match place.field(node, list) {
                Some((roles, place)) if list == "roles" => {
                    self.listed_roles(roles, &place, &scope, &mut state)
                }
                Some((tasks, place)) => self.tasks(tasks, &place, &scope, &mut state),
                None => Vec::new(),
            });
        if node.get("gather_facts").and_then(flag) != Some(false) {
            self.outline.add("Gathering Facts", &scope);
            before.insert(
                0,
                Item::Task(Box::new(scope.task(
                    "gather_facts".into(),
                    "gather_facts",
                    &place,
                ))),
            );
        }
        main.extend(tasks);
        state.handlers.extend(handlers);
        Play {
            name: node
                .get("name")
                .map_or_else(|| hosts.clone(), Node::key_text),
            hosts,
            place,
            sections: vec![before, main, after],
            handlers: state.handlers,
        }
    }

    fn vars_files(&mut self, list: &Node, folder: &Path, place: &Place) {
        self.table.scan(list, place, &Flow::default());
        // An inner list names alternatives. Any of them may be the one that is found.
        for name in one_or_many(list).iter().flat_map(one_or_many) {
            let folders = [folder.join("vars"), folder.to_owned()];
            if let Some(file) = self.find(
                &name.key_text(),
                &folders,
                "variables file",
                &place.at(name),
            ) {
                self.define_from(&file, Source::VarsFiles, false);
            }
        }
    }
}
