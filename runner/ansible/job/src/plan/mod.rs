//! A job resolved: its command, directory and environment, and the temporary files that it needs.

mod bubblewrap;
mod command;
mod container;
mod environment;
mod layout;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use playrunner_protocol::{Artifacts, Sink};
use tempfile::TempDir;

use crate::facts::FactCache;
use crate::options::{overlaid, read_optional};
use crate::ssh::{self, Agent, KEY_PIPE, KeyPipe};
use crate::{
    Callback, Exit, Options, Process, Prompts, Tag, Terminal, Variables, Watch, callback, python,
};
use container::Container;
pub use container::Engine;
use layout::{Generated, Layout};

enum Isolation {
    None,
    Bubblewrap(String),
    Container(Container),
}

impl Isolation {
    fn of(options: &Options, layout: &Layout, inherited: &Variables) -> Result<Self> {
        if !options.process_isolation {
            return Ok(Self::None);
        }
        let program = options
            .process_isolation_executable
            .clone()
            .unwrap_or("podman".into());
        let mut probe = Command::new(&program);
        probe
            .arg("--version")
            .env_clear()
            .envs(inherited)
            .stdin(Stdio::null());
        let found = probe.output().is_ok_and(|output| output.status.success());
        ensure!(
            found,
            "Unable to find process isolation executable: {program}"
        );
        Ok(match Engine::of(&program) {
            Some(engine) => Self::Container(Container::new(engine, program, options, layout)?),
            None => Self::Bubblewrap(program),
        })
    }

    /// A path of the host as the job sees it, if it can.
    fn inside(&self, path: &Path) -> Option<PathBuf> {
        match self {
            Self::Container(container) => container.inside(path),
            _ => Some(path.to_owned()),
        }
    }

    fn reachable(&self, path: &Path) -> Result<PathBuf> {
        self.inside(path).with_context(|| {
            format!("{} is not in the private data directory or a mounted volume, so the container cannot read it", path.display())
        })
    }
}

pub struct Plan {
    /// The whole command, with the agent and the isolation around it.
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// What the job sees. A container inherits nothing else.
    pub environment: Variables,
    /// The command without the agent, unless it is isolated.
    pub direct: Option<Vec<String>>,
    /// The command that bubblewrap runs, if it does.
    pub in_bubblewrap: Option<Vec<String>>,
    /// The command that a container runs, if one does.
    pub in_container: Option<Vec<String>>,
    /// Extra variables, as `-e` takes them on the host, that an `args` file leaves unused.
    pub beside_args: Vec<String>,
    /// On the host, if the job names one.
    pub playbook: Option<PathBuf>,
    inherited: Variables,
    isolation: Isolation,
    tag: Tag,
    prompts: Prompts,
    ssh_key: Option<String>,
    artifacts: PathBuf,
    fact_cache: Option<PathBuf>,
    _callback: Option<Callback>,
    _generated: Generated,
    _scratch: Vec<TempDir>,
}

