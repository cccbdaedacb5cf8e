//! The policy that every sandbox is created with. Only a setup's has a network rule.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::wire::common::{
    FilesystemPolicy, L7Allow, L7Rule, LandlockPolicy, NetworkBinary, NetworkEndpoint,
    NetworkPolicyRule, ProcessPolicy, SandboxPolicy,
};
use crate::Host;

/// /sandbox is the login directory. A `.profile` planted there could forge later commands' results.
const READ_ONLY: &str =
    "/app /bin /dev/random /dev/urandom /etc /lib /lib64 /opt /proc /sandbox /sbin /usr";
const READ_WRITE: &str = "/dev/null /dev/shm /dev/zero /tmp /var/tmp";
const RULE: &str = "playrunner_setup";
/// Cargo offers a plain `http://` index an upgrade to HTTP/2, for which [`rule`]'s endpoints
/// refuse the whole request.
pub(super) const SETUP_VARIABLE: &str = "CARGO_HTTP_MULTIPLEXING=false";

/// What an operator adds to the policy, under plaibook's key names or OpenShell's.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(alias = "filesystem_policy")]
    filesystem: Filesystem,
    landlock: Option<Landlock>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Filesystem {
    include_workdir: bool,
    read_only: Vec<String>,
    read_write: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Landlock {
    compatibility: String,
}

impl Policy {
    pub fn read_only(&self) -> &[String] {
        &self.filesystem.read_only
    }

    /// `account` is `USER[:GROUP]`, or empty to leave the choice to the image or the cluster.
    pub(super) fn to_wire(&self, account: &str, hosts: &[Host]) -> SandboxPolicy {
        let Filesystem {
            include_workdir,
            read_only,
            read_write,
        } = &self.filesystem;
        // An image may lack some default paths, which only `best_effort` tolerates. So confinement
        // is checked once the sandbox is ready, and `hard_requirement` omits the optional paths.
        let compatibility = (self.landlock.as_ref()).map_or("best_effort", |it| &it.compatibility);
        let optional = ["/app", "/lib64", "/opt"];
        let paths = |ours: &str, added: &[String]| {
            (ours.split(' '))
                .filter(|path| compatibility != "hard_requirement" || !optional.contains(path))
                .map(str::to_owned)
                .filter(|path| !read_only.contains(path) && !read_write.contains(path))
                .chain(added.iter().cloned())
                .collect()
        };
        let (user, group) = account.split_once(':').unwrap_or((account, account));
        SandboxPolicy {
            version: 1,
            filesystem: Some(FilesystemPolicy {
                include_workdir: *include_workdir,
                read_only: paths(READ_ONLY, read_only),
                read_write: paths(READ_WRITE, read_write),
            }),
            landlock: Some(LandlockPolicy {
                compatibility: compatibility.into(),
            }),
            process: Some(ProcessPolicy {
                run_as_user: user.into(),
                run_as_group: group.into(),
            }),
            network_policies: (!hosts.is_empty())
                .then(|| (RULE.to_owned(), rule(hosts)))
                .into_iter()
                .collect(),
        }
    }
}

/// Lets any program reach `hosts`.
fn rule(hosts: &[Host]) -> NetworkPolicyRule {
    let endpoint = |host: &Host| NetworkEndpoint {
        host: host.name.clone(),
        port: host.port.into(),
        ports: Vec::new(),
        // npm asks for a scoped package as `@scope%2fname`. The gateway's proxy refuses that path
        // unless the endpoint allows it, which only one with a protocol and rules can.
        allow_encoded_slash: true,
        protocol: "rest".into(),
        rules: vec![L7Rule {
            allow: Some(L7Allow {
                method: "*".into(),
                path: "**".into(),
            }),
        }],
    };
    NetworkPolicyRule {
        name: RULE.to_owned(),
        endpoints: hosts.iter().map(endpoint).collect(),
        binaries: vec![NetworkBinary { path: "/**".into() }],
    }
}

/// Whether `rule` opens some of `hosts`, and nothing else.
pub(super) fn stays_within(rule: &NetworkPolicyRule, hosts: &[Host]) -> bool {
    let is_listed = |endpoint: &NetworkEndpoint| {
        let ports = match &endpoint.ports[..] {
            [] => std::slice::from_ref(&endpoint.port),
            ports => ports,
        };
        ports.iter().all(|port| {
            (hosts.iter()).any(|host| {
                host.name.eq_ignore_ascii_case(&endpoint.host) && u32::from(host.port) == *port
            })
        })
    };
    !rule.endpoints.is_empty() && rule.endpoints.iter().all(is_listed)
}
