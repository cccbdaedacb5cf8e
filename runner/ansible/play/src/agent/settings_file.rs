//! Setting Ansible's stdout callback in each kind of file, changing nothing else.

use anyhow::Context;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use playrunner_dialect::config;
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
    /// As a last line, which outranks earlier ones. The line begins with this text.
    Script(&'static str),
    Ini,
}

impl Syntax {
    pub fn get(self, text: &str) -> anyhow::Result<Option<String>> {
        Ok(match self {
            Self::Json => {
                let document = json(text)?;
                let setting = document
                    .object_value()
                    .and_then(|root| member(&member(&root, "env")?.object_value()?, VARIABLE));
                setting.and_then(|setting| setting.value()?.as_string_lit()?.decoded_value().ok())
            }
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

/// JSON, in which comments and trailing commas are allowed.
fn json(text: &str) -> anyhow::Result<CstRootNode> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).context("not valid JSON")
}

/// Of two members with one name the last counts, as it does for the agent that reads the file.
fn member(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    let mut members = object.properties().into_iter();
    members.rfind(|member| member.decoded_name().as_deref() == Some(name))
}

fn set_json(text: &str, value: Option<&str>) -> anyhow::Result<String> {
    let document = json(text)?;
    let root = document
        .object_value_or_create()
        .context("not a JSON object")?;
    let env = member(&root, "env")
        .unwrap_or_else(|| root.insert(0, "env", CstInputValue::Object(Vec::new())));
    let env = env.object_value().context("`env` is not an object")?;
    match (member(&env, VARIABLE), value) {
        (Some(setting), Some(value)) => setting.set_value(value.into()),
        (None, Some(value)) => drop(env.insert(0, VARIABLE, value.into())),
        (Some(setting), None) => setting.remove(),
        (None, None) => {}
    }
    Ok(document.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_in_json_survive_an_edit_and_its_undoing() {
        let before = "{\n  // mine\n  \"env\": {\n    \"A\": \"b\" // why\n  }\n}\n";
        let after = Syntax::Json.set(before, Some("x")).unwrap();
        assert_eq!(Syntax::Json.get(&after).unwrap().as_deref(), Some("x"));
        assert_eq!(Syntax::Json.set(&after, None).unwrap(), before);
    }
}
