//! What to review, how thoroughly, and where the reports go.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use playrunner_review::{Kind, Options, Recording, Screening, Severity};

use super::forge::ForgeSettings;
use super::{Environment, Variables};

super::variables! {
    /// `commit`, `staged`, `base`, `branch` or `pr`. Left out, it follows from the other variables.
    TYPE: Option<String> = "review_type";
    /// The local repository. The current directory by default.
    REPO_PATH: Option<PathBuf> = "repo_path";
    /// A commit or `BASE..TIP`, `HEAD` by default. With `review_base`, the tip.
    COMMIT: Option<String> = "commit_sha";
    /// Review what the tip adds to this branch.
    BASE: Option<String> = "review_base";
    /// A tree to audit whole: a local path or branch, `org/repo@branch` or a branch's URL.
    BRANCH_TARGET: Option<String> = "branch_review_target";
    /// The branch to audit in a local path.
    BRANCH: String = "branch_review_branch", default "HEAD";
    /// A stored review's directory, to reproduce from its record with no network.
    REPLAY: Option<PathBuf> = "review_replay";
    /// What the reviewer should know or look at.
    NOTES: String = "review_extra_notes";
    /// Exit 2 when a Critical or Major finding stands. On by default for a commit, a range,
    /// staged changes, `review_base` and a CI job's own pull request.
    GATE: Option<bool> = "fail_on_regressions";
    /// Exit 0 even when part of the change was not reviewed.
    ALLOW_INCOMPLETE: bool = "review_allow_incomplete", default "false";
    /// Run the checklist and the verifier's commands in a sandbox. On by default for pull
    /// requests and branch audits.
    USE_SANDBOX: Option<bool> = "use_sandbox";
    /// Show an identical earlier review again, rather than repeat it.
    FAST_PATH: bool = "review_same_commit_fast_path_enabled", default "true";
    /// Where reviews are kept.
    OUTPUT_BASE: PathBuf = "review_output_base", default "~/reviews", env "ANSIBLE_REVIEW_OUTPUT_BASE";
    /// Stop the whole run after this long. No limit by default.
    TIMEOUT: Option<Duration> = "review_timeout", env "PLAIBOOK_PLAYBOOK_TIMEOUT";
    /// How many independent readings each lens makes, up to 8.
    PASSES: Option<u32> = "review_passes";
    /// The models that the passes take in turn. Without `review_passes`, each makes one.
    PASS_MODELS: Vec<String> = "review_pass_models";
    /// How much related code the briefing brings in. 0 for none.
    CONTEXT_TOKENS: usize = "review_context_tokens", default "8000";
    /// Blank the comments in the diff and its context.
    SCREEN_COMMENTS: bool = "review_screen_diff_comments", default "false", env "ANSIBLE_REVIEW_SCREEN_DIFF_COMMENTS";
    /// Blank docstrings as well as comments.
    SCREEN_DOCSTRINGS: bool = "review_screen_diff_docstrings", default "false", env "ANSIBLE_REVIEW_SCREEN_DIFF_DOCSTRINGS";
    /// Keep the title, description, commit messages and comments from the model.
    WITHHOLD_DESCRIPTION: bool = "review_withhold_pr_description", default "false", env "ANSIBLE_REVIEW_WITHHOLD_PR_DESCRIPTION";
    /// Run the built-in rules. Secrets are masked either way.
    RULES: bool = "review_guardian_scan_enabled", default "true";
    /// Let the built-in rules block. If not, their findings are Minor.
    RULES_BLOCK: bool = "review_guardian_scan_blocking_enabled", default "true";
    /// Let a model look beyond the diff.
    EXPLORE: bool = "review_explore_enabled", default "true";
    /// Turns for that. 3 by default, but 0 for a commit, a range or staged changes.
    EXPLORE_TURNS: Option<u32> = "review_explore_max_turns";
    /// Function calls in one conversation, after which the model is asked for its answer.
    TOOL_CALLS: u32 = "review_explore_max_tool_calls", default "12";
    /// The time for one function call.
    TOOL_TIMEOUT: Duration = "review_explore_tool_timeout_seconds", default "120";
    /// Have each serious finding checked in a conversation of its own.
    VERIFY: bool = "review_verify_enabled", default "true";
    /// Which findings are checked, besides Minor ones about security.
    VERIFY_SEVERITIES: Vec<String> = "review_verify_severities", default "Critical, Major";
    /// Turns for checking one finding.
    VERIFY_TURNS: u32 = "review_verify_max_turns", default "3";
    /// The time for one checklist command in a sandbox. Without one it is 10 seconds.
    CHECKLIST_TIMEOUT: Duration = "review_checklist_timeout", default "300";
    /// Add a line for each run to the ledger, `HOST.jsonl`.
    LEDGER: bool = "review_run_ledger_enabled", default "true", env "ANSIBLE_REVIEW_RUN_LEDGER";
    /// Where the ledger is kept.
    LEDGER_DIRECTORY: PathBuf = "review_run_ledger_dir", default "~/.cache/ansible-plaibook/ledger", env "ANSIBLE_REVIEW_RUN_LEDGER_DIR";
    /// The ledger's `HOST`, this machine's name by default.
    LEDGER_HOST: Option<String> = "review_run_ledger_host", env "ANSIBLE_REVIEW_RUN_LEDGER_HOST";
}

