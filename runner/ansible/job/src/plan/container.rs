//! Isolation in a container. A job's `container_options` are flags of the engine's command line,
//! so that is how the container is started.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::Engine as _;
use playrunner_dialect::secrets::JobSecrets;
use playrunner_files::{PRIVATE, write_atomic};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::{Layout, word, words};
use crate::{Options, Variables, python};

pub(super) const ENVIRONMENT_FILE: &str = "env.list";
/// Engines read no longer line of an environment file.
const LONGEST_LINE: usize = 60_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Docker,
    Podman,
}

impl Engine {
    /// The start of the name of a temporary directory that holds a job's registry credentials.
    pub const CREDENTIALS_PREFIX: &str = "ansible_runner_registry_";

    pub fn of(program: &str) -> Option<Self> {
        match Path::new(program).file_name()?.to_str()? {
            "docker" => Some(Self::Docker),
            "podman" => Some(Self::Podman),
            _ => None,
        }
    }
}

pub struct Container {
    pub engine: Engine,
    program: String,
    ident: String,
    name: String,
    /// Each as `-v` takes it.
    volumes: Vec<String>,
    credentials: Option<TempDir>,
}

impl Container {
    pub fn new(
        engine: Engine,
        program: String,
        options: &Options,
        layout: &Layout,
    ) -> Result<Self> {
        let ident = word(layout.artifacts.file_name().unwrap_or_default());
        let mut volumes = vec![format!("{}/:/runner/:Z", layout.root.display())];
        if !layout.artifacts.starts_with(&layout.root) {
            volumes.push(format!(
                "{}/:/runner/artifacts/{ident}/:Z",
                layout.artifacts.display()
            ));
        }
        if let Some(directory) = host_cwd(options)? {
            volumes.push(format!("{0}/:{0}/", directory.display()));
        }
        volumes.extend(options.container_volume_mounts.clone());
        for volume in &volumes {
            let source = Path::new(volume.split(':').next().unwrap_or_default());
            let refused = ["/", "/home", "/usr"].map(Path::new).contains(&source);
            ensure!(
                !refused,
                "a container cannot mount /, /home or /usr, as {volume} would"
            );
        }
        let safe = ident.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        Ok(Self {
            engine,
            program,
            name: format!("ansible_runner_{safe}"),
            ident,
            volumes,
            credentials: None,
        })
    }

    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        self.volumes.iter().find_map(|volume| {
            let mut parts = volume.split(':');
            let rest = path.strip_prefix(parts.next()?).ok()?;
            Some(
                Path::new(parts.next()?)
                    .components()
                    .chain(rest.components())
                    .collect(),
            )
        })
    }

    /// What goes before the job's command. `cwd` becomes the directory inside the container.
    pub fn wrapper(
        &mut self,
        options: &Options,
        layout: &Layout,
        cwd: &mut PathBuf,
        environment: &mut Variables,
    ) -> Result<Vec<String>> {
        let image = options.container_image.clone();
        let image = image.with_context(|| {
            format!(
                "container_image is required to isolate a job with {}",
                self.program
            )
        })?;
        *cwd = match options
            .container_workdir
            .as_ref()
            .map(PathBuf::from)
            .or(host_cwd(options)?)
        {
            Some(directory) => directory,
            None => self
                .inside(&layout.project)
                .unwrap_or("/runner/project".into()),
        };
        let credentials = self.write_credentials(&options.container_auth_data, environment)?;
        let env_file = layout.artifacts.join(ENVIRONMENT_FILE);
        write_atomic(&env_file, env_list(environment), PRIVATE)?;

        let mut command = vec![self.program.clone()];
        let (before_run, after_run) = match self.engine {
            Engine::Docker => (credentials, None),
            Engine::Podman => (None, credentials),
        };
        command.extend(before_run);
        command.extend(words([
            "run",
            "--rm",
            "--tty",
            "--interactive",
            "--workdir",
            &word(&*cwd),
        ]));
        command.extend(self.volumes.iter().flat_map(|volume| words(["-v", volume])));
        command.extend(after_run);
        command.extend(["--env-file".into(), word(env_file)]);
        command.push(match self.engine {
            Engine::Docker => format!("--user={}", rustix::process::getuid().as_raw()),
            Engine::Podman => "--quiet".into(),
        });
        command.extend(words(["--name", &self.name]));
        command.extend(options.container_options.clone());
        command.push(image);
        Ok(command)
    }

    /// Writes the registry's credentials to a temporary file, and returns the engine's flag for it.
    fn write_credentials(
        &mut self,
        auth: &Map<String, Value>,
        environment: &mut Variables,
    ) -> Result<Option<String>> {
        if auth.is_empty() {
            return Ok(None);
        }
        let field = |name| {
            auth.get(name)
                .map(python::text)
                .with_context(|| format!("container_auth_data has no {name}"))
        };
        let host = field("host")?;
        let token = base64::engine::general_purpose::STANDARD.encode(format!(
            "{}:{}",
            field("username")?,
            field("password")?
        ));
        let prefix = format!("{}{}_", Engine::CREDENTIALS_PREFIX, self.ident);
        let directory = self
            .credentials
            .insert(tempfile::Builder::new().prefix(&prefix).tempdir()?)
            .path();
        let (name, flag) = match self.engine {
            Engine::Docker => ("config.json", format!("--config={}", directory.display())),
            Engine::Podman => (
                "auth.json",
                format!("--authfile={}/auth.json", directory.display()),
            ),
        };
        write_atomic(
            directory.join(name),
            json!({"auths": {&host: {"auth": token}}}).to_string(),
            PRIVATE,
        )?;
        if auth.get("verify_ssl") == Some(&Value::Bool(false)) {
            let path = directory.join("registries.conf");
            write_atomic(
                &path,
                format!(
                    "[[registry]]\nlocation = {}\ninsecure = true\n",
                    json!(host)
                ),
                PRIVATE,
            )?;
            for name in ["CONTAINERS_REGISTRIES_CONF", "REGISTRIES_CONFIG_PATH"] {
                environment.insert(name.into(), path.clone().into());
            }
        }
        Ok(Some(flag))
    }

    /// Whether the container was running. One that was only created is removed.
    pub fn kill(&self, environment: &Variables) -> bool {
        let ask = |arguments: &[&str]| {
            let mut command = Command::new(&self.program);
            command
                .args(arguments)
                .arg(&self.name)
                .env_clear()
                .envs(environment)
                .stdin(Stdio::null());
            command.output().is_ok_and(|output| output.status.success())
        };
        let killed = ask(&["kill"]);
        if !killed {
            ask(&["rm", "--force"]);
        }
        killed
    }
}

fn host_cwd(options: &Options) -> Result<Option<PathBuf>> {
    let directory = options
        .host_cwd
        .as_ref()
        .filter(|_| options.container_workdir.is_none());
    Ok(directory
        .map(std::path::absolute)
        .transpose()?
        .filter(|path| path.exists()))
}

/// The content of `--env-file`, a format without escapes. A secret or an awkward value is listed by
/// name alone, which makes the engine take it from its own environment.
fn env_list(environment: &Variables) -> Vec<u8> {
    let secrets = JobSecrets::of(environment);
    let line = |(name, value): (&std::ffi::OsString, &std::ffi::OsString)| {
        let is_secret = secrets.in_variable(name, value);
        let (name, value) = (name.as_bytes(), value.as_bytes());
        if is_secret
            || value.len() > LONGEST_LINE
            || value.contains(&b'\n')
            || value.contains(&b'\r')
        {
            [name, b"\n"].concat()
        } else {
            [name, b"=", value, b"\n"].concat()
        }
    };
    environment.iter().flat_map(line).collect()
}
