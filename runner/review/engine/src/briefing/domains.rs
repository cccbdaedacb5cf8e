//! Domains: kinds of code that have their own guidance.

/// Content triggers are looked for in files up to this size.
const MAX_CONTENT_BYTES: usize = 1 << 20;

pub(crate) struct Domain {
    pub name: &'static str,
    pub guidance: &'static str,
    /// Whether the Security lens gets it too.
    pub security: bool,
    /// Any one of these selects it for a file.
    triggers: &'static [Trigger],
}

/// Parts of a path, and parts of the content. The file must have one of each, or of the first if
/// there are no others. A part that ends in `$` must end the path, which starts with a slash here.
type Trigger = (&'static [&'static str], &'static [&'static str]);

macro_rules! domain {
    ($name:literal, $lenses:ident $(, ($paths:expr, $content:expr))*) => {
        Domain {
            name: $name,
            guidance: include_str!(concat!("../../prompts/domains/", $name, ".md")),
            security: $lenses,
            triggers: &[$((&$paths, &$content)),*],
        }
    };
}

const BOTH: bool = true;
const REVIEW: bool = false;

pub(super) static NEW_REPOSITORY: Domain = domain!("new-repo", BOTH);

const PYTHON: [&str; 2] = [".py$", ".pyi$"];
const YAML: [&str; 2] = [".yml$", ".yaml$"];
const SCRIPT: [&str; 6] = [".ts$", ".tsx$", ".mts$", ".js$", ".jsx$", ".mjs$"];

#[rustfmt::skip]
static DOMAINS: [Domain; 25] = [
    domain!("ci-pipeline", BOTH, ([".gitlab-ci.yml", ".github/workflows/", "Jenkinsfile", ".circleci/", ".travis.yml", "azure-pipelines.yml"], [])),
    domain!("python-packaging", REVIEW, (["/pyproject.toml$", "/setup.py$", "/setup.cfg$", "/MANIFEST.in$"], [])),
    domain!("python-code", REVIEW, (PYTHON, []), ([""], ["#!/usr/bin/python", "#!/usr/bin/env python"])),
    domain!("cli-entrypoint", REVIEW, (["/cli.py$", "/commands.py$", "/menu.py$", "/__main__.py$"], []),
        (PYTHON, ["argparse", "add_subparsers", "click.group"]), ([".go$"], ["cobra.Command"])),
    domain!("subprocess", BOTH, (PYTHON, ["subprocess"])),
    domain!("k8s-operator", BOTH, ([".go$"], ["controller-runtime"])),
    domain!("go-project", BOTH, ([".go$", "/go.mod$"], [])),
    domain!("openshift", BOTH, ([".yml$", ".yaml$", ".go$", ".j2$"],
        ["openshift.io", "kind: Route", "SecurityContextConstraints", "OAuthClient", "DeploymentConfig", "ImageStream", "BuildConfig", "ClusterServiceVersion"])),
    domain!("shell-bash", BOTH, ([".sh$", ".bash$", ".sh.j2$"], []), ([""], ["#!/bin/sh", "#!/bin/bash", "#!/usr/bin/env bash", "#!/usr/bin/env sh"])),
    domain!("ansible", REVIEW, (["/galaxy.yml$", "/galaxy.yaml$", "/group_vars/", "/host_vars/", "/meta/runtime.yml$"], []),
        (YAML, ["hosts:", "ansible.builtin."]), (PYTHON, ["from ansible.", "from ansible_collections."])),
    domain!("container", BOTH, (["Dockerfile", "Containerfile", ".containerfile$", "docker-compose", "compose.yml$", "compose.yaml$"], [])),
    domain!("api-endpoints", BOTH, (["/routes.py$", "/views.py$", "/handlers.go$", "/router.go$", "/controller.ts$", "/routes.ts$"], []),
        (["/api/", "/endpoints/"], ["request", "Request"])),
    domain!("database", BOTH, (["/models.py$", "/migrations/", ".sql$"], []),
        (PYTHON, ["sqlalchemy", "django.db", "peewee"]), ([".go$"], ["gorm.io", "database/sql"])),
    domain!("performance", REVIEW, (PYTHON, ["@lru_cache", "cache.get(", "cache.set(", "connection_pool", "pool_size", "batch_size", "paginate(", "async def ", "asyncio."])),
    domain!("patternfly-ui", REVIEW, (SCRIPT, ["@patternfly"])),
    domain!("react-ui", REVIEW, ([".tsx$", ".jsx$"], [])),
    domain!("rust", REVIEW, ([".rs$", "/Cargo.toml$"], [])),
    domain!("typescript", REVIEW, (SCRIPT, [])),
    domain!("java", REVIEW, ([".java$", "/pom.xml$", "/build.gradle"], [])),
    domain!("terraform", BOTH, ([".tf$", ".tfvars$"], [])),
    domain!("c", BOTH, ([".c$"], []), ([".h$"], ["typedef ", "\nstruct ", "\nextern "])),
    domain!("cpp", BOTH, ([".cc$", ".cpp$", ".cxx$", ".hh$", ".hpp$", ".hxx$"], []), ([".h$"], ["std::", "\nnamespace ", "\nclass "])),
    domain!("csharp", REVIEW, ([".cs$"], [])),
    domain!("ruby", REVIEW, ([".rb$", ".rake$", ".gemspec$"], [])),
    domain!("php", BOTH, ([".php$"], [])),
];

pub(super) fn matching(path: &str, content: &str) -> impl Iterator<Item = &'static Domain> {
    let path = format!("/{path}");
    // Prompts and their fixtures mention every technology without using it.
    let ignored = path.contains("/skills/") || path.contains("/evals/");
    let content = if content.len() <= MAX_CONTENT_BYTES {
        content
    } else {
        ""
    };
    DOMAINS.iter().filter(move |domain| {
        let in_path = |part: &&str| {
            part.strip_suffix('$')
                .map_or_else(|| path.contains(part), |end| path.ends_with(end))
        };
        // A script's first line counts only as its first line.
        let in_content = |part: &&str| match part.starts_with("#!") {
            true => content.starts_with(part),
            false => content.contains(part),
        };
        let selects = |(paths, contents): &Trigger| {
            paths.iter().any(in_path) && (contents.is_empty() || contents.iter().any(in_content))
        };
        let is_in_role = domain.name == "ansible" && is_role_content(&path);
        !ignored && (is_in_role || domain.triggers.iter().any(selects))
    })
}

/// Other languages have folders of these names too, so the file's type counts as well.
fn is_role_content(path: &str) -> bool {
    let folders = [
        "/tasks/",
        "/roles/",
        "/playbooks/",
        "/handlers/",
        "/defaults/",
        "/meta/main.",
    ];
    folders.iter().any(|folder| path.contains(folder))
        && [".yml", ".yaml", ".j2"]
            .iter()
            .any(|end| path.ends_with(end))
}

pub(crate) fn all_guidance() -> impl Iterator<Item = &'static str> {
    DOMAINS
        .iter()
        .chain([&NEW_REPOSITORY])
        .map(|domain| domain.guidance)
}
