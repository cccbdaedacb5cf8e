"""One small change with one defect, reviewed through a stand-in."""

import dataclasses
import itertools
import json
import threading
from collections.abc import Callable
from pathlib import Path

from support.providers.script import Ask, Fault, Raw, Say
from support.repos import Repo
from support.stub_model import finding, verdict

DEFECT = "    return total / len(items)"
FINDING = finding("mean.py", 3, DEFECT, description="An empty list divides by zero.")
SMALL_WINDOW = 16000
Script = Callable[[Ask], Say | Fault | Raw]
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


def varied(script: Callable[[Ask], Say] = finds, **fields: object) -> Script:
    """`script`, with these fields of each Say changed."""
    return lambda ask: dataclasses.replace(script(ask), **fields)


def at_first(odd: Script, times: int = 1) -> Script:
    """As `finds`, but `odd` answers the first requests of the lens that has the finding."""
    asked = itertools.count()
    return lambda ask: (odd if ask.stage == "review" and next(asked) < times else finds)(ask)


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


def commit_parts(repo: Repo, count: int) -> None:
    """The defect, and `count` files that each fill a part under SMALL_WINDOW."""
    repo.commit({"mean.py": "def mean(items):\n    return 0\n"})
    lines = "".join(f"setting_number_{n} = lookup('setting', {n})\n" for n in range(250))
    files = {f"more/part_{n}.py": lines for n in range(count)}
    repo.commit({"mean.py": f"def mean(items):\n    total = sum(items)\n{DEFECT}\n", **files})


class Turnstile:
    """A script that admits one request in each `interval`, and tells the rest to wait as long."""

    def __init__(self, interval: float) -> None:
        self.interval, self.opens, self.admitted = interval, 0.0, 0
        self.lock = threading.Lock()

    def __call__(self, ask: Ask) -> Say | Fault:
        with self.lock:
            if ask.arrived < self.opens:
                return Fault("rate", wait=self.interval)
            self.opens, self.admitted = ask.arrived + self.interval, self.admitted + 1
        say = finds(ask) if DEFECT in ask.text else ask.answer({"findings": []})
        # The same count for prompts of different lengths would look like a cut.
        return dataclasses.replace(say, counted=False)


def is_confirmed(summary):
    return [(f["line"], f["evidence_status"]) for f in summary["findings"]] == [(3, "verified")]


def is_whole(summary: dict) -> bool:
    """Whether the defect was confirmed, and nothing went unreviewed."""
    return is_confirmed(summary) and (summary["verdict"], summary["gaps"]) == ("NEEDS_CHANGES", [])
