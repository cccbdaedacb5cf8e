"""One small change with one defect, reviewed through a stand-in."""

import json
from pathlib import Path

from support.providers.script import Say
from support.stub_model import finding, verdict

DEFECT = "    return total / len(items)"
FINDING = finding("mean.py", 3, DEFECT, description="An empty list divides by zero.")
NOTE = "Callers may pass an empty list."


def commit_defect(repo):
    repo.commit({"NOTES.txt": f"{NOTE}\n", "mean.py": "def mean(items):\n    return 0\n"})
    repo.commit({"mean.py": f"def mean(items):\n    total = sum(items)\n{DEFECT}\n"})


def finds(ask):
    """A model that reports the defect and confirms it."""
    if ask.stage == "verify":
        return ask.answer(verdict(DEFECT, evidence_file="mean.py"))
    return ask.answer({"findings": [FINDING] if ask.stage == "review" else []})


def looks_first(ask):
    """As `finds`, after two turns of looking things up."""
    if ask.stage == "verify" and not ask.results:
        return Say([ask.call("read_file", path="NOTES.txt"), ask.call("read_file", path="gone")])
    if ask.stage == "verify" and len(ask.results) == 2:
        return Say([ask.call("search", pattern="sum(")], text="Now the callers.")
    return finds(ask)


class Trial:
    def __init__(self, playrunner, repo, server):
        self.playrunner, self.repo, self.server = playrunner, repo, server
        environment, self.arguments = server.settings(playrunner.home)
        playrunner.env.update(environment)
        server.script = finds

    def review(self, *args, code=2, env=None, **variables):
        """The summary. `output` keeps all that was printed, and `directory` the stored review."""
        settings = ["-e", json.dumps(variables)] if variables else []
        arguments = ["--json", "--repo", self.repo, *self.arguments, *settings, *args]
        done = self.playrunner("review", *arguments, code=code, env=env)
        self.output, self.run = done.stdout + done.stderr, json.loads(done.stdout)
        path = Path(self.run["targets"][0]["summary_path"])
        self.directory = path.parent
        return json.loads(path.read_text())

    def gap(self, *args, **options):
        """Why the review was INCOMPLETE, which it must be."""
        summary = self.review(*args, code=1, **options)
        assert (summary["verdict"], summary["score_overall"]) == ("INCOMPLETE", None)
        return "\n".join(summary["gaps"])

    def everything_written(self):
        stored = [self.playrunner.home / "reviews", self.playrunner.home / ".cache"]
        files = [path for top in stored for path in top.rglob("*") if path.is_file()]
        return self.output + "".join(path.read_text(errors="replace") for path in files)


def is_confirmed(summary):
    return [(f["line"], f["evidence_status"]) for f in summary["findings"]] == [(3, "verified")]
