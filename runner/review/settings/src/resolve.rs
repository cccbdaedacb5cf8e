//! From variables and the environment to everything that one run needs to know.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use playrunner_engine::{Kind, Options};
use playrunner_process::Environment;
use playrunner_proof::Sandboxes;

use crate::fix::{self, Fix};
use crate::model::{self, Provider};
use crate::review::{
    self, ALLOW_INCOMPLETE, DRY_RUN, EXPLORE_TURNS, FAST_PATH, GATE, LEDGER, LEDGER_DIRECTORY,
    LEDGER_HOST, MAX_INPUT_TOKENS, OUTPUT_BASE, REPO_PATH, RULES, TIMEOUT, TYPE, USE_SANDBOX,
};
use crate::{Local, ReviewType, Selection, Variables, credentials, forge, sandbox, selection};

/// Who started the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Terminal,
    Job,
}

/// What the run is for, which changes some defaults.
#[derive(Clone, Copy)]
pub enum Purpose {
    Review,
    /// With `apply`, a proven patch goes into the checkout.
    Fix {
        apply: bool,
    },
    /// A review, or a fix if the variable `review_fix` asks for one.
    AsTheVariablesSay,
    /// With `replay`, the answers come from an earlier evaluation's records.
    Evaluation {
        replay: bool,
    },
}

pub struct Settings {
    pub selection: Selection,
    pub forge: playrunner_pulls::Settings,
    pub options: Options,
    /// It has yet to be read into `options`.
    pub policy: Option<forge::PolicySource>,
    /// The rules alone for a replay, which brings its own answers.
    pub provider: Provider,
    pub sandbox: Option<Sandboxes>,
    /// Only if the run goes on from the review to a fix.
    pub fix: Option<Fix>,
    /// For `playrunner fix` in a comment.
    pub commanded_fix: playrunner_fix::Options,
    pub gate: bool,
    pub allow_incomplete: bool,
    pub use_cache: bool,
    pub dry_run: bool,
    pub max_input_tokens: Option<u64>,
    pub output_base: PathBuf,
    /// How long a stored review is kept after it was last made or shown.
    pub retention: Option<Duration>,
    pub timeout: Option<Duration>,
    pub ledger: Option<PathBuf>,
    /// The credentials to mask, including those that this run does not use.
    pub secrets: Vec<String>,
    /// What the user should be told before any code is sent.
    pub notices: Vec<String>,
}

impl Settings {
    /// Whether a dry run is meant, even by variables that cannot be resolved.
    pub fn asks_for_dry_run(variables: &Variables, environment: &Environment) -> bool {
        let layered = variables.clone().layered(environment);
        layered
            .as_ref()
            .unwrap_or(variables)
            .get(&DRY_RUN)
            .unwrap_or(true)
    }

    /// Relative paths start at `cwd`.
    pub fn resolve(
        variables: Variables,
        purpose: Purpose,
        caller: Caller,
        environment: &Environment,
        cwd: &Path,
    ) -> anyhow::Result<Self> {
        let mut variables = variables.layered(environment)?;
        ensure!(
            !variables.contains("last_run_id"),
            "`last_run_id` cannot be set: each run makes its own id"
        );
        let purpose = match purpose {
            Purpose::AsTheVariablesSay if variables.get(&fix::WANTED)? => {
                Purpose::Fix { apply: false }
            }
            other => other,
        };
        purpose.set_defaults(&mut variables);
        let variables = &variables;
        let path = |path: PathBuf| cwd.join(environment.expand(path));
        let mut secrets: Vec<String> = (variables.secrets().chain(credentials(environment)))
            .map(str::to_owned)
            .collect();

        let mut forge = forge::resolve(variables, environment, cwd, &mut secrets)?;
        let names_nothing = !forge.has_targets() && !selection::is_named(variables);
        let is_own_pull =
            forge::event::add(&mut forge, variables, environment, names_nothing, &path)?;
        let policy = variables.get(&forge::POLICY)?;
        let policy = policy.map(|name| forge::policy::source(&name, &forge.hosts, &path));
        let selection = selection::select(variables, &mut forge, &path, caller)?;
        let (is_own_change, options) = options(&selection, variables)?;
        let dry_run = variables.get(&DRY_RUN)?;
        if dry_run {
            ensure!(
                matches!(purpose, Purpose::Review | Purpose::AsTheVariablesSay)
                    && !matches!(selection, Selection::Replay { .. }),
                "a dry run estimates a review, and not a fix, an evaluation or a replay. Leave out --dry-run or `review_dry_run`"
            );
            forge.post = false;
        }
        let mut fix = None;
        if let Purpose::Fix { apply } = purpose {
            ensure!(
                forge.occasion.is_none(),
                "`fix` does not take an event. Name the pull request, or let a review hear `playrunner fix ID`"
            );
            let checkout = path(variables.get(&REPO_PATH)?.unwrap_or_default());
            fix = Some(fix::resolve(
                variables,
                &forge.hosts,
                apply.then_some(checkout),
            )?);
            // For a fix, posting means a draft pull request, and not the review's comments.
            forge.post = false;
        }

        let (mut sandbox, mut provider, mut notices) = (None, Provider::Rules, Vec::new());
        if !matches!(selection, Selection::Replay { .. }) {
            if variables.get(&USE_SANDBOX)?.unwrap_or(!is_own_change) {
                // An issue's repository and an evaluation's cases are other people's code.
                let is_local = is_own_change
                    && !variables.is_set(&fix::ISSUE)
                    && !matches!(purpose, Purpose::Evaluation { .. });
                let sandboxes = sandbox.insert(sandbox::resolve(variables, environment, is_local)?);
                if caller == Caller::Job && sandboxes.backend.is_openshell() {
                    sandbox::refuse_redirected_tokens(variables, environment)?;
                }
                secrets.extend(sandboxes.backend.secrets());
            }
            let unattended = caller == Caller::Job || environment.is_ci();
            provider = model::resolve(variables, environment, caller, unattended, &mut notices)?;
            ensure!(
                options.rules || matches!(provider, Provider::Model(_)),
                "with no model and `review_guardian_scan_enabled` off, nothing would be reviewed"
            );
        }
        let host = variables.get(&LEDGER_HOST)?.unwrap_or_else(host_name);
        let ledger = path(variables.get(&LEDGER_DIRECTORY)?).join(format!("{host}.jsonl"));
        Ok(Self {
            gate: variables
                .get(&GATE)?
                .unwrap_or(is_own_change || is_own_pull),
            allow_incomplete: variables.get(&ALLOW_INCOMPLETE)?,
            use_cache: variables.get(&FAST_PATH)?,
            dry_run,
            max_input_tokens: Some(variables.get(&MAX_INPUT_TOKENS)?).filter(|limit| *limit > 0),
            output_base: path(variables.get(&OUTPUT_BASE)?),
            retention: (variables
                .get(&review::RETENTION_DAYS)?
                .filter(|days| *days > 0))
            .map(|days| Duration::from_secs(days * 24 * 3600)),
            policy: policy.transpose()?,
            timeout: variables
                .get(&TIMEOUT)?
                .filter(|timeout| !timeout.is_zero()),
            ledger: variables.get(&LEDGER)?.then_some(ledger),
            selection,
            forge,
            options,
            provider,
            sandbox,
            fix,
            commanded_fix: fix::options(variables)?,
            secrets,
            notices,
        })
    }
}

