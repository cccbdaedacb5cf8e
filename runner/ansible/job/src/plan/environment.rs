//! A job's environment: what it inherits, what it asks for, and what the runner adds.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, ensure};
use playrunner_dialect::ARTIFACTS_VARIABLE;

use super::{Engine, Isolation, Layout, word};
use crate::options::overlaid;
use crate::{ACCELERATE_VARIABLE, Options, Variables, python};

pub(super) fn build(
    options: &Options,
    layout: &Layout,
    isolation: &Isolation,
    inherited: &Variables,
) -> Result<Variables> {
    let mut environment = match isolation {
        // Podman's overlay file system fails Ansible's atomic moves.
        Isolation::Container(container) if container.engine == Engine::Podman => {
            Variables::from([("ANSIBLE_UNSAFE_WRITES".into(), "1".into())])
        }
        Isolation::Container(_) => Variables::new(),
        _ => inherited.clone(),
    };
    // A container inherits nothing else, but this is meant for every job of the runner.
    let asked = inherited.get_key_value(OsStr::new(ACCELERATE_VARIABLE));
    environment.extend(asked.map(|(name, value)| (name.clone(), value.clone())));
    for (name, value) in overlaid(options.envvars.clone(), &layout.root.join("env/envvars"))? {
        let value = python::text(&value);
        let usable = !name.is_empty() && !name.contains(['=', '\0', '\n']) && !value.contains('\0');
        ensure!(
            usable,
            "envvars has {name:?}, which an environment cannot hold"
        );
        environment.insert(name.into(), value.into());
    }
    let ad_hoc = options.module.is_some() && options.binary.is_none();
    let mut defaults = vec![("ANSIBLE_HOST_KEY_CHECKING", "False")];
    defaults.extend(ad_hoc.then_some(("AD_HOC_COMMAND_ID", "1")));
    for (name, value) in defaults {
        environment.entry(name.into()).or_insert(value.into());
    }

    let mut set = |name: &str, value: OsString| environment.insert(name.into(), value);
    let flag = |is_on: bool| python::text(&is_on.into()).into();
    if ad_hoc {
        set("ANSIBLE_LOAD_CALLBACK_PLUGINS", "1".into());
    }
    set("ANSIBLE_RETRY_FILES_ENABLED", "False".into());
    set(
        ARTIFACTS_VARIABLE,
        isolation.reachable(&layout.artifacts)?.into(),
    );
    set("RUNNER_OMIT_EVENTS", flag(options.omit_event_data));
    set(
        "RUNNER_ONLY_FAILED_EVENTS",
        flag(options.only_failed_event_data),
    );
    if let Some(is_on) = options.accelerate {
        set(ACCELERATE_VARIABLE, flag(is_on));
    }
    if let Some(cache) = &layout.fact_cache {
        set("ANSIBLE_CACHE_PLUGIN", "jsonfile".into());
        set(
            "ANSIBLE_CACHE_PLUGIN_CONNECTION",
            isolation.inside(cache).unwrap_or(cache.clone()).into(),
        );
    }
    let mut roles = options.roles_path.clone();
    let own_roles = layout.root.join("roles");
    if options.role.is_some() && own_roles.is_dir() {
        roles.push(word(own_roles));
    }
    if !roles.is_empty() {
        let inside = |path: &String| isolation.inside(Path::new(path)).map_or(path.clone(), word);
        set(
            "ANSIBLE_ROLES_PATH",
            roles
                .iter()
                .map(inside)
                .collect::<Vec<_>>()
                .join(":")
                .into(),
        );
    }
    Ok(environment)
}
