//! A Docker or Podman container: no network, no capabilities, not root, and a read-only root.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as EngineError;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig, HealthConfig, HostConfig};
use bollard::query_parameters::{
    CreateContainerOptions, CreateImageOptions, ListContainersOptions, RemoveContainerOptions,
};
use futures::{StreamExt, TryStreamExt};
use playrunner_net::describe;
use tokio::io::AsyncWriteExt;

use crate::command::Streams;
use crate::driver::{Driver, Input, Instance, feed};
use crate::identity::{self, Identity};
use crate::{Error, Host};

const NOBODY: &str = "65534:65534";
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Settings {
    /// Where the engine may be, as `unix://` or `tcp://` addresses. The first that exists is used.
    pub hosts: Vec<String>,
    pub image: String,
    /// For processes and files together: the tree lives in memory.
    pub memory_mib: u32,
    pub max_processes: u32,
    pub network: playrunner_net::Network,
}

impl Settings {
    /// The first of the hosts that is remote, or is a socket that this user can connect to.
    pub fn usable_host(&self) -> Option<&str> {
        let answers = |socket| std::os::unix::net::UnixStream::connect(socket).is_ok();
        let mut hosts = self.hosts.iter().map(String::as_str);
        hosts.find(|host| host.strip_prefix("unix://").is_none_or(answers))
    }
}

#[derive(Clone)]
struct Engine {
    docker: Docker,
    version: String,
    settings: Settings,
}

pub(crate) async fn connect(settings: &Settings) -> Result<Arc<dyn Driver>, Error> {
    let unreachable = |cause: String| {
        let remedy = "Start Docker or `podman system service`, check that this user may use its \
                      socket, or set DOCKER_HOST";
        Error::mendable(cause, remedy)
    };
    let exists = |host: &&String| {
        (host.strip_prefix("unix://")).is_none_or(|socket| Path::new(socket).exists())
    };
    let host = settings.hosts.iter().find(exists).ok_or_else(|| {
        let hosts = settings.hosts.join(" or ");
        unreachable(format!("there is no container engine at {hosts}"))
    })?;
    let greeting = async {
        let docker = Docker::connect_with_host(host)?.negotiate_version().await?;
        Ok((logged("version", docker.version()).await?, docker))
    };
    let (version, docker) = greeting.await.map_err(|error: EngineError| {
        let cause = describe(&error);
        unreachable(format!(
            "cannot use the container engine at {host}: {cause}"
        ))
    })?;
    let engine = Engine {
        docker,
        version: format!("engine {} at {host}", version.version.unwrap_or_default()),
        settings: settings.clone(),
    };
    Ok(Arc::new(engine))
}

/// One request to the engine, logged with its time and its outcome.
async fn logged<T>(
    what: &str,
    request: impl Future<Output = Result<T, EngineError>>,
) -> Result<T, EngineError> {
    let started = std::time::Instant::now();
    let reply = request.await;
    let outcome = reply
        .as_ref()
        .map_or_else(|error| describe(error), |_| "ok".to_owned());
    tracing::debug!(target: "playrunner_sandbox", ms = started.elapsed().as_millis(), "container engine, {what}: {outcome}");
    reply
}

impl Engine {
    async fn pull(&self, image: &str) -> Result<(), Error> {
        let options = CreateImageOptions {
            from_image: Some(with_tag(image)),
            ..Default::default()
        };
        let progress = self.docker.create_image(Some(options), None, None);
        let pulled = logged("pull", progress.try_for_each(|_| async { Ok(()) })).await;
        pulled.map_err(|error| {
            Error::mendable(
                format!("cannot pull the image {image}: {}", describe(&error)),
                "Pull it yourself, or set sandbox_image to one that the engine has",
            )
        })
    }

    async fn remove(&self, name: &str) -> Result<(), Error> {
        let options = RemoveContainerOptions {
            force: true,
            v: true,
            link: false,
        };
        loop {
            let removed = self.docker.remove_container(name, Some(options.clone()));
            match logged("remove", removed).await {
                // The engine is already removing it, as it does any of ours that stops.
                Err(error) if status(&error) == Some(409) => tokio::time::sleep(POLL).await,
                Err(error) if status(&error) != Some(404) => return Err(error.into()),
                _ => return Ok(()),
            }
        }
    }
}

#[async_trait]
impl Driver for Engine {
    fn version(&self) -> String {
        self.version.clone()
    }

    /// Pulls the image, unless the engine has it.
    async fn image(&self, image: &str) -> Result<String, Error> {
        let inspect = || logged("inspect image", self.docker.inspect_image(image));
        let found = match inspect().await {
            Ok(found) => found,
            Err(_) => {
                self.pull(image).await?;
                inspect().await?
            }
        };
        Ok(found.id.unwrap_or_else(|| image.to_owned()))
    }

