//! The sandbox's variables, resolved into a back end. Only `auto` looks at the machine.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use playrunner_proof::{Allowance, Cache, Images, Sandboxes};
use playrunner_sandbox::openshell::{self, Certificates, Cluster, Policy, Token, parse_gateway};
use playrunner_sandbox::{Backend, Error, Host, Kind, Lifecycle, bubblewrap, container};
use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

use playrunner_process::Environment;

use crate::{Var, Variables};

super::variables! {
    /// Where reviewed code runs: `openshell`, `container` (Docker or Podman), `bubblewrap`, or `auto` for [what the machine has](sandbox.md#back-ends).
    BACKEND: String = "sandbox_backend", default "auto", env "PLAYRUNNER_SANDBOX_BACKEND";
    /// The image, for `openshell` and `container`, where a repository chooses none.
    IMAGE: String = "sandbox_image", default "nvcr.io/nvidia/base/ubuntu:24.04", env "PLAYRUNNER_SANDBOX_IMAGE";
    /// The other images that a repository's [environment](environments.md) may choose, such as `python:*`.
    IMAGES: Vec<String> = "sandbox_images", env "PLAYRUNNER_SANDBOX_IMAGES";
    /// The hosts that a repository's setup may reach, as `NAME` for port 443 or `NAME:PORT`. None by default.
    SETUP_HOSTS: Vec<String> = "sandbox_setup_hosts", env "PLAYRUNNER_SANDBOX_SETUP_HOSTS";
    /// The time for a repository's whole setup.
    SETUP_TIMEOUT: Duration = "sandbox_setup_timeout", default "900";
    /// The most that one setup may write, in MiB.
    ENVIRONMENT_SIZE: u32 = "sandbox_environment_mib", default "2048";
    /// Where environments are cached. Unset, `playrunner/environments-v1` in the user's cache directory.
    CACHE_DIRECTORY: Option<PathBuf> = "sandbox_cache_dir", env "PLAYRUNNER_SANDBOX_CACHE_DIR";
    /// The size of that cache in MiB. The least recently used environments go first.
    CACHE_SIZE: u32 = "sandbox_cache_mib", default "10240";
    /// Who runs commands under `openshell`, as `UID[:GID]` or `sandbox`. Unset, the image's user.
    USER: String = "sandbox_user", env "PLAYRUNNER_SANDBOX_USER";
    /// Additions to the policy, such as `{filesystem: {read_only: [/srv]}}`. Setting it also accepts whatever policy the gateway imposes.
    POLICY: Map<String, Value> = "sandbox_policy";
    /// How long to wait for an image and for a sandbox to become ready.
    WAIT_TIMEOUT: Duration = "sandbox_wait_timeout", default "300";
    /// A sandbox is deleted at this age. A later run removes one that a killed run left.
    LIFETIME: Duration = "sandbox_lifetime", default "7200";
    /// The memory limit in MiB. Unset, it is 4096 for `container` and the gateway's for `openshell`. `bubblewrap` refuses it.
    MEMORY: Option<u32> = "sandbox_memory_mib";
    /// The limit on processes and threads under `container`, 1024 by default. The other back ends refuse it.
    MAX_PROCESSES: Option<u32> = "sandbox_max_processes";
    /// When false, a sandbox that failed stays until it expires, for you to look at.
    CLEANUP_ON_FAILURE: bool = "cleanup_sandbox_onfail", default "true";
    /// The gateway's address. Unset, the one that the OpenShell CLI recorded, else `https://host.openshell.internal:17670`.
    GATEWAY: Option<String> = "sandbox_gateway", env "OPENSHELL_GATEWAY_URL", env "OPENSHELL_GATEWAY_ENDPOINT";
    /// The gateway's name in the OpenShell CLI's directory. Unset, the active one, else `openshell`.
    GATEWAY_NAME: Option<String> = "sandbox_gateway_name", env "OPENSHELL_GATEWAY";
    /// The gateway's workspace.
    WORKSPACE: String = "sandbox_workspace", default "default", env "OPENSHELL_WORKSPACE";
    /// Where the certificates are: `local_mtls_dir` for files, or `k8s_secret`.
    TLS_SOURCE: String = "sandbox_tls_source", default "local_mtls_dir";
    /// A directory with `ca.crt`, `tls.crt` and `tls.key`. Unset, the OpenShell CLI's.
    MTLS_DIR: Option<PathBuf> = "sandbox_mtls_dir";
    /// The gateway's certificate authority, as a PEM file.
    TLS_CA: Option<PathBuf> = "sandbox_tls_ca", env "OPENSHELL_TLS_CA";
    /// The client certificate, as a PEM file.
    TLS_CERT: Option<PathBuf> = "sandbox_tls_cert", env "OPENSHELL_TLS_CERT";
    /// The client certificate's key, as a PEM file.
    TLS_KEY: Option<PathBuf> = "sandbox_tls_key", env "OPENSHELL_TLS_KEY";
    /// The Kubernetes Secret that holds the certificates.
    SECRET_NAME: String = "sandbox_secret_name", default "openshell-client-tls";
    /// That Secret's namespace.
    SECRET_NAMESPACE: String = "sandbox_secret_namespace", default "ogo";
    /// A kubeconfig. Unset, `$K8S_AUTH_HOST`, `$KUBECONFIG`, `~/.kube/config` or the pod's own account.
    KUBECONFIG: Option<PathBuf> = "sandbox_kubeconfig", env "K8S_AUTH_KUBECONFIG";
    /// A bearer token for the gateway.
    BEARER_TOKEN: Option<SecretString> = "sandbox_bearer_token", env "OPENSHELL_BEARER_TOKEN";
    /// A service account's token, to exchange for the gateway's.
    ACCOUNT_TOKEN: Option<SecretString> = "sandbox_sa_token", env "OPENSHELL_SA_TOKEN";
    /// The HTTPS URL that makes that exchange.
    BRIDGE_ROUTE: Option<String> = "sandbox_auth_bridge_route", env "OPENSHELL_AUTH_BRIDGE_ROUTE";
}

