//! The `ansible-playbook` or `ansible` command, in the stock runner's order.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{Generated, Isolation, Layout, word, words};
use crate::options::read_optional;
use crate::{ExtraVariables, Inventory, Options, Playbook, python};

pub(super) fn build(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
    generated: &mut Generated,
) -> Result<Vec<String>> {
    let module = options.module.clone();
    let has_playbook = match &options.playbook {
        None => false,
        Some(Playbook::File(name)) => !name.is_empty(),
        Some(Playbook::Plays(plays)) => !plays.is_empty(),
    };
    ensure!(
        module.is_none() || !has_playbook,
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
    let binary = options.binary.clone();
    let usual = if module.is_some() {
        "ansible"
    } else {
        "ansible-playbook"
    };
    let mut command = vec![binary.clone().unwrap_or(usual.into())];
    if let Some(line) = &options.cmdline {
        command.extend(python::split(line).context("cannot parse cmdline")?);
    } else if let Some(line) = read_optional(&layout.root.join("env/cmdline"))? {
        command.extend(python::split(&line).context("cannot parse env/cmdline")?);
    }
    for source in inventory(options, layout, isolation, generated)? {
        command.extend(["-i".into(), source]);
    }
    let valued = |flag, value: &Option<String>| {
        value
            .as_ref()
            .map(|value| words([flag, value]))
            .into_iter()
            .flatten()
    };
    command.extend(valued("--limit", &options.limit));
    for variables in extra_variables(options, layout, isolation)? {
        command.extend(["-e".into(), variables]);
    }
    if let verbosity @ 1.. = options.verbosity {
        command.push(format!("-{}", "v".repeat(verbosity.min(16))));
    }
    command.extend(valued("--tags", &options.tags));
    command.extend(valued("--skip-tags", &options.skip_tags));
    command.extend(valued("--forks", &options.forks));
    match (binary, module) {
        (Some(_), _) => {}
        (None, Some(module)) => {
            command.extend(["-m".into(), module]);
            command.extend(valued("-a", &options.module_args));
            command.extend(options.host_pattern.clone());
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
    let given = match &options.inventory {
        Inventory::Sources(given) => given.clone(),
        Inventory::Groups(groups) => {
            let file = generated.write(&usual, ".json", &json!(groups).to_string())?;
            return Ok(vec![word(isolation.reachable(&file)?)]);
        }
    };
    // In a container, an inventory may be mounted at that path although the host has none.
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
    match &options.extravars {
        None => {}
        Some(ExtraVariables::Values(variables)) => values.push(json!(variables).to_string()),
        Some(ExtraVariables::File(name)) => values.push(file(&layout.root.join(name))?),
    }
    Ok(values)
}

fn playbook(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
    generated: &mut Generated,
) -> Result<String> {
    let plays = match (&options.role, &options.playbook) {
        (Some(name), _) => {
            let mut play = json!({
                "hosts": options.hosts.as_ref().unwrap_or(&json!("all")),
                "roles": [{"name": name, "vars": options.role_vars}],
            });
            if options.role_skip_facts {
                play["gather_facts"] = false.into();
            }
            json!([play])
        }
        (None, Some(Playbook::File(name))) => {
            let inside = Some(Path::new(name))
                .filter(|path| path.is_absolute())
                .and_then(|path| isolation.inside(path));
            return Ok(inside.map_or_else(|| name.clone(), word));
        }
        (None, Some(Playbook::Plays(plays))) => json!(plays),
        _ => bail!("the job names no playbook, module or role"),
    };
    let file = generated.write(&layout.project, ".json", &plays.to_string())?;
    Ok(word(isolation.reachable(&file)?))
}