    fn instance(&self, identity: Identity, image: &str, _: Option<&[Host]>) -> Box<dyn Instance> {
        Box::new(Container {
            engine: self.clone(),
            identity,
            image: image.to_owned(),
        })
    }

    async fn sweep(&self) -> Result<(), Error> {
        let options = ListContainersOptions {
            all: true,
            filters: Some(HashMap::from([(
                "label".into(),
                vec![identity::selector()],
            )])),
            ..Default::default()
        };
        for container in logged("list", self.docker.list_containers(Some(options))).await? {
            if let (Some(id), Some(labels)) = (container.id, container.labels)
                && identity::is_abandoned(&labels)
            {
                self.remove(&id).await?;
            }
        }
        Ok(())
    }
}

struct Container {
    engine: Engine,
    identity: Identity,
    image: String,
}

impl Container {
    fn configuration(&self) -> ContainerCreateBody {
        let settings = &self.engine.settings;
        let memory = i64::from(settings.memory_mib) << 20;
        let writable = format!("rw,exec,nosuid,nodev,mode=1777,size={memory}");
        let mut labels = self.identity.labels();
        labels.insert(identity::PURPOSE_KEY.into(), self.identity.purpose.clone());
        ContainerCreateBody {
            image: Some(self.image.clone()),
            entrypoint: Some(self.identity.main_process()),
            user: Some(NOBODY.into()),
            working_dir: Some("/".into()),
            labels: Some(labels),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            host_config: Some(HostConfig {
                network_mode: Some("none".into()),
                cap_drop: Some(vec!["ALL".into()]),
                security_opt: Some(vec!["no-new-privileges".into()]),
                readonly_rootfs: Some(true),
                tmpfs: Some(
                    ["/tmp", "/var/tmp"]
                        .map(|path| (path.into(), writable.clone()))
                        .into(),
                ),
                memory: Some(memory),
                memory_swap: Some(memory),
                pids_limit: Some(settings.max_processes.into()),
                auto_remove: Some(true),
                ..Default::default()
            }),
            ..Default::default()
        }
    }
}

#[async_trait]
impl Instance for Container {
    async fn create(&self) -> Result<(), Error> {
        let (docker, name) = (&self.engine.docker, &self.identity.name);
        let options = CreateContainerOptions {
            name: Some(name.clone()),
            ..Default::default()
        };
        logged(
            "create",
            docker.create_container(Some(options), self.configuration()),
        )
        .await?;
        Ok(logged("start", docker.start_container(name, None)).await?)
    }

    async fn exec(
        &self,
        argv: &[String],
        stdin: Input<'_>,
        streams: Streams<'_>,
    ) -> Result<i32, Error> {
        let docker = &self.engine.docker;
        let configuration = ExecConfig {
            cmd: Some(argv.to_vec()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let created = docker.create_exec(&self.identity.name, configuration);
        let id = logged("create exec", created).await?.id;
        let StartExecResults::Attached {
            mut output,
            mut input,
        } = logged("start exec", docker.start_exec(&id, None)).await?
        else {
            return Err(Error::failed("the engine did not attach to the command"));
        };
        // A program that ends with input unread resets the stream. The exit code tells the rest.
        let feeding = async {
            let _ = feed(stdin, &mut input).await;
            let _ = input.shutdown().await;
            std::future::pending().await
        };
        let collect = async {
            while let Some(Ok(piece)) = output.next().await {
                match piece {
                    LogOutput::StdOut { message } => streams.stdout.write_all(&message).await?,
                    other => streams.stderr.write_all(&other.into_bytes()).await?,
                }
            }
            Ok::<_, Error>(())
        };
        tokio::select! {
            () = feeding => {}
            collected = collect => collected?,
        }
        loop {
            let state = logged("inspect exec", docker.inspect_exec(&id)).await?;
            if let (Some(false), Some(code)) = (state.running, state.exit_code) {
                return Ok(code as i32);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn delete(&self) -> Result<(), Error> {
        self.engine.remove(&self.identity.name).await
    }
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        Self::failed(format!("the container engine failed: {}", describe(&error)))
    }
}

fn status(error: &EngineError) -> Option<u16> {
    match error {
        EngineError::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Without a tag, the API pulls every tag of an image.
fn with_tag(image: &str) -> String {
    match image.rsplit('/').next() {
        Some(last) if last.contains(':') => image.into(),
        _ => format!("{image}:latest"),
    }
}

#[cfg(test)]
mod tests {
    use super::with_tag;

    #[test]
    fn only_an_image_without_a_tag_or_digest_gets_one() {
        assert_eq!(with_tag("debian"), "debian:latest");
        assert_eq!(with_tag("localhost:5000/a"), "localhost:5000/a:latest");
        assert_eq!(with_tag("localhost:5000/a:1"), "localhost:5000/a:1");
        assert_eq!(with_tag("a@sha256:00"), "a@sha256:00");
    }
}