/// `is_local` says that the code is the caller's own change, for which bubblewrap is enough.
pub(crate) fn resolve(
    variables: &Variables,
    environment: &Environment,
    is_local: bool,
) -> anyhow::Result<Sandboxes> {
    let lifecycle = Lifecycle {
        ready_timeout: variables.get(&WAIT_TIMEOUT)?,
        lifetime: variables.get(&LIFETIME)?,
        keep_failed: !variables.get(&CLEANUP_ON_FAILURE)?,
    };
    let (memory_mib, max_processes) = (variables.get(&MEMORY)?, variables.get(&MAX_PROCESSES)?);
    // To a container engine, zero means no limit.
    ensure!(
        memory_mib != Some(0) && max_processes != Some(0),
        "`sandbox_memory_mib` and `sandbox_max_processes` must be more than 0"
    );
    let name = variables.get(&BACKEND)?.to_lowercase();
    let kind = match name.as_str() {
        "auto" => choose(variables, environment, is_local)?,
        "openshell" => Kind::OpenShell(Box::new(gateway(variables, environment)?)),
        "container" | "docker" | "podman" => Kind::Container(engine(variables, environment)?),
        "bubblewrap" | "bwrap" => Kind::Bubblewrap(namespaces(variables, environment)?),
        other => {
            bail!("`sandbox_backend` takes auto, openshell, container or bubblewrap, not `{other}`")
        }
    };
    ensure!(
        memory_mib.is_none() || !matches!(kind, Kind::Bubblewrap(_)),
        "bubblewrap cannot enforce `sandbox_memory_mib`. Use `sandbox_backend=container`, or remove the limit"
    );
    ensure!(
        max_processes.is_none() || matches!(kind, Kind::Container(_) | Kind::Missing(_)),
        "only `sandbox_backend=container` can enforce `sandbox_max_processes`. Use it, or remove the limit"
    );
    let is_fallback = name == "auto" && matches!(kind, Kind::Container(_) | Kind::Bubblewrap(_));
    let cache = Cache {
        directory: match variables.get(&CACHE_DIRECTORY)? {
            Some(directory) => environment.expand(directory),
            None => environment.cache_home().join("playrunner/environments-v1"),
        },
        max_bytes: u64::from(variables.get(&CACHE_SIZE)?) << 20,
    };
    let allowance = allowance(variables, &cache)?;
    Ok(Sandboxes::new(
        Backend::new(kind, lifecycle),
        is_fallback,
        allowance,
        cache,
    ))
}

fn allowance(variables: &Variables, cache: &Cache) -> anyhow::Result<Allowance> {
    let hosts = variables.get(&SETUP_HOSTS)?;
    let hosts: Result<Vec<Host>, _> = hosts.iter().map(|host| host.parse()).collect();
    let allowance = Allowance {
        images: Images::new(variables.get(&IMAGES)?)
            .map_err(|cause| anyhow!("`sandbox_images`: {cause}"))?,
        hosts: hosts.map_err(|cause| anyhow!("`sandbox_setup_hosts`: {cause}"))?,
        setup_timeout: variables.get(&SETUP_TIMEOUT)?,
        max_bytes: u64::from(variables.get(&ENVIRONMENT_SIZE)?) << 20,
    };
    ensure!(
        allowance.max_bytes > 0 && !allowance.setup_timeout.is_zero(),
        "`sandbox_environment_mib` and `sandbox_setup_timeout` must be more than 0"
    );
    ensure!(
        allowance.max_bytes <= cache.max_bytes,
        "`sandbox_cache_mib` must hold one environment. Raise it, or lower `sandbox_environment_mib`"
    );
    Ok(allowance)
}

