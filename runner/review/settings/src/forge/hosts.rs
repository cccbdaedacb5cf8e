//! Forges and their credentials. They come from the environment alone, so that no variable or
//! target can send a token elsewhere.

use std::sync::Arc;

use anyhow::Context;
use playrunner_forge::{App, Credential, Host, Hosts, Kind, Site};

use playrunner_process::Environment;

const GITHUB_TOKENS: [&str; 2] = ["GITHUB_TOKEN", "GH_TOKEN"];
const ENTERPRISE_TOKENS: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GITLAB_TOKENS: [&str; 2] = ["GITLAB_TOKEN", "GLAB_TOKEN"];
const GITEA_TOKENS: [&str; 2] = ["GITEA_TOKEN", "TEA_TOKEN"];
const ACCESS_HEADERS: [(&str, &str); 2] = [
    ("cf-access-client-id", "CF_ACCESS_CLIENT_ID"),
    ("cf-access-client-secret", "CF_ACCESS_CLIENT_SECRET"),
];
const MODEL_KEYS: [&str; 4] = [
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
];
/// Shorter than any real key, and longer than the placeholders given to a local model server.
const UNGUESSABLE: usize = 32;

pub struct Configured {
    pub hosts: Hosts,
    pub secrets: Vec<String>,
    /// A secret that the next run will have too.
    pub lasting_secret: Option<String>,
}

pub fn configured(environment: &Environment) -> anyhow::Result<Configured> {
    let app_key = app_key(environment)?;
    let found = [
        github(environment, app_key.as_deref())?,
        gitlab(environment)?,
        gitea(environment)?,
    ];
    let host = |(site, credential): (Site, Credential)| {
        let proxy_headers = ACCESS_HEADERS.iter().filter(|_| !site.is_public());
        Host {
            headers: proxy_headers
                .filter_map(|(header, name)| Some((*header, environment.get(name)?.into())))
                .collect(),
            site: Arc::new(site),
            credential,
        }
    };
    let values = |names: &[&str]| -> Vec<String> {
        names
            .iter()
            .filter_map(|name| environment.get(name))
            .map(str::to_owned)
            .collect()
    };
    let tokens = values(
        &[
            GITHUB_TOKENS,
            ENTERPRISE_TOKENS,
            GITLAB_TOKENS,
            GITEA_TOKENS,
        ]
        .concat(),
    );
    let is_per_job = |token: &String| {
        token.starts_with("ghs_")
            || (in_gitea_actions(environment) && values(&GITHUB_TOKENS).contains(token))
    };
    // The model's key comes first, since whoever else posts as the bot has the forge's token.
    let lasting_secret = values(&MODEL_KEYS)
        .into_iter()
        .filter(|key| key.len() >= UNGUESSABLE)
        .chain(app_key.clone())
        .chain(tokens.iter().filter(|token| !is_per_job(token)).cloned())
        .next();
    Ok(Configured {
        hosts: Hosts(found.into_iter().flatten().map(host).collect()),
        secrets: [
            tokens,
            values(&["CI_JOB_TOKEN", "CF_ACCESS_CLIENT_SECRET"]),
            app_key.into_iter().collect(),
        ]
        .concat(),
        lasting_secret,
    })
}

/// The site that the first of `names` gives, else the kind's public one.
fn site(kind: Kind, names: &[&str], environment: &Environment) -> anyhow::Result<Option<Site>> {
    match names
        .iter()
        .find_map(|name| Some((name, environment.get(name)?)))
    {
        Some((name, address)) => Ok(Some(
            Site::new(kind, address).with_context(|| name.to_string())?,
        )),
        None => Ok(kind
            .public_host
            .map(|host| Site::new(kind, host))
            .transpose()?),
    }
}

/// Gitea's workflows set GitHub's variables to Gitea's address and token.
fn in_gitea_actions(environment: &Environment) -> bool {
    environment.get("GITEA_ACTIONS") == Some("true")
}

