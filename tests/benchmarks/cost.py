"""How near a dry run's estimate is, and what a very large change sends.

COST_REPOSITORY may name a clone of ansible/ansible, to use its commits and not a made-up one.
COST_PEER may name another playrunner binary to compare with.
"""

import json
import os
import re
from pathlib import Path

from benchmarks.harness import Bench
from support.binary import BINARY
from support.repos import Repo
from support.reviews import commit_defect
from support.stub_model import Call, StubModel, finding, results, text_of, verdict

ADDED = "from __future__ import annotations"
WIDE_COMMIT, DELETING_COMMIT = "9f899f94924", "4e488d8435b"
LENSES = ("security", "review")
# The verifier takes all its turns, as a careful model does.
VERIFY_TURNS = 3


def tokens(model: StubModel, *stages: str) -> int:
    return sum(len(body) for stage, body in model.calls if stage in stages or not stages) // 4


def finding_in(paths: set[str]):
    def answer(stage, request):
        if stage == "verify":
            if len(results(request)) == VERIFY_TURNS:
                return verdict(ADDED)
            claim = text_of([m for m in request["messages"] if m["role"] == "user"][0])
            claim += text_of([m for m in request["messages"] if m["role"] == "user"][-1])
            path = re.findall(r", at (\S+?):\d", claim)[-1]
            return Call("read_file", {"path": path, "start_line": 1, "end_line": 10})
        text = "\n".join(map(text_of, request["messages"]))
        shown = paths & set(re.findall(r"^diff --git \S+ b/(\S+)$", text, re.M))
        return {"findings": [finding(p, 1, ADDED) for p in sorted(shown) if stage == "review"]}

    return answer


def review(bench: Bench, answer, repo, commit: str, *args: str, binary=BINARY):
    model = StubModel(answer)
    command = [binary, "review", "--repo", repo, "--sha", commit, "--format", "agent", *args]
    sample = bench.once(command, None, weigh=False, env={**bench.playrunner().env, **model.env})
    assert b"incomplete" not in sample.stdout.lower().split(), sample.stdout[-2000:]
    return model


def estimate_error(bench: Bench, name: str, model: StubModel, repo, commit: str) -> None:
    command = [bench.binary, "review", "--dry-run", "--json", "--repo", repo, "--sha", commit]
    sample = bench.once(command, weigh=False, env={**bench.playrunner().env, **model.env})
    share = json.loads(sample.stdout)["estimate"]["input_tokens"] / tokens(model, *LENSES)
    bench.figure(f"{name}: estimate over the lenses' requests", [share], "times")


def measure(bench: Bench, name: str, answer, repo, commit: str) -> None:
    model = review(bench, answer, repo, commit)
    bench.figure(f"{name}: calls", [len(model.calls)], "")
    if peer := os.environ.get("COST_PEER"):
        theirs = review(bench, answer, repo, commit, binary=peer)
        bench.ratio(f"{name}: input", [tokens(model) / 1e6], [tokens(theirs) / 1e6], "M tokens")
    else:
        bench.figure(f"{name}: input", [tokens(model) / 1e6], "M tokens")
    estimate_error(bench, name, model, repo, commit)


def made_up(bench: Bench, files: int) -> Repo:
    repo = Repo(bench.directory())
    body = "".join(f"def step_{n}(value, options):\n    return value + {n}\n\n\n" for n in range(9))
    header = "# A module of the package, under the licence that is in the file COPYING.\n" * 5
    for line in ("__metaclass__ = type", ADDED):
        text = f"{header}{line}\n\n{body}"
        repo.commit(
            {f"lib/package_{n // 50}/module_{n}.py": f"# {n}\n{text}" for n in range(files)}
        )
    return repo


def run(bench: Bench) -> None:
    def nothing(*_):
        return {"findings": []}

    small = Repo(bench.directory())
    commit_defect(small)
    estimate_error(bench, "One file", review(bench, nothing, small, "HEAD"), small, "HEAD")

    files, findings = (115, 15) if bench.quick else (1151, 150)
    if clone := os.environ.get("COST_REPOSITORY"):
        repo, commit, files, findings = Path(clone), WIDE_COMMIT, 1151, 150
    else:
        repo, commit = made_up(bench, files), "HEAD"
    listing = ["diff", "--name-only", "-G", ADDED, f"{commit}^", commit, "--", "*.py"]
    paths = small.git("-C", repo, *listing).splitlines()
    chosen = {paths[n * len(paths) // findings] for n in range(findings)}
    measure(bench, f"{files:,} files, {findings} findings", finding_in(chosen), repo, commit)
    if clone and not bench.quick:
        measure(bench, "4,183 deleted files", nothing, repo, DELETING_COMMIT)