impl Purpose {
    fn set_defaults(self, variables: &mut Variables) {
        match self {
            Self::Review | Self::AsTheVariablesSay => {}
            Self::Fix { .. } => {
                variables.set(&GATE, Some(false));
                if !variables.is_set(&USE_SANDBOX) {
                    variables.set(&USE_SANDBOX, Some(true));
                }
                if variables.is_set(&fix::ISSUE) {
                    // So that no other target is looked for.
                    variables.set(&TYPE, Some(ReviewType::Commit));
                }
            }
            Self::Evaluation { replay } => {
                variables.set(&TYPE, Some(ReviewType::Commit));
                if !variables.is_set(&EXPLORE_TURNS) {
                    // Every stage is measured, though a commit's review leaves exploring out.
                    variables.set(&EXPLORE_TURNS, Some(3));
                }
                if replay {
                    // The records bring their own model and settings.
                    variables.set(&model::AGENT_FAMILY, Some("rules".to_owned()));
                    variables.set(&USE_SANDBOX, Some(false));
                    variables.set(&RULES, true);
                }
            }
        }
    }
}

/// Whether the target is the caller's own change, and how it is to be read.
fn options(selection: &Selection, variables: &Variables) -> anyhow::Result<(bool, Options)> {
    Ok(match selection {
        Selection::Local { what, .. } => {
            let quick = matches!(
                what,
                Local::Commit(_) | Local::Staged | Local::Uncommitted { base: None }
            );
            (
                !matches!(what, Local::Branch(_)),
                review::options(variables, quick)?,
            )
        }
        Selection::Remote => (false, review::options(variables, false)?),
        Selection::Replay { recording, .. } => {
            let local = [Kind::Commit, Kind::Range, Kind::Staged, Kind::Base];
            (
                local.contains(&recording.kind()),
                recording.options().clone(),
            )
        }
    })
}

/// What `doctor` checks and `init` uses. Each part may be wrongly set up while the other is fine.
pub struct Checkup {
    pub provider: anyhow::Result<Provider>,
    pub sandbox: anyhow::Result<Sandboxes>,
    pub checklist_timeout: anyhow::Result<Duration>,
}

impl Checkup {
    pub fn resolve(variables: Variables, environment: &Environment) -> anyhow::Result<Self> {
        let mut variables = variables.layered(environment)?;
        // A check-up calls the model, and so needs its key.
        variables.set(&DRY_RUN, false);
        Ok(Self {
            // As in a job, having no model is a failure unless the rules alone were asked for.
            provider: model::resolve(
                &variables,
                environment,
                Caller::Terminal,
                true,
                &mut Vec::new(),
            ),
            sandbox: sandbox::resolve(&variables, environment, true),
            checklist_timeout: variables.get(&review::CHECKLIST_TIMEOUT),
        })
    }
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
