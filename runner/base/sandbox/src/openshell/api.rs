//! The gateway's calls, in whichever of its two wire dialects it speaks.
//!
//! Both share method paths, and a request of the wrong one can decode and mean something else.

use std::collections::HashMap;

use bytes::Bytes;
use tonic::{Code, Status, Streaming};

use super::channel::Channel;
use super::wire::common::{
    DeleteSandboxResponse, ExecSandboxEvent, GetSandboxConfigResponse, ObjectMeta, Sandbox,
    SandboxResponse, SandboxSpec,
};
use super::wire::{v0_0, v0_1};
use crate::Error;
use crate::identity::{self, Identity};

const PAGE: u16 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    V0_0,
    V0_1,
}

impl Dialect {
    /// `None` for a build without a tag or between tags, which may speak either.
    fn of_release(version: &str) -> Option<Self> {
        let numbers: Result<Vec<u32>, _> = (version.trim_start_matches('v').split('.'))
            .map(str::parse)
            .collect();
        match numbers.ok()?[..] {
            [0, 0, 0] => None,
            [0, 0, _] => Some(Self::V0_0),
            [_, _, _] => Some(Self::V0_1),
            _ => None,
        }
    }
}

pub struct Api {
    pub channel: Channel,
    pub dialect: Dialect,
    workspace: String,
}

/// Makes a call with the request of the gateway's dialect.
macro_rules! call {
    ($api:ident.$how:ident($method:literal), $request:ident, $old:tt, $new:tt) => {
        match $api.dialect {
            Dialect::V0_0 => $api.channel.$how($method, v0_0::$request $old).await,
            Dialect::V0_1 => $api.channel.$how($method, v0_1::$request $new).await,
        }
    };
}

impl Api {
    pub async fn new(channel: Channel, workspace: String) -> Result<Self, Error> {
        let dialect = match Dialect::of_release(&channel.version) {
            Some(dialect) => dialect,
            None => probe(&channel).await?,
        };
        Ok(Self {
            channel,
            dialect,
            workspace,
        })
    }

    fn scope(&self) -> Option<v0_1::WorkspaceSelector> {
        let workspace = self.workspace.clone();
        Some(v0_1::WorkspaceSelector { workspace })
    }

    pub async fn create(&self, identity: &Identity, spec: SandboxSpec) -> Result<(), Error> {
        let (spec, name, labels) = (Some(spec), identity.name.clone(), identity.labels());
        let annotations = HashMap::from([(identity::PURPOSE_KEY.into(), identity.purpose.clone())]);
        let created: Result<SandboxResponse, Status> = call!(
            self.unary("CreateSandbox"), CreateSandboxRequest,
            { spec, name, labels, annotations, workspace: self.workspace.clone() },
            { spec, name, labels, annotations, workspace_scope: self.scope() }
        );
        // The name is random, so it exists only if an attempt whose answer was lost succeeded.
        self.unless(Code::AlreadyExists, "create a sandbox", created)
            .map(drop)
    }

    pub async fn get(&self, name: &str) -> Result<Option<Sandbox>, Error> {
        let found: Result<SandboxResponse, Status> = call!(
            self.unary("GetSandbox"), GetSandboxRequest,
            { name: name.into(), workspace: self.workspace.clone() },
            { name: name.into(), workspace_scope: self.scope() }
        );
        let found = self.unless(Code::NotFound, "describe the sandbox", found)?;
        Ok(found.and_then(|response| response.sandbox))
    }

    pub async fn delete(&self, name: &str) -> Result<(), Error> {
        let deleted: Result<DeleteSandboxResponse, Status> = call!(
            self.unary("DeleteSandbox"), DeleteSandboxRequest,
            { name: name.into(), workspace: self.workspace.clone() },
            { name: name.into(), workspace_scope: self.scope() }
        );
        self.unless(Code::NotFound, "delete the sandbox", deleted)
            .map(drop)
    }

