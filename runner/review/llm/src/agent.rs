//! A coding agent's command line as a model: one process a turn, in an empty directory.
//!
//! The agent's own tools stay off. Ours are described in the prompt and called through its JSON
//! answer, so they run in the same loop, on the same trees, as on every other route.

use std::fmt::Write;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::error::excerpt;
use crate::exchange::{Demand, FunctionCall, Reply, Request, Response, Stop, json_object};
use crate::http::Complaint;
use crate::route::mask;
use crate::wire::{anthropic_usage, json_instruction};
use crate::{Agent, AgentKind, Error, Tuning};

/// Together these stop hooks, MCP servers, skills and memory files, and keep no transcript.
const CLAUDE_ISOLATION: [&str; 6] = [
    "--tools=",
    "--setting-sources=",
    "--strict-mcp-config",
    "--safe-mode",
    "--disable-slash-commands",
    "--no-session-persistence",
];

impl AgentKind {
    /// The name of a model that the agent itself chooses.
    pub const DEFAULT_MODEL: &str = "default";

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "the Claude Code command line",
            Self::Cursor => "the Cursor command line",
        }
    }

    /// Whether its own tools can be turned off. Cursor's ask mode still reads files.
    pub(crate) fn is_confined(self) -> bool {
        self == Self::Claude
    }

    fn credential_name(self) -> &'static str {
        match self {
            Self::Claude => "its login, or CLAUDE_CODE_OAUTH_TOKEN",
            Self::Cursor => "its login, or CURSOR_API_KEY",
        }
    }
}

impl Agent {
    pub(crate) async fn ask(
        &self,
        request: &Request<'_>,
        tuning: &Tuning,
        timeout: Duration,
    ) -> Result<Response, Error> {
        let schema = reply_schema(request);
        let run = async {
            let directory = tempfile::Builder::new()
                .prefix("playrunner-agent-")
                .tempdir()?;
            let mut child = self
                .command(request, tuning, &schema, directory.path())
                .spawn()?;
            let (mut stdin, prompt) = (child.stdin.take(), self.prompt(request, &schema));
            // An agent that stops reading has failed, and its output says why.
            let feed = async move { stdin.as_mut()?.write_all(prompt.as_bytes()).await.ok() };
            tokio::join!(feed, child.wait_with_output()).1
        };
        let detail = match tokio::time::timeout(timeout, run).await {
            Ok(Ok(output)) => return self.read(request, &output),
            Ok(Err(error)) => format!("cannot run {}: {error}", self.program.display()),
            Err(_) => format!("no answer within {timeout:?} (`review_model_timeout`)"),
        };
        Err(Error::Unavailable {
            service: self.kind.name().to_owned(),
            detail,
        })
    }