/// plaibook's variables for work that is not done here. Its users' templates may still set them.
pub const WITHOUT_EFFECT: [&str; 14] = [
    "review_artifact_filename",
    "review_briefing_snapshot_timeout_seconds",
    "review_debug_dump_prompts",
    "review_freshness_check_delay",
    "review_freshness_check_retries",
    "review_guardian_binary",
    "review_guardian_blocking_rule_ids",
    "review_guardian_informational_secret_types",
    "review_guardian_max_scan_chars",
    "review_guardian_pip_timeout_seconds",
    "review_guardian_scan_timeout_seconds",
    "review_neutralization_org_patterns",
    "review_verify_security_sensitive_pattern",
    "review_write_artifact",
];

const MAX_PASSES: u32 = 8;

/// Who started the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Terminal,
    Job,
}

pub enum Selection {
    Local {
        repository: PathBuf,
        what: Local,
    },
    /// The pull requests, branches and organisations in the forge settings.
    Remote,
    Replay {
        recording: Arc<Recording>,
        repository: Option<PathBuf>,
    },
}

#[derive(Clone)]
pub enum Local {
    /// One commit, or `BASE..TIP`.
    Commit(String),
    Staged,
    Base {
        base: String,
        tip: String,
    },
    Branch(String),
}

pub struct ReviewSettings {
    pub selection: Selection,
    pub forge: ForgeSettings,
    pub options: Options,
    pub gate: bool,
    pub allow_incomplete: bool,
    pub use_sandbox: bool,
    pub use_cache: bool,
    pub output_base: PathBuf,
    pub timeout: Option<Duration>,
    pub ledger: Option<PathBuf>,
}

impl ReviewSettings {
    /// `variables` are layered already. Relative paths start at `cwd`.
    pub fn resolve(
        variables: &Variables,
        environment: &Environment,
        cwd: &Path,
        caller: Caller,
    ) -> anyhow::Result<Self> {
        ensure!(
            !variables.contains("last_run_id"),
            "`last_run_id` cannot be set: each run makes its own id"
        );
        let path = |path: PathBuf| cwd.join(environment.expand(path));
        let mut forge = ForgeSettings::resolve(variables, environment)?;
        let names_nothing = !forge.has_targets()
            && [
                TYPE.declared,
                REPO_PATH.declared,
                COMMIT.declared,
                BASE.declared,
                BRANCH_TARGET.declared,
                REPLAY.declared,
            ]
            .iter()
            .all(|variable| !variables.contains(variable.name));
        let own_pull_request = names_nothing && forge.add_pull_of_ci_job(environment)?;
        let selection = select(variables, &mut forge, &path, caller)?;

        let (own_change, options) = match &selection {
            Selection::Local { what, .. } => {
                let quick = matches!(what, Local::Commit(_) | Local::Staged);
                (
                    !matches!(what, Local::Branch(_)),
                    options(variables, quick)?,
                )
            }
            Selection::Remote => (false, options(variables, false)?),
            Selection::Replay { recording, .. } => {
                let local = [Kind::Commit, Kind::Range, Kind::Staged, Kind::Base];
                (
                    local.contains(&recording.kind()),
                    recording.options().clone(),
                )
            }
        };
        let host = variables.get(&LEDGER_HOST)?.unwrap_or_else(host_name);
        let ledger = path(variables.get(&LEDGER_DIRECTORY)?).join(format!("{host}.jsonl"));
        Ok(Self {
            options,
            gate: variables
                .get(&GATE)?
                .unwrap_or(own_change || own_pull_request),
            allow_incomplete: variables.get(&ALLOW_INCOMPLETE)?,
            use_sandbox: variables.get(&USE_SANDBOX)?.unwrap_or(!own_change),
            use_cache: variables.get(&FAST_PATH)?,
            output_base: path(variables.get(&OUTPUT_BASE)?),
            timeout: variables
                .get(&TIMEOUT)?
                .filter(|timeout| !timeout.is_zero()),
            ledger: variables.get(&LEDGER)?.then_some(ledger),
            selection,
            forge,
        })
    }
}

