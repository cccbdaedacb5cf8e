//! The commands that read a playbook without running it.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use playrunner_dialect::Config;
use playrunner_procedure::playbook::{Playbook, Surroundings};
use playrunner_procedure::report::{Graph, Inspection, Lint, canonical_yaml};
use playrunner_process::Environment;

use super::succeed;

#[derive(clap::Args)]
pub struct Source {
    playbook: PathBuf,
    /// An inventory whose variables count as defined. Scripts are not run
    #[arg(short, long, value_name = "PATH")]
    inventory: Vec<PathBuf>,
    /// Variables that count as defined: KEY=VALUE, a mapping or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
}

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    source: Source,
    #[arg(long, value_enum, default_value = "markdown")]
    format: ReportFormat,
}

#[derive(Clone, clap::ValueEnum)]
enum ReportFormat {
    Markdown,
    Json,
}

#[derive(clap::Args)]
pub struct Draw {
    #[command(flatten)]
    source: Source,
    #[arg(long, value_enum, default_value = "mermaid")]
    format: GraphFormat,
}

#[derive(Clone, clap::ValueEnum)]
enum GraphFormat {
    Mermaid,
    Dot,
    Text,
}

#[derive(clap::Args)]
pub struct Emit {
    #[command(flatten)]
    source: Source,
    /// Print the playbook even if it holds secrets in the clear
    #[arg(long)]
    show_secrets: bool,
}

impl Source {
    fn read(self, environment: &Environment) -> anyhow::Result<Playbook> {
        let surroundings = Surroundings {
            config: Config::find(&std::env::current_dir()?, environment),
            inventories: self.inventory,
            extra_variables: self.extra_vars,
        };
        Ok(Playbook::read(&self.playbook, &surroundings)?)
    }

    pub fn lint(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let lint = Lint::new(&self.read(environment)?);
        crate::print(lint.to_string())?;
        Ok(if lint.passed() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

impl Inspect {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let playbook = self.source.read(environment)?;
        let inspection = Inspection::new(&playbook);
        succeed(match self.format {
            ReportFormat::Markdown => inspection.markdown(),
            ReportFormat::Json => serde_json::to_string_pretty(&inspection)? + "\n",
        })
    }
}

impl Draw {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let playbook = self.source.read(environment)?;
        let graph = Graph::new(&playbook);
        succeed(match self.format {
            GraphFormat::Mermaid => graph.mermaid(),
            GraphFormat::Dot => graph.dot(),
            GraphFormat::Text => graph.text(),
        })
    }
}

impl Emit {
    pub fn run(self, environment: &Environment) -> anyhow::Result<ExitCode> {
        let playbook = self.source.read(environment)?;
        succeed(canonical_yaml(&playbook, self.show_secrets).map_err(|lines| {
            let lines: Vec<String> = lines.iter().map(usize::to_string).collect();
            anyhow!(
                "{} seems to hold a secret in the clear, on line {}. Encrypt it with ansible-vault, or pass --show-secrets",
                playbook.path.display(),
                lines.join(", ")
            )
        })?)
    }
}
