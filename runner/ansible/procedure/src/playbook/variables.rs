//! Where each variable is set and read.

use std::collections::{BTreeMap, BTreeSet};

use playrunner_dialect::secrets::{HIDDEN, Secrets, has_inline_secret};
use playrunner_files::yaml::{Kind, Node, Tag};
use playrunner_text::secret::names_secret_value;
use serde::Serialize;
use serde_json::Value;

use super::Place;
use super::jinja::{self, Certainty};

const MAX_REPR: usize = 120;
/// Ansible's and Jinja's own names, beside those that begin with `ansible_`.
const BUILT_IN: &str = "cycler dict environment group_names groups hostvars inventory_dir \
    inventory_file inventory_hostname inventory_hostname_short item joiner lipsum lookup loop \
    namespace now omit play_hosts playbook_dir q query range role_name role_names role_path \
    template_destpath template_fullpath template_host template_mtime template_path \
    template_run_date template_uid undef vars";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    PlaybookVars,
    RoleDefaults,
    RoleVars,
    SetFact,
    Register,
    ExtraVars,
    VarsFiles,
    VarsPrompt,
    IncludeVars,
    RoleParams,
    TaskVars,
    LoopControl,
    GroupVars,
    HostVars,
    Inventory,
}

#[derive(Serialize)]
pub struct Definition {
    pub name: String,
    pub source: Source,
    #[serde(flatten)]
    pub place: Place,
    /// Shortened, and hidden if it is secret. None where only a run can tell.
    pub value_repr: Option<String>,
    #[serde(skip)]
    value: Option<Value>,
}

#[derive(Serialize)]
pub struct Use {
    pub name: String,
    #[serde(flatten)]
    pub place: Place,
    pub raw_expression: String,
    #[serde(skip)]
    certainty: Certainty,
    #[serde(skip)]
    flow: Flow,
}

#[derive(Default, Serialize)]
pub struct Variable {
    pub name: String,
    pub definitions: Vec<Definition>,
    pub uses: Vec<Use>,
}

impl Variable {
    /// Whether it is read, but is never set, given a default or tested for.
    pub fn is_undefined(&self) -> bool {
        self.definitions.is_empty()
            && self
                .uses
                .iter()
                .all(|used| used.certainty == Certainty::Needed)
    }

    pub fn is_unused(&self) -> bool {
        self.uses.is_empty() && !self.name.starts_with("ansible_")
    }
}

/// Where the value of an expression goes.
#[derive(Clone, Default)]
pub(super) struct Flow {
    /// Into a `no_log` task, or under a secret's name.
    pub secret: bool,
    /// Into this variable.
    pub into: Option<String>,
}

#[derive(Default)]
pub(super) struct Table {
    variables: BTreeMap<String, Variable>,
    secret_names: BTreeSet<String>,
    /// A file that is reached twice is reported once.
    seen: BTreeSet<(String, std::rc::Rc<str>, usize, bool)>,
    pub secret_places: Vec<Place>,
    pub unparsed: Vec<Place>,
}

impl Table {
    pub fn define(
        &mut self,
        name: &str,
        source: Source,
        place: &Place,
        value: Option<&Node>,
        secret: bool,
    ) {
        let secret = secret || names_secret_value(name);
        if secret || value.is_some_and(|value| value.tag == Some(Tag::Vault)) {
            self.secret_names.insert(name.to_owned());
        }
        if let Some(value) = value {
            self.scan(
                value,
                place,
                &Flow {
                    secret: false,
                    into: Some(name.to_owned()),
                },
            );
        }
        if self
            .seen
            .insert((name.to_owned(), place.file.clone(), place.line, true))
        {
            let (name, place, value) = (name.to_owned(), place.clone(), value.map(without_vault));
            let definitions = &mut self.variables.entry(name.clone()).or_default().definitions;
            definitions.push(Definition {
                name,
                source,
                place,
                value_repr: None,
                value,
            });
        }
    }

    pub fn define_all(&mut self, mapping: &Node, source: Source, place: &Place, secret: bool) {
        // Old playbooks write `vars` as a list of mappings.
        for item in mapping.as_list().unwrap_or_default() {
            self.define_all(item, source, place, secret);
        }
        for (key, value) in mapping.as_map().unwrap_or_default() {
            self.define(
                &key.key_text(),
                source,
                &place.key(key),
                Some(value),
                secret,
            );
        }
    }