    /// The policy and settings in force, which gateway-wide ones may have replaced.
    pub async fn config(&self, sandbox: &ObjectMeta) -> Result<GetSandboxConfigResponse, Error> {
        let found: Result<GetSandboxConfigResponse, Status> = call!(
            self.unary("GetSandboxConfig"), GetSandboxConfigRequest,
            { sandbox_id: sandbox.id.clone() },
            { name: sandbox.name.clone(), workspace_scope: self.scope() }
        );
        let failed = |status| self.channel.failure("show the sandbox's policy", &status);
        found.map_err(failed)
    }

    /// It carries no timeout: the gateway's reports one without ending the command.
    pub async fn exec(
        &self,
        sandbox: &ObjectMeta,
        command: Vec<String>,
        stdin: Bytes,
    ) -> Result<Streaming<ExecSandboxEvent>, Status> {
        call!(
            self.stream("ExecSandbox"), ExecSandboxRequest,
            { sandbox_id: sandbox.id.clone(), command, stdin },
            {
                sandbox: sandbox.name.clone(), command, stdin,
                no_login_shell: true, workspace_scope: self.scope()
            }
        )
    }

    /// Every sandbox in the workspace that some run of ours made.
    pub async fn ours(&self) -> Result<Vec<ObjectMeta>, Error> {
        let failed = |status| self.channel.failure("list sandboxes", &status);
        let mut all = Vec::new();
        let mut page_token = String::new();
        loop {
            let label_selector = identity::selector();
            let (sandboxes, more) = match self.dialect {
                Dialect::V0_0 => {
                    let request = v0_0::ListSandboxesRequest {
                        limit: PAGE.into(),
                        offset: all.len() as u32,
                        label_selector,
                        workspace: self.workspace.clone(),
                    };
                    let page: v0_0::ListSandboxesResponse =
                        (self.channel.unary("ListSandboxes", request).await).map_err(failed)?;
                    let full = page.sandboxes.len() == usize::from(PAGE);
                    (page.sandboxes, full)
                }
                Dialect::V0_1 => {
                    let request = v0_1::ListSandboxesRequest {
                        page_size: PAGE.into(),
                        page_token: page_token.clone(),
                        label_selector,
                        workspace_scope: self.scope(),
                    };
                    let page: v0_1::ListSandboxesResponse =
                        (self.channel.unary("ListSandboxes", request).await).map_err(failed)?;
                    page_token = page.next_page_token;
                    (page.sandboxes, !page_token.is_empty())
                }
            };
            all.extend(sandboxes);
            if !more {
                return Ok(all.into_iter().filter_map(|it| it.metadata).collect());
            }
        }
    }

    /// The reply, or `None` if the call failed with the `expected` code.
    fn unless<T>(
        &self,
        expected: Code,
        what: &str,
        result: Result<T, Status>,
    ) -> Result<Option<T>, Error> {
        match result {
            Ok(reply) => Ok(Some(reply)),
            Err(status) if status.code() == expected => Ok(None),
            Err(status) => Err(self.channel.failure(what, &status)),
        }
    }
}

/// Lists without naming a workspace, which 0.0 takes as the default one and 0.1 refuses.
async fn probe(channel: &Channel) -> Result<Dialect, Error> {
    let request = v0_0::ListSandboxesRequest {
        limit: 1,
        ..Default::default()
    };
    let listed: Result<v0_0::ListSandboxesResponse, Status> =
        channel.unary("ListSandboxes", request).await;
    match listed {
        Ok(_) => Ok(Dialect::V0_0),
        Err(status) if status.code() == Code::InvalidArgument => Ok(Dialect::V0_1),
        Err(status) => Err(channel.failure("list sandboxes", &status)),
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect;

    #[test]
    fn only_a_released_version_names_its_dialect() {
        for (version, dialect) in [
            ("0.0.116", Some(Dialect::V0_0)),
            ("v0.1.7", Some(Dialect::V0_1)),
            ("1.0.0", Some(Dialect::V0_1)),
            ("0.0.0", None),
            ("0.0.117-dev.7+g2f7fb6559", None),
            ("", None),
        ] {
            assert_eq!(Dialect::of_release(version), dialect, "{version}");
        }
    }
}
