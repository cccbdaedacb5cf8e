//! A command-line agent as the route: its program, and the environment that it may see.

use anyhow::Context;
use playrunner_llm::{Agent, AgentKind, Route};
use playrunner_process::Environment;
use playrunner_text::secret::is_withheld_from_agents;
use secrecy::SecretString;

/// The first of `programs` on `PATH`. Its `own` variables are those that start in these ways.
pub(super) fn route(
    kind: AgentKind,
    programs: &[&str],
    own: &[&str],
    all: &Environment,
) -> anyhow::Result<Route> {
    let search = all.raw("PATH").unwrap_or_default();
    let program = programs
        .iter()
        .flat_map(|name| std::env::split_paths(search).map(move |directory| directory.join(name)))
        // A relative entry would find a program in the checkout under review.
        .find(|path| path.is_absolute() && path.is_file())
        .with_context(|| format!("`{}` is not on PATH. Install it and sign in", programs[0]))?;
    let (mut environment, mut credentials) = (Vec::new(), Vec::new());
    for (name, value) in all.iter() {
        let text = name.to_string_lossy();
        let is_secret = is_withheld_from_agents(&text);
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
