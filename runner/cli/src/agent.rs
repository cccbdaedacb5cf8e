//! `agent`: makes a coding agent's plain `ansible-playbook` print compact output.

use std::io;
use std::process::ExitCode;

use playrunner_play::agent::{self, Installer, Target};
use playrunner_play::compact;
use playrunner_process::Environment;

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install the callback plugin, and select it for the agents that are found here
    Install {
        #[command(flatten)]
        choice: Choice,
        /// Every target, found or not
        #[arg(long, conflicts_with = "agents")]
        all: bool,
        /// Install the plugin and edit no settings
        #[arg(long, conflicts_with_all = ["agents", "all"])]
        plugin_only: bool,
    },
    /// Refresh the plugin and the settings, after playrunner was upgraded or moved
    Update {
        /// Show the edits and make none
        #[arg(long)]
        dry_run: bool,
    },
    /// Undo what install did
    Uninstall(Choice),
    /// Print the variable that selects the plugin, for `eval`
    Env,
    /// Turn job events on stdin into compact lines. The plugin runs this
    #[command(hide = true)]
    Render,
}

#[derive(clap::Args)]
struct Choice {
    /// Only these, separated by commas
    #[arg(long, value_enum, value_delimiter = ',', value_name = "TARGETS")]
    agents: Vec<TargetName>,
    /// Show the edits and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TargetName {
    #[value(alias = "claude")]
    ClaudeCode,
    #[value(alias = "codex")]
    CodexCli,
    #[value(alias = "gemini")]
    GeminiCli,
    Shell,
    Ansible,
}

impl Choice {
    fn targets(&self) -> Vec<Target> {
        let target = |name: &TargetName| match name {
            TargetName::ClaudeCode => Target::ClaudeCode,
            TargetName::CodexCli => Target::CodexCli,
            TargetName::GeminiCli => Target::GeminiCli,
            TargetName::Shell => Target::Shell,
            TargetName::Ansible => Target::Ansible,
        };
        self.agents.iter().map(target).collect()
    }
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    let streams = &terminal::streams();
    let installer = |dry_run| Installer {
        environment,
        streams,
        dry_run,
    };
    match args.command {
        Command::Install {
            choice,
            all,
            plugin_only,
        } => {
            let installer = installer(choice.dry_run);
            if all {
                installer.install(Target::ALL.into())
            } else if plugin_only || !choice.agents.is_empty() {
                installer.install(choice.targets())
            } else {
                installer.install_for_detected_agents()
            }
        }
        Command::Update { dry_run } => installer(dry_run).update(),
        Command::Uninstall(choice) => installer(choice.dry_run).uninstall(choice.targets()),
        Command::Env => streams.print(agent::export_line()),
        Command::Render => {
            compact::render_stream(io::stdin().lock(), streams.output.clone(), environment)
        }
    }
    .map(|()| ExitCode::SUCCESS)
}
