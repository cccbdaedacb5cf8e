//! The real ansible-playbook, as a child process.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use playrunner_dialect::{Arguments, Config, real_program};
use playrunner_job::{Callback, Exit, Process, Tag, Terminal, write_common_plugins};
use playrunner_procedure::gate::{Gate, INTERLOCK, SOCKET_VARIABLE};
use playrunner_process::Environment;
use playrunner_protocol::Sink;
use tokio_util::sync::CancellationToken;

use crate::compact::{QUIET, QUIET_PLUGIN};
use crate::gated_job::OWN_VARIABLES;
use crate::journals::KEY_VARIABLE;

pub(crate) const PLUGINS: &str = "ANSIBLE_CALLBACK_PLUGINS";
const LOADED_GATES: &str = "PLAYRUNNER_LOADED_GATES";

pub struct Ansible {
    program: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) directory: PathBuf,
    pub(crate) environment: Environment,
    /// Whether it may prompt on our terminal. It may not where stdin is an MCP client.
    pub(crate) has_terminal: bool,
    /// Whether its events must carry Ansible's usual text. Compact output has no use for it.
    pub(crate) has_text: bool,
    /// Playbooks that share its gates, so that a gate may be meant for one of those.
    pub(crate) peers: Vec<String>,
}

impl Ansible {
    pub fn new(
        environment: &Environment,
        directory: PathBuf,
        arguments: Vec<String>,
    ) -> anyhow::Result<Self> {
        let program = real_program("ansible-playbook", environment)
            .context("ansible-playbook is not on PATH. Install ansible-core")?;
        let mut environment = environment.clone();
        // Gathered facts hold the environment, and must not hold the key that encrypts them.
        environment.remove(KEY_VARIABLE);
        for name in OWN_VARIABLES {
            environment.remove(name);
        }
        Ok(Self {
            program: std::path::absolute(program)?,
            arguments,
            directory,
            environment,
            has_terminal: true,
            has_text: false,
            peers: Vec::new(),
        })
    }

    pub fn sharing_gates_with(self, playbooks: &[String]) -> Self {
        Self {
            peers: playbooks.to_vec(),
            ..self
        }
    }

    /// The hosts of the inventory, within the limit. None if Ansible cannot list them unaided.
    pub(crate) fn hosts(&self) -> anyhow::Result<Vec<String>> {
        let line = Arguments::read(&self.arguments);
        let sources = line.inventories.iter();
        let program = real_program("ansible", &self.environment)
            .context("ansible is not on PATH. Install ansible-core")?;
        let listing = Command::new(std::path::absolute(program)?)
            .args(["all", "--list-hosts"])
            .args(sources.map(|source| format!("--inventory={source}")))
            .args(line.limit.map(|limit| format!("--limit={limit}")))
            .current_dir(&self.directory)
            .env_clear()
            .envs(self.environment.iter())
            .env("ANSIBLE_ASK_VAULT_PASS", "false")
            .env("ANSIBLE_DEBUG", "false")
            .stdin(Stdio::null())
            .output()
            .context("cannot run ansible to list the job's hosts")?;
        let text = String::from_utf8_lossy(&listing.stdout);
        let lines = text.lines().map(str::trim);
        let hosts = lines
            .skip_while(|line| !line.starts_with("hosts ("))
            .skip(1);
        Ok(hosts.map(str::to_owned).collect())
    }

    pub(crate) fn config(&self) -> Config {
        Config::find(&self.directory, &self.environment)
    }

    /// The first playbook as it was named, and its directory.
    pub(crate) fn project(&self) -> anyhow::Result<(String, PathBuf)> {
        let Some(&name) = Arguments::read(&self.arguments).playbooks.first() else {
            bail!("name a playbook");
        };
        let path = self.directory.join(name);
        let folder = path
            .parent()
            .filter(|_| path.is_file())
            .with_context(|| format!("the playbook {name} is not a file"))?;
        Ok((name.to_owned(), fs_err::canonicalize(folder)?))
    }

    /// Tells the guard plugin which gates are loaded. It stops a run that asks for any other.
    pub(crate) fn declare_gates(&mut self, gates: &[String]) {
        self.environment
            .set(LOADED_GATES, serde_json::json!(gates).to_string());
    }

