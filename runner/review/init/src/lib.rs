//! Reads a repository's manifests and CI files, and proposes how to install and check it.
//! Nothing is run here.

mod others;
mod python;
mod repository;

use playrunner_git::{Result, Tree};

use repository::Repository;

#[derive(Default)]
pub struct Proposal {
    /// What kinds of project were found.
    pub kinds: Vec<&'static str>,
    /// A public image that has the first kind's tools.
    pub image: Option<&'static str>,
    pub setup: Vec<String>,
    pub checks: Vec<Check>,
}

pub struct Check {
    pub title: String,
    /// Ways to run it, the best first: the project's CI's, and then the usual one.
    pub commands: Vec<String>,
}

impl Proposal {
    pub fn of(tree: &Tree) -> Result<Self> {
        let (repository, mut proposal) = (Repository::read(tree)?, Self::default());
        others::rust(&repository, &mut proposal);
        others::go(&repository, &mut proposal);
        python::ansible(&repository, &mut proposal);
        if !repository.has("galaxy.yml") {
            python::python(&repository, &mut proposal);
        }
        others::node(&repository, &mut proposal);
        others::c(&repository, &mut proposal);
        Ok(proposal)
    }

    fn found(&mut self, kind: &'static str, image: &'static str) {
        self.kinds.push(kind);
        self.image.get_or_insert(image);
    }

    fn set_up(&mut self, command: impl Into<String>) {
        let command = command.into();
        if !self.setup.contains(&command) {
            self.setup.push(command);
        }
    }

    fn check(&mut self, title: &str, of_ci: Option<String>, usual: &[&str]) {
        let usual = usual.iter().map(|it| (*it).to_owned());
        let mut commands = Vec::from_iter(of_ci.into_iter().chain(usual));
        commands.dedup();
        let title = title.to_owned();
        self.checks.push(Check { title, commands });
    }

    /// `.playrunner.yml`. An image that is not `in_use` is only mentioned.
    pub fn settings(&self, in_use: bool) -> String {
        let mut text = "environment:\n".to_owned();
        match self.image {
            Some(image) if in_use => text += &format!("  image: {image}\n"),
            Some(image) => text += &format!("  # image: {image}  # once sandbox_images lists it\n"),
            None => {}
        }
        text += if self.setup.is_empty() {
            "  setup: []\n"
        } else {
            "  setup:\n"
        };
        for command in &self.setup {
            let is_plain = !command.contains(": ") && !command.contains(" #");
            text += &match is_plain {
                true => format!("    - {command}\n"),
                false => format!("    - {}\n", serde_json::Value::from(command.as_str())),
            };
        }
        text
    }
}

/// `CHECKLIST.md`, from each check's title, its command, and why it is switched off if it is.
pub fn checklist<'a>(checks: impl Iterator<Item = (&'a str, &'a str, Option<&'a str>)>) -> String {
    let mut text =
        "# Checklist\n\nEach command runs in a clean copy of the tree, with no network.\n"
            .to_owned();
    for (title, command, fault) in checks {
        let lines = match fault {
            Some(fault) => format!("# This {fault} when it was tried:\n# {command}"),
            None => command.to_owned(),
        };
        text += &format!("\n## {title}\n\n```sh\n{lines}\n```\n");
    }
    text
}
