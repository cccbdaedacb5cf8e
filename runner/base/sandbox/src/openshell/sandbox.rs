//! One sandbox on a gateway: created, confirmed to be confined, used and deleted.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use prost_types::{Struct, Value, value::Kind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use super::api::{Api, Dialect};
use super::channel::Channel;
use super::credentials::Access;
use super::wire::common::exec_sandbox_event::Payload;
use super::wire::common::{
    ObjectMeta, SandboxPhase as Phase, SandboxSpec, SandboxStatus, SandboxTemplate,
};
use super::{Settings, policy, upload, variables};
use crate::command::{Capture, Streams};
use crate::driver::{Driver, Input, Instance};
use crate::identity::{self, Identity};
use crate::shell::Content;
use crate::{Error, Host, shell};

/// The gateway quotes a command into one argument. Past Linux's 128 KiB for one, the call stalls.
const MAX_QUOTED_BYTES: usize = 120_000;
const WRITE_TO_LOGIN_DIRECTORY: &str = r#"(: >"$HOME/.playrunner") 2>/dev/null"#;
const ACCEPT: &str = "Set sandbox_policy to accept this";

#[derive(Clone)]
struct Gateway {
    api: Arc<Api>,
    settings: Arc<Settings>,
}

pub async fn connect(settings: &Settings) -> Result<Arc<dyn Driver>, Error> {
    let channel = Channel::open(Access::load(settings).await?).await?;
    Ok(Arc::new(Gateway {
        api: Arc::new(Api::new(channel, settings.workspace.clone()).await?),
        settings: Arc::new(settings.clone()),
    }))
}

#[async_trait]
impl Driver for Gateway {
    fn version(&self) -> String {
        let channel = &self.api.channel;
        format!("gateway {} at {}", channel.version, channel.origin)
    }

    fn instance(
        &self,
        identity: Identity,
        image: &str,
        hosts: Option<&[Host]>,
    ) -> Box<dyn Instance> {
        Box::new(Remote {
            gateway: self.clone(),
            identity,
            image: image.to_owned(),
            hosts: hosts.map(<[Host]>::to_vec),
            metadata: OnceLock::new(),
            variables: OnceLock::new(),
        })
    }

    async fn sweep(&self) -> Result<(), Error> {
        let ours = self.api.ours().await?;
        let abandoned = ours.iter().filter(|it| identity::is_abandoned(&it.labels));
        let deletions = abandoned.map(|sandbox| self.api.delete(&sandbox.name));
        futures::future::join_all(deletions)
            .await
            .into_iter()
            .collect()
    }
}

struct Remote {
    gateway: Gateway,
    identity: Identity,
    image: String,
    /// What it may reach, if it is for a setup.
    hosts: Option<Vec<Host>>,
    /// These are known once it is ready.
    metadata: OnceLock<ObjectMeta>,
    variables: OnceLock<Vec<String>>,
}

impl Remote {
    async fn wait_until_ready(&self, timeout: Duration) -> Result<ObjectMeta, Error> {
        let started = Instant::now();
        loop {
            let sandbox = (self.gateway.api.get(&self.identity.name).await?)
                .ok_or_else(|| Error::failed("the sandbox vanished before it was ready"))?;
            let status = sandbox.status.unwrap_or_default();
            match status.phase() {
                Phase::Ready => return Ok(sandbox.metadata.unwrap_or_default()),
                Phase::Error
                | Phase::Deleting
                | Phase::Stopped
                | Phase::Completed
                | Phase::Suspending
                | Phase::Suspended => {
                    return Err(Error::mendable(
                        format!("the sandbox failed to start: {}", state(&status)),
                        "Check sandbox_image and the gateway's log. An image with no USER, or \
                         with root, needs sandbox_user=65534",
                    ));
                }
                _ if started.elapsed() >= timeout => {
                    return Err(Error::mendable(
                        format!(
                            "the sandbox was not ready in {timeout:?}: {}",
                            state(&status)
                        ),
                        "Check the gateway's log, or raise sandbox_wait_timeout",
                    ));
                }
                _ => sleep(poll_interval(started)).await,
            }
        }
    }

    fn hosts(&self) -> &[Host] {
        self.hosts.as_deref().unwrap_or_default()
    }

    async fn confirm_network(&self, metadata: &ObjectMeta) -> Result<(), Error> {
        let accept = match self.hosts {
            Some(_) => "Setup runs only where it can be limited to sandbox_setup_hosts",
            None => ACCEPT,
        };
        let mut config = self.gateway.api.config(metadata).await?;
        let approval = config
            .settings
            .remove("proposal_approval_mode")
            .and_then(|it| it.value);
        if approval.is_some_and(|mode| mode.string_value.trim().eq_ignore_ascii_case("auto")) {
            let cause = "the gateway has proposal_approval_mode=auto, which turns a command's blocked connections into network rules";
            return Err(Error::mendable(
                cause,
                format!("Set that mode to manual. {accept}"),
            ));
        }
        let policy = config.policy.ok_or_else(|| {
            let cause = "the gateway shows no policy, so the sandbox may have a network";
            Error::mendable(cause, accept)
        })?;
        let mut rules: Vec<_> = (policy.network_policies.into_iter())
            .filter(|(_, rule)| !policy::stays_within(rule, self.hosts()))
            .map(|(name, _)| name)
            .collect();
        if !rules.is_empty() {
            rules.sort();
            let rules = rules.join(", ");
            let cause = format!("the gateway's policy gives the sandbox network access ({rules})");
            return Err(Error::mendable(cause, accept));
        }
        Ok(())
    }

