//! A supervised child process: terminal, prompts, ssh-agent, containers and cancel.
