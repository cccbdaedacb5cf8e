//! What every conversation about one target has in common.

use std::sync::{Arc, Mutex, PoisonError};

use playrunner_llm::{Answer, Budget, Conversation, Function, Role, Session, Toolbox};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::answer::{Attempts, Revision};
use crate::briefing::{Briefing, Part, Past};
use crate::ceiling::{Ceiling, Meter, Unanswered};
use crate::estimate::tokens;
use crate::functions::Functions;
use crate::lazy_sandbox::LazySandbox;
use crate::rationing::Rationed;
use crate::{Estimate, Finding, Options, Source, Target, listing, prompts};
use playrunner_text::{clip_bytes, quoted};

/// Beyond this, a model that could take more still reads it less well.
const MAX_PART_TOKENS: usize = 80_000;
const MIN_PART_BYTES: usize = 3000;
const BYTES_PER_TOKEN: usize = 3;
const MAX_AUTHOR_BYTES: usize = 8 << 10;

pub(crate) struct Conversations {
    pub session: Session,
    pub briefing: Arc<Briefing>,
    pub options: Options,
    pub ceiling: Arc<Ceiling>,
    pub sandbox: Option<LazySandbox>,
    /// What the checklist has found, if it ran before the lenses.
    pub reported: String,
    /// The previous review's findings, as the model is shown them.
    prior: String,
    system: String,
    functions: Vec<Function>,
    audit: bool,
    description: String,
    comments: String,
}

/// What differs from one conversation to the next.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub stage: &'static str,
    pub model: &'a str,
    pub instruction: &'a str,
    pub budget: Budget,
}

/// What came of asking for findings about one part.
#[derive(Default)]
pub(crate) struct StageOutput {
    /// The findings of each answer. Those of one answer are never duplicates of each other.
    pub answers: Vec<Vec<Finding>>,
    pub revisions: Vec<Revision>,
    pub overview: Option<String>,
    /// Each with the paths that it left unreviewed.
    pub failures: Vec<(Unanswered, Vec<String>)>,
    pub cut_short: bool,
}

impl StageOutput {
    pub fn add(mut self, other: Self) -> Self {
        self.answers.extend(other.answers);
        self.revisions.extend(other.revisions);
        self.overview = self.overview.or(other.overview);
        self.failures.extend(other.failures);
        self.cut_short |= other.cut_short;
        self
    }
}

impl Conversations {
    pub fn new(
        session: Session,
        briefing: Arc<Briefing>,
        target: &Target,
        options: Options,
        prior: &[Finding],
        can_run: bool,
        ceiling: Arc<Ceiling>,
    ) -> Self {
        let sources = &briefing.sources;
        let masker = sources.masker.clone();
        let session = session.masking(move |text| masker.mask(text).into_owned());
        let author = |text: &str| {
            if options.withhold_description {
                String::new()
            } else {
                quoted(&clip_bytes(&sources.clean(text), MAX_AUTHOR_BYTES))
            }
        };
        Self {
            system: prompts::render(
                "system",
                json!({"notes": sources.clean(&options.notes), "guidelines": briefing.guidelines}),
            ),
            functions: prompts::functions(can_run),
            audit: target.kind.is_audit(),
            description: author(&format!(
                "{}\n\n{}",
                target.identity.title, target.description
            )),
            comments: author(&target.comments.join("\n\n")),
            prior: sources.clean(&listing::prior(prior)),
            session,
            briefing,
            options,
            ceiling,
            sandbox: None,
            reported: String::new(),
        }
    }

    /// For a conversation that ends with `answer`, and not with findings or a verdict.
    pub fn ending_with(mut self, answer: Function) -> Self {
        self.functions.retain(|it| !it.name.starts_with("report_"));
        self.functions.insert(0, answer);
        self
    }

    pub fn model(&self, role: Role) -> &str {
        self.session.setup().model(role)
    }