fn select(
    variables: &Variables,
    forge: &mut ForgeSettings,
    path: &dyn Fn(PathBuf) -> PathBuf,
    caller: Caller,
) -> anyhow::Result<Selection> {
    let repository = variables.get(&REPO_PATH)?.map(path);
    if let Some(directory) = variables.get(&REPLAY)? {
        let recording = Recording::open(&path(directory)).map_err(anyhow::Error::msg)?;
        return Ok(Selection::Replay {
            recording: Arc::new(recording),
            repository,
        });
    }
    let (commit, base, branch_target) = (
        variables.get(&COMMIT)?,
        variables.get(&BASE)?,
        variables.get(&BRANCH_TARGET)?,
    );
    let kind = match variables.get(&TYPE)? {
        Some(kind) => kind.to_lowercase(),
        None if forge.has_targets() => "pr".to_owned(),
        None if branch_target.is_some() => "branch".to_owned(),
        None if base.is_some() => "base".to_owned(),
        // A job's directory is its playbook's project, which nobody means to review by default.
        None if caller == Caller::Job && repository.is_none() && commit.is_none() => {
            "pr".to_owned()
        }
        None => "commit".to_owned(),
    };
    let tip = commit.unwrap_or_else(|| "HEAD".to_owned());
    let what = match kind.as_str() {
        "commit" => Local::Commit(tip),
        "staged" => Local::Staged,
        "base" => Local::Base {
            base: base.context("set `review_base` to the branch to compare with")?,
            tip,
        },
        "branch" => {
            let target = branch_target.context(
                "set `branch_review_target` to a local path, `org/repo@branch` or a branch's URL",
            )?;
            let directory = match &repository {
                Some(root) if !target.starts_with('~') => root.join(&target),
                _ => path(target.as_str().into()),
            };
            // A branch may share its name with a mere directory, such as `docs`.
            let is_repository = [".git", "HEAD"]
                .iter()
                .any(|it| directory.join(it).exists());
            if is_repository || target.starts_with(['/', '.', '~']) {
                return Ok(Selection::Local {
                    repository: directory,
                    what: Local::Branch(variables.get(&BRANCH)?),
                });
            }
            if target.contains(['@', ':']) || target.contains("/tree/") {
                forge.add_branch(&target)?;
                return Ok(Selection::Remote);
            }
            Local::Branch(target)
        }
        "pr" if forge.has_targets() => return Ok(Selection::Remote),
        "pr" => bail!(
            "nothing to review. Set `review_targets` or `review_orgs`, or `repo_path` for a local commit"
        ),
        other => bail!("`review_type` takes commit, staged, base, branch or pr, not `{other}`"),
    };
    Ok(Selection::Local {
        repository: repository.unwrap_or_else(|| path(PathBuf::new())),
        what,
    })
}

/// A `quick` review runs in a hook, where exploring would keep someone waiting.
fn options(variables: &Variables, quick: bool) -> anyhow::Result<Options> {
    let severity = |name: &String| {
        let found = Severity::ALL
            .into_iter()
            .find(|severity| format!("{severity:?}").eq_ignore_ascii_case(name));
        found.with_context(|| {
            format!("`review_verify_severities` takes Critical, Major, Minor and Nit, not `{name}`")
        })
    };
    let verify_severities = variables
        .get(&VERIFY_SEVERITIES)?
        .iter()
        .map(severity)
        .collect::<anyhow::Result<_>>()?;
    let explore_turns = variables
        .get(&EXPLORE_TURNS)?
        .unwrap_or(if quick { 0 } else { 3 });
    let pass_models = variables.get(&PASS_MODELS)?;
    let passes = variables
        .get(&PASSES)?
        .unwrap_or(pass_models.len().max(1) as u32);
    ensure!(
        (1..=MAX_PASSES).contains(&passes),
        "`review_passes` takes 1 to {MAX_PASSES}, not {passes}"
    );
    Ok(Options {
        notes: variables.get(&NOTES)?,
        withhold_description: variables.get(&WITHHOLD_DESCRIPTION)?,
        screening: match (
            variables.get(&SCREEN_COMMENTS)?,
            variables.get(&SCREEN_DOCSTRINGS)?,
        ) {
            (_, true) => Screening::CommentsAndDocstrings,
            (true, false) => Screening::Comments,
            (false, false) => Screening::Nothing,
        },
        context_tokens: variables.get(&CONTEXT_TOKENS)?,
        rules: variables.get(&RULES)?,
        rules_block: variables.get(&RULES_BLOCK)?,
        passes,
        pass_models,
        explore_turns: if variables.get(&EXPLORE)? {
            explore_turns
        } else {
            0
        },
        tool_calls: variables.get(&TOOL_CALLS)?,
        tool_timeout: variables.get(&TOOL_TIMEOUT)?,
        verify_severities: if variables.get(&VERIFY)? {
            verify_severities
        } else {
            Vec::new()
        },
        verify_turns: variables.get(&VERIFY_TURNS)?,
        checklist_timeout: variables.get(&CHECKLIST_TIMEOUT)?,
    })
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
