//! `review`'s flags. Each one that shapes the review only sets a variable.

use std::path::PathBuf;

use clap::ArgAction;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use playrunner_run::report::{Detail, Format};
use playrunner_run::settings::{ReviewType, Variables, forge, model, review};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub shaping: Shaping,

    /// How to print the result
    #[arg(long, value_parser = formats(), ignore_case = true, help_heading = "Output")]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with_all = ["format", "yaml"], help_heading = "Output")]
    json: bool,
    /// The same as --format yaml
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    yaml: bool,
    /// Add the Markdown report to the text
    #[arg(long, help_heading = "Output")]
    full: bool,
    /// Show every stage, and log every HTTP, git and gRPC call, on stderr; implies --full
    #[arg(short, long, action = ArgAction::Count, help_heading = "Output")]
    verbose: u8,
    /// The same as -vv
    #[arg(long, help_heading = "Output")]
    debug: bool,
    /// Estimate calls, tokens and cost; ask no model and post nothing
    #[arg(long, help_heading = "How")]
    dry_run: bool,
    /// Keep --provider and --model as the defaults
    #[arg(long, help_heading = "How")]
    pub save: bool,
}

/// What to review and how, for any command that starts with a review.
#[derive(clap::Args)]
pub struct Shaping {
    /// Pull requests: a URL, org/repo#N, group/repo!N, or N in this checkout's repository. With no target, the last commit
    #[arg(value_name = "TARGET", conflicts_with_all = ["local", "repo", "sha"])]
    targets: Vec<String>,
    /// Review a local commit (the default)
    #[arg(long, group = "local", help_heading = "What")]
    commit: bool,
    /// The commit, or a range BASE..TIP
    #[arg(long, value_name = "REF", conflicts_with_all = ["staged", "branch"], help_heading = "What")]
    sha: Option<String>,
    /// Review what is staged for the next commit
    #[arg(long, group = "local", help_heading = "What")]
    staged: bool,
    /// Review staged, unstaged and untracked files, against HEAD or --base
    #[arg(long, conflicts_with_all = ["commit", "sha", "staged", "branch", "targets", "org"], help_heading = "What")]
    uncommitted: bool,
    /// Review what this branch adds to REF
    #[arg(long, group = "local", value_name = "REF", help_heading = "What")]
    base: Option<String>,
    /// Audit a whole tree: a local path or branch, org/repo@branch or a branch's URL
    #[arg(long, group = "local", value_name = "TARGET", help_heading = "What")]
    branch: Option<String>,
    /// The local repository, if not the current directory
    #[arg(long, value_name = "PATH", help_heading = "What")]
    repo: Option<String>,
    /// Review every open pull request of an organisation or group
    #[arg(long, value_name = "URL", conflicts_with_all = ["local", "repo", "sha"], help_heading = "What")]
    org: Vec<String>,
    /// Bring up to date the pull request that a webhook's payload names
    #[arg(long, value_name = "FILE", conflicts_with_all = ["local", "repo", "sha", "targets", "org", "uncommitted", "replay"], help_heading = "What")]
    event: Option<String>,
    /// Review one share of the repositories
    #[arg(long, value_name = "I/N", help_heading = "What")]
    shard: Option<String>,
    /// Reproduce a stored review from its record, with no network
    #[arg(long, value_name = "RUN_DIR", help_heading = "What")]
    replay: Option<String>,

    #[arg(help = model::choices(), long, value_name = "NAME", help_heading = "How")]
    pub provider: Option<String>,
    /// The model, for every stage
    #[arg(long, value_name = "NAME", help_heading = "How")]
    pub model: Option<String>,
    /// What the reviewer should know or look at
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        help_heading = "How"
    )]
    notes: Option<String>,
    /// Review again even if nothing has changed
    #[arg(short, long, help_heading = "How")]
    force: bool,
    /// Run the checklist and reproductions in a sandbox
    #[arg(long, overrides_with = "no_sandbox", help_heading = "How")]
    sandbox: bool,
    /// Start no sandbox; run only allow-listed checklist commands
    #[arg(long, help_heading = "How")]
    no_sandbox: bool,
    /// Set a variable, over any flag: KEY=VALUE or @FILE (see `playrunner variables`)
    #[arg(
        short,
        long,
        alias = "extra-vars",
        value_name = "KEY=VALUE",
        help_heading = "How"
    )]
    extra_var: Vec<String>,

    /// Post the result to the pull request
    #[arg(long, help_heading = "Outcome")]
    post: bool,
    /// Exit 2 when a Critical or Major finding stands
    #[arg(
        long,
        overrides_with = "no_fail_on_regressions",
        help_heading = "Outcome"
    )]
    fail_on_regressions: bool,
    /// Exit 0 whatever is found
    #[arg(long, help_heading = "Outcome")]
    no_fail_on_regressions: bool,
    /// Exit 0 even when part of the change was not reviewed
    #[arg(long, help_heading = "Outcome")]
    allow_incomplete: bool,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let names = PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name));
    names.try_map(|name| Format::named(&name).ok_or("no such format"))
}

