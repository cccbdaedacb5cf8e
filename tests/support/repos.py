"""Small git repositories to review."""

import subprocess
from pathlib import Path

from support.binary import clean_environment

IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}


class Repo:
    def __init__(self, path, *init_options):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", *init_options)

    def __str__(self):
        return str(self.path)

    def git(self, *args, input=None):
        environment = {**clean_environment(self.path / ".git"), **IDENTITY}
        # A large commit would otherwise leave git repacking in the background.
        command = ["git", "-c", "maintenance.auto=false", *map(str, args)]
        done = subprocess.run(
            command, cwd=self.path, env=environment, input=input, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Writes text or bytes to each path; None deletes it."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A", "-f")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")