fn github(
    environment: &Environment,
    app_key: Option<&str>,
) -> anyhow::Result<Option<(Site, Credential)>> {
    let names = ["GITHUB_SERVER_URL", "GH_HOST", "GITHUB_API_URL"];
    let site = site(Kind::GITHUB, &names, environment)?;
    let Some(mut site) = site.filter(|_| !in_gitea_actions(environment)) else {
        return Ok(None);
    };
    if let Some(address) = environment.get("GITHUB_API_URL") {
        site = site.with_api(address).context("GITHUB_API_URL")?;
    }
    let enterprise = environment
        .first(&ENTERPRISE_TOKENS)
        .filter(|_| !site.is_public());
    let credential = if let Some(id) = environment.get("GITHUB_APP_ID") {
        let key = app_key
            .context("GITHUB_APP_ID needs GITHUB_APP_PRIVATE_KEY or GITHUB_APP_PRIVATE_KEY_FILE")?;
        let installation = environment
            .get("GITHUB_APP_INSTALLATION_ID")
            .map(str::parse)
            .transpose();
        let installation = installation
            .ok()
            .context("GITHUB_APP_INSTALLATION_ID is not a number")?;
        Credential::App(Arc::new(App::new(id, key, installation)?))
    } else if let Some(token) = enterprise.or(environment.first(&GITHUB_TOKENS)) {
        Credential::Token(token.into())
    } else {
        login_of(
            ["gh", "auth", "token", "--hostname", site.authority()],
            environment,
        )
    };
    Ok(Some((site, credential)))
}

fn app_key(environment: &Environment) -> anyhow::Result<Option<String>> {
    let file = environment.get("GITHUB_APP_PRIVATE_KEY_FILE");
    match (environment.get("GITHUB_APP_PRIVATE_KEY"), file) {
        (None, Some(path)) => Ok(Some(
            playrunner_files::read_text(environment.expand(path))
                .context("GITHUB_APP_PRIVATE_KEY_FILE")?,
        )),
        (key, _) => Ok(key.map(str::to_owned)),
    }
}

fn gitlab(environment: &Environment) -> anyhow::Result<Option<(Site, Credential)>> {
    let Some(site) = site(Kind::GITLAB, &["GITLAB_HOST", "CI_SERVER_URL"], environment)? else {
        return Ok(None);
    };
    let job_site = environment
        .get("CI_SERVER_URL")
        .and_then(|url| Site::new(Kind::GITLAB, url).ok());
    let job_token = environment
        .get("CI_JOB_TOKEN")
        .filter(|_| job_site.as_ref() == Some(&site));
    let credential = match (environment.first(&GITLAB_TOKENS), job_token) {
        (Some(token), _) => Credential::Token(token.into()),
        (None, Some(token)) => Credential::JobToken(token.into()),
        (None, None) => login_of(
            ["glab", "config", "get", "token", "--host", site.authority()],
            environment,
        ),
    };
    Ok(Some((site, credential)))
}

fn gitea(environment: &Environment) -> anyhow::Result<Option<(Site, Credential)>> {
    let own_job = in_gitea_actions(environment) && environment.get("GITEA_HOST").is_none();
    let address = if own_job {
        "GITHUB_SERVER_URL"
    } else {
        "GITEA_HOST"
    };
    let token = environment
        .first(&GITEA_TOKENS)
        .or(environment.first(&GITHUB_TOKENS).filter(|_| own_job));
    let credential = token.map_or(Credential::Anonymous, |token| {
        Credential::Token(token.into())
    });
    Ok(site(Kind::GITEA, &[address], environment)?.map(|site| (site, credential)))
}

fn login_of<const N: usize>(command: [&str; N], environment: &Environment) -> Credential {
    Credential::Command {
        arguments: command.map(str::to_owned).into(),
        environment: environment
            .iter()
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    }
}

/// The URL of the pull request that this CI job runs for. `in_event` is the number that its event
/// gives, for a workflow that runs on a branch.
pub fn pull_of_ci_job(
    environment: &Environment,
    in_event: Option<u64>,
) -> anyhow::Result<Option<String>> {
    if let Some(number) = environment.get("CI_MERGE_REQUEST_IID") {
        // A fork's pipeline runs in the fork, so CI_PROJECT_PATH is the second choice.
        let project = environment
            .first(&["CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH"])
            .unwrap_or_default();
        let server = environment
            .first(&["CI_SERVER_URL", "GITLAB_HOST"])
            .unwrap_or("gitlab.com");
        return Ok(Some(format!(
            "{}/{project}/-/merge_requests/{number}",
            Site::new(Kind::GITLAB, server)?
        )));
    }
    let Some(repository) = environment
        .get("GITHUB_REPOSITORY")
        .filter(|_| environment.get("GITHUB_ACTIONS") == Some("true"))
    else {
        return Ok(None);
    };
    let from_ref = environment.get("GITHUB_REF").and_then(|name| {
        name.strip_prefix("refs/pull/")?
            .split('/')
            .next()?
            .parse()
            .ok()
    });
    let number = from_ref.or(in_event);
    let server = environment
        .first(&["GITHUB_SERVER_URL", "GH_HOST"])
        .unwrap_or("github.com");
    let site = Site::new(Kind::GITHUB, server)?;
    Ok(number.map(|number| format!("{site}/{repository}/pull/{number}")))
}