impl Args {
    pub fn variables(&self) -> anyhow::Result<Variables> {
        let mut variables = self.shaping.variables()?;
        // Over `-e` too, since whoever typed the flag expects no bill.
        if self.dry_run {
            variables.set(&review::DRY_RUN, true);
        }
        Ok(variables)
    }

    pub fn format(&self) -> Format {
        let shorthand = [(self.json, Format::JSON), (self.yaml, Format::YAML)]
            .into_iter()
            .find_map(|(given, format)| given.then_some(format));
        self.format.or(shorthand).unwrap_or(Format::TEXT)
    }

    pub fn verbose(&self) -> bool {
        self.verbose > 0 || self.debug
    }

    pub fn detail(&self) -> Detail {
        if self.full || self.verbose() {
            Detail::Full
        } else {
            Detail::Usual
        }
    }
}

impl Shaping {
    pub fn variables(&self) -> anyhow::Result<Variables> {
        // A shell variable that was never set must not turn into a review of something else.
        let places = [
            ("--sha", &self.sha),
            ("--base", &self.base),
            ("--branch", &self.branch),
            ("--repo", &self.repo),
            ("--replay", &self.replay),
            ("--event", &self.event),
        ];
        let given = places
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let mut given = given
            .chain(self.targets.iter().map(|target| ("TARGET", target)))
            .chain(self.org.iter().map(|org| ("--org", org)));
        if let Some((flag, _)) = given.find(|(_, value)| value.trim().is_empty()) {
            anyhow::bail!("{flag} is empty");
        }

        let kinds = [
            (
                !self.targets.is_empty() || !self.org.is_empty(),
                ReviewType::PullRequests,
            ),
            (self.staged, ReviewType::Staged),
            (self.uncommitted, ReviewType::Uncommitted),
            (self.base.is_some(), ReviewType::Base),
            (self.branch.is_some(), ReviewType::Branch),
            (self.commit || self.sha.is_some(), ReviewType::Commit),
        ];
        let kind = kinds
            .into_iter()
            .find_map(|(given, kind)| given.then_some(kind));
        let switch = |on: bool, off: bool| (on || off).then_some(on);
        let shards = self.shard.iter().flat_map(|list| list.split(','));
        let mut variables = Variables::default();
        variables.set(&review::TYPE, kind);
        variables.set(&forge::TARGETS, self.targets.clone());
        variables.set(&forge::ORGS, self.org.clone());
        variables.set(&forge::SHARD, shards.map(str::to_owned).collect());
        variables.set(&forge::EVENT, self.event.as_ref().map(PathBuf::from));
        variables.set(&review::COMMIT, self.sha.clone());
        variables.set(&review::BASE, self.base.clone());
        variables.set(&review::BRANCH_TARGET, self.branch.clone());
        variables.set(&review::REPO_PATH, self.repo.as_ref().map(PathBuf::from));
        variables.set(&review::REPLAY, self.replay.as_ref().map(PathBuf::from));
        variables.set(&review::NOTES, self.notes.clone().unwrap_or_default());
        variables.set(&review::USE_SANDBOX, switch(self.sandbox, self.no_sandbox));
        variables.set(
            &review::GATE,
            switch(self.fail_on_regressions, self.no_fail_on_regressions),
        );
        for (given, variable, value) in [
            (self.post, &forge::POST, true),
            (self.force, &review::FAST_PATH, false),
            (self.allow_incomplete, &review::ALLOW_INCOMPLETE, true),
        ] {
            if given {
                variables.set(variable, value);
            }
        }
        variables.set(&model::AGENT_FAMILY, self.provider.clone());
        variables.set(&model::MODEL, self.model.clone());
        self.extra_var
            .iter()
            .try_for_each(|argument| variables.insert_argument(argument))?;
        Ok(variables)
    }
}
