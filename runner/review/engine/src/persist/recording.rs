//! inputs.json: with the call record and the repository, all that a replay needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use playrunner_git::{ObjectId, Repository};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{INPUTS, RECORD, SUMMARY, read_json};
use crate::{Earlier, Finding, Identity, Kind, Options, Summary, Target, prompts};

const INPUTS_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Inputs {
    schema_version: u32,
    repository: String,
    identity: Identity,
    kind: Kind,
    base: String,
    head: String,
    trusted: String,
    description: String,
    comments: Vec<String>,
    earlier_head: Option<String>,
    #[serde(default)]
    earlier_omitted: Vec<String>,
    open: Option<Vec<Finding>>,
    dismissed: BTreeSet<String>,
    options: Options,
    pub can_run: bool,
    /// A digest of the prompts. The first recordings have none.
    #[serde(default)]
    wording: String,
}

impl Inputs {
    pub fn of(target: &Target, options: &Options, can_run: bool) -> Self {
        let earlier = target.earlier.as_ref();
        Self {
            schema_version: INPUTS_VERSION,
            repository: target.head.repository().path().display().to_string(),
            identity: target.identity.clone(),
            kind: target.kind,
            base: target.base.id().to_string(),
            head: target.head.id().to_string(),
            trusted: target.trusted.id().to_string(),
            description: target.description.clone(),
            comments: target.comments.clone(),
            earlier_head: earlier.and_then(|earlier| Some(earlier.head.as_ref()?.id().to_string())),
            earlier_omitted: earlier.map(|it| it.omitted.clone()).unwrap_or_default(),
            open: earlier.map(|earlier| earlier.open.clone()),
            dismissed: target.dismissed.clone(),
            options: options.clone(),
            can_run,
            wording: prompts::digest().to_owned(),
        }
    }

    /// What identifies the review, and what identifies its call record.
    ///
    /// The code counts by its `tree`, and the trusted revision by a digest of what is read from it.
    /// What people say about a change does not count, nor where the repository happens to lie.
    /// The record's key also leaves out the earlier review's outcome, which changes when an
    /// unfinished review is posted. The run that finishes it must still find its call record.
    pub fn for_keys(&self, tree: &ObjectId, trusted: &str) -> (Value, Value) {
        let mut review = json!(self);
        for name in ["repository", "description", "comments"] {
            review[name].take();
        }
        review["identity"] = json!([self.identity.project, self.identity.url]);
        (review["head"], review["trusted"]) = (tree.as_str().into(), trusted.into());
        if self.kind.is_audit() {
            review["trusted"].take();
        }
        let mut record = review.clone();
        record["open"].take();
        record["earlier_omitted"] = json!([]);
        (review, record)
    }
}

/// A stored review, opened for replay.
pub struct Recording {
    directory: PathBuf,
    pub(crate) inputs: Inputs,
    pub(crate) summary: Summary,
}

impl Recording {
    pub fn open(directory: &Path) -> Result<Self, String> {
        if !directory.join(INPUTS).exists() {
            return Err(format!(
                "{} holds no recorded review. Give the directory that has its {SUMMARY} and {INPUTS}",
                directory.display()
            ));
        }
        let inputs: Inputs = read_json(&directory.join(INPUTS))?;
        if inputs.schema_version > INPUTS_VERSION {
            return Err(format!(
                "{} was recorded by a newer playrunner. Upgrade to replay it",
                directory.display()
            ));
        }
        Ok(Self {
            directory: directory.to_owned(),
            inputs,
            summary: read_json(&directory.join(SUMMARY))?,
        })
    }

    /// Whether its calls answer other prompts than ours, so that no stage can run on them again.
    pub(crate) fn is_outdated(&self) -> bool {
        self.summary.used_model && self.inputs.wording != prompts::digest()
    }

    pub fn kind(&self) -> Kind {
        self.inputs.kind
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn options(&self) -> &Options {
        &self.inputs.options
    }

    /// Where the repository was when this was recorded.
    pub fn repository(&self) -> &Path {
        Path::new(&self.inputs.repository)
    }

    /// The recorded target, in `repository` or any other clone of it.
    pub fn target(&self, repository: &Repository) -> Result<Target, String> {
        let inputs = &self.inputs;
        // A staged tree is in no commit yet, but can be made again while it is still there.
        let is_recorded = |tree: &playrunner_git::Tree| tree.id().as_str() == inputs.head;
        let makers = [Repository::staged, Repository::working_tree].into_iter();
        let staged = (makers.filter(|_| inputs.kind == Kind::Staged))
            .find_map(|make| make(repository).ok().filter(is_recorded));
        let repository = staged.as_ref().map_or(repository, |tree| tree.repository());
        let tree = |id: &String| {
            let tree = ObjectId::parse(id)
                .map(|id| repository.tree(&id))
                .filter(|tree| tree.entries().is_ok());
            tree.ok_or_else(|| {
                format!(
                    "the recorded revision {} is not in {}. Name a clone that has it with --repo",
                    id.escape_debug(),
                    repository.path().display()
                )
            })
        };
        let earlier_head = inputs.earlier_head.as_ref().map(tree).transpose()?;
        Ok(Target {
            description: inputs.description.clone(),
            comments: inputs.comments.clone(),
            earlier: inputs.open.clone().map(|open| Earlier {
                head: earlier_head,
                omitted: inputs.earlier_omitted.clone(),
                open,
            }),
            dismissed: inputs.dismissed.clone(),
            ..Target::new(
                inputs.identity.clone(),
                inputs.kind,
                tree(&inputs.base)?,
                tree(&inputs.head)?,
                tree(&inputs.trusted)?,
            )
        })
    }

    pub(crate) fn record(&self) -> PathBuf {
        self.directory.join(RECORD)
    }
}
