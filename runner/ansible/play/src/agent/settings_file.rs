//! Setting Ansible's stdout callback in each kind of file, changing nothing else.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Context;
use playrunner_dialect::config;
use serde_json::Value;
use serde_json::value::RawValue;
use toml_edit::{DocumentMut, Item, Table};

pub const VARIABLE: &str = "ANSIBLE_STDOUT_CALLBACK";
const INI_KEY: &str = "stdout_callback";
/// Ends the line that we add to a script.
const MARK: &str = " # playrunner";

#[derive(Clone, Copy)]
pub enum Syntax {
    /// In the object `env`.
    Json,
    /// In the table `shell_environment_policy.set`.
    Toml,
    /// A last line, which outranks earlier ones, beginning with this.
    Script(&'static str),
    Ini,
}

impl Syntax {
    pub fn get(self, text: &str) -> anyhow::Result<Option<String>> {
        Ok(match self {
            Self::Json if text.trim().is_empty() => None,
            Self::Json => serde_json::from_str::<Value>(text).context("not valid JSON")?["env"]
                [VARIABLE]
                .as_str()
                .map(str::to_owned),
            Self::Toml => {
                let document = toml(text)?;
                let value = document
                    .get("shell_environment_policy")
                    .and_then(|policy| policy.get("set")?.get(VARIABLE)?.as_str());
                value.map(str::to_owned)
            }
            Self::Script(_) => text.lines().find_map(|line| {
                Some(
                    line.trim_end()
                        .strip_suffix(MARK)?
                        .split_once('=')?
                        .1
                        .to_owned(),
                )
            }),
            Self::Ini => {
                config::setting(text, "defaults", INI_KEY).map(|(_, value)| value.to_owned())
            }
        })
    }

    /// The text with the setting changed, added, or for `None` removed.
    pub fn set(self, text: &str, value: Option<&str>) -> anyhow::Result<String> {
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        let newline = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        match (self, value) {
            (Self::Json, _) => return set_json(text, value),
            (Self::Toml, _) => return set_toml(text, value),
            (Self::Script(start), _) => {
                lines.retain(|line| !line.trim_end().ends_with(MARK));
                lines.extend(
                    value.map(|value| format!("{newline}{start}{VARIABLE}={value}{MARK}\n")),
                );
            }
            (Self::Ini, _) => {
                let setting =
                    value.map_or_else(String::new, |value| format!("{INI_KEY} = {value}\n"));
                let header = lines
                    .iter()
                    .position(|line| line.trim_start().starts_with("[defaults]"));
                match (config::setting(text, "defaults", INI_KEY), header, value) {
                    (Some((line, old)), _, Some(value)) if !old.is_empty() => {
                        let (key, rest) =
                            lines[line].split_at(lines[line].find(['=', ':']).unwrap_or(0));
                        lines[line] = format!("{key}{}", rest.replacen(old, value, 1));
                    }
                    (Some((line, _)), ..) => lines[line] = setting,
                    (None, Some(line), _) => {
                        // An indented key after ours would read as more of our value.
                        let next = lines[line + 1..].iter().find(|line| {
                            !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])
                        });
                        let indent =
                            next.map_or("", |next| &next[..next.len() - next.trim_start().len()]);
                        lines[line] =
                            format!("{}\n{indent}{setting}", lines[line].trim_end_matches('\n'));
                    }
                    (None, None, _) => lines.push(format!("{newline}[defaults]\n{setting}")),
                }
            }
        }
        Ok(lines.concat())
    }
}

/// The parser's own message quotes the file, which may hold a key.
fn toml(text: &str) -> anyhow::Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = text[..error.span().map_or(0, |span| span.start)]
            .matches('\n')
            .count()
            + 1;
        anyhow::anyhow!("not valid TOML: line {line}: {}", error.message())
    })
}

fn set_toml(text: &str, value: Option<&str>) -> anyhow::Result<String> {
    let mut document = toml(text)?;
    let mut table: &mut dyn toml_edit::TableLike = document.as_table_mut();
    for name in ["shell_environment_policy", "set"] {
        if !table.contains_key(name) {
            let mut new = Table::new();
            new.set_implicit(true);
            table.insert(name, Item::Table(new));
        }
        table = table
            .get_mut(name)
            .and_then(Item::as_table_like_mut)
            .with_context(|| format!("`{name}` is not a table"))?;
    }
    match (value, table.get_mut(VARIABLE).and_then(Item::as_value_mut)) {
        (Some(value), Some(old)) => {
            let comments = old.decor().clone();
            *old = value.into();
            *old.decor_mut() = comments;
        }
        (Some(value), None) => drop(table.insert(VARIABLE, toml_edit::value(value))),
        (None, _) => drop(table.remove(VARIABLE)),
    }
    Ok(document.to_string())
}

/// Edits the text itself, so that its spacing, order and spelling stay.
fn set_json(text: &str, value: Option<&str>) -> anyhow::Result<String> {
    let mut text = if text.trim().is_empty() {
        "{}\n".into()
    } else {
        text.to_owned()
    };
    let root = text.len() - text.trim_start().len()..text.trim_end().len();
    let Some(env) = member(&text, root.clone(), "env").context("not a JSON object")? else {
        add_member(&mut text, root, "\"env\": {}");
        return set_json(&text, value);
    };
    let value = value.map(|value| Value::from(value).to_string());
    match (
        member(&text, env.clone(), VARIABLE).context("`env` is not an object")?,
        value,
    ) {
        (Some(old), Some(value)) => text.replace_range(old, &value),
        (None, Some(value)) => add_member(&mut text, env, &format!("\"{VARIABLE}\": {value}")),
        (Some(old), None) => {
            let key = text[..old.start]
                .rfind(&format!("\"{VARIABLE}\""))
                .context("the key is spelt with escapes")?;
            let (before, after) = (text[..key].trim_end(), &text[old.end..]);
            text = match after.trim_start().strip_prefix(',') {
                Some(rest) => format!("{before}{rest}"),
                None => format!("{}{after}", before.trim_end_matches(',')),
            };
        }
        (None, None) => {}
    }
    Ok(text)
}

/// Where the value of an object's member lies.
fn member(
    text: &str,
    object: Range<usize>,
    name: &str,
) -> serde_json::Result<Option<Range<usize>>> {
    let members: HashMap<String, &RawValue> = serde_json::from_str(&text[object])?;
    Ok(members.get(name).map(|value| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        start..start + value.get().len()
    }))
}

/// Adds a first member, laid out like the one that was first.
fn add_member(text: &mut String, object: Range<usize>, member: &str) {
    let inside = object.start + 1..object.end - 1;
    let old = &text[inside.clone()];
    let new = match old.trim_start() {
        "" => {
            let line = text[..object.start].rsplit('\n').next().unwrap_or_default();
            let indent = &line[..line.len() - line.trim_start().len()];
            format!("\n{indent}  {member}\n{indent}")
        }
        rest => format!("{}{member},{old}", &old[..old.len() - rest.len()]),
    };
    text.replace_range(inside, &new);
}