    fn command(&self, request: &Request, tuning: &Tuning, schema: &Value, empty: &Path) -> Command {
        let conversation = request.conversation;
        let mut command = Command::new(&self.program);
        command
            .env_clear()
            .envs(self.environment.iter().cloned())
            .env("PWD", empty);
        command.current_dir(empty).kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.args(["-p", "--output-format=json"]);
        if conversation.model != AgentKind::DEFAULT_MODEL {
            command.arg(format!("--model={}", conversation.model));
        }
        match self.kind {
            AgentKind::Claude => {
                // Otherwise `@path` anywhere in the reviewed change sends that local file.
                command
                    .env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")
                    .args(CLAUDE_ISOLATION);
                command.arg(format!("--system-prompt={}", conversation.system));
                command.arg(format!("--json-schema={schema}"));
                command.args(
                    tuning
                        .effort
                        .iter()
                        .map(|effort| format!("--effort={effort}")),
                );
                let cap = tuning.max_output_tokens.map(|cap| cap.to_string());
                command.envs(cap.map(|cap| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", cap)));
            }
            AgentKind::Cursor => {
                command
                    .args(["--mode=ask", "--trust", "--workspace"])
                    .arg(empty);
            }
        }
        command
    }

    /// The whole conversation as one text.
    fn prompt(&self, request: &Request, schema: &Value) -> String {
        let conversation = request.conversation;
        let mut prompt = String::new();
        if self.kind == AgentKind::Cursor {
            let _ = write!(prompt, "{}\n\n", conversation.system);
        }
        let functions = json!(conversation.functions);
        let _ = write!(
            prompt,
            "You call these functions through your JSON reply:\n{functions}"
        );
        let _ = write!(prompt, "\n\n{}\n\n{}", conversation.prefix, request.opening);
        for turn in request.history {
            // As JSON, so that a result cannot pass for another turn.
            let results: Value = turn
                .results
                .iter()
                .map(|result| result.labelled())
                .collect();
            let _ = write!(
                prompt,
                "\n\nYou replied: {}\nResults: {results}",
                turn.reply.raw
            );
            let _ = write!(prompt, "\n{}", turn.note.as_deref().unwrap_or_default());
        }
        if self.kind == AgentKind::Cursor {
            let _ = write!(prompt, "\n\n{}", json_instruction(schema));
        }
        prompt
    }

    fn read(&self, request: &Request, output: &Output) -> Result<Response, Error> {
        let secrets = self.secrets();
        let stdout = mask(&output.stdout, &secrets);
        let result = serde_json::from_str::<Value>(&stdout).unwrap_or_default();
        let said = result["result"].as_str().unwrap_or_default();
        let mut reply = Reply::default();
        match result["stop_reason"].as_str() {
            Some("max_tokens") => reply.stop = Stop::Truncated,
            _ if result["is_error"] == true && said.contains("output token maximum") => {
                reply.stop = Stop::Truncated;
            }
            Some("refusal") => reply.stop = Stop::Refused("refusal".to_owned()),
            // The agent's own attempts at the schema ran out, which counts as one of ours.
            _ if result["subtype"] == "error_max_structured_output_retries" => {}
            // An API error has the subtype `success` too.
            _ if !output.status.success() || result["is_error"] != false => {
                let stderr = mask(&output.stderr, &secrets);
                let words = [said, &stderr, &stdout]
                    .into_iter()
                    .find(|text| !text.trim().is_empty());
                let words = words.map_or_else(|| output.status.to_string(), str::to_owned);
                return Err(self.failure(request, result["api_error_status"].as_u64(), &words));
            }
            _ => reply = reply_of(request, result.get("structured_output"), said),
        }
        // It may also have used a small model for chores of its own.
        let models = result["modelUsage"].as_object().into_iter().flatten();
        let model = models.max_by_key(|(_, usage)| usage["outputTokens"].as_u64());
        Ok(Response {
            reply,
            model: model.map(|(name, _)| name.clone()),
            usage: anthropic_usage(&result).filter(|_| self.kind == AgentKind::Claude),
            billed_usd: result["total_cost_usd"].as_f64(),
        })
    }

    fn failure(&self, request: &Request, status: Option<u64>, words: &str) -> Error {
        let (service, credential) = (self.kind.name().to_owned(), self.kind.credential_name());
        let (lower, detail) = (words.to_lowercase(), excerpt(words));
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if says(&["usage limit", "hit your limit", "credit balance"]) {
            Error::QuotaSpent { service, detail }
        } else if says(&["not logged in", "/login", "authentication", "api key"]) {
            Error::Credential {
                service,
                detail,
                credential: credential.to_owned(),
            }
        } else if let Some(status) = status.and_then(|status| u16::try_from(status).ok()) {
            // The agent has done its own retrying.
            Complaint::of_agent(status, words)
                .judge(service, request.conversation.model, credential)
                .0
        } else if says(&["prompt is too long"]) {
            Error::InputTooLong {
                model: request.conversation.model.to_owned(),
                detail,
            }
        } else {
            Error::Unavailable { service, detail }
        }
    }
}

/// The answer itself when one is due, and otherwise a list of calls.
fn reply_schema(request: &Request) -> Value {
    let conversation = request.conversation;
    if request.demand != Demand::Free {
        return conversation.answer_schema().clone();
    }
    let names: Value = conversation
        .functions
        .iter()
        .map(|function| &*function.name)
        .collect();
    let call = json!({
        "type": "object",
        "properties": {"name": {"type": "string", "enum": names}, "arguments": {"type": "object"}},
        "required": ["name", "arguments"],
    });
    json!({
        "type": "object",
        "properties": {"calls": {"type": "array", "items": call}},
        "required": ["calls"],
    })
}

fn reply_of(request: &Request, structured: Option<&Value>, said: &str) -> Reply {
    let structured = structured.filter(|value| value.is_object()).cloned();
    let Some(value) = structured.or_else(|| json_object(said)) else {
        return Reply {
            text: said.to_owned(),
            raw: json!(said),
            ..Reply::default()
        };
    };
    let call = |name: &str, arguments: &Value| FunctionCall {
        id: None,
        name: name.to_owned(),
        arguments: arguments.clone(),
    };
    let calls = match value["calls"].as_array() {
        Some(calls) => calls
            .iter()
            .map(|item| {
                call(
                    item["name"].as_str().unwrap_or_default(),
                    &item["arguments"],
                )
            })
            .collect(),
        None => vec![call(request.conversation.answer, &value)],
    };
    Reply {
        calls,
        raw: value,
        ..Reply::default()
    }
}
