//! Finding and reading a playbook's files, within limits.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use playrunner_dialect::ExtraVars;
use playrunner_files::yaml::{self, Node};

use super::variables::{Source, Table};
use super::{Error, Gap, Outline, Place, Playbook, Surroundings, jinja};

/// How deep includes and roles may nest.
const MAX_NESTING: usize = 32;
/// How many plays, tasks and files a playbook may expand to.
const MAX_EXPANSION: usize = 100_000;

impl Place {
    pub(super) fn at(&self, node: &Node) -> Self {
        Self {
            line: node.line,
            ..self.clone()
        }
    }

    pub(super) fn key(&self, key: &Node) -> Self {
        let separator = if self.trail.is_empty() { "" } else { "." };
        Self {
            file: self.file.clone(),
            line: key.line,
            trail: format!("{}{separator}{}", self.trail, key.key_text()),
        }
    }

    pub(super) fn index(&self, index: usize, item: &Node) -> Self {
        Self {
            file: self.file.clone(),
            line: item.line,
            trail: format!("{}[{index}]", self.trail),
        }
    }

    /// A mapping's value under `name`, and its place.
    pub(super) fn field<'a>(&self, mapping: &'a Node, name: &str) -> Option<(&'a Node, Self)> {
        let (key, value) = mapping
            .as_map()?
            .iter()
            .find(|(key, _)| key.as_str() == Some(name))?;
        Some((value, self.key(key)))
    }
}

pub(super) struct Loader<'a> {
    pub surroundings: &'a Surroundings,
    pub table: Table,
    pub outline: Outline,
    pub sources: BTreeSet<PathBuf>,
    pub directories: BTreeSet<PathBuf>,
    /// How many lists of tasks are being expanded, one inside another.
    pub depth: usize,
    root: PathBuf,
    gaps: Vec<Gap>,
    parsed: HashMap<PathBuf, Option<Rc<Node>>>,
    /// The files being expanded, outermost first.
    open: Vec<PathBuf>,
    expansion: usize,
}

