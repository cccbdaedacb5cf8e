//! A command-line agent as the route: its program, and the environment that it may see.

use anyhow::Context;
use playrunner_llm::{Agent, AgentKind, Route};
use secrecy::{ExposeSecret, SecretString};

use super::{CURSOR_KEY, Sources};

/// An agent is not given another service's variables that have these words in their names.
const SECRET_WORDS: [&str; 5] = ["TOKEN", "KEY", "SECRET", "PASSWORD", "AUTH_SOCK"];

impl Sources<'_> {
    pub(super) fn agent(&self, kind: AgentKind) -> anyhow::Result<Route> {
        let (programs, own): (&[&str], &[&str]) = match kind {
            AgentKind::Claude => (&["claude"], &["ANTHROPIC_", "CLAUDE_", "AWS_", "GOOGLE_"]),
            AgentKind::Cursor => (&["cursor-agent", "agent"], &["CURSOR_"]),
        };
        let search = self.environment.raw("PATH").unwrap_or_default();
        let program = programs
            .iter()
            .flat_map(|name| {
                std::env::split_paths(search).map(move |directory| directory.join(name))
            })
            // A relative entry would find a program in the checkout under review.
            .find(|path| path.is_absolute() && path.is_file())
            .with_context(|| format!("`{}` is not on PATH. Install it and sign in", programs[0]))?;
        let mut all = self.environment.clone();
        if let (AgentKind::Cursor, Some(key)) = (kind, self.variables.get(&CURSOR_KEY)?) {
            all.set("CURSOR_API_KEY", key.expose_secret());
        }
        let (mut environment, mut credentials) = (Vec::new(), Vec::new());
        for (name, value) in all.iter() {
            let text = name.to_string_lossy();
            let is_secret = SECRET_WORDS.iter().any(|word| text.contains(word));
            let is_own = own.iter().any(|start| text.starts_with(start));
            // In a hook, git's variables would lead the agent back to the repository.
            if (is_secret && !is_own) || text.starts_with("GIT_") {
                continue;
            }
            credentials.extend(value.to_str().filter(|_| is_secret).map(SecretString::from));
            environment.push((name.clone(), value.clone()));
        }
        Ok(Route::Agent(Agent {
            kind,
            program,
            environment,
            credentials,
        }))
    }
}
