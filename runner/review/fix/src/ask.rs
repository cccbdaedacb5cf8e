//! The two conversations: one for a plan with a reproduction, one for a patch.

use playrunner_engine::functions::Functions;
use playrunner_engine::{LazySandbox, Sources};
use playrunner_llm::{Budget, Conversation, Error, Function, Role, Session};
use playrunner_text::quoted;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::edit::Edit;
use crate::{Attempt, AttemptError, Run};

const SYSTEM: &str = include_str!("../prompts/system.md");

#[derive(Deserialize)]
pub struct Plan {
    pub diagnosis: String,
    #[serde(default)]
    pub files: Vec<Edit>,
    pub command: String,
}

#[derive(Deserialize)]
pub struct Patch {
    pub summary: String,
    pub edits: Vec<Edit>,
}

/// What both conversations about one problem are given.
pub struct Asker<'a> {
    pub session: &'a Session,
    pub budget: Budget,
    /// The problem and its context.
    pub briefing: String,
    pub sources: Sources,
    /// Where the model may run commands. Nothing that happens there counts as proof.
    pub scratch: Option<LazySandbox>,
}

impl Asker<'_> {
    pub async fn plan(&self, earlier: &[Attempt]) -> Result<Plan, AttemptError> {
        let instruction = include_str!("../prompts/plan.md").to_owned() + &history(earlier);
        self.ask("report_plan", &instruction).await
    }

    pub async fn patch(
        &self,
        plan: &Plan,
        failure: Option<&Run>,
        earlier: &[Attempt],
    ) -> Result<Patch, AttemptError> {
        let mut instruction = format!(
            "{}\n# Your plan\n{}\n\n# Your reproduction\n{}\n",
            include_str!("../prompts/patch.md"),
            quoted(&plan.diagnosis),
            quoted(&failure.map_or_else(|| format!("$ {}", plan.command), Run::transcript)),
        );
        for file in &plan.files {
            instruction += &quoted(&format!("It adds {}:\n{}", file.path, file.new));
            instruction += "\n";
        }
        self.ask("report_patch", &(instruction + &history(earlier)))
            .await
    }

    async fn ask<T: DeserializeOwned + Send>(
        &self,
        answer: &str,
        instruction: &str,
    ) -> Result<T, AttemptError> {
        let conversation = Conversation {
            stage: "fix",
            model: self.session.setup().model(Role::Lens),
            system: SYSTEM,
            prefix: &self.sources.clean(&self.briefing),
            instruction: &self.sources.clean(instruction),
            functions: &functions(self.scratch.is_some()),
            answer,
            budget: self.budget,
        };
        let tools = Functions::new(self.sources.clone(), self.scratch.as_ref()).running();
        let parse = |value| serde_json::from_value(value).map_err(|error| error.to_string());
        match self.session.converse(&conversation, &tools, parse).await {
            Ok(answer) => Ok(answer.value),
            Err(error @ (Error::Invalid { .. } | Error::Truncated { .. })) => {
                Err(AttemptError::Rejected(error.to_string()))
            }
            Err(error) => Err(AttemptError::Broken(error.to_string())),
        }
    }
}

fn functions(can_run: bool) -> Vec<Function> {
    let specs: Vec<Value> = serde_json::from_str(include_str!("../prompts/functions.json"))
        .expect("the built-in functions parse");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let own = specs.iter().map(|spec| Function {
        name: text(&spec["name"]),
        description: text(&spec["description"]),
        parameters: spec["parameters"].clone(),
    });
    let offered = own.filter(|function| can_run || function.name != "run");
    offered.chain(Functions::reading_specs(can_run)).collect()
}

fn history(earlier: &[Attempt]) -> String {
    let entry = |(attempt, number): (&Attempt, usize)| {
        let mut text = attempt.rejection.clone().unwrap_or_default();
        for Edit { path, old, new } in &attempt.edits {
            text += &format!("\n\nIn {path} it replaced:\n{old}\nwith:\n{new}");
        }
        format!("\n# Attempt {number} was rejected\n{}\n", quoted(&text))
    };
    earlier.iter().zip(1..).map(entry).collect()
}