impl<'a> Loader<'a> {
    pub fn playbook(path: &Path, surroundings: &'a Surroundings) -> Result<Playbook, Error> {
        let failed = |cause: String| Error(format!("{}: {cause}", path.display()));
        let text = read(path).map_err(failed)?;
        let document = Rc::new(parse(&text).map_err(failed)?);
        if document.as_list().is_none_or(<[Node]>::is_empty) {
            return Err(failed(
                "a playbook is a list of plays, and this is not".into(),
            ));
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let root = fs_err::canonicalize(folder).map_err(|error| failed(error.to_string()))?;
        let file = root.join(path.file_name().unwrap_or_default());
        let mut loader = Loader {
            surroundings,
            table: Table::default(),
            outline: Outline::default(),
            sources: [file.clone()].into(),
            directories: BTreeSet::new(),
            depth: 0,
            root,
            gaps: Vec::new(),
            parsed: HashMap::new(),
            open: vec![file.clone()],
            expansion: 0,
        };
        let top = loader.place(&file, "play");
        let plays = loader.plays(&document, &file, &top);
        if loader.expansion > MAX_EXPANSION {
            return Err(failed(format!(
                "it expands to more than {MAX_EXPANSION} tasks and files"
            )));
        }
        loader.command_line();
        let variables = loader.table.finish();
        for place in std::mem::take(&mut loader.table.unparsed) {
            loader.unknown(
                &place,
                "a template that cannot be parsed, so its variables are not known".into(),
            );
        }
        let mut reported = BTreeSet::new();
        loader
            .gaps
            .retain(|gap| reported.insert((gap.place.to_string(), gap.message.clone())));
        let own_secrets = loader
            .table
            .secret_places
            .iter()
            .filter(|place| place.file == top.file);
        Ok(Playbook {
            path: path.to_owned(),
            plays,
            variables,
            secret_lines: own_secrets.map(|place| place.line).collect(),
            gaps: loader.gaps,
            outline: loader.outline,
            sources: loader.sources,
            directories: loader.directories,
            text,
            document,
        })
    }

    pub fn place(&self, file: &Path, trail: &str) -> Place {
        let file = file
            .strip_prefix(&self.root)
            .unwrap_or(file)
            .to_string_lossy()
            .into();
        Place {
            file,
            line: 1,
            trail: trail.to_owned(),
        }
    }

    pub fn unknown(&mut self, place: &Place, message: String) {
        self.gaps.push(Gap {
            message,
            is_error: false,
            place: place.clone(),
        });
    }

    pub fn error(&mut self, place: &Place, message: String) {
        // Ansible may be able to read what we cannot, and find tasks in it.
        self.outline.add_unknown();
        self.gaps.push(Gap {
            message,
            is_error: true,
            place: place.clone(),
        });
    }

    /// Counts one more thing to expand, and says whether there is room for it.
    pub fn has_room(&mut self) -> bool {
        self.expansion += 1;
        self.expansion <= MAX_EXPANSION
    }

    /// The first of `folders` that holds the file `name`. Its absence is noted.
    pub fn find(
        &mut self,
        name: &str,
        folders: &[PathBuf],
        what: &str,
        place: &Place,
    ) -> Option<PathBuf> {
        let mut path = name.to_owned();
        if let Some(playbook) = self.open.first().and_then(|file| file.parent()) {
            for spelling in ["{{ playbook_dir }}", "{{playbook_dir}}"] {
                path = path.replace(spelling, &playbook.to_string_lossy());
            }
        }
        if jinja::is_template(&path) {
            self.unknown(
                place,
                format!("the {what} `{name}` is templated, so only a run can find it"),
            );
            return None;
        }
        let found = folders
            .iter()
            .map(|folder| folder.join(&path))
            .find(|path| path.is_file());
        if found.is_none() {
            self.unknown(place, format!("the {what} `{name}` was not found"));
        }
        found.map(|path| path.components().collect())
    }

    /// A YAML file's content. Why there is none is noted.
    pub fn document(&mut self, file: &Path) -> Option<Rc<Node>> {
        if let Some(known) = self.parsed.get(file) {
            return known.clone();
        }
        self.sources.insert(file.to_owned());
        let place = self.place(file, "");
        let document = match read(file) {
            Ok(text) if is_vault(&text) => {
                self.unknown(
                    &place,
                    "encrypted with Ansible Vault, so its content is not known".into(),
                );
                None
            }
            Ok(text) => yaml::parse(&text)
                .map_err(|error| {
                    self.error(
                        &Place {
                            line: error.line,
                            ..place
                        },
                        error.message,
                    )
                })
                .ok(),
            Err(cause) => {
                self.unknown(&place, cause);
                None
            }
        };
        self.parsed
            .entry(file.to_owned())
            .or_insert(document.map(Rc::new))
            .clone()
    }

    /// Expands a file inside the one being expanded, unless that would never end.
    pub fn within<T: Default>(
        &mut self,
        file: &Path,
        from: &Place,
        expand: impl FnOnce(&mut Self, &Node, &Place) -> T,
    ) -> T {
        if self.open.iter().any(|open| open == file) || self.open.len() > MAX_NESTING {
            let name = self.place(file, "").file;
            self.outline.add_unknown();
            self.unknown(from, format!("`{name}` includes itself, or is nested over {MAX_NESTING} deep, and is not expanded again"));
            return T::default();
        }
        let Some(document) = self.has_room().then(|| self.document(file)).flatten() else {
            self.outline.add_unknown();
            return T::default();
        };
        self.open.push(file.to_owned());
        let expanded = expand(self, &document, &self.place(file, &from.trail));
        self.open.pop();
        expanded
    }

    /// Defines the variables of a file, or of every file below a folder.
    pub fn define_from(&mut self, path: &Path, source: Source, secret: bool) {
        let files = walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        for file in files.filter(|entry| entry.file_type().is_file()) {
            let name = file.file_name().to_string_lossy();
            let is_data = file
                .path()
                .extension()
                .is_none_or(|end| end == "yml" || end == "yaml" || end == "json");
            if file.depth() > 0 && (name.starts_with('.') || name.ends_with('~') || !is_data) {
                continue;
            }
            if let Some(document) = self.document(file.path()) {
                let secret = secret || name.contains("vault") || name.contains("secret");
                self.table
                    .define_all(&document, source, &self.place(file.path(), ""), secret);
            }
        }
    }

    pub fn inventory_variables(&mut self, folder: &Path) {
        self.define_from(&folder.join("group_vars"), Source::GroupVars, false);
        self.define_from(&folder.join("host_vars"), Source::HostVars, false);
    }

    fn command_line(&mut self) {
        let Surroundings {
            inventories,
            extra_variables,
            ..
        } = self.surroundings;
        for inventory in inventories {
            let place = self.place(inventory, "");
            if inventory.is_dir() {
                self.inventory_variables(inventory);
                continue;
            }
            self.inventory_variables(inventory.parent().unwrap_or(inventory));
            match read(inventory).map(|text| (yaml::parse(&text), text)) {
                Ok((_, text)) if text.starts_with("#!") => {
                    self.unknown(&place, "an inventory script, which is not run".into())
                }
                Ok((Ok(groups), _)) if groups.as_map().is_some() => self.groups(&groups, &place),
                Ok((_, text)) => {
                    for (line, text) in (1..)
                        .zip(text.lines())
                        .filter(|(_, text)| !text.trim_start().starts_with(['#', ';']))
                    {
                        self.assignments(
                            pairs(&text.replace(" = ", "=")),
                            Source::Inventory,
                            &Place {
                                line,
                                ..place.clone()
                            },
                            false,
                        );
                    }
                }
                Err(cause) => self.unknown(&place, cause),
            }
        }
        for (line, argument) in (1..).zip(extra_variables) {
            let place = Place {
                file: "-e".into(),
                line,
                trail: "extra_vars".into(),
            };
            match ExtraVars::of(argument) {
                ExtraVars::File(file) if Path::new(file).is_file() => {
                    self.define_from(Path::new(file), Source::ExtraVars, false)
                }
                ExtraVars::File(file) => {
                    self.error(&place, format!("the variables file `{file}` was not found"))
                }
                ExtraVars::Document(text) => match yaml::parse(text) {
                    Ok(mapping) => {
                        self.table
                            .define_all(&mapping, Source::ExtraVars, &place, false)
                    }
                    Err(error) => self.error(&place, error.message),
                },
                ExtraVars::Pairs(text) => {
                    self.assignments(ExtraVars::pairs(text), Source::ExtraVars, &place, false)
                }
                ExtraVars::BarePath => {}
            }
        }
    }

    fn groups(&mut self, groups: &Node, place: &Place) {
        for (_, group) in groups.as_map().unwrap_or_default() {
            let hosts = group
                .get("hosts")
                .and_then(Node::as_map)
                .unwrap_or_default();
            for variables in hosts
                .iter()
                .map(|(_, variables)| variables)
                .chain(group.get("vars"))
            {
                self.table
                    .define_all(variables, Source::Inventory, place, false);
            }
            if let Some(children) = group.get("children") {
                self.groups(children, place);
            }
        }
    }

    /// Defines the variables of `a=1 b=2`.
    pub fn assignments<'t>(
        &mut self,
        pairs: impl Iterator<Item = (&'t str, &'t str)>,
        source: Source,
        place: &Place,
        secret: bool,
    ) {
        for (name, value) in pairs {
            let value = Node {
                line: place.line,
                ..Node::from_json(value.into())
            };
            self.table.define(name, source, place, Some(&value), secret);
        }
    }
}

/// The `key=value` words of a module's one-line form.
pub(super) fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    static PAIR: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let pattern =
            r#"(?:^|[ \t\n])([A-Za-z_][A-Za-z0-9_]*)=("[^"]*"|'[^']*'|(?:\{\{.*?\}\}|[^ \t\n])*)"#;
        regex::Regex::new(pattern).expect("a valid pattern")
    });
    PAIR.captures_iter(text).map(|pair| {
        let (_, [name, value]) = pair.extract();
        (name, value.trim_matches(['"', '\'']))
    })
}

pub(super) fn read(path: &Path) -> Result<String, String> {
    playrunner_files::read_text(path).map_err(|error| format!("cannot be read: {error}"))
}

fn is_vault(text: &str) -> bool {
    text.starts_with("$ANSIBLE_VAULT;")
}

fn parse(text: &str) -> Result<Node, String> {
    if is_vault(text) {
        return Err("encrypted with Ansible Vault. Decrypt it first".into());
    }
    yaml::parse(text).map_err(|error| error.to_string())
}