    pub fn tools(&self) -> Functions<'_> {
        Functions::new(self.briefing.sources.clone(), self.sandbox.as_ref())
            .withholding_messages(self.options.withhold_description)
    }

    /// The diff, in parts that leave the smallest window room for instructions and function results.
    pub async fn parts(&self) -> Vec<Part> {
        let models = self
            .options
            .pass_models
            .iter()
            .map(String::as_str)
            .chain([self.model(Role::Lens)]);
        let window = models
            .map(|model| self.session.setup().window(model))
            .min()
            .unwrap_or_default();
        let guidance: usize = self
            .briefing
            .domains
            .iter()
            .map(|domain| domain.guidance.len())
            .sum();
        let fixed_bytes = self.system.len()
            + self.prefix(&Part::default()).len()
            + json!(self.functions).to_string().len()
            + guidance;
        let free = window.saturating_sub(fixed_bytes / BYTES_PER_TOKEN);
        // In an audit, the code around any file is under review too.
        let context_tokens = if self.audit {
            0
        } else {
            self.options.context_tokens.min(free / 8)
        };
        let limit = ((free * 6 / 10).min(MAX_PART_TOKENS) * BYTES_PER_TOKEN).max(MIN_PART_BYTES);
        let past = match context_tokens {
            0 => Past::default(),
            _ => self.past().await,
        };
        let (briefing, screening) = (Arc::clone(&self.briefing), self.options.screening);
        crate::blocking(move || briefing.split(limit, context_tokens, &past, screening)).await
    }

    /// As the first run saw it, so that a resumed or replayed review asks the same questions.
    async fn past(&self) -> Past {
        let (briefing, options) = (Arc::clone(&self.briefing), self.options.clone());
        let past = crate::blocking(move || briefing.past(&options)).await;
        self.remembered("past", past)
    }

    /// What the record holds under `name`, or else `current`, which is then recorded.
    pub fn remembered<T: Serialize + DeserializeOwned>(&self, name: &str, current: T) -> T {
        let recorded = self.session.remember(name, json!(current).to_string());
        let recorded = recorded.ok().and_then(|it| serde_json::from_str(&it).ok());
        recorded.unwrap_or(current)
    }

    pub fn prefix(&self, part: &Part) -> String {
        let values = json!({
            "audit": self.audit,
            "description": self.description,
            "comments": self.comments,
            "prior": self.prior,
            "elsewhere": part.elsewhere(&self.briefing),
            "diff": part.diff(&self.briefing),
            "context": self.briefing.sources.clean(&part.context()),
            "leads": part.leads,
            "past": part.past,
        });
        prompts::render("briefing", values)
    }

    /// The tokens of a conversation's first request.
    pub fn size(&self, instruction: &str, prefix: &str) -> u64 {
        let functions = json!(self.functions).to_string();
        tokens(functions.len() + self.system.len() + prefix.len() + instruction.len())
    }

    pub async fn ask<T: Send>(
        &self,
        question: &Question<'_>,
        part: &Part,
        answer: &str,
        tools: &dyn Toolbox,
        validate: impl Fn(Value) -> Result<T, String> + Send + Sync,
    ) -> Result<Answer<T>, Unanswered> {
        let Question {
            stage,
            model,
            instruction,
            budget,
        } = *question;
        let conversation = Conversation {
            stage,
            model,
            instruction,
            budget,
            answer,
            system: &self.system,
            prefix: &self.prefix(part),
            functions: &self.functions,
        };
        let opening = self.size(instruction, conversation.prefix);
        // Some of the window is kept for the model's own turns.
        let window = self.session.setup().window(model) * 8 / 10 * BYTES_PER_TOKEN;
        let used = (opening * Estimate::BYTES_PER_TOKEN) as usize;
        let tools = Rationed::new(tools, window.saturating_sub(used).max(MIN_PART_BYTES));
        let converse = async |conversation: &Conversation<'_>| {
            let meter = Meter::new(&self.ceiling, &self.session, &tools);
            let answer = self.session.converse(conversation, &meter, &validate);
            self.ceiling.bound(&meter, opening, answer).await
        };
        match converse(&conversation).await {
            // The part fitted, and the look-ups did not. Less context is better than no answer.
            Err(why) if why.is_too_long() && tools.was_used() => {
                let budget = Budget::NONE;
                converse(&Conversation {
                    budget,
                    ..conversation
                })
                .await
            }
            answer => answer,
        }
    }

    /// Asks for findings, splitting the part for as long as the model finds it too long.
    pub async fn output(
        &self,
        question: &Question<'_>,
        part: &Part,
        source: Source,
    ) -> StageOutput {
        let tools = &self.tools();
        let mut output = StageOutput::default();
        let mut pending = vec![part.clone()];
        while let Some(part) = pending.pop() {
            let attempts = Mutex::new(Attempts::default());
            let validate = |answer| {
                let mut attempts = attempts.lock().unwrap_or_else(PoisonError::into_inner);
                attempts.take(answer, source, &|text| self.briefing.sources.clean(text))
            };
            let result = self
                .ask(question, &part, "report_findings", tools, validate)
                .await;
            let attempts = attempts
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner);
            output.answers.extend(attempts.answers);
            output.revisions.extend(attempts.revisions);
            output.overview = output.overview.or(attempts.overview);
            match result {
                Ok(answer) => output.cut_short |= answer.budget_spent,
                Err(error) => match error
                    .is_too_long()
                    .then(|| self.briefing.subdivide(&part))
                    .flatten()
                {
                    Some(smaller) => pending.extend(smaller.into_iter().rev()),
                    None => {
                        output.failures.push((
                            error,
                            part.files(&self.briefing)
                                .map(|file| file.path().to_owned())
                                .collect(),
                        ));
                    }
                },
            }
        }
        output
    }
}