    pub(crate) fn load_gate(&mut self, gate: &Gate, journal: Option<&Path>) -> anyhow::Result<()> {
        write_common_plugins(gate.plugin_folder())?;
        self.add_plugins(gate.plugin_folder())?;
        self.environment.set(SOCKET_VARIABLE, gate.socket());
        if let Some(journal) = journal {
            self.environment
                .set("PLAYRUNNER_JOURNAL", std::path::absolute(journal)?);
        }
        let end_of_options = self.arguments.iter().position(|word| word == "--");
        self.arguments.insert(
            end_of_options.unwrap_or(self.arguments.len()),
            INTERLOCK.into(),
        );
        Ok(())
    }

    /// Adds a folder of callback plugins. Setting the variable overrides the user's own search
    /// path, so that path is repeated in it.
    fn add_plugins(&mut self, folder: &Path) -> anyhow::Result<()> {
        let folders = self
            .config()
            .callback_plugins
            .into_iter()
            .chain([folder.to_owned()]);
        self.environment
            .set(PLUGINS, std::env::join_paths(folders)?);
        Ok(())
    }

    /// The exit code, or `None` if a signal or `cancel` ended it. Dropping this kills the process.
    pub(crate) async fn run(
        self,
        sink: Option<&mut dyn Sink>,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Option<u8>> {
        let program = self.program.clone();
        let code = match sink {
            Some(sink) => self.run_for_events(sink, cancel).await,
            None => self.run_on_stdout(cancel).await,
        };
        Ok(code
            .with_context(|| format!("cannot run {}", program.display()))?
            .and_then(|code| code.try_into().ok()))
    }

    /// Becomes Ansible, so that signals and the terminal are exactly its own.
    pub(crate) fn exec(mut self) -> anyhow::Error {
        match super::guarded(&self.environment, &self.directory) {
            Ok(environment) => self.environment = environment,
            Err(error) => return error,
        }
        anyhow::Error::from(self.command().exec())
            .context(format!("cannot run {}", self.program.display()))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .current_dir(&self.directory)
            .env_clear()
            .envs(self.environment.iter());
        command
    }

    async fn run_on_stdout(self, cancel: &CancellationToken) -> anyhow::Result<Option<i32>> {
        let mut child = tokio::process::Command::from(self.command())
            .kill_on_drop(true)
            .spawn()?;
        let status = cancel.run_until_cancelled(child.wait()).await.transpose()?;
        Ok(status.and_then(|status| status.code()))
    }

    async fn run_for_events(
        mut self,
        sink: &mut dyn Sink,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Option<i32>> {
        let plugins = tempfile::tempdir()?;
        self.add_plugins(plugins.path())?;
        if !self.has_text {
            fs_err::write(plugins.path().join(format!("{QUIET}.py")), QUIET_PLUGIN)?;
            self.environment.set("ANSIBLE_STDOUT_CALLBACK", QUIET);
            // Events drop a large result, and the details file must have it.
            self.environment.set("MAX_EVENT_RES", u32::MAX.to_string());
        }
        let program = self
            .program
            .to_str()
            .context("its path is not UTF-8")?
            .to_owned();
        let mut process = Process {
            command: [vec![program], self.arguments].concat(),
            cwd: self.directory,
            environment: self
                .environment
                .iter()
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            tag: Tag::unique(),
            terminal: if self.has_terminal {
                Terminal::Inherited
            } else {
                Terminal::Absent
            },
            partials: None,
        };
        let _callback = Callback::temporary(&mut process.environment)?;
        let (sender, mut events) = tokio::sync::mpsc::channel(256);
        let cancel = cancel.child_token();
        let _kill_on_drop = cancel.clone().drop_guard();
        let engine = tokio::task::spawn_blocking(move || {
            process.run(&mut |event| drop(sender.blocking_send(event)), &cancel)
        });
        while let Some(event) = events.recv().await {
            sink.emit(event).context("cannot write its output")?;
        }
        Ok(match engine.await?? {
            // Above this, short of Ansible's 250 for a crash, a code stands for a signal.
            Exit::Code(code) if code <= 128 || code >= 250 => Some(code),
            _ => None,
        })
    }
}
