//! Domains: kinds of code that have their own guidance.

/// Content triggers are looked for in files up to this size.
const MAX_CONTENT_BYTES: usize = 1 << 20;

pub(crate) struct Domain {
    pub name: &'static str,
    pub guidance: &'static str,
    /// Whether the Security lens gets it too.
    pub security: bool,
    /// Parts of a path. One that ends in `$` must end the path, which starts with a slash here.
    paths: &'static [&'static str],
    content: &'static [&'static str],
}

macro_rules! domain {
    ($name:literal, $lenses:ident, $paths:expr, $content:expr) => {
        Domain {
            name: $name,
            guidance: include_str!(concat!("../../prompts/domains/", $name, ".md")),
            security: $lenses,
            paths: &$paths,
            content: &$content,
        }
    };
}

const BOTH: bool = true;
const REVIEW: bool = false;

pub(super) static NEW_REPOSITORY: Domain = domain!("new-repo", BOTH, [], []);

#[rustfmt::skip]
static DOMAINS: [Domain; 20] = [
    domain!("ci-pipeline", BOTH, [".gitlab-ci.yml", ".github/workflows/", "Jenkinsfile", ".circleci/", ".travis.yml", "azure-pipelines.yml"], []),
    domain!("python-packaging", REVIEW, ["pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in", "__init__.py"], []),
    domain!("python-code", REVIEW, [".py$", ".pyi$"], []),
    domain!("cli-entrypoint", REVIEW, ["cli.py", "commands.py", "completions", "menu.py", "__main__.py"],
        ["case \"$", "subcommand", "argparse", "add_subparsers", "cobra.Command", "click.group"]),
    domain!("subprocess", BOTH, [], ["subprocess"]),
    domain!("k8s-operator", BOTH, [], ["controller-runtime"]),
    domain!("go-project", BOTH, [".go$", "go.mod"], []),
    domain!("openshift", BOTH, [],
        ["openshift.io", "kind: Route", "SecurityContextConstraints", "OAuthClient", "DeploymentConfig", "ImageStream", "BuildConfig", "ClusterServiceVersion"]),
    domain!("shell-bash", BOTH, [".sh$", "bash"], ["#!/bin/sh", "#!/bin/bash", "#!/usr/bin/env bash"]),
    domain!("ansible", REVIEW, ["tasks/", "roles/", "plugins/", "playbooks/", "galaxy.yml", "galaxy.yaml", "meta/main.yml", "defaults/main.yml", "handlers/main.yml"], []),
    domain!("container", BOTH, ["Dockerfile", "Containerfile", ".containerfile", "docker-compose", "compose.yml", "compose.yaml"], []),
    domain!("api-endpoints", BOTH, ["api/", "endpoints/", "/routes.py", "/views.py", "/handlers.go", "/router.go", "/controller.ts", "/routes.ts"], []),
    domain!("database", BOTH, ["models.py", "migrations/", ".sql$"], ["sqlalchemy", "django.db", "peewee", "gorm.io", "database/sql"]),
    domain!("performance", REVIEW, [], ["@lru_cache", "cache.get(", "cache.set(", "connection_pool", "pool_size", "batch_size", "paginate(", "async def ", "asyncio."]),
    domain!("patternfly-ui", REVIEW, [], ["@patternfly"]),
    domain!("react-ui", REVIEW, [".tsx$", ".jsx$"], []),
    domain!("rust", REVIEW, [".rs$", "Cargo.toml"], []),
    domain!("typescript", REVIEW, [".ts$", ".tsx$", ".mts$", ".js$", ".jsx$", ".mjs$"], []),
    domain!("java", REVIEW, [".java$", "pom.xml", "build.gradle"], []),
    domain!("terraform", BOTH, [".tf$", ".tfvars$"], []),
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
        !ignored
            && (domain.paths.iter().any(in_path)
                || domain.content.iter().any(|part| content.contains(part)))
    })
}

pub(crate) fn all_guidance() -> impl Iterator<Item = &'static str> {
    DOMAINS
        .iter()
        .chain([&NEW_REPOSITORY])
        .map(|domain| domain.guidance)
}
