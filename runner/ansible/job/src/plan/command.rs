//! The `ansible-playbook` or `ansible` command, in the stock runner's order.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Generated, Isolation, Layout, word, words};
use crate::options::read_optional;
use crate::{Options, python};

pub(super) fn build(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
    generated: &mut Generated,
) -> Result<Vec<String>> {
    let module = options.text("module")?;
    ensure!(
        module.is_none() || !options.flag("playbook"),
        "a job cannot have both a playbook and a module"
    );
    let args = layout.root.join("args");
    if !args.is_dir()
        && let Some(line) = read_optional(&args)?
    {
        let command = python::split(&line).context("cannot parse the args file")?;
        ensure!(!command.is_empty(), "the args file is empty");
        return Ok(command);
    }
    let binary = options.text("binary")?;
    let usual = if module.is_some() {
        "ansible"
    } else {
        "ansible-playbook"
    };
    let mut command = vec![binary.clone().unwrap_or(usual.into())];
    if let Some(line) = options.text("cmdline")? {
        command.extend(python::split(&line).context("cannot parse cmdline")?);
    } else if let Some(line) = read_optional(&layout.root.join("env/cmdline"))? {
        command.extend(python::split(&line).context("cannot parse env/cmdline")?);
    }
    for source in inventory(options, layout, isolation, generated)? {
        command.extend(["-i".into(), source]);
    }
    let valued = |flag, name| -> Result<Vec<String>> {
        let value = options.list(name)?.join(",");
        Ok(if options.flag(name) {
            words([flag, &value]).into()
        } else {
            Vec::new()
        })
    };
    command.extend(valued("--limit", "limit")?);
    for variables in extra_variables(options, layout, isolation)? {
        command.extend(["-e".into(), variables]);
    }
    if let verbosity @ 1.. = options.count("verbosity")? {
        command.push(format!("-{}", "v".repeat(verbosity.min(16))));
    }
    for (flag, name) in [
        ("--tags", "tags"),
        ("--skip-tags", "skip_tags"),
        ("--forks", "forks"),
    ] {
        command.extend(valued(flag, name)?);
    }
    match (binary, module) {
        (Some(_), _) => {}
        (None, Some(module)) => {
            command.extend(["-m".into(), module]);
            command.extend(valued("-a", "module_args")?);
            command.extend(options.text("host_pattern")?);
        }
        (None, None) => command.push(playbook(options, layout, isolation, generated)?),
    }
    Ok(command)
}

/// The job's extra variables, if an `args` file takes the place of the command that passes them.
pub(super) fn beside_args(options: &Options, layout: &Layout) -> Result<Vec<String>> {
    if layout.root.join("args").is_file() {
        extra_variables(options, layout, &Isolation::None)
    } else {
        Ok(Vec::new())
    }
}

fn inventory(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
    generated: &mut Generated,
) -> Result<Vec<String>> {
    let usual = layout.root.join("inventory");
    if let Some(hosts @ Value::Object(_)) = options.get("inventory") {
        let file = generated.write(&usual, ".json", &hosts.to_string())?;
        return Ok(vec![word(isolation.reachable(&file)?)]);
    }
    let given = options.list("inventory")?;
    // A container may have one mounted there.
    if given.is_empty() && (usual.exists() || matches!(isolation, Isolation::Container(_))) {
        return Ok(vec![word(isolation.reachable(&usual)?)]);
    }
    let source = |source: String| {
        let places = [
            layout.root.join(&source),
            usual.join(&source),
            layout.project.join(&source),
        ];
        let path = match places.into_iter().find(|path| path.exists()) {
            Some(path) => path,
            None if source.contains(',') && !source.contains('\n') => return Ok(source),
            None if source.contains('/') && !source.contains(char::is_whitespace) => {
                ensure!(
                    matches!(isolation, Isolation::Container(_)),
                    "the inventory {source} does not exist"
                );
                return Ok(source);
            }
            None => generated.write(&usual, "", &source)?,
        };
        Ok(word(isolation.reachable(&path)?))
    };
    given.into_iter().map(source).collect()
}

fn extra_variables(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
) -> Result<Vec<String>> {
    let file = |path: &Path| anyhow::Ok(format!("@{}", isolation.reachable(path)?.display()));
    let usual = layout.root.join("env/extravars");
    let mut values = Vec::new();
    if usual.is_file() {
        values.push(file(&usual)?);
    }
    match options.get("extravars") {
        None => {}
        Some(Value::Object(variables)) if variables.is_empty() => {}
        Some(variables @ Value::Object(_)) => values.push(variables.to_string()),
        Some(Value::String(name)) => values.push(file(&layout.root.join(name))?),
        Some(_) => bail!("extravars must be a mapping or the name of a file"),
    }
    Ok(values)
}

fn playbook(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
    generated: &mut Generated,
) -> Result<String> {
    let plays = match (options.text("role")?, options.get("playbook")) {
        (Some(name), _) => {
            let mut play = json!({
                "hosts": options.get("hosts").unwrap_or(&json!("all")),
                "roles": [{"name": name, "vars": options.mapping("role_vars")?}],
            });
            if options.flag("role_skip_facts") {
                play["gather_facts"] = false.into();
            }
            json!([play])
        }
        (None, Some(Value::String(name))) => {
            let inside = Some(Path::new(name))
                .filter(|path| path.is_absolute())
                .and_then(|path| isolation.inside(path));
            return Ok(inside.map_or_else(|| name.clone(), word));
        }
        (None, Some(plays @ Value::Array(_))) => plays.clone(),
        (None, Some(play @ Value::Object(_))) => json!([play]),
        _ => bail!("the job names no playbook, module or role"),
    };
    let file = generated.write(&layout.project, ".json", &plays.to_string())?;
    Ok(word(isolation.reachable(&file)?))
}
