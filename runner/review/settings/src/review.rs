//! The variables of a review, and how thoroughly they ask it to read.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use playrunner_engine::{Options, Screening, Severity};

use crate::{ReviewType, Variables};

super::variables! {
    /// What kind of target to review. Left out, it follows from the other variables.
    TYPE: Option<ReviewType> = "review_type";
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
    /// Delete the reviews there that have not been made or shown for this many days. By default none is deleted.
    RETENTION_DAYS: Option<u64> = "review_retention_days";
    /// Stop the whole run after this long. No limit by default.
    TIMEOUT: Option<Duration> = "review_timeout", env "PLAIBOOK_PLAYBOOK_TIMEOUT";
    /// Only estimate calls, input tokens and [cost](cost.md). Nothing is reviewed, posted or stored. Also `--dry-run`.
    DRY_RUN: bool = "review_dry_run", default "false";
    /// The most input tokens for one target, past which it is incomplete. 0 for no limit.
    MAX_INPUT_TOKENS: u64 = "review_max_input_tokens", default "5000000";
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
    /// Turns in which a lens may look things up. By default from 4 to 10, growing with the change, and half as many for Security. 0 for none.
    LENS_TURNS: Option<u32> = "review_lens_max_turns";
    /// Have a model take a second look, with the lenses' findings before it.
    EXPLORE: bool = "review_explore_enabled", default "true";
    /// Turns for that. Left out, it is 3 where the lenses found no blocker, and 0 for a commit, a range or staged changes.
    EXPLORE_TURNS: Option<u32> = "review_explore_max_turns";
    /// Function calls in one conversation, after which the model is asked for its answer. From 12 to 40 by default, growing with the change.
    TOOL_CALLS: Option<u32> = "review_explore_max_tool_calls";
    /// The time for one function call.
    TOOL_TIMEOUT: Duration = "review_explore_tool_timeout_seconds", default "120";
    /// Have each serious finding checked in a conversation of its own.
    VERIFY: bool = "review_verify_enabled", default "true";
    /// Which findings are checked, besides Minor ones about security.
    VERIFY_SEVERITIES: Vec<Severity> = "review_verify_severities", default "Critical, Major";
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

const MAX_PASSES: u32 = 8;

/// A `quick` review runs in a hook, where exploring would keep someone waiting.
pub(crate) fn options(variables: &Variables, quick: bool) -> anyhow::Result<Options> {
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
        lens_turns: variables.get(&LENS_TURNS)?,
        explore_turns: if variables.get(&EXPLORE)? {
            explore_turns
        } else {
            0
        },
        explores_always: variables.get(&EXPLORE_TURNS)?.is_some(),
        tool_calls: variables.get(&TOOL_CALLS)?,
        tool_timeout: variables.get(&TOOL_TIMEOUT)?,
        verify_severities: if variables.get(&VERIFY)? {
            variables.get(&VERIFY_SEVERITIES)?
        } else {
            Vec::new()
        },
        verify_turns: variables.get(&VERIFY_TURNS)?,
        checklist_timeout: variables.get(&CHECKLIST_TIMEOUT)?,
        policy: Default::default(),
    })
}