    /// Notes the variables that any template in `node` reads.
    pub fn scan(&mut self, node: &Node, place: &Place, flow: &Flow) {
        match &node.kind {
            _ if node.tag == Some(Tag::Vault) => {}
            Kind::Text(text) if jinja::is_template(text) && node.tag.is_none() => {
                self.scan_text(text, &place.at(node), flow, false);
            }
            Kind::Text(text) if has_inline_secret(text) => self.secret_places.push(place.at(node)),
            Kind::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.scan(item, &place.index(index, item), flow);
                }
            }
            Kind::Map(entries) => {
                for (key, value) in entries {
                    let secret = names_secret_value(&key.key_text());
                    if secret && has_literal(&without_vault(value)) {
                        self.secret_places.push(place.at(value));
                    }
                    self.scan(key, place, flow);
                    self.scan(
                        value,
                        &place.key(key),
                        &Flow {
                            secret: secret || flow.secret,
                            ..flow.clone()
                        },
                    );
                }
            }
            _ => {}
        }
    }

    /// Scans `when` and its kin, which are expressions without braces, and returns them for display.
    pub fn scan_conditions(&mut self, node: &Node, place: &Place, secret: bool) -> Vec<String> {
        let conditions = node.as_list().unwrap_or(std::slice::from_ref(node));
        let scan = |condition: &Node| {
            let text = condition.key_text();
            let template = if jinja::is_template(&text) {
                text.clone()
            } else {
                format!("{{{{ {text} }}}}")
            };
            self.scan_text(
                &template,
                &place.at(condition),
                &Flow { secret, into: None },
                false,
            );
            let hidden = secret || jinja::words(&text).any(names_secret_value);
            if hidden {
                jinja::without_literals(&text)
            } else {
                text
            }
        };
        conditions.iter().map(scan).collect()
    }

    /// With `whole_file`, each use gets its own line.
    pub fn scan_text(&mut self, text: &str, place: &Place, flow: &Flow, whole_file: bool) {
        let (mentions, parsed) = jinja::mentions(text);
        if !parsed {
            self.unparsed.push(place.clone());
        }
        for jinja::Mention {
            name,
            expression,
            line,
            certainty,
        } in mentions
        {
            let place = Place {
                line: place.line + if whole_file { line } else { 0 },
                ..place.clone()
            };
            if flow.secret {
                self.secret_names.insert(name.to_owned());
            }
            if certainty == Certainty::Possible
                || self
                    .seen
                    .insert((name.to_owned(), place.file.clone(), place.line, false))
            {
                let (name, raw_expression, flow) =
                    (name.to_owned(), expression.to_owned(), flow.clone());
                let uses = &mut self.variables.entry(name.clone()).or_default().uses;
                uses.push(Use {
                    name,
                    place,
                    raw_expression,
                    certainty,
                    flow,
                });
            }
        }
    }

    /// The variables, with secrets hidden. A variable that flows into a secret is one.
    pub fn finish(&mut self) -> Vec<Variable> {
        let mut variables = std::mem::take(&mut self.variables);
        let mut feeding: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for used in variables.values().flat_map(|variable| &variable.uses) {
            if let Some(into) = &used.flow.into {
                feeding.entry(into).or_default().push(&used.name);
            }
        }
        let mut queue: Vec<String> = self.secret_names.iter().cloned().collect();
        while let Some(name) = queue.pop() {
            let feeders = feeding
                .get(name.as_str())
                .into_iter()
                .flatten()
                .map(|name| (*name).to_owned());
            queue.extend(feeders.filter(|feeder| self.secret_names.insert(feeder.clone())));
        }
        let is_secret = |name: &str| self.secret_names.contains(name) || names_secret_value(name);
        variables.retain(|name, variable| {
            if variable.definitions.is_empty() {
                variable
                    .uses
                    .retain(|used| used.certainty != Certainty::Possible);
            }
            let built_in =
                name.starts_with("ansible_") || BUILT_IN.split(' ').any(|word| word == name);
            !(variable.definitions.is_empty() && (built_in || variable.uses.is_empty()))
        });
        for (name, variable) in &mut variables {
            variable.name.clone_from(name);
            for definition in &mut variable.definitions {
                let Some(value) = &definition.value else {
                    continue;
                };
                definition.value_repr = Some(if is_secret(name) {
                    self.secret_places
                        .extend(has_literal(value).then(|| definition.place.clone()));
                    HIDDEN.into()
                } else {
                    playrunner_text::clip(&Secrets::default().hide(value).to_string(), MAX_REPR)
                });
            }
            for used in &mut variable.uses {
                let secret = used.flow.secret || used.flow.into.as_deref().is_some_and(is_secret);
                if secret || jinja::words(&used.raw_expression).any(is_secret) {
                    used.raw_expression = jinja::without_literals(&used.raw_expression);
                }
            }
        }
        variables.into_values().collect()
    }
}

fn without_vault(node: &Node) -> Value {
    match &node.kind {
        _ if node.tag == Some(Tag::Vault) => HIDDEN.into(),
        Kind::List(items) => items.iter().map(without_vault).collect(),
        Kind::Map(entries) => entries
            .iter()
            .map(|(key, value)| (key.key_text(), without_vault(value)))
            .collect(),
        _ => node.to_json(),
    }
}

/// Whether a value spells anything out, rather than taking it from a template or a vault.
fn has_literal(value: &Value) -> bool {
    match value {
        Value::String(text) => !(text.is_empty() || text == HIDDEN || jinja::is_template(text)),
        Value::Number(_) => true,
        Value::Array(items) => items.iter().any(has_literal),
        Value::Object(fields) => fields.values().any(has_literal),
        Value::Null | Value::Bool(_) => false,
    }
}
