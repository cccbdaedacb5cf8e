//! Answering a person. The answer itself clears nothing: a dispute goes to the verifier.

use playrunner_llm::{Function, Role, Session};
use playrunner_rules::Masker;
use playrunner_text::{clip_bytes, quoted};
use serde_json::{Value, json};

use super::Pipeline;
use crate::answer::field;
use crate::ceiling::Unanswered;
use crate::conversations::Question;
use crate::{Finding, Gap, Inquiry, Reply, Sources};

const TASK: &str = include_str!("../../prompts/reply.md");
const ANSWER: &str = "report_answer";
const TURNS: u32 = 6;
const MAX_MESSAGE_BYTES: usize = 4 << 10;
const MAX_EARLIER_MESSAGES: usize = 6;

impl Pipeline<'_> {
    /// The calls in the reply are for the caller to fill in.
    pub async fn reply(
        &mut self,
        masker: Masker,
        session: Session,
        inquiry: &Inquiry,
    ) -> Result<Reply, Gap> {
        let briefing = self.brief(masker).await?;
        let sources = &briefing.sources;
        let checking = self.conversations(&briefing, session.clone());
        let parts = checking.parts().await;
        let is_near = |part: &&crate::briefing::Part| {
            (inquiry.findings.iter()).any(|it| part.reaches(&briefing, &it.file, it.line))
        };
        let part = parts.iter().find(is_near).or(parts.first());
        let part = part.cloned().unwrap_or_default();

        let talking = (self.conversations(&briefing, session)).ending_with(answer_function());
        let question = Question {
            stage: "ask",
            model: talking.model(Role::Lens),
            instruction: &instruction(inquiry, sources),
            budget: self.options.budget(TURNS, &part),
        };
        let validate = |answer: Value| match answer["answer"].as_str().map(str::trim) {
            None | Some("") => Err("`answer` must be text".to_owned()),
            Some(text) => Ok((field(sources, text), answer["disputes"].clone())),
        };
        let tools = talking.tools();
        let said = talking
            .ask(&question, &part, ANSWER, &tools, validate)
            .await;
        let (answer, disputes) = said
            .map_err(|why| match why {
                Unanswered::Model(error) => Gap::from(error.to_string()),
                Unanswered::Ceiling(gap) => gap,
            })?
            .value;

        let is_disputed = |it: &&Finding| disputes.as_str().map(str::trim) == Some(&it.fingerprint);
        let disputed = inquiry.findings.iter().find(is_disputed);
        let disputed =
            disputed.filter(|it| inquiry.may_dispute && it.rule_id.is_none() && it.stands());
        let mut reply = Reply {
            answer: Some(answer),
            ..Reply::default()
        };
        if let Some(finding) = disputed {
            let objection = clip_bytes(&sources.clean(&inquiry.message), MAX_MESSAGE_BYTES);
            self.summary.gaps.clear();
            self.summary.findings = vec![Finding {
                objection: Some(objection),
                ..finding.clone()
            }];
            self.verify(&checking, &parts, "", &mut []).await;
            if let Some(gap) = self.summary.gaps.pop() {
                return Err(gap);
            }
            reply.disputed = self.summary.findings.pop();
        }
        Ok(reply)
    }
}

fn answer_function() -> Function {
    Function {
        name: ANSWER.to_owned(),
        description: "Ends the conversation with the answer that will be posted.".to_owned(),
        parameters: json!({
            "type": "object",
            "properties": {
                "answer": {"type": "string", "description": "A few sentences of Markdown."},
                "disputes": {"type": "string", "description": "The id of a listed finding that the message says is wrong. Otherwise empty."},
            },
            "required": ["answer", "disputes"],
            "additionalProperties": false,
        }),
    }
}

fn instruction(inquiry: &Inquiry, sources: &Sources) -> String {
    let shown = |text: &str| quoted(&clip_bytes(&sources.clean(text), MAX_MESSAGE_BYTES));
    let mut text = TASK.to_owned();
    for finding in &inquiry.findings {
        let (id, severity, place) = (&finding.fingerprint, finding.severity, finding.location());
        let description = shown(&finding.description);
        text += &format!("\nThe finding {id}, {severity}, at {place}:\n{description}\n");
    }
    let skipped = inquiry.before.len().saturating_sub(MAX_EARLIER_MESSAGES);
    for earlier in &inquiry.before[skipped..] {
        text += &format!("\nEarlier in the thread:\n{}\n", shown(earlier));
    }
    let message = shown(&inquiry.message);
    text + &format!("\nThe message:\n{message}\n\nAnswer with `{ANSWER}`.")
}