/// The choice rests on what is configured, and is never made again because a gateway failed.
fn choose(
    variables: &Variables,
    environment: &Environment,
    is_local: bool,
) -> anyhow::Result<Kind> {
    let gateway = gateway(variables, environment)?;
    let is_configured = gateway.gateway.is_some()
        || gateway.gateway_name.is_some()
        || !matches!(gateway.certificates, Certificates::Directory(None))
        || !matches!(gateway.token, Token::Login)
        || gateway.policy.is_some()
        || gateway.workspace != "default"
        || !gateway.user.is_empty()
        || gateway.is_registered();
    if is_configured {
        return Ok(Kind::OpenShell(Box::new(gateway)));
    }
    let mut engine = engine(variables, environment)?;
    if let Some(host) = engine.usable_host() {
        engine.hosts = vec![host.to_owned()];
        return Ok(Kind::Container(engine));
    }
    let namespaces = namespaces(variables, environment)?;
    let remedy = match (namespaces.is_installed(), is_local) {
        (true, true) => return Ok(Kind::Bubblewrap(namespaces)),
        (false, true) => "Set up one of them, or install bubblewrap",
        (_, false) => "Set up one of them. bubblewrap is chosen only for a local change",
    };
    let cause =
        "there is no sandbox: no OpenShell gateway is configured, and no container engine answers";
    Ok(Kind::Missing(Error::mendable(cause, remedy)))
}

fn gateway(
    variables: &Variables,
    environment: &Environment,
) -> anyhow::Result<openshell::Settings> {
    Ok(openshell::Settings {
        gateway: endpoint(&GATEWAY, parse_gateway, variables, environment)?,
        config_directories: vec![
            environment.config_home().join("openshell"),
            (environment.get("OPENSHELL_SYSTEM_GATEWAY_DIR"))
                .unwrap_or("/etc/openshell")
                .into(),
        ],
        gateway_name: variables.get(&GATEWAY_NAME)?,
        workspace: variables.get(&WORKSPACE)?,
        certificates: certificates(variables, environment)?,
        token: token(variables, environment)?,
        image: variables.get(&IMAGE)?,
        user: variables.get(&USER)?,
        policy: policy(variables)?,
        memory_mib: variables.get(&MEMORY)?,
        network: playrunner_net::Network::of(environment),
    })
}

fn engine(variables: &Variables, environment: &Environment) -> anyhow::Result<container::Settings> {
    // A policy that is malformed is an error under every back end.
    policy(variables)?;
    Ok(container::Settings {
        hosts: engine_hosts(environment),
        image: variables.get(&IMAGE)?,
        memory_mib: variables.get(&MEMORY)?.unwrap_or(4096),
        max_processes: variables.get(&MAX_PROCESSES)?.unwrap_or(1024),
        network: playrunner_net::Network::of(environment),
    })
}

fn namespaces(
    variables: &Variables,
    environment: &Environment,
) -> anyhow::Result<bubblewrap::Settings> {
    Ok(bubblewrap::Settings {
        search_path: environment.raw("PATH").unwrap_or_default().into(),
        scratch: environment.get("TMPDIR").unwrap_or("/tmp").into(),
        read_only: policy(variables)?.unwrap_or_default().read_only().to_vec(),
        network: playrunner_net::Network::of(environment),
    })
}

fn policy(variables: &Variables) -> anyhow::Result<Option<Policy>> {
    let mapping = variables.get(&POLICY)?;
    (!mapping.is_empty())
        .then(|| serde_json::from_value(Value::Object(mapping)))
        .transpose()
        .context("in `sandbox_policy`")
}

/// An address that credentials go to. One that the environment sets cannot be replaced.
fn endpoint(
    variable: &Var<Option<String>>,
    parse: impl Fn(&str) -> Result<Url, String>,
    variables: &Variables,
    environment: &Environment,
) -> anyhow::Result<Option<Url>> {
    let name = variable.declared.name;
    let parse = |text: &str| parse(text).map_err(|cause| anyhow!("`{name}` is unusable: {cause}"));
    let url = variables.get(variable)?.as_deref().map(parse).transpose()?;
    let fixed = environment.first(variable.declared.environment);
    ensure!(
        fixed.is_none() || fixed.map(parse).transpose()? == url,
        "`{name}` cannot replace the address in ${}, which its credentials were issued for",
        variable.declared.environment.join(" or $")
    );
    Ok(url)
}