    async fn confirm_filesystem(&self) -> Result<(), Error> {
        // 0.0 starts each command in a login shell, and runs unconfined where Landlock is missing.
        if self.gateway.api.dialect == Dialect::V0_0 {
            let probe = shell::script(WRITE_TO_LOGIN_DIRECTORY, &[]);
            if self
                .exec(&probe, &mut &[][..], Capture::new(0).streams())
                .await?
                == 0
            {
                let cause = "the sandbox's filesystem policy is not in force, so one command could \
                             forge the results of the next";
                let remedy = format!("The gateway's kernel needs Landlock. {ACCEPT}");
                return Err(Error::mendable(cause, remedy));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Instance for Remote {
    async fn create(&self) -> Result<(), Error> {
        let settings = &self.gateway.settings;
        let spec = SandboxSpec {
            template: Some(SandboxTemplate {
                image: self.image.clone(),
                // Limits only: the Docker driver refuses requests.
                resources: settings.memory_mib.map(|mib| {
                    let memory = entry("memory", Kind::StringValue(format!("{mib}Mi")));
                    entry("limits", Kind::StructValue(memory))
                }),
            }),
            // Without one, the image's own applies, and that may allow a network.
            policy: Some(
                settings
                    .policy
                    .clone()
                    .unwrap_or_default()
                    .to_wire(&settings.user, self.hosts()),
            ),
            command: variables::kept_by(&self.identity.main_process()),
        };
        self.gateway.api.create(&self.identity, spec).await
    }

    async fn ready(&self, timeout: Duration) -> Result<(), Error> {
        let metadata = self.wait_until_ready(timeout).await?;
        let metadata = self.metadata.get_or_init(|| metadata);
        let accepts_any = self.gateway.settings.policy.is_some();
        if !accepts_any || self.hosts.is_some() {
            self.confirm_network(metadata).await?;
        }
        if !accepts_any {
            self.confirm_filesystem().await?;
        }
        let mut missing = variables::missing(self).await?;
        if !self.hosts().is_empty() {
            missing.push(policy::SETUP_VARIABLE.to_owned());
        }
        self.variables.get_or_init(|| missing);
        Ok(())
    }

    fn variables(&self) -> &[String] {
        self.variables.get().map_or(&[], Vec::as_slice)
    }

    async fn load(&self, archive: &Path, content: Content) -> Result<(), Error> {
        upload::upload(self, archive, content).await
    }

    /// Compressed once, rather than for each upload.
    fn packing(&self) -> &'static str {
        "-czf"
    }

    async fn exec(
        &self,
        argv: &[String],
        input: Input<'_>,
        output: Streams<'_>,
    ) -> Result<i32, Error> {
        let quoted = |word: &String| word.len() + 4 * word.matches('\'').count() + 3;
        if argv.iter().map(quoted).sum::<usize>() > MAX_QUOTED_BYTES {
            let cause = "once quoted, it is too long for OpenShell";
            return Err(Error::Refused(cause.into()));
        }
        let api = &self.gateway.api;
        let metadata = self.metadata.get().expect("commands run only once ready");
        let mut stdin = Vec::new();
        input.read_to_end(&mut stdin).await?;
        let failed = |status| api.channel.failure("run a command to its end", &status);
        let events = api.exec(metadata, argv.to_vec(), stdin.into()).await;
        let mut events = events.map_err(failed)?;
        while let Some(event) = events.message().await.map_err(failed)? {
            match event.payload {
                Some(Payload::Stdout(piece)) => output.stdout.write_all(&piece.data).await?,
                Some(Payload::Stderr(piece)) => output.stderr.write_all(&piece.data).await?,
                Some(Payload::Exit(exit)) => return Ok(exit.exit_code),
                None => {}
            }
        }
        Err(Error::failed(
            "the OpenShell gateway ended a command's output with no exit code",
        ))
    }

    async fn delete(&self) -> Result<(), Error> {
        let (api, name) = (&self.gateway.api, &self.identity.name);
        api.delete(name).await?;
        // Deletion may be asynchronous, so wait until the sandbox is gone.
        let started = Instant::now();
        while api.get(name).await?.is_some() {
            sleep(poll_interval(started)).await;
        }
        Ok(())
    }
}

/// Quick while a local gateway could answer, and gentle while an image is being pulled.
fn poll_interval(started: Instant) -> Duration {
    (started.elapsed() / 10).clamp(Duration::from_millis(25), Duration::from_secs(1))
}

fn state(status: &SandboxStatus) -> String {
    let conditions = (status.conditions.iter())
        .map(|condition| format!("; {}: {}", condition.reason, condition.message));
    format!("phase {:?}", status.phase()) + &conditions.collect::<String>()
}

fn entry(key: &str, kind: Kind) -> Struct {
    Struct {
        fields: [(key.to_owned(), Value { kind: Some(kind) })].into(),
    }
}
