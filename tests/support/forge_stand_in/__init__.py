"""GitHub and GitLab on loopback: real git over HTTP, and an API that keeps the documented rules."""

from support.forge_stand_in.github import GitHub
from support.forge_stand_in.gitlab import GitLab

__all__ = ["GitHub", "GitLab"]
