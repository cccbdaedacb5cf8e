//! Compact output for coding agents, and `agent`, which makes their plain `ansible-playbook` use it.

mod details;
mod diff;
mod install;
mod render;
mod result;
mod settings_file;

use std::fmt::Write;
use std::io::{self, BufRead};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::ValueEnum;
use playrunner_process::Blocking;
use playrunner_protocol::marker::Decoder;
use playrunner_text::grammar;

pub use details::Details;
pub use render::Renderer;

use install::{CALLBACK, Change, Plan, Target};
use playrunner_process::Environment;
use settings_file::VARIABLE;

const PLUGIN: &str = include_str!(
    "../../../../collections/ansible_collections/playrunner/core/plugins/callback/agent.py"
);
/// The callback that stands in for Ansible's text, which would repeat warnings on stderr.
pub const QUIET: &str = "playrunner_quiet";
pub const QUIET_PLUGIN: &str = include_str!(
    "../../../../collections/ansible_collections/playrunner/core/plugins/callback/quiet.py"
);
/// The plugin's line that names the program it starts.
const PROGRAM_LINE: &str = "PROGRAM = \"playrunner\"";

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
    agents: Vec<Target>,
    /// Show the edits and make none
    #[arg(long)]
    dry_run: bool,
}

pub fn main(args: Args, environment: &Environment) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Install { choice: Choice { mut agents, dry_run }, all, plugin_only } => {
            if agents.is_empty() && !plugin_only {
                agents.extend(Target::value_variants().iter().filter(|target| all || target.is_detected(environment)));
            }
            if agents.is_empty() && !plugin_only {
                anstream::eprintln!("No agent was found. Name one with --agents, or use `eval \"$(playrunner agent env)\"`.");
            }
            install(Plan::new(environment)?, agents, dry_run, environment)
        }
        Command::Update { dry_run } => {
            if !plugins(environment)?.iter().any(|(path, _)| path.exists()) {
                bail!("nothing is installed. Run `playrunner agent install`");
            }
            let plan = Plan::new(environment)?;
            let targets = plan.installed();
            install(plan, targets, dry_run, environment)
        }
        Command::Uninstall(Choice { agents, dry_run }) => {
            let mut plan = Plan::new(environment)?;
            let keeps_plugin = !agents.is_empty();
            for target in if keeps_plugin { agents } else { plan.installed() } {
                plan.uninstall(target)?;
            }
            for (path, _) in plugins(environment)?.into_iter().filter(|_| !keeps_plugin) {
                plan.put(path, None)?;
            }
            carry_out(plan, keeps_plugin, dry_run)
        }
        Command::Env => crate::print(format!("export {VARIABLE}={CALLBACK}\n")),
        Command::Render => render(environment),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Our files in the folder where Ansible looks for a user's callbacks.
fn plugins(environment: &Environment) -> anyhow::Result<[(std::path::PathBuf, String); 3]> {
    let folder = environment
        .expand(environment.get("ANSIBLE_HOME").unwrap_or("~/.ansible"))
        .join("plugins/callback");
    let program = std::env::current_exe()?;
    let program = serde_json::Value::from(
        program
            .to_str()
            .context("playrunner's own path is not UTF-8")?,
    );
    Ok([
        (
            folder.join(format!("{CALLBACK}.py")),
            PLUGIN.replace(PROGRAM_LINE, &format!("PROGRAM = {program}")),
        ),
        (folder.join(format!("{QUIET}.py")), QUIET_PLUGIN.to_owned()),
        (
            folder.join("playrunner_agent_events.py"),
            playrunner_job::CALLBACK_SOURCE.to_owned(),
        ),
    ])
}

fn install(
    mut plan: Plan,
    mut targets: Vec<Target>,
    dry_run: bool,
    environment: &Environment,
) -> anyhow::Result<()> {
    for (path, source) in plugins(environment)? {
        plan.put(path, Some(source))?;
    }
    targets.sort();
    targets.dedup();
    for target in targets {
        if target == Target::Ansible
            && !target.file(environment).exists()
            && Path::new("/etc/ansible/ansible.cfg").exists()
        {
            anstream::eprintln!(
                "warning: once ~/.ansible.cfg exists, Ansible no longer reads /etc/ansible/ansible.cfg"
            );
        }
        plan.install(target, environment)?;
    }
    carry_out(plan, true, dry_run)
}

fn carry_out(plan: Plan, installed: bool, dry_run: bool) -> anyhow::Result<()> {
    let mut report = String::new();
    for Change {
        path,
        before,
        after,
    } in &plan.changes
    {
        let (verb, past) = match (before, after) {
            (None, _) => ("create", "created"),
            (_, None) => ("remove", "removed"),
            _ => ("edit", "edited"),
        };
        let did = if dry_run {
            format!("would {verb}")
        } else {
            past.into()
        };
        writeln!(report, "{did} {}", path.display())?;
        if dry_run && path.extension().is_none_or(|end| end != "py") {
            report += &changed_lines(
                before.as_deref().unwrap_or_default(),
                after.as_deref().unwrap_or_default(),
            );
        }
    }
    if !dry_run {
        plan.apply(installed)?;
    }
    crate::print(if report.is_empty() {
        "nothing to change\n"
    } else {
        &report
    })
}

/// The lines that differ, with no context, since the rest of a settings file may hold keys.
fn changed_lines(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(|text| format!("{}\n", text.trim_end()));
    let patch = diffy::DiffOptions::new()
        .set_context_len(0)
        .create_patch(&before, &after);
    let lines = patch
        .hunks()
        .iter()
        .flat_map(|hunk| hunk.lines())
        .filter_map(|line| match line {
            diffy::Line::Delete(text) => Some(('-', text.trim_end())),
            diffy::Line::Insert(text) => Some(('+', text.trim_end())),
            diffy::Line::Context(_) => None,
        });
    lines
        .filter(|(_, text)| !text.is_empty())
        .map(|(sign, text)| format!("  {sign} {}\n", grammar::text(text)))
        .collect()
}

fn render(environment: &Environment) -> anyhow::Result<()> {
    let mut renderer = Renderer::new(Blocking(io::stdout()), Details::for_user(environment));
    let (mut decoder, mut input) = (Decoder::new(None), io::stdin().lock());
    while let bytes @ [_, ..] = input.fill_buf()? {
        let length = bytes.len();
        decoder.feed(bytes, &mut renderer)?;
        input.consume(length);
    }
    decoder.finish(&mut renderer)?;
    Ok(renderer.finish()?)
}