impl Plan {
    pub fn new(
        options: &Options,
        private_data_dir: &Path,
        artifacts: &Artifacts,
        inherited: Variables,
        watch: &Watch,
    ) -> Result<Self> {
        let layout = Layout::new(options, private_data_dir, artifacts.path())?;
        let mut isolation = Isolation::of(options, &layout, &inherited)?;
        let mut generated = Generated::default();
        let mut command = command::build(options, &layout, &isolation, &mut generated)?;
        let mut environment = environment::build(options, &layout, &isolation, &inherited)?;

        let mut own_callback = None;
        let library = environment
            .get(std::ffi::OsStr::new("AWX_LIB_DIRECTORY"))
            .filter(|path| !path.is_empty());
        // `AWX_LIB_DIRECTORY` goes first on the search path, so that its event plugin outranks
        // ours.
        if let (Isolation::None | Isolation::Bubblewrap(_), Some(library)) =
            (&isolation, library.map(PathBuf::from))
        {
            callback::enable(&library, &mut environment);
        }
        if matches!(isolation, Isolation::None) {
            own_callback = Some(Callback::temporary(&mut environment)?);
        } else {
            let directory = layout.artifacts.join("callback");
            callback::write(&directory)?;
            callback::enable(&isolation.reachable(&directory)?, &mut environment);
        }

        let direct = matches!(isolation, Isolation::None).then(|| command.clone());
        let in_bubblewrap = matches!(isolation, Isolation::Bubblewrap(_)).then(|| command.clone());
        let in_container = matches!(isolation, Isolation::Container(_)).then(|| command.clone());
        let ssh_key = match &options.ssh_key {
            Some(key) => Some(key.clone()),
            None => read_optional(&layout.root.join("env/ssh_key"))?,
        };
        let ssh_key = ssh_key.filter(|key| !key.trim().is_empty());
        if ssh_key.is_some() {
            command = ssh::under_agent(
                &command,
                &isolation.reachable(&layout.artifacts.join(KEY_PIPE))?,
            )?;
        }

        let ad_hoc = environment.contains_key(std::ffi::OsStr::new("AD_HOC_COMMAND_ID"));
        let mut cwd = if ad_hoc || !layout.project.exists() {
            &layout.root
        } else {
            &layout.project
        }
        .clone();
        let mut scratch = Vec::new();
        let wrapper = match &mut isolation {
            Isolation::None => Vec::new(),
            Isolation::Bubblewrap(program) => {
                bubblewrap::wrapper(program, options, &layout, &mut cwd, &mut scratch)?
            }
            Isolation::Container(container) => {
                container.wrapper(options, &layout, &mut cwd, &mut environment)?
            }
        };
        let passwords = overlaid(
            options.passwords.clone(),
            &layout.root.join("env/passwords"),
        )?
        .into_iter();
        let answers = passwords.filter(|(_, answer)| !answer.is_null());
        let answers = answers.map(|(pattern, answer)| (pattern, python::text(&answer)));
        let playbook = options.playbook_file();
        Ok(Self {
            command: [wrapper, command].concat(),
            cwd,
            environment,
            direct,
            in_bubblewrap,
            in_container,
            beside_args: command::beside_args(options, &layout)?,
            playbook: playbook.map(|name| layout.project.join(name)),
            inherited,
            isolation,
            tag: Tag::unique(),
            prompts: Prompts::new(answers.collect(), watch.activity.clone())?,
            ssh_key,
            artifacts: layout.artifacts,
            fact_cache: layout.fact_cache,
            _callback: own_callback,
            _generated: generated,
            _scratch: scratch,
        })
    }

    /// Runs the command to its end.
    pub fn run(&self, sink: &mut dyn Sink, watch: &Watch) -> Result<Exit> {
        let _key = self.offer_key()?;
        let facts = self.fact_cache.clone().map(FactCache::open).transpose()?;
        let mut process = self.process(self.command.clone());
        let exit = if let Isolation::Container(container) = &self.isolation {
            let mut environment = self.inherited.clone();
            environment.append(&mut process.environment);
            (process.cwd, process.environment) = (std::env::current_dir()?, environment.clone());
            process.supervise(sink, watch.token(), Some(&|| container.kill(&environment)))?
        } else {
            process.run(sink, watch.token())?
        };
        facts.map_or(Ok(()), |facts| facts.close(&self.environment))?;
        Ok(exit)
    }

    /// The environment as a task finds it, once our plugins have taken their own variables out.
    pub fn environment_of_tasks(&self) -> Variables {
        let mut environment = self.environment.clone();
        callback::as_tasks_find(&mut environment);
        if !matches!(self.isolation, Isolation::Container(_)) {
            self.tag.add_to(&mut environment);
        }
        environment
    }

    /// A container's variables are in a file among the artifacts.
    pub fn remove_environment_file(&self) {
        let _ = std::fs::remove_file(self.artifacts.join(container::ENVIRONMENT_FILE));
    }

    pub fn has_ssh_key(&self) -> bool {
        self.ssh_key.is_some()
    }

    /// Starts an agent at `socket` and adds the job's key, for work that runs in this process.
    /// The exit is that of `ssh-add`.
    pub fn start_agent(
        &self,
        socket: &Path,
        sink: &mut dyn Sink,
        watch: &Watch,
    ) -> Result<(Agent, Exit)> {
        let agent = Agent::start(socket, &self.environment)?;
        let _key = self.offer_key()?;
        let mut add = self.process(vec!["ssh-add".into(), word(self.artifacts.join(KEY_PIPE))]);
        add.environment
            .insert("SSH_AUTH_SOCK".into(), socket.into());
        Ok((agent, add.run(sink, watch.token())?))
    }

    fn offer_key(&self) -> Result<Option<KeyPipe>> {
        let offer = |key| KeyPipe::create(self.artifacts.join(KEY_PIPE), key);
        self.ssh_key.as_deref().map(offer).transpose()
    }

    fn process(&self, command: Vec<String>) -> Process {
        Process {
            command,
            cwd: self.cwd.clone(),
            environment: self.environment.clone(),
            tag: self.tag.clone(),
            terminal: Terminal::Own(self.prompts.clone()),
            partials: Some(self.artifacts.join("job_events")),
        }
    }
}

/// A path as a word of a command.
fn word(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

fn words<const N: usize>(words: [&str; N]) -> [String; N] {
    words.map(String::from)
}
