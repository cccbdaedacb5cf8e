//! Proposes a repository's `.playrunner.yml` and checklist, tries them, and writes those that it lacks.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use playrunner_engine::checklist::{self, Item};
use playrunner_engine::{Failure, TrustedConfig};
use playrunner_git::Git;
use playrunner_init::{Check, Proposal};
use playrunner_process::Environment;
use playrunner_proof::check::{Checker, Comparison, excerpt};
use playrunner_proof::{Difference, Project, Recipe, Sandboxes, Workshop, dev_container_image};
use playrunner_sandbox::Ending;
use playrunner_settings::{Checkup, Local, Variables};
use playrunner_text::visible;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

const NO_TOOL: &str = "lacked a tool";

pub struct Request {
    pub repo: PathBuf,
    pub variables: Variables,
    /// Write nothing.
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Outcome {
    kinds: Vec<&'static str>,
    sandbox: String,
    /// Why nothing more could be tried.
    error: Option<String>,
    checks: Vec<Tried>,
    files: Vec<Proposed>,
    notes: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Tried {
    title: String,
    command: String,
    tried: bool,
    /// Why it would be of no use in a review.
    fault: Option<&'static str>,
    output: String,
}

#[derive(Serialize)]
struct Proposed {
    path: &'static str,
    content: String,
    written: bool,
    /// The file that is there already, and was left alone.
    existing: Option<&'static str>,
}

/// `None` if it was cancelled, in which case nothing is written. `tell` hears what is under way.
pub async fn init(
    request: Request,
    environment: &Environment,
    cancel: &CancellationToken,
    tell: &(dyn Fn(&str) + Sync),
) -> anyhow::Result<Option<Outcome>> {
    let Checkup {
        sandbox,
        checklist_timeout,
        ..
    } = Checkup::resolve(request.variables, environment)?;
    let sandboxes = sandbox?;
    let repository = Git::new(environment.iter()).open(&request.repo)?;
    let root =
        (repository.work_tree()).context("`init` needs a checkout, and this repository is bare")?;
    (repository.commit("HEAD")).context("`init` reads the last commit, so make one first")?;
    let mut target = crate::local::target(&repository, &Local::Branch("HEAD".to_owned()))?;
    // The reviews of this checkout's next commits can then use the same cached environment.
    target.trusted_name.clear();

    let mut proposal = Proposal::of(&target.head)?;
    let (own_settings, own_checklist) = (
        existing(root, TrustedConfig::FILES)?,
        existing(root, checklist::FILES)?,
    );
    ensure!(
        !proposal.kinds.is_empty() || own_checklist.is_some(),
        "the last commit has no manifest that `init` knows at its root. It knows Python, Rust, Go, Node.js, C, C++ and Ansible"
    );
    if dev_container_image(&target.head).is_some_and(|image| sandboxes.allows(&image)) {
        proposal.image = None;
    }
    let settings = proposal.settings(proposal.image.is_some_and(|image| sandboxes.allows(image)));
    let mut outcome = Outcome {
        kinds: proposal.kinds.clone(),
        ..Outcome::default()
    };
    let own_recipe = own_settings
        .as_ref()
        .map(|(name, text)| recipe(name, text))
        .transpose()?;
    let own_recipe = own_recipe.filter(|recipe| *recipe != Recipe::default());
    let needs_settings = own_recipe.is_none() && !proposal.kinds.is_empty();
    let project = Project {
        recipe: own_recipe.map_or_else(|| recipe(TrustedConfig::FILES[0], &settings), Ok)?,
        ..playrunner_engine::project(&target, &Default::default())
    };
    let checks = match &own_checklist {
        Some((_, text)) => Vec::from_iter(checklist::parse(text).into_iter().map(as_check)),
        None => std::mem::take(&mut proposal.checks),
    };

    if let Some((name, _)) = own_checklist.as_ref().filter(|_| checks.is_empty()) {
        bail!("{name} {}", checklist::HAS_NO_COMMANDS);
    }

    let workshop = Workshop::new(sandboxes.clone(), project);
    let checker = Checker {
        workshop: &workshop,
        difference: &Difference::new(target.head.repository().empty_tree(), target.head.clone())?,
        timeout: checklist_timeout?,
    };
    let tried = cancel
        .run_until_cancelled(outcome.try_all(&checker, checks, tell))
        .await;
    outcome.warnings.extend(sandboxes.shutdown().await);
    if tried.is_none() {
        return Ok(None);
    }
    outcome.sandbox = workshop.describe();
    outcome.notes = workshop.notes().to_vec();
    outcome.suggest_image(&proposal, &sandboxes);

    if needs_settings {
        outcome.propose(
            TrustedConfig::FILES[0],
            settings,
            own_settings.map(|it| it.0),
        );
    }
    if own_checklist.is_none() && !outcome.checks.is_empty() {
        let checks = outcome
            .checks
            .iter()
            .map(|it| (&*it.title, &*it.command, it.fault));
        outcome.propose(
            checklist::FILES[0],
            playrunner_init::checklist(checks),
            None,
        );
    }
    for file in &mut outcome.files {
        if !request.dry_run && file.existing.is_none() {
            fs_err::File::create_new(root.join(file.path))?.write_all(file.content.as_bytes())?;
            file.written = true;
        }
    }
    Ok(Some(outcome))
}

/// The name and the text of the first of `names` that the checkout has.
fn existing(
    root: &Path,
    names: [&'static str; 2],
) -> anyhow::Result<Option<(&'static str, String)>> {
    let name = names
        .into_iter()
        .find(|name| root.join(name).symlink_metadata().is_ok());
    let read = |name| Ok((name, playrunner_files::read_text(root.join(name))?));
    name.map(read).transpose()
}

fn recipe(name: &str, text: &str) -> anyhow::Result<Recipe> {
    let config = TrustedConfig::parse(text).map_err(|problem| anyhow!("{name}: {problem}"))?;
    Ok(config.environment)
}

fn as_check(Item { check, command }: Item) -> Check {
    Check {
        title: check,
        commands: vec![command],
    }
}

impl Outcome {
    async fn try_all(
        &mut self,
        checker: &Checker<'_>,
        checks: Vec<Check>,
        tell: &(dyn Fn(&str) + Sync),
    ) {
        self.error = checker
            .workshop
            .prepare(tell)
            .await
            .err()
            .map(|it| it.to_string());
        for Check { title, commands } in checks {
            let mut best = Tried {
                title,
                // Untried, the usual command is safer than the CI's.
                command: commands.last().cloned().unwrap_or_default(),
                tried: false,
                fault: None,
                output: String::new(),
            };
            for command in commands {
                if self.error.is_some() || (best.tried && best.fault.is_none()) {
                    break;
                }
                tell(&format!("trying {}", visible(&command)));
                match try_one(checker, &command).await {
                    Ok((fault, output)) if fault.is_none() || !best.tried => {
                        (best.command, best.tried, best.fault, best.output) =
                            (command, true, fault, output);
                    }
                    Ok(_) => {}
                    Err(failure) => self.error = Some(failure.to_string()),
                }
            }
            self.checks.push(best);
        }
    }

    fn suggest_image(&mut self, proposal: &Proposal, sandboxes: &Sandboxes) {
        let lacks_tool = self
            .error
            .as_ref()
            .is_some_and(|it| it.contains("exit code 127"))
            || self.checks.iter().any(|it| it.fault == Some(NO_TOOL));
        let image = proposal
            .image
            .filter(|it| lacks_tool && !sandboxes.allows(it));
        if let Some(image) = image.filter(|_| sandboxes.backend.own_image().is_some()) {
            self.notes.push(format!(
                "For an image that has the tools, set `image: {image}` under `environment`, and add -e sandbox_images={image}."
            ));
        }
    }

    fn propose(&mut self, path: &'static str, content: String, existing: Option<&'static str>) {
        self.files.push(Proposed {
            path,
            content,
            written: false,
            existing,
        });
    }

    /// Whether the setup and every check work.
    pub fn works(&self) -> bool {
        self.error.is_none() && self.checks.iter().all(|check| check.fault.is_none())
    }

    pub fn text(&self) -> String {
        let indented = |text: &str| {
            String::from_iter(
                text.lines()
                    .map(|it| format!("    {it}\n").replace("    \n", "\n")),
            )
        };
        let mut text = String::new();
        if !self.kinds.is_empty() {
            let _ = writeln!(text, "found    {}", self.kinds.join(", "));
        }
        let _ = writeln!(text, "sandbox  {}", self.sandbox);
        if let Some(error) = &self.error {
            let (first, rest) = error.split_once('\n').unwrap_or((error, ""));
            let _ = write!(text, "FAILED   {first}\n{}", indented(rest));
        }
        for check in &self.checks {
            let _ = match check.fault {
                Some(fault) => write!(
                    text,
                    "FAILED   {} ({fault})\n{}",
                    check.command,
                    indented(&check.output)
                ),
                None if check.tried => writeln!(text, "ok       {}", check.command),
                None => writeln!(text, "untried  {}", check.command),
            };
        }
        for note in &self.notes {
            let _ = writeln!(text, "note     {note}");
        }
        for Proposed {
            path,
            content,
            written,
            existing,
        } in &self.files
        {
            let _ = match existing {
                Some(name) => writeln!(text, "\n{name} was left as it is. Add this to it:"),
                None if *written => writeln!(text, "\nWrote {path}:"),
                None => writeln!(text, "\nWould write {path}:"),
            };
            text += &indented(content);
        }
        if !self.works() {
            text += "\nMend what failed, and run `playrunner init` again. It tries the files that are there.\n";
        } else if !self.files.is_empty() {
            text += "\nOnce this is committed, `playrunner review --sandbox` checks each later change with it.\n";
        }
        // A command's output must not drive the terminal.
        visible(&text).into_owned()
    }
}

/// Why `command` is of no use, if it is not, and the end of its output.
async fn try_one(
    checker: &Checker<'_>,
    command: &str,
) -> Result<(Option<&'static str>, String), Failure> {
    let copy = checker.workshop.copy(&checker.difference.head).await?;
    let checked = match checker.check(copy, command).await {
        Err(Failure::Refused(why)) => return Ok((Some("was refused"), why)),
        checked => checked?,
    };
    let fault = match checked.ending {
        _ if checked.unreadable.is_some() => Some("wrote SARIF that cannot be read"),
        // An analyser's old results hide none of its new ones.
        _ if checked.remarks.is_some() => None,
        Ending::Exited(0) => None,
        Ending::TimedOut => Some("timed out"),
        _ if checked.comparison == Some(Comparison::MissingTool) => Some(NO_TOOL),
        Ending::Exited(_) => Some("failed"),
    };
    Ok((
        fault,
        checked
            .unreadable
            .unwrap_or_else(|| excerpt(&checked.output, 2000)),
    ))
}