/// A job's launcher sets its variables, and must not choose where the environment's tokens go.
pub(crate) fn refuse_redirected_tokens(
    variables: &Variables,
    environment: &Environment,
) -> anyhow::Result<()> {
    // The gateway also gets the token for which a service account's is exchanged.
    for (token, address) in [
        (&BEARER_TOKEN, &GATEWAY),
        (&ACCOUNT_TOKEN, &GATEWAY),
        (&ACCOUNT_TOKEN, &BRIDGE_ROUTE),
    ] {
        let places = address.declared.environment;
        let launcher_chose = variables.is_set(address) && environment.first(places).is_none();
        ensure!(
            !(launcher_chose && variables.is_from(environment, token)),
            "in a job, ${} is not sent to `{}`, because the launcher can set that variable. Put \
             ${} beside the token",
            token.declared.environment[0],
            address.declared.name,
            places[0]
        );
    }
    Ok(())
}

fn https_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
    url.ok_or_else(|| "it must be a full https:// URL, since a token is sent to it".into())
}

fn token(variables: &Variables, environment: &Environment) -> anyhow::Result<Token> {
    let Some(account_token) = variables.get(&ACCOUNT_TOKEN)? else {
        return Ok((variables.get(&BEARER_TOKEN)?).map_or(Token::Login, Token::Bearer));
    };
    let route = endpoint(&BRIDGE_ROUTE, https_url, variables, environment)?
        .context("`sandbox_sa_token` needs `sandbox_auth_bridge_route`")?;
    Ok(Token::Exchange {
        route,
        account_token,
    })
}

fn certificates(variables: &Variables, environment: &Environment) -> anyhow::Result<Certificates> {
    let path = |variable: &Var<Option<PathBuf>>| {
        anyhow::Ok(variables.get(variable)?.map(|it| environment.expand(it)))
    };
    match variables.get(&TLS_SOURCE)?.to_lowercase().as_str() {
        "k8s_secret" => Ok(Certificates::Secret {
            cluster: cluster(path(&KUBECONFIG)?, environment)?,
            namespace: variables.get(&SECRET_NAMESPACE)?,
            name: variables.get(&SECRET_NAME)?,
        }),
        "local_mtls_dir" => Ok(
            match (
                path(&MTLS_DIR)?,
                path(&TLS_CA)?,
                path(&TLS_CERT)?,
                path(&TLS_KEY)?,
            ) {
                (None, None, None, None) => Certificates::Directory(None),
                (None, authority, certificate, key) => Certificates::Files {
                    authority,
                    certificate,
                    key,
                },
                (directory, ..) => Certificates::Directory(directory),
            },
        ),
        other => bail!("`sandbox_tls_source` takes local_mtls_dir or k8s_secret, not `{other}`"),
    }
}

fn cluster(kubeconfig: Option<PathBuf>, environment: &Environment) -> anyhow::Result<Cluster> {
    if let Some(path) = kubeconfig {
        return Ok(Cluster::Discover {
            kubeconfigs: vec![path],
            in_cluster: None,
        });
    }
    if let Some(host) = environment.get("K8S_AUTH_HOST") {
        let token = environment.get("K8S_AUTH_API_KEY");
        return Ok(Cluster::Token {
            server: https_url(host).map_err(|cause| anyhow!("$K8S_AUTH_HOST: {cause}"))?,
            token: token
                .context("$K8S_AUTH_HOST needs $K8S_AUTH_API_KEY")?
                .into(),
            authority: environment.get("K8S_AUTH_SSL_CA_CERT").map(PathBuf::from),
        });
    }
    let listed = environment.get("KUBECONFIG").unwrap_or("~/.kube/config");
    let in_cluster = environment.get("KUBERNETES_SERVICE_HOST").and_then(|host| {
        let port = environment.get("KUBERNETES_SERVICE_PORT").unwrap_or("443");
        let urls = [
            format!("https://{host}:{port}"),
            format!("https://[{host}]:{port}"),
        ];
        urls.iter().find_map(|url| Url::parse(url).ok())
    });
    Ok(Cluster::Discover {
        kubeconfigs: listed.split(':').map(|it| environment.expand(it)).collect(),
        in_cluster,
    })
}

fn engine_hosts(environment: &Environment) -> Vec<String> {
    if let Some(host) = environment.first(&["DOCKER_HOST", "CONTAINER_HOST"]) {
        return vec![host.into()];
    }
    let rootless = (environment.get("XDG_RUNTIME_DIR").into_iter()).flat_map(|run| {
        [
            format!("{run}/podman/podman.sock"),
            format!("{run}/docker.sock"),
        ]
    });
    let system = ["/var/run/docker.sock", "/run/podman/podman.sock"].map(String::from);
    let sockets = rootless.chain(system);
    sockets.map(|path| format!("unix://{path}")).collect()
}
