//! Roles: finding them, and what they bring into a play.

use std::path::{Path, PathBuf};

use playrunner_files::yaml::Node;

use super::loader::Loader;
use super::scope::{PlayState, Scope};
use super::tasks::is_keyword;
use super::variables::{Flow, Source};
use super::{Item, Place, jinja};

impl Loader<'_> {
    /// A play's `roles`, or a role's `dependencies`.
    pub fn listed_roles(
        &mut self,
        list: &Node,
        place: &Place,
        scope: &Scope,
        play: &mut PlayState,
    ) -> Vec<Item> {
        let mut items = Vec::new();
        for (index, entry) in list.as_list().unwrap_or_default().iter().enumerate() {
            let place = place.index(index, entry);
            let name = ["role", "name", "src"]
                .into_iter()
                .find_map(|key| entry.get(key))
                .unwrap_or(entry);
            self.table.scan(name, &place, &Flow::default());
            let scope = scope.inherit(self, entry, &place);
            for (key, value) in entry.as_map().unwrap_or_default() {
                match key.key_text().as_str() {
                    "vars" => self.table.define_all(
                        value,
                        Source::RoleParams,
                        &place.key(key),
                        scope.no_log,
                    ),
                    name if name == "role" || is_keyword(name) => {}
                    name => self.table.define(
                        name,
                        Source::RoleParams,
                        &place.key(key),
                        Some(value),
                        scope.no_log,
                    ),
                }
            }
            // Ansible runs a role once in a play, unless it is given other parameters.
            let bare = entry.as_map().is_none_or(|fields| fields.len() == 1);
            let identity = if bare {
                name.key_text()
            } else {
                entry.key_text()
            };
            let repeated = !play.roles.insert(identity);
            items.extend(self.role(&name.key_text(), &|_| None, repeated, &place, &scope, play));
        }
        items
    }

    /// `entry_point` gives the file that `tasks_from` and its kin name.
    pub fn role(
        &mut self,
        name: &str,
        entry_point: &dyn Fn(&str) -> Option<String>,
        repeated: bool,
        place: &Place,
        scope: &Scope,
        play: &mut PlayState,
    ) -> Vec<Item> {
        let Some(folder) = self.find_role(name, scope, place) else {
            self.outline.add_unknown();
            return vec![scope.stand_in(name, "role", place)];
        };
        let part = |part: &str| {
            let named = entry_point(&format!("{part}_from"));
            let file = named.as_deref().unwrap_or("main");
            let mut spellings = [".yml", ".yaml", ".json", ""]
                .into_iter()
                .map(|end| folder.join(part).join(format!("{file}{end}")));
            spellings.find(|path| path.exists()).ok_or(named)
        };
        let meta = part("meta").ok();
        let settings = meta.as_ref().and_then(|file| self.document(file));
        let duplicates =
            settings.and_then(|meta| meta.get("allow_duplicates").and_then(super::tasks::flag));
        if repeated && duplicates != Some(true) {
            return Vec::new();
        }
        self.sources.insert(folder.clone());
        let scope = scope.in_role(name, &folder);
        // Ansible adds this task to a role that has a specification.
        if folder.join("meta").is_dir() {
            self.outline
                .add("Validating arguments against arg spec {{ name }}", &scope);
        }
        let mut items = meta.map_or_else(Vec::new, |file| {
            self.within(&file, place, |loader, meta, place| {
                match place.field(meta, "dependencies") {
                    Some((list, place)) => loader.listed_roles(list, &place, &scope, play),
                    None => Vec::new(),
                }
            })
        });
        for (name, source) in [
            ("defaults", Source::RoleDefaults),
            ("vars", Source::RoleVars),
        ] {
            if let Ok(path) = part(name) {
                self.define_from(&path, source, false);
            }
        }
        let inside = |part: &str| Place {
            trail: format!("{}.{part}", place.trail),
            ..place.clone()
        };
        if let (Ok(file), true) = (
            part("handlers"),
            play.handler_folders.insert(folder.clone()),
        ) {
            let scope = Scope::of_play(&scope.playbook).in_role(name, &folder);
            let handlers = self.task_file(&file, &inside("handlers"), &scope, play);
            play.handlers.extend(handlers);
        }
        match part("tasks") {
            Ok(file) => items.extend(self.task_file(&file, &inside("tasks"), &scope, play)),
            Err(Some(file)) => {
                self.find(&file, &[], "task file", place);
                self.outline.add_unknown();
                items.push(scope.stand_in(&file, "include_role", place));
            }
            Err(None) => {}
        }
        items
    }

    fn find_role(&mut self, name: &str, scope: &Scope, place: &Place) -> Option<PathBuf> {
        if jinja::is_template(name) {
            self.unknown(
                place,
                format!("the role `{name}` is templated, so only a run can find it"),
            );
            return None;
        }
        let config = &self.surroundings.config;
        let mut candidates = Vec::new();
        if let [namespace, collection, role] = name.splitn(3, '.').collect::<Vec<_>>()[..] {
            let inside: PathBuf = ["ansible_collections", namespace, collection, "roles", role]
                .iter()
                .collect();
            candidates.push(scope.playbook.join("collections").join(&inside));
            candidates.extend(config.collections.iter().map(|folder| folder.join(&inside)));
        }
        candidates.push(scope.playbook.join("roles").join(name));
        let siblings = scope.role.as_ref().and_then(|(_, folder)| folder.parent());
        let others = config
            .roles
            .iter()
            .map(PathBuf::as_path)
            .chain(siblings)
            .chain([&*scope.playbook]);
        candidates.extend(others.map(|folder: &Path| folder.join(name)));
        let found = candidates
            .into_iter()
            .find(|folder| !name.is_empty() && folder.is_dir());
        if found.is_none() {
            self.unknown(place, format!("the role `{name}` is not installed"));
        }
        found
    }
}
